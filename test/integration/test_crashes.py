"""A backend is killed in the middle of its work, and recovery leaves exactly what was committed."""

import contextlib
import itertools
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import documents
from harness.documents import problems, value

BATCH = 1500
BATCHES = 4

DIFFERENCES = """
SELECT count(*) FROM docs FULL JOIN twin USING (_id) WHERE docs.data::text IS DISTINCT FROM twin.data::text
"""

CHECK_INDEXES = """
SELECT bt_index_check(relid, heapallindexed => true) FROM pg_partition_tree('docs_pkey') WHERE isleaf
"""


def on_both(statement):
    return [statement.replace("TARGET", table) for table in ("docs", "twin")]


def replacing(batch, writing):
    """Statements that delete a batch of documents, and write it again."""
    numbers = f"generate_series({batch * BATCH}, {(batch + 1) * BATCH - 1}) n"
    return [
        *on_both(f"DELETE FROM TARGET WHERE _id IN (SELECT 'id' || n FROM {numbers})"),
        writing or f"INSERT INTO docs (data) SELECT document(n) FROM {numbers}",
        f"INSERT INTO twin SELECT 'id' || n, document(n) FROM {numbers}",
    ]


def transaction_of(kind, folder, chance):
    """The statements of a transaction that does the same to the collection and to its twin, a heap table."""
    batch = chance.randrange(BATCHES)
    path = folder / f"{batch}.json"
    marking = f"UPDATE TARGET SET data = data || '{{\"mark\": {chance.random()}}}' WHERE _id LIKE "
    return {
        "load": replacing(batch, f"SELECT jsonlake.load('docs', '{path}', force => true)"),
        "copy": replacing(batch, f"COPY docs (data) FROM '{path}'"),
        "insert": replacing(batch, None),
        "update": on_both(f"{marking} '%{chance.randrange(10)}'"),
        "small": on_both(f"{marking} 'id{chance.randrange(BATCH)}'"),
        "compact": on_both(f"{marking} '%{chance.randrange(10, 100)}'"),
    }[kind]


def work_until_killed(db, kind, folder, chance):
    """Returns the number of the last transaction whose commit was acknowledged."""
    acknowledged = 0
    with contextlib.suppress(psycopg.OperationalError):
        for number in itertools.count(1):
            statements = [*transaction_of(kind, folder, chance), f"UPDATE progress SET committed = {number}"]
            db.execute(";".join(statements))
            acknowledged = number
            if kind == "compact":
                db.execute("SELECT jsonlake.compact('docs')")
    return acknowledged


def connect_after_recovery(cluster, bystander):
    # Until the bystander has lost its connection, the server may not have noticed the kill.
    with pytest.raises(psycopg.OperationalError):
        bystander.execute("SELECT pg_sleep(300)")
    deadline = time.monotonic() + 300
    while True:
        try:
            return cluster.connect("lake")
        except psycopg.OperationalError:
            assert time.monotonic() < deadline, cluster.log_tail()
            time.sleep(0.05)


@pytest.mark.parametrize("rounds", [1, pytest.param(9, marks=pytest.mark.long)])
def test_kills_lose_nothing(make_cluster, folder, rounds):
    cluster = make_cluster({"shared_buffers": "4MB", "jsonlake.load_memory": "1MB"})
    db = cluster.create_database("lake")
    documents.create(db, days=3, materialized=True)
    db.execute("CREATE TABLE twin (_id text PRIMARY KEY, data jsonb); CREATE TABLE progress AS SELECT 0 AS committed")
    db.execute("CREATE EXTENSION amcheck")
    for batch in range(BATCHES):
        numbers = f"generate_series({batch * BATCH}, {(batch + 1) * BATCH - 1}) n"
        db.execute(f"COPY (SELECT document(n) FROM {numbers}) TO '{folder}/{batch}.json'")
        db.execute(";".join(replacing(batch, None)))

    chance = random.Random(rounds)
    for kind in ["load", "copy", "insert", "update", "small", "compact"] * rounds:
        db.execute("UPDATE progress SET committed = 0")
        with contextlib.closing(cluster.connect("lake")) as victim, ThreadPoolExecutor() as pool:
            pid = victim.info.backend_pid
            work = pool.submit(work_until_killed, victim, kind, folder, random.Random(chance.random()))
            time.sleep(chance.uniform(0.01, 0.4))
            os.kill(pid, signal.SIGKILL)
            acknowledged = work.result()
        with contextlib.closing(db):
            db = connect_after_recovery(cluster, db)

        # Vacuum removes whatever belongs to a transaction that did not commit.
        db.execute("VACUUM docs")
        assert value(db, "SELECT committed FROM progress") in (acknowledged, acknowledged + 1), kind
        assert value(db, "SELECT count(*) FROM docs") == BATCH * BATCHES, kind
        assert value(db, DIFFERENCES) == 0, kind
        assert problems(db) == [], kind
        db.execute(CHECK_INDEXES)
    db.close()
    assert cluster.log.read_text().count("was terminated by signal") == 6 * rounds
