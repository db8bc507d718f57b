"""How the cost of a query changes as days pile up in a collection."""

from collections.abc import Iterator
from functools import partial

from bench.instruments import Figure, peak_megabytes, time_query
from bench.postgres_systems import Jsonlake
from harness import workload
from harness.datasets import Day

SHARE_OF_A_DAY = 0.05
DAY_COUNTS = (10, 30, 91)
QUERIES = workload.queries("history_queries.sql")


def add_plain_days(system: Jsonlake, day: Day, days: range) -> None:
    """A partitioned heap table with one toasted row a day shows what PostgreSQL itself needs for so many tables."""
    system.execute("""CREATE TABLE IF NOT EXISTS plain (_id text, day date, data text, PRIMARY KEY (day, _id))
                      PARTITION BY RANGE (day); ALTER TABLE plain ALTER data SET STORAGE EXTERNAL""")
    for days_later in days:
        date = f"DATE '{day.date}' + {days_later}"
        system.execute(f"""CREATE TABLE plain_{days_later} PARTITION OF plain FOR VALUES FROM ({date}) TO ({date} + 1);
                           INSERT INTO plain VALUES ('', {date}, repeat('x', 10000))""")


def first_peak(system: Jsonlake, query: str) -> float:
    """In a new backend, which holds none of the loads' memory and has cached no table."""
    system.reconnect()
    return peak_megabytes(system.pid, partial(system.execute, query))


def check(figure: Figure, one_day: Figure, days: int) -> Figure:
    """No peer runs these queries, but equal days must give a multiple of one day's result."""
    expected = [(product, lines * days, amount * days) for product, lines, amount in one_day.result]
    if figure.result != expected:
        raise RuntimeError(f"{figure.row} gave {figure.result}, not {expected}")
    return figure


def history(system: Jsonlake, day: Day, repeats: int) -> Iterator[Figure]:
    system.hold(day)
    add_plain_days(system, day, range(1))
    system.reconnect()
    one_day = time_query("one day of 1", system, QUERIES["one_day"], repeats)
    yield one_day

    for loaded, days in zip((1, *DAY_COUNTS), DAY_COUNTS, strict=False):
        for days_later in range(loaded, days):
            system.load_again(day, days_later)
        add_plain_days(system, day, range(loaded, days))
        system.settle()
        plain_peak = first_peak(system, "SELECT _id, count(*), sum(length(data)) FROM plain GROUP BY 1 ORDER BY 3")
        peak = first_peak(system, QUERIES["all_days"])
        all_days = check(time_query(f"all {days} days", system, QUERIES["all_days"], repeats), one_day, days)
        yield all_days
        yield Figure(f"all {days} days, for each day", all_days.value / days, "ms")
        yield Figure(f"all {days} days, peak memory", peak, "MB")
        yield Figure(f"all {days} days, peak memory with one heap row a day", plain_peak, "MB")

    yield check(time_query(f"one day of {DAY_COUNTS[-1]}", system, QUERIES["one_day"], repeats), one_day, 1)
