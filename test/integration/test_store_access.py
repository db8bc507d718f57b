"""An ordinary role reaches what it was granted and nothing else, and no secret shows anywhere."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness.file_server import create_server
from harness.mock_store import Answer, MockWeb
from loading import column, create_docs, load, write
from stores import failure, listed, on_stores, results

pytest_plugins = ["store_fixtures"]

READERS = [("list_files",), ("load", "docs"), ("read",)]


@pytest.fixture
def docs(db, analyst):
    create_docs(db)
    db.execute("GRANT SELECT, INSERT ON docs TO store_analyst; INSERT INTO docs (data) VALUES ('{}')")


def grant(db, store, folder, name="store", **options):
    """With keys that the role can use, but not read."""
    create_server(db, name, {"location": store.location + folder, **store.server_options(), **options}, store.keys)
    keys = ", ".join(f"{option} '{value}'" for option, value in store.keys.items())
    db.execute(f"CREATE USER MAPPING FOR PUBLIC SERVER {name} OPTIONS ({keys})")
    db.execute(f"GRANT USAGE ON FOREIGN SERVER {name} TO store_analyst")


@on_stores("s3", "oci", "oci_par", "web")
def test_nothing_outside_a_granted_folder_is_reached(db, analyst, docs, store):
    store.objects = dict.fromkeys(["sales/a.json", "sales2/a.json", "a.json"], b"{}")
    grant(db, store, "sales", writable="true")
    # A bucket is always reached through its server, so that not even a broken check could address its default host.
    credentials = ["store"] if store.location.startswith("s3") else ["store", None]
    outside = [
        "a.json",
        "sales2/a.json",
        "sales/../a.json",
        "sales/%2e%2e/a.json",
        "sales/..%2Fa.json",
        "sales/..\\a.json",
    ]
    for credential in credentials:
        for name in outside + ([] if isinstance(store, MockWeb) else ["*/a.json", "sales*/a.json", "sales?/a.json"]):
            for call in [*READERS, ("export", "docs")]:
                assert failure(analyst, *call, store.location + name, credential=credential).sqlstate == "42501"
        climbing = {"source_date": "2024-09-01", "date_mask": '".."', "credential": credential}
        assert failure(analyst, "list_files", store.location + "sales/${date}/a.json", **climbing).sqlstate == "42501"
    assert store.requests == []
    assert load(analyst, store.location + "sales/a.json").documents == 1
    assert column(analyst, "SELECT count(umoptions) FROM pg_user_mappings") == [0]

    db.execute("REVOKE USAGE ON FOREIGN SERVER store FROM store_analyst")
    for credential in credentials:
        assert (
            failure(analyst, "list_files", store.location + "sales/a.json", credential=credential).sqlstate == "42501"
        )


@on_stores("oci")
def test_writing_is_a_right_of_its_own(db, analyst, docs, store):
    grant(db, store, "out/deep/", "reading")
    for credential in [None, "reading"]:
        error = failure(analyst, "export", "docs", store.location + "out/deep/", credential=credential)
        assert (error.sqlstate, error.message_detail) == ("42501", 'Server "reading" is only for reading.')
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        analyst.execute("ALTER SERVER reading OPTIONS (writable 'true')")
    with pytest.raises(psycopg.errors.FdwInvalidOptionName):
        analyst.execute("CREATE USER MAPPING FOR CURRENT_USER SERVER reading OPTIONS (writable 'true')")
    assert store.requests == []
    grant(db, store, "out/", "writing", writable="true")
    assert len(results(analyst, "export", "docs", store.location + "out/deep/")) == len(store.objects) == 1
    assert len(results(analyst, "export", "docs", store.location + "out")) == 1


def test_local_files_need_their_roles(db, analyst, docs, folder):
    path = write(folder, "{}")
    db.execute("GRANT pg_write_server_files TO store_analyst")
    assert len(results(analyst, "export", "docs", folder / "first")) == 1
    for call in READERS:
        assert failure(analyst, *call, path).sqlstate == "42501"
    db.execute("REVOKE pg_write_server_files FROM store_analyst; GRANT pg_read_server_files TO store_analyst")
    assert listed(analyst, path) == [str(path)]
    assert failure(analyst, "export", "docs", folder / "second").sqlstate == "42501"


@on_stores("s3", "oci", "web")
def test_a_redirect_is_not_followed(db, analyst, docs, store):
    grant(db, store, "")
    with MockWeb().running() as elsewhere:
        store.deliver = lambda request, _: request.send(
            Answer(307, headers={"Location": elsewhere.location + "a.json"})
        )
        for call in READERS:
            assert "not followed" in failure(analyst, *call, store.location + "a.json").message_hint
        assert elsewhere.requests == []


@on_stores("web")
def test_keys_stay_with_their_server(db, store):
    store.create_server(db, store.location)
    with MockWeb().running() as elsewhere:
        elsewhere.keys = store.keys
        assert failure(db, "list_files", elsewhere.location + "a.json").message_detail == "The store answered 401."


@on_stores("oci_par")
def test_no_secret_reaches_a_message_the_log_or_a_view(make_cluster, store):
    cluster = make_cluster({"log_statement": "all", "log_min_duration_statement": 0})
    token = store.keys["par_token"]
    store.objects = {"good.json": b"{}", "bad.json": b"{"}
    signed = store.location.replace("/n/", f"/p/{token}/n/")
    web = store.url.replace("//", f"//me:{token}@") + f"a.json?sv=1&sig={token}"
    messages = []
    with cluster.create_database("secrets") as db:
        create_docs(db)
        store.create_server(db, store.location)
        load(db, signed + "good.json")
        for statement, parameters in [
            *((f"SELECT jsonlake.load('docs', '{url}')", None) for url in (signed + "bad.json", signed + "none", web)),
            ("SELECT jsonlake.load('docs', %s)", [web]),
            (f"DO $$ BEGIN PERFORM jsonlake.load('docs', '{web}'); END $$", None),
            (f"SELECT jsonlake.export('docs', '{signed}*')", None),
            (f"SELECT jsonlake.load('misspelled', '{web}')", None),
            (f"SELECT jsonlake.load('docs', '{store.url}none.json?code={token}')", None),
            (f"SELECT jsonlake.load('docs', '{store.url}p/{token}/n/space/b/bucket/none.json')", None),
            (f"ALTER USER MAPPING FOR postgres SERVER mock OPTIONS (secret_access_key '{token}')", None),
            (f"ALTER USER MAPPING FOR postgres SERVER mock OPTIONS (misspelled '{token}')", None),
            (f"DO 'BEGIN CREATE USER MAPPING FOR PUBLIC SERVER none OPTIONS (sas_token ''{token}''); END'", None),
        ]:
            with pytest.raises(psycopg.Error) as caught:
                db.execute(statement, parameters)
            error = caught.value.diag
            messages += [error.message_primary, error.message_detail, error.message_hint, error.context]
        relations = "SELECT oid::regclass FROM pg_class WHERE relnamespace = 'jsonlake'::regnamespace AND relkind = 'r'"
        contents = [db.execute(f"SELECT * FROM {name}").fetchall() for name in column(db, relations)]
    log = cluster.log.read_text()
    assert "good.json" in str(contents)
    assert "Statement: SELECT jsonlake.load('misspelled', 'http://***@" in log
    assert token not in f"{messages} {contents} {log}"


@on_stores("oci_par")
def test_no_secret_stays_in_pg_stat_activity(db, connect, store):
    token = store.keys["par_token"]
    worker = connect()
    activity = f"SELECT query FROM pg_stat_activity WHERE pid = {worker.info.backend_pid}"
    asked, seen = threading.Event(), threading.Event()
    store.deliver = lambda request, answer: (asked.set(), seen.wait(60), request.send(answer))
    with ThreadPoolExecutor() as executor:
        executor.submit(listed, worker, store.location.replace("/n/", f"/p/{token}/n/") + "*")
        assert asked.wait(60)
        [query] = column(db, activity)
        seen.set()
    assert "/p/***/n/" in query
    store.create_server(worker, store.location)
    assert '"par_token" ***' in column(db, activity)[0]
