"""Every way to write and read, on each of the shapes. Nothing may be slower than in stock PostgreSQL by much."""

import datetime
import json
import random
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.data_sets import DataSet
from bench.duckdb_system import DuckDB, literal
from bench.instruments import Figure, time_query, timed
from bench.postgres_systems import SETTINGS, Jsonlake, Postgres
from bench.shapes import FIRST_DAY, SHAPES, Shape
from bench.system import System
from bench.targets import Target
from harness.cluster import Cluster
from harness.environment import cache_folder, locked

POINT_OPERATIONS = 50
# JSON has no raw control characters, so COPY takes each line as it is.
LINES = r"(FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')"


def day_of(shape: Shape, number: int, documents: int) -> datetime.date:
    return FIRST_DAY + datetime.timedelta(days=number * shape.days // documents)


def cached_file(name: str, documents: int) -> Path:
    file = cache_folder() / "data" / f"shape-{name}-{documents}.json"
    with locked(file):
        if not file.exists():
            shape, chance, unfinished = SHAPES[name], random.Random(1), file.with_suffix(".unfinished")
            with open(unfinished, "w") as lines:
                for number in range(documents):
                    key = {"_id": f"{number:024x}", "day": str(day_of(shape, number, documents))}
                    print(json.dumps(key | shape.make(chance, number)), file=lines)
            unfinished.rename(file)
    return file


class Table:
    """The table `docs`, with a key and a partition for each day, in either PostgreSQL."""

    def __init__(self, system: Postgres, shape: Shape, file: Path):
        self.system, self.shape, self.file = system, shape, file
        self.is_collection = isinstance(system, Jsonlake)
        system.create_database()
        system.execute(f"CREATE TABLE source (data jsonb); COPY source FROM {literal(file)} {LINES}")
        system.execute("ANALYZE source")
        # Stock gets a head start: it has its key columns in the file.
        self.keyed_file = system.cluster.folder / "keyed.copy"
        self.keyed = "SELECT data ->> '_id', (data ->> 'day')::date, data FROM source"
        system.execute(f"COPY ({self.keyed}) TO {literal(self.keyed_file)}")

    def fill(self, statement: str) -> float:
        """From nothing, so that both make their partitions."""
        self.system.execute("DROP TABLE IF EXISTS docs")
        if self.is_collection:
            return timed(self.system.execute, f"SELECT jsonlake.create_collection('docs', '$.day'); {statement}")[0]
        days = [FIRST_DAY + datetime.timedelta(days=number) for number in range(self.shape.days + 1)]
        partitions = "".join(
            f"CREATE TABLE docs_{day:%Y%m%d} PARTITION OF docs FOR VALUES FROM ('{day}') TO ('{end}');"
            for day, end in zip(days, days[1:], strict=False)
        )
        table = """CREATE TABLE docs (_id text, document_date date, data jsonb, PRIMARY KEY (document_date, _id))
                   PARTITION BY RANGE (document_date);"""
        return timed(self.system.execute, table + partitions + statement)[0]

    def ways_to_fill(self) -> dict[str, str]:
        copy = f"COPY docs FROM {literal(self.keyed_file)}"
        load = f"SELECT jsonlake.load('docs', {literal(self.file)})" if self.is_collection else copy
        return {"INSERT ... SELECT": f"INSERT INTO docs {self.keyed}", "COPY": copy, "load": load}

    def functions(self) -> dict[str, str]:
        """Each beside its counterpart in stock, if it has one."""
        out = self.system.cluster.folder / "out"
        view = "CREATE VIEW ids AS SELECT _id, document_date, data ->> 'day' AS day FROM docs"
        if not self.is_collection:
            return {
                "read": f"CREATE TABLE copied (data jsonb); COPY copied FROM {literal(self.file)} {LINES}",
                "export": f"COPY (SELECT data FROM docs) TO {literal(out)} {LINES}",
                "json_value": "SELECT max(JSON_VALUE(data, '$.day' RETURNING date)) FROM source",
                "materialize": f"{view}; CREATE MATERIALIZED VIEW stored AS TABLE ids",
                "refresh": "REFRESH MATERIALIZED VIEW stored",
            }
        return {
            "read": f"CREATE TABLE copied AS SELECT data FROM jsonlake.read({literal(self.file)})",
            "export": f"SELECT jsonlake.export('docs', {literal(out / self.file.stem)})",
            "json_value": "SELECT max(jsonlake.json_value(data, '$.day', NULL::date)) FROM source",
            "materialize": f"{view}; SELECT jsonlake.materialize('ids', 'stored')",
            "refresh": "SELECT jsonlake.refresh('stored', complete => true)",
            "data_guide": "SELECT count(*) FROM jsonlake.data_guide('docs')",
            "create_views": "SELECT count(*) FROM jsonlake.create_views('docs', 'flat')",
            "verify": "SELECT jsonlake.verify('docs')",
        }


def median_time(system: System, statement: Callable[[str], str], keys: list[str]) -> float:
    return statistics.median(timed(system.execute, statement(key))[0] for key in keys)


def in_postgres(system: Postgres, shape: Shape, file: Path, documents: int, repeats: int) -> Iterator[Figure]:
    table = Table(system, shape, file)
    for way, statement in table.ways_to_fill().items():
        best = min(table.fill(statement) for _ in range(repeats if shape.days == 1 else 1))
        yield Figure(way, best, "ms", system.execute("SELECT count(*) FROM docs"))
    system.settle()
    for name, (query, _) in shape.queries.items():
        yield time_query(f"query {name}", system, query, repeats + 1)
    yield time_query("read all", system, "SELECT sum(hashtext(data::text)) FROM docs", repeats)

    # Rolled back, since the views would slow what follows.
    with system.connection.transaction(force_rollback=True):
        for row, statement in table.functions().items():
            yield Figure(row, timed(system.execute, statement)[0], "ms")

    numbers = random.Random(1).sample(range(documents), min(POINT_OPERATIONS, documents))
    keys = [f"document_date = '{day_of(shape, number, documents)}' AND _id = '{number:024x}'" for number in numbers]
    for row, statement in {
        "read one": "SELECT data::text FROM docs WHERE {}",
        "UPDATE one": """UPDATE docs SET data = data || '{{"seen": true}}' WHERE {}""",
        "INSERT one": """INSERT INTO docs SELECT 'x' || _id, document_date,
                         data || jsonb_build_object('_id', 'x' || _id) FROM docs WHERE {}""",
        "DELETE one": "DELETE FROM docs WHERE {}",
    }.items():
        yield Figure(row, median_time(system, statement.format, keys), "ms")
    for row, statement in {
        "COPY TO": f"COPY (TABLE docs) TO {literal(table.keyed_file)}",
        "CREATE INDEX": "CREATE INDEX by_day ON docs ((data ->> 'day')); DROP INDEX by_day",
        "ON CONFLICT": f"""INSERT INTO docs {table.keyed}
                           ON CONFLICT (document_date, _id) DO UPDATE SET data = excluded.data""",
        "UPDATE all": """UPDATE docs SET data = data || '{"seen": false}'""",
        "VACUUM FULL": "VACUUM FULL docs",
        "ANALYZE": "ANALYZE docs",
        "DELETE all": "DELETE FROM docs",
    }.items():
        yield Figure(row, timed(system.execute, statement)[0], "ms")


def in_duckdb(system: DuckDB, shape: Shape, file: Path, documents: int, repeats: int) -> Iterator[Figure]:
    load = f"""CREATE TABLE docs AS FROM read_json({literal(file)}, format = 'newline_delimited',
               map_inference_threshold = -1, field_appearance_threshold = 0)"""
    times = []
    for _ in range(repeats):
        system.start()
        times.append(timed(system.execute, load)[0])
    yield Figure("load", min(times), "ms", system.execute("SELECT count(*) FROM docs"))
    system.settle()
    for name, (_, query) in shape.queries.items():
        if query:
            yield time_query(f"query {name}", system, query, repeats + 1)


def measure(name: str, system: System, percent: int, repeats: int) -> Iterator[Figure]:
    shape = SHAPES[name]
    documents = max(shape.documents * percent // 100, 10)
    run = in_postgres if isinstance(system, Postgres) else in_duckdb
    for figure in run(system, shape, cached_file(name, documents), documents, repeats):
        yield Figure(f"{name}: {figure.row}", figure.value, figure.unit, figure.result)


def no_collection(system: System, percent: int, repeats: int) -> Iterator[Figure]:
    """What the hooks add to a statement. That is less than the noise, so two servers take turns."""
    if not isinstance(system, Jsonlake):
        return
    system.create_database()
    without_library = {**SETTINGS, "shared_preload_libraries": ""}
    with Cluster(system.cluster.installation, system.cluster.folder, without_library) as other, other.connect() as bare:
        for server in (system, bare):
            server.execute(
                "CREATE TABLE t AS SELECT generate_series(1, 99) id, 0 n; ALTER TABLE t ADD PRIMARY KEY (id)"
            )
        for row, statement in {
            "SELECT": "SELECT * FROM t a JOIN t b USING (id) WHERE id = 5",
            "UPDATE": "UPDATE t SET n = 1 WHERE id = 0",
        }.items():
            loop = f"DO $$ BEGIN FOR turn IN 1..200 LOOP EXECUTE '{statement}'; END LOOP; END $$"
            ratios = [timed(system.execute, loop)[0] / timed(bare.execute, loop)[0] for _ in range(100 * repeats)]
            yield Figure(f"no collection: added to {row}", 100 * (statistics.median(ratios) - 1), "%")


class ShapeTargets(dict):
    """As for invoices: 2 ms to read one document, and otherwise half as long again as stock."""

    def get(self, row: str, default: object = None) -> list[Target]:
        if row.startswith("no collection"):
            return [Target(5)]
        if row.endswith(("data_guide", "create_views", "verify")):
            return []
        return [Target(2) if row.endswith("read one") else Target(1 / 1.5, "stock")]


DATA_SETS = {
    "shapes": DataSet(
        lambda build, percent: percent,
        {**{name: partial(measure, name) for name in SHAPES}, "no_collection": no_collection},
        ShapeTargets(),
    )
}
