"""Which writes are shredded, and in how much memory."""

import psycopg
import pytest

from harness import documents
from harness.documents import FIRST_PARTITION, assert_sound, insert, peak_private_megabytes, total, value

LARGE_DOCUMENT = "document(n) || jsonb_build_object('filler', repeat(md5(n::text), 1000))"


def test_small_writes_stay_inline(db):
    documents.create(db)
    for number in range(3):
        db.execute(f"INSERT INTO docs (data) VALUES (document({number}))")
    db.execute("DO $$ BEGIN FOR n IN 3..299 LOOP INSERT INTO docs (data) VALUES (document(n)); END LOOP; END $$")
    assert (total(db, "inline_documents"), total(db, "segments")) == (300, 0)


@pytest.mark.parametrize("table", ["docs", FIRST_PARTITION])
def test_copy_is_shredded(db, table):
    documents.create(db)
    insert(db, range(500))
    with db.cursor().copy("COPY (TABLE docs) TO STDOUT") as copy:
        rows = b"".join(copy)
    db.execute("TRUNCATE docs")
    with db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        copy.write(rows)
    assert (total(db, "inline_documents"), total(db, "segments")) == (0, 1)
    assert_sound(db, range(500))


def test_a_bulk_write_is_shredded_although_its_trigger_writes_too(db):
    documents.create(db)
    db.execute("""
        CREATE TABLE audit (data jsonb) USING json_collection;
        CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN INSERT INTO audit VALUES (NEW.data); RETURN NEW; END $$;
        CREATE TRIGGER audit BEFORE UPDATE ON docs FOR EACH ROW EXECUTE FUNCTION audit()""")
    insert(db, range(1000))
    db.execute("UPDATE docs SET data = data")
    assert total(db, "inline_documents") <= 100
    assert_sound(db, range(1000))


@pytest.mark.parametrize("query", ["SELECT max(data::text) FROM docs", "SELECT count(*) FROM other"])
def test_a_write_that_keeps_closing_its_segment_goes_inline(db, query):
    documents.create(db)
    db.execute(f"""
        CREATE TABLE other AS SELECT generate_series(1, 1000);
        SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0; SET max_parallel_workers = 0;
        CREATE FUNCTION look(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN EXECUTE '{query}'; RETURN n; END $$""")
    db.execute("INSERT INTO docs (data) SELECT document(look(n)) FROM generate_series(0, 199) n")
    assert total(db, "segments") <= 1
    assert_sound(db, range(200))


def test_a_failure_amid_batches_loses_only_its_own_rows(db):
    documents.create(db, days=2)
    rows = f"INSERT INTO docs (data) SELECT {LARGE_DOCUMENT} FROM generate_series(%s::int, %s) n"
    with db.transaction():
        db.execute(rows, (300, 599))
        for first in range(0, 300, 37):
            with pytest.raises(psycopg.errors.UniqueViolation), db.transaction():
                db.execute(rows, (first, 599))
        db.execute(rows, (0, 299))
    assert value(db, f"SELECT count(*) FROM docs, int4(data -> 'n') n WHERE data = {LARGE_DOCUMENT}") == 600


@pytest.mark.parametrize(("levels", "inline"), [(1000, 0), (1001, 60)])
def test_only_documents_past_the_depth_limit_stay_inline(db, levels, inline):
    document = f"(repeat('[', {levels}) || repeat(']', {levels}))::jsonb"
    db.execute(f"CREATE TABLE deep USING json_collection AS SELECT {document} AS data FROM generate_series(1, 60)")
    assert value(db, "SELECT inline_documents FROM jsonlake.partition_census('deep')") == inline
    assert value(db, f"SELECT count(*) FROM deep WHERE data::text = {document}::text") == 60


def test_many_days_share_one_memory_budget(db, connect):
    documents.create(db, days=40)
    insert(db, range(40))
    writer = connect()
    writer.execute("SET jsonlake.load_memory = '8MB'")
    writer.execute(f"INSERT INTO docs (data) SELECT {LARGE_DOCUMENT} FROM generate_series(40, 5039) n")
    assert peak_private_megabytes(writer) < 50
    assert total(db, "inline_documents") == 40
    assert value(db, f"SELECT count(*) FROM docs, int4(data -> 'n') n WHERE data = {LARGE_DOCUMENT}") == 5000


@pytest.mark.parametrize(
    ("key", "predicate"),
    [
        ("data -> 'a' -> 'b'", "true"),
        ("data #>> '{a,0,b}'", "true"),
        ("data -> 'a' -> 0", "data -> 'a' ? 'b'"),
        ("data['a']['b']", "data ->> 'other' = '1'"),
        ("jsonlake.json_value(data, '$.a.b')", "data -> 'a' @> '{\"c\": 1}'"),
        ("jsonlake.json_value(data, '$.a ? ($.other == 1).b')", "true"),
        ("(data -> 'a' ->> 'b') || md5(data::text)", "true"),
    ],
)
def test_an_index_on_a_path_sees_what_it_would_in_whole_documents(db, key, predicate):
    db.execute("""
        CREATE TABLE docs USING json_collection AS
        SELECT n, jsonb_build_object('other', n % 2, 'a', a) AS data
        FROM generate_series(1, 30) n, jsonb_array_elements(
            '[1, null, [], {}, [{"b": 1}], [2, {"b": 3}], {"b": 4, "c": 1}, {"0": {"b": 5}}, {"b": {"c": 1}}]') a;
        INSERT INTO docs VALUES (0, '7'), (0, '[{"a": {"b": 8}}]'), (0, NULL)""")
    db.execute("VACUUM FULL docs")
    db.execute(f"CREATE INDEX keys ON docs (({key})) WHERE {predicate}")
    db.execute("SET jsonlake.column_scan = off; SET enable_indexscan = off; SET enable_bitmapscan = off")
    wanted = db.execute(f"SELECT ctid FROM docs WHERE {predicate} ORDER BY {key}, ctid").fetchall()
    db.execute(
        "RESET enable_indexscan; SET enable_seqscan = off; SET enable_sort = off; SET enable_incremental_sort = off"
    )
    query = f"SELECT ctid FROM docs WHERE {predicate} ORDER BY {key}"
    assert "using keys" in str(db.execute(f"EXPLAIN {query}").fetchall())
    assert db.execute(query).fetchall() == wanted != []


@pytest.mark.parametrize("count", [20_000, pytest.param(1_000_000, marks=pytest.mark.long)])
def test_documents_with_keys_of_their_own(db, connect, count):
    db.execute("SELECT jsonlake.create_collection('docs', primary_key => false)")
    document = "jsonb_build_object('_id', n::text, 'key' || n, n)"
    writer, reader = connect(), connect()
    writer.execute(f"INSERT INTO docs (data) SELECT {document} FROM (SELECT generate_series(1, {count})) s(n)")
    assert value(reader, f"SELECT count(*) FROM docs, int4(_id) n WHERE data = {document}") == count
    assert total(db, "inline_documents") == 0
    assert max(peak_private_megabytes(writer), peak_private_megabytes(reader)) < 80


@pytest.mark.parametrize(
    "expressions",
    ["SELECT", "CREATE INDEX ON docs ((data -> 'n'))", "CREATE STATISTICS numbers ON (data -> 'n') FROM docs"],
    ids=["none", "index", "statistics"],
)
def test_analyze_of_large_documents_is_bounded(db, connect, expressions):
    documents.create(db, days=4)
    db.execute(expressions)
    db.execute(f"INSERT INTO docs (data) SELECT {LARGE_DOCUMENT} FROM generate_series(1, 12000) n")
    analyzer = connect()
    analyzer.execute("SET maintenance_work_mem = '4MB'")
    analyzer.execute("ANALYZE docs")
    assert peak_private_megabytes(analyzer) < 45
    assert value(db, "SELECT reltuples FROM pg_class WHERE relname = 'docs'") == 12000
    if expressions != "SELECT":
        distinct = (
            "SELECT n_distinct FROM pg_stats WHERE attname = 'expr' UNION SELECT n_distinct FROM pg_stats_ext_exprs"
        )
        assert value(db, distinct) == -1
