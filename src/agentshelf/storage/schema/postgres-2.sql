-- The changes of sqlite-2.sql, which says what they hold.

ALTER TABLE files ADD COLUMN file BIGINT;

ALTER TABLE revisions ADD COLUMN file BIGINT, ADD COLUMN displaced BIGINT, ADD COLUMN touched TEXT COLLATE "C";
CREATE INDEX revisions_by_file ON revisions (file, change);
CREATE INDEX revisions_by_displaced ON revisions (displaced) WHERE displaced IS NOT NULL;

ALTER TABLE changes ADD COLUMN imported BIGINT;

CREATE TABLE undos (
    file   BIGINT NOT NULL,
    change BIGINT NOT NULL,
    undo   BIGINT NOT NULL,
    PRIMARY KEY (file, change, undo)
);

ALTER TABLE tokens ADD COLUMN expires BIGINT;
CREATE INDEX tokens_by_expiry ON tokens (expires) WHERE expires IS NOT NULL;

CREATE TABLE grants (
    id              TEXT COLLATE "C" PRIMARY KEY,
    agent           TEXT COLLATE "C" NOT NULL,
    parent          TEXT COLLATE "C",
    parent_hash     TEXT COLLATE "C" NOT NULL,
    client          TEXT COLLATE "C" NOT NULL,
    client_hash     TEXT COLLATE "C" NOT NULL,
    resource        TEXT COLLATE "C" NOT NULL,
    redirect        TEXT COLLATE "C" NOT NULL,
    challenge       TEXT COLLATE "C" NOT NULL,
    created         BIGINT NOT NULL,
    expires         BIGINT NOT NULL,
    code            TEXT COLLATE "C" NOT NULL,
    family          TEXT COLLATE "C",
    refresh         TEXT COLLATE "C",
    access          TEXT COLLATE "C",
    access_expires  BIGINT,
    earlier_access  TEXT COLLATE "C",
    earlier_expires BIGINT
);

-- An agent's name may be a person's, and must not outlive its erasure in the planner's statistics.
ALTER TABLE trees ALTER name SET STATISTICS 0;
ALTER TABLE tokens ALTER agent SET STATISTICS 0;
ALTER TABLE grants ALTER agent SET STATISTICS 0, ALTER client SET STATISTICS 0, ALTER redirect SET STATISTICS 0;
ALTER TABLE index_sources ALTER tree SET STATISTICS 0;

-- For recall: the terms that a misspelt word is compared with. On SQLite they are in the index's own file.
CREATE TABLE index_vocabulary (
    source BIGINT NOT NULL,
    term   TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (source, term)
);
ALTER TABLE index_vocabulary ALTER term SET STATISTICS 0;

-- Format 1 made its terms by other rules. The index is built again.
TRUNCATE index_sources, index_documents, index_passages;

-- A server of format 1 answers with this error's code, and points to the database's log.
CREATE FUNCTION refuse_format_1() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'A newer agentshelf has upgraded this store. Restart this server with that version.'
        USING ERRCODE = 'object_not_in_prerequisite_state';
END
$$;
CREATE TRIGGER refuse_format_1 BEFORE INSERT ON revisions
    FOR EACH ROW WHEN (NEW.file IS NULL) EXECUTE FUNCTION refuse_format_1();
