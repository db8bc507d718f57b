# Refreshes beside readers, writers and one another, where two documents share an id and their rows.

setup {
    SELECT jsonlake.create_collection('c', '$.day', primary_key => false);
    INSERT INTO c (data) SELECT jsonb_build_object('_id', 1, 'day', '2024-01-01', 'copy', n, 'n', 0) FROM generate_series(1, 2) n;
    CREATE VIEW counters AS SELECT _id, document_date, data -> 'n' AS n FROM c;
    SELECT count(jsonlake.materialize('counters', mode, 'on ' || mode)) FROM unnest(ARRAY['statement', 'commit', 'demand']) mode;
}
teardown {
    SET client_min_messages = warning;
    DROP TABLE c CASCADE;
}

session a
setup { BEGIN; }
step a_update { UPDATE c SET data = data || jsonb_build_object('n', 1) WHERE data -> 'copy' = '1'; }
step a_refresh { SELECT jsonlake.refresh('demand'); }
step a_rebuild_demand { SELECT jsonlake.refresh('demand', complete => true); }
step a_rebuild_commit { SELECT jsonlake.refresh('commit', complete => true); }
step a_commit { COMMIT; }

session b
step b_update { UPDATE c SET data = data || jsonb_build_object('n', 2) WHERE data -> 'copy' = '2'; }
step b_add_day { INSERT INTO c (data) VALUES (jsonb_build_object('_id', 2, 'day', '2024-01-02', 'n', 3)); }
step b_refresh { SELECT jsonlake.refresh('demand'); }
step b_compact { SELECT jsonlake.compact('c'); }

session reader
step show {
    SELECT ARRAY(SELECT n FROM statement ORDER BY 1) AS statement, ARRAY(SELECT n FROM commit ORDER BY 1) AS commit,
           ARRAY(SELECT n FROM demand ORDER BY 1) AS demand,
           (SELECT sum(pending_changes) FROM jsonlake.materialized_views) AS pending;
}

# Both writers want the same one of two equal rows.
permutation a_update b_update a_commit b_compact b_refresh show

# A refresh waits for no writer, and leaves its changes for the next one.
permutation a_update b_refresh a_commit show b_refresh show

# It keeps neither readers nor writers waiting, only another refresh.
permutation b_add_day a_refresh show b_update b_refresh a_commit show
permutation b_add_day a_rebuild_demand show b_update a_commit show b_refresh show

# Writers do wait for the rebuilding of a view that they keep fresh.
permutation a_rebuild_commit show b_update a_commit show
