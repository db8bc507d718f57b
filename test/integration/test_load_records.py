"""What loads leave on record and show while they run, and who may see or change that."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from loading import (
    DAY,
    column,
    connect_new_role,
    create_docs,
    endless_file,
    load,
    materialize_numbers,
    numbered,
    numbers,
    refusal,
    rows,
    wait_until,
    write,
)

VIEWS = ["loads", "loaded_files", "rejects"]
TABLES = ["load_start", "load_end", "load_reject", "ledger"]


@pytest.fixture(autouse=True)
def docs(db):
    create_docs(db)


def statuses(db):
    return column(db, "SELECT status FROM jsonlake.loads ORDER BY load_id")


def counts(db):
    return {column(db, f"SELECT count(*) FROM jsonlake.{name}")[0] for name in VIEWS + TABLES}


def test_a_load_is_recorded(db, folder):
    write(folder, numbered(1, 2) + "{", "20240901/a")
    load(db, f"{folder}/${{date}}/*", source_date=DAY, reject_limit=1)
    assert rows(
        db,
        """SELECT load_id, collection::text, location, source_date, status, error, role, started + elapsed <= now(),
                  files, skipped_files, documents, rejected, bytes FROM jsonlake.loads""",
    ) == [(1, "docs", f"{folder}/20240901/*", DAY, "succeeded", None, "postgres", True, 1, 0, 2, 1, 17)]


def test_failures_and_rollbacks_are_kept(db, connect, folder):
    broken = write(folder, '{"n":tru}', "broken")
    with db.transaction(force_rollback=True):
        load(db, write(folder, numbered(1)))
        assert (statuses(db), statuses(connect())) == (["succeeded"], ["running"])
        refusal(db, broken)
    db.execute(f"DO $$ BEGIN PERFORM jsonlake.load('docs', '{broken}'); EXCEPTION WHEN data_exception THEN END $$")
    db.execute("VACUUM FULL jsonlake.load_start")
    db.execute("VACUUM jsonlake.load_end")

    assert statuses(db) == ["rolled back", "failed", "failed"]
    error = column(db, "SELECT error FROM jsonlake.loads WHERE load_id = 2")[0]
    assert error.startswith(f'could not load line 1 of "{broken}": invalid JSON\nToken "tru" is invalid.')


def test_trimming_keeps_the_ledger(db, connect, folder):
    load(db, write(folder, "{", "a"), reject_limit=1)
    refusal(db, folder / "none")
    last = load(db, write(folder, "{", "b"), reject_limit=1).load_id
    trim = f"SELECT jsonlake.trim_load_history('docs', started) FROM jsonlake.loads WHERE load_id = {last}"
    db.execute("GRANT ALL ON docs TO PUBLIC")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        connect_new_role(db, connect).execute(trim)
    assert column(db, trim) == [2]
    assert [column(db, f"SELECT load_id FROM jsonlake.{name} ORDER BY 1") for name in VIEWS] == [[3], [1, 3], [3]]


def test_progress(db, connect):
    loader, reader, stranger = connect(), connect_new_role(db, connect), connect_new_role(db, connect)
    db.execute(f"GRANT SELECT ON docs TO {reader.info.user}")
    notices = []
    loader.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    loader.execute("SET jsonlake.load_notice_interval = '10ms'")
    pid = loader.info.backend_pid
    text = "{\n" + numbered(*range(100_000))
    progress = """SELECT pid, collection::text, location, files, total_files, bytes, documents > 50000, rejected
                  FROM jsonlake.load_progress"""

    with endless_file(text) as (url, _), ThreadPoolExecutor() as executor:
        outcome = executor.submit(refusal, loader, url, reject_limit=1)
        try:
            wait_until(lambda: rows(reader, progress) == [(pid, "docs", url, 0, 1, len(text), True, 1)])
            wait_until(lambda: any(notice.startswith("load 1 has read 0 of 1 files, 1161 kB") for notice in notices))
            assert statuses(reader) == ["running"]
            assert rows(stranger, progress) == []
            assert column(stranger, f"SELECT jsonlake.load_counters({pid})") == [None]
        finally:
            loader.cancel()
        assert outcome.result().sqlstate == "57014"
    assert rows(db, progress) == []


def test_records_are_for_those_who_may_read_the_collection(db, connect, folder):
    loader, reader = connect_new_role(db, connect), connect_new_role(db, connect)
    db.execute(f"GRANT INSERT ON docs TO PUBLIC; GRANT pg_read_server_files TO {loader.info.user}")
    load(loader, write(folder, "{secret"), reject_limit=1)
    assert counts(loader) == counts(reader) == {0}
    db.execute("GRANT SELECT (_id) ON docs TO PUBLIC")
    assert counts(reader) == {0}
    db.execute("GRANT SELECT ON docs TO PUBLIC")
    assert counts(loader) == counts(reader) == {1}

    db.execute("ALTER TABLE docs ENABLE ROW LEVEL SECURITY; CREATE POLICY some_rows ON docs USING (data ? 'open')")
    assert (counts(db), counts(loader), counts(reader)) == ({1}, {1}, {0})
    assert rows(reader, "SELECT FROM jsonlake.rejects WHERE text::int = 0") == []
    db.execute("REVOKE USAGE ON SCHEMA public FROM PUBLIC")
    assert counts(loader) == {0}


def test_records_cannot_be_forged_or_erased(db, connect, folder):
    path = write(folder, "{")
    load(db, path, reject_limit=1)
    role = connect_new_role(db, connect)
    db.execute(f"GRANT SELECT, INSERT ON docs TO PUBLIC; GRANT pg_read_server_files TO {role.info.user}")
    changes = ["INSERT INTO {} (load_id) VALUES (9)", "UPDATE {} SET load_id = 9", "DELETE FROM {}"]
    for statement in [
        *(change.format(f"jsonlake.{name}") for change in changes for name in [*TABLES, "loaded_files", "rejects"]),
        *(f"TRUNCATE jsonlake.{name}" for name in TABLES),
        "TRUNCATE docs",
        "SELECT setval('jsonlake.load_id_seq', 1)",
        f"SELECT jsonlake.load('docs', '{path}', replace => true)",
    ]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            role.execute(statement)

    db.execute("GRANT DELETE ON docs TO PUBLIC; ALTER TABLE docs ENABLE ROW LEVEL SECURITY")
    assert "row-level security" in refusal(role, path, replace=True).message_primary
    assert counts(db) == {1}


def test_an_ordinary_role_runs_the_whole_pipeline(db, connect, folder, minio):
    write(folder, numbered(1) + "{", "20240901/a.json")
    write(folder, numbered(2), "20240902/a.json")
    bucket = minio.upload(folder)
    role = connect_new_role(db, connect)
    minio.create_server(db, bucket)
    db.execute(
        f"""CREATE SCHEMA AUTHORIZATION {role.info.user};
            GRANT USAGE ON FOREIGN SERVER minio TO {role.info.user};
            CREATE USER MAPPING FOR {role.info.user} SERVER minio
                OPTIONS (access_key_id '{minio.access_key_id}', secret_access_key '{minio.secret_access_key}')"""
    )
    create_docs(role)
    materialize_numbers(role)
    role.execute(
        f"CALL jsonlake.backfill('docs', '{bucket}${{date}}/*', '2024-09-01', '2024-09-02', reject_limit => 1)"
    )
    load(role, bucket + "20240902/*", source_date=DAY, replace=True)
    role.execute("INSERT INTO docs (data) SELECT data FROM jsonlake.read(%s)", [bucket + "20240902/*"])
    assert numbers(role) == column(role, "SELECT n FROM stored_numbers") == [2, 2, 2]
    assert statuses(role) == ["succeeded"] * 3
    role.execute("DROP TABLE docs CASCADE")
    assert counts(db) == {0}
