"""Each file is loaded once: the ledger, replace, force and backfill."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from http.server import BaseHTTPRequestHandler

import psycopg
import pytest

from harness.file_server import serving
from loading import (
    DAY,
    call,
    column,
    create_docs,
    load,
    materialize_numbers,
    numbered,
    numbers,
    refusal,
    rows,
    wait_until,
    write,
)

NEXT_DAY = DAY + timedelta(1)


def ledger(db):
    return column(db, "SELECT regexp_replace(file, '.*/', '') FROM jsonlake.loaded_files ORDER BY 1")


def after_waiting_for(db, first, second, action):
    """Runs `action` on the second connection, which must wait for the first to end its transaction, and ends that."""
    with ThreadPoolExecutor() as executor:
        outcome = executor.submit(action, second)
        blockers = f"SELECT cardinality(pg_blocking_pids({second.info.backend_pid}))"
        try:
            wait_until(lambda: outcome.done() or column(db, blockers) == [1])
            assert not outcome.done()
        finally:
            first()
        return outcome.result()


def test_a_rerun_loads_only_new_files(db, folder):
    create_docs(db)
    write(folder, numbered(1, 2), "a")
    write(folder, "", "empty")
    first = load(db, folder / "*", source_date=DAY)
    write(folder, numbered(3), "b")
    second = load(db, f"file://{folder}/**", source_date=NEXT_DAY)
    assert (second.files, second.skipped_files, numbers(db)) == (1, 2, [1, 2, 3])
    assert rows(
        db, "SELECT load_id, source_date, bytes, documents, first_day FROM jsonlake.loaded_files ORDER BY file"
    ) == [
        (first.load_id, DAY, 16, 2, DAY),
        (second.load_id, NEXT_DAY, 8, 1, NEXT_DAY),
        (first.load_id, DAY, 0, 0, None),
    ]

    call(db, "create_collection", "other")
    assert call(db, "load", "other", folder / "*").documents == 3


def test_a_changed_file_is_an_error_unless_forced(db, folder):
    create_docs(db)
    load(db, write(folder, numbered(1), "a"))
    write(folder, numbered(1, 2), "a")
    write(folder, numbered(3), "b")
    error = refusal(db, folder / "*")
    assert (error.sqlstate, error.message_primary) == ("55000", f'file "{folder}/a" has changed since it was loaded')
    assert (numbers(db), ledger(db)) == ([1], ["a"])

    load(db, folder / "*", force=True)
    assert load(db, folder / "*").skipped_files == 2
    assert numbers(db) == [1, 1, 2, 3]


def test_a_file_without_a_version_is_known_by_its_content(db):
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(body.encode())

    create_docs(db)
    with serving(Handler) as url:
        body = numbered(1)
        assert [load(db, url + "a")[1:4] for _ in range(3)] == [(1, 0, 1), (0, 1, 0), (0, 1, 0)]
        body = numbered(2)
        assert refusal(db, url + "a").sqlstate == "55000"
    assert numbers(db) == [1]


def test_an_object_that_is_replaced_has_changed(db, folder, minio):
    create_docs(db)
    write(folder, numbered(1))
    bucket = minio.upload(folder)
    minio.create_server(db, bucket)
    assert [load(db, bucket + name).files for name in ["*.json", "a.json"]] == [1, 0]
    minio.mc("cp", write(folder, numbered(2)), bucket.replace("s3://", "store/"))
    assert [refusal(db, bucket + name).sqlstate for name in ["*.json", "a.json"]] == ["55000"] * 2


def test_missing_ok(db, folder, http_url):
    create_docs(db)
    load(db, write(folder, numbered(1)), source_date=DAY)
    for location in [folder / "none", folder / "none/*", http_url + "none"]:
        assert load(db, location, missing_ok=True, replace=True, source_date=DAY)[1:4] == (0, 0, 0)
    assert numbers(db) == [1]


@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_two_connections_do_not_double_a_file(db, connect, folder, ending):
    create_docs(db)
    for n in range(3):
        write(folder, numbered(n), str(n))
    first = connect(autocommit=False)
    load(first, folder / "1")
    assert load(db, folder / "0").files == 1
    second = after_waiting_for(db, getattr(first, ending), connect(), lambda other: load(other, folder / "*"))
    assert (second.files, numbers(db)) == (1 if ending == "commit" else 2, [0, 1, 2])


def test_an_older_snapshot_does_not_double_a_file(db, connect, folder):
    create_docs(db)
    older = connect()
    older.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    load(db, write(folder, numbered(1)))
    assert refusal(older, folder / "*").sqlstate == "40001"


def test_a_load_that_is_killed_is_run_again(make_cluster, folder):
    cluster = make_cluster()
    with cluster.create_database("killed") as db:
        create_docs(db)
        load(db, write(folder, numbered(1), "a"))
        write(folder, numbered(2), "b")
        db.execute("BEGIN")
        load(db, folder / "*")
        with cluster.connect("killed") as other:
            other.execute("CREATE TABLE flushes_the_log ()")
        cluster.restart("immediate")
        db.close()
    with cluster.connect("killed") as db:
        assert load(db, folder / "*")[1:3] == (1, 1)
        assert numbers(db) == [1, 2]
        statuses = column(db, "SELECT status FROM jsonlake.loads ORDER BY load_id")
        assert statuses == ["succeeded", "rolled back", "succeeded"]


@pytest.mark.parametrize("partition_by", ["day", "month"])
def test_replace_swaps_one_day_with_its_view_rows(db, connect, folder, partition_by):
    create_docs(db, partition_by=partition_by)
    materialize_numbers(db)
    load(db, write(folder, numbered(9), "other"), source_date=NEXT_DAY)
    for name, n in [("changed", 1), ("gone", 2), ("same", 3)]:
        load(db, write(folder, numbered(n), f"day/{name}"), source_date=DAY)
    (folder / "day/gone").unlink()

    def contents(connection):
        assert column(connection, "SELECT n FROM stored_numbers ORDER BY n") == numbers(connection)
        return numbers(connection), ledger(connection)

    before = contents(db)
    write(folder, "{", "day/changed")
    assert refusal(db, folder / "day/*", source_date=DAY, replace=True).sqlstate == "22P02"
    write(folder, numbered(4, 5), "day/changed")
    with db.transaction():
        assert load(db, folder / "day/*", source_date=DAY, replace=True)[1:4] == (2, 0, 3)
        assert contents(connect()) == before
    assert contents(db) == ([3, 4, 5, 9], ["changed", "other", "same"])
    assert load(db, folder / "day/*", source_date=DAY).skipped_files == 2


@pytest.mark.parametrize("first_replaces", [False, True])
def test_replace_waits_for_another_load(db, connect, folder, first_replaces):
    create_docs(db)
    first = connect(autocommit=False)
    path = write(folder, numbered(2), "b")
    load(first, write(folder, numbered(1), "a") if first_replaces else path, source_date=DAY, replace=first_replaces)
    after_waiting_for(db, first.commit, connect(), lambda other: load(other, path, source_date=DAY, replace=True))
    assert (numbers(db), ledger(db)) == ([2], ["b"])


def dated(*pairs):
    return "\n".join(json.dumps({"day": str(day), "n": n}) for day, n in pairs)


def test_replace_does_not_lose_what_another_days_file_has_given(db, folder):
    create_docs(db, date_path="$.day")
    write(folder, dated((DAY - timedelta(1), 0)), "earlier")
    write(folder, dated((DAY, 1), (NEXT_DAY, 2)), "first")
    load(db, folder / "*", source_date=DAY)
    load(db, write(folder, dated((NEXT_DAY, 3)), "second"), source_date=NEXT_DAY)
    replacing = {"source_date": NEXT_DAY, "replace": True}

    error = refusal(db, write(folder, dated((NEXT_DAY, 4)), "second"), **replacing)
    assert (error.sqlstate, numbers(db)) == ("55000", [0, 1, 2, 3])
    assert f'"{folder}/first"' in error.message_primary

    load(db, folder / "*", **replacing)
    assert numbers(db) == [0, 1, 2, 4]
    entries = rows(db, "SELECT documents, source_date FROM jsonlake.loaded_files ORDER BY file")
    assert entries == [(1, DAY), (2, NEXT_DAY), (1, NEXT_DAY)]

    with db.transaction():
        db.execute("DELETE FROM docs WHERE document_date = %s", [NEXT_DAY])
        load(db, folder / "second", **replacing)
    assert numbers(db) == [0, 1, 4]


def test_replace_does_not_double_the_other_days_of_a_file(db, folder):
    create_docs(db, date_path="$.day")
    load(db, write(folder, dated((DAY, 1), (NEXT_DAY, 2)), "a"))
    assert refusal(db, folder / "*", replace=True).sqlstate == "22023"
    write(folder, dated((DAY, 3), (NEXT_DAY, 4)), "b")
    for _ in range(2):
        load(db, folder / "*", source_date=DAY, replace=True)
        assert numbers(db) == [1, 2, 3, 4]

    write(folder, dated((DAY, 5), (NEXT_DAY, 60)), "b")
    assert refusal(db, folder / "*", source_date=DAY, replace=True).sqlstate == "55000"
    load(db, folder / "b", source_date=DAY, replace=True, force=True)
    assert (numbers(db), ledger(db)) == ([2, 4, 5, 60], ["a", "b"])


@pytest.mark.parametrize(
    ("statement", "files", "loads"),
    [
        ("DROP TABLE docs_20240901", 1, 1),
        ("TRUNCATE docs_20240901", 1, 1),
        ("DELETE FROM docs", 1, 1),
        ("BEGIN; TRUNCATE docs; ROLLBACK", 1, 1),
        ("CREATE SCHEMA s; ALTER TABLE docs SET SCHEMA s; ALTER TABLE s.docs RENAME TO renamed", 1, 1),
        ("TRUNCATE docs", 0, 1),
        ("DO $$ BEGIN TRUNCATE docs; END $$", 0, 1),
        ("CREATE TABLE p (k text PRIMARY KEY); ALTER TABLE docs ADD k text REFERENCES p; TRUNCATE p CASCADE", 0, 1),
        ("DROP TABLE docs", 0, 0),
        ("DROP SCHEMA public CASCADE", 0, 0),
    ],
)
def test_what_clears_the_ledger(db, folder, statement, files, loads):
    create_docs(db)
    load(db, write(folder, numbered(1)), source_date=DAY)
    db.execute(statement)
    counts = "SELECT (SELECT count(*) FROM jsonlake.loaded_files), (SELECT count(*) FROM jsonlake.load_start)"
    assert rows(db, counts) == [(files, loads)]


def test_truncate_forgets_a_load_that_it_has_waited_for(db, connect, folder):
    create_docs(db)
    load(db, write(folder, numbered(1), "a"))
    first = connect(autocommit=False)
    load(first, write(folder, numbered(2), "b"))
    truncate = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; TRUNCATE docs; COMMIT"
    after_waiting_for(db, first.commit, connect(), lambda other: other.execute(truncate))
    assert (numbers(db), ledger(db)) == ([], [])


def test_the_extension_can_be_dropped_with_its_collections(db, folder):
    create_docs(db)
    load(db, write(folder, numbered(1)))
    db.execute("DROP SCHEMA public, jsonlake CASCADE")
    assert column(db, "SELECT count(*) FROM pg_class WHERE relname IN ('docs', 'ledger')") == [0]


def test_a_ledger_that_is_not_the_extensions_is_left_alone(db):
    db.execute("DROP EXTENSION jsonlake CASCADE; CREATE TABLE jsonlake.ledger AS SELECT 1 AS amount")
    db.execute("CREATE TABLE other (n int) PARTITION BY RANGE (n); TRUNCATE other; DROP TABLE other")
    assert column(db, "TABLE jsonlake.ledger") == [1]


def test_records_survive_a_rename_and_a_dump(db, cluster, folder):
    create_docs(db)
    load(db, write(folder, numbered(1) + "{", "in/a"), reject_limit=1)
    refusal(db, folder / "none")
    with db.transaction(force_rollback=True):
        call(db, "create_collection", "never")
        call(db, "load", "never", folder / "in/a", reject_limit=1)
    db.execute('ALTER TABLE docs RENAME TO "New name"')

    cluster.run("pg_dump", "--format=directory", "--file", folder / "dump", db.info.dbname)
    db.execute("CREATE DATABASE restored_ledger")
    cluster.run("pg_restore", "--jobs=2", "--exit-on-error", "--dbname=restored_ledger", folder / "dump")
    with cluster.connect("restored_ledger") as restored:
        for view, count in [("loads", 2), ("loaded_files", 1), ("rejects", 1)]:
            query = f"SELECT * FROM jsonlake.{view} ORDER BY load_id"
            assert (rows(restored, query), len(rows(db, query))) == (rows(db, query), count)
        assert call(restored, "load", '"New name"', folder / "in/*")[:3] == (4, 0, 1)
    cluster.drop_database("restored_ledger")


def test_backfill_commits_each_day_and_resumes(db, folder):
    create_docs(db)
    for day, text in [(1, numbered(1)), (2, "{"), (4, numbered(4))]:
        write(folder, text, f"2024-09-0{day}/a.json")
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))

    def backfill(location="${date}/*", days="'2024-09-01', '2024-09-04'", options=""):
        try:
            db.execute(
                f"CALL jsonlake.backfill('docs', '{folder}/{location}', {days}, date_mask => 'YYYY-MM-DD'{options})"
            )
        except psycopg.Error as error:
            return error.sqlstate, numbers(db)
        return None, numbers(db)

    assert (
        backfill("*/*") == backfill(days="'2024-09-02', '2024-09-01'") == backfill(days="NULL, NULL") == ("22023", [])
    )
    assert backfill() == ("22P02", [1])
    write(folder, numbered(2), "2024-09-02/a.json")
    assert backfill() == ("58P01", [1, 2])
    assert backfill(options=", missing_ok => true") == (None, [1, 2, 4])
    assert notices[-1] == "2024-09-04: 1 files, 0 skipped, 1 documents, 0 rejected"
    assert column(db, "SELECT bool_and(extract(day FROM document_date) = (data -> 'n')::int) FROM docs") == [True]
