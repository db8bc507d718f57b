"""Loading and querying whole days. The targets for invoices are set for the small day, and shown for the large too."""

from functools import partial

from bench import history, samples
from bench.data_sets import DataSet, cached_day, part_of_a_day
from bench.measurements import MEASUREMENTS
from bench.targets import Target, growth_target
from harness import workload


def flat_target(value: float | None, peer: str, row: str = "flat tables, geometric mean") -> Target:
    return Target(value, peer, row, f"{peer} flat")


def analyst_targets(file: str) -> dict[str, list[Target]]:
    return {f"analyst: {name}": [Target(5, "stock")] for name in workload.queries(file)}


COMMON_TARGETS = {
    "peak memory of a load": [Target(512)],
    "read all documents": [Target(1 / 1.5, "stock")],
    "single-row INSERT": [Target(1 / 1.5, "stock")],
}

INVOICE_TARGETS = {
    **COMMON_TARGETS,
    "load": [Target(3, "duckdb")],
    "load with three flat tables": [Target(4, "stock")],
    "source bytes / stored bytes": [Target(4.8)],
    "views, geometric mean": [
        Target(10, "stock"),
        Target(2, "duckdb"),
        flat_target(4, "stock"),
        flat_target(None, "duckdb"),
    ],
    **{
        f"views: {name}": [flat_target(1, "stock", f"flat tables: {name}")]
        for name in workload.queries("invoice_queries.sql")
    },
    **analyst_targets("analyst_queries.sql"),
    "one invoice by key": [Target(2)],
}

EVENT_TARGETS = {
    **COMMON_TARGETS,
    "load": [Target(1.5, "duckdb")],
    "source bytes / stored bytes": [Target(3.5)],
    "queries, geometric mean": [Target(15, "stock"), Target(None, "duckdb")],
}

HISTORY_TARGETS = {
    "one day of 91": [growth_target("one day of 1")],
    "all 91 days, for each day": [growth_target("all 10 days, for each day")],
    "all 91 days, peak memory": [
        growth_target("all 91 days, peak memory with one heap row a day"),
        Target(None, "jsonlake", "all 10 days, peak memory", "10 days"),
    ],
}


DATA_SETS = {
    "small": DataSet(partial(cached_day, "small"), MEASUREMENTS, INVOICE_TARGETS),
    "large": DataSet(partial(cached_day, "large"), MEASUREMENTS, INVOICE_TARGETS),
    "events": DataSet(partial(cached_day, "events"), MEASUREMENTS, EVENT_TARGETS),
    "samples": DataSet(
        lambda build, percent: samples.Samples(percent),
        {"analyst": samples.analyst},
        analyst_targets("sample_queries.sql"),
        ("jsonlake", "stock"),
    ),
    "history": DataSet(
        part_of_a_day(history.SHARE_OF_A_DAY), {"history": history.history}, HISTORY_TARGETS, ("jsonlake",)
    ),
}
