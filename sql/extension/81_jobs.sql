CREATE TABLE jsonlake.job_definitions (
    name text PRIMARY KEY,
    owner regrole NOT NULL,
    search_path text NOT NULL,
    schedule text,
    paused boolean NOT NULL DEFAULT false,
    first_day date NOT NULL CONSTRAINT first_day_is_finite CHECK (isfinite(first_day)),
    late_days integer NOT NULL CONSTRAINT late_days_from_0_to_366 CHECK (late_days BETWEEN 0 AND 366),

    collection jsonlake.table_reference NOT NULL,
    location text NOT NULL,
    envelope boolean NOT NULL,
    reject_limit bigint NOT NULL CONSTRAINT reject_limit_is_not_negative CHECK (reject_limit >= 0),
    unpack jsonpath,
    date_mask text NOT NULL,
    credential text,
    encoding text,
    on_duplicate text NOT NULL
        CONSTRAINT on_duplicate_is_error_skip_or_replace CHECK (on_duplicate IN ('error', 'skip', 'replace')),

    -- The view of all jobs computes with these, so that one wild value would fail it for everyone.
    tried_through date CONSTRAINT tried_through_is_before_10000 CHECK (tried_through < '10000-01-01'),
    missing_days date[] NOT NULL DEFAULT '{}'
        CONSTRAINT missing_days_is_a_list CHECK (array_ndims(missing_days) = 1 AND array_lower(missing_days, 1) = 1),
    last_started timestamptz,
    last_finished timestamptz,
    last_files bigint,
    last_documents bigint,
    last_error text);
COMMENT ON TABLE jsonlake.job_definitions IS 'internal: the scheduled loads, and how far each has come';
SELECT pg_extension_config_dump('jsonlake.job_definitions', 'WHERE owner IN (SELECT oid FROM pg_catalog.pg_roles)');

ALTER TABLE jsonlake.job_definitions ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON jsonlake.job_definitions USING (jsonlake.may_act_as(owner));
CREATE POLICY writers ON jsonlake.job_definitions AS RESTRICTIVE FOR INSERT
    WITH CHECK (has_table_privilege(collection, 'INSERT'));
GRANT SELECT, INSERT,
      UPDATE (paused, tried_through, missing_days, last_started, last_finished, last_files, last_documents, last_error)
ON jsonlake.job_definitions TO PUBLIC;

CREATE FUNCTION jsonlake.delete_job(name text, owner regrole) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'jsonlake_delete_job';
COMMENT ON FUNCTION jsonlake.delete_job IS 'internal: removes the job of a role that the caller could become';

CREATE FUNCTION jsonlake.is_daily(location text) RETURNS boolean
LANGUAGE sql IMMUTABLE RETURN strpos(location, '${date}') > 0;
COMMENT ON FUNCTION jsonlake.is_daily IS 'internal: whether a location has other files for each day';

CREATE FUNCTION jsonlake.job_lock(name text) RETURNS bigint
LANGUAGE sql IMMUTABLE RETURN hashtextextended('jsonlake job ' || name, 0);
COMMENT ON FUNCTION jsonlake.job_lock IS 'internal: the advisory lock that a job holds while it runs';

CREATE VIEW jsonlake.jobs WITH (security_barrier) AS
SELECT j.name, j.schedule, j.collection::regclass,
       -- A web server may take a secret under any name.
       CASE WHEN jsonlake.may_act_as(j.owner) THEN j.location
            ELSE regexp_replace(j.location, '^(https?://[^?]*\?).*', '\1***', 'i') END AS location,
       j.owner, j.paused,
       CASE WHEN EXISTS (SELECT FROM pg_locks l JOIN pg_database d ON d.oid = l.database
                         WHERE l.locktype = 'advisory' AND d.datname = current_database()
                           AND (l.classid::bigint << 32 | l.objid::bigint) = jsonlake.job_lock(j.name)) THEN 'running'
            WHEN j.last_started IS NULL THEN 'not yet run'
            WHEN j.last_finished IS NULL THEN 'interrupted'
            WHEN j.last_error IS NOT NULL THEN 'failed'
            ELSE 'succeeded' END AS status,
       j.last_started, j.last_finished, j.last_files, j.last_documents, j.last_error,
       j.missing_days || ARRAY(SELECT jsonlake.day_series(greatest(j.first_day, j.tried_through + 1),
                                                          jsonlake.today(j.collection) - 1)
                               WHERE jsonlake.is_daily(j.location)) AS missing_days
FROM jsonlake.job_definitions j
WHERE jsonlake.may_read_all(j.collection) OR jsonlake.may_act_as(j.owner);
COMMENT ON VIEW jsonlake.jobs IS 'each scheduled load with its last result and the days still missing';
GRANT SELECT ON jsonlake.jobs TO PUBLIC;

CREATE FUNCTION jsonlake.find_job(name text) RETURNS jsonlake.job_definitions
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    job jsonlake.job_definitions;
BEGIN
    SELECT * INTO job FROM jsonlake.job_definitions j WHERE j.name = find_job.name AND jsonlake.may_act_as(j.owner);
    IF FOUND THEN
        RETURN job;
    ELSIF EXISTS (SELECT FROM jsonlake.jobs j WHERE j.name = find_job.name) THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of job "%s"', name);
    END IF;
    RAISE undefined_object USING MESSAGE = format('job "%s" does not exist', name);
END
$$;
COMMENT ON FUNCTION jsonlake.find_job IS 'internal: a job that the caller may run and change';

CREATE FUNCTION jsonlake.has_pg_cron() RETURNS boolean
LANGUAGE sql STABLE RETURN EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron');
COMMENT ON FUNCTION jsonlake.has_pg_cron IS 'internal: whether this database has pg_cron';

CREATE FUNCTION jsonlake.add_to_pg_cron(name text, schedule text) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    command text := format('CALL jsonlake.run_job(%L)', name);
    alternative text := format('Or pass schedule => NULL, and have any other scheduler run: %s', command);
BEGIN
    IF NOT jsonlake.has_pg_cron() THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'a schedule needs the pg_cron extension in this database',
              HINT = format('Install pg_cron (on Debian, postgresql-%s-cron), add it to shared_preload_libraries, set '
                            'cron.database_name to %L, restart, and CREATE EXTENSION pg_cron. %s',
                            current_setting('server_version_num')::integer / 10000, current_database(), alternative);
    ELSIF NOT has_schema_privilege('cron', 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied for schema cron',
              HINT = format('Have a superuser GRANT USAGE ON SCHEMA cron TO %I. %s', current_user, alternative);
    END IF;
    PERFORM cron.schedule('jsonlake: ' || name, schedule, command);
END
$$;
COMMENT ON FUNCTION jsonlake.add_to_pg_cron IS 'internal: has pg_cron run a job as the current role';

CREATE FUNCTION jsonlake.remove_from_pg_cron() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF jsonlake.has_pg_cron() THEN
        PERFORM cron.unschedule(c.jobid) FROM cron.job c
        WHERE c.jobname = 'jsonlake: ' || OLD.name AND c.username = pg_get_userbyid(OLD.owner);
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION jsonlake.remove_from_pg_cron IS 'internal: takes a job off pg_cron''s list';
REVOKE EXECUTE ON FUNCTION jsonlake.remove_from_pg_cron FROM PUBLIC;
CREATE TRIGGER remove_from_pg_cron AFTER DELETE ON jsonlake.job_definitions
FOR EACH ROW EXECUTE FUNCTION jsonlake.remove_from_pg_cron();

-- It keeps the caller's search path, which the job's loads use.
CREATE FUNCTION jsonlake.schedule_load(
    name text, schedule text, collection regclass, location text, first_day date DEFAULT NULL,
    late_days integer DEFAULT 7, envelope boolean DEFAULT false, reject_limit bigint DEFAULT 0,
    unpack jsonpath DEFAULT NULL, date_mask text DEFAULT 'YYYYMMDD', credential text DEFAULT NULL,
    encoding text DEFAULT NULL, on_duplicate text DEFAULT 'error')
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    former jsonlake.job_definitions;
BEGIN
    PERFORM jsonlake.require_rights(collection, '{INSERT}'), jsonlake.require_no_secret(location);
    -- A wrong location or key should show now, and not at night.
    PERFORM FROM jsonlake.list_files(location, jsonlake.today(collection) - 1, date_mask, credential);

    SELECT * INTO former FROM jsonlake.job_definitions j WHERE j.name = schedule_load.name FOR UPDATE;
    PERFORM jsonlake.delete_job(name, former.owner);
    first_day := coalesce(first_day, former.first_day, jsonlake.today(collection) - 1);
    -- Progress is kept while it still says which of these files are loaded.
    IF former.collection OPERATOR(pg_catalog.<>) collection
       OR (former.location, former.date_mask) <> (location, date_mask) OR first_day < former.first_day THEN
        former.tried_through := NULL;
        former.missing_days := NULL;
    END IF;

    INSERT INTO jsonlake.job_definitions (
        name, owner, search_path, schedule, paused, first_day, late_days, collection, location, envelope,
        reject_limit, unpack, date_mask, credential, encoding, on_duplicate, tried_through, missing_days)
    VALUES (
        name, jsonlake.acting_role(), jsonlake.lasting_search_path(), schedule, former.paused IS TRUE,
        first_day, late_days, collection, location, envelope, reject_limit, unpack, date_mask, credential, encoding,
        on_duplicate, former.tried_through,
        ARRAY(SELECT day FROM pg_catalog.unnest(former.missing_days) day WHERE day >= first_day))
    ON CONFLICT ON CONSTRAINT job_definitions_pkey DO NOTHING;
    IF NOT FOUND THEN
        RAISE duplicate_object USING MESSAGE = pg_catalog.format('another role has a job named "%s"', name);
    END IF;
    PERFORM jsonlake.add_to_pg_cron(name, schedule);
END
$$;
COMMENT ON FUNCTION jsonlake.schedule_load IS
    'makes or changes a job that loads yesterday''s files, and those missed since';

CREATE FUNCTION jsonlake.unschedule_load(name text) RETURNS void
LANGUAGE sql RETURN jsonlake.delete_job(name, (jsonlake.find_job(name)).owner);
COMMENT ON FUNCTION jsonlake.unschedule_load IS 'removes a job';

CREATE FUNCTION jsonlake.set_job_paused(name text, paused boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    job jsonlake.job_definitions := jsonlake.find_job(name);
BEGIN
    UPDATE jsonlake.job_definitions j SET paused = set_job_paused.paused WHERE j.name = job.name;
END
$$;
COMMENT ON FUNCTION jsonlake.set_job_paused IS 'internal: pauses or resumes a job';

CREATE FUNCTION jsonlake.pause_job(name text) RETURNS void
LANGUAGE sql RETURN jsonlake.set_job_paused(name, true);
COMMENT ON FUNCTION jsonlake.pause_job IS 'keeps a job from loading, whichever scheduler calls it';

CREATE FUNCTION jsonlake.resume_job(name text) RETURNS void
LANGUAGE sql RETURN jsonlake.set_job_paused(name, false);
COMMENT ON FUNCTION jsonlake.resume_job IS 'lets a paused job load again; its next run catches up';

