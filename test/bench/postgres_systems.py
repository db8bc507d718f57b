"""jsonlake, and stock PostgreSQL with jsonb."""

import os
from abc import abstractmethod
from pathlib import Path

import psycopg
from psycopg import sql

from bench.system import System
from harness import workload
from harness.cluster import Cluster
from harness.datasets import FIRST_DAY, Day
from harness.installation import Installation

DATABASE = "bench"
SETTINGS = {
    "shared_buffers": "2GB",
    "max_wal_size": "16GB",
    "checkpoint_timeout": "1h",
    "work_mem": "64MB",
    "maintenance_work_mem": "512MB",
    "jit": "off",
    "max_locks_per_transaction": 256,
    "default_toast_compression": "lz4",
    # settle() vacuums, at a time when nothing is measured.
    "autovacuum": "off",
}


class Postgres(System):
    connection: psycopg.Connection | None = None

    def __init__(self, installation: Installation, scratch: Path):
        self.cluster = Cluster(installation, scratch, SETTINGS)
        self.cluster.initdb()
        self.cluster.start()
        self.version = self.cluster.run("pg_config", "--version").stdout.strip()

    def create_database(self) -> None:
        if self.connection:
            self.connection.close()
        self.cluster.drop_database(DATABASE)
        self._use(self.cluster.create_database(DATABASE))
        self.execute("CHECKPOINT")

    def reconnect(self) -> None:
        self.connection.close()
        self._use(self.cluster.connect(DATABASE))

    def _use(self, connection: psycopg.Connection) -> None:
        self.connection = connection
        self.pid = connection.info.backend_pid

    @abstractmethod
    def create_table_from(self, table: str, file: Path) -> None:
        """A table without a key, whose column `data` holds the documents of a JSON Lines file."""

    def settle(self) -> None:
        self.execute("VACUUM ANALYZE")
        self.execute("CHECKPOINT")

    def execute(self, statement: str) -> list[tuple]:
        cursor = self.connection.execute(statement)
        return cursor.fetchall() if cursor.description else []

    def stored_bytes(self, day: Day) -> int:
        return workload.stored_bytes(self.connection, workload.collection_name(day))

    def close(self) -> None:
        if self.connection:
            self.connection.close()
        self.cluster.remove()


class Jsonlake(Postgres):
    name = "jsonlake"

    def create(self, day: Day, flat: bool) -> None:
        self.create_database()
        workload.create_model(self.connection, day, materialized=flat)

    def load(self, day: Day, flat: bool) -> None:
        workload.load(self.connection, day)

    def load_again(self, day: Day, days_later: int, one_file: bool = False) -> None:
        """The envelope gives the same invoices another day, so that all days are the same work."""
        files = day.files[0] if one_file else day.files[0].with_name("*")
        self.connection.execute(
            "SELECT jsonlake.load(%s, %s, source_date => %s::date + %s, envelope => true, force => true)",
            (workload.collection_name(day), str(files), day.date, days_later),
        )

    def create_table_from(self, table: str, file: Path) -> None:
        self.connection.execute("SELECT jsonlake.create_collection(%s, primary_key => false)", (table,))
        self.connection.execute("SELECT jsonlake.load(%s, %s, source_date => %s)", (table, str(file), FIRST_DAY))


class Stock(Postgres):
    name = "stock"

    def create(self, day: Day, flat: bool) -> None:
        self._write_copy_file(day)
        self.create_database()
        self.execute(workload.script("stock_model.sql" if day.is_invoices else "stock_event_model.sql"))

    def load(self, day: Day, flat: bool) -> None:
        table = sql.Identifier(workload.collection_name(day))
        self.connection.execute(sql.SQL("COPY {} FROM {}").format(table, str(self._copy_file(day))))
        if flat:
            self.fill_flat_tables()

    def create_table_from(self, table: str, file: Path) -> None:
        name = sql.Identifier(table)
        self.connection.execute(sql.SQL("CREATE TABLE {} (data jsonb)").format(name))
        # JSON has no raw control characters, so COPY takes each line as it is.
        copy = sql.SQL(r"COPY {} FROM {} (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')")
        self.connection.execute(copy.format(name, str(file)))

    def _copy_file(self, day: Day) -> Path:
        return self.cluster.folder / f"{day.data_set}.copy"

    def _write_copy_file(self, day: Day) -> None:
        """Join the day's files and add ids and envelopes, untimed. Generated text has nothing for COPY to escape."""
        if self._copy_file(day).exists():
            return
        with open(self._copy_file(day), "w") as file:
            for number, document in enumerate(day.documents()):
                if day.is_invoices:
                    key = f"{number:024x}"
                    file.write(
                        f'{key}\t{day.date}\t{{"_id": "{key}", "document_date": "{day.date}", '
                        f'"inserted_timestamp": "{day.date}T12:00:00.000", "document_body": {document}}}\n'
                    )
                else:
                    file.write(f"{day.date}\t{document}\n")
            file.flush()
            os.fsync(file)
