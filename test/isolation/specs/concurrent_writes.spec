# Two writers of one shredded document, whose materialized view must follow the winner.

setup {
    SELECT jsonlake.create_collection('c', '$.day');
    INSERT INTO c (data) SELECT jsonb_build_object('_id', n, 'day', '2024-01-01', 'n', 0) FROM generate_series(1, 60) n;
    CREATE VIEW counters AS SELECT _id, document_date, data -> 'n' AS n FROM c;
    SELECT jsonlake.materialize('counters', 'stored');
}
teardown {
    SET client_min_messages = warning;
    DROP TABLE c CASCADE;
}

session a
setup { BEGIN; }
step a_update { UPDATE c SET data = data || jsonb_build_object('n', 1) WHERE _id = '1'; }
step a_delete { DELETE FROM c WHERE _id = '1'; }
step a_commit { COMMIT; }

session b
step b_update { UPDATE c SET data = data || jsonb_build_object('n', (data -> 'n')::integer + 10) WHERE _id = '1'; }
step b_move { UPDATE c SET data = data || jsonb_build_object('day', '2024-01-02') WHERE _id = '1'; }
step b_upsert {
    INSERT INTO c (data) VALUES (jsonb_build_object('_id', 1, 'day', '2024-01-01', 'n', 5))
    ON CONFLICT (document_date, _id) DO UPDATE SET data = excluded.data;
}
step b_refresh { SELECT jsonlake.refresh('stored', complete => true); }
step b_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM stored; }
step b_commit { COMMIT; }
step show { SELECT * FROM counters WHERE _id = '1' UNION ALL SELECT * FROM stored WHERE _id = '1'; }

permutation a_update b_update a_commit show
permutation a_update b_move a_commit show
permutation a_update b_upsert a_commit show
permutation a_delete b_upsert a_commit show
permutation a_update b_refresh a_commit show
permutation b_snapshot a_update a_commit show b_refresh b_commit show
