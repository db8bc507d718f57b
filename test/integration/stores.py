"""What the tests of stores and exports share. Every location here is on loopback or under a server that is."""

import time
from pathlib import Path

import psycopg
import pytest
from psycopg import sql
from psycopg.rows import namedtuple_row

from harness import mock_store

MOCKS = {
    "s3": mock_store.MockS3,
    "gcs": mock_store.MockGoogle,
    "oci": mock_store.MockOci,
    "oci_par": mock_store.MockOciPreauthenticated,
    "oci_s3": mock_store.MockOciCompatible,
    "web": mock_store.MockWeb,
}
BUCKETS = ["minio", "azurite", *(name for name in MOCKS if name != "web")]


def on_stores(*names):
    return pytest.mark.parametrize("store", names, indirect=True)


def publish(db, store, folder, **options):
    """Upload a folder and make a server for it. Returns its location."""
    location = store.upload(folder)
    store.create_server(db, location, "store", **options)
    return location


def set_keys(db, **keys):
    for name, value in keys.items():
        statement = sql.SQL("ALTER USER MAPPING FOR CURRENT_USER SERVER store OPTIONS (SET {} {})")
        db.execute(statement.format(sql.Identifier(name), value))


def rows(db, function, *positional, **named):
    arguments = [sql.Literal(str(value)) for value in positional]
    arguments += [sql.SQL("{} => {}").format(sql.Identifier(name), value) for name, value in named.items()]
    query = sql.SQL("SELECT * FROM {}({})").format(sql.Identifier("jsonlake", function), sql.SQL(", ").join(arguments))
    return db.cursor(row_factory=namedtuple_row).execute(query).fetchall()


def failure(db, function, *positional, **named):
    with pytest.raises(psycopg.Error) as caught:
        rows(db, function, *positional, **named)
    return caught.value.diag


def listed(db, location, **arguments):
    return [row.file for row in rows(db, "list_files", location, **arguments)]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def await_single_thread(pid):
    """The kernel lists a thread for a moment after it has been joined."""
    wait_until(lambda: len(list(Path(f"/proc/{pid}/task").iterdir())) == 1)
