CREATE FUNCTION jsonlake.as_lock_timeout(patience interval) RETURNS text
LANGUAGE sql IMMUTABLE RETURN least(greatest(extract(epoch FROM patience) * 1000, 100), 2147483647)::integer::text;
COMMENT ON FUNCTION jsonlake.as_lock_timeout IS 'internal: an interval as a value of lock_timeout';

CREATE FUNCTION jsonlake.run_giving_way(statement text, relations regclass[], patience interval) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms' AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + patience;
    users text[];
    earlier_users text[];
BEGIN
    LOOP
        users := ARRAY(SELECT l.virtualtransaction FROM pg_locks l JOIN pg_database d ON d.oid = l.database
                       WHERE d.datname = current_database() AND l.relation = ANY (relations)
                         AND l.mode <> 'SIReadLock' AND l.pid IS DISTINCT FROM pg_backend_pid());
        -- New queries would queue behind a request for a lock. So none is made while a transaction lingers, and a
        -- short one only where queries come and go, or the turn would never come.
        IF users = '{}' OR NOT users && earlier_users THEN
            BEGIN
                EXECUTE statement;
                RETURN;
            EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
                NULL;
            END;
        END IF;

        IF clock_timestamp() >= deadline
           OR EXISTS (SELECT FROM pg_locks l WHERE NOT l.granted AND pg_backend_pid() = ANY (pg_blocking_pids(l.pid)))
        THEN
            RAISE lock_not_available USING MESSAGE = format('gave way to other sessions that use %s', relations[1]),
                  HINT = 'Try again later, or with more patience.';
        END IF;
        earlier_users := users;
        PERFORM pg_sleep(0.1);
    END LOOP;
END
$$;
COMMENT ON FUNCTION jsonlake.run_giving_way IS
    'internal: runs a statement that locks tables, once nothing lingers on them';

CREATE FUNCTION jsonlake.hashes_in_files(files text[], credential text) RETURNS SETOF bigint
LANGUAGE sql
BEGIN ATOMIC
    SELECT hashtextextended(r.data::text, 0)
    FROM unnest(files) AS f(file), jsonlake.read(f.file, credential => credential) r;
END;
COMMENT ON FUNCTION jsonlake.hashes_in_files IS 'internal: a hash of each document in some files';

CREATE FUNCTION jsonlake.archive_day(collection regclass, day date, archive_to text, credential text, name text)
RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stored_hashes text := format(
        'SELECT hashtextextended(data::text, 0) FROM %s AS c(_id, document_date, data) WHERE document_date = %L',
        collection, day);
    earlier record;
    holds_earlier_files boolean;
    files text[];
    is_equal boolean;
BEGIN
    -- Files of another name are replaced only if the day holds all their documents: the whole folder if the day was
    -- loaded back from it, or else an attempt at this partition before a restart. Late documents go beside the rest.
    FOR earlier IN
        SELECT e.name, array_agg(l.file) AS files
        FROM jsonlake.list_files(rtrim(archive_to, '/') || '/date=${date}/*', day, credential => credential) l,
             substring(l.file, '/([a-z0-9_]+)-[^/]*$') AS e(name)
        WHERE e.name IS DISTINCT FROM archive_day.name
        GROUP BY ROLLUP (e.name)
        HAVING count(*) > 0
           AND (GROUPING(e.name) = 1 OR split_part(e.name, '_', 3) = split_part(archive_day.name, '_', 3))
        ORDER BY e.name NULLS FIRST
    LOOP
        EXECUTE format('SELECT NOT EXISTS (SELECT jsonlake.hashes_in_files($1, $2) EXCEPT ALL %s)', stored_hashes)
        INTO holds_earlier_files USING earlier.files, credential;
        EXIT WHEN holds_earlier_files;
    END LOOP;
    files := ARRAY(SELECT e.file FROM jsonlake.export(
        collection, archive_to, day, day, compression => 'zstd', credential => credential, on_existing => 'replace',
        name => CASE WHEN holds_earlier_files THEN earlier.name ELSE name END) e);

    EXECUTE format('SELECT (SELECT ARRAY[count(*), sum(hash)] FROM jsonlake.hashes_in_files($1, $2) AS archived(hash)) =
                           (SELECT ARRAY[count(*), sum(hash)] FROM (%s) AS stored(hash))', stored_hashes)
    INTO is_equal USING files, credential;
    IF NOT is_equal THEN
        RAISE data_corrupted USING
              MESSAGE = format('the archive of %s for %s does not read back as the same documents', collection, day),
              DETAIL = 'The day was not dropped.';
    END IF;
    RETURN files;
END
$$;
COMMENT ON FUNCTION jsonlake.archive_day IS 'internal: exports a day, reads it back and compares it; returns the files';

CREATE FUNCTION jsonlake.require_archivable(collection regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    added text := (SELECT a.attname FROM pg_attribute a
                   WHERE a.attrelid = collection AND a.attnum > 3 AND NOT a.attisdropped AND a.attgenerated = '' LIMIT 1);
BEGIN
    IF added IS NOT NULL THEN
        RAISE feature_not_supported USING
              MESSAGE = format('an archive of %s would lack its column "%s"', collection, added),
              DETAIL = 'An archive holds only the documents.';
    ELSIF row_security_active(collection) THEN
        RAISE insufficient_privilege USING
              MESSAGE = format('an archive of %s would lack the documents that row security hides', collection);
    END IF;
END
$$;
COMMENT ON FUNCTION jsonlake.require_archivable IS 'internal: raises if an archive would not hold all of a collection';

CREATE FUNCTION jsonlake.archive_partition(
    collection regclass, partition regclass, archive_to text, credential text, patience interval)
RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jsonlake.column_scan = 'on' SET lock_timeout = 0 AS $$
DECLARE
    -- The same in each attempt to drop this partition, so that the last replaces the files of those that gave way.
    -- A copy of this server, which may lack documents, has another start. Names sort by age, after an export's own.
    name text := format('retired_%s_%s', to_char(pg_postmaster_start_time() AT TIME ZONE 'UTC', 'YYYYMMDDHH24MISSUS'),
                        lpad(partition::oid::text, 10, '0'));
    days date[];
    day date;
    files text[] := '{}';
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE feature_not_supported USING MESSAGE = 'archiving needs the isolation level READ COMMITTED',
              DETAIL = 'An older snapshot would miss documents that the drop removes.';
    END IF;
    -- Writers of these days wait from here until the drop. Readers do not.
    PERFORM set_config('lock_timeout', jsonlake.as_lock_timeout(patience), true);
    EXECUTE format('LOCK TABLE ONLY %s IN ACCESS SHARE MODE; LOCK TABLE %s IN SHARE MODE', collection, partition);
    PERFORM jsonlake.require_archivable(collection);

    EXECUTE format('SELECT ARRAY(SELECT DISTINCT document_date FROM %s AS c(_id, document_date)
                                 WHERE document_date BETWEEN $1 AND $2 ORDER BY 1)', collection)
    INTO days USING jsonlake.partition_day(partition), jsonlake.partition_last_day(partition);
    FOREACH day IN ARRAY days LOOP
        files := files || jsonlake.archive_day(collection, day, archive_to, credential, name);
    END LOOP;
    RETURN files;
END
$$;
COMMENT ON FUNCTION jsonlake.archive_partition IS 'internal: stops writes to a partition and archives its days';

CREATE FUNCTION jsonlake.drop_partitions(collection regclass, partitions regclass[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('LOCK TABLE ONLY %s', collection);
    -- Whoever detaches a day means to keep it, and its archive, read through the collection, would be empty.
    IF NOT partitions <@ ARRAY(SELECT r.partition FROM jsonlake.partition_ranges(collection) r
                               WHERE r.first_day IS NOT NULL) THEN
        RAISE object_not_in_prerequisite_state USING
              MESSAGE = format('a partition of %s was detached or dropped meanwhile', collection),
              DETAIL = 'No day was dropped.';
    END IF;
    EXECUTE 'DROP TABLE ' || array_to_string(partitions, ', ');
END
$$;
COMMENT ON FUNCTION jsonlake.drop_partitions IS 'internal: drops tables if all are still partitions of a collection';

CREATE FUNCTION jsonlake.retire_partitions(
    collection regclass, partitions regclass[], archive_to text, credential text, patience interval)
RETURNS TABLE (day date, files text[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    partition regclass;
BEGIN
    PERFORM jsonlake.require_rights(collection, '{OWNER}');
    IF EXISTS (SELECT FROM jsonlake.retention_policies p
               WHERE rtrim(p.archive_to, '/') = rtrim(retire_partitions.archive_to, '/')
                 AND p.collection <> retire_partitions.collection) THEN
        RAISE unique_violation USING MESSAGE = 'that location is the archive of another collection',
              DETAIL = 'Files do not say which collection they are of.';
    END IF;
    -- All are archived first, since queries wait from the first drop until the commit.
    FOREACH partition IN ARRAY partitions LOOP
        day := jsonlake.partition_day(partition);
        IF archive_to IS NOT NULL THEN
            files := jsonlake.archive_partition(collection, partition, archive_to, credential, patience);
        END IF;
        UPDATE jsonlake.day_profiles p SET is_retired = true
        WHERE p.collection = retire_partitions.collection
          AND p.day BETWEEN retire_partitions.day AND jsonlake.partition_last_day(partition);
        RETURN NEXT;
    END LOOP;
    IF partitions <> '{}' THEN
        PERFORM jsonlake.run_giving_way(
            format('SELECT jsonlake.drop_partitions(%L, %L)', collection::oid, partitions::oid[]),
            collection || partitions || jsonlake.materialized_tables(collection), patience);
    END IF;
END
$$;
COMMENT ON FUNCTION jsonlake.retire_partitions IS 'internal: archives and drops partitions';

CREATE FUNCTION jsonlake.drop_days(
    collection regclass, before date, archive_to text DEFAULT NULL, credential text DEFAULT NULL,
    patience interval DEFAULT '1 minute')
RETURNS TABLE (day date, files text[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF before IS NULL OR patience IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'before and patience must not be null';
    END IF;
    RETURN QUERY SELECT * FROM jsonlake.retire_partitions(
        collection,
        ARRAY(SELECT r.partition FROM jsonlake.partition_ranges(collection) r
              WHERE r.last_day < before ORDER BY r.first_day),
        archive_to, credential, patience);
END
$$;
COMMENT ON FUNCTION jsonlake.drop_days IS 'retires whole days with their view rows, after archiving them if asked';

