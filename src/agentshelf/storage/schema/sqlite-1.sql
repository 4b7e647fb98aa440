-- Times are microseconds since 1970, UTC. A `key` is a folded path. A `blob` is the number of some bytes,
-- which are in `contents` while a file holds them and in `deltas` ever after.

-- One row. Versions are hashes keyed with the secret. `erased` is when history was last rewritten, by `forget`
-- or `prune`, so that an index that was made before can be told from one made after.
CREATE TABLE shelf (
    secret BLOB NOT NULL,
    erased INTEGER NOT NULL DEFAULT 0
);

-- `bytes` is the size of the tree's current files. Of its changes up to `pruned`, only what still stood after
-- that one is kept. A real folder's history is a tree named by its `file:` URL, whose files are those last seen.
CREATE TABLE trees (
    id     INTEGER PRIMARY KEY,
    name   TEXT NOT NULL UNIQUE,
    bytes  INTEGER NOT NULL DEFAULT 0,
    pruned INTEGER NOT NULL DEFAULT 0
);

-- What is there now. Each row repeats its latest revision, so that a listing reads this table alone.
CREATE TABLE files (
    tree    INTEGER NOT NULL,
    key     TEXT NOT NULL,
    path    TEXT NOT NULL,
    blob    INTEGER NOT NULL,
    size    INTEGER NOT NULL,
    version TEXT NOT NULL,
    change  INTEGER NOT NULL,
    time    INTEGER NOT NULL,
    author  TEXT NOT NULL,
    PRIMARY KEY (tree, key)
) WITHOUT ROWID;
CREATE INDEX files_newest_first ON files (tree, change DESC, key);

-- `chain` is the number of deltas that are built, one on another, on these bytes.
CREATE TABLE contents (
    id    INTEGER PRIMARY KEY AUTOINCREMENT,
    chain INTEGER NOT NULL,
    data  BLOB NOT NULL
);

-- A zstd frame that has the newer blob `base` as its prefix, or stands alone if `base` is NULL.
CREATE TABLE deltas (
    id   INTEGER PRIMARY KEY,
    base INTEGER,
    data BLOB NOT NULL
);

CREATE TABLE changes (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    time   INTEGER NOT NULL,
    author TEXT NOT NULL,
    client TEXT,
    reason TEXT
);
CREATE INDEX changes_by_author ON changes (author, id);

-- What a change left at one path. `blob`, `size` and `version` are NULL if it left nothing there.
-- A move is two revisions, each naming the other's path in `other`, which is '' once that one is erased.
-- `mode` is that of the file on disk which the change took away.
CREATE TABLE revisions (
    change  INTEGER NOT NULL,
    tree    INTEGER NOT NULL,
    key     TEXT NOT NULL,
    path    TEXT NOT NULL,
    action  TEXT NOT NULL,
    blob    INTEGER,
    size    INTEGER,
    version TEXT,
    other   TEXT,
    mode    INTEGER,
    PRIMARY KEY (change, tree, key)
) WITHOUT ROWID;
CREATE INDEX revisions_of_file ON revisions (tree, key, change);
CREATE INDEX revisions_newest_first ON revisions (tree, change DESC, key);

-- A change to a real folder that is under way, or was when its process died. `plan` is JSON.
CREATE TABLE pending (
    tree TEXT PRIMARY KEY,
    plan TEXT NOT NULL
);

-- Access tokens for HTTP, each kept only as its SHA-256 hash.
CREATE TABLE tokens (
    id      TEXT PRIMARY KEY,
    hash    TEXT NOT NULL UNIQUE,
    agent   TEXT NOT NULL,
    created INTEGER NOT NULL
) WITHOUT ROWID;
