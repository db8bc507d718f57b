"""The options of COPY that only newer servers have act on a collection as on a heap table, or fail alike."""

import psycopg
import pytest

LINES = 'a\t2024-01-01\t{"_id": "a"}\t1\nb\t2024-01-01\t{broken\t2\nc\t2024-01-02\t{"_id": "c"}\tusual\n'


@pytest.mark.parametrize(
    "options",
    [
        "ON_ERROR ignore",
        "ON_ERROR ignore, DEFAULT 'usual'",
        "ON_ERROR ignore, LOG_VERBOSITY verbose",
        "ON_ERROR ignore, REJECT_LIMIT 1",
        "ON_ERROR ignore, REJECT_LIMIT 2",
    ],
)
def test_copy_option_acts_as_on_heap(db, options):
    db.execute("""
        SELECT jsonlake.create_collection('collection');
        ALTER TABLE collection ADD n integer DEFAULT 7;
        CREATE TABLE heap (_id text, document_date date, data jsonb, n integer DEFAULT 7)""")
    messages = []
    db.add_notice_handler(lambda notice: messages.append(notice.message_primary))

    def outcome(table):
        messages.clear()
        try:
            with db.cursor().copy(f"COPY {table} FROM stdin ({options})") as copy:
                copy.write(LINES)
        except psycopg.Error as error:
            return error.sqlstate
        return list(messages), db.execute(f"SELECT * FROM {table} ORDER BY _id").fetchall()

    assert outcome("collection") == outcome("heap")
