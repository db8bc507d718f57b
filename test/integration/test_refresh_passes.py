"""How much work a refresh does, by counts of chunks, pages and plans."""

import pytest

from harness import documents
from harness.documents import FIRST_PARTITION, insertion, problems, total, value

NUMBERS = range(30000)

# A block's chunks are fetched from the TOAST table each time that it is decoded.
CHUNKS_FETCHED = f"""SELECT pg_stat_get_xact_tuples_fetched(indexrelid) FROM pg_index
                     JOIN pg_class ON indrelid = reltoastrelid WHERE relname = '{FIRST_PARTITION}'"""

# The planner folds the call, and so reports each planning.
VIEW = """
    CREATE FUNCTION planned() RETURNS boolean LANGUAGE plpgsql IMMUTABLE
    AS $$ BEGIN RAISE NOTICE 'planned'; RETURN true; END $$;
    CREATE VIEW everything AS SELECT _id, document_date, data ->> 'text' AS text, data -> 'n' AS n, price
    FROM docs, jsonlake.json_table(data, '$.lines[*]') AS t(price numeric) WHERE planned()"""


@pytest.mark.parametrize("write", ["load", "insert", "update"])
def test_views_share_one_pass_and_are_planned_once(db, folder, write):
    documents.create(db)
    db.execute(f"{VIEW}; SET jsonlake.load_memory = '1MB'; SET jsonlake.load_threads = 1")
    db.execute(insertion(NUMBERS))
    db.execute(f"COPY (SELECT data FROM docs) TO '{folder}/docs.json'")
    if write != "update":
        db.execute("TRUNCATE docs")
    statement = {
        "load": f"SELECT jsonlake.load('docs', '{folder}/docs.json')",
        "insert": insertion(NUMBERS),
        "update": "UPDATE docs SET data = data || '{\"n\": 0}' WHERE _id NOT LIKE '%0'",
    }[write]
    plans = []
    db.add_notice_handler(plans.append)

    def count_chunks(views):
        with db.transaction(force_rollback=True):
            for number in range(views):
                db.execute(f"SELECT jsonlake.materialize('everything', 'stored_{number}')")
            before = value(db, CHUNKS_FETCHED)
            plans.clear()
            db.execute(statement)
            assert len(plans) <= views
            chunks = value(db, CHUNKS_FETCHED) - before
            assert total(db, "segments") > 1
            assert value(db, "SELECT count(*) FROM stored_0") == 2 * len(NUMBERS)
            return chunks

    # The planner's samples make the difference.
    assert 100 < count_chunks(3) < 1.1 * count_chunks(1)


def test_an_update_reads_few_pages_of_a_view(db):
    documents.create(db, materialized=True)
    db.execute(insertion(NUMBERS))
    partition = "stored_lines_20240101"
    fetched = f"SELECT pg_stat_get_xact_blocks_fetched('{partition}'::regclass)"
    with db.transaction():
        before = value(db, fetched)
        db.execute("UPDATE docs SET data = jsonb_set(data, '{lines,0,price}', '0') WHERE _id = 'id7'")
        assert value(db, fetched) - before < 20 < value(db, f"SELECT pg_relation_size('{partition}') / 8192 / 10")
    assert problems(db) == []


def test_a_plan_is_reused_after_another_session_adds_a_day(db, connect):
    documents.create(db, materialized=True)
    db.execute(insertion(range(200)))
    with db.transaction():
        db.execute(insertion(range(200, 400)))
        connect().execute("""INSERT INTO docs (data) VALUES ('{"day": "2025-01-01"}')""")
        db.execute(insertion(range(400, 600)))
    assert problems(db) == []
