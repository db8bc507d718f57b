\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET DateStyle = ISO;
SET client_min_messages = warning;
CREATE SCHEMA options;
SET search_path = options;

SELECT jsonlake.create_collection('plain');
SELECT jsonlake.create_collection('options."Monthly Bills"', '$.bill.date', partition_by => 'month', primary_key => false);
SELECT jsonlake.create_collection('tokyo', '$.at', time_zone => 'Asia/Tokyo', cluster_by => '{$.customer}');
SELECT jsonlake.create_collection('british', '$.on', date_format => 'DD/MM/YYYY');
SELECT jsonlake.create_collection('epochs', '$.ms', date_format => 'epoch_ms', time_zone => 'America/New_York');

-- Without a date path, the day is the writer's or today.
INSERT INTO plain (document_date, data) VALUES ('2020-02-29', '{"_id": 1}') RETURNING *;
BEGIN;
INSERT INTO plain (data) VALUES ('{}') RETURNING document_date = (now() AT TIME ZONE 'UTC')::date;
ROLLBACK;

INSERT INTO "Monthly Bills" (data)
SELECT jsonb_build_object('_id', 'same', 'bill', jsonb_build_object('date', day))
FROM unnest('{2023-12-01, 2023-12-31, 2023-12-31, 2024-01-01, 2024-02-29}'::date[]) day
RETURNING document_date, tableoid::regclass;

-- An instant moves to the collection's zone, whatever the session's. A local time is in it already.
SET TimeZone = 'America/Los_Angeles';
INSERT INTO tokyo (data)
VALUES ('{"at": "2024-03-01T14:59:59Z"}'), ('{"at": "2024-03-01T15:00:00Z"}'), ('{"at": "2024-03-01T23:00:00"}')
RETURNING document_date;
INSERT INTO epochs (data) VALUES ('{"ms": 1719806399999}'), ('{"ms": 1719806400000}') RETURNING document_date;
INSERT INTO british (data) VALUES ('{"on": "02/03/2024"}') RETURNING document_date;
INSERT INTO british (data) VALUES ('{"on": "2024-03-02"}');

DROP TABLE plain;
SELECT * FROM jsonlake.collections ORDER BY collection::text;
SELECT partition, day, documents, inline_documents FROM jsonlake.partitions ORDER BY partition::text;

-- A long name is cut to leave room for the day, and a name that is taken gets a number.
SELECT jsonlake.create_collection(repeat('x', 63)) AS long_name \gset
INSERT INTO :long_name (document_date, data) VALUES ('0001-01-01', '{}'), ('9999-12-31', '{}') RETURNING tableoid::regclass;
INSERT INTO :long_name (document_date, data) VALUES ('infinity', '{}');
ALTER TABLE british DETACH PARTITION british_20240302;
INSERT INTO british (data) VALUES ('{"on": "02/03/2024"}') RETURNING tableoid::regclass;

SELECT jsonlake.create_collection(NULL);
SELECT jsonlake.create_collection('tokyo');
SELECT jsonlake.create_collection('a; DROP TABLE tokyo');
SELECT jsonlake.create_collection('pg_temp.bad');
SELECT jsonlake.create_collection('bad', partition_by => 'week');
SELECT jsonlake.create_collection('bad', time_zone => 'Mars/Olympus');
SELECT jsonlake.create_collection('bad', date_format => 'YYYY-MM-DD');
SELECT jsonlake.create_collection('bad', '$.day', date_format => 'HH24');
SELECT jsonlake.create_collection('bad', '$.days ? (@ > 1)');
SELECT jsonlake.create_collection('bad', cluster_by => '{NULL}');
SELECT to_regclass('bad') IS NULL;

-- The search path finds another table under this name.
SELECT jsonlake.create_collection('pg_am');

-- An ordinary role owns a collection, and another needs only INSERT to add a day.
CREATE ROLE regress_owner;
CREATE ROLE regress_writer;
GRANT USAGE ON SCHEMA options TO PUBLIC;
GRANT CREATE ON SCHEMA options TO regress_owner;
SET ROLE regress_owner;
SELECT jsonlake.create_collection('owned', '$.day');
GRANT INSERT ON owned TO regress_writer;
SET ROLE regress_writer;
INSERT INTO owned (data) VALUES ('{"day": "2024-01-01"}');
INSERT INTO tokyo (data) VALUES ('{"at": "2030-01-01"}');
SELECT count(*) FROM jsonlake.partitions;
SET jsonlake.max_new_partitions = 5000;
RESET ROLE;
SELECT relowner::regrole, to_regclass('tokyo_20300101') IS NULL FROM pg_class WHERE relname = 'owned_20240101';

-- Default privileges reach new partitions, which must not become a way around the collection's policies.
ALTER DEFAULT PRIVILEGES FOR ROLE regress_owner GRANT SELECT ON TABLES TO regress_writer;
GRANT SELECT ON owned TO regress_writer;
ALTER TABLE owned ENABLE ROW LEVEL SECURITY;
INSERT INTO owned (data) VALUES ('{"day": "2024-01-02"}');
SET ROLE regress_writer;
SELECT count(*) FROM owned_20240102;
RESET ROLE;

SET jsonlake.max_new_partitions = 2;
INSERT INTO owned (data) SELECT jsonb_build_object('day', date '2025-01-01' + n) FROM generate_series(1, 3) n;

-- New days take the collection's replica identity, whether a worker makes them or the writer does.
SELECT jsonlake.create_collection('keyless', '$.day', primary_key => false);
CREATE UNIQUE INDEX keyless_identity ON keyless (document_date, _id);
ALTER TABLE keyless REPLICA IDENTITY USING INDEX keyless_identity;
INSERT INTO keyless (data) VALUES ('{"day": "2025-01-01"}');
BEGIN;
LOCK keyless;
INSERT INTO keyless (data) VALUES ('{"day": "2025-01-02"}');
COMMIT;
SELECT indrelid::regclass FROM pg_index
WHERE indisreplident AND indrelid IN (SELECT relid FROM pg_partition_tree('keyless')) ORDER BY indrelid::regclass::text;

DROP SCHEMA options CASCADE;
DROP OWNED BY regress_owner;
DROP ROLE regress_owner, regress_writer;
