"""A segment lasts as long as any row refers to it, whatever happens to the table or the transaction."""

import pytest

from harness import documents
from harness.documents import FIRST_PARTITION, assert_holds, assert_sound, insert, insertion, total, value

MANY = range(500)


def toast_table(db):
    return value(db, f"SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = '{FIRST_PARTITION}'")


def toast_ids(db):
    return [found for (found,) in db.execute(f"SELECT DISTINCT chunk_id FROM {toast_table(db)} ORDER BY 1")]


def restart_with_next_oid(cluster, oid):
    """As if the counter had wrapped around."""
    cluster.stop()
    cluster.run("pg_resetwal", f"--next-oid={oid}", cluster.data)
    cluster.start()


@pytest.mark.parametrize(
    "statements",
    [
        ["VACUUM FULL docs"],
        ["CLUSTER docs USING docs_pkey"],
        ["SELECT jsonlake.compact('docs')"],
        ["ALTER TABLE docs ADD COLUMN chance float DEFAULT random()"],
        ["ALTER TABLE docs ALTER data TYPE jsonb USING data || '{{}}'"],
        ["ALTER TABLE {partition} SET UNLOGGED", "ALTER TABLE {partition} SET LOGGED"],
        ["ALTER TABLE {partition} SET ACCESS METHOD heap", "ALTER TABLE {partition} SET ACCESS METHOD json_collection"],
        ["ALTER TABLE {partition} SET TABLESPACE elsewhere"],
        ["VACUUM FREEZE {toast}", "REINDEX TABLE {toast}", "REINDEX TABLE CONCURRENTLY {toast}", "VACUUM FULL {toast}"],
        ["BEGIN", "LOCK docs", "SELECT jsonlake.compact('docs')", "TABLE docs", "ROLLBACK"],
        ["BEGIN", "TRUNCATE docs", insertion(range(700, 900)), "ROLLBACK"],
        ["CREATE DOMAIN body AS jsonb", "ALTER TABLE docs ALTER data TYPE body", "VACUUM FULL docs"],
    ],
    ids=[
        *("vacuum_full", "cluster", "compact", "add_column", "alter_type", "persistence", "access_method"),
        *("tablespace", "toast_table", "undone_rewrite", "undone_truncate", "domain"),
    ],
)
def test_documents_stay_in_segments_through(db, folder, statements):
    documents.create(db)
    insert(db, MANY)
    db.execute(f"CREATE TABLESPACE elsewhere LOCATION '{folder}'")
    try:
        for statement in statements:
            db.execute(statement.format(partition=FIRST_PARTITION, toast=toast_table(db)))
        db.execute("VACUUM docs")
        assert_sound(db, MANY)
        assert total(db, "inline_documents") == 0
    finally:
        db.rollback()
        db.execute("DROP TABLE docs")
        db.execute("DROP TABLESPACE elsewhere")


def test_an_earlier_column_may_become_jsonb(db):
    documents.create(db)
    db.execute("CREATE TABLE plain (note text DEFAULT '[1]', data jsonb) USING json_collection")
    insert(db, MANY, "plain")
    db.execute("ALTER TABLE plain ALTER note DROP DEFAULT, ALTER note TYPE jsonb USING note::jsonb")
    assert_holds(db, MANY, "plain")
    db.execute("ALTER TABLE plain DROP note")
    db.execute("VACUUM FULL plain")
    assert_holds(db, MANY, "plain")


@pytest.mark.parametrize("method", ["heap", "json_collection"])
@pytest.mark.parametrize(
    "copying",
    [
        "CREATE TABLE copied (LIKE docs) USING {method}; INSERT INTO copied SELECT * FROM {partition}",
        "CREATE TABLE copied USING {method} AS TABLE {partition}",
        "CREATE MATERIALIZED VIEW copied USING {method} AS TABLE docs; REFRESH MATERIALIZED VIEW copied; "
        "ALTER TABLE copied RENAME TO kept; CREATE TABLE copied AS TABLE kept",
    ],
    ids=["insert", "create_table_as", "materialized_view"],
)
def test_a_copy_outlives_its_source(db, copying, method):
    documents.create(db)
    insert(db, MANY)
    db.execute(copying.format(method=method, partition=FIRST_PARTITION))
    db.execute("DROP TABLE docs CASCADE")
    assert_holds(db, MANY, "copied")


def test_a_rewrite_avoids_the_ids_of_toasted_values(make_cluster):
    cluster = make_cluster()
    with cluster.create_database("lake") as db:
        documents.create(db)
        db.execute("ALTER TABLE docs ADD note text, ALTER note SET STORAGE EXTERNAL")
        db.execute("INSERT INTO docs (data, note) SELECT document(n), repeat('x', 3000) FROM generate_series(0, 499) n")
        in_use = toast_ids(db)[100]
    restart_with_next_oid(cluster, in_use)
    with cluster.connect("lake") as db:
        db.execute("VACUUM FULL docs")
        assert_sound(db, MANY)
        assert value(db, "SELECT bool_and(note = repeat('x', 3000)) FROM docs")


def test_an_id_that_is_used_again_after_truncate_means_the_new_segment(make_cluster):
    cluster = make_cluster()
    with cluster.create_database("lake") as db:
        documents.create(db)
        for first in range(0, 1500, 100):
            insert(db, range(first, first + 100))
        old_ids = toast_ids(db)
    restart_with_next_oid(cluster, old_ids[0])
    with cluster.connect("lake") as db, db.transaction():
        assert_holds(db, range(1500))
        db.execute("TRUNCATE docs")
        insert(db, range(2000, 2100))
        assert toast_ids(db)[0] in old_ids
        assert_sound(db, range(2000, 2100))


@pytest.mark.parametrize(
    "action",
    [
        "PERFORM sum(length(data::text)) FROM docs",
        "INSERT INTO docs (data) SELECT document(i) FROM generate_series(1000, 1200) i; "
        "PERFORM sum(length(data::text)) FROM docs",
        "UPDATE docs SET data = data || '{\"n\": -1}'",
        "SET LOCAL parallel_setup_cost = 0; SET LOCAL parallel_tuple_cost = 0; SET LOCAL parallel_leader_participation "
        "= off; SET LOCAL min_parallel_table_scan_size = 0; PERFORM sum(length(data::text)) FROM docs",
    ],
    ids=["read", "write_and_read", "update", "parallel_read"],
)
def test_a_pending_segment_outlives_a_subtransaction_that_wrote_it(db, action):
    documents.create(db)
    db.execute(f"""
        CREATE FUNCTION meddle(n int) RETURNS int LANGUAGE plpgsql AS $$
        BEGIN
            IF n % 200 = 150 THEN
                {action};
                RAISE division_by_zero;
            END IF;
            RETURN n;
        EXCEPTION WHEN division_by_zero THEN
            RETURN n;
        END $$""")
    db.execute("INSERT INTO docs (data) SELECT document(meddle(n)) FROM generate_series(0, 499) n")
    db.execute("VACUUM docs")
    assert total(db, "segments") > 0
    assert_sound(db, MANY)


def test_savepoints_keep_and_drop_their_own_segments(db):
    documents.create(db)
    with db.transaction():
        insert(db, range(100))
        db.execute(f"SAVEPOINT a; {insertion(range(100, 200))}; RELEASE a")
        db.execute(f"SAVEPOINT b; {insertion(range(200, 300))}; SAVEPOINT c; TRUNCATE docs; ROLLBACK TO b")
        insert(db, range(300, 400))
    db.execute("VACUUM docs")
    assert_sound(db, [*range(200), *range(300, 400)])
    assert len(toast_ids(db)) == 3


def test_a_parallel_query_may_fill_a_table(db):
    documents.create(db)
    insert(db, MANY)
    db.execute("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0")
    db.execute("CREATE TABLE copied USING json_collection AS TABLE docs")
    assert_holds(db, MANY, "copied")


@pytest.mark.parametrize("rewrite", ["VACUUM FULL docs", f"CLUSTER {FIRST_PARTITION} USING {FIRST_PARTITION}_pkey"])
@pytest.mark.parametrize("settings", ["", "cluster_by => '{$.text}'"], ids=["unordered", "ordered"])
def test_a_rewrite_keeps_the_versions_that_old_snapshots_see(db, connect, rewrite, settings):
    documents.create(db, settings=settings)
    insert(db, MANY)
    contents = "SELECT md5(string_agg(data::text, '' ORDER BY _id)) FROM docs"
    snapshots = []
    for change in (
        "UPDATE docs SET data = data || '{\"version\": 2}'",
        "UPDATE docs SET data = data - 'lines' - 'text' WHERE _id < 'id2'",
        "DELETE FROM docs WHERE _id LIKE '%7'",
    ):
        reader = connect()
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
        snapshots.append((reader, value(db, contents)))
        db.execute(change)
    snapshots.append((db, value(db, contents)))
    db.execute(rewrite)
    assert [value(reader, contents) for reader, _ in snapshots] == [expected for _, expected in snapshots]


def test_prepared_transactions_survive_a_crash(make_cluster):
    cluster = make_cluster({"max_prepared_transactions": 2})
    with cluster.create_database("lake") as db:
        documents.create(db, days=2, materialized=True)
        db.execute(f"BEGIN; {insertion(MANY)}; PREPARE TRANSACTION 'kept'")
        db.execute(f"BEGIN; {insertion(range(500, 900))}; PREPARE TRANSACTION 'dropped'")
    cluster.restart("immediate")
    with cluster.connect("lake") as db:
        db.execute("VACUUM docs")
        db.execute("COMMIT PREPARED 'kept'")
        db.execute("ROLLBACK PREPARED 'dropped'")
        db.execute("VACUUM docs")
        assert_sound(db, MANY)


def test_writes_that_skip_the_wal_survive_a_crash(make_cluster):
    cluster = make_cluster({"wal_level": "minimal", "max_wal_senders": 0, "wal_skip_threshold": 0})
    with cluster.create_database("lake") as db:
        documents.create(db, days=2, materialized=True)
        insert(db, range(1000, 1200))
        db.execute(f"BEGIN; TRUNCATE docs; {insertion(MANY)}; COMMIT")
        assert value(db, "SELECT jsonlake.compact('docs', '2024-01-02')") == 1
    cluster.restart("immediate")
    with cluster.connect("lake") as db:
        assert_sound(db, MANY)


def nested(levels):
    return f"repeat('{{\"a\": [', {levels // 2}) || '1.50' || repeat(']}}', {levels // 2})"


@pytest.mark.parametrize(
    "body",
    [
        *(nested(levels) for levels in (62, 64, 66, 998, 1000, 3000)),
        "'[0, -0.0, 1e-300, 1e4000, 9223372036854775807, -9223372036854775808, 9223372036854775808, 1.10, 1e18]'",
        r"""'{"": {"": [[], {}, [[]], null, "", "\u00e9\n"]}}'""",
        "(SELECT jsonb_object_agg(md5(n::text), n) FROM generate_series(1, 20000) n)",
        pytest.param("to_jsonb(repeat('abcdefgh', 25000000))", marks=pytest.mark.long),
        pytest.param("to_jsonb(array_fill(7, '{5000000}'))", marks=pytest.mark.long),
    ],
    ids=[
        *(f"{levels}_levels" for levels in (62, 64, 66, 998, 1000, 3000)),
        *("numbers", "empties", "many_keys", "long_string", "long_array"),
    ],
)
def test_an_extreme_document_reads_back(db, body):
    documents.create(db, settings="cluster_by => '{$.body.a}'")
    document = f"document(0) || jsonb_build_object('body', ({body})::jsonb)"
    expected = value(db, f"SELECT md5(({document})::text)")
    db.execute(f"INSERT INTO docs (data) SELECT {document}")
    db.execute("VACUUM FULL docs")
    assert value(db, "SELECT md5(data::text) FROM docs") == expected
    assert documents.problems(db) == []
    assert value(db, "SELECT jsonlake.compact('docs')") == 0
