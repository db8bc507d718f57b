"""The rows for a day of generated data. To add some, write a function that yields figures and list it below."""

import random
import statistics
from collections.abc import Iterator

from psycopg import sql

from bench.instruments import Figure, peak_megabytes, time_queries, time_slow_query, timed
from bench.postgres_systems import Postgres
from bench.system import System
from harness import workload
from harness.datasets import Day

POINT_OPERATIONS = 200


def time_load(row: str, system: System, day: Day, repeats: int, flat: bool) -> Figure:
    times = []
    for _ in range(repeats):
        system.create(day, flat)
        times.append(timed(system.load, day, flat)[0])
    system.finish_load(day, flat)
    tables = [workload.collection_name(day), *(workload.MATERIALIZED_VIEWS.values() if flat else ())]
    return Figure(row, min(times) / 1000, "s", [system.execute(f"SELECT count(*) FROM {name}")[0] for name in tables])


def memory(system: System, day: Day, repeats: int) -> Iterator[Figure]:
    """A load of its own, since sampling would slow a timed one."""
    system.create(day, flat=False)
    peak = peak_megabytes(system.pid, lambda: system.load(day, flat=False))
    system.finish_load(day, flat=False)
    yield Figure("peak memory of a load", peak, "MB")


def load(system: System, day: Day, repeats: int) -> Iterator[Figure]:
    yield time_load("load", system, day, repeats, flat=False)


def size(system: System, day: Day, repeats: int) -> Iterator[Figure]:
    system.hold(day)
    yield Figure("source bytes / stored bytes", day.bytes / system.stored_bytes(day), "", higher_is_better=True)


def queries(system: System, day: Day, repeats: int) -> Iterator[Figure]:
    system.hold(day)
    yield from time_queries("views" if day.is_invoices else "queries", system, system.queries(day), repeats)


def analyst(system: System, day: Day, repeats: int) -> Iterator[Figure]:
    if isinstance(system, Postgres) and day.data_set == "small":
        system.hold(day)
        system.execute(workload.script("analyst_model.sql"))
        [(number,)] = system.execute(
            "SELECT quote_literal(invoice_number) FROM invoice_view ORDER BY document_id LIMIT 1"
        )
        templates = workload.queries("analyst_queries.sql")
        filled = {name: query.replace(":invoice_number", number) for name, query in templates.items()}
        yield from time_queries("analyst", system, filled, repeats)


def lookup(system: System, day: Day, repeats: int) -> Iterator[Figure]:
    if isinstance(system, Postgres) and day.data_set == "small":
        system.hold(day)
        keys = system.execute("SELECT document_date, _id FROM invoice_collection ORDER BY _id")
        query = sql.SQL("SELECT data::text FROM invoice_collection WHERE document_date = {} AND _id = {}")
        chosen = random.Random(1).choices(keys, k=POINT_OPERATIONS)
        times = [timed(system.execute, query.format(*key).as_string(system.connection))[0] for key in chosen]
        yield Figure("one invoice by key", statistics.median(times), "ms")


def read(system: System, day: Day, repeats: int) -> Iterator[Figure]:
    if isinstance(system, Postgres):
        system.hold(day)
        # Only what came from the files is the same in both systems.
        document = "data -> 'document_body'" if day.is_invoices else "data - '_id'"
        query = f"SELECT sum(hashtext(({document})::text)) FROM {workload.collection_name(day)}"
        yield time_slow_query("read all documents", system, query, repeats)


def insert(system: System, day: Day, repeats: int) -> Iterator[Figure]:
    if isinstance(system, Postgres) and day.data_set != "large":
        system.hold(day)
        table = workload.collection_name(day)
        if day.is_invoices:
            rows = system.execute(
                f"""SELECT 'copy' || _id, document_date, (data || jsonb_build_object('_id', 'copy' || _id))::text
                    FROM {table} ORDER BY _id LIMIT {POINT_OPERATIONS}"""
            )
            statement = f"INSERT INTO {table} (_id, document_date, data) VALUES (%s, %s, %s)"
        else:
            rows = system.execute(f"SELECT document_date, (data - '_id')::text FROM {table} LIMIT {POINT_OPERATIONS}")
            statement = f"INSERT INTO {table} (document_date, data) VALUES (%s, %s)"
        system.forget_contents()
        times = [timed(system.connection.execute, statement, row)[0] for row in rows]
        yield Figure("single-row INSERT", statistics.median(times), "ms")


def flat_load(system: System, day: Day, repeats: int) -> Iterator[Figure]:
    if day.is_invoices:
        yield time_load("load with three flat tables", system, day, repeats, flat=True)


def flat_queries(system: System, day: Day, repeats: int) -> Iterator[Figure]:
    if day.is_invoices:
        system.hold(day, flat=True)
        on_tables = {name: workload.on_materialized_views(query) for name, query in system.queries(day).items()}
        yield from time_queries("flat tables", system, on_tables, repeats)


# In an order that lets each use the data that the one before it left loaded.
MEASUREMENTS = {
    measure.__name__: measure
    for measure in (memory, load, size, queries, analyst, lookup, read, insert, flat_load, flat_queries)
}
