"""A read-only role finds and queries views through Debian's JDBC and ODBC drivers, on a primary and on a standby."""

import contextlib
import datetime
import importlib
import os
import secrets
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from conftest import TEST_SETTINGS, skipped_if_unavailable
from harness import debian, workload
from harness.cluster import Cluster
from harness.datasets import FIRST_DAY, Day
from harness.documents import value
from harness.environment import server_folder

pytestmark = [pytest.mark.long, pytest.mark.parametrize("relation", ["invoice_line_view", "invoice_line_mview"])]

PASSWORD = secrets.token_hex(16)
DAYS = [FIRST_DAY, FIRST_DAY + datetime.timedelta(days=1)]
USES = [(DAYS[use % 2], use) for use in range(14)]

PREPARED = (
    "SELECT count(*) AS lines, sum(line_net_amount) AS net FROM {} WHERE document_date = ? AND line_discount_pct >= ?"
)
MANY_ROWS = "SELECT record_id, line_number, line_net_amount, invoice_date FROM {}"
SLOW = "SELECT count(*) FROM {} WHERE pg_sleep(line_number * 0.01) IS NULL"

# Of each column: its type in JDBC, the name of its type in ODBC, and its declared size.
COLUMN_TYPES = {
    "record_id": ("VARCHAR", "SQL_WLONGVARCHAR", None),
    "document_date": ("DATE", "SQL_TYPE_DATE", None),
    "inserted_timestamp": ("TIMESTAMP", "SQL_TYPE_TIMESTAMP", None),
    "line_number": ("INTEGER", "SQL_INTEGER", 10),
    "line_product_code": ("VARCHAR", "SQL_WVARCHAR", 20),
    "line_net_amount": ("NUMERIC", "SQL_NUMERIC", None),
}


@pytest.fixture(scope="module")
def servers(build, installation, scratch):
    with server_folder(scratch) as folder, Cluster(installation, scratch, TEST_SETTINGS) as primary:
        primary.listen_on_loopback()
        primary.restart()
        with primary.create_database("lake") as db:
            days = [Day("small", folder, date).generate(build.program("generate"), percent=1) for date in DAYS]
            workload.create_model(db, days[0], materialized=True)
            for day in days:
                workload.load(db, day)
            readable = ", ".join([*workload.MATERIALIZED_VIEWS, *workload.MATERIALIZED_VIEWS.values()])
            db.execute(f"""CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}';
                           ALTER ROLE reader SET default_transaction_read_only = on;
                           ALTER ROLE reader SET jsonlake.column_scan = require;
                           GRANT SELECT ON {readable} TO reader""")

        standby = Cluster(installation, scratch, TEST_SETTINGS)
        try:
            primary.run("pg_basebackup", "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "-D", standby.data)
            standby.listen_on_loopback()
            standby.start()
            yield {"primary": primary, "standby": standby}
        finally:
            standby.remove()


@pytest.fixture(params=["primary", "standby"])
def server(request, servers):
    return servers[request.param]


@pytest.fixture
def expected(server):
    """What PostgreSQL's own executor says of the plain view."""
    with server.connect("lake", options="-c jsonlake.column_scan=off") as db:
        prepared = PREPARED.format("invoice_line_view").replace("?", "%s")
        return {
            "prepared": [db.execute(prepared, use).fetchone() for use in USES],
            "rows": sorted(db.execute(MANY_ROWS.format("invoice_line_view"))),
            "is_standby": value(db, "SELECT pg_is_in_recovery()"),
        }


def as_text(rows):
    return [tuple(str(field) for field in row) for row in rows]


def test_jdbc(server, relation, expected):
    with skipped_if_unavailable():
        debian.install("default-jdk-headless", "libpostgresql-jdbc-java")
    url = f"jdbc:postgresql://127.0.0.1:{server.settings['port']}/lake"
    queries = [query.format(relation) for query in (PREPARED, MANY_ROWS, SLOW)]
    command = ["java", "-cp", "/usr/share/java/postgresql.jar", Path(__file__).with_name("JdbcClient.java"), url]
    output = subprocess.check_output([*command, *queries], text=True, env={**os.environ, "PASSWORD": PASSWORD})
    got = defaultdict(list)
    for label, *fields in (line.split("\t") for line in output.splitlines()):
        got[label].append(tuple(fields))

    assert dict(got["table"])[relation] == ("VIEW" if relation in workload.MATERIALIZED_VIEWS else "PARTITIONED TABLE")
    columns = {name: (kind, int(size)) for table, name, kind, size in got["column"] if table == relation}
    for name, (kind, _, size) in COLUMN_TYPES.items():
        assert columns[name] == (kind, size or columns[name][1])
    assert got["prepared"] == as_text(expected["prepared"])
    assert got["statements"] == [("1",)]
    assert got["cursors"] == [("1",)]
    assert sorted(got["fetched"]) == sorted(as_text(expected["rows"]))
    assert got["cancelled"] == [("57014",)]
    assert got["afterwards"] == [(str(expected["is_standby"]).lower(),)]


def test_odbc(server, relation, expected):
    with skipped_if_unavailable():
        debian.install("odbc-postgresql", "python3-pyodbc")
    importlib.invalidate_caches()
    pyodbc = importlib.import_module("pyodbc")
    source = (
        f"Driver={{PostgreSQL Unicode}};Server=127.0.0.1;Port={server.settings['port']};Database=lake;"
        f"Uid=reader;Pwd={PASSWORD};ReadOnly=1;UseDeclareFetch=1;Fetch=100"
    )

    with contextlib.closing(pyodbc.connect(source)) as connection:
        cursor = connection.cursor()
        tables = {row.table_name: row.table_type for row in cursor.tables(schema="public")}
        assert tables[relation] == ("VIEW" if relation in workload.MATERIALIZED_VIEWS else "TABLE")
        columns = {row.column_name: (row.data_type, row.column_size) for row in cursor.columns(relation)}
        for name, (_, kind, size) in COLUMN_TYPES.items():
            assert columns[name] == (getattr(pyodbc, kind), size or columns[name][1])

        assert [tuple(cursor.execute(PREPARED.format(relation), use).fetchone()) for use in USES] == expected[
            "prepared"
        ]

        cursor.execute(MANY_ROWS.format(relation))
        open_cursors = connection.execute("SELECT statement FROM pg_cursors").fetchall()
        assert any(MANY_ROWS.format(relation) in statement for (statement,) in open_cursors)
        assert sorted(tuple(row) for row in cursor) == expected["rows"]

        with ThreadPoolExecutor() as pool:
            running = pool.submit(cursor.execute, SLOW.format(relation))
            while not wait([running], timeout=0.3).done:
                cursor.cancel()
        assert running.exception().args[0] == "57014"
        connection.rollback()
        assert connection.execute("SELECT pg_is_in_recovery()::int").fetchval() == expected["is_standby"]

        with pytest.raises(pyodbc.Error, match="permission denied"):
            connection.execute("SELECT count(*) FROM invoice_collection")
