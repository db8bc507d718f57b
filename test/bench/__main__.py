"""Runs the measurements that the environment selects, and prints a table for each data set."""

import contextlib
import os
import sys
from collections.abc import Iterable

import psycopg

from bench import chart, report, samples
from bench.duckdb_system import DuckDB
from bench.postgres_systems import Jsonlake, Stock
from bench.topics import DATA_SETS, ROWS
from harness import conda
from harness.build import Build, chosen_pg_config
from harness.environment import BUILD, CORES, run_main, server_folder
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


def compare(data_set: str, systems: list[str], rows: list[str], build: Build, percent: int, repeats: int) -> bool:
    """Print the data set's table, and return whether all rows ran and gave equal results."""
    data = DATA_SETS[data_set].prepare(build, percent)
    results: report.Results = {}
    versions = {}
    failures = []
    for name in systems:
        # One system at a time, so that none competes with another's background work.
        with server_folder() as scratch, contextlib.closing(SYSTEMS[name](build, scratch)) as system:
            versions[name] = system.version
            for row in rows:
                try:
                    for figure in DATA_SETS[data_set].measurements[row](system, data, repeats):
                        progress = f"{data_set}, {name}, {figure.row}: {report.number(figure.value)} {figure.unit}"
                        print(progress, file=sys.stderr)
                        results.setdefault((data_set, figure.row), {})[name] = figure
                except psycopg.Error as error:
                    failures.append(f"{data_set}, {row}: {name} FAILED: {error}")

    if results:
        print("\n" + "; ".join(f"{name}: {version}" for name, version in versions.items()))
        print(f"{CORES} cores, {percent}% of full size, best of {repeats}. A ratio above 1 favours jsonlake.\n")
        print(report.table(results, systems) + "\n")
    if chart.has_all_figures(results):
        (BUILD / "speed.svg").write_text(chart.svg(results))
        print(f"The chart is in {BUILD / 'speed.svg'}.")
    differences = report.differences(results)
    if differences:
        print("The results DIFFER:", *differences, sep="\n")
    elif not failures and any(len(figures) > 1 for figures in results.values()):
        print("The systems' results are equal.")
    for failure in failures:
        print(failure)
    return not (differences or failures)


def main() -> int:
    chosen_systems = selected("SYSTEMS", SYSTEMS)
    data_sets = selected("DATA_SETS", DATA_SETS)
    chosen_rows = selected("ROWS", ROWS)
    percent = int(os.environ.get("PERCENT") or 100)
    repeats = int(os.environ.get("REPEATS") or 3)

    build = Build(chosen_pg_config(POSTGRESQL_VERSION))
    failed = []
    for data_set in data_sets:
        systems = [name for name in chosen_systems if name in DATA_SETS[data_set].systems]
        rows = [row for row in chosen_rows if row in DATA_SETS[data_set].measurements]
        if not (systems and rows):
            continue
        if data_set == "samples" and not samples.FOLDER.is_dir():
            print("\nThe samples' rows are left out: JSONLAKE_SAMPLES does not name a folder.")
        elif not compare(data_set, systems, rows, build, percent, repeats):
            failed.append(data_set)
    if failed:
        print(f"\nErrors or different results in: {', '.join(failed)}.")
    return 1 if failed else 0


run_main(main)
