"""Materialized views through DDL on the things around them."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import documents
from harness.documents import insert, problems, value, wait_until

MODES = ["statement", "commit", "demand"]

# Any role without rights will do, and this one needs no cleaning up.
ROLE = "pg_signal_backend"

MODEL = """
ALTER TABLE docs ADD twice int GENERATED ALWAYS AS (int4(data -> 'n') * 2) STORED;
CREATE FUNCTION inner_step(n int) RETURNS int LANGUAGE sql IMMUTABLE RETURN coalesce(n, 0) + 1;
CREATE FUNCTION outer_step(n int) RETURNS int LANGUAGE sql IMMUTABLE RETURN inner_step(n);
CREATE TYPE head AS (n int);
CREATE TYPE colour AS ENUM ('red');
CREATE FUNCTION fits(n numeric) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN true;
CREATE DOMAIN amount AS numeric CHECK (fits(VALUE));
CREATE DOMAIN small AS int;
CREATE FUNCTION leaf() RETURNS int LANGUAGE sql IMMUTABLE RETURN 1;
CREATE FUNCTION branch() RETURNS int LANGUAGE sql AS 'SELECT LEAF()::small';
CREATE FUNCTION trunk() RETURNS int LANGUAGE plpgsql IMMUTABLE SET search_path = public
AS 'BEGIN RETURN branch(); EXCEPTION WHEN check_violation THEN RETURN 0; END';
CREATE TABLE shape (n int);
CREATE FUNCTION shaped() RETURNS text LANGUAGE plpgsql IMMUTABLE
AS 'BEGIN RETURN jsonb_populate_record(NULL::"public" . shape, ''{}''); END';
CREATE VIEW base AS
SELECT _id, document_date, twice, outer_step(int4(data -> 'missing')), jsonb_populate_record(NULL::head, data),
       'red'::colour::text || _id AS label, price::numeric, trunk(), shaped()
FROM docs, jsonlake.json_table(data, '$.lines[*]') AS t(price amount);
CREATE VIEW top AS TABLE base;
CREATE SCHEMA first;
"""


@pytest.fixture
def views(db):
    documents.create(db, days=2)
    db.execute(MODEL)
    insert(db, range(20))
    for mode in MODES:
        db.execute(f"SELECT jsonlake.materialize('top', 'first.on_{mode}', 'on {mode}')")
        db.execute(f"ALTER TABLE first.on_{mode} SET SCHEMA public")


def rows(db, table):
    return db.execute(f"SELECT to_jsonb(t)::text FROM {table} t ORDER BY 1").fetchall()


@pytest.mark.parametrize(
    "change",
    [
        "CREATE OR REPLACE FUNCTION inner_step(n int) RETURNS int LANGUAGE sql IMMUTABLE RETURN 5",
        "ALTER FUNCTION inner_step STRICT",
        "CREATE OR REPLACE FUNCTION leaf() RETURNS int LANGUAGE sql IMMUTABLE RETURN 2",
        "DROP FUNCTION leaf; CREATE FUNCTION leaf() RETURNS int LANGUAGE sql IMMUTABLE RETURN 2",
        "ALTER DOMAIN small ADD CHECK (VALUE < 0)",
        "CREATE OR REPLACE FUNCTION fits(n numeric) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN n < 2",
        "ALTER TABLE shape ADD m int",
        "ALTER TYPE head ADD ATTRIBUTE day date",
        "ALTER TYPE head RENAME ATTRIBUTE n TO m",
        "ALTER TYPE colour RENAME VALUE 'red' TO 'green'",
        "ALTER DOMAIN amount ADD CHECK (VALUE < 2)",
        "ALTER TABLE docs ALTER twice SET EXPRESSION AS (7)",
        "DROP SCHEMA first CASCADE",
    ],
)
def test_views_follow_ddl(db, views, change):
    if "SET EXPRESSION" in change and db.info.server_version < 170000:
        with pytest.raises(psycopg.errors.SyntaxError):
            db.execute(change)
        return
    db.execute(change)
    assert db.execute("SELECT name::text FROM jsonlake.materialized_views WHERE stale").fetchall() == [("on_demand",)]
    db.execute("SELECT jsonlake.refresh('on_demand')")
    for mode in MODES:
        assert rows(db, f"on_{mode}") == rows(db, "top"), mode


def test_other_ddl_rewrites_nothing(db, views):
    places = "SELECT array_agg(ctid ORDER BY ctid)::text FROM on_statement"
    before = value(db, places)
    db.execute("""ALTER TABLE docs ADD note text; ALTER TABLE docs RENAME note TO remark;
                  ALTER VIEW base RENAME label TO tag; ALTER TABLE on_statement RENAME label TO tag;
                  ALTER FUNCTION inner_step RENAME TO step; ALTER FUNCTION document STRICT;
                  CREATE FUNCTION lea() RETURNS int LANGUAGE sql RETURN 3;
                  CREATE TABLE leaf (); ALTER TABLE leaf ADD n int""")
    db.execute(f"SET ROLE {ROLE}; CREATE FUNCTION pg_temp.leaf() RETURNS int LANGUAGE sql RETURN 3; RESET ROLE")
    db.execute(f"""CREATE SCHEMA begin AUTHORIZATION {ROLE}; SET ROLE {ROLE};
                   CREATE FUNCTION begin.return() RETURNS int LANGUAGE sql RETURN 3; RESET ROLE""")
    assert value(db, places) == before


@pytest.mark.parametrize("drop", ["DROP TABLE on_commit", "DROP VIEW top CASCADE"])
def test_verify_passes_over_a_view_that_is_dropped_meanwhile(db, views, connect, drop):
    dropper, verifier = connect(autocommit=False), connect()
    dropper.execute(drop)
    with ThreadPoolExecutor() as pool:
        found = pool.submit(problems, verifier)
        wait_until(db, f"wait_event_type = 'Lock' FROM pg_stat_activity WHERE pid = {verifier.info.backend_pid}")
        dropper.commit()
    assert found.result() == []


def test_a_function_must_stay_immutable(db, views):
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="not immutable"):
        db.execute("ALTER FUNCTION outer_step VOLATILE")


def test_row_security_cannot_come_between_a_view_and_its_collection(db, views):
    db.execute(f"GRANT SELECT ON docs TO {ROLE}; ALTER VIEW base OWNER TO {ROLE}")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="row security"):
        db.execute("ALTER TABLE docs ENABLE ROW LEVEL SECURITY")


def test_a_refresh_needs_select_on_the_view_wherever_that_moves(db, views):
    db.execute(f"""GRANT SELECT ON top TO {ROLE}; ALTER TABLE on_statement OWNER TO {ROLE};
                   ALTER VIEW top SET SCHEMA first; ALTER TABLE docs ENABLE ROW LEVEL SECURITY""")
    insert(db, range(20, 30))
    assert problems(db) == []
    db.execute(f"REVOKE SELECT ON first.top FROM {ROLE}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="view top"):
        insert(db, range(30, 40))


def test_an_index_expression_does_not_run_as_the_writer(db, views, connect):
    db.execute(f"""GRANT SELECT ON top TO {ROLE}; ALTER TABLE on_statement OWNER TO {ROLE};
                   CREATE FUNCTION tell() RETURNS int LANGUAGE plpgsql IMMUTABLE
                   AS $$ BEGIN RAISE NOTICE '%', current_user; RETURN 1; END $$;
                   CREATE INDEX ON on_statement ((twice + tell()))""")
    users = set()
    writer = connect()
    writer.add_notice_handler(lambda notice: users.add(notice.message_primary))
    insert(writer, range(20, 21))
    assert users == {ROLE}


@pytest.mark.parametrize("constraint", ["ALTER twice SET NOT NULL", "ADD CHECK (twice IS NOT NULL)"])
def test_constraints_that_the_planner_trusts_are_checked(db, views, constraint):
    db.execute(f"ALTER TABLE on_statement {constraint}")
    insert(db, range(20, 30))
    with pytest.raises(psycopg.IntegrityError, match="on_statement"):
        db.execute("INSERT INTO docs (data) VALUES (document(30) - 'n')")


def test_a_view_made_in_the_middle_of_a_write_gets_its_rows_once(db, views):
    db.execute("""WITH added AS (INSERT INTO docs (data) VALUES (document(20)) RETURNING 1)
                  SELECT jsonlake.materialize('top', 'late') FROM added""")
    assert problems(db) == []
