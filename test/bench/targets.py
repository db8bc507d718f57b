"""How an aim of jsonlake is stated."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """So many times as good as a peer's figure or, without a peer, at least as good as this value."""

    value: float | None  # None only reports the ratio to the peer
    peer: str | None = None
    peer_row: str | None = None  # if not the same row
    peer_label: str | None = None  # what to call that row


def growth_target(row: str) -> Target:
    """About the same as another row, which has less data."""
    return Target(1 / 1.25, "jsonlake", row, f'"{row}"')
