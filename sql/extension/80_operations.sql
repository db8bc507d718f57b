-- What jobs, retention, alerts and maintenance share. Their tables are written with the caller's own rights, under row
-- security, and each row names the role whose rights it is carried out with. Rows are removed only by the
-- delete_ functions, since the DELETE privilege would also let any role lock a table.

CREATE FUNCTION jsonlake.may_act_as(role regrole) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_may_act_as';
COMMENT ON FUNCTION jsonlake.may_act_as IS 'internal: whether the current role could SET ROLE to another';

CREATE FUNCTION jsonlake.run_as(role regrole, statement text, deadline timestamptz DEFAULT 'infinity') RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'jsonlake_run_as';
COMMENT ON FUNCTION jsonlake.run_as IS
    'internal: runs a statement as a role that the caller could become, with no way back, and returns its first value';

CREATE FUNCTION jsonlake.acting_role() RETURNS regrole
LANGUAGE sql STABLE RETURN quote_ident(current_user)::regrole;
COMMENT ON FUNCTION jsonlake.acting_role IS 'internal: the current role';

CREATE FUNCTION jsonlake.table_owner(relation regclass) RETURNS regrole
LANGUAGE sql STABLE STRICT RETURN (SELECT relowner FROM pg_class WHERE oid = relation);
COMMENT ON FUNCTION jsonlake.table_owner IS 'internal: the owner of a table, or NULL if that is gone';

CREATE FUNCTION jsonlake.may_read_all(collection regclass) RETURNS boolean
LANGUAGE sql STABLE
RETURN has_table_privilege(collection, 'SELECT') AND NOT row_security_active(collection)
       AND has_schema_privilege((SELECT relnamespace FROM pg_class WHERE oid = collection), 'USAGE');
COMMENT ON FUNCTION jsonlake.may_read_all IS
    'internal: whether the current role may read every document of a collection';

CREATE FUNCTION jsonlake.require_rights(collection regclass, privileges text[]) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    privilege text;
BEGIN
    IF collection IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'collection must not be null';
    ELSIF jsonlake.collection_settings(collection) IS NULL
          OR (SELECT c.relispartition FROM pg_class c WHERE c.oid = collection) THEN
        RAISE wrong_object_type USING MESSAGE = format('"%s" is not a collection', collection);
    END IF;
    FOREACH privilege IN ARRAY privileges LOOP
        IF privilege = 'OWNER' THEN
            IF NOT pg_has_role(jsonlake.table_owner(collection), 'USAGE') THEN
                RAISE insufficient_privilege USING MESSAGE = format('must be owner of collection %s', collection);
            END IF;
        ELSIF NOT has_table_privilege(collection, privilege) THEN
            RAISE insufficient_privilege USING MESSAGE = format('permission denied for collection %s', collection),
                  DETAIL = format('This needs the %s privilege.', privilege);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION jsonlake.require_rights IS
    'internal: raises unless the caller has privileges, or OWNER, on a collection';

CREATE FUNCTION jsonlake.require_no_secret(location text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF jsonlake.redact(location) <> location THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a location that is stored must not hold a secret',
              HINT = 'Put the secret in a user mapping of a server for that location.';
    END IF;
END
$$;
COMMENT ON FUNCTION jsonlake.require_no_secret IS 'internal: refuses to store a signed URL';

-- Temporary tables come last, since they are those of whichever session runs the job or the alert.
CREATE FUNCTION jsonlake.lasting_search_path() RETURNS text
LANGUAGE sql STABLE RETURN (
    SELECT concat_ws(', ', string_agg(quote_ident(name), ', ' ORDER BY position), 'pg_temp')
    FROM unnest(current_schemas(false)) WITH ORDINALITY AS path(name, position)
    WHERE NOT starts_with(name, 'pg_temp'));
COMMENT ON FUNCTION jsonlake.lasting_search_path IS 'internal: the current search path, for use in another session';

CREATE FUNCTION jsonlake.today(collection regclass, as_of date DEFAULT NULL) RETURNS date
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    today date := now() AT TIME ZONE coalesce((jsonlake.collection_settings(collection)).time_zone, 'UTC');
BEGIN
    -- A later day would retire documents before their time.
    IF as_of NOT BETWEEN '0001-01-01' AND today THEN
        RAISE invalid_parameter_value USING MESSAGE = format('as_of must be a day no later than today, %s', today);
    END IF;
    RETURN coalesce(as_of, today);
END
$$;
COMMENT ON FUNCTION jsonlake.today IS
    'internal: today in a collection''s time zone, or an earlier day that stands for it';

CREATE FUNCTION jsonlake.day_series(first_day date, last_day date) RETURNS SETOF date
LANGUAGE sql IMMUTABLE ROWS 30 RETURN first_day + generate_series(0, last_day - first_day);
COMMENT ON FUNCTION jsonlake.day_series IS 'internal: the days from one to another';

CREATE FUNCTION jsonlake.partition_last_day(partition regclass) RETURNS date
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'jsonlake_partition_last_day';
COMMENT ON FUNCTION jsonlake.partition_last_day IS 'internal: the last day of a partition';

CREATE FUNCTION jsonlake.partition_ranges(collection regclass)
RETURNS TABLE (partition regclass, first_day date, last_day date)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT inhrelid, jsonlake.partition_day(inhrelid), jsonlake.partition_last_day(inhrelid)
    FROM pg_inherits WHERE inhparent = collection AND NOT inhdetachpending;
END;
COMMENT ON FUNCTION jsonlake.partition_ranges IS 'internal: the days of each partition, found without locking any';

CREATE FUNCTION jsonlake.materialized_tables(collection regclass) RETURNS regclass[]
LANGUAGE sql STABLE RETURN ARRAY(
    SELECT m.name FROM jsonlake.materialized_views m WHERE m.collection = materialized_tables.collection);
COMMENT ON FUNCTION jsonlake.materialized_tables IS 'internal: the materialized views of a collection';

