"""A collection kept as its schema and its pages, which any later server takes over as pg_upgrade would."""

import re
import tempfile
import zipfile
from pathlib import Path

import psycopg

from harness.cluster import Cluster
from harness.environment import CHECKOUT

FOLDER = CHECKOUT / "test" / "format"
DATABASE = "frozen"
PAGE_BYTES = 8192
# The WAL position and the checksum, which mean nothing in another cluster.
PAGE_PREFIX_BYTES = 10

FILES = """
    WITH tables AS (SELECT oid, relname, reltoastrelid FROM pg_class WHERE relispartition AND relkind = 'r')
    SELECT name, pg_relation_filepath(oid) FROM (
        SELECT oid, relname::text FROM tables
        UNION ALL SELECT indexrelid, indexrelid::regclass::text FROM tables JOIN pg_index ON indrelid = oid
        UNION ALL SELECT reltoastrelid, relname || '.toast' FROM tables WHERE reltoastrelid <> 0
        UNION ALL SELECT indexrelid, relname || '.toast_index' FROM tables JOIN pg_index ON indrelid = reltoastrelid
    ) AS relations(oid, name)"""


def run_script(cluster: Cluster, text: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=cluster.folder) as script:
        Path(script.name).write_bytes(text)
        Path(script.name).chmod(0o644)
        cluster.run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file", script.name, DATABASE)


def stop_and_list_files(cluster: Cluster) -> dict[str, Path]:
    with cluster.connect(DATABASE) as db:
        files = {name: cluster.data / path for name, path in db.execute(FILES)}
    cluster.stop()
    return files


def freeze(cluster: Cluster, archive: Path) -> None:
    cluster.create_database(DATABASE).close()
    run_script(cluster, (FOLDER / "collection.sql").read_bytes() + b"VACUUM FREEZE;")
    dump = cluster.run("pg_dump", "--exclude-table-data=documents*", "--exclude-table-data=stored_lines*", DATABASE)
    with zipfile.ZipFile(archive, "x", zipfile.ZIP_LZMA) as members:
        # Older releases of psql lack these commands.
        members.writestr("dump.sql", re.sub(r"^\\(un)?restrict .*", "", dump.stdout, flags=re.MULTILINE))
        for name, file in stop_and_list_files(cluster).items():
            pages = bytearray(file.read_bytes())
            for start in range(0, len(pages), PAGE_BYTES):
                pages[start : start + PAGE_PREFIX_BYTES] = bytes(PAGE_PREFIX_BYTES)
            members.writestr(name, pages)


def thaw(cluster: Cluster, archive: Path) -> psycopg.Connection:
    """`cluster` has no data folder yet."""
    cluster.initdb(checksums=False)
    cluster.start()
    cluster.run("psql", "--command", f"CREATE DATABASE {DATABASE}")
    with zipfile.ZipFile(archive) as members:
        run_script(cluster, members.read("dump.sql"))
        for name, file in stop_and_list_files(cluster).items():
            file.write_bytes(members.read(name))
    cluster.start()
    return cluster.connect(DATABASE)
