# A reader waits for one day, as it would for a compaction, while a document moves from another to a new one.

setup {
    SELECT jsonlake.create_collection('c');
    INSERT INTO c (_id, document_date, data)
    VALUES ('stays', '2024-01-01', jsonb_build_object()), ('moves', '2024-01-02', jsonb_build_object());
}
teardown { DROP TABLE c; }

session locker
step lock { BEGIN; LOCK c_20240101; }
step unlock { COMMIT; }

session reader
step prepare { PREPARE ids AS SELECT _id FROM c ORDER BY 1; EXECUTE ids; }
step execute { EXECUTE ids; }
step read { SELECT _id FROM (SELECT * FROM c OFFSET 0) s ORDER BY 1; }

session writer
step move { UPDATE c SET document_date = '2024-01-03' WHERE document_date = '2024-01-02'; }

permutation lock read move unlock
permutation prepare lock execute move unlock
