CREATE TABLE jsonlake.alert_rules (
    name text PRIMARY KEY CONSTRAINT name_has_1_to_200_characters CHECK (length(name) BETWEEN 1 AND 200),
    collection jsonlake.table_reference NOT NULL,
    kind text NOT NULL CONSTRAINT kind_is_schema_volume_or_value CHECK (kind IN ('schema', 'volume', 'value')),
    path text,
    ignore_paths text[] NOT NULL,
    metric text CONSTRAINT metric_is_null_rate_min_max_or_mean CHECK (metric IN ('null_rate', 'min', 'max', 'mean')),
    low numeric,
    high numeric CONSTRAINT high_is_not_below_low CHECK (high >= low),
    condition text,
    tolerance numeric NOT NULL CONSTRAINT tolerance_from_0_to_below_1 CHECK (tolerance >= 0 AND tolerance < 1),
    baseline_days integer NOT NULL CONSTRAINT baseline_days_from_7_to_366 CHECK (baseline_days BETWEEN 7 AND 366),
    quiet_days integer NOT NULL CONSTRAINT quiet_days_from_0_to_366 CHECK (quiet_days BETWEEN 0 AND 366),
    grace_days integer NOT NULL CONSTRAINT grace_days_from_0_to_366 CHECK (grace_days BETWEEN 0 AND 366),
    time_limit interval NOT NULL
        CONSTRAINT time_limit_above_0_up_to_an_hour CHECK (time_limit > '0' AND time_limit <= '1 hour'),
    owner regrole NOT NULL,
    search_path text NOT NULL,
    checked_through date);
COMMENT ON TABLE jsonlake.alert_rules IS 'internal: the alerts';
SELECT pg_extension_config_dump('jsonlake.alert_rules', 'WHERE owner IN (SELECT oid FROM pg_catalog.pg_roles)');

-- A rule runs inside other roles' loads, as a trigger does, so it takes the same privilege.
ALTER TABLE jsonlake.alert_rules ENABLE ROW LEVEL SECURITY;
CREATE POLICY readers ON jsonlake.alert_rules FOR SELECT
    USING (has_table_privilege(collection, 'SELECT') OR jsonlake.may_act_as(owner));
CREATE POLICY makers ON jsonlake.alert_rules FOR INSERT
    WITH CHECK (jsonlake.may_act_as(owner) AND has_table_privilege(collection, 'SELECT')
                AND has_table_privilege(collection, 'TRIGGER'));
GRANT SELECT, INSERT ON jsonlake.alert_rules TO PUBLIC;

CREATE FUNCTION jsonlake.delete_alert(name text, owner regrole, collection regclass) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'jsonlake_delete_alert';
COMMENT ON FUNCTION jsonlake.delete_alert IS 'internal: removes an alert, for its maker or the collection''s owner';

CREATE TABLE jsonlake.alert_events (
    event_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    fired timestamptz NOT NULL DEFAULT clock_timestamp(),
    alert text NOT NULL,
    collection jsonlake.table_reference NOT NULL,
    kind text NOT NULL,
    day date NOT NULL,
    load_id bigint,
    problem text NOT NULL,
    path text,
    expected text,
    seen text,
    views text[]);
CREATE INDEX ON jsonlake.alert_events (alert, day);
COMMENT ON TABLE jsonlake.alert_events IS 'what the alerts have found';
SELECT pg_extension_config_dump('jsonlake.alert_events', '');
SELECT pg_extension_config_dump('jsonlake.alert_events_event_id_seq', '');

ALTER TABLE jsonlake.alert_events ENABLE ROW LEVEL SECURITY;
CREATE POLICY readers ON jsonlake.alert_events FOR SELECT USING (jsonlake.may_read_all(collection));
GRANT SELECT ON jsonlake.alert_events, jsonlake.alert_events_event_id_seq TO PUBLIC;

CREATE VIEW jsonlake.alerts WITH (security_invoker) AS
SELECT r.name, r.collection::regclass, r.kind, r.path, r.ignore_paths, r.metric, r.low, r.high, r.condition,
       r.tolerance, r.baseline_days, r.quiet_days, r.grace_days, r.time_limit, r.owner,
       (SELECT max(e.fired) FROM jsonlake.alert_events e WHERE (e.alert, e.collection) = (r.name, r.collection))
           AS last_fired
FROM jsonlake.alert_rules r;
COMMENT ON VIEW jsonlake.alerts IS 'the alerts, and when each last fired';
GRANT SELECT ON jsonlake.alerts TO PUBLIC;

CREATE FUNCTION jsonlake.find_alert(name text) RETURNS jsonlake.alert_rules
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rule jsonlake.alert_rules;
BEGIN
    SELECT * INTO rule FROM jsonlake.alert_rules r WHERE r.name = find_alert.name;
    IF NOT FOUND THEN
        RAISE undefined_object USING MESSAGE = format('alert "%s" does not exist', name);
    END IF;
    RETURN rule;
END
$$;
COMMENT ON FUNCTION jsonlake.find_alert IS 'internal: an alert that the caller may see';

CREATE FUNCTION jsonlake.check_alert_rule(rule jsonlake.alert_rules) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mistake text := CASE
        WHEN rule.kind <> 'value' AND num_nonnulls(rule.metric, rule.condition) > 0
            THEN 'metric and condition are for value alerts'
        WHEN rule.kind <> 'schema' AND rule.ignore_paths <> '{}' THEN 'ignore_paths is for schema alerts'
        WHEN rule.kind = 'volume' AND rule.path IS NOT NULL THEN 'a volume alert takes no path'
        WHEN rule.kind = 'value' AND num_nonnulls(rule.path, rule.condition) <> 1
            THEN 'a value alert needs either a path or a condition'
        WHEN rule.metric IS NOT NULL AND rule.path IS NULL THEN 'metric needs a path'
        WHEN num_nonnulls(rule.low, rule.high) > 0 AND rule.metric IS NULL THEN 'low and high need a metric' END;
    last_day date;
BEGIN
    IF mistake IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = mistake;
    ELSIF rule.condition IS NOT NULL THEN
        PERFORM jsonlake.count_matches(rule, '9999-12-31', false, NULL);
    ELSIF rule.path IS NOT NULL AND jsonlake.may_read_all(rule.collection) THEN
        -- A misspelt path would never fire.
        last_day := (SELECT max(r.last_day) FROM jsonlake.partition_ranges(rule.collection) r
                     WHERE pg_relation_size(r.partition) > 0);
        IF (SELECT NOT bool_or(s.path = rule.path)
            FROM jsonlake.path_statistics(rule.collection, last_day - 31, last_day, ARRAY[rule.path]) s) THEN
            RAISE WARNING 'no recent document of % has the path %', rule.collection, rule.path
                  USING HINT = 'jsonlake.data_guide shows the paths. Each array needs its [*].';
        END IF;
    END IF;
END
$$;
COMMENT ON FUNCTION jsonlake.check_alert_rule IS 'internal: raises if an alert''s arguments do not fit together';

-- It keeps the caller's search path, which the condition uses.
CREATE FUNCTION jsonlake.create_alert(
    name text, collection regclass, kind text, path jsonpath DEFAULT NULL, metric text DEFAULT NULL,
    low numeric DEFAULT NULL, high numeric DEFAULT NULL, condition text DEFAULT NULL,
    ignore_paths jsonpath[] DEFAULT NULL, tolerance numeric DEFAULT 0.3, baseline_days integer DEFAULT 28,
    quiet_days integer DEFAULT 3, grace_days integer DEFAULT 0, time_limit interval DEFAULT '1 minute')
RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM jsonlake.require_rights(collection, '{SELECT, TRIGGER}');
    INSERT INTO jsonlake.alert_rules
    VALUES (name, collection, kind, jsonlake.watched_path(path),
            ARRAY(SELECT jsonlake.watched_path(p) FROM pg_catalog.unnest(ignore_paths) p WHERE p IS NOT NULL),
            metric, low, high, condition, tolerance, baseline_days, quiet_days, grace_days, time_limit,
            jsonlake.acting_role(), jsonlake.lasting_search_path())
    ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RAISE duplicate_object USING MESSAGE = pg_catalog.format('alert "%s" already exists', name);
    END IF;
    PERFORM jsonlake.check_alert_rule(jsonlake.find_alert(name));
END
$$;
COMMENT ON FUNCTION jsonlake.create_alert IS 'watches the schema, the volume or values of a collection';

CREATE FUNCTION jsonlake.drop_alert(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rule jsonlake.alert_rules := jsonlake.find_alert(name);
BEGIN
    PERFORM jsonlake.delete_alert(name, rule.owner, rule.collection);
END
$$;
COMMENT ON FUNCTION jsonlake.drop_alert IS 'removes an alert, and keeps its events';

