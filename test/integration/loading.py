"""What the tests of jsonlake.load share."""

from collections import Counter

import psycopg
import pytest
from psycopg import sql
from psycopg.rows import namedtuple_row

# With these arguments, any JSON value is a document.
WHOLE_VALUES = {"unpack": "$", "envelope": True}


def call(db, function, *positional, **named):
    arguments = [sql.Literal(str(value)) for value in positional]
    arguments += [sql.SQL("{} => {}").format(sql.Identifier(name), value) for name, value in named.items()]
    statement = sql.SQL("SELECT * FROM {}({})").format(
        sql.Identifier("jsonlake", function), sql.SQL(", ").join(arguments)
    )
    return db.cursor(row_factory=namedtuple_row).execute(statement).fetchone()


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
