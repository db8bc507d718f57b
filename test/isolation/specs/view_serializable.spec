# Refreshes do not make SERIALIZABLE writers of different documents conflict.

setup {
    SELECT jsonlake.create_collection('c', '$.day');
    INSERT INTO c (data) SELECT jsonb_build_object('_id', n, 'day', '2024-01-01', 'n', 0) FROM generate_series(1, 2000) n;
    CREATE VIEW counters AS SELECT _id, document_date, data -> 'n' AS n FROM c;
    SELECT count(jsonlake.materialize('counters', mode, 'on ' || mode)) FROM unnest(ARRAY['statement', 'commit', 'demand']) mode;
}
teardown {
    SET client_min_messages = warning;
    DROP TABLE c CASCADE;
}

session a
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_add { INSERT INTO c (data) SELECT jsonb_build_object('_id', 'a' || n, 'day', '2024-01-01') FROM generate_series(1, 2) n; }
step a_update { UPDATE c SET data = data || jsonb_build_object('n', 1) WHERE document_date = '2024-01-01' AND _id = '1'; }
step a_commit { COMMIT; }

session b
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_add { INSERT INTO c (data) SELECT jsonb_build_object('_id', 'b' || n, 'day', '2024-01-01') FROM generate_series(1, 2) n; }
step b_update { UPDATE c SET data = data || jsonb_build_object('n', 2) WHERE document_date = '2024-01-01' AND _id = '500'; }
step b_commit { COMMIT; }

permutation a_add b_add a_commit b_commit
permutation a_update b_update a_commit b_commit
