"""What any release has stored opens whole, and can be changed."""

import pytest

from harness import frozen

ALL_PATHS = """
    SELECT jsonb_object_keys(data) FROM expected
    UNION SELECT 'lines,0,amount' UNION SELECT 'parents,inner' UNION SELECT 'deep_remainder' || repeat(',a', 70)"""


def differences(db, first, second):
    return db.execute(f"(({first}) EXCEPT ALL ({second})) UNION ALL (({second}) EXCEPT ALL ({first}))").fetchall()


def assert_whole(db):
    assert not differences(db, "SELECT _id, data::text FROM documents", "SELECT _id, data::text FROM expected")
    assert not differences(db, "TABLE stored_lines", "TABLE lines")
    assert not db.execute("SELECT * FROM jsonlake.verify('documents')").fetchall()


@pytest.fixture(params=["1"])
def stored(request, make_cluster):
    with frozen.thaw(make_cluster(start=False), frozen.FOLDER / f"{request.param}.zip") as db:
        yield db


def test_a_stored_collection_reads_back(stored):
    assert stored.execute("SELECT count(*) FROM documents").fetchone() == (899,)
    assert_whole(stored)

    # Equality goes through the stored ranges and Bloom filters.
    stored.execute("SET jsonlake.column_scan = require")
    for (path,) in stored.execute(ALL_PATHS).fetchall():
        value = f"data #>> '{{{path}}}'"
        for bound in ("min", "max"):
            (wanted,) = stored.execute(f"SELECT quote_literal({bound}({value})) FROM expected").fetchone()
            queries = [f"SELECT _id FROM {table} WHERE {value} = {wanted}" for table in ("documents", "expected")]
            assert not differences(stored, *queries)


def test_a_stored_collection_can_be_changed_and_compacted(stored):
    for table in ("documents", "expected"):
        stored.execute(f"""UPDATE {table} SET data = data || '{{"lines": [{{"line": 9}}]}}' WHERE _id LIKE '%7'""")
        stored.execute(f"DELETE FROM {table} WHERE _id = '0008'")
    assert_whole(stored)
    assert stored.execute("SELECT jsonlake.compact('documents')").fetchone() == (2,)
    assert_whole(stored)
