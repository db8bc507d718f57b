\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET DateStyle = ISO;
SET client_min_messages = warning;
CREATE SCHEMA following;
SET search_path = following;
SELECT jsonlake.create_collection('c', '$.day');
CREATE FUNCTION documents(first integer, last integer) RETURNS SETOF jsonb LANGUAGE sql AS $$
    SELECT jsonb_build_object('_id', n, 'day', date '2024-01-01' + n % 3, 'lines', jsonb_build_array(n, -n))
    FROM generate_series(first, last) n
$$;
CREATE VIEW heads AS SELECT document_date AS day, _id AS id, data FROM c;
CREATE VIEW lines AS SELECT id, day, t.* FROM heads, jsonlake.json_table(data, '$.lines[*]', 'n FOR ORDINALITY, amount PATH ''$''')
    AS t(n integer, amount integer);

INSERT INTO c (data) SELECT documents(1, 30);
SELECT jsonlake.materialize('heads', 'stored_heads'), jsonlake.materialize('lines', 'stored_lines');
SELECT name, view, collection FROM jsonlake.materialized_views ORDER BY name::text;

-- The number of stored heads and lines, and of rows that differ from the views'.
CREATE VIEW state AS
SELECT (SELECT count(*) FROM stored_heads) AS heads, (SELECT count(*) FROM stored_lines) AS lines,
       (SELECT count(*) FROM ((TABLE heads EXCEPT ALL TABLE stored_heads) UNION ALL (TABLE stored_heads EXCEPT ALL TABLE heads)) d) +
       (SELECT count(*) FROM ((TABLE lines EXCEPT ALL TABLE stored_lines) UNION ALL (TABLE stored_lines EXCEPT ALL TABLE lines)) d) AS wrong;
TABLE state;

-- Each statement leaves the views fresh, without a commit.
BEGIN;
INSERT INTO c (data) SELECT documents(31, 300);
TABLE state;
UPDATE c SET data = data || '{"lines": [1, 2, 3]}' WHERE _id LIKE '%0';
TABLE state;
UPDATE c SET data = data || jsonb_build_object('day', '2024-02-01', '_id', _id || 'x') WHERE _id LIKE '%1';
TABLE state;
DELETE FROM c WHERE _id LIKE '%2';
TABLE state;
INSERT INTO c (data) SELECT documents(291, 310) ON CONFLICT (document_date, _id) DO UPDATE SET data = excluded.data - 'lines';
TABLE state;
MERGE INTO c USING documents(301, 320) d ON _id = d ->> '_id'
WHEN MATCHED AND _id < '305' THEN DELETE
WHEN MATCHED THEN UPDATE SET data = d || '{"day": "2024-02-02"}'
WHEN NOT MATCHED THEN INSERT (data) VALUES (d);
TABLE state;
WITH gone AS (DELETE FROM c WHERE _id LIKE '%3' RETURNING data) INSERT INTO c (data) SELECT data - 'lines' FROM gone;
TABLE state;
COPY c (data) FROM stdin;
{"day": "2024-02-03", "lines": [1]}
\.
TABLE state;
COMMIT;

-- Writes that fire no trigger of the collection.
BEGIN;
DELETE FROM c_20240101 WHERE _id LIKE '%4';
COPY c_20240101 FROM stdin;
direct	2024-01-01	{"_id": "direct", "day": "2024-01-01", "lines": [1]}
\.
TABLE state;
SET LOCAL session_replication_role = replica;
DELETE FROM c WHERE _id LIKE '%5';
TABLE state;
COMMIT;

-- Subtransactions, also of a trigger that writes to the collection in the middle of a statement.
CREATE FUNCTION echo() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO c (data) VALUES (NEW.data - '_id' - 'echo');
    PERFORM 1 / (NEW._id::integer % 2);
    RETURN NEW;
EXCEPTION WHEN division_by_zero THEN
    RETURN NEW;
END $$;
CREATE TRIGGER echo BEFORE INSERT ON c FOR EACH ROW WHEN (NEW.data ? 'echo') EXECUTE FUNCTION echo();
BEGIN;
SAVEPOINT undone;
DELETE FROM c;
ROLLBACK TO undone;
INSERT INTO c (data) SELECT documents(401, 420) || '{"echo": true}';
TABLE state;
COMMIT;
DROP TRIGGER echo ON c;

SELECT jsonlake.compact('c') > 0;
DELETE FROM c WHERE _id LIKE '%6';
TABLE state;

-- An update rewrites only the rows that change, and removes old ones before a unique index sees the new.
CREATE UNIQUE INDEX unique_lines ON stored_lines (day, id, n);
CREATE TEMP TABLE places AS SELECT tableoid AS partition, ctid AS place FROM stored_lines;
UPDATE c SET data = data || '{"unused": true}';
UPDATE c SET data = jsonb_set(data, '{lines,1}', '0') WHERE _id = '7';
SELECT * FROM stored_lines WHERE (tableoid, ctid) NOT IN (TABLE places);
TABLE state;
DROP INDEX unique_lines;

-- The index of ids follows vacuum and rebuilds, and a refresh can do without it.
VACUUM (INDEX_CLEANUP ON) stored_heads, stored_lines;
UPDATE c SET data = data || '{"lines": [4]}' WHERE _id LIKE '%8';
REINDEX TABLE CONCURRENTLY stored_lines;
VACUUM FULL stored_heads;
UPDATE c SET data = data || '{"lines": [5, 6]}' WHERE _id LIKE '%8';
DROP INDEX stored_heads_id_idx;
UPDATE c SET data = data || '{"lines": [6, 7]}' WHERE _id LIKE '%8';
TABLE state;

-- Whole partitions.
TRUNCATE c_20240203;
TABLE state;
DROP TABLE c_20240202;
TABLE state;
ALTER TABLE c DETACH PARTITION c_20240101;
ALTER TABLE c DETACH PARTITION c_20240102 CONCURRENTLY;
ALTER TABLE c DETACH PARTITION c_20240102;
TABLE state;
SELECT to_regclass('stored_heads_20240101') IS NULL;
DELETE FROM c_20240101 WHERE _id LIKE '%7';
ALTER TABLE c ATTACH PARTITION c_20240101 FOR VALUES FROM ('2024-01-01') TO ('2024-01-02');
TABLE state;

-- A statement that finds no table changes nothing.
SELECT pg_relation_filenode('stored_heads_20240101') AS before \gset
ALTER TABLE IF EXISTS missing ATTACH PARTITION c_20240101 DEFAULT;
ALTER TABLE IF EXISTS missing DETACH PARTITION c_20240101;
SELECT pg_relation_filenode('stored_heads_20240101') = :before;

-- A complete refresh repairs rows that were changed with triggers off.
SET session_replication_role = replica;
DELETE FROM stored_lines_20240101;
INSERT INTO stored_heads VALUES ('2024-01-01', 'stray', '{}');
RESET session_replication_role;
SELECT jsonlake.refresh('stored_lines', complete => true), jsonlake.refresh('stored_heads', complete => true);
TABLE state;

-- A monthly archive, whose refresh runs between the start of a TRUNCATE and its work.
SELECT jsonlake.create_collection('archive', '$.day', partition_by => 'month');
CREATE VIEW archived AS SELECT _id, document_date FROM archive;
SELECT jsonlake.materialize('archived', 'stored_archived');
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO archive SELECT * FROM c;
    RETURN NULL;
END $$;
CREATE TRIGGER keep BEFORE TRUNCATE ON c EXECUTE FUNCTION keep();
TRUNCATE c;
TABLE state;
UPDATE archive SET data = data || '{"day": "2024-01-31"}' WHERE _id LIKE '%8';
SELECT tableoid::regclass, document_date, count(*) FROM stored_archived GROUP BY 1, 2 ORDER BY 2;
SELECT count(*) FROM jsonlake.verify('archive');

-- Without a key, documents may share an id, and even their rows.
SELECT jsonlake.create_collection('loose', '$.day', primary_key => false);
CREATE VIEW loose_lines AS SELECT _id, document_date, line FROM loose, jsonb_array_elements(data -> 'lines') line;
SELECT jsonlake.materialize('loose_lines', 'stored_loose');
INSERT INTO loose (data) SELECT documents(n, n) || '{"_id": "same", "day": "2024-01-01"}' FROM unnest('{1, 1, 2, 3}'::integer[]) n;
DELETE FROM loose WHERE ctid = '(0,1)';
UPDATE loose SET data = data || '{"lines": [1, 4]}' WHERE data @> '{"lines": [3]}';
SELECT array_agg(line ORDER BY line) FROM stored_loose;

-- The writer needs no rights on the views, and its settings do not reach them. Their maker's do.
CREATE ROLE regress_writer;
CREATE ROLE regress_heir;
GRANT ALL ON SCHEMA following TO regress_writer, regress_heir;
GRANT ALL ON c TO regress_writer;
CREATE VIEW times AS SELECT _id, document_date, (data ->> 'at')::timestamptz::text AS at FROM c;
SET TimeZone = 'Europe/Oslo';
SET DateStyle = 'German';
SELECT jsonlake.materialize('times', 'stored_times');
SET ROLE regress_writer;
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'ISO, MDY';
INSERT INTO c (data) VALUES ('{"_id": 1, "day": "2024-01-01", "at": "02/03/2024 12:00"}');
RESET ROLE;
TABLE stored_times;

-- A new owner does not own the partitions that are there.
GRANT SELECT ON times TO regress_heir;
ALTER TABLE stored_times OWNER TO regress_heir;
UPDATE c SET data = data || '{"at": "2024-01-01 13:00"}';
TABLE stored_times;

-- A publication of the view's table must not stop changes to the collection.
SET client_min_messages = error;
CREATE PUBLICATION times FOR TABLE stored_times;
DELETE FROM c;
TABLE stored_times;
DROP PUBLICATION times;

DROP SCHEMA following CASCADE;
DROP ROLE regress_writer, regress_heir;
