-- Files get an identity, and an undo records what it reverses. `identities.py` fills these in for what is there.

-- Three things in `contents` and `deltas` mean more than in format 1, whose rows hold as they are. `chain` counts on
-- past a blob that is stored whole. Several deltas may have one `base` (`chains.py`). A frame may be a length
-- (`deltas.py`).

-- A `file` is the number of the first blob that the file held. It stays the same through moves within the tree,
-- deletion, undo and restore.
ALTER TABLE files ADD COLUMN file INTEGER;

-- `file` is the file that the change left at this path, or took away from it.
-- `displaced` is another file that was at this path until then. Only an undo or restore puts one in another's place.
-- `touched` is JSON: the only ranges of lines that may have changed, if the change knew them.
ALTER TABLE revisions ADD COLUMN file INTEGER;
ALTER TABLE revisions ADD COLUMN displaced INTEGER;
ALTER TABLE revisions ADD COLUMN touched TEXT;
CREATE INDEX revisions_by_file ON revisions (file, change);
CREATE INDEX revisions_by_displaced ON revisions (displaced) WHERE displaced IS NOT NULL;

-- A change that was made elsewhere keeps its own `time`. `imported` is when it came into the store.
ALTER TABLE changes ADD COLUMN imported INTEGER;

-- The change `undo` took back what `change` did to `file`.
CREATE TABLE undos (
    file   INTEGER NOT NULL,
    change INTEGER NOT NULL,
    undo   INTEGER NOT NULL,
    PRIMARY KEY (file, change, undo)
) WITHOUT ROWID;

-- A token is refused from the time `expires` on. If that is NULL, it holds until it is revoked.
ALTER TABLE tokens ADD COLUMN expires INTEGER;
CREATE INDEX tokens_by_expiry ON tokens (expires) WHERE expires IS NOT NULL;

-- An OAuth client may act as the agent of the token `parent`. Codes and tokens are kept only as their SHA-256 hashes.
-- The columns after `code` are NULL until the client has traded its code for tokens.
CREATE TABLE grants (
    id              TEXT PRIMARY KEY,
    agent           TEXT NOT NULL,
    parent          TEXT,              -- The token's id, or NULL for the one in a server's environment.
    parent_hash     TEXT NOT NULL,
    client          TEXT NOT NULL,     -- The name that the client gave itself.
    client_hash     TEXT NOT NULL,     -- Of its client_id.
    resource        TEXT NOT NULL,     -- The public URL of the server, which alone takes the grant's tokens.
    redirect        TEXT NOT NULL,     -- Where the code was sent.
    challenge       TEXT NOT NULL,     -- PKCE's.
    created         INTEGER NOT NULL,
    expires         INTEGER NOT NULL,  -- The end of the code, and then of the latest refresh token.
    code            TEXT NOT NULL,
    family          TEXT,              -- The part that all its refresh tokens share, by which a used one is known.
    refresh         TEXT,
    access          TEXT,
    access_expires  INTEGER,
    earlier_access  TEXT,              -- The access token before, which requests in flight may still carry.
    earlier_expires INTEGER
) WITHOUT ROWID;

-- A server of format 1 that is still running must not write revisions with no identity. It takes the error of a
-- constraint or of RAISE for a damaged store, and would advise going back to a backup. So its write is made to fail as
-- on a full disk: this table has no number left to give.
CREATE TABLE restart_agentshelf (
    id INTEGER PRIMARY KEY AUTOINCREMENT
);
INSERT INTO restart_agentshelf (id) VALUES (9223372036854775807);
CREATE TRIGGER refuse_format_1 BEFORE INSERT ON revisions WHEN NEW.file IS NULL
BEGIN
    INSERT INTO restart_agentshelf (id) VALUES (NULL);
END;
