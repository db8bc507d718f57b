"""A partition that a writer makes is the same as one that core's ATTACH PARTITION leaves."""

import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

MODEL = """
    CREATE TABLE plain (id integer PRIMARY KEY);
    CREATE TABLE split (id integer PRIMARY KEY) PARTITION BY HASH (id);
    CREATE TABLE split_0 PARTITION OF split FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE split_1 PARTITION OF split FOR VALUES WITH (MODULUS 2, REMAINDER 1);

    SELECT jsonlake.create_collection('c');
    ALTER TABLE c ADD gone integer, ADD serial_number bigint GENERATED ALWAYS AS IDENTITY,
        ADD plain_id integer REFERENCES plain ON DELETE SET NULL DEFERRABLE, ADD split_id integer REFERENCES split,
        ADD previous text, ADD FOREIGN KEY (document_date, previous) REFERENCES c,
        ADD doubled integer GENERATED ALWAYS AS (plain_id * 2) STORED, ADD CHECK (split_id > 0),
        ADD UNIQUE (document_date, previous) DEFERRABLE;
    ALTER TABLE c DROP gone;
    CREATE INDEX ON c ((data ->> 'kind'), split_id) WHERE plain_id > 1;
    CREATE INDEX ON c USING gin (data);

    CREATE TABLE notes (day date, id text, FOREIGN KEY (day, id) REFERENCES c ON DELETE CASCADE ON UPDATE RESTRICT);
    CREATE TABLE split_notes (day date, id text, FOREIGN KEY (day, id) REFERENCES c) PARTITION BY HASH (id);
    CREATE TABLE split_notes_0 PARTITION OF split_notes FOR VALUES WITH (MODULUS 1, REMAINDER 0);

    CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER changed BEFORE UPDATE OF split_id, data ON c FOR EACH ROW
        WHEN (OLD.split_id <> NEW.plain_id) EXECUTE FUNCTION keep('a', 'b c');
    CREATE CONSTRAINT TRIGGER late AFTER INSERT OR DELETE ON c FROM plain INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION keep();
    CREATE TRIGGER off AFTER UPDATE ON c FOR EACH ROW EXECUTE FUNCTION keep();
    ALTER TABLE c DISABLE TRIGGER off;
    CREATE TRIGGER once AFTER INSERT ON c EXECUTE FUNCTION keep()"""

BY_HAND = """
    CREATE TABLE c_20240101 (LIKE c INCLUDING CONSTRAINTS INCLUDING DEFAULTS INCLUDING GENERATED) USING json_collection;
    ALTER TABLE c ATTACH PARTITION c_20240101 FOR VALUES FROM ('2024-01-01') TO ('2024-01-02')"""
ADD = "INSERT INTO c (document_date, data) VALUES ('2024-01-01', '{}')"

# Whole rows, with descriptions in place of the numbers that differ between databases.
CATALOGS = """
    WITH objects AS (
        SELECT 'pg_class'::regclass AS catalog, oid, to_jsonb(o) - '{reltype,relfilenode,reltoastrelid,relfrozenxid,
               relminmxid,relam,relpartbound,relpages,reltuples}'::text[]
               || to_jsonb(pg_get_expr(relpartbound, oid)) AS row
        FROM pg_class o WHERE relnamespace = 'public'::regnamespace
        UNION ALL SELECT 'pg_class', attrelid, to_jsonb(o) - 'attrelid' - 'attoptions' FROM pg_attribute o
        WHERE attrelid = 'c_20240101'::regclass
        UNION ALL SELECT 'pg_class', inhrelid, jsonb_build_array(inhparent::regclass, inhseqno) FROM pg_inherits
        UNION ALL SELECT 'pg_class', indexrelid, jsonb_build_array(pg_get_indexdef(indexrelid), indisvalid)
        FROM pg_index WHERE indexrelid > 16383 AND indexrelid::regclass::text NOT LIKE 'pg_toast%'
        UNION ALL SELECT 'pg_constraint', oid, to_jsonb(o) - '{conname,conrelid,confrelid,conindid,conparentid,
               conbin}'::text[] || jsonb_build_array(pg_get_constraintdef(oid), conindid::regclass, conparentid > 0)
        FROM pg_constraint o WHERE connamespace = 'public'::regnamespace
        UNION ALL SELECT 'pg_trigger', oid, jsonb_build_array(pg_get_triggerdef(oid), tgenabled, tgisinternal,
               tgparentid > 0, tgconstrindid::regclass, pg_get_constraintdef(tgconstraint)) FROM pg_trigger)
    SELECT pg_describe_object(catalog, oid, 0) || (row #- '{0,oid}')::text FROM
        (SELECT catalog, oid, CASE jsonb_typeof(row) WHEN 'array' THEN row ELSE jsonb_build_array(row) END AS row
         FROM objects) o
    UNION ALL
    SELECT concat_ws(' | ', pg_describe_object(classid, objid, objsubid), deptype,
                     pg_describe_object(refclassid, refobjid, refobjsubid))
    FROM pg_depend WHERE objid > 16383"""


def catalogs(connection):
    """Without generated names, which vary among core's own versions."""
    rows = connection.execute(CATALOGS).fetchall()
    return sorted(re.sub(r"(ConstraintTrigger_(?:._)?|pg_toast_)\d+|\w+_fkey\w*", r"\1", row) for (row,) in rows)


@pytest.mark.parametrize("in_own_transaction", [False, True])
def test_catalogs_equal_those_after_attach_partition(db, cluster, in_own_transaction):
    db.execute(MODEL)
    with db.transaction():
        if in_own_transaction:
            db.execute("LOCK c IN SHARE UPDATE EXCLUSIVE MODE")
        db.execute(ADD)

    with cluster.create_database(f"{db.info.dbname}_by_hand") as by_hand:
        by_hand.execute(MODEL)
        by_hand.execute(BY_HAND)
        by_hand.execute(ADD)
        ours, cores = Counter(catalogs(db)), Counter(catalogs(by_hand))
        assert sorted(ours - cores) == sorted(cores - ours)


def test_days_made_together_equal_those_made_one_by_one(db, cluster, folder):
    model = """
        SELECT jsonlake.create_collection('c', '$.day');
        CREATE INDEX ON c ((data ->> 'kind'));
        CREATE TABLE notes (day date, id text, FOREIGN KEY (day, id) REFERENCES c);
        CREATE TRIGGER same BEFORE UPDATE ON c FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
        ALTER TABLE c REPLICA IDENTITY USING INDEX c_pkey;
        INSERT INTO c (data) VALUES ('{"day": "2024-01-02"}')"""
    lines = [f'{{"day": "2024-01-0{day}"}}' for day in (1, 2, 3, 5)]
    (folder / "days.json").write_text("\n".join(lines))
    db.execute(model)
    db.execute("SELECT jsonlake.load('c', %s)", [str(folder / "days.json")])

    with cluster.create_database(f"{db.info.dbname}_singly") as singly:
        singly.execute(model)
        singly.execute("INSERT INTO c (data) SELECT unnest(%s::jsonb[])", [lines])
        assert catalogs(db) == catalogs(singly)


def test_writers_of_both_ends_of_a_foreign_key_do_not_wait(db, connect):
    db.execute(MODEL)
    db.execute("INSERT INTO c (_id, document_date, data) VALUES ('old', '2023-01-01', '{}')")
    writers = [connect(autocommit=False) for _ in range(2)]
    for number, writer in enumerate(writers):
        writer.execute("SET statement_timeout = '60s'")
        writer.execute("INSERT INTO plain VALUES (%s)", [number])
        writer.execute("INSERT INTO notes VALUES ('2023-01-01', 'old')")
    for number, writer in enumerate(writers):
        writer.execute(
            "INSERT INTO c (_id, document_date, data, plain_id) VALUES ('new', date '2024-01-01' + %s, '{}', %s)",
            [number, number],
        )
        writer.execute("INSERT INTO notes VALUES (date '2024-01-01' + %s, 'new')", [number])
    for writer in writers:
        writer.commit()

    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        db.execute("UPDATE c SET plain_id = 7 WHERE _id = 'new'")
    db.execute("DELETE FROM c WHERE _id = 'new'")
    assert db.execute("SELECT DISTINCT id FROM notes").fetchall() == [("old",)]


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_open_transaction_checks_foreign_keys_in_a_new_day(db, connect, isolation):
    db.execute(MODEL)
    db.execute("INSERT INTO split SELECT generate_series(1, 20)")
    db.execute("INSERT INTO c (document_date, data) VALUES ('2023-01-01', '{}')")
    deleter = connect(autocommit=False)
    deleter.execute(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
    # Enough for the check to keep a plan.
    deleter.execute("DELETE FROM split WHERE id > 1")
    db.execute("INSERT INTO c (document_date, data, split_id) VALUES ('2024-01-01', '{}', 1)")
    with pytest.raises((psycopg.errors.ForeignKeyViolation, psycopg.errors.SerializationFailure)):
        deleter.execute("DELETE FROM split WHERE id = 1")


def test_new_day_while_a_statement_trigger_is_pending(db):
    with db.transaction():
        db.execute(MODEL)
        db.execute("CREATE VIEW ids AS SELECT _id, document_date FROM c; SELECT jsonlake.materialize('ids', 'stored')")
        db.execute("""
            WITH first AS (INSERT INTO c (document_date, data) VALUES ('2024-01-01', '{}') RETURNING document_date)
            INSERT INTO c (document_date, data) SELECT max(document_date) + 1, '{}' FROM first""")
    assert db.execute("SELECT count(DISTINCT document_date) FROM stored").fetchone() == (2,)


def test_new_day_waits_for_a_change_to_a_foreign_key(db, connect):
    db.execute(MODEL)
    changer, writer = connect(autocommit=False), connect()
    changer.execute("ALTER TABLE notes ALTER CONSTRAINT notes_day_id_fkey DEFERRABLE")
    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(writer.execute, ADD)
        waiters = "SELECT count(*) FROM pg_locks WHERE relation = 'notes'::regclass AND NOT granted"
        while not adding.done() and db.execute(waiters).fetchone() == (0,):
            time.sleep(0.001)
        changer.commit()
        adding.result()
    kinds = db.execute("SELECT condeferrable FROM pg_constraint WHERE conrelid = 'notes'::regclass").fetchall()
    assert kinds == [(True,), (True,)]


def test_new_day_gives_no_right_that_the_collection_lacks(db):
    denied, allowed = f"{db.info.dbname}_denied", f"{db.info.dbname}_allowed"
    db.execute(f"""
        CREATE ROLE {denied}; CREATE ROLE {allowed};
        ALTER DEFAULT PRIVILEGES GRANT SELECT, TRUNCATE ON TABLES TO PUBLIC, {denied}, {allowed};
        SELECT jsonlake.create_collection('c');
        REVOKE ALL ON c FROM PUBLIC, {denied}""")
    db.execute(ADD)
    rights = "SELECT has_table_privilege(%s, 'c_20240101', 'SELECT, TRUNCATE')"
    assert [db.execute(rights, [role]).fetchone()[0] for role in (denied, allowed)] == [False, True]
