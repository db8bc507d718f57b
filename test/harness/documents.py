"""Numbered documents that the server can make again, so that a test needs no copy to compare a collection with."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import psycopg

FIRST_PARTITION = "docs_20240101"

MODEL = """
CREATE FUNCTION document(n int) RETURNS jsonb LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN jsonb_build_object('_id', 'id' || n, 'n', n, 'day', date '2024-01-01' + n % {days}, 'text', md5(n::text),
                          'lines', jsonb_build_array(jsonb_build_object('price', n * 0.25), '{{"price": 1}}'::jsonb));
SELECT jsonlake.create_collection('docs', '$.day' {settings});
"""

MATERIALIZED_VIEW = """
CREATE VIEW lines AS
SELECT _id, document_date, price FROM docs, jsonlake.json_table(data, '$.lines[*]') AS t(price numeric);
SELECT jsonlake.materialize('lines', 'stored_lines');
"""


def create(db: psycopg.Connection, days: int = 1, settings: str = "", materialized: bool = False) -> None:
    """The function document(n), whose results take turns among the days, and the empty collection `docs`."""
    db.execute(MODEL.format(days=days, settings=f", {settings}" if settings else ""))
    if materialized:
        db.execute(MATERIALIZED_VIEW)


def insertion(numbers: range, table: str = "docs") -> str:
    series = f"generate_series({numbers.start}, {numbers.stop - 1}, {numbers.step})"
    return f"INSERT INTO {table} (data) SELECT document(n) FROM {series} n"


def insert(db: psycopg.Connection, numbers: range, table: str = "docs") -> None:
    db.execute(insertion(numbers, table))


def value(db: psycopg.Connection, query: str) -> Any:
    ((only,),) = db.execute(query).fetchall()
    return only


def total(db: psycopg.Connection, column: str) -> int:
    """The sum of a column of jsonlake.partitions."""
    return int(value(db, f"SELECT coalesce(sum({column}), 0) FROM jsonlake.partitions"))


def problems(db: psycopg.Connection) -> list[tuple[str, str]]:
    return db.execute("SELECT relation::text, problem FROM jsonlake.verify('docs')").fetchall()


def assert_holds(db: psycopg.Connection, numbers: Iterable[int], table: str = "docs") -> None:
    rows = db.execute(f"SELECT n, data::text = document(n)::text FROM {table}, int4(data -> 'n') n ORDER BY n")
    assert rows.fetchall() == [(number, True) for number in sorted(numbers)]


def assert_sound(db: psycopg.Connection, numbers: Iterable[int]) -> None:
    assert_holds(db, numbers)
    assert problems(db) == []


def wait_until(db: psycopg.Connection, condition: str) -> None:
    """The deadline only keeps a broken server from hanging the suite."""
    deadline = time.monotonic() + 300
    while not value(db, f"SELECT {condition}"):
        assert time.monotonic() < deadline, f"never true: {condition}"
        time.sleep(0.02)


def peak_private_megabytes(db: psycopg.Connection) -> float:
    """The most memory that the connection's backend has held, without shared buffers and program files."""
    lines = Path(f"/proc/{db.info.backend_pid}/status").read_text().splitlines()
    kilobytes = {line.split(":")[0]: int(line.split()[1]) for line in lines if line.endswith("kB")}
    return (kilobytes["VmHWM"] - kilobytes["RssShmem"] - kilobytes["RssFile"]) / 1024
