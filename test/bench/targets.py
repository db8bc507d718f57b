"""What jsonlake aims for. The targets for invoices are set for the small day, and shown for the large one too."""

from dataclasses import dataclass

from harness import workload


@dataclass(frozen=True)
class Target:
    """So many times as good as a peer's figure or, without a peer, at least as good as this value."""

    value: float
    peer: str | None = None
    peer_row: str | None = None  # if not the same row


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
    "views, geometric mean": [Target(2, "duckdb"), Target(4, "stock", "flat tables, geometric mean")],
    **{
        f"views: {name}": [Target(1, "stock", f"flat tables: {name}")]
        for name in workload.queries("invoice_queries.sql")
    },
    "one invoice by key": [Target(2)],
}

EVENT_TARGETS = {
    **COMMON_TARGETS,
    "load": [Target(1.5, "duckdb")],
    "source bytes / stored bytes": [Target(3.5)],
    "queries, geometric mean": [Target(15, "stock")],
}

TARGETS = {"small": INVOICE_TARGETS, "large": INVOICE_TARGETS, "events": EVENT_TARGETS}
