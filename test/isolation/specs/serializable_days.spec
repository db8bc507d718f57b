# Write skew over days that had no partition when they were read.

setup {
    SELECT jsonlake.create_collection('c', '$.day');
    CREATE VIEW ids AS SELECT _id, document_date FROM c;
    SELECT jsonlake.materialize('ids', 'stored');
}
teardown {
    SET client_min_messages = warning;
    DROP TABLE c CASCADE;
}

session a
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_read { SELECT count(*) FROM c WHERE document_date = '2024-01-02'; }
step a_read_view { SELECT count(*) FROM stored WHERE document_date = '2024-01-02'; }
step a_add { INSERT INTO c (data) VALUES (jsonb_build_object('day', '2024-01-01')); }
step a_commit { COMMIT; }

session b
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_read { SELECT count(*) FROM c WHERE document_date = '2024-01-01'; }
step b_add { INSERT INTO c (data) VALUES (jsonb_build_object('day', '2024-01-02')); }
step b_commit { COMMIT; }

session other
step make_days { INSERT INTO c (data) VALUES (jsonb_build_object('day', '2024-01-01')), (jsonb_build_object('day', '2024-01-02')); }

permutation a_read b_read a_add b_add a_commit b_commit
permutation a_read_view b_read a_add b_add a_commit b_commit
permutation a_read b_read make_days a_add b_add a_commit b_commit

# Writers that read nothing do not conflict.
permutation a_add b_add a_commit b_commit
