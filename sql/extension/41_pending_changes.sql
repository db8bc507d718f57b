-- Only the library writes these two tables: see src/materialize/pending_changes.hpp.
CREATE TABLE jsonlake.view_changes (
    name jsonlake.table_reference NOT NULL, day date, changes bigint, logged timestamptz NOT NULL);
CREATE INDEX ON jsonlake.view_changes (name);
COMMENT ON TABLE jsonlake.view_changes IS 'internal: the days that views refreshed on demand have yet to follow';
GRANT SELECT ON jsonlake.view_changes TO PUBLIC;
SELECT pg_catalog.pg_extension_config_dump('jsonlake.view_changes', '');

CREATE TABLE jsonlake.view_change_ids (name regclass NOT NULL, day date NOT NULL, ids text[] NOT NULL);
-- Even pg_read_all_data must not see the ids that a collection's policies hide.
ALTER TABLE jsonlake.view_change_ids ALTER ids SET STORAGE EXTERNAL, ENABLE ROW LEVEL SECURITY;
CREATE INDEX ON jsonlake.view_change_ids (name);
COMMENT ON TABLE jsonlake.view_change_ids IS 'internal: the documents that have changed on those days';

CREATE FUNCTION jsonlake.uncommitted_changes(collection regclass) RETURNS TABLE (day date, changes bigint)
LANGUAGE c STABLE STRICT ROWS 1 AS 'MODULE_PATHNAME', 'jsonlake_uncommitted_changes';
COMMENT ON FUNCTION jsonlake.uncommitted_changes IS 'internal: what views refreshed on commit have yet to follow';
