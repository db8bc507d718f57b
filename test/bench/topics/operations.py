"""What running unattended costs: alerts, dropping a day, and queries during a load."""

import contextlib
import itertools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg

from bench.data_sets import DataSet, cached_day, part_of_a_day
from bench.instruments import Figure, timed
from bench.postgres_systems import DATABASE, Jsonlake, Postgres
from bench.targets import Target, growth_target
from harness import workload
from harness.datasets import Day

BASELINE_DAYS = 28
CLIENTS = 8
# Eight clients leave a load little of the machine, so a whole day would take stock minutes.
SHARE_OF_A_DAY_WITH_CLIENTS = 0.2

ALERTS = """
SELECT jsonlake.create_alert('shape', 'invoice_collection', 'schema'),
       jsonlake.create_alert('volume', 'invoice_collection', 'volume'),
       jsonlake.create_alert('prices', 'invoice_collection', 'value', path => '$.document_body.lines[*].unit_price'),
       jsonlake.create_alert('refunds', 'invoice_collection', 'value',
                             condition => $$ (data #>> '{document_body,total,net_amount}')::numeric < 0 $$)
"""


def alerts(system: Jsonlake, day: Day, repeats: int) -> Iterator[Figure]:
    """Timed inside the load, since two loads differ by more than the alerts take. Each is its session's first."""
    system.forget_contents()
    system.create(day, flat=False)
    system.execute(ALERTS)
    for number in range(BASELINE_DAYS):
        system.load_again(day, number, one_file=True)
    shares = []
    for number in range(BASELINE_DAYS, BASELINE_DAYS + repeats):
        system.reconnect()
        system.execute("SET track_functions = pl")
        with system.connection.transaction():
            total, _ = timed(system.load_again, day, number)
            [(checking,)] = system.execute(
                "SELECT pg_stat_get_xact_function_total_time('jsonlake.after_load'::regproc)"
            )
        shares.append(100 * checking / (total - checking))
    yield Figure("added to a load by four alerts", min(shares), "%")


def drop(system: Jsonlake, day: Day, repeats: int) -> Iterator[Figure]:
    """The commit releases the locks, and then waits for the file system to free the files of whatever size."""
    system.forget_contents()
    system.create(day, flat=True)
    for number in range(2 * repeats):
        system.load_again(day, number, one_file=number % 2 == 0)
    system.settle()
    drops, commits = [], []
    for number in range(2 * repeats):
        system.execute("BEGIN")
        statement = f"SELECT jsonlake.drop_days('invoice_collection', date '{day.date}' + {number + 1})"
        drops.append(timed(system.execute, statement)[0])
        commits.append(timed(system.execute, "COMMIT")[0])
    for first, size in enumerate(("a day of one file", "a whole day")):
        yield Figure(f"drop {size}, without the commit", min(drops[first::2]), "ms")
        yield Figure(f"commit the drop of {size}", min(commits[first::2]), "ms")


def load_next_day(system: Postgres, day: Day) -> None:
    if isinstance(system, Jsonlake):
        system.load_again(day, 1)
        return
    with system.connection.transaction():
        system.execute("INSERT INTO invoice_collection SELECT _id, document_date + 1, data FROM invoice_collection")
        for view, table in workload.MATERIALIZED_VIEWS.items():
            system.execute(f"INSERT INTO {table} SELECT * FROM {view} WHERE document_date > '{day.date}'")


def keep_querying(connection: psycopg.Connection, queries: list[str], stop: threading.Event) -> tuple[int, int]:
    """The numbers of queries that were answered before the stop, and that failed."""
    answered = failed = 0
    for query in itertools.cycle(queries):
        try:
            connection.execute(query)
        except psycopg.Error:
            failed += 1
        else:
            answered += not stop.is_set()
        if stop.is_set():
            break
    return answered, failed


def clients(system: Postgres, day: Day, repeats: int) -> Iterator[Figure]:
    """jsonlake's clients query plain views, and stock's its flat tables. A wait for a lock is made an error."""
    system.hold(day, flat=True)
    system.forget_contents()
    queries = list(system.queries(day).values())
    if not isinstance(system, Jsonlake):
        queries = [workload.on_materialized_views(query) for query in queries]
    connect = partial(
        system.cluster.connect, DATABASE, options="-c lock_timeout=1 -c max_parallel_workers_per_gather=0"
    )
    stop = threading.Event()
    with contextlib.ExitStack() as connections, ThreadPoolExecutor(CLIENTS) as pool:
        running = [
            pool.submit(keep_querying, connections.enter_context(connect()), queries, stop) for _ in range(CLIENTS)
        ]
        try:
            milliseconds, _ = timed(load_next_day, system, day)
        finally:
            stop.set()
    answered, failed = map(sum, zip(*(client.result() for client in running), strict=True))
    yield Figure("eight clients during a load", 1000 * answered / milliseconds, "queries/s", higher_is_better=True)
    yield Figure("of their queries, neither failed nor waited", 100 * answered / (answered + failed), "%", None, True)


DATA_SETS = {
    "operations": DataSet(
        partial(cached_day, "small"),
        {"alerts": alerts, "drop": drop},
        {
            "added to a load by four alerts": [Target(5)],
            "drop a whole day, without the commit": [growth_target("drop a day of one file, without the commit")],
        },
        ("jsonlake",),
    ),
    "clients": DataSet(
        part_of_a_day(SHARE_OF_A_DAY_WITH_CLIENTS),
        {"clients": clients},
        {
            "eight clients during a load": [Target(None, "stock", peer_label="stock flat")],
            "of their queries, neither failed nor waited": [Target(100)],
        },
        ("jsonlake", "stock"),
    ),
}
