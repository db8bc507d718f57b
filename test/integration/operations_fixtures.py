"""Ordinary roles, for the tests of jobs, retention, alerts and maintenance."""

import psycopg
import pytest

from operations import MODEL


@pytest.fixture
def role(db, connect):
    """Makes a role that may use files and create tables, and returns a connection of its own."""

    def make(name: str, *grants: str) -> psycopg.Connection:
        name = f'"{db.info.dbname} {name}"'
        db.execute(f"CREATE ROLE {name} LOGIN IN ROLE pg_read_server_files, pg_write_server_files")
        for grant in ("CREATE ON SCHEMA public", *grants):
            db.execute(f"GRANT {grant} TO {name}")
        return connect(user=name.strip('"'))

    return make


@pytest.fixture
def owner(role):
    """The connection of an ordinary role that owns the model."""
    connection = role("Owner")
    connection.execute(MODEL)
    return connection
