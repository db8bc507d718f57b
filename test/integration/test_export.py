"""An export loads back to the same documents, and leaves all of its files or none."""

import gzip
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from harness.file_server import files_in
from harness.mock_store import Answer
from loading import call, create_docs, load, wait_for_one_thread, wait_until, write
from stores import BUCKETS, failure, listed, on_stores, publish, results

pytest_plugins = ["store_fixtures"]

ODD_VALUES = r"""[{}, [], [[]], "", "\"\\/\b\f\n\r\t\u0001\u001f\u007f é€😀", {"a\"b": null, "": [true, false]},
    0, -0.0, 1.50, 1e40, -1e-70, 0e-70, 123456789012345678901234567890.000100, 9223372036854775808, 0.00001e-60]"""


def export(db, location, **arguments):
    return results(db, "export", "docs", location, **arguments)


def contents(db, table="docs"):
    return db.execute(f"SELECT _id, document_date, data::text FROM {table} ORDER BY 1").fetchall()


def add_large_day(db, megabytes):
    db.execute(
        f"""INSERT INTO docs (data) SELECT jsonb_build_object('day', '2024-09-02', 'text', repeat(n || 'x', 50000))
            FROM generate_series(1000, 999 + 4 * {megabytes}) AS n"""
    )


@pytest.fixture(autouse=True)
def docs(db):
    """Three days of 1,000 documents."""
    create_docs(db, date_path="$.day")
    call(db, "create_collection", "restored", date_path="$.day")
    db.execute(
        """INSERT INTO docs (data)
           SELECT jsonb_build_object('day', date '2024-08-31' + n % 3, 'n', n) FROM generate_series(1, 3000) AS n"""
    )
    yield
    wait_for_one_thread(db.info.backend_pid)


@pytest.mark.parametrize(("compression", "extension"), [("none", ".json"), ("gzip", ".json.gz"), ("zstd", ".json.zst")])
def test_a_round_trip_changes_nothing(db, folder, compression, extension):
    chooser = random.Random(1)
    numbers = [f"{chooser.randrange(-(10**30), 10**30) // 10 ** chooser.randrange(30)}e{n}" for n in range(-90, 90)]
    document = f'{{"day": "2024-09-01", "odd": {ODD_VALUES}, "numbers": [{", ".join(numbers)}]}}'
    strings = ["".join(chooser.choices('\1\x1f !"#[\\]é', k=length % 20)) for length in range(500)]
    db.execute("INSERT INTO docs (data) VALUES (%s::jsonb || %s::jsonb)", [document, json.dumps({"strings": strings})])
    load(db, write(folder, document))
    add_large_day(db, 10)

    files = export(db, folder / "out", compression=compression)
    assert [(str(file.day), file.documents) for file in files] == [
        ("2024-08-31", 1000),
        ("2024-09-01", 1002),
        ("2024-09-02", 1040),
    ]
    assert listed(db, folder / f"out/date=2024????/*{extension}") == [file.file for file in files]
    assert [Path(file.file).stat().st_size for file in files] == [file.bytes for file in files]
    call(db, "load", "restored", folder / "out/**")
    assert contents(db, "restored") == contents(db)
    if compression == "gzip":
        lines = gzip.decompress(Path(files[2].file).read_bytes()).splitlines()
        assert [json.loads(line)["day"] for line in lines] == ["2024-09-02"] * 1040


@on_stores(*BUCKETS)
def test_each_store_takes_an_export(db, folder, store):
    root = publish(db, store, folder) + "an archive+"
    first = export(db, root)
    assert failure(db, "export", "docs", root).sqlstate == "58P02"
    files = export(db, root + "/", compression="zstd", on_existing="replace")
    assert listed(db, root + "/**") == [file.file for file in files] != [file.file for file in first]
    call(db, "load", "restored", root + "/**")
    assert contents(db, "restored") == contents(db)


@on_stores("minio", "azurite")
def test_a_large_day_becomes_several_files(db, folder, store):
    add_large_day(db, 40)
    root = publish(db, store, folder)
    files = export(db, root, first_day="2024-09-02")
    assert [file.file.rpartition("-0000")[2] for file in files] == ["1.json", "2-last.json"]
    assert call(db, "load", "restored", root + "**").documents == sum(file.documents for file in files) == 1160


def test_repetitive_documents_are_within_the_ratio_that_a_load_allows(db, folder):
    add_large_day(db, 120)
    files = export(db, folder, first_day="2024-09-02", compression="zstd")
    assert sum(file.bytes for file in files) < 120e6 / 500
    assert call(db, "load", "restored", folder / "**").documents == 1480


def test_days_are_chosen_also_within_a_month(db, folder):
    call(db, "create_collection", "monthly", partition_by="month")
    db.execute("INSERT INTO monthly SELECT * FROM docs; ALTER TABLE monthly RENAME data TO body")
    [file] = results(db, "export", "monthly", folder, first_day="2024-09-01", last_day="2024-09-01")
    assert {json.loads(line)["day"] for line in Path(file.file).read_text().splitlines()} == {"2024-09-01"}
    assert export(db, folder, last_day="2020-01-01") == []


def test_earlier_files_are_never_mixed_in_or_lost_unasked(db, folder):
    def names(files):
        return {str(Path(file.file).relative_to(folder)) for file in files}

    other_day = export(db, folder, last_day="2024-08-31")
    days = {"first_day": "2024-09-01"}
    export(db, folder, **days)
    before = files_in(folder)
    assert "on_existing" in failure(db, "export", "docs", folder, **days).message_hint
    assert files_in(folder) == before

    named = export(db, folder, **days, on_existing="append", name="night")
    assert set(files_in(folder)) == set(before) | names(named)
    named = export(db, folder, **days, on_existing="replace", name="night")
    assert set(files_in(folder)) == set(before) | names(named)
    replacement = export(db, folder, **days, on_existing="replace")
    assert set(files_in(folder)) == names(other_day + replacement)

    write(folder, "{}", "date=20240901/part-1.json")
    assert "No export made it" in failure(db, "export", "docs", folder, on_existing="replace").message_hint


def test_privileges_and_row_security_apply(db, analyst, folder):
    db.execute("GRANT pg_write_server_files TO store_analyst")
    assert failure(analyst, "export", "docs", folder).sqlstate == "42501"
    db.execute(
        """GRANT SELECT ON docs TO store_analyst; ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
           CREATE POLICY few ON docs USING ((data -> 'n')::int IN (3, 6))"""
    )
    [file] = export(analyst, folder)
    assert [json.loads(line)["n"] for line in Path(file.file).read_text().splitlines()] == [3, 6]


def test_bad_arguments(db, folder, http_url):
    for location, arguments, sqlstate in [
        (folder, {"compression": "zip"}, "22023"),
        (folder, {"on_existing": None}, "22023"),
        (folder, {"name": "../a"}, "22023"),
        (folder, {"first_day": "2024-09-02", "last_day": "2024-09-01"}, "22023"),
        (folder / "*", {}, "22023"),
        (folder / "${date}", {}, "22023"),
        (http_url, {}, "0A000"),
    ]:
        assert failure(db, "export", "docs", location, **arguments).sqlstate == sqlstate
    assert failure(db, "export", "pg_class", folder).sqlstate == "42809"
    assert files_in(folder) == {}


@pytest.mark.parametrize(
    "member", ["to_jsonb(repeat('x', 64 << 20))", "('[' || repeat('1e100000,', 700) || '1]')::jsonb"]
)
def test_what_could_not_be_loaded_back_is_refused(db, folder, member):
    db.execute("SELECT jsonlake.create_collection('large')")
    db.execute(f"INSERT INTO large (data) VALUES (jsonb_build_object('member', {member}))")
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="too large to be exported"):
        db.execute("SELECT jsonlake.export('large', %s)", [str(folder)])
    assert not [path for path in folder.rglob("*") if path.is_file()]


def test_uploads_survive_passing_faults(db, folder, store):
    root = publish(db, store, folder)
    faults = [lambda request: request.reset(), lambda request: request.send(Answer(503))] * 2
    store.deliver = lambda request, answer: faults.pop()(request) if request.body and faults else request.send(answer)
    export(db, root)
    assert faults == []
    assert call(db, "load", "restored", root + "**").documents == 3000


def test_a_failed_export_leaves_the_earlier_one(db, folder, store):
    root = publish(db, store, folder)
    export(db, root)
    before = dict(store.objects)
    store.refusal = lambda request: Answer(403) if request.body and "20240902" in request.path else None
    error = failure(db, "export", "docs", root, on_existing="replace")
    assert error.message_primary.startswith('could not write "s3://bucket/date=20240902/')
    assert store.objects == before


def test_of_two_exports_at_once_one_gives_way(db, connect, folder, store):
    root = publish(db, store, folder)
    other, waiting = connect(), [root]

    def deliver(request, answer):
        if waiting:
            export(other, waiting.pop())
        request.send(answer)

    store.page_size = 100
    store.deliver = deliver
    assert "appeared meanwhile" in failure(db, "export", "docs", root).message_detail
    assert call(db, "load", "restored", root + "**").documents == 3000


@pytest.mark.parametrize("signal", ["pg_cancel_backend", "pg_terminate_backend"])
def test_an_interrupted_export_leaves_nothing(db, connect, folder, store, signal):
    root = publish(db, store, folder)
    exporter, uploads = connect(), threading.Semaphore(0)
    pid = exporter.info.backend_pid
    store.deliver = lambda request, answer: (
        (uploads.release(), request.stall()) if request.body else request.send(answer)
    )
    with ThreadPoolExecutor() as executor:
        outcome = executor.submit(failure, exporter, "export", "docs", root)
        assert all(uploads.acquire(timeout=60) for _ in range(3))
        db.execute(f"SELECT {signal}({pid})")
        outcome.result()
    if signal == "pg_cancel_backend":
        wait_for_one_thread(pid)
    wait_until(lambda: not store.objects)
