"""Partitions that are made while other sessions are at work, or with no help from the server."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

MODEL = """
    SELECT jsonlake.create_collection('c', '$.day');
    CREATE VIEW ids AS SELECT _id, document_date FROM c;
    SELECT jsonlake.materialize('ids', 'stored')"""
ADD = "INSERT INTO c (data) VALUES (jsonb_build_object('day', date '2024-01-01' + %s))"
COUNTS = "SELECT (SELECT count(*) FROM c), (SELECT count(*) FROM stored)"


def test_racing_writers_neither_fail_nor_deadlock(make_cluster):
    """There are more writers than slots for workers, and each keeps its transaction open until all have written."""
    clients, rounds = 12, 8
    cluster = make_cluster({"max_worker_processes": 8})
    all_written = threading.Barrier(clients)

    def write(client):
        with cluster.connect("race", autocommit=False) as connection:
            try:
                for turn in range(rounds):
                    for day in (client, client + 1):
                        connection.execute(ADD, [turn * 4 + day % 4])
                    all_written.wait(timeout=300)
                    connection.commit()
            except psycopg.Error:
                all_written.abort()
                raise

    with cluster.create_database("race") as db, ThreadPoolExecutor(clients) as pool:
        db.execute(MODEL)
        assert [future.exception() for future in [pool.submit(write, n) for n in range(clients)]] == [None] * clients
        assert db.execute(COUNTS).fetchone() == (2 * clients * rounds,) * 2
        assert db.execute("SELECT partitions FROM jsonlake.collections").fetchone() == (4 * rounds,)


@pytest.mark.parametrize("writer_is_locking", [False, True])
def test_prepared_statement_in_open_transaction_sees_new_days(db, connect, writer_is_locking):
    db.execute(MODEL)
    reader = connect(autocommit=False)
    reader.execute(f"PREPARE counts AS {COUNTS}")
    for days in range(5):
        assert reader.execute("EXECUTE counts").fetchone() == (days, days)
        with db.transaction():
            if writer_is_locking:
                db.execute("LOCK c, stored IN SHARE UPDATE EXCLUSIVE MODE")
            db.execute(ADD, [days])


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM ids",
        "WITH w AS MATERIALIZED (SELECT * FROM c) SELECT count(*) FROM w",
        "SELECT count(*) FROM (SELECT WHERE EXISTS (SELECT FROM c OFFSET 1) UNION ALL SELECT) s",
        "SELECT count(*) FROM inlined()",
    ],
)
def test_cached_plan_sees_a_new_day_wherever_the_collection_stands(db, connect, query):
    db.execute(MODEL)
    db.execute("CREATE FUNCTION inlined() RETURNS SETOF c LANGUAGE sql STABLE AS 'SELECT * FROM c'")
    db.execute(ADD, [0])
    reader = connect(autocommit=False)
    reader.execute(f"PREPARE counts AS {query}")
    assert reader.execute("EXECUTE counts").fetchone() == (1,)
    db.execute(ADD, [1])
    assert reader.execute("EXECUTE counts").fetchone() == (2,)


def test_running_function_sees_new_day(db, connect):
    db.execute(MODEL)
    db.execute("""
        CREATE FUNCTION count_twice() RETURNS bigint[] LANGUAGE plpgsql AS $$
        DECLARE
            counts bigint[];
        BEGIN
            FOR turn IN 1..2 LOOP
                counts := counts || (SELECT count(*) FROM c);
                PERFORM pg_advisory_lock(1);
            END LOOP;
            RETURN counts;
        END $$;
        SELECT pg_advisory_lock(1)""")
    reader = connect()
    pid = reader.info.backend_pid
    with ThreadPoolExecutor(1) as pool:
        counts = pool.submit(reader.execute, "SELECT count_twice()")
        while not counts.done() and not db.execute("SELECT pg_blocking_pids(%s)", [pid]).fetchone()[0]:
            time.sleep(0.001)
        db.execute(ADD, [0])
        db.execute("SELECT pg_advisory_unlock(1)")
        assert counts.result().fetchone() == ([0, 1],)


def test_server_without_workers_or_preloading(make_cluster):
    cluster = make_cluster({"max_worker_processes": 0})
    with cluster.create_database("bare") as db:
        db.execute(MODEL)
        db.execute(
            "INSERT INTO c (data) SELECT jsonb_build_object('_id', n, 'day', date '2024-01-01' + n % 2) "
            "FROM generate_series(1, 100) n"
        )
    cluster.settings["shared_preload_libraries"] = ""
    cluster.restart()

    def in_new_session(statement):
        with cluster.connect("bare") as connection:
            cursor = connection.execute(statement)
            return cursor.fetchone() if cursor.description else None

    assert in_new_session("SELECT sum((data -> '_id')::integer) FROM c") == (5050,)
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="shared_preload_libraries"):
        in_new_session(ADD % 0)

    # What works without the hooks must still reach the materialized view.
    for statement, rows in [
        (
            """INSERT INTO c SELECT n, '2024-01-01', jsonb_build_object('_id', n, 'day', '2024-01-01')
            FROM generate_series(101, 300) n""",
            300,
        ),
        ("DELETE FROM c_20240101 WHERE _id::integer > 290", 290),
        ("TRUNCATE c_20240102", 240),
    ]:
        in_new_session(statement)
        assert in_new_session(COUNTS) == (rows, rows)
    assert in_new_session("SELECT count(*) FROM jsonlake.verify('c')") == (0,)


def test_a_new_owner_gets_the_days_and_the_old_one_keeps_none(db, connect):
    db.execute("""CREATE ROLE leaver LOGIN; CREATE ROLE successor LOGIN; GRANT successor TO leaver;
                  GRANT CREATE ON SCHEMA public TO leaver, successor""")
    connect(user="leaver").execute("""
        SELECT jsonlake.create_collection('owned', '$.day');
        CREATE VIEW ids AS SELECT _id, document_date FROM owned;
        SELECT jsonlake.materialize('ids', 'stored_ids');
        INSERT INTO owned (data) VALUES ('{"day": "2024-09-01"}'), ('{"day": "2024-09-02"}');
        ALTER TABLE owned OWNER TO leaver, OWNER TO successor; ALTER VIEW ids OWNER TO successor;
        ALTER TABLE stored_ids OWNER TO successor""")
    assert db.execute("SELECT relname FROM pg_class WHERE relowner = 'leaver'::regrole").fetchall() == []
    assert connect(user="successor").execute("SELECT * FROM jsonlake.verify('owned')").fetchall() == []
