CREATE FUNCTION jsonlake.partition_census(
    partition regclass, OUT documents bigint, OUT inline_documents bigint, OUT deleted_documents bigint,
    OUT segments bigint, OUT source_bytes bigint)
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'jsonlake_partition_census';
COMMENT ON FUNCTION jsonlake.partition_census IS 'internal: counts what a partition holds';

CREATE FUNCTION jsonlake.partition_day(partition regclass) RETURNS date
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'jsonlake_partition_day';
COMMENT ON FUNCTION jsonlake.partition_day IS 'internal: the first day of a partition';

CREATE VIEW jsonlake.collections AS
SELECT c.oid::regclass AS collection, s.date_path, s.date_format, s.time_zone, s.partition_by, s.cluster_by,
       EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indisprimary) AS primary_key,
       (SELECT count(*) FROM pg_inherits i WHERE i.inhparent = c.oid) AS partitions
FROM (SELECT DISTINCT c.oid
      FROM pg_depend d
      JOIN pg_constraint k ON (d.classid, d.objid) = ('pg_constraint'::regclass, k.oid)
      JOIN pg_class c ON c.oid = k.conrelid
      WHERE (d.refclassid, d.refobjid) = ('pg_proc'::regclass, 'jsonlake.check_document'::regproc)
        AND c.relkind = 'p' AND NOT c.relispartition) c,
     jsonlake.collection_settings(c.oid) s;
COMMENT ON VIEW jsonlake.collections IS 'the collections and their settings';

CREATE VIEW jsonlake.partitions AS
SELECT collection, partition, day, census.*, stored_bytes,
       round(census.source_bytes::numeric / NULLIF(stored_bytes, 0), 2) AS compression
FROM (SELECT c.collection, i.inhrelid::regclass AS partition, jsonlake.partition_day(i.inhrelid) AS day,
             pg_total_relation_size(i.inhrelid) AS stored_bytes
      FROM jsonlake.collections c JOIN pg_inherits i ON i.inhparent = c.collection
      WHERE has_table_privilege(c.collection, 'SELECT')) p,
     jsonlake.partition_census(partition) census;
COMMENT ON VIEW jsonlake.partitions IS 'documents, bytes and compression for each day or month of each collection';

-- A view that is refreshed on demand, and whose last refresh is not on record, may lack any change.
CREATE VIEW jsonlake.materialized_views AS
SELECT t.tgrelid::regclass AS name, d.view, d.collection, d.refresh AS refresh_mode,
       (SELECT coalesce(sum(pg_total_relation_size(i.inhrelid)), 0)::bigint
        FROM pg_inherits i WHERE i.inhparent = t.tgrelid) AS stored_bytes,
       pending.stale_days IS NOT NULL OR (d.refresh = 'on demand' AND pending.last_refresh IS NULL) AS stale,
       pending.*
FROM pg_trigger t, jsonlake.describe_definition(t.oid) d,
     LATERAL (SELECT array_agg(DISTINCT day) FILTER (WHERE day IS NOT NULL) AS stale_days,
                     coalesce(sum(changes), 0)::bigint AS pending_changes,
                     min(logged) FILTER (WHERE day IS NOT NULL) AS stale_since,
                     max(logged) FILTER (WHERE day IS NULL) AS last_refresh
              FROM (SELECT day, changes, logged FROM jsonlake.view_changes c WHERE c.name = t.tgrelid
                    UNION ALL
                    SELECT day, changes, now() FROM jsonlake.uncommitted_changes(d.collection)
                    WHERE d.refresh = 'on commit') entries) pending
WHERE t.tgfoid = 'jsonlake.refuse_write'::regproc AND d.view IS NOT NULL;
COMMENT ON VIEW jsonlake.materialized_views IS 'the materialized views of collections: mode, size and staleness';

GRANT SELECT ON jsonlake.collections, jsonlake.partitions, jsonlake.materialized_views TO PUBLIC;

CREATE FUNCTION jsonlake.verify_storage(partition regclass) RETURNS SETOF text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'jsonlake_verify_storage';
COMMENT ON FUNCTION jsonlake.verify_storage IS 'internal: reads all of a partition and says what is wrong with it';

CREATE FUNCTION jsonlake.differing_days(name regclass, partition_by text, left_out timestamp[]) RETURNS SETOF date
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'jsonlake_differing_days';
COMMENT ON FUNCTION jsonlake.differing_days IS 'internal: the days on which a materialized view differs from its view';

-- Stable, so that all its queries see one snapshot.
CREATE FUNCTION jsonlake.verify(collection regclass) RETURNS TABLE (relation regclass, problem text)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' AS $$
DECLARE
    materialized record;
BEGIN
    IF jsonlake.collection_settings(collection) IS NULL THEN
        RAISE wrong_object_type USING MESSAGE = format('"%s" is not a collection', collection);
    END IF;

    RETURN QUERY
    SELECT t.relid, jsonlake.verify_storage(t.relid)
    FROM pg_partition_tree(collection) t WHERE t.isleaf;
    -- The views cannot be computed from damaged storage.
    IF FOUND THEN
        RETURN;
    END IF;

    -- Pending changes are no problem, so the partitions that have any are left out.
    FOR materialized IN
        SELECT m.name, m.view, s.partition_by,
               ARRAY(SELECT date_trunc(s.partition_by, unnest(m.stale_days)::timestamp)) AS left_out
        FROM jsonlake.materialized_views m, jsonlake.collection_settings(m.collection) s
        WHERE m.collection = verify.collection AND (m.refresh_mode <> 'on demand' OR m.last_refresh IS NOT NULL)
    LOOP
        RETURN QUERY
        SELECT materialized.name, format('the rows of %s differ from those of view %s', day, materialized.view)
        FROM jsonlake.differing_days(materialized.name, materialized.partition_by, materialized.left_out) day;
    END LOOP;
END
$$;
COMMENT ON FUNCTION jsonlake.verify IS 'one row for each problem in a collection''s storage or materialized views';

