"""jsonlake.compact, and the views that show its effect."""

import datetime
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import documents
from harness.documents import assert_sound, insert, total, value, wait_until

COMPACT = "SELECT jsonlake.compact('docs')"


def census(db):
    columns = "documents, inline_documents, deleted_documents, segments"
    return db.execute(f"SELECT {columns} FROM jsonlake.partitions ORDER BY day").fetchall()


def test_folds_inline_rows_and_frees_deleted_documents(db):
    documents.create(db, days=2, materialized=True)
    insert(db, range(4000))
    insert(db, range(4000, 4010))
    db.execute("DELETE FROM docs WHERE int4(data -> 'n') BETWEEN 100 AND 3999")
    assert census(db) == [(55, 5, 1950, 1)] * 2
    bytes_before = total(db, "stored_bytes")

    assert value(db, "SELECT jsonlake.compact('docs', '2024-01-02')") == 1
    assert census(db) == [(55, 5, 1950, 1), (55, 0, 0, 1)]
    assert [value(db, COMPACT), value(db, COMPACT)] == [1, 0]
    assert value(db, "SELECT jsonlake.compact('docs', '2030-01-01')") == 0
    assert total(db, "stored_bytes") < bytes_before / 4
    assert_sound(db, [*range(100), *range(4000, 4010)])


def test_frees_a_segment_that_no_row_refers_to(db):
    documents.create(db)
    insert(db, range(100))
    db.execute(COMPACT)
    insert(db, range(100, 5000))
    db.execute("DELETE FROM docs WHERE int4(data -> 'n') >= 100")
    assert [value(db, COMPACT), value(db, COMPACT)] == [1, 0]


def test_copies_large_whole_segments_and_merges_the_rest(db, connect):
    documents.create(db)
    large = "document(n) || jsonb_build_object('filler', repeat(md5(n::text), 2800))"
    for first in (0, 200, 400):
        db.execute(f"INSERT INTO docs (data) SELECT {large} FROM generate_series({first}, {first + 199}) n")
    insert(db, range(600, 700))
    insert(db, range(700, 800))
    db.execute("DELETE FROM docs WHERE _id = 'id450'")
    whole = f"SELECT count(*) FROM docs, int4(data -> 'n') n WHERE data IN ({large}, document(n)) AND _id = 'id' || n"

    # Each large one is more than half of a segment, so building them anew would leave two.
    db.execute(COMPACT)
    assert census(db) == [(799, 0, 0, 3)]
    assert (value(db, whole), value(db, COMPACT)) == (799, 0)

    reader = connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    db.execute('UPDATE docs SET data = \'{"n": 0, "day": "2024-01-01"}\' WHERE _id = \'id0\'')
    db.execute("VACUUM FULL docs")
    assert (value(reader, whole), value(db, whole)) == (799, 798)
    assert documents.problems(db) == []


def test_puts_the_rows_of_a_scattered_segment_together(db):
    documents.create(db)
    insert(db, range(3000))
    db.execute("DELETE FROM docs WHERE int4(data -> 'n') % 100 <> 0")
    db.execute("VACUUM docs")
    large = "document(n) || jsonb_build_object('filler', repeat(md5(n::text), 400))"
    db.execute(f"INSERT INTO docs (data) SELECT {large} FROM generate_series(3000, 4399) n")

    # It is large and whole, but its rows have filled the gaps between the old ones.
    db.execute(COMPACT)
    assert census(db) == [(1430, 0, 0, 1)]


def test_merges_small_segments(db):
    documents.create(db)
    for end in (100, 200, 300):
        insert(db, range(end - 100, end))
        db.execute(COMPACT)
        assert census(db) == [(end, 0, 0, 1)]
    assert_sound(db, range(300))


def test_toasted_columns_are_no_reason_to_compact_again(db):
    documents.create(db)
    db.execute("ALTER TABLE docs ADD note text, ALTER note SET STORAGE EXTERNAL")
    db.execute("INSERT INTO docs (data, note) VALUES (document(1), repeat('x', 9000))")
    assert [value(db, COMPACT), value(db, COMPACT)] == [1, 0]


def test_orders_by_cluster_paths(db):
    documents.create(db, settings="cluster_by => '{$.group, $.text}'")
    db.execute("""
        INSERT INTO docs (data)
        SELECT document(n) || jsonb_strip_nulls(jsonb_build_object('group', nullif(n % 4, 0)))
        FROM generate_series(1, 500) n""")
    db.execute(COMPACT)
    ids = "SELECT array_agg(_id ORDER BY {}) FROM docs"
    assert value(db, ids.format("ctid")) == value(db, ids.format("data -> 'group', data -> 'text'"))


def test_keeps_like_shapes_together(db):
    db.execute("SELECT jsonlake.create_collection('docs')")
    db.execute("""
        INSERT INTO docs (document_date, data)
        SELECT '2024-01-01', jsonb_build_object('kind', n % 3, 'body' || n % 3, '{"a": 1, "b": 2, "c": 3}'::jsonb)
        FROM generate_series(1, 600) n""")
    db.execute(COMPACT)
    assert census(db) == [(600, 0, 0, 3)]
    kinds = value(db, "SELECT array_agg(data -> 'kind' ORDER BY ctid) FROM docs")
    assert kinds == [1] * 200 + [2] * 200 + [0] * 200


def test_documents_like_no_others_share_segments(db):
    db.execute("SELECT jsonlake.create_collection('docs')")
    db.execute("""
        INSERT INTO docs (data)
        SELECT jsonb_object_agg(n || '/' || key, n) FROM generate_series(1, 40) n, generate_series(1, 9) key
        GROUP BY n""")
    db.execute(COMPACT)
    assert census(db) == [(40, 0, 0, 1)]


@pytest.mark.parametrize(("one_in", "is_sorted"), [(2, True), (100, False)])
def test_sorts_sparse_documents_only_if_many_are_alike(db, one_in, is_sorted):
    db.execute("SELECT jsonlake.create_collection('docs')")
    db.execute(f"""
        CREATE TABLE source AS
        SELECT n, jsonb_object_agg(CASE n % {one_in} WHEN 0 THEN key ELSE hashint4(n * 10 + key) % 250 END, n)
                  || jsonb_build_object('_id', n::text) AS data
        FROM generate_series(1, 3000) n, generate_series(0, 9) key GROUP BY n;
        INSERT INTO docs (data) SELECT data FROM source ORDER BY n""")
    db.execute(COMPACT)
    order = value(db, "SELECT array_agg(n ORDER BY docs.ctid) FROM docs JOIN source USING (data)")
    assert sorted(order) == list(range(1, 3001))
    assert (order != sorted(order)) == is_sorted


def test_holds_one_day_at_a_time_and_can_be_cancelled(db, connect):
    documents.create(db, days=2)
    insert(db, range(20))
    # Rebuilding this index is the last step of the second day's rewrite.
    db.execute("""
        CREATE FUNCTION gate(jsonb) RETURNS int LANGUAGE plpgsql IMMUTABLE
        AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN 1; END $$;
        CREATE INDEX ON docs_20240102 (gate(data));
        SELECT pg_advisory_lock(1)""")
    compactor = connect()
    with ThreadPoolExecutor() as pool:
        compaction = pool.submit(compactor.execute, COMPACT)
        try:
            wait_until(db, "EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)")
            db.execute("BEGIN; LOCK docs_20240101 NOWAIT; COMMIT")
        finally:
            compactor.cancel()
        with pytest.raises(psycopg.errors.QueryCanceled):
            compaction.result()
    assert census(db) == [(10, 0, 0, 1), (10, 10, 0, 0)]
    assert_sound(db, range(20))


def test_works_on_the_callers_own_uncommitted_rows(db):
    documents.create(db, materialized=True)
    with db.transaction():
        insert(db, range(10))
        assert value(db, COMPACT) == 1
        db.execute("DELETE FROM docs WHERE _id = 'id9'")
    assert_sound(db, range(9))


def test_is_for_the_owner(db):
    documents.create(db)
    insert(db, range(10))
    db.execute("SET ROLE pg_read_all_data")
    assert db.execute("SELECT day, documents FROM jsonlake.partitions").fetchall() == [(datetime.date(2024, 1, 1), 10)]
    for call in (COMPACT, "SELECT jsonlake.verify('docs')"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.execute(call)
    db.execute("SET ROLE pg_monitor")
    assert census(db) == []
