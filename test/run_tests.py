"""Runs test suites against one server, and prints their total. docs/development.md has the options."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from harness.build import Build, chosen_pg_config
from harness.cluster import Cluster
from harness.environment import CHECKOUT, CORES, make_server_folder, run_main, server_folder
from harness.installation import Installation

Tally = Counter[str]  # of "passed", "failed" and "skipped"

# A test's line reads "test name ... ok" in PostgreSQL 15, and "ok 1 - name" after it.
PG_REGRESS_PASS = re.compile(r"^ok \d+ | \.\.\. ok ", re.MULTILINE)
PYTEST_FOUND_NO_TESTS = 5
MAX_PYTEST_PROCESSES = 4


def tally_junit(command: list[str | Path], report_option: str, good_statuses: tuple[int, ...] = (0,)) -> Tally:
    """Run a test program that can write a JUnit report."""
    tally = Tally()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        status = subprocess.run([*command, f"{report_option}{report}"], cwd=CHECKOUT).returncode
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
            marks = {child.tag for child in case}
            if marks & {"failure", "error"}:
                tally["failed"] += 1
            elif "skipped" in marks or case.get("status") == "notrun":
                tally["skipped"] += 1
            else:
                tally["passed"] += 1
    if status not in good_statuses and not tally["failed"]:
        print(f"The test program ended with status {status}.")
        tally["failed"] += 1
    return tally


def run_unit(build: Build, options: argparse.Namespace) -> Tally:
    command = [build.program("unit_tests"), "--gtest_brief=1", f"--gtest_filter=*{options.only}*"]
    return tally_junit(command, "--gtest_output=xml:")


def run_sanitized(build: Build, options: argparse.Namespace, sanitizers: str) -> Tally:
    flags = f"OPTIMIZE=-Og -g1 -fsanitize={sanitizers} -fno-sanitize-recover=all"
    return run_unit(Build(build.pg_config, flags), options)


def run_pytest(marks: str, only: str) -> Tally:
    # Each process has clusters of its own. A test mostly keeps one core busy.
    processes = [f"--numprocesses={min(CORES, MAX_PYTEST_PROCESSES)}", "--dist=loadfile"] if not only else []
    command = [sys.executable, "-m", "pytest", "-m", marks, "-k", only, *processes]
    return tally_junit(command, "--junitxml=", good_statuses=(0, PYTEST_FOUND_NO_TESTS))


def run_pg_regress(build: Build, options: argparse.Namespace, driver: str, home: Path, scripts: str) -> Tally:
    """Run the scripts under `home` with pg_regress or its twin for isolation specs."""
    names = sorted(script.stem for script in home.glob(scripts) if options.only in script.stem)
    if not names:
        return Tally()

    with server_folder() as scratch:
        # The server's account may be unable to read the checkout.
        inputs = make_server_folder(scratch)
        for folder in (Path(scripts).parent, "expected", "data"):
            if (home / folder).is_dir():
                shutil.copytree(home / folder, inputs / folder, copy_function=shutil.copyfile)
        for folder in inputs.rglob("*/"):
            folder.chmod(0o755)
        # A new test has no expected output yet, which would stop the whole run.
        (inputs / "expected").mkdir(exist_ok=True)
        for name in names:
            (inputs / "expected" / f"{name}.out").touch()

        installation = Installation.with_jsonlake(build, scratch)
        with Cluster(installation, scratch, {"fsync": "off"}) as cluster:
            outputs = make_server_folder(scratch)
            result = cluster.run(
                installation.pgxs / "src" / "test" / driver,
                *(f"--bindir={installation.bindir}", f"--inputdir={inputs}", f"--outputdir={outputs}"),
                *("--load-extension=jsonlake", "--encoding=UTF8", "--no-locale"),
                *names,
                check=False,
            )
            print(result.stdout + result.stderr, end="")
            passed = len(PG_REGRESS_PASS.findall(result.stdout))
            if passed < len(names):
                diffs = outputs / "regression.diffs"
                print(diffs.read_text(errors="replace") if diffs.exists() else "")
                print(f"The end of the server log:\n{cluster.log_tail()}")

        if options.accept:
            (home / "expected").mkdir(exist_ok=True)
            for output in (outputs / "results").glob("*.out"):
                shutil.copyfile(output, home / "expected" / output.name)
            print(f"The output is now the expected output, in {home / 'expected'}.")
    return Tally(passed=passed, failed=len(names) - passed)


SUITES: dict[str, Callable[[Build, argparse.Namespace], Tally]] = {
    "unit": run_unit,
    "asan": lambda build, options: run_sanitized(build, options, "address,undefined"),
    "tsan": lambda build, options: run_sanitized(build, options, "thread"),
    "regress": lambda build, options: run_pg_regress(build, options, "regress/pg_regress", CHECKOUT, "sql/*.sql"),
    "isolation": lambda build, options: run_pg_regress(
        build, options, "isolation/pg_isolation_regress", CHECKOUT / "test" / "isolation", "specs/*.spec"
    ),
    "integration": lambda build, options: run_pytest("not long", options.only),
    "long": lambda build, options: run_pytest("long", options.only),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    options = parser.parse_args()
    options.only = os.environ.get("ONLY", "")
    options.accept = bool(os.environ.get("ACCEPT"))

    build = Build(chosen_pg_config())
    if set(options.suites) - {"unit", "asan", "tsan"}:
        print(f"== Building for {build.version}")
        build.make("all")

    total = Tally()
    for suite in options.suites:
        print(f"== Running the {suite} tests")
        total += SUITES[suite](build, options)

    if total["skipped"] and os.environ.get("CI") == "true":
        print("In CI a skipped test is a failure.")
        total["failed"] += total.pop("skipped")
    if not total:
        print("No test was selected.")
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] or not total else 0


if __name__ == "__main__":
    run_main(main)
