"""DuckDB, in one long-lived shell so that no timing includes the start of a process."""

import csv
import subprocess
import tempfile
from pathlib import Path

from bench.system import System
from harness import conda, workload
from harness.datasets import Day
from harness.environment import CORES

PACKAGE = "duckdb-cli=1.5"
END_OF_RESULT = "end of result"
COLUMNS_NOT_IN_FILES = ("_id", "document_date", "inserted_timestamp")


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


class DuckDB(System):
    name = "duckdb"
    _shell: subprocess.Popen[str] | None = None

    def __init__(self, scratch: Path):
        self._program = conda.program("duckdb", PACKAGE)
        self._file = Path(tempfile.mkdtemp(dir=scratch)) / "bench.duckdb"
        self.version = "DuckDB " + subprocess.check_output([self._program, "--version"], text=True).split()[0]

    def start(self) -> None:
        """A new process, on an empty database."""
        self.close()
        command = [self._program, "-init", "/dev/null", "-batch", "-bail", "-csv", "-noheader", self._file]
        self._shell = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.pid = self._shell.pid
        self.execute("SET autoinstall_known_extensions = false; SET preserve_insertion_order = false")

    def create(self, day: Day, flat: bool) -> None:
        self.start()
        self.execute(workload.script("duckdb_model.sql" if day.is_invoices else "duckdb_event_model.sql"))

        # Given the types, read_json need not sample the files.
        table = workload.collection_name(day)
        described = self.execute(f"SELECT name, type FROM pragma_table_info({literal(table)})")
        types = {name: kind for name, kind in described if name not in COLUMNS_NOT_IN_FILES}
        columns = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in types.items())
        self._insert = f"""INSERT INTO {table} BY NAME SELECT DATE {literal(day.date)} AS document_date, *
                           FROM read_json({literal(day.files[0].with_name("*"))}, columns = {{{columns}}},
                                          format = 'newline_delimited', hive_partitioning = false)"""

    def load(self, day: Day, flat: bool) -> None:
        self.execute(self._insert)
        if flat:
            self.fill_flat_tables()

    def finish_load(self, day: Day, flat: bool) -> None:
        if day.is_invoices and not flat:
            self._split_for_all_cores()
        super().finish_load(day, flat)

    def _split_for_all_cores(self) -> None:
        """A day of invoices is one row group, which one thread scans. Smaller groups would slow the timed load."""
        self.execute(f"ATTACH {literal(self._file.with_name('parts.duckdb'))} AS parts (ROW_GROUP_SIZE 2048)")
        self.execute("ALTER TABLE invoice_collection RENAME TO loaded")
        for part in range(CORES):
            self.execute(f"CREATE TABLE parts.part_{part} AS FROM loaded WHERE rowid % {CORES} = {part}")
        parts = " UNION ALL ".join(f"FROM parts.part_{part}" for part in range(CORES))
        self.execute(f"CREATE VIEW invoice_collection AS {parts}; CHECKPOINT parts")

    def settle(self) -> None:
        self.execute("CHECKPOINT")

    def execute(self, statement: str) -> list[tuple]:
        print(f"{statement}\n;\n.print {END_OF_RESULT}", file=self._shell.stdin, flush=True)
        rows = []
        for row in csv.reader(self._shell.stdout):
            if row == [END_OF_RESULT]:
                return rows
            rows.append(tuple(row))
        raise RuntimeError(f"DuckDB failed on: {statement}")

    def queries(self, day: Day) -> dict[str, str]:
        return super().queries(day) if day.is_invoices else workload.queries("duckdb_event_queries.sql")

    def stored_bytes(self, day: Day) -> int:
        query = "SELECT used_blocks * block_size FROM pragma_database_size() WHERE database_name = current_database()"
        return int(self.execute(query)[0][0])

    def close(self) -> None:
        if self._shell:
            self._shell.communicate()
            self._shell = None
        for file in self._file.parent.iterdir():
            file.unlink()
