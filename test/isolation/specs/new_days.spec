# Making a day's partition holds up neither readers nor other writers, and waits for neither.

setup {
    SELECT jsonlake.create_collection('c', '$.day');
    CREATE VIEW ids AS SELECT _id, document_date FROM c;
    SELECT jsonlake.materialize('ids', 'stored');
    INSERT INTO c (data) VALUES (jsonb_build_object('_id', 'old', 'day', '2024-01-01'));
}
teardown {
    SET client_min_messages = warning;
    DROP TABLE c CASCADE;
}

session reader
setup { BEGIN; }
step read { SELECT ARRAY(SELECT _id FROM c ORDER BY 1) AS c, ARRAY(SELECT _id FROM stored ORDER BY 1) AS stored; }
teardown { COMMIT; }

session a
setup { BEGIN; }
step a_lock { LOCK c IN SHARE UPDATE EXCLUSIVE MODE; }
step a_add { INSERT INTO c (data) VALUES (jsonb_build_object('_id', 'a', 'day', '2024-01-02')); }
step a_commit { COMMIT; }
step a_abort { ROLLBACK; }

session b
step b_same_day { INSERT INTO c (data) VALUES (jsonb_build_object('_id', 'b', 'day', '2024-01-02')); }
step b_other_day { INSERT INTO c (data) VALUES (jsonb_build_object('_id', 'c', 'day', '2024-01-03')); }
step b_old_day { INSERT INTO c (data) VALUES (jsonb_build_object('_id', 'd', 'day', '2024-01-01')); }

permutation read a_add read b_same_day b_other_day read a_commit read
permutation read a_add b_same_day a_abort read

# With its own lock in a worker's way, the writer makes the partition itself.
permutation read a_lock a_add read b_old_day a_commit read
