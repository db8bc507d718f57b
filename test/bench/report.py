"""Compares the systems' results, and lays their figures out as a Markdown table."""

import math

from bench.instruments import Figure
from bench.targets import Target
from bench.topics import DATA_SETS

# (data set, row) -> system -> figure
Results = dict[tuple[str, str], dict[str, Figure]]

SUBJECT = "jsonlake"
INEXACT_SYSTEMS = {"duckdb"}  # sums doubles
TOLERANCE = 1e-9


def same_value(left: object, right: object, exact: bool) -> bool:
    if exact or str(left) == str(right):
        return str(left) == str(right)
    try:
        return math.isclose(float(left), float(right), rel_tol=TOLERANCE)
    except (TypeError, ValueError):
        return False


def same_rows(left: list[tuple], right: list[tuple], exact: bool) -> bool:
    return [len(row) for row in left] == [len(row) for row in right] and all(
        same_value(*values, exact) for rows in zip(left, right, strict=True) for values in zip(*rows, strict=True)
    )


def differences(results: Results) -> list[str]:
    found = []
    for (data_set, row), figures in results.items():
        (first, expected), *others = figures.items()
        for other, figure in others:
            exact = INEXACT_SYSTEMS.isdisjoint({first, other})
            if expected.result is not None and not same_rows(expected.result, figure.result, exact):
                found.append(f"{data_set}, {row}:\n  {first}: {expected.result}\n  {other}: {figure.result}")
    return found


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def advantage(figure: Figure, other_value: float) -> float:
    """Above 1 where the figure is the better one."""
    return figure.value / other_value if figure.higher_is_better else other_value / figure.value


def verdict(results: Results, data_set: str, figure: Figure, target: Target) -> str:
    if not target.peer:
        met = advantage(figure, target.value) >= 1
        return f"{target.value:g} {figure.unit}".strip() + f": {'met' if met else 'MISSED'}"
    rival = target.peer_label or target.peer
    goal = f"{target.value:.2g}x {rival}" if target.value else f"distance to {rival}"
    peer = results.get((data_set, target.peer_row or figure.row), {}).get(target.peer)
    if not peer:
        return f"{goal}: not measured"
    ratio = advantage(figure, peer.value)
    if not target.value:
        return f"{goal}: {number(ratio)}x"
    return f"{goal}: {'met' if ratio >= target.value else 'MISSED'} at {number(ratio)}x"


def table(results: Results, systems: list[str]) -> str:
    peers = [name for name in systems if name != SUBJECT]
    lines = [["data set", "measure", *systems, *(f"vs {peer}" for peer in peers), "target"]]
    for (data_set, row), figures in results.items():
        ours = figures.get(SUBJECT)
        values = [f"{number(figures[name].value)} {figures[name].unit}" if name in figures else "" for name in systems]
        ratios = [f"{number(advantage(ours, figures[p].value))}x" if ours and p in figures else "" for p in peers]
        targets = DATA_SETS[data_set].targets.get(row, []) if ours else []
        verdicts = "; ".join(verdict(results, data_set, ours, target) for target in targets)
        lines.append([data_set, row, *values, *ratios, verdicts])

    widths = [max(len(cell) for cell in column) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    aligners = [str.ljust, str.ljust, *[str.rjust] * (len(systems) + len(peers)), str.ljust]
    return "\n".join(
        "| " + " | ".join(align(cell, width) for align, cell, width in zip(aligners, line, widths, strict=True)) + " |"
        for line in lines
    )
