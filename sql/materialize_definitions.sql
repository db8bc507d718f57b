\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET DateStyle = ISO;
SET client_min_messages = warning;
CREATE SCHEMA defining;
SET search_path = defining;
SELECT jsonlake.create_collection('c', '$.day');
INSERT INTO c (data) VALUES ('{"_id": "a", "day": "2024-01-01", "tags": ["x", "y"]}'), ('{"_id": "b", "day": "2024-01-01"}');
CREATE TABLE other (_id text, document_date date);
CREATE FUNCTION toss(text, text) RETURNS boolean LANGUAGE sql RETURN random() < 0.5;
CREATE OPERATOR === (FUNCTION = toss, LEFTARG = text, RIGHTARG = text);

-- The number of stored rows, once they have followed some changes, or why there are none.
CREATE FUNCTION try(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text;
BEGIN
    EXECUTE 'CREATE VIEW tried AS ' || query;
    PERFORM jsonlake.materialize('tried', 'stored');
    INSERT INTO c (data) SELECT jsonb_build_object('_id', n, 'day', '2024-01-01', 'tags', '["z"]'::jsonb) FROM generate_series(1, 200) n;
    UPDATE c SET data = data || '{"tags": ["p", "q", "q"]}' WHERE _id LIKE '1%';
    outcome := (SELECT string_agg(problem, '; ') FROM jsonlake.verify('c'));
    DELETE FROM c WHERE _id NOT IN ('a', 'b');
    outcome := concat(outcome, (SELECT count(*) FROM stored));
    DROP VIEW tried CASCADE;
    RETURN outcome;
EXCEPTION WHEN feature_not_supported THEN
    GET STACKED DIAGNOSTICS outcome = PG_EXCEPTION_DETAIL;
    RETURN outcome;
END $$;

SELECT try('SELECT * FROM c WHERE data ? ''tags'' ORDER BY _id');
SELECT try('SELECT _id, document_date, jsonb_array_elements(data -> ''tags'') FROM c');
SELECT try('SELECT _id, document_date, tag FROM c LEFT JOIN jsonb_array_elements(data -> ''tags'') tag ON true');
SELECT try('SELECT _id, document_date, to_char(document_date::timestamptz + interval ''1 day'', ''Mon'') || n FROM c, (VALUES (1), (2)) v(n)');
SELECT try('SELECT _id, document_date, a.n AS first, b.n AS second FROM c,
    jsonlake.json_table(data, ''$.tags[*]'', ''n FOR ORDINALITY'') a(n integer),
    jsonlake.json_table(data, ''$.tags[*]'', ''n FOR ORDINALITY'') b(n integer)');
SELECT try('SELECT _id, document_date, (SELECT count(DISTINCT t) FROM jsonb_array_elements(data -> ''tags'') t) FROM c');
SELECT try('SELECT * FROM c WHERE EXISTS (SELECT FROM jsonb_array_elements_text(data -> ''tags'') t WHERE t < ''y'')');
SELECT try('SELECT _id, document_date, s.* FROM c,
    LATERAL (SELECT t, rank() OVER (ORDER BY t) FROM jsonb_array_elements(data -> ''tags'') t ORDER BY t LIMIT 1) s');
SELECT try('WITH n AS (VALUES (1), (2)), a AS MATERIALIZED (SELECT * FROM c, n), b AS (TABLE a) SELECT * FROM (TABLE b) s');
SELECT try('SELECT * FROM (TABLE c OFFSET 0) s');
SELECT try('TABLE c UNION ALL SELECT * FROM c WHERE data ? ''tags'' UNION ALL TABLE c');
SELECT try('SELECT _id, document_date, row_to_json(ROW(d)), sha256(convert_to(_id, ''UTF8''))
    FROM c, generate_series(document_date, document_date + 1, ''1 day'') d');

SELECT try('SELECT 1');
SELECT try('TABLE other');
SELECT try('TABLE c_20240101');
SELECT try('SELECT _id FROM c');
SELECT try('SELECT upper(_id), document_date FROM c');
SELECT try('SELECT _id, document_date, count(*) FROM c GROUP BY 1, 2');
SELECT try('SELECT DISTINCT * FROM c');
SELECT try('SELECT *, rank() OVER () FROM c');
SELECT try('SELECT * FROM (TABLE c LIMIT 1) s');
SELECT try('TABLE c OFFSET 1');
SELECT try('TABLE c UNION TABLE c');
SELECT try('SELECT _id, document_date FROM c UNION ALL SELECT data ->> ''day'', document_date FROM c');
SELECT try('SELECT _id, document_date FROM c UNION ALL SELECT ''a'', date ''2024-01-01''');
SELECT try('WITH a AS (TABLE c) SELECT x.* FROM a x, a y');
SELECT try('WITH RECURSIVE a AS (TABLE c UNION TABLE a) TABLE a');
SELECT try('SELECT *, (SELECT count(*) FROM c) FROM c');
SELECT try('SELECT *, (SELECT random()) FROM c');
SELECT try('TABLE c FOR UPDATE');
SELECT try('SELECT * FROM c WHERE _id IN (SELECT _id FROM other)');
SELECT try('SELECT c.* FROM c JOIN other USING (_id)');
SELECT try('SELECT c.* FROM generate_series(1, 2) LEFT JOIN c ON true');
SELECT try('SELECT * FROM c TABLESAMPLE SYSTEM (50)');
SELECT try('SELECT *, now() FROM c');
SELECT try('SELECT * FROM c WHERE document_date > current_date');
SELECT try('SELECT * FROM c WHERE _id === ''a''');
SELECT try('SELECT * FROM c WHERE _id === ANY (''{a}'')');
SELECT try('SELECT * FROM c WHERE _id @@ ''a''::text');
SELECT try('SELECT *, ctid AS place FROM c');
SELECT try('SELECT _id, document_date, to_jsonb(c) FROM c');

CREATE VIEW base AS TABLE c;
CREATE VIEW top AS TABLE base;
CREATE TEMP VIEW passing AS TABLE c;
SELECT jsonlake.materialize('c', 'stored');
SELECT jsonlake.materialize('top', NULL);
SELECT jsonlake.materialize('top', 'stored', refresh => 'sometimes');
SELECT jsonlake.materialize('top', 'pg_temp.stored');
SELECT jsonlake.materialize('passing', 'stored');
SELECT jsonlake.refresh('other');
DROP VIEW passing;

-- Reading a collection is not enough to add work to its writes.
CREATE ROLE regress_reader;
GRANT ALL ON SCHEMA defining TO regress_reader;
GRANT SELECT ON c, top TO regress_reader;
SET ROLE regress_reader;
SELECT jsonlake.materialize('top', 'stored');
RESET ROLE;
SELECT jsonlake.materialize('top', 'stored');
SET ROLE regress_reader;
SELECT jsonlake.refresh('stored');
RESET ROLE;

-- Nothing may part the table from its view.
DELETE FROM stored;
TRUNCATE stored;
\copy stored FROM '/dev/null'
UPDATE stored_20240101 SET data = '{}';
INSERT INTO stored_20240101 TABLE stored;
TRUNCATE stored_20240101;
DROP TABLE stored_20240101;
ALTER TABLE stored DETACH PARTITION stored_20240101;
CREATE TABLE stray PARTITION OF stored DEFAULT;
SELECT count(*) FROM stored;
ALTER TABLE stored ADD extra integer;
ALTER TABLE stored DROP data;
ALTER TABLE stored ALTER _id TYPE varchar(1);
CREATE OR REPLACE VIEW base AS SELECT * FROM c WHERE false;
ALTER TABLE c DROP CONSTRAINT jsonlake_collection;
ALTER TABLE c_20240101 SET ACCESS METHOD heap;
ALTER TABLE c_20240101 SET UNLOGGED;
ALTER TABLE stored_20240101 SET UNLOGGED;
CREATE TABLE rest PARTITION OF c DEFAULT USING json_collection;
CREATE TABLE week PARTITION OF c FOR VALUES FROM ('2025-01-01') TO ('2025-01-08') USING json_collection;
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
ALTER TABLE c DROP CONSTRAINT c_pkey;
CREATE FOREIGN TABLE far PARTITION OF c FOR VALUES FROM ('2025-02-01') TO ('2025-02-02') SERVER nowhere;
DROP FOREIGN DATA WRAPPER nowhere CASCADE;
\set VERBOSITY terse
DROP VIEW top;
DROP TABLE c;

-- Renames and indexes are harmless.
ALTER VIEW top RENAME TO summit;
ALTER TABLE stored RENAME _id TO id;
ALTER TABLE stored RENAME TO kept;
CREATE INDEX ON kept (id);
UPDATE c SET data = '{"day": "2024-01-02"}' WHERE _id = 'a';
SET enable_seqscan = off;
SELECT * FROM kept ORDER BY id;

DROP TABLE kept;
CREATE OR REPLACE VIEW base AS SELECT * FROM c WHERE true;
DELETE FROM c WHERE _id = 'a';
SELECT jsonlake.materialize('summit', 'again');
DROP TABLE c CASCADE;
SELECT to_regclass('again') IS NULL;

DROP SCHEMA defining CASCADE;
DROP ROLE regress_reader;
