\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET DateStyle = ISO;
SET client_min_messages = warning;
CREATE SCHEMA deferring;
SET search_path = deferring;
SELECT jsonlake.create_collection('c', '$.day');
CREATE FUNCTION documents(first integer, last integer) RETURNS SETOF jsonb LANGUAGE sql AS $$
    SELECT jsonb_build_object('_id', n, 'day', date '2024-01-01' + n % 2, 'n', n) FROM generate_series(first, last) n
$$;
CREATE VIEW numbers AS SELECT _id, document_date, (data ->> 'n')::integer AS n FROM c;
INSERT INTO c (data) SELECT documents(1, 200);
SELECT jsonlake.materialize('numbers', 'at_commit', 'on commit'), jsonlake.materialize('numbers', 'on_demand', 'ON DEMAND');

-- For each mode: the rows that differ from the view's, what is said to be pending, and the problems found.
CREATE VIEW state AS
SELECT refresh_mode,
       (SELECT count(*) FROM numbers FULL JOIN (SELECT tableoid, * FROM at_commit WHERE name::text = 'at_commit'
                                                UNION ALL
                                                SELECT tableoid, * FROM on_demand WHERE name::text = 'on_demand') stored
                             USING (_id, document_date, n)
        WHERE numbers._id IS NULL OR stored._id IS NULL) AS wrong,
       stale, stale_days, pending_changes, (SELECT count(*) FROM jsonlake.verify('c') WHERE relation = name) AS problems
FROM jsonlake.materialized_views ORDER BY 1;
TABLE state;
SELECT name, stored_bytes > 0, stale_since IS NULL, last_refresh IS NULL FROM jsonlake.materialized_views ORDER BY 1;

-- Savepoints and a compaction lie between the changes and their refresh.
BEGIN;
UPDATE c SET data = data || '{"n": 0}' WHERE _id = '1';
SAVEPOINT undone;
DELETE FROM c WHERE _id = '2';
SELECT jsonlake.refresh('at_commit'), jsonlake.refresh('on_demand');
SELECT count(*) FROM at_commit UNION ALL SELECT count(*) FROM on_demand;
ROLLBACK TO undone;
DELETE FROM c WHERE _id = '3';
SELECT jsonlake.compact('c');
TABLE state;
COMMIT;
TABLE state;
SELECT stale_since BETWEEN last_refresh AND now() FROM jsonlake.materialized_views WHERE stale;

-- A refresh touches only the rows that have changed, and a complete one all.
CREATE TEMP TABLE places AS SELECT tableoid AS partition, ctid AS place FROM on_demand;
SELECT jsonlake.refresh('on_demand');
SELECT * FROM on_demand WHERE (tableoid, ctid) NOT IN (TABLE places);
DELETE FROM c WHERE _id = '4';
SELECT jsonlake.refresh('on_demand', complete => true);
SELECT count(*) FROM on_demand WHERE (tableoid, ctid) NOT IN (TABLE places);
TABLE state;

-- Verify still sees damage on the days that have nothing pending.
DELETE FROM c WHERE _id = '5';
SET session_replication_role = replica;
DELETE FROM on_demand WHERE _id = '6';
RESET session_replication_role;
SELECT * FROM jsonlake.verify('c');
SELECT jsonlake.refresh('on_demand', complete => true);

-- New, truncated and attached days wait for the refresh. Those that are detached or dropped go at once.
INSERT INTO c (data) VALUES ('{"_id": "new", "day": "2024-01-03", "n": 1}');
TRUNCATE c_20240102;
TABLE state;
SELECT jsonlake.refresh('on_demand');
DELETE FROM c WHERE _id = '8';
ALTER TABLE c DETACH PARTITION c_20240101;
DROP TABLE c_20240103;
TABLE state;
ALTER TABLE c ATTACH PARTITION c_20240101 FOR VALUES FROM ('2024-01-01') TO ('2024-01-02');
TABLE state;
SELECT jsonlake.refresh('on_demand');
TABLE state;

-- An error in the view's query fails the commit or the refresh, and loses nothing.
BEGIN;
UPDATE c SET data = data || '{"n": "many"}' WHERE _id = '10';
COMMIT;
DROP VIEW state;
DROP TABLE at_commit;
UPDATE c SET data = data || '{"n": "many"}' WHERE _id = '10';
DELETE FROM c WHERE _id = '12';
SELECT jsonlake.refresh('on_demand');
SELECT * FROM jsonlake.verify('c');
UPDATE c SET data = data || '{"n": -1}' WHERE _id = '10';
SELECT jsonlake.refresh('on_demand');
SELECT * FROM on_demand WHERE _id IN ('10', '12');

-- An ordinary role does all this with grants on the collection and the view, and cannot read the pending ids.
CREATE ROLE regress_analyst;
GRANT ALL ON SCHEMA deferring TO regress_analyst;
GRANT SELECT, DELETE, TRIGGER ON c TO regress_analyst;
GRANT SELECT ON numbers TO regress_analyst;
SET ROLE regress_analyst;
SELECT jsonlake.materialize('numbers', 'own', 'on demand');
DELETE FROM c WHERE _id = '14';
SELECT name, pending_changes FROM jsonlake.materialized_views ORDER BY 1;
SELECT jsonlake.refresh('own');
SELECT count(*) FROM own WHERE _id IN ('14', '16');
SELECT * FROM jsonlake.view_change_ids;
RESET ROLE;

-- Statistics are there once a write has committed.
SELECT jsonlake.materialize('numbers', 'at_once');
INSERT INTO c (data) SELECT documents(1001, 2000);
SELECT relname, reltuples, (SELECT count(*) FROM pg_stats WHERE tablename = relname) FROM pg_class
WHERE relname LIKE 'at_once%' AND relkind IN ('r', 'p') ORDER BY 1;

DROP SCHEMA deferring CASCADE;
SELECT (SELECT count(*) FROM jsonlake.view_changes), (SELECT count(*) FROM jsonlake.view_change_ids);
DROP ROLE regress_analyst;
