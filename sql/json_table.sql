\pset null '(null)'
CREATE TEMP TABLE orders AS SELECT '{
    "id": 7, "customer": {"name": "Ada", "address": {"city": "Turin", "zip": "10121"}},
    "lines": [{"sku": "A", "price": 1.50, "tags": ["new", "red"], "taxes": [{"rate": 22}]},
              {"sku": "B", "price": "n/a", "tags": []},
              {"sku": "C", "price": 12, "Gift Wrap": true}]}'::jsonb AS data;

-- A column that the clause does not name reads the member of its own name.
SELECT t.* FROM orders, jsonlake.json_table(data, '$.lines[*]')
    AS t(sku text, price numeric, tags text[], "Gift Wrap" boolean);

-- Paths with common prefixes, through objects, arrays and missing members.
SELECT t.* FROM orders, jsonlake.json_table(data, '$', $$
    city PATH '$.customer.address.city', zip PATH '$.customer.address.zip', name PATH '$.customer.name',
    rate PATH '$.lines.taxes.rate', last PATH '$.lines[last].sku', none PATH '$.customer.phone.home' $$)
    AS t(city text, zip integer, name text, rate integer, last text, none text);

SELECT t.* FROM orders, jsonlake.json_table(data, '$.lines[*]', $$
    n FOR ORDINALITY,
    price DEFAULT -1 ON ERROR,
    gift PATH '$."Gift Wrap"' DEFAULT false ON EMPTY, -- comments are allowed
    taxed EXISTS PATH '$.taxes',
    tags PATH '$.tags[*]' WITH WRAPPER EMPTY ARRAY ON EMPTY,
    quoted FORMAT JSON PATH '$.sku',
    unquoted PATH '$.sku' OMIT QUOTES $$)
    AS t(n bigint, price numeric(5,1), gift boolean, taxed integer, tags jsonb, quoted text, unquoted text);

-- PostgreSQL 18.6 gives false here.
SELECT * FROM jsonlake.json_table('{}', '$', 'flag DEFAULT true ON EMPTY') AS t(flag text);

-- Nested paths: parent and child, and siblings.
SELECT t.* FROM orders, jsonlake.json_table(data, '$', $$
    NESTED PATH '$.lines[*]' AS line COLUMNS (
        n FOR ORDINALITY, sku,
        NESTED '$.tags[*]' COLUMNS (tag_number FOR ORDINALITY, tag PATH '$'),
        NESTED '$.taxes[*]' COLUMNS (rate)) $$)
    AS t(rate integer, id integer, n integer, sku text, tag_number integer, tag text);

-- Oracle's types and order of options.
SELECT t.* FROM orders, jsonlake.json_table(data, '$.lines[*]', $$
    SKU VARCHAR2(5 CHAR) PATH '$.sku',
    PRICE NUMBER(6,3) PATH '$.price' DEFAULT 0 ON ERROR NULL ON EMPTY,
    RATE NUMBER PATH '$.taxes[0].rate',
    TAGS VARCHAR2(40) FORMAT JSON WITH WRAPPER PATH '$.tags[*]' $$)
    AS t(sku text, price numeric, rate integer, tags varchar(40));

-- Key words as the names of columns and types.
SELECT path, nested, extract(day FROM "with")
FROM jsonlake.json_table('{"a": "[(0,0),(1,1)]", "b": "2024-01-02 03:04:05"}', '$', $$
    path path PATH '$.a', nested PATH '$.b', "with" timestamp without time zone PATH '$.b' $$)
    AS t(path path, nested text, "with" timestamp);

-- Every argument may change from row to row, and may be NULL.
SELECT label, t.*
FROM (VALUES ('first', '[1, 2, 3]'::jsonb, '$[*] ? (@ > $n)'::jsonpath, $$v PATH '$'$$, '{"n": 1}'::jsonb),
             ('other variables', '[1, 2, 3]', '$[*] ? (@ > $n)', $$v PATH '$'$$, '{"n": 2}'),
             ('other columns', '[1, 2, 3]', '$[*] ? (@ > $n)', $$v PATH '$ * $n'$$, '{"n": 2}'),
             ('other path', '[1, 2, 3]', '$[0]', $$v PATH '$ * $n'$$, '{"n": 2}'),
             ('no document', NULL, '$', NULL, '{}'),
             ('no path', '1', NULL, NULL, '{}'),
             ('no clause', '{"v": 5}', '$', NULL, NULL),
             ('row path fails', '[{"v": {}}, 2]', 'strict $[*].v', '', '{}')) AS arguments(label, d, p, c, vars),
     jsonlake.json_table(d, p, c, vars) AS t(v integer);

-- Bad values become NULL in parallel workers too, where older servers have no subtransactions.
CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
CREATE TABLE readings WITH (parallel_workers = 2) AS
    SELECT CASE WHEN n % 2 = 0 THEN '{"n": 1, "d": "Jan 2, 2024", "a": [1], "p": 1}'
                ELSE '{"n": "x", "d": "never", "a": ["x"], "p": -1}' END::jsonb AS data
    FROM generate_series(1, 1000) AS n;
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET parallel_leader_participation = off;
SELECT count(*), count(n) AS n, count(d) AS d, count(a) AS a, count(p) AS p, count(half) AS half
FROM readings, jsonlake.json_table(data, '$', $$half PATH '$.n / 2'$$)
    AS t(n integer, d date, a integer[], p positive, half numeric);
RESET ALL;
DROP TABLE readings;
DROP DOMAIN positive;

-- Oracle's clause with its key word, its other types, and EXISTS as a number.
SELECT * FROM jsonlake.json_table('{"price": 1.005, "weight": 2.5, "note": "n"}', '$', $$
    COLUMNS (price NUMBER(*,2), weight BINARY_DOUBLE, amount NUMBER(*) PATH '$.price', note CLOB,
             has_note NUMBER EXISTS PATH '$.note', has_gift NUMBER(1) EXISTS PATH 'strict $.gift',
             may_ship NUMBER EXISTS PATH 'strict $.ship' TRUE ON ERROR) $$)
    AS t(price numeric, weight float8, amount numeric, note text, has_note numeric, has_gift numeric, may_ship smallint);
