"""CALL maintain(), and how long jobs, policies and alerts live."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

from harness.documents import value, wait_until
from operations import by_id, day, location, orders, restored, stored, write

pytest_plugins = ["operations_fixtures"]

STATE = ("jobs", "retention_policies", "alerts", "alert_events", "day_profiles", "maintenance_log")


def maintain(db, night, options=""):
    db.execute(f"CALL jsonlake.maintain(as_of => '{day(night)}' {options})")


def log(db):
    return db.execute("DELETE FROM jsonlake.maintenance_log RETURNING task, day, status").fetchall()


def fill(db, days):
    """Few enough to stay inline."""
    documents = [document for number in range(days) for document in orders(day(number), 5)]
    for start in range(0, len(documents), 5):
        db.execute(
            "INSERT INTO orders (data) VALUES (%s), (%s), (%s), (%s), (%s)",
            [json.dumps(document) for document in documents[start : start + 5]],
        )
    return documents


def test_maintenance_retires_compacts_and_prepares(db, owner, folder):
    documents = fill(owner, 5)
    owner.execute("SELECT jsonlake.set_retention('orders', '2 days', %s)", (str(folder),))
    maintain(owner, 4)
    assert log(db) == [
        ("retire", day(0), "done"),
        ("retire", day(1), "done"),
        ("compact", day(2), "done"),
        ("compact", day(3), "done"),
        ("partition", day(5), "done"),
    ]
    assert (restored(owner, folder), stored(owner)) == (documents[:10], documents[10:])
    inline = owner.execute("SELECT day, inline_documents FROM jsonlake.partitions ORDER BY 1").fetchall()
    assert inline == [(day(2), 0), (day(3), 0), (day(4), 5), (day(5), 0)]
    assert value(owner, "SELECT count(*) FROM jsonlake.verify('orders')") == 0

    owner.execute("SELECT jsonlake.set_retention('orders', NULL)")
    owner.execute("DELETE FROM orders WHERE _id = %s", (documents[10]["_id"],))
    maintain(owner, 6)
    assert log(db) == [("compact", day(2), "done"), ("compact", day(4), "done"), ("partition", day(7), "done")]


def test_a_loaded_day_is_not_rewritten_and_an_idle_collection_stops_growing(db, owner, folder):
    write(folder, day(0), orders(day(0)))
    owner.execute("SELECT jsonlake.load('orders', %s, %s)", (location(folder), day(0)))
    for night in range(1, 10):
        maintain(owner, night)
    assert log(db) == [("partition", day(number), "done") for number in range(2, 9)]


def test_old_logs_are_trimmed_but_not_the_ledger(db, owner, folder):
    write(folder, day(0), orders(day(0)))
    owner.execute("SELECT jsonlake.create_alert('any', 'orders', 'value', condition => 'true')")
    owner.execute("SELECT jsonlake.load('orders', %s, %s)", (location(folder), day(0)))
    maintain(owner, 1)
    db.execute("""UPDATE jsonlake.alert_events SET fired = fired - interval '10 days';
                  UPDATE jsonlake.maintenance_log SET finished = finished - interval '10 days';
                  UPDATE jsonlake.load_start SET started = started - interval '10 days';
                  UPDATE jsonlake.load_end SET finished = finished - interval '10 days'""")
    counts = """SELECT (SELECT count(*) FROM jsonlake.loads), (SELECT count(*) FROM jsonlake.alert_events),
                       (SELECT count(*) FROM jsonlake.maintenance_log WHERE finished < now() - interval '1 day'),
                       (SELECT count(*) FROM jsonlake.loaded_files)"""
    owner.execute("SELECT jsonlake.drop_alert('any')")
    owner.execute("CALL jsonlake.maintain()")
    assert owner.execute(counts).fetchone() == (1, 1, 1, 1)
    owner.execute("CALL jsonlake.maintain(keep_logs => '5 days')")
    assert owner.execute(counts).fetchone() == (0, 0, 0, 1)


def test_each_day_is_committed_and_a_failure_stops_nothing_else(db, owner, folder):
    documents = fill(owner, 3)
    (folder / "date=20240102").write_text("a file where the day's folder belongs")
    owner.execute("SET default_transaction_isolation = serializable")
    owner.execute("SELECT jsonlake.set_retention('orders', '1 day', %s)", (str(folder),))
    with pytest.raises(errors.DataException, match="1 of the maintenance tasks failed"):
        maintain(owner, 4)
    assert log(db) == [
        ("retire", day(0), "done"),
        ("retire", day(1), "failed"),
        ("retire", day(2), "done"),
        ("partition", day(5), "done"),
    ]
    assert stored(owner) == documents[5:10]


def test_maintenance_is_postponed_by_a_long_query(db, connect, owner):
    documents = fill(owner, 4)
    owner.execute("SELECT jsonlake.set_retention('orders', '2 days')")
    report = connect(autocommit=False)
    report.execute("SELECT count(*) FROM orders")
    maintain(owner, 4, ", patience => '0'")
    assert log(db) == [
        ("retire", day(0), "postponed"),
        ("compact", day(2), "postponed"),
        ("partition", day(5), "done"),
    ]
    maintain(owner, 4, ", patience => '0'")
    db.execute("UPDATE jsonlake.maintenance_log SET finished = finished - interval '8 days'")
    with pytest.raises(errors.DataException, match="overdue"):
        maintain(owner, 4, ", patience => '0'")
    report.commit()
    maintain(owner, 4)
    assert stored(owner) == documents[10:]


def test_a_running_compaction_gives_way_to_a_query(db, owner):
    documents = fill(owner, 1)
    # Rebuilding this index lasts for as long as the lock is held.
    owner.execute("""
        CREATE FUNCTION held_up(text) RETURNS text LANGUAGE sql IMMUTABLE RETURN $1 || pg_advisory_xact_lock(1);
        CREATE INDEX ON orders (held_up(_id))""")
    db.execute("SELECT pg_advisory_lock(1)")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(maintain, owner, 1, ", patience => '5 minutes'")
        try:
            wait_until(db, f"pg_blocking_pids({owner.info.backend_pid}) <> '{{}}'")
            db.execute("SET lock_timeout = '1 min'")
            assert stored(db) == documents
        finally:
            db.execute("SELECT pg_advisory_unlock(1)")
    running.result()
    assert (stored(db), value(db, "SELECT sum(inline_documents) FROM jsonlake.partitions")) == (documents, 0)


@pytest.mark.parametrize(
    ("change", "table"),
    [
        ("SELECT jsonlake.set_retention('orders', NULL)", "orders"),
        ("SELECT jsonlake.set_retention('orders', '1 year')", "orders"),
        ("ALTER TABLE orders DETACH PARTITION orders_20240101", "orders_20240101"),
    ],
)
def test_a_change_after_maintenance_has_begun_saves_the_day(db, owner, folder, change, table):
    documents = fill(owner, 1)
    owner.execute("SELECT jsonlake.set_retention('orders', '1 day', %s)", (str(folder),))
    owner.execute("SELECT jsonlake.create_alert('shape', 'orders', 'schema')")
    with ThreadPoolExecutor() as pool, db.transaction():
        db.execute("SELECT FROM jsonlake.alert_rules FOR UPDATE")
        running = pool.submit(maintain, owner, 2, ", patience => '5 minutes'")
        wait_until(db, f"pg_blocking_pids({owner.info.backend_pid}) <> '{{}}'")
        db.execute(change)
    running.result()
    assert stored(db, table) == documents


def test_a_member_that_inherits_nothing_applies_the_retention(db, owner, role):
    documents = fill(owner, 2)
    owner.execute("""
        SELECT jsonlake.set_retention('orders', '1 day');
        CREATE FUNCTION trap(regclass, regclass) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RAISE ''called''; END';
        CREATE OPERATOR = (FUNCTION = trap, LEFTARG = regclass, RIGHTARG = regclass)""")
    member = role("member")
    db.execute(f'ALTER ROLE "{member.info.user}" NOINHERIT; GRANT "{owner.info.user}" TO "{member.info.user}"')
    maintain(member, 2)
    assert stored(db) == documents[5:]


def test_retention_runs_as_the_role_that_set_it(db, owner, role, folder):
    documents = fill(owner, 2)
    owner.execute("SELECT jsonlake.set_retention('orders', '1 day', %s)", (str(folder),))
    maintain(role("writer", "ALL ON orders"), 2)
    assert log(db) == []

    db.execute(f'REVOKE pg_write_server_files FROM "{owner.info.user}"')
    with pytest.raises(errors.DataException):
        maintain(db, 2)
    assert "permission denied" in value(db, "SELECT detail FROM jsonlake.maintenance_log WHERE task = 'retire'")

    db.execute("SELECT jsonlake.set_retention('orders', '1 day', %s)", (str(folder),))
    with pytest.raises(errors.DataException):
        maintain(owner, 2)
    assert stored(db) == documents
    maintain(db, 2)
    assert stored(db) == documents[5:]


def set_everything_up(db, folder):
    write(folder, day(0), orders(day(0)))
    db.execute(f"""
        SELECT jsonlake.schedule_load('nightly', NULL, 'orders', '{location(folder)}', '{day(0)}'),
               jsonlake.set_retention('orders', '30 days'),
               jsonlake.create_alert('any', 'orders', 'value', condition => 'true', quiet_days => 0)""")
    db.execute(f"CALL jsonlake.run_job('nightly', '{day(2)}')")
    maintain(db, 2)


def state(db):
    return {name: sorted(db.execute(f"SELECT t::text FROM jsonlake.{name} t")) for name in STATE}


def test_state_is_private_follows_a_rename_and_ends_with_the_collection(db, owner, role, folder):
    db.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    set_everything_up(owner, folder)
    assert all(state(role("reader", "SELECT ON orders")).values())
    assert not any(state(role("stranger")).values())

    owner.execute('ALTER TABLE orders RENAME TO "Old orders"')
    write(folder, day(1), orders(day(1)))
    owner.execute(f"CALL jsonlake.run_job('nightly', '{day(2)}')")
    maintain(owner, 31)
    assert stored(owner, '"Old orders"') == by_id(orders(day(1)))
    assert value(owner, "SELECT array_agg(day ORDER BY day) FROM jsonlake.alert_events") == [day(0), day(1)]

    owner.execute('DROP TABLE "Old orders" CASCADE')
    assert not any(state(db).values())
    assert value(db, "SELECT count(*) FROM jsonlake.job_definitions") == 0


def test_a_reader_can_neither_lock_nor_remove_state(db, owner, role, folder):
    set_everything_up(owner, folder)
    before, reader = state(db), role("reader", "SELECT ON orders")
    tables = db.execute(
        "SELECT oid::regclass FROM pg_class WHERE relnamespace = 'jsonlake'::regnamespace AND relkind IN ('r', 'v')"
    )
    for statement in (
        *(f"DO 'BEGIN LOCK {table} IN SHARE MODE; END'" for (table,) in tables),
        "SELECT jsonlake.delete_job(name, owner) FROM jsonlake.jobs",
        "SELECT jsonlake.delete_alert(name, owner, collection) FROM jsonlake.alerts",
        "SELECT jsonlake.delete_retention('orders')",
        "SELECT jsonlake.delete_logs('orders', '9999-01-01')",
    ):
        with pytest.raises(errors.InsufficientPrivilege):
            reader.execute(statement)
    reader.execute("""SELECT jsonlake.delete_job('nightly', jsonlake.acting_role()),
                             jsonlake.delete_alert('any', jsonlake.acting_role(), 'orders')""")
    assert state(db) == before


def test_state_survives_dump_and_restore(cluster, db, owner, folder):
    set_everything_up(owner, folder)
    target = f"{db.info.dbname}_restored"
    db.execute(f"CREATE DATABASE {target}")
    cluster.run("pg_dump", "--format=custom", "--file", folder / "dump", db.info.dbname)
    cluster.run("pg_restore", "--exit-on-error", "--jobs=2", "--dbname", target, folder / "dump")
    with cluster.connect(target, user=owner.info.user) as copy:
        assert state(copy) == state(owner)
        write(folder, day(1), orders(day(1)))
        copy.execute(f"CALL jsonlake.run_job('nightly', '{day(2)}')")
        assert stored(copy) == by_id(orders(day(0)) + orders(day(1)))
        assert value(copy, "SELECT array_agg(event_id ORDER BY day) FROM jsonlake.alert_events") == [1, 2]
    cluster.drop_database(target)


def test_a_dump_without_some_collections_restores_the_state_of_the_rest(cluster, db, owner, folder):
    set_everything_up(owner, folder)
    expected = state(db)
    db.execute("CREATE SCHEMA left_out")
    for name in ("left_out.a", "left_out.b"):
        db.execute(f"""
            SELECT jsonlake.create_collection('{name}', '$.day');
            CREATE VIEW {name}_ids AS SELECT _id, document_date FROM {name};
            SELECT jsonlake.materialize('{name}_ids', '{name}_stored', 'on demand');
            SELECT jsonlake.schedule_load('{name}', NULL, '{name}', '{location(folder)}', '{day(0)}'),
                   jsonlake.set_retention('{name}', '30 days'),
                   jsonlake.create_alert('{name}', '{name}', 'value', condition => 'true')""")
        db.execute(f"CALL jsonlake.run_job('{name}', '{day(2)}')")
        maintain(db, 2, f", collection => '{name}'")

    target = f"{db.info.dbname}_restored"
    db.execute(f"CREATE DATABASE {target}")
    cluster.run("pg_dump", "--format=custom", "--exclude-schema=left_out", "--file", folder / "dump", db.info.dbname)
    cluster.run("pg_restore", "--exit-on-error", "--dbname", target, folder / "dump")
    with cluster.connect(target) as copy:
        assert state(copy) == expected
        assert copy.execute("SELECT collection::text FROM jsonlake.loaded_files").fetchall() == [("orders",)]
        assert value(copy, f"SELECT files FROM jsonlake.load('orders', '{location(folder)}', '{day(0)}')") == 0
    cluster.drop_database(target)
