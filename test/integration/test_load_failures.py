"""A load that fails says why and where, changes nothing and leaves no thread."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from loading import (
    PATIENCE_SECONDS,
    column,
    create_docs,
    endless_file,
    load,
    materialize_numbers,
    refusal,
    rows,
    wait_for_one_thread,
    wait_until,
    write,
)

BAD_LINES = {
    '{"a":': "22P02",
    '{"a":1': "22P02",
    '{"a":1,': "22P02",
    '{"a":[{"day":"2024-09-01"},': "22P02",
    '{"day":"2024-09-01"}},"b":{"day":"2024-09-01"}}': "22P02",
    '{"a":{"day":"2024-09-01"}': "22P02",
    "2024-09-01 10:00:00 started 3 jobs": "22P02",
    '{"a":' * 1001 + "1" + "}" * 1001: "54000",
    '{"a":"open': "22P02",
    '{"day":"2024-09-01"},': "22P02",
    "total: 3": "22P02",
    r'{"s":"a\u0000b"}': "22P05",
    r'{"s":"x\ud83d"}': "22P02",
    '{"n":1e131072}': "22003",
    "7": "22023",
    '{"day":"2024-09-01","_id":null}': "22023",
    "{}": "22007",
    '{"day":"2024-02-30"}': "22007",
    '{"day":"01/02/2024"}': "22007",
}


def good_lines(count, day="2024-09-01"):
    return "".join(f'{{"day":"{day}","n":{n}}}\n' for n in range(count))


@pytest.fixture(autouse=True)
def nothing_changes(db, folder):
    create_docs(db, date_path="$.day")
    materialize_numbers(db)
    load(db, write(folder, '{"_id":"taken","day":"2024-09-01","n":1}', "first"))
    contents = "SELECT docs::text FROM docs UNION ALL SELECT stored_numbers::text FROM stored_numbers ORDER BY 1"
    before = column(db, contents)
    yield
    assert column(db, contents) == before
    assert column(db, "SELECT count(*) FROM jsonlake.loaded_files") == [1]
    wait_for_one_thread(db.info.backend_pid)


def test_a_bad_line_is_named(db, folder):
    write(folder, good_lines(3, "2024-09-02"), "1.json")
    write(folder, good_lines(3), "3.json")
    for line, sqlstate in BAD_LINES.items():
        write(folder, good_lines(1) + line + "\n" + good_lines(2), "2.json")
        error = refusal(db, folder / "*.json")
        assert error.sqlstate == sqlstate, line
        assert error.message_primary.startswith(f'could not load line 2 of "{folder}/2.json": '), line
        assert rows(db, "SELECT status, sqlstate FROM jsonlake.loads ORDER BY load_id DESC")[0] == ("failed", sqlstate)

        with db.transaction(force_rollback=True):
            loaded = load(db, folder / "*.json", reject_limit=1)
            assert (loaded.documents, loaded.rejected) == (9, 1), line
            assert rows(db, "SELECT file, line, text FROM jsonlake.rejects") == [(f"{folder}/2.json", 2, line)]
            assert column(db, "SELECT count(*) FROM stored_numbers") == [10]


def test_the_cause_is_named(db, folder):
    day = '"day":"2024-09-01"'
    for content, shown in [
        ("// today\n{}", "no comments"),
        ('{"a":1 /* one */}', "no comments"),
        ("```json\n{}\n```", "Markdown"),
        ("{'a': 1}", "straight double quotes"),
        ("{a: 1}", "a key in double quotes"),
        ('{"a":NaN}', "no such number"),
        ('{"a":1 "b":2}', 'Expected "," or "}" at the end of: {"a":1 "'),
        ('{"a":[1', "cut short"),
        ("\x1a", "0x1a"),
        (f'{{"a":{{"b":1,}},{day}}}', 'comma must not come before a closing bracket: {"a":{"b":1,}'),
        (f'{{"a":[1,],{day}}}', "[1,]"),
        (f"[{{{day}}},]", 'Found "]"'),
        (f"{{{day}}},\n{{{day}}}", 'Found ","'),
    ]:
        assert shown in refusal(db, write(folder, content)).message_detail


@pytest.mark.parametrize("through_insert", [False, True])
def test_a_bad_line_after_segments_were_written(db, folder, through_insert):
    if through_insert:
        db.execute("ALTER TABLE docs ADD CHECK (_id <> '')")
    db.execute("SET jsonlake.load_memory = '1MB'; SET jsonlake.load_threads = 16")
    error = refusal(db, write(folder, good_lines(200_000, "2024-09-02") + "{]"))
    assert "line 200001 of" in error.message_primary
    assert "loading line" not in (error.context or "")


@pytest.mark.parametrize("fault", [b"tru", b'"\t"', b'"\xe9"', rb'"\x"', b'"open'])
def test_a_fault_inside_a_long_document_is_located(db, folder, fault):
    error = refusal(db, write(folder, b'\n{"a":[\n' + b"1,\n" * 50 + fault + b",\n" + b"1,\n" * 50 + b"1]}"))
    assert "line 2 of" in error.message_primary
    assert error.message_detail.endswith("near line 53.")


def test_a_duplicate_id_is_named(db, folder):
    repeated = '{"_id":"new","day":"2024-09-02"}\n'
    for content, line in [
        (good_lines(2500) + '{"_id":"taken","day":"2024-09-01"}\n' + good_lines(10), 2501),
        (repeated + "\n" + repeated, 3),
    ]:
        error = refusal(db, write(folder, content))
        assert (error.sqlstate, error.context) == ("23505", f'loading line {line} of "{folder}/a.json"')


def test_missing_files(db, folder, http_url):
    for location in [folder / "none.json", folder / "*.none", folder / "none/*.json", http_url + "none.json"]:
        error = refusal(db, location)
        assert (error.sqlstate, f'"{location}"' in error.message_primary) == ("58P01", True)


def texts_of(error):
    return f"{error.message_primary} {error.message_detail} {error.message_hint} {error.context}"


def test_secrets_in_a_url_stay_out_of_messages(db, folder, http_url):
    write(folder, "{", "broken.json")
    write(folder, '{"_id":"taken","day":"2024-09-01"}', "duplicate.json")
    for name in ["none.json", "broken.json", "duplicate.json"]:
        texts = texts_of(refusal(db, http_url.replace("//", "//user:hush@") + name + "?signature=hush"))
        assert http_url + name in texts
        assert "hush" not in texts
    db.execute(
        f"""DO $$ BEGIN PERFORM jsonlake.load('docs', '{http_url}duplicate.json?signature=hush');
            EXCEPTION WHEN unique_violation THEN END $$"""
    )
    records = rows(db, "SELECT error, location FROM jsonlake.loads ORDER BY load_id")
    assert records[-1][0].endswith(f'loading line 1 of "{http_url}duplicate.json"')
    assert "hush" not in str(records)


def test_wrong_keys(db, cluster, folder, minio):
    bucket = minio.upload(folder)
    minio.create_server(db, bucket)
    assert refusal(db, bucket + "none.json").sqlstate == "58P01"
    assert refusal(db, bucket + "*.none").sqlstate == "58P01"

    wrong_secret = minio.secret_access_key[::-1]
    db.execute(f"ALTER USER MAPPING FOR CURRENT_USER SERVER minio OPTIONS (SET secret_access_key '{wrong_secret}')")
    for name in ["first", "*"]:
        error = refusal(db, bucket + name)
        assert (error.sqlstate, error.message_detail) == ("42501", "The store answered 403 SignatureDoesNotMatch.")
        assert bucket in error.message_primary
        for secret in (wrong_secret, minio.secret_access_key):
            assert secret not in texts_of(error) + cluster.log.read_text(errors="replace")


def test_statement_timeout(db):
    with endless_file(good_lines(100_000, "2024-09-02")) as (url, _), db.transaction(force_rollback=True):
        db.execute("SET LOCAL statement_timeout = '200ms'")
        assert refusal(db, url).sqlstate == "57014"


@pytest.mark.parametrize("signal", ["pg_cancel_backend", "pg_terminate_backend"])
def test_an_interrupted_load_can_be_run_again(db, cluster, connect, folder, signal):
    loader = connect()
    pid = loader.info.backend_pid
    loader.execute("SET jsonlake.load_memory = '1MB'")
    with endless_file(good_lines(100_000, "2024-09-02")) as (url, started), ThreadPoolExecutor() as executor:
        outcome = executor.submit(refusal, loader, url)
        assert started.wait(PATIENCE_SECONDS)
        db.execute(f"SELECT {signal}({pid})")
        error = outcome.result()
    if signal == "pg_cancel_backend":
        assert error.sqlstate == "57014"
        wait_for_one_thread(pid)
    else:
        wait_until(lambda: not Path(f"/proc/{pid}").exists())
        # psycopg may report only that the connection is lost.
        assert f"[{pid}] FATAL:  terminating connection due to administrator" in cluster.log.read_text(errors="replace")
    assert column(db, "SELECT status FROM jsonlake.loads ORDER BY load_id") == [
        "succeeded",
        "failed" if signal == "pg_cancel_backend" else "rolled back",
    ]

    with db.transaction(force_rollback=True):
        load(db, write(folder, good_lines(10, "2024-09-02")))
        assert column(db, "SELECT count(*) FROM stored_numbers") == [11]
