"""What the tests of stores and exports share. Every location here is on loopback or under a server that is."""

import psycopg
import pytest
from psycopg import sql

from harness import mock_store
from loading import call_cursor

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


def results(db, function, *positional, **named):
    return call_cursor(db, function, *positional, **named).fetchall()


def failure(db, function, *positional, **named):
    with pytest.raises(psycopg.Error) as caught:
        results(db, function, *positional, **named)
    return caught.value.diag


def listed(db, location, **arguments):
    return [row.file for row in results(db, "list_files", location, **arguments)]
