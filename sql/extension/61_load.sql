CREATE FUNCTION jsonlake.load(
    collection regclass, location text, source_date date DEFAULT NULL, envelope boolean DEFAULT false,
    reject_limit bigint DEFAULT 0, unpack jsonpath DEFAULT NULL, date_mask text DEFAULT 'YYYYMMDD',
    credential text DEFAULT NULL, encoding text DEFAULT NULL, missing_ok boolean DEFAULT false,
    on_duplicate text DEFAULT 'error', replace boolean DEFAULT false, force boolean DEFAULT false,
    dry_run boolean DEFAULT false,
    OUT load_id bigint, OUT files bigint, OUT skipped_files bigint, OUT documents bigint, OUT rejected bigint,
    OUT bytes bigint, OUT elapsed interval)
LANGUAGE c AS 'MODULE_PATHNAME', 'jsonlake_load';
COMMENT ON FUNCTION jsonlake.load IS 'loads the documents of local or remote files into a collection, each file once';

-- A procedure that sets its search path cannot commit, so this one qualifies what it uses.
CREATE PROCEDURE jsonlake.backfill(
    collection regclass, location text, first_day date, last_day date, envelope boolean DEFAULT false,
    reject_limit bigint DEFAULT 0, unpack jsonpath DEFAULT NULL, date_mask text DEFAULT 'YYYYMMDD',
    credential text DEFAULT NULL, encoding text DEFAULT NULL, missing_ok boolean DEFAULT false,
    on_duplicate text DEFAULT 'error', replace boolean DEFAULT false, force boolean DEFAULT false,
    dry_run boolean DEFAULT false)
LANGUAGE plpgsql AS $$
DECLARE
    day pg_catalog.date;
    loaded record;
BEGIN
    IF (pg_catalog.isfinite(first_day) AND pg_catalog.isfinite(last_day)
        AND first_day OPERATOR(pg_catalog.<=) last_day) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'first_day and last_day must be dates, in that order';
    ELSIF pg_catalog.strpos(location, '${date}') OPERATOR(pg_catalog.=) 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the location of a backfill must contain ${date}';
    END IF;

    FOR days_on IN 0 .. last_day OPERATOR(pg_catalog.-) first_day LOOP
        day := first_day OPERATOR(pg_catalog.+) days_on;
        loaded := jsonlake.load(collection, location, day, envelope, reject_limit, unpack, date_mask, credential,
                                encoding, missing_ok, on_duplicate, replace, force, dry_run);
        COMMIT;
        RAISE NOTICE '%: % files, % skipped, % documents, % rejected',
            day, loaded.files, loaded.skipped_files, loaded.documents, loaded.rejected;
    END LOOP;
END
$$;
COMMENT ON PROCEDURE jsonlake.backfill IS 'loads a range of days, and commits each';

CREATE FUNCTION jsonlake.read_rows(
    location text, source_date date, unpack jsonpath, date_mask text, credential text, encoding text,
    missing_ok boolean)
RETURNS TABLE (file text, line bigint, data jsonb)
LANGUAGE c AS 'MODULE_PATHNAME', 'jsonlake_read_rows';
COMMENT ON FUNCTION jsonlake.read_rows IS 'internal: the rows of jsonlake.read';

-- The planner inlines this. In a target list rows come one at a time; in FROM, all would be gathered first.
CREATE FUNCTION jsonlake.read(
    location text, source_date date DEFAULT NULL, unpack jsonpath DEFAULT NULL, date_mask text DEFAULT 'YYYYMMDD',
    credential text DEFAULT NULL, encoding text DEFAULT NULL, missing_ok boolean DEFAULT false)
RETURNS TABLE (file text, line bigint, data jsonb)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT (r).file, (r).line, (r).data
    FROM (SELECT jsonlake.read_rows(location, source_date, unpack, date_mask, credential, encoding, missing_ok)) s(r);
END;
COMMENT ON FUNCTION jsonlake.read IS 'the documents of local or remote files, without loading them';

