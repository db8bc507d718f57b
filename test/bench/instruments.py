"""Takes times and memory readings."""

import re
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.system import System

MEMORY_SAMPLE_SECONDS = 0.005
# Repeating slower queries would add minutes to a run, and change their times little.
SLOW_QUERY_MILLISECONDS = 1000
# The best of a few short runs would show the machine's mood, so a quick query is repeated for this long.
MIN_QUERY_MILLISECONDS = 1000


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
    runs = [timed(system.execute, query)]
    spent = runs[0][0]
    while runs[0][0] < SLOW_QUERY_MILLISECONDS and (len(runs) < repeats or spent < MIN_QUERY_MILLISECONDS):
        runs.append(timed(system.execute, query))
        spent += runs[-1][0]
    return Figure(row, min(milliseconds for milliseconds, _ in runs), "ms", runs[-1][1])


def time_slow_query(row: str, system: System, query: str, repeats: int) -> Figure:
    """Repeated however long it takes, for a ratio that one run would leave in doubt."""
    return min((time_query(row, system, query, 1) for _ in range(repeats)), key=lambda figure: figure.value)


def time_queries(row: str, system: System, queries: dict[str, str], repeats: int) -> Iterator[Figure]:
    figures = []
    for name, query in queries.items():
        # One more run than for loads, since the first one warms the caches.
        figures.append(time_query(f"{row}: {name}", system, query, repeats + 1))
        yield figures[-1]
    yield Figure(f"{row}, geometric mean", statistics.geometric_mean(figure.value for figure in figures), "ms")


def private_megabytes(pid: int) -> float:
    """Anonymous memory, which leaves out shared buffers and mapped files."""
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def peak_megabytes(pid: int, action: Callable[[], object]) -> float:
    peak = private_megabytes(pid)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(action)
        while not running.done():
            time.sleep(MEMORY_SAMPLE_SECONDS)
            peak = max(peak, private_megabytes(pid))
        running.result()
    return max(peak, private_megabytes(pid))
