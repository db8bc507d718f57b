"""Each kind of store is listed and read, with each kind of credential."""

import gzip
import json
import ssl
import subprocess
from urllib.parse import unquote

import pytest

from harness import mock_store
from harness.file_server import create_server
from loading import column, create_docs, load, refusal, write
from stores import BUCKETS, failure, listed, on_stores, publish, results, set_keys

pytest_plugins = ["store_fixtures"]

NAMES = [
    "plain.json",
    "a b+c.json",
    "100%25 & <x>'\".json",
    "#;=,@:~$!(){}[]^`|.json",
    "star*mark?.json",
    "naïve € 😀.json",
    "day=1/deep/er.json",
]


@pytest.fixture(autouse=True)
def docs(db):
    create_docs(db)


@on_stores(*BUCKETS)
def test_any_name_is_listed_and_loaded(db, folder, store):
    for name in NAMES:
        write(folder, json.dumps({"name": name}), f"in/{name}")
    write(folder, gzip.compress(b'{"name":"packed"}'), "in/packed.gz")
    write(folder, "", "in/empty.json")
    write(folder, "not JSON", "inside.json")
    root = publish(db, store, folder) + "in/"

    files = results(db, "list_files", root + "**")
    spelled = unquote if root.startswith("http") else str
    assert {spelled(row.file): row.bytes for row in files} == {
        root + name: (folder / "in" / name).stat().st_size for name in [*NAMES, "packed.gz", "empty.json"]
    }
    for row in files:
        assert row.version
        assert results(db, "list_files", row.file) == [row]
    assert len(listed(db, root + "*.json")) == len(NAMES)
    assert listed(db, root + "day=${date}/*/??.json", source_date="2024-01-01", date_mask="Q") == [root + NAMES[-1]]
    assert listed(db, root + "none.json") == listed(db, root + "none/*") == []

    load(db, root + "**")
    assert sorted(column(db, "SELECT data ->> 'name' FROM docs")) == sorted([*NAMES, "packed"])


@pytest.mark.long
@pytest.mark.parametrize(("store", "files"), [("minio", 2100), ("azurite", 5100)], indirect=["store"])
def test_more_files_than_a_page_holds(db, folder, store, files):
    for number in range(files):
        write(folder, f'{{"n":{number}}}', f"{number}.json")
    load(db, publish(db, store, folder) + "*")
    assert column(db, "SELECT (data -> 'n')::int FROM docs ORDER BY 1") == list(range(files))


def test_local_files_are_listed(db, folder):
    write(folder, "{}", "b.json")
    write(folder, "{ }", "a.json")
    write(folder, "{", "c.json.jsonlake-unfinished")
    assert [row[:2] for row in results(db, "list_files", folder / "*")] == [
        (f"{folder}/a.json", 3),
        (f"{folder}/b.json", 2),
    ]
    assert listed(db, folder / "none.json") == []


def test_a_web_file_without_an_etag_has_its_time_for_a_version(db, folder, http_url):
    write(folder, "{}")
    [file] = results(db, "list_files", http_url + "a.json?sig=1")
    assert (file.file, file.bytes, file.version.endswith("GMT")) == (http_url + "a.json", 2, True)


@on_stores("web")
def test_a_web_server_gets_a_token_or_a_password(db, folder, store):
    write(folder, "{}")
    location = publish(db, store, folder) + "a.json"
    assert load(db, location).documents == 1
    db.execute("DROP SERVER store CASCADE")
    assert failure(db, "list_files", location).message_detail == "The store answered 401."
    store.keys = {"http_user": "me", "http_password": "a:b c"}
    assert listed(db, location.replace("//", "//me:a%3Ab%20c@")) == [location]
    assert listed(db, publish(db, store, folder) + "a.json") == [location]


@on_stores("oci_par")
def test_a_preauthenticated_url_needs_no_server(db, folder, store):
    write(folder, "{}")
    root = store.upload(folder)
    signed = root.replace("/n/", f"/p/{store.keys['par_token']}/n/")
    assert listed(db, signed + "?.json") == [root + "a.json"]
    assert load(db, signed + "a.json").documents == 1


@pytest.mark.parametrize(
    ("store", "option", "code"),
    [
        ("s3", "session_token", "403 InvalidAccessKeyId"),
        ("gcs", "secret_access_key", "403 SignatureDoesNotMatch"),
        ("oci", "fingerprint", "401 NotAuthenticated"),
        ("oci_par", "par_token", "401 NotAuthenticated"),
        ("azurite", "sas_token", "403 AuthorizationFailure"),
    ],
    indirect=["store"],
)
def test_wrong_keys_are_named(db, folder, store, option, code):
    root = publish(db, store, folder)
    set_keys(
        db,
        **{option: store.keys[option] + "0"} if option != "sas_token" else {option: store.sas_token("r", "2001-01-01")},
    )
    for name in ["a.json", "*"]:
        error = refusal(db, root + name)
        assert (error.sqlstate, error.message_detail) == ("42501", f"The store answered {code}.")


@on_stores("minio", "azurite", "oci")
def test_a_missing_bucket_is_not_a_missing_file(db, folder, store):
    root = store.upload(folder)[:-1].replace("bucket", "absent").replace("container", "absent") + "/"
    store.create_server(db, root)
    for name in ["a.json", "*"]:
        assert failure(db, "list_files", root + name).sqlstate == "58P01"


@on_stores("minio", "s3")
def test_the_region_is_found(db, folder, store):
    write(folder, "{}")
    assert load(db, publish(db, store, folder, region="ap-south-1") + "*").documents == 1
    assert not any("elsewhere" in target for _, _, target in getattr(store, "requests", []))


def test_temporary_keys(db, folder, minio):
    write(folder, "{}")
    root = minio.upload(folder)
    create_server(db, "store", {"location": root, "endpoint": minio.endpoint}, minio.temporary_keys())
    assert load(db, root + "*").documents == 1
    set_keys(db, session_token="wrong")
    assert "session_token" in failure(db, "list_files", root + "*").message_hint


def test_connections_are_reused(db, store):
    store.page_size = 50
    store.objects = {f"{number}.json": b"{}" for number in range(300)}
    store.create_server(db, store.location)
    assert load(db, store.location + "*").documents == 300
    assert len({client for client, _, _ in store.requests}) < 100


def test_a_backend_with_many_open_files_makes_room(make_cluster, store):
    limit = 400
    with make_cluster({"max_files_per_process": limit}).create_database("crowded") as db:
        create_docs(db)
        store.objects = {f"{number}.json": b"{}" for number in range(60)}
        store.create_server(db, store.location, attempts="1")
        pid = db.info.backend_pid
        # Only the process's own account may lower its limit.
        db.execute(f"COPY (SELECT WHERE false) TO PROGRAM 'prlimit --pid {pid} --nofile={limit + 5}'")
        db.execute("BEGIN;" + "".join(f"CREATE TABLE t{number} AS SELECT 1;" for number in range(limit)) + "COMMIT")
        for call in [("load", "docs", store.location + "*"), ("export", "docs", store.location + "out")]:
            db.execute("".join(f"TABLE t{number};" for number in range(limit)))
            assert column(db, "SELECT count(*) FROM pg_ls_dir('/proc/self/fd')")[0] > limit - 20
            assert len(results(db, *call)) == 1


def certify(folder, name, *options):
    """Returns the paths of a new certificate and of its key."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    request = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    subprocess.run(
        [*request, "-subj", f"/CN={name}", "-out", certificate, "-keyout", key, *options],
        check=True,
        capture_output=True,
    )
    return certificate, key


@pytest.mark.parametrize(
    ("address", "trusted", "is_read"),
    [
        ("127.0.0.1", "issuer", True),
        ("127.0.0.1", "other", False),
        ("127.0.0.1", None, False),
        ("127.0.0.2", "issuer", False),
    ],
)
def test_tls_is_verified(db, tmp_path, address, trusted, is_read):
    authorities = {name: certify(tmp_path, name) for name in ("issuer", "other")}
    issuer, issuer_key = authorities["issuer"]
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(
        *certify(tmp_path, "store", "-CA", issuer, "-CAkey", issuer_key, "-addext", f"subjectAltName=IP:{address}")
    )
    with mock_store.MockS3().running(tls) as store:
        store.objects["a.json"] = b"{}"
        store.create_server(db, store.location, ca_certificate=authorities[trusted][0].read_text() if trusted else "")
        if is_read:
            assert load(db, store.location + "*").documents == 1
        else:
            error = refusal(db, store.location + "*")
            assert (error.sqlstate, "ca_certificate" in error.message_hint, store.requests) == ("08006", True, [])
