"""A feed of daily files, and the model that the tests of jobs, retention, alerts and maintenance share."""

import datetime
import functools
import json
import random
from pathlib import Path

import psycopg

from conftest import skipped_if_unavailable
from harness import debian
from harness.build import DEBIAN_PG_CONFIG, Build
from harness.installation import Installation

MONDAY = datetime.date(2024, 1, 1)

MODEL = """
SELECT jsonlake.create_collection('orders', '$.day');
CREATE VIEW customers AS SELECT _id, document_date, data #>> '{customer,name}' AS name FROM orders;
CREATE VIEW lines AS
SELECT _id, document_date, t.* FROM orders, jsonlake.json_table(data, '$.lines[*]') AS t(price numeric, note text);
SELECT jsonlake.materialize('lines', 'stored_lines');
"""


def day(number: int) -> datetime.date:
    return MONDAY + datetime.timedelta(days=number)


def orders(date: datetime.date, count: int | None = None, prefix: str = "") -> list[dict]:
    """The same for the same arguments. Unless counted, there are about 100 on a weekday and 30 on a weekend."""
    generator = random.Random(f"{prefix}{date}")
    usual = 100 if date.weekday() < 5 else 30
    return [
        {
            "_id": f"{prefix}{date}-{number}",
            "day": str(date),
            "customer": {"name": f"customer {generator.randrange(50)}"},
            "lines": [{"price": generator.randrange(100, 10000) / 100, "note": "n"} for _ in range(1 + number % 3)],
        }
        for number in range(round(usual * generator.uniform(0.95, 1.05)) if count is None else count)
    ]


def write(folder: Path, date: datetime.date, documents: list[dict], name: str = "a.json") -> Path:
    file = folder / f"date={date:%Y%m%d}" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(document) + "\n" for document in documents))
    return file


def location(folder: Path | str) -> str:
    return f"{folder}/date=${{date}}/*.json"


def insert(db: psycopg.Connection, documents: list[dict], table: str = "orders") -> None:
    db.execute(f"INSERT INTO {table} (data) SELECT jsonb_array_elements(%s::jsonb)", (json.dumps(documents),))


def by_id(documents: list[dict]) -> list[dict]:
    return sorted(documents, key=lambda document: document["_id"])


def stored(db: psycopg.Connection, table: str = "orders") -> list[dict]:
    return by_id([document for (document,) in db.execute(f"SELECT data FROM {table}")])


def restored(db: psycopg.Connection, archive: Path | str) -> list[dict]:
    """What an archive loads back to."""
    with db.transaction(force_rollback=True):
        db.execute("SELECT jsonlake.create_collection('restored', '$.day', primary_key => false)")
        db.execute("SELECT jsonlake.load('restored', %s)", (f"{archive}/*/*",))
        return stored(db, "restored")


@functools.cache
def installation_with_pg_cron(scratch: Path) -> Installation:
    """Debian has pg_cron only for its own PostgreSQL, so this is 15 whichever version is under test."""
    with skipped_if_unavailable():
        debian.install("postgresql-15", "postgresql-server-dev-15", "postgresql-15-cron")
    return Installation.with_jsonlake(Build(DEBIAN_PG_CONFIG), scratch)
