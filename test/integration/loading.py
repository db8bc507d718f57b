"""What the tests of jsonlake.load share."""

import contextlib
import secrets
import threading
import time
from collections import Counter
from datetime import date
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import psycopg
import pytest
from psycopg import sql
from psycopg.rows import namedtuple_row

from harness.file_server import serving

DAY = date(2024, 9, 1)
PATIENCE_SECONDS = 60

# With these arguments, any JSON value is a document.
WHOLE_VALUES = {"unpack": "$", "envelope": True}


def call_cursor(db, function, *positional, **named):
    arguments = [sql.Literal(str(value)) for value in positional]
    arguments += [sql.SQL("{} => {}").format(sql.Identifier(name), value) for name, value in named.items()]
    statement = sql.SQL("SELECT * FROM {}({})").format(
        sql.Identifier("jsonlake", function), sql.SQL(", ").join(arguments)
    )
    return db.cursor(row_factory=namedtuple_row).execute(statement)


def call(db, function, *positional, **named):
    return call_cursor(db, function, *positional, **named).fetchone()


def create_docs(db, **settings):
    call(db, "create_collection", "docs", **settings)


def load(db, location, **arguments):
    return call(db, "load", "docs", location, **arguments)


def refusal(db, location, **arguments):
    """The diagnostics of a load that must fail."""
    with pytest.raises(psycopg.Error) as caught:
        load(db, location, **arguments)
    return caught.value.diag


def write(folder, content, name="a.json"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def column(db, query, parameters=None):
    return [value for (value,) in db.execute(query, parameters)]


def stored(db, expression="data - '_id'"):
    return Counter(column(db, f"SELECT ({expression})::text FROM docs"))


def stored_bodies(db):
    return stored(db, "data -> 'document_body'")


def as_jsonb(db, texts):
    return Counter(column(db, "SELECT unnest(%b::text[])::jsonb::text", [texts]))


def rows(db, query, parameters=None):
    return db.execute(query, parameters).fetchall()


def numbered(*numbers):
    return "".join(f'{{"n":{n}}}\n' for n in numbers)


def numbers(db, table="docs"):
    return column(db, f"SELECT (data ->> 'n')::int FROM {table} ORDER BY 1")


def materialize_numbers(db):
    db.execute(
        """CREATE VIEW numbers AS
               SELECT _id, document_date, n FROM docs, jsonlake.json_table(data, '$', $$n int PATH '$.n'$$) AS t(n int);
           SELECT jsonlake.materialize('numbers', 'stored_numbers')"""
    )


def connect_new_role(db, connect):
    """A connection of a role without privileges. The cluster's other tests see the role, so its name is new."""
    name = f"loader_{secrets.token_hex(4)}"
    db.execute(f"CREATE ROLE {name} LOGIN")
    return connect(user=name)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_one_thread(pid):
    """The kernel lists a thread for a moment after it has been joined."""
    wait_until(lambda: len(list(Path(f"/proc/{pid}/task").iterdir())) == 1)


@contextlib.contextmanager
def endless_file(start):
    """Yields a URL whose body has this start and no end, and an event that is set once the start has been sent."""
    started = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", str(1 << 40))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(start.encode())
                started.set()
                self.rfile.read()

    with serving(Handler) as url:
        yield url + "a.json", started
