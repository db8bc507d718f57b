CREATE FUNCTION jsonlake.access_method_handler(internal) RETURNS table_am_handler
LANGUAGE c AS 'MODULE_PATHNAME', 'jsonlake_access_method_handler';
COMMENT ON FUNCTION jsonlake.access_method_handler IS 'internal: the handler of json_collection';

CREATE ACCESS METHOD json_collection TYPE TABLE HANDLER jsonlake.access_method_handler;
COMMENT ON ACCESS METHOD json_collection IS 'heap rows whose documents are stored in columns';

CREATE FUNCTION jsonlake.check_document(
    id text, day date, document jsonb, date_path jsonpath DEFAULT NULL, date_format text DEFAULT NULL,
    time_zone text DEFAULT 'UTC', partition_by text DEFAULT 'day', cluster_by text[] DEFAULT NULL)
RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_check_document';
COMMENT ON FUNCTION jsonlake.check_document IS
    'internal: the constraint that makes a table a collection, and holds its settings';

CREATE FUNCTION jsonlake.derived(anyelement) RETURNS anyelement
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_derived';
COMMENT ON FUNCTION jsonlake.derived IS 'internal: the default of a column that is derived from the document';

CREATE FUNCTION jsonlake.streamed_rows(anyelement) RETURNS SETOF anyelement
LANGUAGE c AS 'MODULE_PATHNAME', 'jsonlake_streamed_rows';
COMMENT ON FUNCTION jsonlake.streamed_rows IS 'internal: the rows of a COPY or a load';

CREATE FUNCTION jsonlake.collection_settings(
    collection regclass,
    OUT date_path jsonpath, OUT date_format text, OUT time_zone text, OUT partition_by text, OUT cluster_by text[])
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'jsonlake_collection_settings';
COMMENT ON FUNCTION jsonlake.collection_settings IS 'internal: the settings of a collection, or NULL for another table';

-- With its schema, since the search path may find another table under the bare name.
CREATE FUNCTION jsonlake.new_table_name(name text) RETURNS text
LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    parts pg_catalog.text[] := pg_catalog.parse_ident(name);
BEGIN
    IF pg_catalog.cardinality(parts) = 1 THEN
        parts := pg_catalog.array_prepend(pg_catalog.current_schema()::pg_catalog.text, parts);
    END IF;
    IF parts[1] IS NULL THEN
        RAISE invalid_schema_name USING MESSAGE = 'no schema has been selected to create in';
    ELSIF pg_catalog.starts_with(parts[pg_catalog.cardinality(parts) - 1], 'pg_temp') THEN
        RAISE feature_not_supported USING MESSAGE = 'collections and materialized views cannot be temporary';
    END IF;
    RETURN (SELECT pg_catalog.string_agg(pg_catalog.quote_ident(part), '.' ORDER BY position)
            FROM pg_catalog.unnest(parts) WITH ORDINALITY AS given(part, position));
END
$$;
COMMENT ON FUNCTION jsonlake.new_table_name IS 'internal: the name for a new table, checked, qualified and quoted';

-- It keeps the caller's search path, which says where the table goes.
CREATE FUNCTION jsonlake.create_collection(
    name text, date_path jsonpath DEFAULT NULL, primary_key boolean DEFAULT true, partition_by text DEFAULT 'day',
    time_zone text DEFAULT 'UTC', date_format text DEFAULT NULL, cluster_by text[] DEFAULT NULL)
RETURNS regclass
LANGUAGE plpgsql AS $$
DECLARE
    quoted_name pg_catalog.text := jsonlake.new_table_name(name);
    settings pg_catalog.text;
BEGIN
    IF pg_catalog.num_nulls(name, primary_key, partition_by, time_zone) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'name, primary_key, partition_by and time_zone must not be null';
    ELSIF partition_by NOT IN ('day', 'month') THEN
        RAISE invalid_parameter_value USING MESSAGE = 'partition_by must be ''day'' or ''month''';
    ELSIF date_format IS NOT NULL AND date_path IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'date_format needs a date_path';
    ELSIF pg_catalog.getdatabaseencoding() <> 'UTF8' THEN
        RAISE feature_not_supported USING MESSAGE = 'a collection needs a database in the UTF8 encoding';
    END IF;

    SELECT pg_catalog.string_agg(pg_catalog.format(', %s => %L', setting, value), '') INTO settings
    FROM (VALUES ('date_path', date_path::pg_catalog.text), ('date_format', date_format),
                 ('time_zone', NULLIF(time_zone, 'UTC')), ('partition_by', NULLIF(partition_by, 'day')),
                 ('cluster_by', cluster_by::pg_catalog.text)) AS given(setting, value)
    WHERE value IS NOT NULL;

    EXECUTE pg_catalog.format(
        'CREATE TABLE %s (
             _id pg_catalog.text NOT NULL DEFAULT jsonlake.derived(NULL::pg_catalog.text),
             document_date pg_catalog.date NOT NULL DEFAULT jsonlake.derived(NULL::pg_catalog.date),
             data pg_catalog.jsonb NOT NULL,
             CONSTRAINT jsonlake_collection CHECK (jsonlake.check_document(_id, document_date, data%s)) %s)
         PARTITION BY RANGE (document_date)',
        quoted_name, settings, CASE WHEN primary_key THEN ', PRIMARY KEY (document_date, _id)' END);

    -- Reading the settings back checks them.
    PERFORM jsonlake.collection_settings(quoted_name::pg_catalog.regclass);
    RETURN quoted_name::pg_catalog.regclass;
END
$$;
COMMENT ON FUNCTION jsonlake.create_collection IS 'makes a table of JSON documents that is partitioned by day or month';

CREATE FUNCTION jsonlake.compact(collection regclass, day date DEFAULT NULL) RETURNS integer
LANGUAGE c AS 'MODULE_PATHNAME', 'jsonlake_compact';
COMMENT ON FUNCTION jsonlake.compact IS
    'moves inline documents into segments and frees deleted ones; returns the number of partitions rewritten';

