"""Materialized views of each mode through dumps, crashes, prepared transactions and crowds of writers."""

import random
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import documents
from harness.documents import insert, problems, value

MODES = ["statement", "commit", "demand"]


def create(db, settings=""):
    documents.create(db, days=3, settings=settings)
    db.execute("""CREATE VIEW lines AS SELECT _id, document_date, price
                  FROM docs, jsonlake.json_table(data, '$.lines[*]') AS t(price numeric)""")
    insert(db, range(600))
    for mode in MODES:
        db.execute(f"SELECT jsonlake.materialize('lines', 'on_{mode}', 'on {mode}')")


def change(db):
    """One day stays as it is, and one is new."""
    db.execute("""DELETE FROM docs WHERE _id = 'id0';
                  UPDATE docs SET data = data || '{"lines": [{"price": -1}]}' WHERE _id = 'id1';
                  INSERT INTO docs (data) VALUES ('{"_id": "new", "day": "2025-01-01", "lines": [{}]}')""")


def rows(db, table):
    return db.execute(f"SELECT * FROM {table} ORDER BY 1, 2, 3").fetchall()


def assert_fresh_once_refreshed(db):
    assert problems(db) == []
    assert db.execute("SELECT name::text FROM jsonlake.materialized_views WHERE stale").fetchall() == [("on_demand",)]
    db.execute("SELECT jsonlake.refresh('on_demand')")
    assert not value(db, "SELECT bool_or(stale) FROM jsonlake.materialized_views")
    for mode in MODES:
        assert rows(db, f"on_{mode}") == rows(db, "lines"), mode


@pytest.fixture
def restored(cluster, db):
    name = f"{db.info.dbname}_restored"
    db.execute(f"CREATE DATABASE {name}")
    with cluster.connect(name) as connection:
        yield connection
    cluster.drop_database(name)


@pytest.mark.parametrize(
    "passes",
    [[[]], [["--jobs=3"]], [["--schema-only"], ["--data-only"]], [["--schema=public"]]],
    ids=["whole", "parallel", "data_last", "without_pending_changes"],
)
def test_restore_with_pending_changes(cluster, db, folder, restored, passes):
    create(db)
    change(db)
    cluster.run("pg_dump", "--format=custom", "--file", folder / "dump", db.info.dbname)
    if passes == [["--schema=public"]]:
        restored.execute("CREATE EXTENSION jsonlake")
    for options in passes:
        cluster.run("pg_restore", "--exit-on-error", "--dbname", restored.info.dbname, *options, folder / "dump")

    if passes == [[]]:
        state = "SELECT name::text, refresh_mode, stale_days, last_refresh FROM jsonlake.materialized_views ORDER BY 1"
        assert restored.execute(state).fetchall() == db.execute(state).fetchall()
        assert rows(restored, "on_demand") == rows(db, "on_demand")
    # Its id is on record, and those of the day's earlier changes are not.
    restored.execute("DELETE FROM docs WHERE _id = 'id3'")
    assert_fresh_once_refreshed(restored)


def test_prepared_transactions_and_pending_changes_survive_a_crash(make_cluster):
    cluster = make_cluster({"max_prepared_transactions": "2"})
    with cluster.create_database("lake") as db:
        create(db)
        db.execute("BEGIN; DELETE FROM docs WHERE _id = 'id5'; PREPARE TRANSACTION 'undone'")
        db.execute("BEGIN")
        change(db)
        db.execute("PREPARE TRANSACTION 'done'")
        db.execute("DELETE FROM docs WHERE _id = 'id8'")
    cluster.restart("immediate")
    with cluster.connect("lake") as db:
        assert_fresh_once_refreshed(db)
        db.execute("COMMIT PREPARED 'done'")
        db.execute("ROLLBACK PREPARED 'undone'")
        db.execute("DELETE FROM docs WHERE _id IN ('id1', 'id11')")
        assert_fresh_once_refreshed(db)


def test_a_backlog_larger_than_work_mem_outlasts_savepoints(db):
    create(db)
    db.execute("SET work_mem = '64kB'; BEGIN; SAVEPOINT first")
    insert(db, range(1000, 9000))
    db.execute("ROLLBACK TO first")
    insert(db, range(5000, 13000))
    db.execute("COMMIT")
    assert_fresh_once_refreshed(db)


def test_writers_of_documents_that_share_ids_and_rows(db, connect):
    create(db, "primary_key => false")
    db.execute("""UPDATE docs SET data = data || '{"_id": "same", "lines": [{"price": 0}]}'
                  WHERE (data -> 'n')::integer < 12""")

    def write(number):
        connection = connect()
        generator = random.Random(number)
        for _ in range(25):
            lines = ", ".join(f'{{"price": {generator.randrange(2)}}}' for _ in range(generator.randrange(3)))
            try:
                connection.execute(f"""UPDATE docs SET data = data || '{{"lines": [{lines}]}}'
                                       WHERE _id = 'same' AND data -> 'n' = '{3 * number}'""")
            except psycopg.errors.DeadlockDetected:
                continue
            if number == 0:
                connection.execute("SELECT jsonlake.refresh('on_demand')")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    change(db)
    assert_fresh_once_refreshed(db)


def set_price(price):
    return f"""UPDATE docs SET data = data || '{{"lines": [{{"price": {price}}}]}}' WHERE _id = 'id1'"""


def refresh(mode, complete=False):
    return f"SELECT jsonlake.refresh('on_{mode}', {complete})"


@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
def test_one_snapshot_never_mixes_its_refresh_with_a_later_one(db, connect, level):
    create(db)
    old = connect()
    for mode, meanwhile, own, is_refused in [
        ("statement", [refresh("statement", True)], set_price(2), True),
        ("statement", [refresh("statement", True)], "DELETE FROM docs WHERE _id = 'id1'", True),
        ("statement", [set_price(3)], refresh("statement", True), True),
        ("commit", [refresh("commit", True)], f"{set_price(4)}; {refresh('commit')}", True),
        ("demand", [refresh("demand")], refresh("demand"), True),
        ("demand", [set_price(5), refresh("demand"), set_price(6)], refresh("demand"), True),
        ("statement", ["DELETE FROM docs WHERE _id = 'id4'"], f"{set_price(7)}; {set_price(8)}", False),
        ("statement", [], f"{set_price(9)}; {refresh('statement', True)}; {refresh('statement', True)}", False),
        ("demand", [], f"{refresh('demand')}; {set_price(10)}; {refresh('demand')}", False),
    ]:
        old.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT")
        for statement in meanwhile:
            db.execute(statement)
        if is_refused:
            with pytest.raises(psycopg.errors.SerializationFailure, match="concurrent refresh"):
                old.execute(own)
        else:
            old.execute(own)
            assert rows(old, f"on_{mode}") == rows(old, "lines"), own
        old.execute("COMMIT")
    change(db)
    assert_fresh_once_refreshed(db)


def test_the_limit_on_new_partitions_is_not_for_views(db):
    documents.create(db, days=40)
    insert(db, range(80))
    db.execute("SET jsonlake.max_new_partitions = 0")
    db.execute(documents.MATERIALIZED_VIEW)
    assert value(db, "SELECT count(*) FROM stored_lines") == 160
    assert problems(db) == []
