CREATE FUNCTION jsonlake.list_files(
    location text, source_date date DEFAULT NULL, date_mask text DEFAULT 'YYYYMMDD', credential text DEFAULT NULL)
RETURNS TABLE (file text, bytes bigint, version text)
LANGUAGE c AS 'MODULE_PATHNAME', 'jsonlake_list_files';
COMMENT ON FUNCTION jsonlake.list_files IS 'the files that a location matches';

CREATE FUNCTION jsonlake.export(
    collection regclass, location text, first_day date DEFAULT NULL, last_day date DEFAULT NULL,
    compression text DEFAULT 'none', credential text DEFAULT NULL, on_existing text DEFAULT 'error',
    name text DEFAULT NULL)
RETURNS TABLE (day date, file text, documents bigint, bytes bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'jsonlake_export';
COMMENT ON FUNCTION jsonlake.export IS 'writes the days of a collection to files of JSON Lines';

