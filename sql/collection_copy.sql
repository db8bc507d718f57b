\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET DateStyle = ISO;
SET client_min_messages = warning;
CREATE SCHEMA copying;
SET search_path = copying;
SELECT jsonlake.create_collection('c', '$.day');

COPY c (data) FROM stdin;
{"_id": "a", "day": "2024-01-01"}
{"_id": "b", "day": "2024-01-02"}
\.
\echo :ROW_COUNT
COPY c FROM stdin (FORMAT csv, HEADER match, DELIMITER ';', NULL 'none');
_id;document_date;data
c;2024-01-03;"{""day"": ""2024-01-03""}"
none;none;"{""_id"": ""d"", ""day"": ""2024-01-01""}"
\.
SELECT * FROM c ORDER BY _id;
SELECT sum(documents), sum(inline_documents) FROM jsonlake.partitions;

\getenv folder PG_ABS_BUILDDIR
\set file :folder /collection.copy
COPY (TABLE c) TO :'file' (FORMAT binary);
TRUNCATE c;
COPY c FROM :'file' (FORMAT binary);
SELECT count(*) FROM c;

-- A bad line is named, and nothing stays.
\set SHOW_CONTEXT errors
COPY c (data) FROM stdin;
{"_id": "e", "day": "2024-01-01"}
{"_id": "f", "day": "soon"}
\.
\set SHOW_CONTEXT never
COPY c FROM :'file' (FORMAT binary);
COPY c (missing) FROM :'file';
COPY c FROM :'file' (FREEZE);
BEGIN READ ONLY;
COPY c FROM :'file' (FORMAT binary);
ROLLBACK;
SELECT count(*) FROM c;

-- A filter sees the row as it will be stored, and a row that it drops needs no date.
TRUNCATE c;
COPY c (data) FROM stdin WHERE data ? 'day';
{"_id": "a", "day": "2024-01-01"}
{"_id": "undated"}
\.
COPY c (data) FROM stdin WHERE document_date > '2024-01-01' AND _id <> 'c';
{"_id": "early", "day": "2024-01-01"}
{"_id": "b", "day": "2024-01-02"}
{"_id": "c", "day": "2024-01-02"}
\.
SELECT _id FROM c ORDER BY _id;

-- Each default is computed once.
TRUNCATE c;
ALTER TABLE c ADD line serial, ADD kept serial, ADD size integer GENERATED ALWAYS AS (length(data ->> '_id')) STORED;
COPY c (data) FROM stdin WHERE line <> 2;
{"_id": "a", "day": "2024-01-01"}
{"_id": "bb", "day": "2024-01-01"}
{"_id": "ccc", "day": "2024-01-01"}
\.
SELECT _id, line, kept, size FROM c ORDER BY _id;
COPY c (data) FROM :'file' WHERE size > 1;
COPY c (data) FROM :'file' WHERE ctid <> '(0,1)';
ALTER TABLE c DROP line, DROP kept, DROP size;

-- Privileges on files, tables and columns, and policies.
CREATE ROLE regress_copier;
GRANT USAGE ON SCHEMA copying TO regress_copier;
SET ROLE regress_copier;
\set VERBOSITY sqlstate
COPY c (data) FROM :'file';
\set VERBOSITY default
\copy c (data) FROM '/dev/null'
RESET ROLE;
GRANT INSERT (data) ON c TO regress_copier;
ALTER TABLE c ENABLE ROW LEVEL SECURITY;
CREATE POLICY open_only ON c WITH CHECK (data ? 'open');
SET ROLE regress_copier;
\copy c FROM '/dev/null'
COPY c (data) FROM stdin WHERE document_date > '2024-01-01';
{"_id": "open", "day": "2024-02-01", "open": true}
\.
COPY c (data) FROM stdin;
{"_id": "closed", "day": "2024-02-01"}
\.
RESET ROLE;
SELECT _id FROM c WHERE document_date = '2024-02-01';

-- A rule's action would need the rows a second time.
CREATE RULE noted AS ON INSERT TO c DO ALSO NOTIFY inserted;
\copy c FROM '/dev/null'
ALTER TABLE c DISABLE RULE noted;
\copy c FROM '/dev/null'

DROP SCHEMA copying CASCADE;
DROP ROLE regress_copier;
