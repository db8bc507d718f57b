-- Only the library writes these tables. It appends to the three of the history itself, and maintains no index there.

CREATE SEQUENCE jsonlake.load_id_seq;
COMMENT ON SEQUENCE jsonlake.load_id_seq IS 'internal: numbers the loads';

CREATE TABLE jsonlake.load_start (
    load_id bigint, collection jsonlake.table_reference, role name,
    location text, source_date date, started timestamptz, transaction xid8);
COMMENT ON TABLE jsonlake.load_start IS 'internal: the loads that have begun';

CREATE TABLE jsonlake.load_end (
    load_id bigint, collection jsonlake.table_reference, role name,
    status text, finished timestamptz, files bigint, skipped_files bigint, documents bigint, rejected bigint,
    bytes bigint, sqlstate text, error text);
COMMENT ON TABLE jsonlake.load_end IS 'internal: the loads that have failed or committed';

CREATE TABLE jsonlake.load_reject (
    load_id bigint, collection jsonlake.table_reference, role name,
    file text, line bigint, reason text, text text);
COMMENT ON TABLE jsonlake.load_reject IS 'internal: the documents that loads have set aside';

-- Until its load ends, a row is only a claim: it has the first three columns.
CREATE TABLE jsonlake.ledger (
    collection jsonlake.table_reference, file text COLLATE "C", load_id bigint NOT NULL,
    role name, loaded timestamptz, source_date date, version text, bytes bigint, documents bigint, rejected bigint,
    first_day date, last_day date,
    PRIMARY KEY (collection, file));
COMMENT ON TABLE jsonlake.ledger IS 'internal: the files that each collection has loaded';

CREATE FUNCTION jsonlake.may_see_load(collection regclass, role name) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_may_see_load';
COMMENT ON FUNCTION jsonlake.may_see_load IS 'internal: whether the current user may see the records of a role''s load';

DO $$
DECLARE
    records regclass;
BEGIN
    FOREACH records IN ARRAY
        '{jsonlake.load_start, jsonlake.load_end, jsonlake.load_reject, jsonlake.ledger}'::regclass[]
    LOOP
        -- Without a replica identity, a publication of all tables would forbid deleting from it.
        EXECUTE format('ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY, REPLICA IDENTITY FULL;
                        CREATE POLICY readers ON %1$s FOR SELECT USING (jsonlake.may_see_load(collection, role));
                        GRANT SELECT ON %1$s TO PUBLIC', records);
        -- The transaction of a load that has no end means nothing in another cluster.
        PERFORM pg_extension_config_dump(
            records, CASE records WHEN 'jsonlake.load_start'::regclass
                          THEN 'WHERE load_id IN (SELECT load_id FROM jsonlake.load_end)' ELSE '' END);
    END LOOP;
END
$$;
SELECT pg_catalog.pg_extension_config_dump('jsonlake.load_id_seq', '');

CREATE VIEW jsonlake.loads WITH (security_invoker) AS
SELECT s.load_id, s.collection::regclass, location, source_date,
       coalesce(status, CASE WHEN pg_visible_in_snapshot(transaction, pg_current_snapshot())
                             THEN 'rolled back' ELSE 'running' END) AS status,
       error, sqlstate, s.role, started, finished - started AS elapsed,
       files, skipped_files, documents, rejected, bytes
FROM jsonlake.load_start s LEFT JOIN jsonlake.load_end USING (load_id, collection)
WHERE jsonlake.may_see_load(s.collection, s.role);
COMMENT ON VIEW jsonlake.loads IS 'every load, also those that failed or were rolled back';

CREATE VIEW jsonlake.loaded_files WITH (security_invoker) AS
SELECT collection::regclass, file COLLATE "default" AS file, source_date, load_id, loaded, role, version, bytes,
       documents, rejected, first_day, last_day
FROM jsonlake.ledger;
COMMENT ON VIEW jsonlake.loaded_files IS 'the files that each collection has loaded, and will not load again';

CREATE VIEW jsonlake.rejects WITH (security_invoker) AS
SELECT load_id, collection::regclass, file, line, reason, text FROM jsonlake.load_reject;
COMMENT ON VIEW jsonlake.rejects IS 'the bad documents that loads have set aside';

CREATE FUNCTION jsonlake.load_counters(
    pid integer, OUT load_id bigint, OUT files bigint, OUT total_files bigint, OUT bytes bigint,
    OUT total_bytes bigint, OUT documents bigint, OUT rejected bigint)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'jsonlake_load_counters';
COMMENT ON FUNCTION jsonlake.load_counters IS 'internal: how far a backend''s load is';

CREATE VIEW jsonlake.load_progress WITH (security_invoker) AS
SELECT load_id, pid, collection::regclass, location, source_date, started, files, total_files, bytes,
       NULLIF(total_bytes, 0) AS total_bytes, documents, rejected
FROM (SELECT pid FROM pg_stat_progress_copy) backends
     CROSS JOIN jsonlake.load_counters(pid) JOIN jsonlake.load_start USING (load_id);
COMMENT ON VIEW jsonlake.load_progress IS 'how far the loads that are running have come';

GRANT SELECT ON jsonlake.load_id_seq, jsonlake.loads, jsonlake.loaded_files, jsonlake.rejects, jsonlake.load_progress
TO PUBLIC;

CREATE FUNCTION jsonlake.trim_load_history(collection regclass, before timestamptz) RETURNS bigint
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'jsonlake_trim_load_history';
COMMENT ON FUNCTION jsonlake.trim_load_history IS
    'internal: forgets a collection''s older loads and their rejects, but not its files; returns the number of loads';

