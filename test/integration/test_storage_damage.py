"""Damaged bytes give an error, and jsonlake.verify names them."""

import contextlib
import random

import psycopg
import pytest

from harness import documents
from harness.documents import FIRST_PARTITION, assert_holds, insert, problems, value

ROW_HEADER_BYTES = 24
CHUNK_HEADER_BYTES = 12  # chunk_id, chunk_seq and the length of chunk_data
NUMBERS = range(300)


@pytest.fixture
def unchecked_cluster(make_cluster):
    """Without page checksums, which would find the damage first."""
    cluster = make_cluster(start=False)
    cluster.initdb(checksums=False)
    cluster.start()
    return cluster


def stored_file(cluster, db, relation):
    return cluster.data / value(db, f"SELECT pg_relation_filepath({relation})")


def first_row(page):
    """The range of a heap page that its first row takes."""
    pointer = int.from_bytes(page[24:28], "little")
    return range(pointer & 0x7FFF, (pointer & 0x7FFF) + (pointer >> 17))


def flip(path, position, mask):
    content = bytearray(path.read_bytes())
    content[position] ^= mask
    path.write_bytes(content)


def test_any_flipped_byte_of_a_segment_is_reported(unchecked_cluster):
    cluster = unchecked_cluster
    chance = random.Random(1)
    # The number of columns, the flag for nulls and the offset of the data; then the chunk's and the segment's headers.
    flips = [(18, 0x03), (18, 0x02), (20, 0x01), (22, 0x80), (22, 0x10)]
    flips += [(ROW_HEADER_BYTES + at, 1 << chance.randrange(8)) for at in range(CHUNK_HEADER_BYTES + 16)]
    flips += [(None, 1 << chance.randrange(8)) for _ in range(40)]

    with cluster.create_database("lake") as db:
        documents.create(db)
        files = []
        for index in range(len(flips)):
            db.execute(f"CREATE TABLE t{index} USING json_collection AS SELECT document(generate_series(0, 299)) data")
            files.append(stored_file(cluster, db, f"(SELECT reltoastrelid FROM pg_class WHERE relname = 't{index}')"))
    cluster.stop()
    for path, (offset, mask) in zip(files, flips, strict=True):
        row = first_row(path.read_bytes())
        flip(path, chance.choice(row[ROW_HEADER_BYTES:]) if offset is None else row[offset], mask)
    cluster.start()

    with cluster.connect("lake") as db:
        for index, damage in enumerate(flips):
            assert value(db, f"SELECT count(*) FROM jsonlake.verify_storage('t{index}')") == 1, damage
            # Damage to what is not read, such as a Bloom filter, leaves the answer right.
            with contextlib.suppress(psycopg.errors.DataCorrupted):
                assert_holds(db, NUMBERS, f"t{index}")


def test_a_damaged_day_is_named_and_is_not_compacted_away(unchecked_cluster):
    cluster = unchecked_cluster
    with cluster.create_database("lake") as db:
        documents.create(db, days=2, materialized=True)
        insert(db, NUMBERS)
        path = stored_file(cluster, db, f"(SELECT reltoastrelid FROM pg_class WHERE relname = '{FIRST_PARTITION}')")
    cluster.stop()
    position = first_row(path.read_bytes())[-1]
    flip(path, position, 1)
    cluster.start()

    with cluster.connect("lake") as db:
        ((relation, problem),) = problems(db)
        assert (relation, problem.endswith("a block fails its checksum")) == (FIRST_PARTITION, True)
        for statement in ("SELECT data FROM docs", "SELECT jsonlake.compact('docs')", "VACUUM FULL docs"):
            with pytest.raises(psycopg.errors.DataCorrupted):
                db.execute(statement)
        assert_holds(db, NUMBERS[1::2], "docs_20240102")
    cluster.stop()
    flip(path, position, 1)
    cluster.start()
    with cluster.connect("lake") as db:
        documents.assert_sound(db, NUMBERS)


@pytest.mark.parametrize(
    ("from_end", "expected"), [(3, "differs from that of its document"), (1, "past its end"), (4, "chunk is missing")]
)
def test_verify_finds_a_wrong_reference(unchecked_cluster, from_end, expected):
    cluster = unchecked_cluster
    with cluster.create_database("lake") as db:
        documents.create(db)
        insert(db, NUMBERS)
        path = stored_file(cluster, db, f"'{FIRST_PARTITION}'")
    cluster.stop()
    flip(path, first_row(path.read_bytes())[-from_end], 1)
    cluster.start()
    with cluster.connect("lake") as db:
        ((_, problem),) = problems(db)
        assert expected in problem


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM stored_lines WHERE _id = 'id1' AND price = 1",
        "UPDATE stored_lines SET price = 1.0 WHERE _id = 'id1' AND price = 1",
        "INSERT INTO stored_lines SELECT * FROM stored_lines WHERE _id = 'id1'",
    ],
    ids=["missing", "changed", "doubled"],
)
def test_verify_finds_a_materialized_view_that_differs(db, change):
    documents.create(db, days=2, materialized=True)
    insert(db, NUMBERS)
    db.execute(f"BEGIN; SET LOCAL session_replication_role = replica; {change}; COMMIT")
    assert problems(db) == [("stored_lines", "the rows of 2024-01-02 differ from those of view public.lines")]
    db.execute("SELECT jsonlake.refresh('stored_lines', complete => true)")
    assert problems(db) == []


def test_verify_reads_a_view_as_the_owner_of_its_table(db):
    db.execute("""
        GRANT CREATE ON SCHEMA public TO pg_monitor;
        SET ROLE pg_monitor;
        CREATE FUNCTION reader() RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN current_user; END'""")
    documents.create(db)
    insert(db, range(10))
    db.execute("""
        CREATE VIEW readers AS SELECT _id, document_date, reader() FROM docs;
        SELECT jsonlake.materialize('readers', 'stored_readers');
        RESET ROLE""")
    assert problems(db) == []


def test_verify_accepts_a_partition_with_another_jsonb_column_first(db):
    documents.create(db)
    db.execute("""
        ALTER TABLE docs ADD extra jsonb DEFAULT '{"a": 1}';
        CREATE TABLE own (extra jsonb, _id text NOT NULL, document_date date NOT NULL, data jsonb NOT NULL)
        USING json_collection""")
    check = value(db, "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 'jsonlake_collection'")
    db.execute(f"ALTER TABLE own ADD CONSTRAINT jsonlake_collection {check}")
    db.execute("ALTER TABLE docs ATTACH PARTITION own FOR VALUES FROM ('2024-01-01') TO ('2024-01-02')")
    insert(db, NUMBERS)
    documents.assert_sound(db, NUMBERS)
