CREATE FUNCTION jsonlake.value_enters(anyelement, anyelement) RETURNS anyelement
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_value_enters';
COMMENT ON FUNCTION jsonlake.value_enters IS 'internal: the transition of last_value_ignore_nulls';

CREATE FUNCTION jsonlake.value_leaves(anyelement, anyelement) RETURNS anyelement
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_value_leaves';
COMMENT ON FUNCTION jsonlake.value_leaves IS 'internal: the inverse transition of last_value_ignore_nulls';

-- A moving aggregate sees each row twice at most. A plain window function is not told where its frame lies, so for
-- each row it would have to search back through the nulls.
CREATE AGGREGATE jsonlake.last_value_ignore_nulls(value anyelement) (
    SFUNC = jsonlake.value_enters, STYPE = anyelement,
    MSFUNC = jsonlake.value_enters, MINVFUNC = jsonlake.value_leaves, MSTYPE = anyelement, PARALLEL = SAFE);
COMMENT ON AGGREGATE jsonlake.last_value_ignore_nulls(anyelement) IS
    'the last value in the window frame that is not null';

CREATE FUNCTION jsonlake.add_record(internal, record) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_add_record';
COMMENT ON FUNCTION jsonlake.add_record IS 'internal: the transition of collect_records';

CREATE FUNCTION jsonlake.record_array(internal) RETURNS record[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_record_array';
COMMENT ON FUNCTION jsonlake.record_array IS 'internal: the result of collect_records';

CREATE FUNCTION jsonlake.add_records(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_add_records';
COMMENT ON FUNCTION jsonlake.add_records IS 'internal: combines states of collect_records';

CREATE FUNCTION jsonlake.sent_records(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_record_array';
COMMENT ON FUNCTION jsonlake.sent_records IS 'internal: serializes a state of collect_records';

CREATE FUNCTION jsonlake.received_records(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_received_records';
COMMENT ON FUNCTION jsonlake.received_records IS 'internal: deserializes a state of collect_records';

CREATE AGGREGATE jsonlake.collect_records(record) (
    SFUNC = jsonlake.add_record, STYPE = internal, FINALFUNC = jsonlake.record_array, FINALFUNC_MODIFY = SHAREABLE,
    COMBINEFUNC = jsonlake.add_records, SERIALFUNC = jsonlake.sent_records, DESERIALFUNC = jsonlake.received_records,
    PARALLEL = SAFE);
COMMENT ON AGGREGATE jsonlake.collect_records(record) IS 'internal: the records that are not null, as an array';

CREATE FUNCTION jsonlake.plan_groups_by_sorting(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_plan_groups_by_sorting';
COMMENT ON FUNCTION jsonlake.plan_groups_by_sorting IS 'internal: the planner support function of groups_by_sorting';

-- Stable, or it would be evaluated before its support function is asked.
CREATE FUNCTION jsonlake.groups_by_sorting() RETURNS boolean
LANGUAGE c STABLE PARALLEL SAFE SUPPORT jsonlake.plan_groups_by_sorting
AS 'MODULE_PATHNAME', 'jsonlake_groups_by_sorting';
COMMENT ON FUNCTION jsonlake.groups_by_sorting IS
    'internal: true, and keeps the query that has it from hashing its groups';

CREATE FUNCTION jsonlake.estimate_history_rows(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'jsonlake_estimate_history_rows';
COMMENT ON FUNCTION jsonlake.estimate_history_rows IS 'internal: the planner support function of history_rows';

CREATE FUNCTION jsonlake.history_rows(key record, defaults record, changes record[]) RETURNS SETOF record
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 10 SUPPORT jsonlake.estimate_history_rows
AS 'MODULE_PATHNAME', 'jsonlake_history_rows';
COMMENT ON FUNCTION jsonlake.history_rows IS 'internal: the rows of a history view for one key';

CREATE FUNCTION jsonlake.column_list(list text) RETURNS name[]
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT array_to_string(parse_ident(item[1]), '.')::name
                 FROM regexp_matches(list, '(?:"[^"]*"|[^,])+', 'g') item)
$$;
COMMENT ON FUNCTION jsonlake.column_list IS 'internal: the names in a list that is written as in SQL';

CREATE FUNCTION jsonlake.common_type(relations regclass[], columns name[]) RETURNS regtype
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted record;
    nulls text[];
    found_types text[];
    common regtype;
BEGIN
    FOR wanted IN
        SELECT w.relation, w.name, a.atttypid::regtype AS type, c.reltype::regtype AS row_type
        FROM unnest(relations, columns) WITH ORDINALITY w(relation, name, place)
        JOIN pg_class c ON c.oid = w.relation
        LEFT JOIN pg_attribute a ON (a.attrelid, a.attname) = (w.relation, w.name) AND a.attnum > 0
        ORDER BY w.place
    LOOP
        IF wanted.type IS NULL THEN
            RAISE undefined_column USING MESSAGE = format('%s has no column "%s"', wanted.relation, wanted.name);
        END IF;
        nulls := nulls || format('(NULL::%s).%I', wanted.row_type, wanted.name);
        found_types := found_types || format('%s.%I is %s', wanted.relation, wanted.name, wanted.type);
    END LOOP;
    -- The bare NULL reduces a domain to its base type.
    EXECUTE format('SELECT pg_typeof(coalesce(%s, NULL))', array_to_string(nulls, ', ')) INTO common;
    RETURN common;
EXCEPTION WHEN datatype_mismatch OR cannot_coerce THEN
    RAISE datatype_mismatch USING MESSAGE = format('column "%s" has types that cannot be matched', columns[1]),
        DETAIL = array_to_string(found_types, ', ') || '.', HINT = 'Cast it in a view.';
END
$$;
COMMENT ON FUNCTION jsonlake.common_type IS
    'internal: the type that one column of each of several relations can be cast to';

-- Domains give way to their base types, since any attribute is null until it is first set. The type holds the
-- values of the existing history too, which a cast to the source's might round.
CREATE FUNCTION jsonlake.history_attributes(
    sources regclass[], key name[], dates name[], chosen name[], history regclass)
RETURNS TABLE (source_number bigint, place bigint, name name, type regtype, typmod integer, collate_clause text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT s.number, row_number() OVER (ORDER BY s.number, a.attnum), a.attname,
           jsonlake.common_type(ARRAY[s.source, h.attrelid::regclass], ARRAY[a.attname, h.attname]),
           CASE WHEN (h.atttypid, h.atttypmod) <> (a.atttypid, a.atttypmod) THEN -1 ELSE a.atttypmod END,
           CASE WHEN a.attcollation NOT IN (0, 'default'::regcollation)
                THEN ' COLLATE ' || a.attcollation::regcollation END
    FROM unnest(sources, dates) WITH ORDINALITY s(source, date, number)
    JOIN pg_attribute a ON a.attrelid = s.source AND a.attnum > 0 AND NOT a.attisdropped
    LEFT JOIN pg_attribute h ON (h.attrelid, h.attname) = (history, a.attname) AND h.attnum > 0
    WHERE a.attname <> ALL (key || s.date) AND (chosen IS NULL OR a.attname = ANY (chosen))
$$;
COMMENT ON FUNCTION jsonlake.history_attributes IS 'internal: the attributes that the sources of a history supply';

CREATE FUNCTION jsonlake.check_history_attributes(attributes name[], key name[], named name[]) RETURNS void
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    culprit name;
BEGIN
    SELECT a INTO culprit FROM unnest(attributes || key || '{valid_from,valid_to}') a
    GROUP BY a HAVING count(*) > 1 ORDER BY a;
    IF FOUND THEN
        RAISE duplicate_column USING MESSAGE = format('the history would have more than one column "%s"', culprit),
            HINT = 'Choose columns with "attributes", or rename them in a view.';
    END IF;
    SELECT n INTO culprit FROM unnest(named) n WHERE n <> ALL (attributes);
    IF FOUND THEN
        RAISE undefined_column USING MESSAGE = format('no source has an attribute "%s"', culprit);
    END IF;
END
$$;
COMMENT ON FUNCTION jsonlake.check_history_attributes IS 'internal: refuses attributes that are repeated or unknown';

-- Unlike a cast, jsonb_to_record refuses a string that is too long, and reads a JSON array as an SQL array.
CREATE FUNCTION jsonlake.typed_literal(value jsonb, type regtype, typmod integer) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    literal text;
BEGIN
    EXECUTE format('SELECT quote_nullable(v) FROM jsonb_to_record($1) AS r(v %s)', format_type(type, typmod))
    INTO literal USING jsonb_build_object('v', value);
    RETURN literal || '::' || format_type(type, typmod);
END
$$;
COMMENT ON FUNCTION jsonlake.typed_literal IS 'internal: a JSON value as an SQL constant of a type';

-- Grouping by the key lets the planner push a filter on it into each source.
CREATE FUNCTION jsonlake.history_query(
    key name[], sources regclass[], dates name[], chosen name[], history regclass, defaults jsonb)
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    history_columns name[] := ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = history AND attnum > 0);
    date_type regtype := jsonlake.common_type(
        sources || history || CASE WHEN 'valid_to' = ANY (history_columns) THEN history END,
        dates || '{valid_from,valid_to}');
    keys record;
    attributes record;
    changes text[];
BEGIN
    IF date_type <> ALL ('{date,timestamp,timestamptz,integer,bigint}'::regtype[]) THEN
        RAISE datatype_mismatch USING MESSAGE = format('effective dates cannot have type %s', date_type),
            HINT = 'Use date, timestamp, timestamptz, integer or bigint.';
    END IF;

    SELECT string_agg(format('%I::%s', k, format_type(type, -1)), ', ' ORDER BY n) AS casts,
           string_agg(format('key_%s', n), ', ' ORDER BY n) AS aliases,
           string_agg(format('key_%s AS %I', n, k), ', ' ORDER BY n) AS outputs
    INTO keys
    FROM unnest(key) WITH ORDINALITY u(k, n),
         jsonlake.common_type(sources || history, array_fill(k, ARRAY[cardinality(sources) + 1])) type;

    SELECT coalesce(array_agg(name), '{}') AS names,
           string_agg(format(', h.column_%s AS %I', place, name), '' ORDER BY place) AS outputs,
           string_agg(format(', column_%s %s%s', place, format_type(type, typmod), collate_clause),
                      '' ORDER BY place) AS definitions,
           string_agg(', ' || initial, '' ORDER BY place) AS initial,
           string_agg(', ' || CASE WHEN name = ANY (history_columns) THEN format('%I::%s', name, format_type(type, -1))
                                   ELSE initial END, '' ORDER BY place) AS existing
    INTO attributes
    FROM jsonlake.history_attributes(sources, key, dates, chosen, history) a,
         jsonlake.typed_literal(defaults -> name::text, type, typmod) initial;
    PERFORM jsonlake.check_history_attributes(
        attributes.names, key, chosen || ARRAY(SELECT jsonb_object_keys(defaults)::name));

    changes := ARRAY(
        SELECT format('SELECT %s, ROW(%I::%s, %L::regclass, %s%s) FROM %4$s', keys.casts, s.date, date_type, s.source,
                      coalesce(min(a.place), 1) + 1,
                      string_agg(', ' || quote_ident(a.name) || '::' || format_type(a.type, -1), '' ORDER BY a.place))
        FROM unnest(sources, dates) WITH ORDINALITY s(source, date, number)
        LEFT JOIN jsonlake.history_attributes(sources, key, dates, chosen, history) a ON a.source_number = s.number
        GROUP BY s.number, s.source, s.date ORDER BY s.number);
    IF history IS NOT NULL THEN
        changes := changes || format(
            'SELECT %s, ROW(valid_from::%s, %L::regclass, 1, %s::%2$s%5$s) FROM %3$s', keys.casts, date_type, history,
            CASE WHEN 'valid_to' = ANY (history_columns) THEN 'valid_to' ELSE 'NULL' END, attributes.existing);
    END IF;

    RETURN format(
        'SELECT %1$s, h.valid_from, h.valid_to%2$s
         FROM (SELECT %3$s, jsonlake.collect_records(change) AS changes
               FROM (%4$s) c(%3$s, change) GROUP BY %3$s HAVING jsonlake.groups_by_sorting()) k,
              jsonlake.history_rows(ROW(%3$s), ROW(NULL::%5$s, NULL::%5$s%6$s), k.changes)
              AS h(valid_from %5$s, valid_to %5$s%7$s)',
        keys.outputs, attributes.outputs, keys.aliases, array_to_string(changes, ' UNION ALL '), date_type,
        attributes.initial, attributes.definitions);
END
$$;
COMMENT ON FUNCTION jsonlake.history_query IS 'internal: the query of a history view';

-- It keeps the caller's search path, which says where the view goes.
CREATE FUNCTION jsonlake.create_history_view(
    name text, key text, sources regclass[], effective_date text DEFAULT 'effective_date', attributes text DEFAULT NULL,
    history regclass DEFAULT NULL, defaults jsonb DEFAULT '{}')
RETURNS regclass
LANGUAGE plpgsql AS $$
DECLARE
    quoted_name pg_catalog.text := jsonlake.new_table_name(name);
    key_columns pg_catalog.name[] := jsonlake.column_list(key);
    dates pg_catalog.name[] := jsonlake.column_list(effective_date);
BEGIN
    IF pg_catalog.num_nulls(name, key, sources, effective_date) > 0 OR pg_catalog.array_position(sources, NULL) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'name, key, sources and effective_date must not be null';
    ELSIF pg_catalog.cardinality(key_columns) = 0 OR pg_catalog.cardinality(sources) = 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a history needs a key and at least one source';
    ELSIF pg_catalog.jsonb_typeof(defaults) <> 'object' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'defaults must be a JSON object';
    ELSIF pg_catalog.cardinality(dates) = 1 THEN
        dates := pg_catalog.array_fill(dates[1], ARRAY[pg_catalog.cardinality(sources)]);
    ELSIF pg_catalog.cardinality(dates) <> pg_catalog.cardinality(sources) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'effective_date must name one column, or one for each source';
    END IF;

    EXECUTE pg_catalog.format(
        'CREATE VIEW %s AS %s', quoted_name,
        jsonlake.history_query(key_columns, sources, dates, jsonlake.column_list(attributes), history, defaults));
    RETURN quoted_name::pg_catalog.regclass;
END
$$;
COMMENT ON FUNCTION jsonlake.create_history_view IS 'makes one attribute history from several effective-dated sources';
