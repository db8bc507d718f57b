SET max_parallel_workers_per_gather = 0;
SET datestyle = ISO;

-- What a plan says of each column scan, without the parts that differ between versions.
CREATE FUNCTION plan(query text, options text DEFAULT 'COSTS OFF') RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    result jsonb;
BEGIN
    EXECUTE format('EXPLAIN (%s, FORMAT JSON) %s', options, query) INTO result;
    RETURN result -> 0 -> 'Plan';
END $$;
CREATE FUNCTION scan_of(plan jsonb) RETURNS jsonb
RETURN jsonb_path_query_first(plan, 'strict $.** ? (@."Custom Plan Provider" == "JsonlakeScan")');
CREATE FUNCTION run(query text) RETURNS TABLE (partitions jsonb, removed jsonb, read jsonb, skipped jsonb, inline jsonb)
LANGUAGE sql AS $$
    SELECT s -> 'Partitions', s -> 'Partitions Removed', s -> 'Segments Read', s -> 'Segments Skipped',
           s -> 'Inline Documents'
    FROM scan_of(plan(query, 'ANALYZE')) s
$$;

-- Three days of two segments each, and one inline document.
SELECT jsonlake.create_collection('sales', '$.day');
DO $$ BEGIN
    FOR part IN 0..5 LOOP
        INSERT INTO sales (data)
        SELECT jsonb_build_object('_id', 'id' || n, 'n', n, 'day', date '2024-01-01' + part / 2, 'code', md5(n::text),
                                  'shop', jsonb_build_object('id', n % 20, 'city', 'city ' || n % 4),
                                  'lines', (SELECT jsonb_agg(jsonb_build_object('item', (n + i) % 50, 'price', i * 1.25))
                                            FROM generate_series(1, 3) i))
        FROM generate_series(part * 2000, part * 2000 + 1999) n;
    END LOOP;
END $$;
INSERT INTO sales (data) VALUES ('{"_id": "late", "n": -1, "day": "2024-01-03"}');
CREATE VIEW sale_lines AS
SELECT _id, document_date, data #>> '{shop,city}' AS city, item, price
FROM sales, jsonlake.json_table(data, '$.lines[*]') AS t(item integer, price numeric);

-- Only the paths that the query uses are read.
EXPLAIN (COSTS OFF) SELECT price FROM sale_lines WHERE document_date = '2024-01-02';
SELECT s -> 'Paths' AS paths, s -> 'Group Key' AS keys, s -> 'Aggregates' AS aggregates
FROM scan_of(plan('SELECT item, sum(price), count(DISTINCT city) FROM sale_lines GROUP BY 1')) s;
SELECT scan_of(plan('SELECT _id FROM sale_lines ORDER BY price DESC LIMIT 3')) -> 'Top Rows By' AS top_rows_by;
SELECT scan -> 'Top Groups By' AS top_groups_by, scan -> 'Actual Rows' <= '5' AS are_few
FROM scan_of(plan($$SELECT _id FROM sales GROUP BY 1 ORDER BY sum((data ->> 'n')::int) DESC LIMIT 3$$, 'ANALYZE')) scan;

-- An expression without a kernel is named, and still reads only its paths.
EXPLAIN (COSTS OFF) SELECT _id FROM sales WHERE reverse(data ->> 'code') = 'a';
EXPLAIN (COSTS OFF) SELECT jsonb_pretty(data) FROM sales;

-- Days are pruned when the query is planned, or else when it runs.
SELECT * FROM run($$SELECT sum(price) FROM sale_lines$$);
SELECT * FROM run($$SELECT sum(price) FROM sale_lines WHERE document_date < '2024-01-02'$$);
SELECT * FROM run($$SELECT sum(price) FROM sale_lines WHERE document_date = (SELECT date '2024-01-02')$$);
SELECT * FROM run($$SELECT sum(price) FROM sale_lines WHERE extract(dow FROM document_date) = 3$$);
SET plan_cache_mode = force_generic_plan;
PREPARE since(date) AS SELECT sum(price) FROM sale_lines WHERE document_date >= $1;
SELECT * FROM run($$EXECUTE since('2024-01-02')$$);
RESET plan_cache_mode;

-- Segments are skipped by their bounds, by their Bloom filters and by the paths that they lack.
SELECT condition, read, skipped
FROM (VALUES ($$(data ->> 'n')::int BETWEEN 1990 AND 2010$$), ($$(data -> 'n')::int IN (5, 11000)$$),
             ($$data ->> 'code' = md5('7000')$$), ($$data @> '{"n": 7000}'$$), ($$data ->> 'day' LIKE '2024-01-03%'$$),
             ($$data ->> 'coupon' = 'x'$$), ($$(data ->> 'n')::int <> 5$$)) v(condition),
     run('SELECT count(*) FROM sales WHERE ' || condition);
SELECT read, skipped FROM run('SELECT count(*) FROM sale_lines WHERE price > 4');

-- A filter would make core's scan build every document, however few it returns.
SELECT jsonlake.create_collection('essays');
INSERT INTO essays (data) SELECT jsonb_build_object('body', string_agg(md5(n || '/' || i), ' '))
FROM generate_series(1, 100) n, generate_series(1, 500) i GROUP BY n;
SELECT jsonlake.compact('essays');
ANALYZE essays;
SELECT scan_of(plan($$SELECT count(*) FROM essays WHERE data ->> 'body' LIKE '%ab cd%'$$)) -> 'Paths' AS paths;
DROP TABLE essays;

-- "require" refuses to build whole documents, and "off" plans no scan.
SET jsonlake.column_scan = require;
SELECT city, sum(price) FROM sale_lines GROUP BY 1 ORDER BY 1;
SELECT data -> 'shop' AS shop FROM sales WHERE _id = 'id7';
SELECT jsonb_pretty(data) FROM sales;
SELECT data ->> 'n', ctid FROM sales;
SELECT data ->> 'n' FROM sales FOR UPDATE;
SELECT count(*) FROM sales, jsonb_each(data);
SET jsonlake.column_scan = off;
SELECT scan_of(plan('SELECT sum(price) FROM sale_lines')) IS NULL AS has_no_scan;
RESET jsonlake.column_scan;

-- The scan stands in for json_table, but not for the right to call it.
BEGIN;
CREATE ROLE regress_analyst;
GRANT SELECT ON sale_lines TO regress_analyst;
SET ROLE regress_analyst;
SELECT count(*) FROM sale_lines;
RESET ROLE;
REVOKE EXECUTE ON FUNCTION jsonlake.json_table FROM PUBLIC;
SET ROLE regress_analyst;
SELECT count(*) FROM sale_lines;
ROLLBACK;

-- Estimates need no ANALYZE.
SELECT query, (p ->> 'Plan Rows')::numeric / (p ->> 'Actual Rows')::numeric BETWEEN 0.5 AND 2 AS is_close
FROM (VALUES ('SELECT _id FROM sales'), ('SELECT price FROM sale_lines'), ('SELECT price FROM sale_lines WHERE item < 5'),
             ($$SELECT price FROM sale_lines WHERE city = 'city 1'$$), ('SELECT item FROM sale_lines GROUP BY 1'),
             ($$SELECT _id FROM sales WHERE (data #>> '{shop,id}')::int = 3$$),
             ($$SELECT data ->> 'code' FROM sales GROUP BY 1$$)) v(query),
     plan(query, 'ANALYZE') p;
CREATE TABLE items AS SELECT item, 'item ' || item AS name FROM generate_series(0, 499) item;
ANALYZE items;
SELECT jsonb_path_query(plan('SELECT name, sum(price) FROM sale_lines JOIN items USING (item) GROUP BY 1'),
                        'strict $.** ? (@."Node Type" == "Hash").Plans[0]."Relation Name"') AS hashed;

-- Groups that outgrow work_mem leave the scan in parts, which the final aggregate combines.
CREATE VIEW many_groups AS
SELECT (data ->> 'n')::int % 6000 AS n, count(*) FROM sales, jsonb_array_elements(data -> 'lines') GROUP BY 1;
SELECT (scan_of(plan('TABLE many_groups', 'ANALYZE')) ->> 'Actual Rows')::numeric = 6000 AS in_one_part;
SET work_mem = '64kB';
SELECT s -> 'Aggregates' AS aggregates, (s ->> 'Actual Rows')::numeric > 6000 AS in_parts
FROM scan_of(plan('TABLE many_groups', 'ANALYZE')) s;
SELECT count(*), min(count), max(count) FROM many_groups;
RESET work_mem;

-- A lookup by key uses the index.
SELECT jsonb_path_query(plan($$SELECT price FROM sale_lines WHERE document_date = '2024-01-01' AND _id = 'id7'$$),
                        'strict $.**."Index Name"') AS index;

DROP TABLE sales, items CASCADE;
DROP FUNCTION run, scan_of, plan;
