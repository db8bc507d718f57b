\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET DateStyle = ISO;
SET client_min_messages = warning;
CREATE SCHEMA derived;
SET search_path = derived;
SELECT jsonlake.create_collection('c', '$.day');

INSERT INTO c (data) VALUES ('{"day": "2024-01-01"}') RETURNING _id ~ '^[0-9a-f]{24}$', _id = data ->> '_id', document_date;
INSERT INTO c (data) VALUES ('{"_id": "a", "day": "2024-01-01"}'), ('{"_id": 1.50, "day": "2024-01-02"}'),
                            ('{"_id": {"$oid": "b"}, "day": "2024-01-03T10:00"}') RETURNING *;
INSERT INTO c (_id, data) VALUES ('given', '{"a": 1, "day": "2024-01-01", "later": 2}') RETURNING *;
INSERT INTO c (data) SELECT jsonb_build_object('day', date '2024-02-01' + n % 5) FROM generate_series(1, 100) n;
SELECT count(DISTINCT _id), count(DISTINCT tableoid) FROM c WHERE document_date >= '2024-02-01';

INSERT INTO c (data) VALUES (NULL);
INSERT INTO c (data) VALUES ('[]');
INSERT INTO c (data) VALUES ('{}');
INSERT INTO c (data) VALUES ('{"day": "2024-02-30"}');
INSERT INTO c (data) VALUES ('{"_id": null, "day": "2024-01-01"}');
INSERT INTO c (_id, data) VALUES ('x', '{"_id": "y", "day": "2024-01-01"}');
INSERT INTO c (document_date, data) VALUES ('2024-01-02', '{"day": "2024-01-01"}');
INSERT INTO c_20240101 (data) VALUES ('{"_id": "x", "day": "2024-01-02"}');
UPDATE c SET _id = 'x' WHERE _id = 'a';

-- An update takes both columns from the new document, and keeps the id if that has none.
UPDATE c SET data = '{"day": "2024-03-01"}' WHERE _id = 'a' RETURNING *, tableoid::regclass;
UPDATE c SET data = data || '{"_id": "b"}' WHERE _id = 'a' RETURNING *;
INSERT INTO c (data) VALUES ('{"_id": "b", "day": "2024-03-01"}')
ON CONFLICT (document_date, _id) DO UPDATE SET data = excluded.data - '_id' || '{"again": true}' RETURNING *;
INSERT INTO c (data) VALUES ('{"_id": "b", "day": "2024-03-01"}')
ON CONFLICT (document_date, _id) DO UPDATE SET data = '{"day": "2024-03-02"}';

MERGE INTO c USING (VALUES ('b', '2024-04-01'), ('m', '2024-04-02')) s(id, day) ON _id = id
WHEN MATCHED THEN UPDATE SET data = jsonb_build_object('day', day)
WHEN NOT MATCHED THEN INSERT (_id, data) VALUES (id, jsonb_build_object('day', day));
WITH moved AS (UPDATE c SET data = '{"day": "2024-04-03"}' WHERE _id = 'm' RETURNING *),
     unread AS (INSERT INTO c (data) VALUES ('{"_id": "u", "day": "2024-04-04"}'))
INSERT INTO c (data) SELECT '{"_id": "w", "day": "2024-04-05"}' FROM moved;
CREATE VIEW only_data AS SELECT data FROM c;
INSERT INTO only_data VALUES ('{"_id": "v", "day": "2024-04-06"}');
DROP VIEW only_data;

SET plan_cache_mode = force_generic_plan;
PREPARE add(jsonb) AS INSERT INTO c (data) VALUES ($1);
PREPARE april AS SELECT _id, document_date FROM c WHERE document_date >= '2024-04-01' ORDER BY 2;
BEGIN;
EXECUTE add('{"_id": "p", "day": "2024-04-07"}');
EXECUTE april;
EXECUTE add('{"_id": "q", "day": "2024-04-08"}');
EXECUTE april;
COMMIT;
EXPLAIN (COSTS OFF) INSERT INTO c (data) VALUES ('{"day": "2024-04-09"}');
SELECT to_regclass('c_20240409') IS NULL;

-- After this, old and new partitions number their columns differently.
ALTER TABLE c ADD junk integer, ADD source text DEFAULT 'default';
ALTER TABLE c DROP junk;
ALTER TABLE c RENAME _id TO id;
ALTER TABLE c RENAME document_date TO day;
ALTER TABLE c RENAME data TO body;
ALTER TABLE c RENAME TO renamed;
INSERT INTO renamed (body) VALUES ('{"_id": "r", "day": "2024-05-01"}') RETURNING *, tableoid::regclass;
INSERT INTO renamed (body) VALUES ('{"_id": "q", "day": "2024-04-08"}'), ('{"_id": "r", "day": "2024-05-01"}')
ON CONFLICT (day, id) DO UPDATE SET body = excluded.body - '_id' || '{"again": true}' RETURNING *;
UPDATE renamed SET body = body || '{"day": "2024-05-02"}' WHERE id IN ('q', 'r') RETURNING *;

-- A transaction that has made or altered the table makes its partitions itself, with all that they inherit.
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.data := NEW.data || '{"stamped": true}';
    RETURN NEW;
END $$;
BEGIN;
SELECT jsonlake.create_collection('fresh', '$.day');
CREATE INDEX ON fresh USING gin (data);
CREATE TRIGGER stamp BEFORE INSERT ON fresh FOR EACH ROW EXECUTE FUNCTION stamp();
INSERT INTO fresh (data) SELECT jsonb_build_object('_id', n, 'day', date '2024-01-01' + n % 3) FROM generate_series(1, 90) n;
SAVEPOINT before_day;
INSERT INTO fresh (data) VALUES ('{"day": "2024-02-01"}');
ROLLBACK TO before_day;
UPDATE fresh SET data = data || '{"day": "2024-02-02"}' WHERE _id = '1';
COMMIT;
SELECT tableoid::regclass, count(*), (SELECT count(*) FROM pg_index WHERE indrelid = fresh.tableoid)
FROM fresh WHERE data @> '{"stamped": true}' GROUP BY tableoid ORDER BY tableoid::regclass::text;

-- Foreign keys in both directions cover new days, even when the writer's own locks stop a worker.
CREATE TABLE customers (name text PRIMARY KEY);
SELECT jsonlake.create_collection('orders', '$.day');
ALTER TABLE orders ADD customer text GENERATED ALWAYS AS (data ->> 'customer') STORED REFERENCES customers ON DELETE CASCADE;
CREATE TABLE notes (day date, id text, FOREIGN KEY (day, id) REFERENCES orders ON UPDATE CASCADE);
\set VERBOSITY sqlstate
INSERT INTO orders (data) VALUES ('{"day": "2024-01-01", "customer": "Ada"}');
BEGIN;
INSERT INTO customers VALUES ('Ada');
INSERT INTO orders (data) VALUES ('{"_id": 1, "day": "2024-01-02", "customer": "Ada"}');
INSERT INTO notes VALUES ('2024-01-02', '1');
COMMIT;
UPDATE orders SET data = data || '{"day": "2024-01-03"}';
TABLE notes;
DELETE FROM orders;
DELETE FROM notes;
DELETE FROM customers;
SELECT count(*) FROM orders;

DROP SCHEMA derived CASCADE;
