\getenv source PG_ABS_SRCDIR
\set twins :source /data/twins.sql
\i :twins

SELECT same_as_heap(
    'INSERT INTO docs SELECT * FROM rows(301, 400) RETURNING _id, data -> ''n'', tableoid::regclass',
    'INSERT INTO docs_20240101 SELECT * FROM rows(600, 600) RETURNING _id, xmax',
    'UPDATE docs SET data = data || ''{"seen": true}'' WHERE _id LIKE ''%0'' RETURNING data -> ''n'', md5(data::text)',
    'UPDATE docs SET data = data',
    'DELETE FROM docs WHERE _id LIKE ''%00'' RETURNING _id, md5(data::text)',
    'SELECT _id, md5(data::text) FROM docs WHERE _id LIKE ''%7'' FOR UPDATE',
    'SELECT _id, md5(data::text) FROM docs ORDER BY data LIMIT 3 FOR KEY SHARE',
    'TRUNCATE docs_20240101',
    'INSERT INTO docs SELECT * FROM rows(1, 300) ON CONFLICT DO NOTHING');

-- Rows that move to another day, old or new.
SELECT same_as_heap(
    'UPDATE docs SET document_date = document_date + 2, data = data || jsonb_build_object(''day'', document_date + 2)
     RETURNING tableoid::regclass, md5(data::text)');

-- Upserts and MERGE.
SELECT same_as_heap(
    'INSERT INTO docs AS d SELECT * FROM rows(201, 400)
     ON CONFLICT (document_date, _id) DO UPDATE SET data = excluded.data || jsonb_build_object(''old'', d.data)
     WHERE d.data -> ''lines'' <> ''null'' RETURNING _id, md5(data::text)',
    'INSERT INTO docs SELECT r.* FROM rows(501, 560) r, generate_series(1, 2)
     ON CONFLICT (document_date, _id) DO UPDATE SET data = excluded.data',
    'MERGE INTO docs d USING rows(1, 600) r ON d._id = r._id
     WHEN MATCHED AND d._id LIKE ''%1'' THEN DELETE
     WHEN MATCHED AND d._id LIKE ''%2'' THEN UPDATE SET document_date = ''2024-01-09'', data = d.data || ''{"day": "2024-01-09"}''
     WHEN MATCHED AND d._id LIKE ''%3'' THEN UPDATE SET data = d.data - ''name''
     WHEN NOT MATCHED THEN INSERT VALUES (r.*)');

-- A failed statement is a rolled back subtransaction, between two that stay.
SELECT same_as_heap(
    'INSERT INTO docs SELECT * FROM rows(301, 400)',
    'INSERT INTO docs SELECT * FROM rows(401, 500) UNION ALL SELECT * FROM rows(1, 1)',
    'INSERT INTO docs SELECT * FROM rows(401, 500)');

-- Copies must take the documents along, and not refer to their source.
SELECT same_as_heap(
    'CREATE TABLE copied USING json_collection AS SELECT * FROM docs',
    'WITH gone AS (DELETE FROM docs RETURNING *) INSERT INTO copied SELECT * FROM gone RETURNING _id',
    'TRUNCATE docs',
    'INSERT INTO docs SELECT DISTINCT * FROM copied',
    'DROP TABLE copied');

SELECT same_as_heap(
    $$DO $do$
    DECLARE
        every CURSOR FOR SELECT * FROM docs WHERE _id LIKE '%5' FOR UPDATE;
    BEGIN
        FOR found_row IN every LOOP
            UPDATE docs SET data = data || jsonb_build_object('copy', found_row.data) WHERE CURRENT OF every;
        END LOOP;
    END $do$ $$,
    'SELECT count(*) FROM docs WHERE data -> ''copy'' = data - ''copy''');

-- Triggers see whole documents, and may change them.
CREATE FUNCTION twins.log_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO log VALUES (TG_WHEN || ' ' || TG_OP, OLD.data, NEW.data);
    IF TG_OP = 'DELETE' THEN
        RETURN OLD;
    END IF;
    NEW.data := NEW.data || jsonb_build_object('last', TG_OP);
    RETURN CASE WHEN NEW._id NOT LIKE '%9' THEN NEW END;
END $$;
CREATE FUNCTION twins.log_statement() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO log SELECT 'statement ' || TG_OP, data FROM changed;
    RETURN NULL;
END $$;
SELECT same_as_heap(
    'CREATE TABLE log (event text, old jsonb, new jsonb)',
    'CREATE TRIGGER a BEFORE INSERT OR UPDATE OR DELETE ON docs FOR EACH ROW EXECUTE FUNCTION log_row()',
    'CREATE TRIGGER b AFTER INSERT OR UPDATE OR DELETE ON docs FOR EACH ROW EXECUTE FUNCTION log_row()',
    'CREATE TRIGGER c AFTER INSERT ON docs REFERENCING NEW TABLE changed EXECUTE FUNCTION log_statement()',
    'CREATE TRIGGER d AFTER UPDATE ON docs REFERENCING OLD TABLE changed EXECUTE FUNCTION log_statement()',
    'CREATE TRIGGER e AFTER DELETE ON docs REFERENCING OLD TABLE changed EXECUTE FUNCTION log_statement()',
    'INSERT INTO docs AS d SELECT * FROM rows(251, 350) ON CONFLICT (document_date, _id) DO UPDATE SET data = d.data - ''n''',
    'UPDATE docs SET document_date = ''2024-01-07'', data = data || ''{"day": "2024-01-07"}'' WHERE _id LIKE ''%0''',
    'DELETE FROM docs WHERE _id LIKE ''%1''',
    'SELECT count(*) FROM log',
    'SELECT md5(log::text) FROM log');
SELECT same_as_heap(
    'CREATE TRIGGER a BEFORE UPDATE ON docs FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()',
    'UPDATE docs SET data = data - ''absent'' WHERE _id = ''d1''',
    'UPDATE docs SET data = data - ''name'' WHERE _id = ''d1''');

-- Constraints.
SELECT same_as_heap(
    'ALTER TABLE docs ADD CONSTRAINT small CHECK ((data -> ''n'')::integer < 300)',
    'ALTER TABLE docs ADD CONSTRAINT small CHECK ((data -> ''n'')::integer < 350)',
    'INSERT INTO docs SELECT * FROM rows(301, 400)',
    'ALTER TABLE docs_20240101 ADD CONSTRAINT one_each EXCLUDE USING hash ((data -> ''n'') WITH =)',
    'UPDATE docs SET data = data || ''{"n": 3}'' WHERE _id = ''d6''');

-- Added columns, with and without a rewrite, and dropped ones.
SELECT same_as_heap(
    'ALTER TABLE docs ADD extra jsonb DEFAULT ''[1]'', ADD junk integer',
    'UPDATE docs SET extra = data WHERE _id LIKE ''%1''',
    'ALTER TABLE docs ADD n integer GENERATED ALWAYS AS ((data -> ''n'')::integer) STORED',
    'ALTER TABLE docs DROP junk',
    'INSERT INTO docs SELECT * FROM rows(301, 400)',
    'UPDATE docs SET document_date = ''2024-01-05'', data = data || ''{"day": "2024-01-05", "n": 0}'' WHERE n < 5 RETURNING n, _id',
    'SELECT sum(n), count(DISTINCT extra) FROM docs');

-- Row security.
CREATE ROLE regress_clerk;
SELECT same_as_heap(
    'GRANT ALL ON docs TO regress_clerk',
    'ALTER TABLE docs ENABLE ROW LEVEL SECURITY',
    'CREATE POLICY own ON docs USING (data ->> ''name'' = ''name 1'')',
    'SET LOCAL ROLE regress_clerk',
    'SELECT count(*) FROM docs',
    'UPDATE docs SET data = data - ''n''',
    'UPDATE docs SET data = data - ''name''',
    'INSERT INTO docs SELECT * FROM rows(301, 400)',
    'INSERT INTO docs SELECT * FROM rows(301, 400) WHERE data ->> ''name'' = ''name 1''',
    'SELECT count(*) FROM docs_20240101');
DROP ROLE regress_clerk;

-- Partitions leave, come back, and become heap.
SELECT same_as_heap(
    'ALTER TABLE docs DETACH PARTITION docs_20240102',
    'SELECT _id, md5(data::text) FROM docs_20240102',
    'DELETE FROM docs_20240102 WHERE _id LIKE ''%1''',
    'ALTER TABLE docs ATTACH PARTITION docs_20240102 FOR VALUES FROM (''2024-01-02'') TO (''2024-01-03'')',
    'ALTER TABLE docs_20240101 SET ACCESS METHOD heap',
    'CLUSTER docs_20240103 USING docs_20240103_pkey',
    'INSERT INTO docs SELECT * FROM rows(301, 400)');
:drop_twins;
