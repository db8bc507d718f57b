CREATE TYPE jsonlake.path_statistic AS (
    path text, type text, documents bigint, "values" bigint, sql_type text,
    min numeric, max numeric, sum double precision, min_text text, max_text text,
    min_length integer, max_length integer, first_day date, last_day date);
COMMENT ON TYPE jsonlake.path_statistic IS 'internal: what is known of the values of one JSON type at one path';

CREATE FUNCTION jsonlake.path_statistics(
    source regclass, first_day date DEFAULT NULL, last_day date DEFAULT NULL,
    maps text[] DEFAULT NULL, detect_maps boolean DEFAULT true, maps_must_match boolean DEFAULT false)
RETURNS SETOF jsonlake.path_statistic
LANGUAGE c STABLE ROWS 100 AS 'MODULE_PATHNAME', 'jsonlake_path_statistics';
COMMENT ON FUNCTION jsonlake.path_statistics IS 'internal: the paths of a collection or of one of its partitions';

CREATE FUNCTION jsonlake.document_statistics(
    documents jsonb[], maps text[] DEFAULT NULL, detect_maps boolean DEFAULT true)
RETURNS SETOF jsonlake.path_statistic
LANGUAGE c IMMUTABLE PARALLEL SAFE ROWS 100 AS 'MODULE_PATHNAME', 'jsonlake_document_statistics';
COMMENT ON FUNCTION jsonlake.document_statistics IS 'internal: the paths of the given documents';

CREATE FUNCTION jsonlake.data_guide(
    collection regclass, first_day date DEFAULT NULL, last_day date DEFAULT NULL,
    maps text[] DEFAULT NULL, detect_maps boolean DEFAULT true)
RETURNS TABLE (path text, type text, sql_type text, documents bigint, frequency double precision, occurrences bigint,
               min text, max text, min_length integer, max_length integer, first_seen date, last_seen date)
LANGUAGE sql STABLE ROWS 100 SET search_path = pg_catalog, pg_temp AS $$
    SELECT s.path, s.type, s.sql_type, s.documents, s.documents::double precision / max(s.documents) OVER (),
           s."values", coalesce(s.min::text, s.min_text), coalesce(s.max::text, s.max_text), s.min_length,
           s.max_length, s.first_day, s.last_day
    FROM jsonlake.path_statistics(collection, first_day, last_day, maps, detect_maps, maps_must_match => true) s
$$;
COMMENT ON FUNCTION jsonlake.data_guide IS 'each path of a collection with its types, frequency, range and days';

CREATE FUNCTION jsonlake.view_definitions(
    collection regclass, first_day date, last_day date, maps text[], detect_maps boolean,
    prefix text, min_frequency double precision, max_columns integer)
RETURNS TABLE (name text, table_name text, path text, query text)
LANGUAGE c STABLE ROWS 10 AS 'MODULE_PATHNAME', 'jsonlake_view_definitions';
COMMENT ON FUNCTION jsonlake.view_definitions IS
    'internal: the names and queries of the views that flatten a collection';

-- It keeps the caller's search path, which says where the views go. So each operator must match one of pg_catalog
-- exactly, or that of another schema could fit better.
-- A heap page holds a row of 250 columns of any values.
CREATE FUNCTION jsonlake.create_views(
    collection regclass, prefix text, min_frequency double precision DEFAULT 0, materialize boolean DEFAULT false,
    refresh text DEFAULT 'on statement', dry_run boolean DEFAULT false, first_day date DEFAULT NULL,
    last_day date DEFAULT NULL, maps text[] DEFAULT NULL, detect_maps boolean DEFAULT true,
    max_columns integer DEFAULT 250)
RETURNS TABLE (view text, materialized_view text, path text, sql text)
LANGUAGE plpgsql AS $$
DECLARE
    parts pg_catalog.text[] := pg_catalog.parse_ident(jsonlake.new_table_name(prefix));
    schema pg_catalog.text := parts[pg_catalog.cardinality(parts) - 1];
    definition record;
BEGIN
    IF pg_catalog.num_nulls(materialize, refresh, dry_run) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'materialize, refresh and dry_run must not be null';
    ELSIF min_frequency NOT BETWEEN 0::double precision AND 1::double precision THEN
        RAISE invalid_parameter_value USING MESSAGE = 'min_frequency must be between 0 and 1';
    ELSIF max_columns NOT BETWEEN 3 AND 1600 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'max_columns must be between 3 and 1600';
    END IF;

    FOR definition IN
        SELECT * FROM jsonlake.view_definitions(collection, first_day, last_day, maps, detect_maps,
                                                parts[pg_catalog.cardinality(parts)], min_frequency, max_columns)
    LOOP
        view := pg_catalog.format('%I.%I', schema, definition.name);
        path := definition.path;
        sql := pg_catalog.format(E'CREATE VIEW %s AS\n%s;', view, definition.query);
        IF materialize THEN
            materialized_view := pg_catalog.format('%I.%I', schema, definition.table_name);
            sql := pg_catalog.format(E'%s\nSELECT jsonlake.materialize(%L, %L, %L);',
                                     sql, view, materialized_view, refresh);
        END IF;
        IF NOT dry_run THEN
            EXECUTE sql;
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION jsonlake.create_views IS
    'makes a typed view of a collection''s documents, and one of each array and map';
