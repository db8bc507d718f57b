CREATE SEQUENCE jsonlake.load_id_seq;
COMMENT ON SEQUENCE jsonlake.load_id_seq IS 'numbers the loads';
GRANT SELECT ON jsonlake.load_id_seq TO PUBLIC;
SELECT pg_catalog.pg_extension_config_dump('jsonlake.load_id_seq', '');

CREATE FUNCTION jsonlake.load(
    collection regclass, location text, source_date date DEFAULT NULL, envelope boolean DEFAULT false,
    unpack jsonpath DEFAULT NULL, date_mask text DEFAULT 'YYYYMMDD', credential text DEFAULT NULL,
    OUT load_id bigint, OUT files bigint, OUT skipped_files bigint, OUT documents bigint, OUT rejected bigint,
    OUT bytes bigint, OUT elapsed interval)
LANGUAGE c AS 'MODULE_PATHNAME', 'jsonlake_load';
COMMENT ON FUNCTION jsonlake.load IS 'loads the documents of local or remote files into a collection';

