-- Mistakes in the clause are shown where they are.
CREATE FUNCTION pg_temp.try(columns text, document jsonb DEFAULT '{"a": [1, 2], "b": "x"}')
RETURNS TABLE (a integer, b varchar(3)) LANGUAGE sql
BEGIN ATOMIC
    SELECT * FROM jsonlake.json_table(document, '$', columns) AS t(a integer, b varchar(3));
END;
\set SHOW_CONTEXT never

SELECT pg_temp.try($$a PATH '$.a' b PATH '$.b'$$);
SELECT pg_temp.try($$a PATH '$.a',$$);
SELECT pg_temp.try($$a PATH '$.a$$);
SELECT pg_temp.try($$b PATH '$.b',
                     a PATH '$.['$$);
SELECT pg_temp.try($$a PATH '$.a' PATH '$.b'$$);
SELECT pg_temp.try($$c PATH '$.a'$$);
SELECT pg_temp.try($$a, NESTED '$' AS a COLUMNS (b)$$);
SELECT pg_temp.try($$NESTED '$' COLUMNS (b$$);
SELECT pg_temp.try($$a FOR ORDINALITY, b FOR ORDINALITY$$);
SELECT pg_temp.try($$a text$$);
SELECT pg_temp.try($$b varchar2(4)$$);
SELECT pg_temp.try($$a no_such_type$$);
SELECT pg_temp.try($$a integer PTH '$.a'$$);
SELECT pg_temp.try($$a FORMAT JSON$$);
SELECT pg_temp.try($$b FORMAT JSON ENCODING UTF8$$);
SELECT pg_temp.try($$b WITH WRAPPER OMIT QUOTES$$);
SELECT pg_temp.try($$a EMPTY ARRAY ON EMPTY$$);
SELECT pg_temp.try($$a EXISTS NULL ON ERROR$$);
SELECT pg_temp.try($$a DEFAULT 'x' ON EMPTY$$);
SELECT pg_temp.try($$b DEFAULT 'long' ON EMPTY$$);
SELECT pg_temp.try($$a DEFAULT date '2024-01-02' ON EMPTY$$);

-- A DEFAULT is a constant and nothing else.
SELECT pg_temp.try($$a DEFAULT abs(1) ON EMPTY$$);
SELECT pg_temp.try($$a DEFAULT (SELECT 1)::integer ON EMPTY$$);
SELECT pg_temp.try($$a DEFAULT 1 FROM pg_class ON EMPTY$$);
SELECT pg_temp.try($$a DEFAULT 1; SELECT 2 ON EMPTY$$);

SELECT pg_temp.try(repeat($$NESTED '$' COLUMNS ($$, 3) || 'a' || repeat(')', 3), '{"a": 1}');
\set VERBOSITY sqlstate
SELECT pg_temp.try(repeat($$NESTED '$' COLUMNS ($$, 100000) || 'a' || repeat(')', 100000));
\set VERBOSITY default

-- Errors in documents.
SELECT pg_temp.try($$a ERROR ON ERROR$$);
SELECT pg_temp.try($$a PATH '$.a[*]' ERROR ON ERROR$$);
SELECT pg_temp.try($$a PATH '$.b' ERROR ON ERROR$$);
SELECT pg_temp.try($$a PATH '$.c' ERROR ON EMPTY$$);
SELECT pg_temp.try($$a PATH 'strict $.c' ERROR ON ERROR$$);
SELECT pg_temp.try($$a PATH '$.c' KEEP QUOTES EMPTY ARRAY ON EMPTY$$);
SELECT pg_temp.try($$a PATH '$undefined' NULL ON ERROR$$);
SELECT pg_temp.try($$a ERROR ON MISMATCH$$);
SELECT pg_temp.try($$a PATH '$.b' ERROR ON MISMATCH$$);
SELECT pg_temp.try($$a PATH '$.a[*]' ERROR ON MISMATCH$$);
SELECT pg_temp.try($$a PATH '$.b' ERROR ON MISMATCH (TYPE ERROR)$$);
SELECT pg_temp.try($$a PATH 'strict $.c' ERROR ON MISMATCH$$);
SELECT pg_temp.try($$a EXISTS ERROR ON MISMATCH$$);

-- Errors in calls.
SELECT jsonlake.json_table('1', '$');
SELECT * FROM jsonlake.json_table('1', '$', vars => '[]') AS t(a integer);
SELECT * FROM jsonlake.json_table('1', '$') AS t(a record);
