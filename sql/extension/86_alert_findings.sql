-- What each kind of alert finds in a day, given the days before it. A day that is not yet whole may still grow, so only
-- what further documents cannot undo counts in it.

CREATE TYPE jsonlake.path_profile AS (
    path text, type text, documents bigint, "values" bigint, min numeric, max numeric, sum double precision);
COMMENT ON TYPE jsonlake.path_profile IS 'internal: the values of one type at one path';

CREATE TYPE jsonlake.day_profile AS (day date, documents bigint, paths jsonlake.path_profile[]);
COMMENT ON TYPE jsonlake.day_profile IS 'internal: what alerts know of a day';

CREATE TYPE jsonlake.finding AS (problem text, path text, expected text, seen text);
COMMENT ON TYPE jsonlake.finding IS 'internal: something that an alert has found';

-- Views have columns of these types too, in which a wider value would be NULL.
CREATE FUNCTION jsonlake.narrowest_type(json_type text, sql_type text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN sql_type IN ('bigint', 'date', 'timestamp', 'timestamptz') THEN sql_type ELSE json_type END;
COMMENT ON FUNCTION jsonlake.narrowest_type IS 'internal: a JSON type, or the narrower SQL type that fits its values';

CREATE FUNCTION jsonlake.with_narrower_types(types text[]) RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN types || CASE WHEN 'number' = ANY (types) THEN ARRAY['bigint'] END
             || CASE WHEN 'string' = ANY (types) THEN ARRAY['date', 'timestamp', 'timestamptz']
                     WHEN 'timestamp' = ANY (types) THEN ARRAY['date'] END;
COMMENT ON FUNCTION jsonlake.with_narrower_types IS 'internal: some types, and those whose values they can hold';

CREATE FUNCTION jsonlake.short_number(number numeric) RETURNS text
LANGUAGE sql IMMUTABLE RETURN trim_scale(CASE WHEN abs(number) < 0.001 THEN number ELSE round(number, 4) END)::text;
COMMENT ON FUNCTION jsonlake.short_number IS 'internal: a figure without needless digits';

CREATE FUNCTION jsonlake.schema_findings(
    rule jsonlake.alert_rules, checked jsonlake.day_profile, baseline jsonlake.day_profile[], is_whole boolean)
RETURNS SETOF jsonlake.finding
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    last_week date[] := ARRAY(SELECT b.day FROM unnest(baseline) b WHERE b.documents > 0 ORDER BY 1 DESC LIMIT 7);
BEGIN
    IF checked.documents = 0 OR last_week = '{}' THEN
        RETURN;
    END IF;
    RETURN QUERY
    WITH known AS (
        SELECT t.path, array_agg(t.type ORDER BY t.type) FILTER (WHERE t.type <> 'null') AS types,
               bit_count(bit_or(t.recent_days)::bit(32)) = cardinality(last_week) AS is_regular,
               least(sum(t.share) / cardinality(last_week), 1) AS share
        FROM (SELECT p.path, p.type, bit_or(1 << array_position(last_week, b.day)) AS recent_days,
                     sum(p.documents::double precision / b.documents) FILTER (WHERE b.day = ANY (last_week)) AS share
              FROM unnest(baseline) b, unnest(b.paths) p GROUP BY 1, 2) t
        GROUP BY 1),
    present AS (
        SELECT p.path, array_agg(p.type ORDER BY p.type) FILTER (WHERE p.type <> 'null') AS types
        FROM unnest(checked.paths) p GROUP BY 1),
    changes(problem, path, expected, seen) AS (
        SELECT CASE WHEN k.path IS NULL THEN 'path appeared' WHEN p.path IS NULL THEN 'path vanished'
                    ELSE 'type changed' END,
               path,
               coalesce(array_to_string(k.types, ', '), CASE WHEN k.path IS NULL THEN 'absent' ELSE 'null' END),
               coalesce(array_to_string(p.types, ', '), CASE WHEN p.path IS NULL THEN 'absent' ELSE 'null' END)
        FROM known k FULL JOIN present p USING (path)
        WHERE (k.path IS NULL OR NOT p.types <@ jsonlake.with_narrower_types(k.types)
               -- By chance alone it would be absent less than once in a thousand days.
               OR p.path IS NULL AND is_whole AND k.is_regular
                  AND path <> '$._id' -- documents that are given to test_alert have none yet
                  AND checked.documents * ln(greatest(1 - k.share, 1e-9)) < ln(0.001))
          AND jsonlake.is_within(path, coalesce(rule.path, '$'))
          AND NOT EXISTS (SELECT FROM unnest(rule.ignore_paths) ignored WHERE jsonlake.is_within(path, ignored))),
    outermost AS (
        SELECT c.*, row_number() OVER (PARTITION BY c.problem ORDER BY c.path) AS place FROM changes c
        WHERE NOT EXISTS (SELECT FROM changes parent WHERE parent.path = jsonlake.parent_path(c.path)))
    -- Thousands of events would hold up the load, and say no more.
    SELECT o.problem, o.path, o.expected, o.seen FROM outermost o WHERE o.place <= 100
    UNION ALL
    SELECT o.problem, NULL, NULL, format('%s more paths', count(*)) FROM outermost o WHERE o.place > 100 GROUP BY 1;
END
$$;
COMMENT ON FUNCTION jsonlake.schema_findings IS 'internal: the outermost paths that appear, vanish or change type';

CREATE FUNCTION jsonlake.volume_findings(
    rule jsonlake.alert_rules, checked jsonlake.day_profile, baseline jsonlake.day_profile[], is_whole boolean)
RETURNS SETOF jsonlake.finding
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    knows_weekday boolean;
    low double precision;
    high double precision;
    problem text;
BEGIN
    WITH earlier AS (
        SELECT checked.day - b.day AS age, b.documents::double precision AS documents
        FROM unnest(baseline) b WHERE b.day >= (SELECT min(f.day) FROM unnest(baseline) f WHERE f.documents > 0)),
    -- One day may be an odd one, so until there are two, the level of all days has a say.
    samples AS (
        SELECT age % 7 AS weekday, documents FROM earlier
        UNION ALL
        SELECT 0, percentile_cont(0.5) WITHIN GROUP (ORDER BY documents) FROM earlier HAVING max(age) < 14),
    medians AS (
        SELECT weekday, percentile_disc(0.5) WITHIN GROUP (ORDER BY documents) AS lower,
               percentile_disc(0.5) WITHIN GROUP (ORDER BY documents DESC) AS upper
        FROM samples GROUP BY 1),
    last_week AS (
        SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY e.documents / m.upper) AS fall,
               percentile_cont(0.5) WITHIN GROUP (ORDER BY e.documents / m.lower) AS rise
        FROM earlier e JOIN medians m ON m.weekday = e.age % 7 WHERE e.age <= 7 AND e.documents > 0 AND m.lower > 0),
    -- Four median changes from one week to the next are about four standard deviations.
    margin AS (
        SELECT least(1 - rule.tolerance,
                     CASE WHEN count(*) >= 3 THEN exp(-4 * percentile_cont(0.5) WITHIN GROUP (
                         ORDER BY abs(ln(e.documents / week_before.documents)))) END) AS factor
        FROM earlier e JOIN earlier week_before ON week_before.age = e.age + 7
        WHERE e.documents > 0 AND week_before.documents > 0)
    -- After a change of level both the old and the new one pass, until the weekdays have caught up.
    SELECT m.lower * least(fall, 1) * factor, m.upper * greatest(rise, 1) / factor, (SELECT max(age) >= 7 FROM earlier)
    INTO low, high, knows_weekday
    FROM medians m, last_week, margin WHERE m.weekday = 0;

    problem := CASE WHEN is_whole AND checked.documents = 0 AND low > 0 THEN 'day missing'
                    WHEN knows_weekday AND is_whole AND checked.documents < floor(low) THEN 'volume low'
                    WHEN knows_weekday AND high > 0 AND checked.documents > ceil(high) THEN 'volume high' END;
    IF problem IS NOT NULL THEN
        RETURN NEXT ROW(problem, NULL::text, format('%s to %s', greatest(floor(low), 1)::bigint, ceil(high)::bigint),
                        checked.documents::text);
    END IF;
END
$$;
COMMENT ON FUNCTION jsonlake.volume_findings IS 'internal: whether a day is missing, or far from its weekday''s level';

CREATE FUNCTION jsonlake.value_findings(
    rule jsonlake.alert_rules, checked jsonlake.day_profile, baseline jsonlake.day_profile[], is_whole boolean)
RETURNS SETOF jsonlake.finding
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- The null rate is a share of the elements of the innermost array or map, or else of the documents.
    grain text := rule.path;
BEGIN
    WHILE right(grain, 1) NOT IN ('$', '*', ']') LOOP
        grain := jsonlake.parent_path(grain);
    END LOOP;
    RETURN QUERY
    WITH days AS (
        SELECT b.day, 1 - coalesce(sum(p.values) FILTER (WHERE p.path = rule.path AND p.type <> 'null'), 0)
                          / sum(p.values) FILTER (WHERE p.path = grain) AS null_rate,
               min(p.min) FILTER (WHERE p.path = rule.path) AS min, max(p.max) FILTER (WHERE p.path = rule.path) AS max,
               max(p.sum / p.values) FILTER (WHERE p.path = rule.path)::numeric AS mean
        FROM unnest(baseline || checked) b, unnest(b.paths) p WHERE p.path IN (rule.path, grain) GROUP BY 1),
    figures AS (
        SELECT d.day, f.metric, f.value, d.max - d.min AS width
        FROM days d, LATERAL (VALUES ('null_rate', round(d.null_rate, 6)), ('min', d.min), ('max', d.max),
                                     ('mean', d.mean)) AS f(metric, value)
        WHERE f.metric = coalesce(rule.metric, f.metric) AND abs(f.value) < 'Infinity'),
    -- Deciles leave out a few odd days, but keep the weekends.
    usual AS (
        SELECT f.metric, min(f.value) AS least_value,
               percentile_disc(0.1) WITHIN GROUP (ORDER BY f.value) AS low,
               percentile_disc(0.1) WITHIN GROUP (ORDER BY f.value DESC) AS high,
               percentile_disc(0.5) WITHIN GROUP (ORDER BY CASE f.metric WHEN 'null_rate' THEN 0.2
                                                                WHEN 'mean' THEN abs(f.value) ELSE f.width END) AS scale
        FROM figures f WHERE f.day < checked.day GROUP BY 1 HAVING count(*) >= 7),
    bands AS (
        SELECT u.metric,
               CASE WHEN u.metric <> 'max'
                    THEN greatest(u.low - margin, CASE WHEN u.least_value >= 0 THEN 0 END) END AS low,
               CASE WHEN u.metric <> 'min' THEN u.high + margin END AS high
        FROM usual u, greatest(u.high - u.low, rule.tolerance * u.scale) AS margin
        WHERE num_nonnulls(rule.low, rule.high) = 0
        UNION ALL
        SELECT rule.metric, rule.low, rule.high)
    SELECT f.metric, rule.path,
           CASE WHEN b.low IS NULL THEN format('at most %s', jsonlake.short_number(b.high))
                WHEN b.high IS NULL THEN format('at least %s', jsonlake.short_number(b.low))
                ELSE format('%s to %s', jsonlake.short_number(b.low), jsonlake.short_number(b.high)) END,
           jsonlake.short_number(f.value)
    FROM figures f JOIN bands b USING (metric)
    WHERE f.day = checked.day
      AND (f.value < b.low AND (is_whole OR f.metric = 'min') OR f.value > b.high AND (is_whole OR f.metric = 'max'));
END
$$;
COMMENT ON FUNCTION jsonlake.value_findings IS 'internal: the figures of a path that leave their band';

CREATE FUNCTION jsonlake.count_matches(rule jsonlake.alert_rules, day date, is_whole boolean, documents jsonb[])
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, MDY'
SET jsonlake.column_scan = 'on' AS $$
DECLARE
    source text := CASE WHEN documents IS NULL THEN rule.collection::text ELSE
        format('(SELECT data ->> ''_id'', %L::date, data FROM unnest(%L::jsonb[]) data)', day, documents) END;
    -- A row for each document or, if the condition has aggregates, one row even for none.
    results text := format(E'SELECT (%s\n) FROM %s AS documents(_id, document_date, data)', rule.condition, source);
    is_due text := CASE WHEN is_whole THEN 'true' ELSE
        format('(SELECT count(*) = 0 FROM (%s WHERE false) AS results)', results) END;
BEGIN
    RETURN jsonlake.run_as(
        rule.owner,
        format('SELECT set_config(''search_path'', %L, true);
                SELECT count(*) FROM (%s WHERE document_date = %L) AS results(holds) WHERE holds AND %s',
               rule.search_path, results, day, is_due),
        clock_timestamp() + rule.time_limit);
END
$$;
COMMENT ON FUNCTION jsonlake.count_matches IS 'internal: how often an alert''s condition holds, asked as its owner';

CREATE FUNCTION jsonlake.findings(
    rule jsonlake.alert_rules, checked jsonlake.day_profile, baseline jsonlake.day_profile[], is_whole boolean,
    documents jsonb[])
RETURNS jsonlake.finding[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF rule.kind = 'schema' THEN
        RETURN ARRAY(SELECT jsonlake.schema_findings(rule, checked, baseline, is_whole));
    ELSIF rule.kind = 'volume' THEN
        RETURN ARRAY(SELECT jsonlake.volume_findings(rule, checked, baseline, is_whole));
    ELSIF checked.documents = 0 THEN
        RETURN '{}';
    ELSIF rule.condition IS NULL THEN
        RETURN ARRAY(SELECT jsonlake.value_findings(rule, checked, baseline, is_whole));
    END IF;
    RETURN ARRAY(SELECT ROW('condition', NULL, format('not (%s)', rule.condition), matches)::jsonlake.finding
                 FROM jsonlake.count_matches(rule, checked.day, is_whole, documents) matches WHERE matches > 0);
EXCEPTION WHEN OTHERS OR assert_failure THEN
    RETURN ARRAY[ROW('broken rule', NULL, NULL, jsonlake.redact(SQLERRM))::jsonlake.finding];
END
$$;
COMMENT ON FUNCTION jsonlake.findings IS 'internal: what an alert finds in a day, or why it could not look';

