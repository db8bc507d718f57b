\getenv source PG_ABS_SRCDIR
\set twins :source /data/twins.sql
\i :twins
SELECT collection, sum(documents), sum(inline_documents) FROM jsonlake.partitions GROUP BY 1 ORDER BY collection::text;

-- Each is the first to read a segment, and does so inside a sort or a hash table.
SELECT md5(max(data::text)) FROM (SELECT * FROM shredded.docs ORDER BY _id OFFSET 0) s;
SELECT md5(max(data::text)) FROM (SELECT data FROM shredded.docs ORDER BY _id || 'x' OFFSET 0) s;
SELECT md5(max(data::text)) FROM (SELECT data FROM shredded.docs GROUP BY document_date, _id) s;

-- Plans that keep, copy and revisit rows.
SELECT same_as_heap(
    'SELECT data ->> ''n'' FROM (SELECT * FROM docs ORDER BY data LIMIT 5) s',
    'SELECT count(DISTINCT data), md5(array_agg(data ORDER BY _id)::text), md5(jsonb_agg(d ORDER BY _id)::text) FROM docs d',
    'SELECT data -> ''n'', lag(data, 2) OVER (ORDER BY document_date, _id) -> ''n'' FROM docs',
    'SELECT count(*) FROM (SELECT data FROM docs GROUP BY data INTERSECT SELECT data FROM docs) s',
    'WITH kept AS MATERIALIZED (SELECT d FROM docs d) SELECT md5(d::text) FROM kept',
    'SELECT count(*) FROM docs a WHERE data = (SELECT data FROM docs b WHERE (b.document_date, b._id) = (a.document_date, a._id))',
    'SELECT count(*) FROM docs a JOIN docs b USING (data)',
    'SET LOCAL enable_hashjoin = off',
    'SELECT count(*) FROM docs a JOIN docs b USING (document_date, _id) WHERE a.data = b.data',
    'SELECT count(*) FROM docs a JOIN docs b ON a.data < b.data AND a._id < ''d11''');

-- TID and sample scans, and system columns.
SELECT same_as_heap(
    'SELECT data -> ''n'' FROM docs WHERE ctid = ''(0,1)''',
    'SELECT data -> ''n'' FROM docs WHERE ctid < ''(0,3)''',
    'SELECT count(*) FROM docs TABLESAMPLE SYSTEM (100) WHERE data = document((data -> ''n'')::integer)',
    'SELECT count(*) BETWEEN 100 AND 200, bool_and(data ->> ''_id'' = _id) FROM docs TABLESAMPLE BERNOULLI (50) REPEATABLE (1)',
    'SELECT DISTINCT tableoid::regclass, xmax, xmin <> 0 FROM docs');

-- Cursors in both directions, and past their transaction.
BEGIN;
DECLARE scrolling SCROLL CURSOR WITH HOLD FOR SELECT data - 'note' FROM shredded.docs_20240102;
FETCH 2 FROM scrolling;
FETCH BACKWARD FROM scrolling;
COMMIT;
FETCH LAST FROM scrolling;
CLOSE scrolling;

-- Indexes that are built over rows, and that take new ones.
SET enable_seqscan = off;
SELECT same_as_heap(
    'UPDATE docs SET data = data || ''{"name": "changed"}'' WHERE _id = ''d8''',
    'CREATE INDEX ON docs USING gin (data jsonb_path_ops)',
    'CREATE INDEX ON docs ((data ->> ''name'')) WHERE data -> ''lines'' <> ''null''',
    'CREATE INDEX ON docs USING brin (((data -> ''n'')::integer)) WITH (pages_per_range = 1)',
    'CREATE INDEX ON docs USING hash (data)',
    'INSERT INTO docs SELECT * FROM rows(301, 500)',
    'SELECT count(*) FROM docs WHERE data @> ''{"name": "name 1"}''',
    'SELECT count(*) FROM docs WHERE data ->> ''name'' = ''name 2'' AND data -> ''lines'' <> ''null''',
    'SELECT _id FROM docs WHERE (data -> ''n'')::integer BETWEEN 299 AND 302',
    'SELECT _id FROM docs WHERE data = document(200) OR data = document(400)');
SELECT same_as_heap(
    'CREATE UNIQUE INDEX names ON docs_20240101 ((data ->> ''name''))',
    'CREATE UNIQUE INDEX numbers ON docs_20240101 ((data ->> ''n''))',
    'INSERT INTO docs SELECT _id || ''x'', document_date, data || jsonb_build_object(''_id'', _id || ''x'') FROM rows(1, 99)');

CREATE INDEX CONCURRENTLY by_name ON shredded.docs_20240101 ((data ->> 'name'));
REINDEX INDEX CONCURRENTLY shredded.by_name;
EXPLAIN (COSTS OFF) SELECT _id FROM shredded.docs_20240101 ORDER BY data ->> 'name';
SELECT same_as_heap('SELECT _id FROM docs_20240101 WHERE data ->> ''name'' = ''name 3''');
RESET enable_seqscan;

-- Parallel scans and index builds, also of rows that are not committed.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET enable_indexonlyscan = off;
SELECT same_as_heap(
    'INSERT INTO docs SELECT * FROM rows(301, 500)',
    'CREATE TABLE copied AS SELECT * FROM docs WHERE data ? ''n''',
    'SELECT _id, md5(data::text) FROM copied',
    'CREATE INDEX ON docs ((data -> ''n''))',
    'SET LOCAL enable_seqscan = off',
    'SELECT _id FROM docs WHERE data -> ''n'' = ''444''');
:drop_twins;
