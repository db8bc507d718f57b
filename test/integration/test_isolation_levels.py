"""Each pair of concurrent writes ends as it does on a heap table, at every isolation level."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

ROWS = """SELECT n::text, date '2024-01-01', jsonb_build_object('_id', n::text, 'n', 0)
          FROM generate_series(1, 60) n"""
INCREMENT = "d.data || jsonb_build_object('n', (d.data -> 'n')::integer + 1)"
WRITES = [
    f"UPDATE {{}} d SET data = {INCREMENT} WHERE _id = '1' RETURNING data",
    "UPDATE {} SET document_date = '2024-01-02' WHERE _id = '1' RETURNING data",
    "DELETE FROM {} WHERE _id = '1' AND data -> 'n' = '0' RETURNING data",
    "SELECT a.data, b.data FROM {0} a, {0} b WHERE a._id = '1' AND b._id = '2' FOR UPDATE OF a",
    f"""INSERT INTO {{}} AS d {ROWS} WHERE n = 1
        ON CONFLICT (document_date, _id) DO UPDATE SET data = {INCREMENT} RETURNING data""",
    f"""MERGE INTO {{}} d USING ({ROWS} WHERE n = 1) s(id, day, data) ON _id = id
        WHEN MATCHED THEN UPDATE SET data = {INCREMENT} WHEN NOT MATCHED THEN INSERT VALUES (s.*)""",
    # With any of the others, this is write skew.
    f"UPDATE {{0}} d SET data = {INCREMENT} WHERE _id = '3' AND (SELECT count(data) FROM {{0}}) > 0",
]


@pytest.fixture
def twins(db):
    db.execute("""
        SELECT jsonlake.create_collection('collection');
        CREATE TABLE heap (_id text, document_date date, data jsonb, PRIMARY KEY (document_date, _id))
            PARTITION BY RANGE (document_date);
        CREATE TABLE heap_1 PARTITION OF heap FOR VALUES FROM ('2024-01-01') TO ('2024-01-02');
        CREATE TABLE heap_2 PARTITION OF heap FOR VALUES FROM ('2024-01-02') TO ('2024-01-03');
        INSERT INTO collection (document_date, data) VALUES ('2024-01-02', '{}')""")


def outcome(connection, statement):
    try:
        cursor = connection.execute(statement)
    except psycopg.Error as error:
        return error.sqlstate
    return cursor.fetchall() if cursor.description else cursor.statusmessage


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_concurrent_writes_end_as_on_heap(db, connect, twins, level):
    a, b = connect(), connect()
    for connection in (a, b):
        # Which rows SERIALIZABLE locks depends on the plan.
        connection.execute("SET enable_indexscan = off; SET enable_bitmapscan = off")
    b_pid = b.info.backend_pid

    def race(table, first, second):
        db.execute(f"DELETE FROM {table}; INSERT INTO {table} {ROWS}")
        for connection in (a, b):
            connection.execute(f"BEGIN ISOLATION LEVEL {level}")
        results = [outcome(a, first.format(table))]
        waiting = pool.submit(outcome, b, second.format(table))
        while not waiting.done() and not db.execute("SELECT pg_blocking_pids(%s)", [b_pid]).fetchone()[0]:
            time.sleep(0.001)
        results += [waiting.done(), outcome(a, "COMMIT"), waiting.result(), outcome(b, "COMMIT")]
        return results, db.execute(f"SELECT * FROM {table} ORDER BY _id, document_date").fetchall()

    with ThreadPoolExecutor(1) as pool:
        for first, second in itertools.product(WRITES, repeat=2):
            assert race("collection", first, second) == race("heap", first, second), (first, second)
