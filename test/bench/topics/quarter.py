"""A quarter of a year at full size: 91 different days of small invoices, generated and loaded one at a time."""

import datetime
import os
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench.data_sets import DataSet
from bench.history import first_peak
from bench.instruments import Figure, time_queries, time_query, timed
from bench.postgres_systems import Jsonlake
from bench.targets import Target, growth_target
from harness import workload
from harness.datasets import FIRST_DAY, Day
from harness.environment import server_folder

DAYS = 91
WEEK = 7
SPANS = {"one day": 1, "one month": 30, "all days": DAYS}
TOTALS = "SELECT count(*), sum(line_base_amount) FROM invoice_line_view"


def date_of(number: int) -> datetime.date:
    return FIRST_DAY + datetime.timedelta(days=number)


def load_days(system: Jsonlake, generator: Path, percent: int) -> Iterator[tuple[float, int, int]]:
    """Each day's seconds, documents and source bytes."""
    for number in range(DAYS):
        with server_folder() as folder:
            day = Day("small", folder, date_of(number)).generate(generator, percent, seed=number + 1)
            if number == 0:
                system.create(day, flat=False)
            # The kernel would otherwise write the files, and the last day, during the load.
            system.execute("CHECKPOINT")
            os.sync()
            milliseconds, loaded = timed(workload.load, system.connection, day)
            yield milliseconds / 1000, loaded.documents, day.bytes


def over_last_days(query: str, days: int) -> str:
    since = f"document_date >= '{date_of(DAYS - days)}'"
    return query.replace("_view ", f"_view WHERE {since} ", 1).replace(f"{since} WHERE", f"{since} AND")


def check_totals(system: Jsonlake) -> None:
    """No peer runs these queries, but the whole must be the sum of its days."""
    days = [system.execute(f"{TOTALS} WHERE document_date = '{date_of(number)}'")[0] for number in range(DAYS)]
    if system.execute(TOTALS) != [tuple(map(sum, zip(*days, strict=True)))]:
        raise RuntimeError("the totals of all days differ from those of each day")


def materialize_last_days(system: Jsonlake, days: int, repeats: int) -> Iterator[Figure]:
    system.execute(f"SELECT jsonlake.drop_days('invoice_collection', '{date_of(DAYS - days)}')")
    milliseconds, _ = timed(system.execute, workload.script("materialize.sql"))
    yield Figure(f"materialize three views of {days} days", milliseconds / 1000, "s")
    yield Figure("size of the stored lines", workload.stored_bytes(system.connection, "invoice_line_mview") / 1e9, "GB")
    stored = time_query("totals of the stored lines", system, workload.on_materialized_views(TOTALS), repeats)
    plain = time_query("the same on the plain view", system, TOTALS, repeats)
    if stored.result != plain.result:
        raise RuntimeError("the materialized view differs from its view")
    yield from (stored, plain)


def quarter(system: Jsonlake, data: tuple[Path, int], repeats: int) -> Iterator[Figure]:
    seconds, documents, source_bytes = zip(*load_days(system, *data), strict=True)
    yield Figure("source", sum(source_bytes) / 1e9, "GB")
    yield Figure("stored", workload.stored_bytes(system.connection, "invoice_collection") / 1e9, "GB")
    yield Figure("load a day, first week", statistics.median(seconds[:WEEK]), "s")
    yield Figure("load a day, last week", statistics.median(seconds[-WEEK:]), "s")
    system.settle()
    check_totals(system)

    queries = workload.queries("invoice_queries.sql")
    for span, days in SPANS.items():
        yield from time_queries(span, system, {name: over_last_days(q, days) for name, q in queries.items()}, repeats)
    yield Figure("all days, peak memory", first_peak(system, queries["top_products"]), "MB")

    query = "SELECT documents FROM jsonlake.data_guide('invoice_collection') WHERE path = '$'"
    guide = time_query("data_guide", system, query, repeats + 1)
    if guide.result != [(sum(documents),)]:
        raise RuntimeError(f"the guide counted {guide.result} documents")
    yield guide
    yield from materialize_last_days(system, int(os.environ.get("FLAT_DAYS") or WEEK), repeats)


DATA_SETS = {
    "quarter": DataSet(
        lambda build, percent: (build.program("generate"), percent),
        {"quarter": quarter},
        {"load a day, last week": [growth_target("load a day, first week")], "data_guide": [Target(1000)]},
        ("jsonlake",),
    )
}
