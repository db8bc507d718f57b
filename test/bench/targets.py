"""What jsonlake aims for. The targets for invoices are set for the small day, and shown for the large one too."""

from dataclasses import dataclass

from harness import workload


@dataclass(frozen=True)
class Target:
    """So many times as good as a peer's figure or, without a peer, at least as good as this value."""

    value: float | None  # None only reports the ratio to the peer
    peer: str | None = None
    peer_row: str | None = None  # if not the same row
    peer_label: str | None = None  # what to call that row


def flat_target(value: float | None, peer: str, row: str = "flat tables, geometric mean") -> Target:
    return Target(value, peer, row, f"{peer} flat")


def growth_target(row: str) -> Target:
    """About the same as with fewer days."""
    return Target(1 / 1.25, "jsonlake", row, f'"{row}"')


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
    "all 91 days, peak memory": [growth_target("all 10 days, peak memory")],
}

TARGETS = {
    "small": INVOICE_TARGETS,
    "large": INVOICE_TARGETS,
    "events": EVENT_TARGETS,
    "samples": analyst_targets("sample_queries.sql"),
    "history": HISTORY_TARGETS,
}
