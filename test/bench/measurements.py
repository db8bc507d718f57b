"""The rows of the table. To add some, write a function that yields figures and list it in MEASUREMENTS."""

import random
import re
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from psycopg import sql

from bench.postgres_systems import Postgres
from bench.system import System
from harness import workload
from harness.datasets import Day

POINT_OPERATIONS = 200
MEMORY_SAMPLE_SECONDS = 0.005


@dataclass(frozen=True)
class Figure:
    row: str
    value: float
    unit: str
    result: list[tuple] | None = None  # must be the same in every system
    higher_is_better: bool = False


def timed(action: Callable, *arguments: object) -> tuple[float, object]:
    """Milliseconds, and what the action returned."""
    start = time.perf_counter()
    result = action(*arguments)
    return (time.perf_counter() - start) * 1000, result


def time_query(row: str, system: System, query: str, repeats: int) -> Figure:
    runs = [timed(system.execute, query) for _ in range(repeats)]
    return Figure(row, min(milliseconds for milliseconds, _ in runs), "ms", runs[-1][1])


def time_queries(row: str, system: System, queries: dict[str, str], repeats: int) -> Iterator[Figure]:
    # One more run than for loads, since the first one warms the caches.
    figures = [time_query(f"{row}: {name}", system, query, repeats + 1) for name, query in queries.items()]
    yield from figures
    yield Figure(f"{row}, geometric mean", statistics.geometric_mean(figure.value for figure in figures), "ms")


def time_load(row: str, system: System, day: Day, repeats: int, flat: bool) -> Figure:
    times = []
    for _ in range(repeats):
        system.create(day, flat)
        times.append(timed(system.load, day, flat)[0])
    system.finish_load(day, flat)
    tables = [workload.collection_name(day), *(workload.MATERIALIZED_VIEWS.values() if flat else ())]
    return Figure(row, min(times) / 1000, "s", [system.execute(f"SELECT count(*) FROM {name}")[0] for name in tables])


def private_megabytes(pid: int) -> float:
    """Anonymous memory, which leaves out shared buffers and mapped files."""
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def memory(system: System, day: Day, repeats: int) -> Iterator[Figure]:
    """A load of its own, since sampling would slow a timed one."""
    system.create(day, flat=False)
    peak = private_megabytes(system.pid)
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(system.load, day, flat=False)
        while not loading.done():
            peak = max(peak, private_megabytes(system.pid))
            time.sleep(MEMORY_SAMPLE_SECONDS)
        loading.result()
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
        yield time_query("read all documents", system, query, repeats)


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
    for measure in (memory, load, size, queries, lookup, read, insert, flat_load, flat_queries)
}
