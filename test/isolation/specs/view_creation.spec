# A materialized view that is made while others write misses nothing, in any mode.

setup {
    SELECT jsonlake.create_collection('c', '$.day');
    INSERT INTO c (data) SELECT jsonb_build_object('_id', n, 'day', '2024-01-01') FROM generate_series(1, 2) n;
    CREATE VIEW ids AS SELECT _id, document_date FROM c;
}
teardown {
    SET client_min_messages = warning;
    DROP TABLE c CASCADE;
}

session writer
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM pg_class WHERE false; }
step add { INSERT INTO c (data) VALUES (jsonb_build_object('_id', 3, 'day', '2024-01-02')); }
step delete_directly { DELETE FROM c_20240101 WHERE _id = '1'; }
step truncate_stored { TRUNCATE ONLY statement_20240101; }
step restore_stored { INSERT INTO statement_20240101 TABLE ids; }
step writer_commit { COMMIT; }

session maker
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM pg_class WHERE false; }
step make {
    SELECT count(jsonlake.materialize('ids', mode, 'on ' || mode)) FROM unnest(ARRAY['statement', 'commit', 'demand']) mode;
}
step maker_commit { COMMIT; }
step drop { BEGIN; DROP TABLE statement, commit, demand; }
step undefine { DROP TRIGGER jsonlake_materialized ON statement; TRUNCATE statement; COMMIT; }
step define {
    BEGIN;
    CREATE TRIGGER jsonlake_materialized BEFORE TRUNCATE ON statement
    WHEN (jsonlake.materializes('ids', 'c', 'on statement', 'UTC', 'ISO')) EXECUTE FUNCTION jsonlake.refuse_write();
}
step show {
    SELECT jsonlake.refresh('demand');
    SELECT ARRAY(SELECT _id FROM statement ORDER BY 1) AS statement, ARRAY(SELECT _id FROM commit ORDER BY 1) AS commit,
           ARRAY(SELECT _id FROM demand ORDER BY 1) AS demand;
}

permutation add make writer_commit maker_commit show
permutation delete_directly make writer_commit maker_commit show
permutation make add maker_commit writer_commit show
permutation make delete_directly maker_commit writer_commit show

# A writer outlives the views that it set out to refresh.
permutation make maker_commit drop delete_directly maker_commit writer_commit

# A parallel restore brings the definition and the rows in either order.
permutation make undefine define truncate_stored maker_commit writer_commit show
permutation make undefine restore_stored define writer_commit maker_commit show
