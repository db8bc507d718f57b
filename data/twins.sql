\set ECHO none
-- Three tables named docs with the same rows: in schema heap a partitioned heap table, and in schemas inline and
-- shredded a collection that stores them in that way.
SET client_min_messages = warning;
SET DateStyle = ISO;
CREATE SCHEMA heap;
CREATE SCHEMA inline;
CREATE SCHEMA shredded;
CREATE SCHEMA twins;
GRANT USAGE ON SCHEMA heap, inline, shredded, twins TO PUBLIC;

CREATE FUNCTION twins.document(n integer) RETURNS jsonb IMMUTABLE
RETURN jsonb_build_object('_id', 'd' || n, 'day', date '2024-01-01' + n % 3, 'n', n, 'name', 'name ' || n % 7,
                          'lines', (SELECT jsonb_agg(jsonb_build_object('price', n + i * 0.25)) FROM generate_series(1, n % 4) i),
                          'note', CASE WHEN n % 100 = 0 THEN (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 500) i) END);
CREATE FUNCTION twins.rows(first integer, last integer) RETURNS TABLE (_id text, document_date date, data jsonb)
LANGUAGE sql AS $$
    SELECT d ->> '_id', (d ->> 'day')::date, d FROM generate_series(first, last) n, twins.document(n) d
$$;

CREATE TABLE heap.docs (_id text, document_date date, data jsonb NOT NULL, PRIMARY KEY (document_date, _id))
PARTITION BY RANGE (document_date);
DO $$
DECLARE
    day date;
BEGIN
    FOR day IN SELECT date '2024-01-01' + generate_series(0, 9) LOOP
        EXECUTE format('CREATE TABLE heap.docs_%s PARTITION OF heap.docs FOR VALUES FROM (%L) TO (%L)',
                       to_char(day, 'YYYYMMDD'), day, day + 1);
    END LOOP;
    PERFORM jsonlake.create_collection('inline.docs', '$.day'), jsonlake.create_collection('shredded.docs', '$.day');
    INSERT INTO heap.docs SELECT * FROM twins.rows(1, 300);
    INSERT INTO shredded.docs SELECT * FROM twins.rows(1, 300);
    FOR n IN 1..300 LOOP
        INSERT INTO inline.docs (data) VALUES (twins.document(n));
    END LOOP;
END
$$;

-- Runs a script in one schema and rolls it back. The result has an entry for each statement, and then the table's rows.
CREATE FUNCTION twins.outcomes(schema text, script text[]) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    outcomes text[];
    statement text;
    result record;
    results text[];
    changed bigint;
BEGIN
    PERFORM set_config('search_path', schema || ', twins', true);
    FOREACH statement IN ARRAY script || ARRAY['RESET ROLE', 'SELECT * FROM docs'] LOOP
        BEGIN
            IF statement ~ '^\s*(SELECT|WITH)|RETURNING' THEN
                results := '{}';
                FOR result IN EXECUTE statement LOOP
                    results := results || result::text;
                END LOOP;
                outcomes := outcomes || format('%s: %s', cardinality(results),
                                               (SELECT string_agg(r, ' ' ORDER BY r) FROM unnest(results) r));
            ELSE
                EXECUTE statement;
                GET DIAGNOSTICS changed = ROW_COUNT;
                outcomes := outcomes || CASE WHEN statement ~ '^\s*(INSERT|UPDATE|DELETE|MERGE)' THEN changed::text END;
            END IF;
        EXCEPTION WHEN OTHERS THEN
            outcomes := outcomes || format('error %s: %s', SQLSTATE, SQLERRM);
        END;
    END LOOP;
    RAISE SQLSTATE 'JL000';
EXCEPTION WHEN SQLSTATE 'JL000' THEN
    RETURN outcomes;
END
$$;

-- Raises an error unless both collections do what heap does. Shows the start of each count, result and error.
CREATE FUNCTION public.same_as_heap(VARIADIC script text[]) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    expected text[] := twins.outcomes('heap', script);
    schema text;
    difference record;
BEGIN
    FOREACH schema IN ARRAY ARRAY['inline', 'shredded'] LOOP
        FOR difference IN SELECT * FROM unnest(script, expected, twins.outcomes(schema, script)) d(statement, heap, own)
                          WHERE heap IS DISTINCT FROM own LOOP
            RAISE '% differs at %', schema, coalesce(difference.statement, 'the end')
            USING DETAIL = format('%s instead of %s', left(difference.own, 300), left(difference.heap, 300));
        END LOOP;
    END LOOP;
    RETURN QUERY SELECT rtrim(left(o, 100)) FROM unnest(expected[:cardinality(script)]) o WHERE o IS NOT NULL;
END
$$;
\pset format unaligned
\pset tuples_only on
\set drop_twins 'DROP SCHEMA heap, inline, shredded, twins CASCADE; DROP FUNCTION same_as_heap'
\set ECHO all
