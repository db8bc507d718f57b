"""The fixtures keep the promises that other tests rely on."""

import http.client
import json
import stat
import urllib.parse

import pytest

from harness.datasets import DATA_SETS


def test_cluster_is_closed_to_other_users(cluster, db):
    assert db.execute("SHOW listen_addresses").fetchone() == ("",)
    assert stat.S_IMODE(cluster.folder.stat().st_mode) == 0o700


def test_server_reads_the_folder(connect, folder):
    (folder / "note").write_text("hello")
    assert connect().execute("SELECT pg_read_file(%s)", [str(folder / "note")]).fetchone() == ("hello",)


def test_restart_applies_new_settings(make_cluster):
    cluster = make_cluster({"work_mem": "5MB"})
    cluster.settings["work_mem"] = "6MB"
    cluster.restart("immediate")
    assert cluster.run("psql", "-Atc", "SHOW work_mem").stdout == "6MB\n"


def test_oracle_is_plain_postgresql_18(oracle):
    assert oracle.info.server_version // 10000 == 18
    assert oracle.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'jsonlake'").fetchall() == []


def test_minio_holds_an_uploaded_folder(minio, folder):
    (folder / "date=1").mkdir()
    (folder / "date=1" / "a.json").write_text("{}")
    assert minio.upload(folder, "uploaded") == "s3://uploaded/"
    assert minio.mc("cat", "store/uploaded/date=1/a.json").stdout == "{}"


def test_http_serves_the_folder(http_url, folder):
    (folder / "a.json").write_text("{}")
    client = http.client.HTTPConnection(urllib.parse.urlsplit(http_url).netloc)
    client.request("GET", "/a.json")
    assert client.getresponse().read() == b"{}"


@pytest.mark.parametrize("data_set", DATA_SETS)
def test_generator_is_seeded_and_spells_json_as_python_does(generate, data_set):
    documents = list(generate(data_set, percent=1).documents())
    assert documents == [json.dumps(json.loads(document)) for document in documents]
    assert documents == list(generate(data_set, percent=1).documents())
    assert documents != list(generate(data_set, percent=1, seed=2).documents())
