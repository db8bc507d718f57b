"""The arguments of jsonlake.load, and the rules of a collection that apply to it."""

import gzip
import json
import random
import re
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler

import psycopg
import pytest

from harness.file_server import serving
from loading import DAY, as_jsonb, column, connect_new_role, create_docs, load, refusal, stored, write

THREE_LINES = '{"n":1}\n{"n":2}\n{"n":3}\n'


def days(db):
    return column(db, "SELECT document_date FROM docs ORDER BY 1")


@pytest.fixture
def loader(db, connect):
    return connect_new_role(db, connect)


def test_result_row(db, folder):
    create_docs(db)
    write(folder, THREE_LINES, "a.json")
    write(folder, gzip.compress(THREE_LINES.encode()), "deeper/b.json")
    first, second = (load(db, f"file://{folder}/**/*.json") for _ in range(2))
    assert first[:-1] == (1, 2, 0, 6, 0, 2 * len(THREE_LINES))
    assert second[:-1] == (2, 0, 2, 0, 0, 0)


def test_date_in_the_location(db, folder):
    create_docs(db)
    write(folder, '{"n":1}', "20240901/20240901.json")
    write(folder, '{"n":2}', "year=2024/09/02.json")
    load(db, folder / "${date}/${date}.json", source_date=DAY)
    load(db, folder / "${date}.json", source_date=date(2024, 9, 2), date_mask='"year="YYYY/MM/DD')
    assert column(db, "SELECT document_date || ' ' || (data ->> 'n') FROM docs ORDER BY 1") == [
        "2024-09-01 1",
        "2024-09-02 2",
    ]


def test_bad_arguments(db, folder):
    create_docs(db)
    path = write(folder, "{}")
    for location, arguments, sqlstate in [
        (folder / "${date}.json", {}, "22023"),
        (folder / "${date}.json", {"source_date": DAY, "date_mask": ""}, "22023"),
        (path, {"source_date": "infinity"}, "22008"),
        (path, {"envelope": None}, "22004"),
        (path, {"unpack": "$.a ? (@ > 1)"}, "22023"),
        (path, {"credential": "unknown"}, "42704"),
        (path, {"reject_limit": -1}, "22023"),
        (path, {"on_duplicate": "merge"}, "22023"),
        *[(path, {"encoding": name}, "22023") for name in ["", "Klingon", "UTF-8//IGNORE"]],
        ("a.json", {}, "22023"),
    ]:
        assert refusal(db, location, **arguments).sqlstate == sqlstate, arguments
    db.execute("SET default_transaction_read_only = on")
    assert refusal(db, path).sqlstate == "25006"


def test_the_day_is_today_in_the_collections_zone(db, folder):
    create_docs(db, time_zone="Pacific/Kiritimati")
    with db.transaction():
        load(db, write(folder, "{}"))
        assert days(db) == column(db, "SELECT (now() AT TIME ZONE 'Pacific/Kiritimati')::date")


def test_date_path_comes_before_source_date(db, folder):
    create_docs(db, date_path="$.at", time_zone="Europe/Berlin")
    load(db, write(folder, '{"at":"2024-03-01T23:30:00Z"} {"at":"2024-03-01T23:30:00"}'), source_date=DAY)
    assert days(db) == [date(2024, 3, 1), date(2024, 3, 2)]


def test_envelope(db, folder):
    create_docs(db, date_path="$.document_date")
    load(db, write(folder, '{"_id":7}'), source_date=DAY, envelope=True)
    row_id, document = db.execute("SELECT _id, data FROM docs").fetchone()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}", document.pop("inserted_timestamp"))
    assert document == {"_id": row_id, "document_date": "2024-09-01", "document_body": {"_id": 7}}


def test_own_ids(db, folder):
    create_docs(db)
    load(db, write(folder, '{"_id":"a"} {"_id":1.50} {"_id":{"$oid":"x"}} {"_id":true} {"_id":null,"_id":""}'))
    assert column(db, "SELECT _id FROM docs ORDER BY 1") == ["", "1.50", "a", "true", '{"$oid": "x"}']


def test_an_id_larger_than_a_page(db, folder):
    create_docs(db, primary_key=False)
    ids = [random.Random(size).randbytes(size).hex() for size in (1, 1500, 100_000)]
    texts = [json.dumps({"_id": text}) for text in ids]
    load(db, write(folder, "\n".join(texts)))
    db.execute("VACUUM docs")
    assert column(db, "SELECT _id FROM docs ORDER BY length(_id)") == ids
    assert stored(db, "data") == as_jsonb(db, texts)


def test_loads_in_one_transaction(db, folder):
    create_docs(db)
    path = write(folder, THREE_LINES)
    with db.transaction():
        with db.transaction(force_rollback=True):
            load(db, path)
        db.execute("SELECT jsonlake.load('docs', %s, force => true) FROM generate_series(1, 2)", [str(path)])
        with pytest.raises(psycopg.DataError), db.transaction():
            load(db, write(folder, "{", "broken.json"))
    assert stored(db) == as_jsonb(db, THREE_LINES.split() * 2)


def test_unpack(db, folder):
    create_docs(db)
    pages = '{"hits":[{"source":{"n":1}},{"source":{"n":2}}]}\n{"hits":[]}\n'
    file = write(folder, pages)
    for path in ["$.hit[*]", "$.hits[*].sauce", "strict $.hits.source"]:
        assert refusal(db, file, unpack=path).sqlstate == "22000", path
    load(db, file, unpack="$.hits[*].source")
    assert stored(db) == as_jsonb(db, ['{"n":1}', '{"n":2}'])


@pytest.mark.parametrize(("partition_by", "partitions"), [("day", 70), ("month", 3)])
def test_many_days_in_one_load(db, folder, partition_by, partitions):
    create_docs(db, date_path="$.day", partition_by=partition_by)
    texts = [json.dumps({"day": str(DAY + timedelta(n % 70)), "n": n}) for n in range(20_000)]
    db.execute("SET jsonlake.load_memory = '1MB'")
    load(db, write(folder, "\n".join(texts)))
    assert stored(db) == as_jsonb(db, texts)
    assert column(db, "SELECT count(DISTINCT tableoid) FROM docs") == [partitions]
    assert column(db, "SELECT bool_and(document_date = (data ->> 'day')::date) FROM docs") == [True]


def test_gzip_over_http_is_decompressed_once(db):
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Encoding", "gzip")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(body)

    body = gzip.compress(THREE_LINES.encode())
    create_docs(db)
    with serving(Handler) as url:
        load(db, url + "a.json.gz")
    assert stored(db) == as_jsonb(db, THREE_LINES.split())


@pytest.mark.parametrize(
    ("rule", "sqlstate"),
    [
        ("ALTER TABLE docs ADD CHECK (data -> 'n' <> '2')", "23514"),
        ("ALTER TABLE {partition} ADD CHECK (data -> 'n' <> '2')", "23514"),
        ("CREATE UNIQUE INDEX ON {partition} ((data -> 'n' = '1'))", "23505"),
        ("ALTER TABLE docs ADD COLUMN n int GENERATED ALWAYS AS (1 / ((data -> 'n')::int - 2)) STORED", "22012"),
    ],
)
def test_constraints_apply_and_name_the_line(db, folder, rule, sqlstate):
    create_docs(db)
    load(db, write(folder, '{"n":0}', "first"), source_date=DAY)
    db.execute(rule.format(partition=column(db, "SELECT tableoid::regclass::text FROM docs")[0]))
    error = refusal(db, write(folder, THREE_LINES), source_date=DAY)
    assert error.sqlstate == sqlstate
    assert f'line 2 of "{folder}/a.json"' in error.context


def test_triggers_apply(db, folder):
    create_docs(db)
    db.execute(
        """CREATE TABLE seen (rows bigint);
           CREATE FUNCTION skip_two() RETURNS trigger LANGUAGE plpgsql AS
               $$ BEGIN RETURN CASE WHEN NEW.data -> 'n' <> '2' THEN NEW END; END $$;
           CREATE FUNCTION count_rows() RETURNS trigger LANGUAGE plpgsql AS
               $$ BEGIN INSERT INTO seen SELECT count(data -> 'n') FROM added; RETURN NULL; END $$;
           CREATE TRIGGER skip_two BEFORE INSERT ON docs FOR EACH ROW EXECUTE FUNCTION skip_two();
           CREATE TRIGGER count_rows AFTER INSERT ON docs REFERENCING NEW TABLE AS added
               EXECUTE FUNCTION count_rows()"""
    )
    assert load(db, write(folder, THREE_LINES)).documents == 2
    assert stored(db) == as_jsonb(db, ['{"n":1}', '{"n":3}'])
    assert column(db, "SELECT rows FROM seen") == [2]


def test_added_and_dropped_columns(db, folder):
    create_docs(db)
    path = write(folder, THREE_LINES)
    db.execute("ALTER TABLE docs ADD COLUMN origin text DEFAULT 'lake', ADD COLUMN serial_number serial")
    load(db, path)
    assert column(db, "SELECT origin || serial_number FROM docs ORDER BY 1") == ["lake1", "lake2", "lake3"]
    db.execute("ALTER TABLE docs DROP COLUMN origin, DROP COLUMN serial_number")
    load(db, path, force=True)
    load(db, path, source_date=DAY, force=True)
    assert stored(db) == as_jsonb(db, THREE_LINES.split() * 3)


def test_row_security_applies(db, loader, folder):
    create_docs(db)
    db.execute(
        f"""GRANT INSERT ON docs TO PUBLIC;
            GRANT pg_read_server_files TO {loader.info.user};
            ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
            CREATE POLICY small ON docs WITH CHECK (data -> 'n' < '3')"""
    )
    error = refusal(loader, write(folder, THREE_LINES))
    assert (error.sqlstate, "line 3 of" in error.context) == ("42501", True)
    assert load(loader, write(folder, '{"n":1}')).documents == 1


def test_local_files_need_insert_and_pg_read_server_files(db, loader, folder):
    create_docs(db)
    path = write(folder, THREE_LINES)
    assert refusal(loader, path).message_primary == "permission denied for table docs"
    db.execute("GRANT INSERT ON docs TO PUBLIC")
    error = refusal(loader, path)
    assert (error.sqlstate, "pg_read_server_files" in error.message_detail) == ("42501", True)
    db.execute(f"GRANT pg_read_server_files TO {loader.info.user}")
    assert load(loader, path).documents == 3


def test_remote_files_need_usage_on_a_server(db, loader, folder, http_url):
    create_docs(db)
    write(folder, THREE_LINES, "open/a.json")
    write(folder, THREE_LINES, "closed/a.json")
    db.execute(
        f"""GRANT INSERT ON docs TO PUBLIC;
            CREATE SERVER web FOREIGN DATA WRAPPER jsonlake OPTIONS (location '{http_url}open/')"""
    )
    for credential in [None, "web"]:
        assert refusal(loader, http_url + "open/a.json", credential=credential).sqlstate == "42501"
    db.execute("GRANT USAGE ON FOREIGN SERVER web TO PUBLIC")
    for credential in [None, "web"]:
        assert load(loader, http_url + "open/a.json", credential=credential, force=True).documents == 3
        for outside in ["closed/a.json", "open/../closed/a.json"]:
            assert refusal(loader, http_url + outside, credential=credential).sqlstate == "42501"
