-- Each transaction of a run takes the job's lock anew. A session's lock would outlast a cancel, and stop the job for
-- as long as that session stays open.
CREATE FUNCTION jsonlake.claim_job(name text, even_if_paused boolean) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (jsonlake.find_job(name)).paused AND even_if_paused IS NOT TRUE THEN
        RAISE NOTICE 'job "%" is paused', name USING HINT = 'Resume it, or pass even_if_paused => true.';
    ELSIF NOT pg_try_advisory_xact_lock(jsonlake.job_lock(name)) THEN
        RAISE NOTICE 'job "%" is running in another session', name;
    ELSE
        RETURN true;
    END IF;
    RETURN false;
END
$$;
COMMENT ON FUNCTION jsonlake.claim_job IS 'internal: whether this transaction may work on a job';

CREATE FUNCTION jsonlake.start_job_run(name text, as_of date) RETURNS date[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    job jsonlake.job_definitions := jsonlake.find_job(name);
    yesterday date := jsonlake.today(job.collection, as_of) - 1;
    first_day date := yesterday;
BEGIN
    UPDATE jsonlake.job_definitions j
    SET last_started = now(), last_finished = NULL, last_files = 0, last_documents = 0, last_error = NULL
    WHERE j.name = job.name;
    IF jsonlake.is_daily(job.location) THEN
        -- Also the late days of the runs that were missed.
        first_day := least(coalesce(job.tried_through + 1, job.first_day), yesterday) - job.late_days;
    END IF;
    RETURN ARRAY(SELECT jsonlake.day_series(greatest(first_day, job.first_day), yesterday)
                 UNION SELECT day FROM unnest(job.missing_days) day WHERE day <= yesterday
                 ORDER BY 1);
END
$$;
COMMENT ON FUNCTION jsonlake.start_job_run IS 'internal: notes the start of a run, and returns the days to try';

CREATE FUNCTION jsonlake.load_job_day(name text, day date) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    job jsonlake.job_definitions := jsonlake.find_job(name);
    files bigint := 0;
    documents bigint := 0;
    is_loaded boolean := false;
    error text;
BEGIN
    IF job.owner <> jsonlake.acting_role() THEN
        PERFORM jsonlake.run_as(job.owner, format('SELECT jsonlake.load_job_day(%L, %L)', name, day));
        RETURN;
    END IF;

    BEGIN
        -- For the collection's triggers.
        PERFORM set_config('search_path', job.search_path, true);
        SELECT l.files, l.documents, l.files + l.skipped_files > 0 INTO files, documents, is_loaded
        FROM jsonlake.load(job.collection, job.location, source_date => day, missing_ok => true,
                           envelope => job.envelope, reject_limit => job.reject_limit, unpack => job.unpack,
                           date_mask => job.date_mask, credential => job.credential, encoding => job.encoding,
                           on_duplicate => job.on_duplicate) l;
        SET LOCAL search_path = pg_catalog, pg_temp;
    EXCEPTION WHEN OTHERS THEN
        error := format('%s: %s', day, jsonlake.redact(SQLERRM));
        RAISE WARNING 'job "%" could not load %', name, error;
    END;

    -- Files may be removed once they are loaded.
    is_loaded := is_loaded OR error IS NULL AND (day <= job.tried_through AND day <> ALL (job.missing_days)) IS TRUE;
    UPDATE jsonlake.job_definitions j
    SET tried_through = greatest(j.tried_through, day),
        missing_days = ARRAY(SELECT missing FROM unnest(j.missing_days) missing WHERE missing <> day
                             UNION SELECT day WHERE NOT is_loaded AND jsonlake.is_daily(j.location)
                             ORDER BY 1),
        last_files = j.last_files + files, last_documents = j.last_documents + documents,
        last_error = coalesce(error, j.last_error)
    WHERE j.name = job.name;
END
$$;
COMMENT ON FUNCTION jsonlake.load_job_day IS 'internal: loads one day as the job''s owner, and notes the result';

CREATE FUNCTION jsonlake.finish_job_run(name text) RETURNS text
LANGUAGE sql
BEGIN ATOMIC
    UPDATE jsonlake.job_definitions j SET last_finished = clock_timestamp()
    WHERE j.name = finish_job_run.name RETURNING j.last_error;
END;
COMMENT ON FUNCTION jsonlake.finish_job_run IS 'internal: notes the end of a run, and returns its last error';

-- A procedure that commits cannot have a search path of its own, so this one only calls functions that do.
CREATE PROCEDURE jsonlake.run_job(name text, as_of date DEFAULT NULL, even_if_paused boolean DEFAULT false)
LANGUAGE plpgsql AS $$
DECLARE
    day pg_catalog.date;
    error pg_catalog.text;
BEGIN
    IF NOT jsonlake.claim_job(name, even_if_paused) THEN
        RETURN;
    END IF;
    FOREACH day IN ARRAY jsonlake.start_job_run(name, as_of) LOOP
        COMMIT;
        IF NOT jsonlake.claim_job(name, even_if_paused) THEN
            RETURN;
        END IF;
        PERFORM jsonlake.load_job_day(name, day);
    END LOOP;
    error := jsonlake.finish_job_run(name);
    COMMIT;

    -- So that the scheduler sees a failure too.
    IF error IS NOT NULL THEN
        RAISE data_exception USING MESSAGE = pg_catalog.format('job "%s" could not load %s', name, error),
              HINT = 'The other days are loaded, and the next run tries again. The view jsonlake.loads has each failure.';
    END IF;
END
$$;
COMMENT ON PROCEDURE jsonlake.run_job IS 'loads the days that a job is due, with one commit for each';

