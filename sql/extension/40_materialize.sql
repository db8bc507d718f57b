CREATE FUNCTION jsonlake.materializes(view regclass, collection regclass, refresh text, time_zone name, date_style name)
RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_materializes';
COMMENT ON FUNCTION jsonlake.materializes IS 'internal: the trigger condition that makes a table a materialized view';

CREATE FUNCTION jsonlake.refuse_write() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'jsonlake_refuse_write';
COMMENT ON FUNCTION jsonlake.refuse_write IS 'internal: keeps users from changing a materialized view';

CREATE FUNCTION jsonlake.refresh_trigger() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'jsonlake_refresh_trigger';
COMMENT ON FUNCTION jsonlake.refresh_trigger IS 'internal: applies a statement''s changes to materialized views';

CREATE FUNCTION jsonlake.view_keys(view regclass, OUT collection regclass, OUT id_column text, OUT day_column text)
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'jsonlake_view_keys';
COMMENT ON FUNCTION jsonlake.view_keys IS 'internal: the collection and key columns of a view that can be materialized';

CREATE FUNCTION jsonlake.describe_definition(trigger oid, OUT view regclass, OUT collection regclass, OUT refresh text)
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'jsonlake_describe_definition';
COMMENT ON FUNCTION jsonlake.describe_definition IS 'internal: what the trigger of a materialized view says';

CREATE FUNCTION jsonlake.id_index_handler(internal) RETURNS index_am_handler
LANGUAGE c AS 'MODULE_PATHNAME', 'jsonlake_id_index_handler';
COMMENT ON FUNCTION jsonlake.id_index_handler IS 'internal: the handler of json_view_ids';

CREATE ACCESS METHOD json_view_ids TYPE INDEX HANDLER jsonlake.id_index_handler;
COMMENT ON ACCESS METHOD json_view_ids IS 'finds the rows of a document when a materialized view is refreshed';
CREATE OPERATOR CLASS jsonlake.id_ops DEFAULT FOR TYPE text USING json_view_ids AS STORAGE text;

CREATE FUNCTION jsonlake.refresh(name regclass, complete boolean DEFAULT false) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'jsonlake_refresh';
COMMENT ON FUNCTION jsonlake.refresh IS 'applies pending changes to a materialized view, or rebuilds it';

-- It keeps the caller's search path, which says where the table goes.
CREATE FUNCTION jsonlake.materialize(view regclass, name text, refresh text DEFAULT 'on statement') RETURNS regclass
LANGUAGE plpgsql AS $$
DECLARE
    quoted_name pg_catalog.text := jsonlake.new_table_name(name);
    keys record;
BEGIN
    IF pg_catalog.num_nulls(view, name, refresh) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'view, name and refresh must not be null';
    ELSIF pg_catalog.lower(refresh) NOT IN ('on statement', 'on commit', 'on demand') THEN
        RAISE invalid_parameter_value USING MESSAGE = 'refresh must be ''on statement'', ''on commit'' or ''on demand''';
    END IF;
    SELECT * INTO keys FROM jsonlake.view_keys(view);

    -- This also waits for the collection's writers, and keeps new ones out until the commit.
    EXECUTE pg_catalog.format(
        'CREATE OR REPLACE TRIGGER jsonlake_refresh AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s
         FOR EACH STATEMENT EXECUTE FUNCTION jsonlake.refresh_trigger()', keys.collection);

    EXECUTE pg_catalog.format('CREATE TABLE %s (LIKE %s) PARTITION BY RANGE (%I)', quoted_name, view, keys.day_column);
    -- It has no key, and a refresh could not delete its rows once a publication covered it.
    EXECUTE pg_catalog.format('ALTER TABLE %s REPLICA IDENTITY FULL', quoted_name);
    EXECUTE pg_catalog.format('CREATE INDEX ON %s USING json_view_ids (%I)', quoted_name, keys.id_column);
    -- Its partitions inherit only a row trigger.
    EXECUTE pg_catalog.format(
        'CREATE TRIGGER jsonlake_read_only BEFORE INSERT OR UPDATE OR DELETE ON %s
         FOR EACH ROW EXECUTE FUNCTION jsonlake.refuse_write()', quoted_name);
    EXECUTE pg_catalog.format('ALTER TABLE %s ENABLE ALWAYS TRIGGER jsonlake_read_only', quoted_name);
    -- This makes it a materialized view.
    EXECUTE pg_catalog.format(
        'CREATE TRIGGER jsonlake_materialized BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s FOR EACH STATEMENT
         WHEN (jsonlake.materializes(%L, %L, %L, %L, %L)) EXECUTE FUNCTION jsonlake.refuse_write()',
        quoted_name, view::pg_catalog.oid, keys.collection::pg_catalog.oid, pg_catalog.lower(refresh),
        pg_catalog.current_setting('TimeZone'), pg_catalog.current_setting('DateStyle'));

    PERFORM jsonlake.refresh(quoted_name::pg_catalog.regclass);
    RETURN quoted_name::pg_catalog.regclass;
END
$$;
COMMENT ON FUNCTION jsonlake.materialize IS 'stores the rows of a view of a collection in a table that is kept fresh';

