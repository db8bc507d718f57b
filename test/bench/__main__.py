"""Runs the measurements that the environment selects, and prints the table."""

import contextlib
import hashlib
import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from bench import report
from bench.duckdb_system import DuckDB
from bench.measurements import MEASUREMENTS
from bench.postgres_systems import Jsonlake, Stock
from bench.system import System
from harness import conda
from harness.build import Build, chosen_pg_config
from harness.datasets import DATA_SETS, Day
from harness.environment import CHECKOUT, CORES, cache_folder, locked, run_main, server_folder
from harness.installation import Installation

POSTGRESQL_VERSION = 18
SYSTEMS = {
    "jsonlake": lambda build, scratch: Jsonlake(Installation.with_jsonlake(build, scratch), scratch),
    "stock": lambda build, scratch: Stock(Installation(conda.pg_config(POSTGRESQL_VERSION), scratch), scratch),
    "duckdb": lambda build, scratch: DuckDB(scratch),
}


def selected(variable: str, choices: Iterable[str]) -> list[str]:
    names = os.environ.get(variable, "").replace(",", " ").split()
    if unknown := set(names) - set(choices):
        sys.exit(f"{variable} cannot hold {', '.join(sorted(unknown))}. The choices are: {', '.join(choices)}.")
    return [name for name in choices if name in names or not names]


def cached_day(build: Build, data_set: str, percent: int) -> Day:
    """Generated once for each version of the generator, and read here so that the files are warm."""
    sources = b"".join(path.read_bytes() for path in sorted((CHECKOUT / "test" / "generator").iterdir()))
    root = cache_folder() / "data" / f"{data_set}-{percent}-{hashlib.sha256(sources).hexdigest()[:8]}"
    with locked(root):
        if not root.exists():
            unfinished = Path(f"{root}.unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            Day(data_set, unfinished).generate(build.program("generate"), percent)
            unfinished.rename(root)
            os.sync()
    day = Day(data_set, root)
    for file in day.files:
        file.read_bytes()
    return day


def measure(system: System, day: Day, rows: list[str], repeats: int, results: report.Results) -> None:
    for row in rows:
        for figure in MEASUREMENTS[row](system, day, repeats):
            progress = f"{day.data_set}, {system.name}, {figure.row}: {report.number(figure.value)} {figure.unit}"
            print(progress, file=sys.stderr)
            results.setdefault((day.data_set, figure.row), {})[system.name] = figure


def main() -> int:
    systems = selected("SYSTEMS", SYSTEMS)
    data_sets = selected("DATA_SETS", DATA_SETS)
    rows = selected("ROWS", MEASUREMENTS)
    percent = int(os.environ.get("PERCENT") or 100)
    repeats = int(os.environ.get("REPEATS") or 3)

    build = Build(chosen_pg_config(POSTGRESQL_VERSION))
    results: report.Results = {}
    versions = {}
    for data_set in data_sets:
        day = cached_day(build, data_set, percent)
        for name in systems:
            # One system at a time, so that none competes with another's background work.
            with server_folder() as scratch, contextlib.closing(SYSTEMS[name](build, scratch)) as system:
                versions[name] = system.version
                measure(system, day, rows, repeats, results)

    print("\n" + "; ".join(f"{name}: {version}" for name, version in versions.items()))
    print(f"{CORES} cores, {percent}% of a day, best of {repeats}. A ratio above 1 favours jsonlake.\n")
    print(report.table(results, systems))
    if differences := report.differences(results):
        print("\nThe results DIFFER:", *differences, sep="\n")
        return 1
    if len(systems) > 1:
        print("\nThe systems' results are equal.")
    return 0


run_main(main)
