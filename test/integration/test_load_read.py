"""jsonlake.read queries files in place."""

import gzip

import psycopg
import pytest

from loading import (
    DAY,
    column,
    connect_new_role,
    create_docs,
    endless_file,
    numbered,
    numbers,
    rows,
    wait_for_one_thread,
    write,
)
from random_documents import RandomJson


def test_rows_come_in_order_with_their_places(db, folder, minio):
    generator = RandomJson(7)
    expected = []
    for name in (f"{number:02}.json" for number in range(30)):
        texts = [generator.document(number) for number in range(3000 if name == "03.json" else 5)]
        write(folder, "\n\n".join(texts), name)
        jsonb = column(db, "SELECT unnest(%b::text[])::jsonb::text", [texts])
        expected += [(name, 2 * number + 1, text) for number, text in enumerate(jsonb)]
    bucket = minio.upload(folder)
    minio.create_server(db, bucket)
    for root in [f"{folder}/", bucket]:
        query = "SELECT replace(file, %s, ''), line, data::text FROM jsonlake.read(%s)"
        assert rows(db, query, [root, root + "*.json"]) == expected


def test_arguments(db, folder):
    write(folder, gzip.compress('{"r":["é",[1],null]}'.encode("utf-16")), "01.09/a")
    query = """SELECT data::text FROM jsonlake.read(%s, source_date => %s, date_mask => 'DD.MM', unpack => '$.r[*]',
                                                    encoding => 'UTF-16', missing_ok => true)"""
    assert column(db, query, [f"{folder}/${{date}}/*", DAY]) == ['"é"', "[1]", "null"]
    assert column(db, query, [f"{folder}/none/*", DAY]) == []


def test_insert_select_for_each_of_several_locations(db, folder):
    create_docs(db)
    locations = [str(write(folder, numbered(n, n + 1), str(n))) for n in (1, 3)]
    db.execute(
        "INSERT INTO docs (data) SELECT data FROM unnest(%s::text[]) l, jsonlake.read(l) WHERE data -> 'n' <> '3'",
        [locations],
    )
    assert numbers(db) == [1, 2, 4]
    assert rows(db, "SELECT * FROM jsonlake.loaded_files") == []


def test_a_limit_ends_the_reading(db):
    with endless_file(numbered(*range(100_000))) as (url, _):
        assert column(db, "SELECT line FROM jsonlake.read(%s) LIMIT 2", [url]) == [1, 2]
        wait_for_one_thread(db.info.backend_pid)
        db.execute("SET statement_timeout = '200ms'")
        with pytest.raises(psycopg.errors.QueryCanceled):
            db.execute("SELECT count(*) FROM jsonlake.read(%s)", [url])
        wait_for_one_thread(db.info.backend_pid)


def test_a_backend_that_is_reading_can_be_terminated(db, connect):
    reader = connect(autocommit=False)
    with endless_file(numbered(*range(100_000))) as (url, _):
        reader.execute(f"DECLARE lines CURSOR FOR SELECT line FROM jsonlake.read('{url}')")
        assert column(reader, "FETCH 1 FROM lines") == [1]
        assert column(db, f"SELECT pg_terminate_backend({reader.info.backend_pid}, 60000)") == [True]
    # A crash would have ended this connection too.
    assert column(db, "SELECT 1") == [1]


def test_errors(db, connect, folder):
    path = str(write(folder, numbered(1) + "{"))
    for connection, location, message in [
        (db, path, "line 2 of"),
        (db, path + "x", "no file matches"),
        (db, None, "must not be null"),
        (connect_new_role(db, connect), path, "permission denied"),
    ]:
        with pytest.raises(psycopg.Error, match=message):
            connection.execute("SELECT * FROM jsonlake.read(%s)", [location])
