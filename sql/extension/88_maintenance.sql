CREATE TABLE jsonlake.maintenance_log (
    finished timestamptz NOT NULL,
    collection jsonlake.table_reference NOT NULL,
    task text NOT NULL,
    day date,
    status text NOT NULL,
    detail text);
COMMENT ON TABLE jsonlake.maintenance_log IS 'what maintain() has done, postponed or failed to do';
SELECT pg_extension_config_dump('jsonlake.maintenance_log', '');

ALTER TABLE jsonlake.maintenance_log ENABLE ROW LEVEL SECURITY, REPLICA IDENTITY FULL;
CREATE POLICY readers ON jsonlake.maintenance_log FOR SELECT USING (jsonlake.may_read_all(collection));
CREATE POLICY owners ON jsonlake.maintenance_log USING (jsonlake.may_act_as(jsonlake.table_owner(collection)));
GRANT SELECT, INSERT ON jsonlake.maintenance_log TO PUBLIC;

CREATE FUNCTION jsonlake.run_until_awaited(statement text, relation regclass) RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'jsonlake_run_until_awaited';
COMMENT ON FUNCTION jsonlake.run_until_awaited IS
    'internal: runs a statement, and fails once another waits for a table';

CREATE FUNCTION jsonlake.compact_if_needed(collection regclass, partition regclass, patience interval) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    file_before oid := pg_relation_filenode(partition);
    census record;
BEGIN
    IF jsonlake.partition_day(partition) IS NULL THEN
        RETURN NULL; -- dropped or detached since it was planned
    -- Counting reads every row, which years of unchanged days are spared.
    ELSIF pg_relation_size(partition) > 1024 * 1024 AND pg_stat_get_mod_since_analyze(partition) = 0
       AND (greatest(pg_stat_get_last_analyze_time(partition), pg_stat_get_last_autoanalyze_time(partition))
            > now() - interval '1 week') IS NOT TRUE THEN
        RETURN NULL;
    END IF;

    census := jsonlake.partition_census(partition);
    IF (census.inline_documents + census.deleted_documents) * 100 > census.documents
       OR census.segments > 16 + census.source_bytes / (4 * 1024 * 1024)
       OR (census.documents = 0 AND pg_total_relation_size(partition) > 1024 * 1024)
       OR (jsonlake.collection_settings(collection)).cluster_by IS NOT NULL THEN
        -- With the lock already ours, the rewrite runs in this process, where a waiting query can stop it.
        PERFORM jsonlake.run_giving_way(
            format('LOCK TABLE %1$s; SELECT jsonlake.run_until_awaited(%2$L, %1$L)', partition,
                   format('SELECT jsonlake.compact(%L, %L)', collection, jsonlake.partition_day(partition))),
            ARRAY[partition], patience);
    END IF;
    RETURN CASE WHEN pg_relation_filenode(partition) <> file_before THEN
        format('%s inline and %s deleted documents', census.inline_documents, census.deleted_documents) END;
END
$$;
COMMENT ON FUNCTION jsonlake.compact_if_needed IS 'internal: compacts a partition if that pays, and says why';

CREATE FUNCTION jsonlake.make_partition(collection regclass, day date) RETURNS regclass
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'jsonlake_make_partition';
COMMENT ON FUNCTION jsonlake.make_partition IS 'makes the partition for a day ahead of time, and returns it';

CREATE FUNCTION jsonlake.prepare_day(collection regclass, day date) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM jsonlake.partition_ranges(collection) r WHERE day BETWEEN r.first_day AND r.last_day)
       -- A collection that is no longer written should not gather empty days for ever.
       OR (SELECT count(*) FILTER (WHERE pg_relation_size(newest.partition) = 0) = 7
           FROM (SELECT * FROM jsonlake.partition_ranges(collection) ORDER BY first_day DESC LIMIT 7) newest) THEN
        RETURN NULL;
    END IF;
    RETURN jsonlake.make_partition(collection, day);
END
$$;
COMMENT ON FUNCTION jsonlake.prepare_day IS 'internal: makes a day''s partition if it is missing and likely to be used';

CREATE FUNCTION jsonlake.delete_logs(collection regclass, before date) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'jsonlake_delete_logs';
COMMENT ON FUNCTION jsonlake.delete_logs IS
    'internal: removes the old events, profiles and maintenance log of a collection that the caller owns';

CREATE FUNCTION jsonlake.trim_logs(collection regclass, before date) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM jsonlake.trim_load_history(collection, before), jsonlake.delete_logs(collection, before);
    -- pg_cron never trims its own log. Its row security leaves this role only its own runs.
    IF jsonlake.has_pg_cron() THEN
        IF has_schema_privilege('cron', 'USAGE') THEN
            DELETE FROM cron.job_run_details r WHERE starts_with(r.command, 'CALL jsonlake.') AND r.end_time < before;
        END IF;
    END IF;
END
$$;
COMMENT ON FUNCTION jsonlake.trim_logs IS 'internal: removes the old records of a collection';

-- Its statement returns what there is to log, or NULL.
CREATE TYPE jsonlake.maintenance_task AS (collection regclass, task text, day date, role regrole, statement text);
COMMENT ON TYPE jsonlake.maintenance_task IS 'internal: one transaction of maintain()';

CREATE FUNCTION jsonlake.maintenance_tasks(collection regclass, as_of date, patience interval, keep_logs interval)
RETURNS SETOF jsonlake.maintenance_task
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    today date := jsonlake.today(collection, as_of);
    owner regrole := jsonlake.table_owner(collection);
    policy_owner regrole := (
        SELECT p.owner FROM jsonlake.retention_policies p WHERE p.collection = maintenance_tasks.collection);
    expired regclass[] := jsonlake.expired_partitions(collection, today);
    -- By number, so that a rename in the meantime does no harm.
    id oid := collection;
BEGIN
    RETURN QUERY
    SELECT collection, 'alerts', today, owner,
           format('SELECT ''events: '' || NULLIF(jsonlake.check_alerts(%L, %L), 0)', id, today);
    RETURN QUERY
    SELECT collection, 'retire', r.first_day, policy_owner,
           format('SELECT jsonlake.retire_if_expired(%L, %L, %L, %L)', id, r.partition::oid, today, patience)
    FROM jsonlake.partition_ranges(collection) r WHERE r.partition = ANY (expired) ORDER BY r.first_day;
    RETURN QUERY
    SELECT collection, 'compact', r.first_day, owner,
           format('SELECT jsonlake.compact_if_needed(%L, %L, %L)', id, r.partition::oid, patience)
    FROM jsonlake.partition_ranges(collection) r
    WHERE r.partition <> ALL (expired) AND r.first_day < today ORDER BY r.first_day;
    RETURN QUERY VALUES
        (collection, 'partition', today + 1, owner, format('SELECT jsonlake.prepare_day(%L, %L)', id, today + 1)),
        (collection, 'trim', NULL, owner,
         format('SELECT NULL FROM jsonlake.trim_logs(%L, %L)', id, (today - keep_logs)::date));
END
$$;
COMMENT ON FUNCTION jsonlake.maintenance_tasks IS 'internal: what there is to do for a collection, in order';

CREATE FUNCTION jsonlake.plan_maintenance(collection regclass, as_of date, patience interval, keep_logs interval)
RETURNS jsonlake.maintenance_task[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (patience BETWEEN '0' AND '1 day' AND keep_logs >= '1 day') IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'patience must be at most a day, and keep_logs at least a day';
    ELSIF collection IS NOT NULL THEN
        PERFORM jsonlake.require_rights(collection, '{OWNER}');
    END IF;
    RETURN ARRAY(SELECT jsonlake.maintenance_tasks(c.collection, as_of, patience, keep_logs)
                 FROM (SELECT c.collection FROM jsonlake.collections c
                       WHERE c.collection = coalesce(plan_maintenance.collection, c.collection)
                         AND jsonlake.may_act_as(jsonlake.table_owner(c.collection))
                       ORDER BY 1) c);
END
$$;
COMMENT ON FUNCTION jsonlake.plan_maintenance IS 'internal: the tasks for one collection, or for all of the caller''s';

CREATE FUNCTION jsonlake.run_maintenance_task(task jsonlake.maintenance_task, patience interval) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = 0 AS $$
DECLARE
    status text := 'done';
    detail text;
BEGIN
    PERFORM set_config('lock_timeout', jsonlake.as_lock_timeout(patience), true);
    BEGIN
        detail := jsonlake.run_as(task.role, task.statement);
    EXCEPTION
        WHEN lock_not_available OR deadlock_detected THEN
            -- A day that never gets its turn would otherwise fill the disk unnoticed.
            status := CASE WHEN task.task = 'retire' AND EXISTS (
                               SELECT FROM jsonlake.maintenance_log l
                               WHERE (l.collection, l.task, l.day) = (task.collection, task.task, task.day)
                                 AND l.status = 'postponed' AND l.finished < now() - interval '1 week')
                           THEN 'overdue' ELSE 'postponed' END;
            detail := SQLERRM;
        WHEN OTHERS THEN
            status := 'failed';
            detail := jsonlake.redact(SQLERRM);
    END;

    IF detail IS NULL OR jsonlake.table_owner(task.collection) IS NULL THEN
        RETURN 'done';
    ELSIF status <> 'done' THEN
        RAISE WARNING 'maintenance of % (%) %: %', task.collection, concat_ws(' ', task.task, task.day), status, detail;
    END IF;
    INSERT INTO jsonlake.maintenance_log VALUES (clock_timestamp(), task.collection, task.task, task.day, status, detail);
    RETURN status;
END
$$;
COMMENT ON FUNCTION jsonlake.run_maintenance_task IS 'internal: runs and logs a task, and returns its status';

-- A procedure that commits cannot have a search path of its own, so this one only calls functions that do.
CREATE PROCEDURE jsonlake.maintain(
    collection regclass DEFAULT NULL, as_of date DEFAULT NULL, patience interval DEFAULT '1 minute',
    keep_logs interval DEFAULT '90 days')
LANGUAGE plpgsql AS $$
DECLARE
    task jsonlake.maintenance_task;
    postponed jsonlake.maintenance_task;
    status pg_catalog.text;
    failures integer := 0;
BEGIN
    FOREACH task IN ARRAY jsonlake.plan_maintenance(collection, as_of, patience, keep_logs) LOOP
        -- Whatever kept one day from its lock would keep the next as long.
        CONTINUE WHEN task.collection OPERATOR(pg_catalog.=) postponed.collection AND task.task = postponed.task;
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
        status := jsonlake.run_maintenance_task(task, patience);
        IF status IN ('postponed', 'overdue') THEN
            postponed := task;
        END IF;
        failures := failures + (status IN ('failed', 'overdue'))::integer;
    END LOOP;
    COMMIT;

    -- So that the scheduler sees a failure too.
    IF failures > 0 THEN
        RAISE data_exception USING
              MESSAGE = pg_catalog.format('%s of the maintenance tasks failed or are overdue', failures),
              HINT = 'The others are done. jsonlake.maintenance_log has the reasons.';
    END IF;
END
$$;
COMMENT ON PROCEDURE jsonlake.maintain IS
    'checks alerts, applies retention, compacts, makes tomorrow''s partitions and trims logs, day by day';

