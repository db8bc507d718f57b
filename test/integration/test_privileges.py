"""What the install script gives to ordinary roles, and what it must not take from them."""

import pytest
from psycopg import errors

from operations import day, insert, location, orders

pytest_plugins = ["operations_fixtures"]


def test_the_schema_must_be_a_superusers(db):
    db.execute("DROP EXTENSION jsonlake; ALTER SCHEMA jsonlake OWNER TO pg_monitor")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="not owned by a superuser"):
        db.execute("CREATE EXTENSION jsonlake")


def test_installing_leaves_the_search_path(db):
    db.execute("DROP EXTENSION jsonlake")
    with db.transaction():
        before = db.execute("SHOW search_path").fetchone()
        db.execute("CREATE EXTENSION jsonlake")
        assert db.execute("SHOW search_path").fetchone() == before


def test_security_definers_are_private_and_have_a_search_path(db):
    definers = db.execute("""
        SELECT DISTINCT has_function_privilege('public', oid, 'EXECUTE'),
               'search_path=pg_catalog, pg_temp' = ANY (proconfig)
        FROM pg_proc WHERE pronamespace = 'jsonlake'::regnamespace AND prosecdef""")
    assert definers.fetchall() == [(False, True)]


def test_tables_have_row_security(db):
    without = db.execute("""
        SELECT relname FROM pg_class
        WHERE relnamespace = 'jsonlake'::regnamespace AND relkind = 'r' AND NOT relrowsecurity""")
    assert without.fetchall() == [("view_changes",)]


def test_create_views_takes_no_operator_from_the_search_path(owner):
    insert(owner, orders(day(0)))
    owner.execute("""
        CREATE FUNCTION always(double precision, integer) RETURNS boolean LANGUAGE sql RETURN true;
        CREATE OPERATOR < (FUNCTION = always, LEFTARG = double precision, RIGHTARG = integer)""")
    assert owner.execute("SELECT view FROM jsonlake.create_views('orders', 'flat')").fetchall()


def test_events_are_hidden_with_the_collections_schema(db, owner, role):
    insert(owner, orders(day(0)))
    owner.execute("SELECT jsonlake.create_alert('any', 'orders', 'value', condition => 'true')")
    owner.execute(f"SELECT jsonlake.check_alerts('orders', '{day(1)}')")
    reader = role("reader", "SELECT ON orders")
    assert reader.execute("SELECT day FROM jsonlake.alert_events").fetchall() == [(day(0),)]
    db.execute("REVOKE USAGE ON SCHEMA public FROM PUBLIC")
    assert reader.execute("SELECT day FROM jsonlake.alert_events").fetchall() == []


def test_the_guide_is_hidden_with_the_collections_schema(db, owner, role):
    insert(owner, orders(day(0)))
    (oid,) = db.execute("SELECT 'orders'::regclass::oid").fetchone()
    db.execute("REVOKE USAGE ON SCHEMA public FROM PUBLIC")
    with pytest.raises(errors.InsufficientPrivilege):
        role("reader", "SELECT ON orders").execute(f"SELECT * FROM jsonlake.data_guide({oid})")


@pytest.mark.parametrize("setting", ["time_zone => zone()", "time_zone => i", "cluster_by => '{no path}'"])
def test_settings_that_are_not_sound_constants_are_refused(db, owner, setting):
    owner.execute("CREATE FUNCTION zone() RETURNS text IMMUTABLE RETURN 'UTC'")
    with pytest.raises((errors.InvalidTableDefinition, errors.SyntaxError)):
        owner.execute(f"""
            CREATE TABLE odd (i text, d date, j jsonb, CHECK (jsonlake.check_document(i, d, j, {setting})))
            PARTITION BY RANGE (d)""")
    db.execute("CALL jsonlake.maintain()")


@pytest.mark.parametrize(
    "statement",
    [
        """INSERT INTO jsonlake.retention_policies
           VALUES ('orders', '-292270 years', NULL, NULL, jsonlake.acting_role())""",
        "UPDATE jsonlake.job_definitions SET tried_through = 'infinity'",
        "UPDATE jsonlake.job_definitions SET missing_days = '{{{2024-01-01}}}'",
    ],
    ids=["keep", "tried_through", "missing_days"],
)
def test_one_roles_row_cannot_fail_what_all_share(owner, folder, statement):
    owner.execute("SELECT jsonlake.schedule_load('nightly', NULL, 'orders', %s)", (location(folder),))
    with pytest.raises((errors.CheckViolation, errors.DatetimeFieldOverflow)):
        owner.execute(statement)
