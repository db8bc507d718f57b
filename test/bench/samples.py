"""Queries on public sample files, each repeated until it is large enough to time."""

import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.instruments import Figure, time_queries
from bench.postgres_systems import Postgres
from harness import workload
from harness.environment import CHECKOUT

FOLDER = Path(os.environ.get("JSONLAKE_SAMPLES") or CHECKOUT.parent / "shared" / "samples")
BYTES_PER_TABLE = 20_000_000


def json_lines(text: str) -> list[dict]:
    return [json.loads(line) for line in text.split("\n") if line]


# Each table's file, and how to get the documents out of it.
SOURCES = {
    "encounters": ("fhir_smart_Encounter.ndjson", json_lines),
    "earthquakes": ("usgs_earthquakes.json", lambda text: json.loads(text)["features"]),
    "matches": ("football.json", json.loads),
    "operations": ("mongo_profiler.json", json_lines),
    "countries": ("mongo_countries.json", json_lines),
}


@dataclass(frozen=True)
class Samples:
    percent: int

    def repeated(self, table: str) -> bytes:
        """JSON Lines, without the documents' own ids, which the copies would share."""
        name, parse = SOURCES[table]
        documents = parse((FOLDER / name).read_text(encoding="utf-8"))
        for document in documents:
            document.pop("_id", None)
        once = "".join(json.dumps(document, ensure_ascii=False) + "\n" for document in documents).encode()
        return once * math.ceil(BYTES_PER_TABLE * self.percent / 100 / len(once))


def analyst(system: Postgres, samples: Samples, repeats: int) -> Iterator[Figure]:
    system.create_database()
    for table in SOURCES:
        file = system.cluster.folder / f"{table}.json"
        file.write_bytes(samples.repeated(table))
        system.create_table_from(table, file)
    system.execute(workload.script("sample_model.sql"))
    system.settle()
    yield from time_queries("analyst", system, workload.queries("sample_queries.sql"), repeats)
