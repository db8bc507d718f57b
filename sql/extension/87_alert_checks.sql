-- Profiles spare a load from reading earlier days again, and outlast retention. The newest of a day counts: a unique
-- key would make loads of the same day wait for each other.
CREATE TABLE jsonlake.day_profiles (
    collection jsonlake.table_reference NOT NULL,
    day date NOT NULL,
    taken timestamptz NOT NULL,
    profile jsonlake.day_profile NOT NULL,
    -- Documents that arrive after a day was dropped are only a part of it, and must not replace its profile.
    is_retired boolean NOT NULL DEFAULT false);
CREATE INDEX ON jsonlake.day_profiles (collection, day);
COMMENT ON TABLE jsonlake.day_profiles IS
    'internal: the counts and ranges of past days, which alerts compare a day with';
SELECT pg_extension_config_dump('jsonlake.day_profiles', '');

ALTER TABLE jsonlake.day_profiles ENABLE ROW LEVEL SECURITY, REPLICA IDENTITY FULL;
CREATE POLICY readers ON jsonlake.day_profiles FOR SELECT USING (jsonlake.may_read_all(collection));
CREATE POLICY owners ON jsonlake.day_profiles USING (pg_has_role(jsonlake.table_owner(collection), 'USAGE'));
GRANT SELECT, UPDATE (is_retired) ON jsonlake.day_profiles TO PUBLIC;

CREATE FUNCTION jsonlake.take_profile(collection regclass, day date, known_paths text[], documents jsonb[])
RETURNS jsonlake.day_profile
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT ROW(day, coalesce(sum(s.values) FILTER (WHERE s.path = '$'), 0),
                       coalesce(array_agg(ROW(s.path, jsonlake.narrowest_type(s.type, s.sql_type), s.documents,
                                              s.values, s.min, s.max, s.sum)::jsonlake.path_profile),
                                '{}'))::jsonlake.day_profile
            FROM (SELECT * FROM jsonlake.path_statistics(collection, day, day, known_paths)
                  WHERE take_profile.documents IS NULL
                  UNION ALL
                  SELECT * FROM jsonlake.document_statistics(take_profile.documents, known_paths)
                  WHERE take_profile.documents IS NOT NULL) s);
END
$$;
COMMENT ON FUNCTION jsonlake.take_profile IS 'internal: the profile of a day, or of documents that stand for it';

CREATE FUNCTION jsonlake.renew_profile(collection regclass, day date, known_paths text[]) RETURNS jsonlake.day_profile
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
    -- Reading a table may run its owner's code, as in an index expression.
    renewed jsonlake.day_profile := jsonlake.run_as(
        jsonlake.table_owner(collection),
        format('SELECT jsonlake.take_profile(%L, %L, %L, NULL)', collection, day, known_paths))::jsonlake.day_profile;
BEGIN
    DELETE FROM jsonlake.day_profiles WHERE ctid = ANY (ARRAY(
        SELECT p.ctid FROM jsonlake.day_profiles p
        WHERE (p.collection, p.day) = (renew_profile.collection, renew_profile.day) FOR UPDATE SKIP LOCKED));
    INSERT INTO jsonlake.day_profiles VALUES (collection, day, clock_timestamp(), renewed);
    RETURN renewed;
END
$$;
COMMENT ON FUNCTION jsonlake.renew_profile IS 'internal: takes and stores the profile of a day';

-- The mode is 'load', which trusts the stored profiles of other days; 'maintenance', which renews them; or 'test',
-- which stores nothing. Days up to whole_through have all their documents, unless a rule grants them more time.
CREATE FUNCTION jsonlake.replay_alerts(
    rules jsonlake.alert_rules[], days date[], today date, whole_through date, mode text, documents jsonb[] DEFAULT NULL)
RETURNS TABLE (rule jsonlake.alert_rules, day date, finding jsonlake.finding)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source regclass := rules[1].collection;
    longest integer := (SELECT max(r.baseline_days) FROM unnest(rules) r);
    watched_paths text[] := ARRAY(SELECT r.path FROM unnest(rules) r WHERE r.path IS NOT NULL);
    stored_days datemultirange := (SELECT range_agg(daterange(r.first_day, r.last_day, '[]'))
                                   FROM jsonlake.partition_ranges(source) r);
    known_paths text[];
    is_checked boolean;
    stored record;
    profile jsonlake.day_profile;
    last_filled jsonlake.day_profile;
    baseline jsonlake.day_profile[] := '{}';
BEGIN
    FOR day, is_checked IN
        SELECT checked - age, bool_or(age = 0) FROM unnest(days) checked, generate_series(0, longest) age
        GROUP BY 1 ORDER BY 1
    LOOP
        SELECT p.profile, p.is_retired INTO stored FROM jsonlake.day_profiles p
        WHERE (p.collection, p.day) = (source, replay_alerts.day) ORDER BY p.taken DESC LIMIT 1;
        profile := stored.profile;
        IF is_checked AND documents IS NOT NULL
           OR stored_days @> day AND (NOT FOUND OR NOT stored.is_retired AND (is_checked OR mode <> 'load')) THEN
            -- The paths of earlier days say which objects are maps, where a small day would not show it.
            known_paths := ARRAY(SELECT p.path FROM unnest(last_filled.paths) p) || watched_paths;
            IF mode = 'test' THEN
                profile := jsonlake.take_profile(source, day, known_paths, CASE WHEN is_checked THEN documents END);
            ELSE
                profile := jsonlake.renew_profile(source, day, known_paths);
            END IF;
        END IF;
        profile := coalesce(profile, ROW(day, 0, '{}')::jsonlake.day_profile);

        IF is_checked THEN
            baseline := baseline[cardinality(baseline) - longest + 1:];
            FOREACH rule IN ARRAY rules LOOP
                FOREACH finding IN ARRAY jsonlake.findings(
                    rule, profile, baseline[longest - rule.baseline_days + 1:],
                    documents IS NOT NULL OR day <= least(whole_through, today - 1 - rule.grace_days), documents)
                LOOP
                    RETURN NEXT;
                END LOOP;
            END LOOP;
        END IF;
        baseline := baseline || profile;
        IF profile.documents > 0 THEN
            last_filled := profile;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION jsonlake.replay_alerts IS 'internal: what the alerts of one collection find in some days, in order';

CREATE FUNCTION jsonlake.fire_alerts(
    rules jsonlake.alert_rules[], days date[], today date, whole_through date, load_id bigint)
RETURNS SETOF bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    found_now record;
    event jsonlake.alert_events;
BEGIN
    FOR found_now IN
        SELECT (f.rule).name, (f.rule).collection, (f.rule).kind, (f.rule).quiet_days, f.day, (f.finding).*
        FROM jsonlake.replay_alerts(rules, days, today, whole_through,
                                    CASE WHEN load_id IS NULL THEN 'maintenance' ELSE 'load' END) f
    LOOP
        CONTINUE WHEN EXISTS (
            SELECT FROM jsonlake.alert_events e
            WHERE (e.alert, e.collection, e.problem) = (found_now.name, found_now.collection, found_now.problem)
              AND e.path IS NOT DISTINCT FROM found_now.path
              AND e.day BETWEEN found_now.day - found_now.quiet_days AND found_now.day + found_now.quiet_days);

        INSERT INTO jsonlake.alert_events (alert, collection, kind, day, load_id, problem, path, expected, seen, views)
        VALUES (found_now.name, found_now.collection, found_now.kind, found_now.day, load_id, found_now.problem,
                found_now.path, found_now.expected, found_now.seen,
                jsonlake.views_reading(found_now.collection, found_now.path))
        RETURNING * INTO event;
        -- Any role can listen, so nothing that comes from the documents is sent.
        PERFORM pg_notify('jsonlake_alerts', (to_jsonb(event) - '{path, expected, seen, views}'::text[])::text);
        RETURN NEXT event.event_id;
    END LOOP;
END
$$;
COMMENT ON FUNCTION jsonlake.fire_alerts IS 'internal: stores and sends the findings that are not repeats';

CREATE FUNCTION jsonlake.after_load(collection regclass, load_id bigint, days date[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s' AS $$
DECLARE
    rules jsonlake.alert_rules[];
BEGIN
    rules := ARRAY(SELECT r FROM jsonlake.alert_rules r WHERE r.collection = after_load.collection ORDER BY r.name);
    IF rules <> '{}' AND days <> '{}' THEN
        -- A day's files may hold a few documents of the next day, whose own files are still to come.
        PERFORM FROM jsonlake.fire_alerts(
            rules, days, jsonlake.today(collection),
            (SELECT l.source_date FROM jsonlake.loads l WHERE l.load_id = after_load.load_id), load_id);
    END IF;
EXCEPTION WHEN OTHERS THEN
    RAISE WARNING 'could not check the alerts of %: %', collection, SQLERRM USING HINT = 'Maintenance checks them again.';
END
$$;
COMMENT ON FUNCTION jsonlake.after_load IS 'internal: checks a collection''s alerts for the days that a load wrote';

CREATE FUNCTION jsonlake.check_due_days(collection regclass, as_of date) RETURNS SETOF bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    today date := jsonlake.today(collection, as_of);
    -- Yesterday is not missing while its job has yet to run.
    whole_through date := today - 1 - EXISTS (
        SELECT FROM jsonlake.job_definitions j
        WHERE j.collection = check_due_days.collection AND NOT j.paused
          AND (j.tried_through >= today - 1) IS NOT TRUE)::integer;
    rules jsonlake.alert_rules[] := ARRAY(
        SELECT r FROM jsonlake.alert_rules r WHERE r.collection = check_due_days.collection ORDER BY r.name FOR UPDATE);
    first_day date := (SELECT min(least(coalesce(r.checked_through + 1, today - 7), today - 1 - r.grace_days))
                       FROM unnest(rules) r);
BEGIN
    IF rules <> '{}' THEN
        RETURN QUERY SELECT * FROM jsonlake.fire_alerts(
            rules, ARRAY(SELECT jsonlake.day_series(greatest(first_day, today - 367), today)),
            today, whole_through, NULL);
        UPDATE jsonlake.alert_rules r SET checked_through = least(whole_through, today - 1 - r.grace_days)
        WHERE r.collection = check_due_days.collection;
    END IF;
END
$$;
COMMENT ON FUNCTION jsonlake.check_due_days IS 'internal: checks the days since the last check, and returns the events';

REVOKE EXECUTE ON FUNCTION jsonlake.renew_profile, jsonlake.fire_alerts, jsonlake.after_load, jsonlake.check_due_days
FROM PUBLIC;

CREATE FUNCTION jsonlake.check_alerts(collection regclass, as_of date DEFAULT NULL) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'jsonlake_check_alerts';
COMMENT ON FUNCTION jsonlake.check_alerts IS
    'checks a collection''s alerts as maintain() does; returns the number of events';

CREATE FUNCTION jsonlake.test_alert(
    name text, first_day date DEFAULT NULL, last_day date DEFAULT NULL, documents jsonb[] DEFAULT NULL)
RETURNS TABLE (day date, problem text, path text, expected text, seen text, views text[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rule jsonlake.alert_rules := jsonlake.find_alert(name);
    today date := jsonlake.today(rule.collection);
    newest date := (SELECT least(max(r.last_day), today) FROM jsonlake.partition_ranges(rule.collection) r
                    WHERE pg_relation_size(r.partition) > 0);
    last_fired jsonb := '{}';
    subject text;
BEGIN
    IF NOT jsonlake.may_read_all(rule.collection) THEN
        RAISE insufficient_privilege USING MESSAGE = format('permission denied to read all of %s', rule.collection);
    ELSIF rule.condition IS NOT NULL AND NOT jsonlake.may_act_as(rule.owner) THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of alert "%s" to run its condition', name);
    END IF;
    IF documents IS NULL THEN
        last_day := coalesce(last_day, greatest(newest, first_day));
        first_day := coalesce(first_day, last_day - 89);
    ELSE
        first_day := coalesce(first_day, last_day, newest + 1);
        last_day := coalesce(last_day, first_day);
    END IF;
    IF last_day - first_day NOT BETWEEN 0 AND (CASE WHEN documents IS NULL THEN 3660 ELSE 0 END) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('cannot replay the days from %s to %s', first_day, last_day),
              DETAIL = 'A replay covers from one day to ten years. Given documents stand for one day.';
    END IF;

    FOR day, problem, path, expected, seen IN
        SELECT f.day, (f.finding).*
        FROM jsonlake.replay_alerts(ARRAY[rule], ARRAY(SELECT jsonlake.day_series(first_day, last_day)), today, NULL,
                                    'test', documents) f
    LOOP
        subject := concat(problem, path);
        CONTINUE WHEN day - (last_fired ->> subject)::date <= rule.quiet_days;
        last_fired[subject] := to_jsonb(day);
        views := jsonlake.views_reading(rule.collection, path);
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION jsonlake.test_alert IS
    'shows what an alert would fire for past days or given documents, firing nothing';

