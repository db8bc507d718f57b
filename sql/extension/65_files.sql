CREATE FUNCTION jsonlake.list_files(
    location text, source_date date DEFAULT NULL, date_mask text DEFAULT 'YYYYMMDD', credential text DEFAULT NULL)
RETURNS TABLE (file text, bytes bigint, version text)
LANGUAGE c AS 'MODULE_PATHNAME', 'jsonlake_list_files';
COMMENT ON FUNCTION jsonlake.list_files IS 'the files that a location matches';

