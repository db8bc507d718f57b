"""How much work a refresh does, by counts of buffers and plans."""

import pytest

from harness import workload
from harness.documents import total, value

# Segments are in the TOAST tables, and a block is fetched each time that it is decoded.
SEGMENT_PAGES_FETCHED = """
    SELECT sum(pg_stat_get_xact_blocks_fetched(reltoastrelid))::bigint
    FROM pg_partition_tree('invoice_collection') JOIN pg_class ON oid = relid WHERE isleaf"""

# The planner folds this call, so that it reports each planning.
REPORTING_VIEW = """
    CREATE FUNCTION planned() RETURNS boolean LANGUAGE plpgsql IMMUTABLE
    AS $$ BEGIN RAISE NOTICE 'planned'; RETURN true; END $$;
    CREATE VIEW reporting AS SELECT * FROM invoice_line_view WHERE planned();
    CREATE TABLE source AS SELECT data FROM invoice_collection;
    TRUNCATE invoice_collection;
    SET jsonlake.load_memory = '1MB'"""


@pytest.mark.parametrize("write", ["load", "insert", "update"])
def test_views_share_one_pass_and_are_planned_once(db, generate, write):
    day = generate("small", percent=3)
    workload.create_model(db, day)
    workload.load(db, day)
    db.execute(REPORTING_VIEW)
    insert = "INSERT INTO invoice_collection (data) TABLE source"
    if write == "update":
        db.execute(insert)
    plans = []
    db.add_notice_handler(plans.append)

    def measure(views):
        with db.transaction(force_rollback=True):
            for number in range(views):
                db.execute(f"SELECT jsonlake.materialize('reporting', 'stored_{number}')")
            old_pages = value(db, SEGMENT_PAGES_FETCHED)
            plans.clear()
            if write == "load":
                workload.load(db, generate("small", percent=3, seed=2))
            else:
                db.execute(insert if write == "insert" else "UPDATE invoice_collection SET data = data - 'x'")
            pages = value(db, SEGMENT_PAGES_FETCHED) - old_pages
            assert total(db, "segments") > 5
            assert value(db, "SELECT count(*) FROM stored_0") > 0
            return pages, len(plans)

    (pages_for_one, plans_for_one), (pages_for_three, plans_for_three) = measure(1), measure(3)
    assert pages_for_three == pytest.approx(pages_for_one, rel=0.02)
    assert plans_for_three == 3 * plans_for_one <= 6


def test_an_update_reads_few_pages_of_a_view(db, generate):
    day = generate("small")
    workload.create_model(db, day, materialized=True)
    workload.load(db, day)
    partition = f"invoice_line_mview_{day.date:%Y%m%d}"
    fetched = f"SELECT pg_stat_get_xact_blocks_fetched('{partition}'::regclass)"
    key = value(db, f"SELECT record_id FROM {partition} GROUP BY 1 HAVING count(*) < 10 ORDER BY 1 LIMIT 1")
    with db.transaction():
        before = value(db, fetched)
        db.execute("UPDATE invoice_collection SET data = data #- '{document_body,lines,0}' WHERE _id = %s", [key])
        assert value(db, fetched) - before < 50 < value(db, f"SELECT pg_relation_size('{partition}') / 8192 / 10")
    assert db.execute("SELECT * FROM jsonlake.verify('invoice_collection')").fetchall() == []
