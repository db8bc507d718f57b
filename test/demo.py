"""Loads a few days of invoices into a throwaway cluster, and leaves it running."""

import argparse
import datetime
import shlex
import shutil
import subprocess
from pathlib import Path

import psycopg

from harness import workload
from harness.build import Build, chosen_pg_config
from harness.cluster import SUPERUSER, Cluster
from harness.datasets import FIRST_DAY, Day
from harness.environment import BUILD, as_server_account, make_server_folder, run_main
from harness.installation import Installation

# A link to the demo's folder, which cannot be in a checkout that the server's account may be unable to read.
LINK = BUILD / "demo"
DATABASE = "demo"
DAYS = 3
PERCENT_OF_A_DAY = 25
SETTINGS = {"shared_buffers": "512MB", "max_wal_size": "4GB", "work_mem": "64MB", "jit": "off"}
QUERIES_SHOWN = ("top_products", "top_customers", "comment_search")


def stop() -> None:
    folder = LINK.resolve()
    if LINK.is_symlink() and folder.is_dir():
        for pid_file in folder.glob("cluster-*/data/postmaster.pid"):
            # This fails, harmlessly, if the machine was restarted since.
            command = [folder / "bin" / "pg_ctl", "stop", "--silent", "--mode=immediate", "--pgdata", pid_file.parent]
            subprocess.run(command, **as_server_account(folder))
        shutil.rmtree(folder)
        print(f"Stopped the demo cluster and removed {folder}.")
    LINK.unlink(missing_ok=True)


def load_days(connection: psycopg.Connection, days: list[Day]) -> None:
    print("\nLoading each day into a collection with three materialized views:")
    workload.create_model(connection, days[0], materialized=True)
    for day in days:
        loaded = workload.load(connection, day)
        megabytes, seconds = day.bytes / 1e6, loaded.elapsed.total_seconds()
        print(
            f"  {day.date}: {loaded.files} files, {loaded.documents:,} invoices, "
            f"{megabytes:.0f} MB in {seconds:.2f} s ({megabytes / seconds:.0f} MB/s)"
        )
    source = sum(day.bytes for day in days)
    stored = workload.stored_bytes(connection, workload.collection_name(days[0]))
    print(f"The collection holds {source / 1e6:.0f} MB of JSON in {stored / 1e6:.0f} MB ({source / stored:.1f} to 1).")


def show_queries(cluster: Cluster) -> None:
    queries = workload.queries("invoice_queries.sql")
    for name in QUERIES_SHOWN:
        print(f"\n{queries[name]};\n")
        print(cluster.run("psql", "--quiet", "-c", r"\timing", "-c", queries[name], DATABASE).stdout, end="")


def start(folder: Path) -> None:
    build = Build(chosen_pg_config())
    print(f"Building jsonlake for {build.version}")
    installation = Installation.with_jsonlake(build, folder)
    (folder / "bin").symlink_to(installation.bindir)

    print(f"Generating {DAYS} days of invoices in {folder / 'invoices'}")
    generator = build.program("generate")
    dates = [FIRST_DAY + datetime.timedelta(days=offset) for offset in range(DAYS)]
    days = [Day("small", folder / "invoices", date).generate(generator, PERCENT_OF_A_DAY) for date in dates]

    cluster = Cluster(installation, folder, SETTINGS)
    cluster.initdb()
    cluster.start()
    with cluster.create_database(DATABASE) as connection:
        load_days(connection, days)
    show_queries(cluster)

    psql = shlex.join([str(folder / "bin" / "psql"), "-h", str(cluster.folder), "-U", SUPERUSER, DATABASE])
    print(f"\nThe cluster is still running. To open psql on it:\n\n    {psql}\n")
    print("To stop it and remove its files:\n\n    make demo-stop\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["start", "stop"])
    action = parser.parse_args().action

    stop()
    if action == "start":
        folder = make_server_folder(prefix="jsonlake-demo-")
        BUILD.mkdir(exist_ok=True)
        LINK.symlink_to(folder)
        try:
            start(folder)
        except BaseException:
            stop()
            raise
    return 0


if __name__ == "__main__":
    run_main(main)
