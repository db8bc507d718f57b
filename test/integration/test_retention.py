"""drop_days and its archives: whatever happens, each document is in the collection or in the archive."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

from harness.documents import value, wait_until
from operations import MODEL, by_id, day, insert, orders, restored, stored

pytest_plugins = ["operations_fixtures"]


def fill(db, days=3):
    documents = [document for number in range(days) for document in orders(day(number), 60)]
    insert(db, documents)
    return by_id(documents)


def drop(db, before, archive=None, patience="1 minute", table="orders"):
    statement = "SELECT day FROM jsonlake.drop_days(%s, %s, %s, patience => %s)"
    return [date for (date,) in db.execute(statement, (table, day(before), archive and str(archive), patience))]


def test_days_go_with_their_view_rows_and_load_back(owner, folder):
    documents = fill(owner, 4)
    assert drop(owner, 1) == [day(0)]
    assert drop(owner, 3, folder) == [day(1), day(2)]
    assert drop(owner, 3, folder) == []
    assert stored(owner) == documents[180:]
    assert value(owner, "SELECT array_agg(DISTINCT document_date) FROM stored_lines") == [day(3)]
    assert restored(owner, folder) == documents[60:180]


def test_only_whole_months_go_and_generated_ids_and_days_come_back(owner, folder):
    owner.execute("""
        SELECT jsonlake.create_collection('monthly', partition_by => 'month'), jsonlake.create_collection('copy');
        INSERT INTO monthly (document_date, data)
        SELECT date '2024-01-30' + n % 4, jsonb_build_object('n', n * 1.10) FROM generate_series(1, 100) n;
        CREATE TABLE january AS SELECT * FROM monthly WHERE document_date < '2024-02-01';
        ALTER TABLE monthly RENAME data TO body""")
    assert drop(owner, 30, folder, table="monthly") == []
    assert drop(owner, 40, folder, table="monthly") == [day(0)]
    owner.execute(f"CALL jsonlake.backfill('copy', '{folder}/date=${{date}}/*', '2024-01-30', '2024-01-31')")
    as_text = "SELECT _id, document_date, data::text FROM {} ORDER BY 1"
    assert owner.execute(as_text.format("copy")).fetchall() == owner.execute(as_text.format("january")).fetchall()
    assert value(owner, "SELECT count(*) FROM monthly") == 50


def test_late_documents_join_the_archive_and_a_restored_day_does_not_double_it(owner, folder):
    documents = fill(owner, 1)
    drop(owner, 1, folder)
    insert(owner, late := orders(day(0), 3, "late"))
    drop(owner, 1, folder)
    assert restored(owner, folder) == by_id(documents + late)

    owner.execute("SELECT jsonlake.load('orders', %s)", (f"{folder}/*/*",))
    insert(owner, later := orders(day(0), 2, "later"))
    drop(owner, 1, folder)
    assert restored(owner, folder) == by_id(documents + late + later)


def test_the_later_version_of_a_document_loads_back(owner, folder):
    fill(owner, 1)
    load = "SELECT jsonlake.load('orders', %s, on_duplicate => 'replace', force => true)"
    for change in ("data", "data || '{\"v\": 1}'", "data || '{\"v\": 2}'"):
        drop(owner, 1, folder)
        owner.execute(load, (f"{folder}/*/*",))
        owner.execute(f"UPDATE orders SET data = {change}")
    documents = stored(owner)
    drop(owner, 1, folder)
    owner.execute(load, (f"{folder}/*/*",))
    assert stored(owner) == documents


def test_another_start_of_the_server_neither_doubles_nor_shrinks_an_archive(make_cluster, folder):
    """A rollback and a restart leave the server as a copy would be that was taken before the drop."""
    cluster = make_cluster()
    with cluster.create_database("lake") as db:
        db.execute(MODEL)
        documents = fill(db, 2)
        drop(db, 1, folder)
        insert(db, late := orders(day(0), 2, "late"))
        with db.transaction(force_rollback=True):
            drop(db, 2, folder)
    cluster.restart()
    with cluster.connect("lake") as db:
        db.execute("DELETE FROM orders WHERE document_date = %s", (day(1),))
        insert(db, other := orders(day(1), 1, "other"))
        drop(db, 2, folder)
        assert restored(db, folder) == by_id(documents + late + other)


@pytest.mark.parametrize("archives", [False, True])
def test_a_day_that_is_detached_meanwhile_stays(db, connect, owner, folder, archives):
    documents = fill(owner, 1)
    keeper = connect(autocommit=False)
    keeper.execute("ALTER TABLE orders DETACH PARTITION orders_20240101")
    pid = owner.info.backend_pid
    with ThreadPoolExecutor() as pool:
        dropping = pool.submit(drop, owner, 1, folder if archives else None, "5 minutes")
        wait_until(db, f"wait_event IN ('PgSleep', 'relation') FROM pg_stat_activity WHERE pid = {pid}")
        keeper.commit()
    assert dropping.exception() or dropping.result() == []
    assert stored(db, "orders_20240101") == documents


def test_a_day_that_is_being_detached_concurrently_stays(db, connect, owner, folder):
    owner.execute("DROP TABLE stored_lines")
    documents = fill(owner, 1)
    report = connect(autocommit=False)
    report.execute("SELECT count(*) FROM orders")
    keeper = connect()
    with ThreadPoolExecutor() as pool:
        dropping = pool.submit(drop, owner, 1, None, "5 minutes")
        wait_until(db, f"wait_event = 'PgSleep' FROM pg_stat_activity WHERE pid = {owner.info.backend_pid}")
        pool.submit(keeper.execute, "ALTER TABLE orders DETACH PARTITION orders_20240101 CONCURRENTLY")
        wait_until(db, "EXISTS (SELECT FROM pg_inherits WHERE inhdetachpending)")
        report.commit()
    assert isinstance(dropping.exception(), errors.ObjectNotInPrerequisiteState)
    assert stored(db, "orders_20240101") == documents


def test_a_write_between_archive_and_drop_is_not_lost(db, connect, owner, folder):
    documents = fill(owner, 1)
    report = connect(autocommit=False)
    report.execute("SELECT count(*) FROM orders")
    with ThreadPoolExecutor() as pool:
        dropping = pool.submit(drop, owner, 1, folder, "5 minutes")
        wait_until(db, f"wait_event = 'PgSleep' FROM pg_stat_activity WHERE pid = {owner.info.backend_pid}")
        assert restored(db, folder) == documents
        db.execute("DELETE FROM orders WHERE _id = %s", (documents.pop()["_id"],))
        insert(db, late := orders(day(0), 1, "late"))
    assert isinstance(dropping.exception(), errors.LockNotAvailable)

    report.commit()
    drop(owner, 1, folder)
    assert restored(owner, folder) == by_id(documents + late)


def test_an_open_write_is_waited_for_and_archived(db, connect, owner, folder):
    documents = fill(owner, 1)
    writer = connect(autocommit=False)
    insert(writer, late := orders(day(0), 1, "late"))
    with ThreadPoolExecutor() as pool:
        dropping = pool.submit(drop, owner, 1, folder, "5 minutes")
        wait_until(db, f"pg_blocking_pids({owner.info.backend_pid}) <> '{{}}'")
        writer.commit()
    assert dropping.result() == [day(0)]
    assert restored(owner, folder) == by_id(documents + late)


@pytest.mark.parametrize("table", ["orders", "stored_lines"])
def test_queries_do_not_queue_behind_a_drop(db, connect, owner, table):
    fill(owner)
    report = connect(autocommit=False)
    report.execute(f"SELECT count(*) FROM {table}")
    db.execute("SET lock_timeout = 1")
    with ThreadPoolExecutor() as pool:
        dropping = pool.submit(drop, owner, 1, None, "5 minutes")
        wait_until(db, f"wait_event = 'PgSleep' FROM pg_stat_activity WHERE pid = {owner.info.backend_pid}")
        try:
            for _ in range(30):
                assert value(db, "SELECT count(*) FROM pg_sleep(0.01), orders JOIN stored_lines USING (_id)") == 360
        finally:
            report.commit()
    assert dropping.result() == [day(0)]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ("ALTER TABLE orders ADD remark text", errors.FeatureNotSupported, 'lack its column "remark"'),
        (
            "ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
            errors.InsufficientPrivilege,
            "row security hides",
        ),
        ("SET default_transaction_isolation = 'repeatable read'", errors.FeatureNotSupported, "READ COMMITTED"),
        (
            """INSERT INTO orders (data)
               VALUES (('{"day": "2024-01-01", "deep": ' || repeat('[', 1100) || repeat(']', 1100) || '}')::jsonb)""",
            errors.Error,
            "levels",
        ),
    ],
    ids=["added column", "row security", "old snapshot", "unreadable"],
)
def test_a_day_stays_if_its_archive_would_not_bring_it_back(db, owner, folder, change, error, message):
    fill(owner, 1)
    owner.execute("DROP TABLE stored_lines; " + change)
    with pytest.raises(error, match=message):
        drop(owner, 1, folder)
    assert value(db, "SELECT count(*) FROM orders") >= 60


def test_a_day_stays_if_its_archive_reads_back_differently(db, owner, folder):
    """A store that has lost a document stands behind the function that reads the archive back."""
    documents = fill(owner, 1)
    db.execute("""CREATE OR REPLACE FUNCTION jsonlake.hashes_in_files(files text[], credential text)
                  RETURNS SETOF bigint LANGUAGE sql
                  AS 'SELECT hashtextextended(data::text, 0) FROM jsonlake.read(files[1]) OFFSET 1'""")
    with pytest.raises(errors.DataCorrupted, match="does not read back"):
        drop(owner, 1, folder)
    assert stored(owner) == documents


def test_only_the_owner_drops_days_or_sets_retention(owner, role, folder):
    fill(owner, 1)
    writer = role("writer", "ALL ON orders")
    with pytest.raises(errors.InsufficientPrivilege, match="must be owner"):
        drop(writer, 1)
    with pytest.raises(errors.InsufficientPrivilege, match="must be owner"):
        writer.execute("SELECT jsonlake.set_retention('orders', '1 day')")
    for connection, runs_as in ((writer, "jsonlake.acting_role()"), (owner, "'postgres'")):
        with pytest.raises(errors.InsufficientPrivilege, match="row-level security"):
            connection.execute(
                f"INSERT INTO jsonlake.retention_policies VALUES ('orders', '1 day', NULL, NULL, {runs_as})"
            )
    with pytest.raises(errors.InvalidParameterValue, match="at least one day"):
        owner.execute("SELECT jsonlake.set_retention('orders', '90')")
    with pytest.raises(errors.InsufficientPrivilege):
        owner.execute("SELECT jsonlake.set_retention('orders', '90 days', 's3://no-server-for-this/')")
    with pytest.raises(errors.CheckViolation):
        owner.execute("SELECT jsonlake.set_retention('orders', '5000 years')")
    owner.execute(f"SELECT jsonlake.set_retention(jsonlake.create_collection('other'), '1 day', '{folder}')")
    with pytest.raises(errors.UniqueViolation, match="its_own_archive"):
        owner.execute(f"SELECT jsonlake.set_retention('orders', '1 day', '{folder}/')")
    with pytest.raises(errors.UniqueViolation, match="archive of another collection"):
        owner.execute(f"SELECT jsonlake.drop_days('orders', current_date, '{folder}/')")
    with pytest.raises(errors.WrongObjectType):
        drop(owner, 1, table="stored_lines")
