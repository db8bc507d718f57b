"""The reference workload's SQL files, and how a day is loaded."""

import re

import psycopg
from psycopg.rows import namedtuple_row

from harness.datasets import Day
from harness.environment import CHECKOUT

FOLDER = CHECKOUT / "test" / "bench" / "workload"

# Each view of model.sql, and the table that materialize.sql makes of it.
MATERIALIZED_VIEWS = {
    "invoice_view": "invoice_mview",
    "invoice_line_view": "invoice_line_mview",
    "invoice_tax_view": "invoice_tax_mview",
}


def script(name: str) -> str:
    return (FOLDER / name).read_text()


def queries(name: str) -> dict[str, str]:
    """The queries of a file in which a comment line names each one."""
    parts = re.split(r"^-- (\w+)\n", script(name), flags=re.MULTILINE)
    return {title: query.strip().removesuffix(";") for title, query in zip(parts[1::2], parts[2::2], strict=True)}


def on_materialized_views(query: str) -> str:
    return re.sub(r"\w+", lambda word: MATERIALIZED_VIEWS.get(word[0], word[0]), query)


def collection_name(day: Day) -> str:
    return "invoice_collection" if day.is_invoices else "event_collection"


def create_model(connection: psycopg.Connection, day: Day, materialized: bool = False) -> None:
    connection.execute(script("model.sql" if day.is_invoices else "event_model.sql"))
    if materialized:
        connection.execute(script("materialize.sql"))


def load(connection: psycopg.Connection, day: Day, location: str | None = None) -> tuple:
    """Load a day, by default from its local files. Returns the row of jsonlake.load, with named fields."""
    statement = "SELECT * FROM jsonlake.load(%s, %s, source_date => %s, envelope => %s)"
    parameters = (collection_name(day), location or day.location, day.date, day.is_invoices)
    return connection.cursor(row_factory=namedtuple_row).execute(statement, parameters).fetchone()


def stored_bytes(connection: psycopg.Connection, table: str) -> int:
    """The size of a table and its partitions, with their indexes and TOAST."""
    statement = """SELECT sum(pg_total_relation_size(relid))::bigint
                   FROM (SELECT %(table)s::regclass UNION SELECT relid FROM pg_partition_tree(%(table)s::regclass))
                        AS tables(relid)"""
    return connection.execute(statement, {"table": table}).fetchone()[0]
