"""Alerts fire when something is wrong, once, and never harm a load."""

import json

import pytest
from psycopg import errors
from psycopg.types.json import Jsonb

from harness.documents import value
from operations import day, insert, location, orders, write

pytest_plugins = ["operations_fixtures"]


def create(db, kind, options="", name="watch"):
    db.execute(f"SELECT jsonlake.create_alert('{name}', 'orders', '{kind}' {options})")


def fill(db, days, change=lambda number, documents: documents):
    insert(db, [document for number in days for document in change(number, orders(day(number)))])


def load(db, folder, number, documents, name="a.json"):
    write(folder, day(number), documents, name)
    return db.execute(
        "SELECT load_id FROM jsonlake.load('orders', %s, %s)", (location(folder), day(number))
    ).fetchone()[0]


def events(db, columns="day, problem, path"):
    return db.execute(f"SELECT {columns} FROM jsonlake.alert_events ORDER BY event_id").fetchall()


def replay(db, columns="day, problem, path", arguments=""):
    return db.execute(f"SELECT {columns} FROM jsonlake.test_alert('watch' {arguments}) ORDER BY 1, 2").fetchall()


def with_lines(documents, **members):
    return [{**document, "lines": [{**line, **members} for line in document["lines"]]} for document in documents]


def test_schema_changes_are_stored_with_their_context_and_sent(connect, owner, folder):
    owner.execute("CREATE VIEW totals AS SELECT sum(price) FROM lines")
    fill(owner, range(3))
    create(owner, "schema")
    listener, payloads = connect(), []
    listener.add_notify_handler(lambda notification: payloads.append(json.loads(notification.payload)))
    listener.execute("LISTEN jsonlake_alerts")

    load(owner, folder, 3, with_lines(orders(day(3)), note=None))
    changed = with_lines(orders(day(4)), price="12.50")
    for document in changed:
        document["a.b c"] = {"inner": [document.pop("customer")]}
    load_id = load(owner, folder, 4, changed)
    assert sorted(events(owner, "problem, path, expected, seen, views, day, load_id")) == [
        ("path appeared", '$."a.b c"', "absent", "object", [], day(4), load_id),
        ("path vanished", "$.customer", "object", "absent", ["public.customers"], day(4), load_id),
        (
            *("type changed", "$.lines[*].price", "number", "string"),
            *(["public.lines", "public.stored_lines", "public.totals"], day(4), load_id),
        ),
    ]
    while len(payloads) < 3:
        listener.execute("SELECT pg_sleep(0.01)")
    assert [(p["event_id"], p["alert"], p["problem"], p["day"], p["load_id"]) for p in payloads] == events(
        owner, "event_id, alert, problem, day::text, load_id"
    )
    assert "price" not in str(payloads)


def test_values_that_outgrow_a_column_type(owner):
    extras = [{"n": 1, "on": "2024-01-01"}, {"n": 1.5, "on": "2024-01-01"}, {"n": 2, "on": "soon"}]
    fill(owner, range(3), lambda number, documents: [document | extras[number] for document in documents])
    create(owner, "schema", ", quiet_days => 0")
    assert replay(owner, "day, path, expected, seen") == [
        (day(1), "$.n", "bigint", "number"),
        (day(2), "$.on", "date", "string"),
    ]


def test_a_flood_of_new_paths_is_counted(owner):
    names = [first + second for first in "abcdefghijklm" for second in "nopqrstuvw"]
    fill(owner, range(2), lambda number, documents: [d | dict.fromkeys(names * number, 1) for d in documents])
    create(owner, "schema")
    found = replay(owner, "path, seen")
    assert found == [*((f"$.{name}", "bigint") for name in names[:100]), (None, "30 more paths")]


def test_rare_paths_map_keys_and_ignored_paths_are_no_news(owner):
    def change(number, documents):
        for index, document in enumerate(documents):
            document["visits"] = {f"{number:04}{index:04}{key:04}": 1 for key in range(9)}
            document["extra"] = {f"key{number}": 1}
        if number < 3:
            documents[0]["rare"] = True
        return documents[: 1 if number == 4 else None]

    fill(owner, range(5), change)
    create(owner, "schema", ", ignore_paths => '{$.extra}'")
    assert replay(owner) == []
    owner.execute("SELECT jsonlake.drop_alert('watch')")
    create(owner, "schema", ", path => '$.extra', quiet_days => 0")
    assert (day(4), "path appeared", "$.extra.key4") in replay(owner)


def test_volume_allows_for_the_weekday(owner):
    counts = {15: 45, 19: 100, 22: 0, 23: 0, 27: 12}
    fill(owner, range(35), lambda number, _: orders(day(number), counts.get(number)))
    create(owner, "volume")
    assert replay(owner, "day, problem, seen") == [
        (day(15), "volume low", "45"),
        (day(19), "volume high", "100"),
        (day(22), "day missing", "0"),
        (day(27), "volume low", "12"),
    ]
    assert events(owner) == []


@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (lambda number: 0 if number % 7 > 4 else 20, [(day(5), "day missing")]),
        (lambda number: round(20 * 1.02**number), []),
        (lambda number: 20 if number < 21 else 40, [(day(21), "volume high")]),
    ],
    ids=["no weekends", "growth", "new level"],
)
def test_volume_learns(owner, count, expected):
    fill(owner, range(47), lambda number, _: orders(day(number), count(number)))
    create(owner, "volume")
    assert replay(owner, "day, problem") == expected


def test_a_missing_day_is_found_in_maintenance_once_it_is_due(owner, folder):
    fill(owner, range(8))
    create(owner, "volume")
    create(owner, "volume", ", grace_days => 2", "patient")
    owner.execute("SELECT jsonlake.schedule_load('nightly', NULL, 'orders', %s, %s)", (location(folder), day(8)))

    def check(night):
        owner.execute(f"CALL jsonlake.maintain(as_of => '{day(night)}')")
        return events(owner, "alert, day, problem, load_id")

    assert check(9) == []
    owner.execute(f"CALL jsonlake.run_job('nightly', '{day(9)}')")
    assert check(9) == check(10) == [("watch", day(8), "day missing", None)]
    assert check(11)[1:] == [("patient", day(8), "day missing", None)]
    assert check(14)[2:] == [("watch", day(12), "day missing", None)]


def test_a_day_that_is_still_arriving_is_not_low(owner, folder):
    fill(owner, range(8))
    create(owner, "volume")
    create(owner, "value", ", condition => '100 / count(*) > 2'", "few")
    load(owner, folder, 8, orders(day(8)) + orders(day(9), 3, "early"))
    assert events(owner) == []
    load(owner, folder, 9, orders(day(9), 30))
    assert events(owner, "day, problem, seen") == [(day(9), "condition", "1"), (day(9), "volume low", "33")]


def test_the_baseline_outlasts_retention(owner, folder):
    fill(owner, range(15))
    create(owner, "volume")
    owner.execute("SELECT jsonlake.set_retention('orders', '1 day')")
    owner.execute(f"CALL jsonlake.maintain(as_of => '{day(15)}')")
    load(owner, folder, 8, orders(day(8), 1, "late"))
    load(owner, folder, 15, orders(day(15), 50))
    assert events(owner) == [(day(15), "volume low", None)]


def test_values_that_leave_their_band(owner):
    def change(number, documents):
        if number == 10:
            for document in documents:
                document["lines"][0].pop("price")
        elif number == 15:
            documents[0]["lines"][0]["price"] = -1
        elif number == 20:
            documents[0]["lines"][0]["price"] = 500
        return with_lines(documents, price=90) if number == 25 else documents

    fill(owner, range(30), change)
    create(owner, "value", ", path => '$.lines[*].price'")
    found = replay(owner, "day, problem, seen")
    assert found[1:] == [(day(15), "min", "-1"), (day(20), "max", "500"), (day(25), "mean", "90")]
    assert (*found[0][:2], float(found[0][2])) == (day(10), "null_rate", pytest.approx(0.5, abs=0.01))


def test_a_fixed_band_and_given_documents(owner):
    create(owner, "value", ", path => '$.customer.name', metric => 'null_rate', high => 0.4")
    statement = "SELECT * FROM jsonlake.test_alert('watch', %s, documents => %s::jsonb[])"
    documents = [Jsonb(document) for document in ({"customer": {"name": "a"}}, {"customer": {"name": None}}, {}, {})]
    assert owner.execute(statement, (day(0), documents[:1])).fetchall() == []
    assert owner.execute(statement, (day(0), documents)).fetchall() == [
        (day(0), "null_rate", "$.customer.name", "at most 0.4", "0.75", ["public.customers"])
    ]


@pytest.mark.parametrize(
    ("condition", "seen"), [("is_large(data) -- why", "2"), ("count(*) FILTER (WHERE is_large(data)) > 1", "1")]
)
def test_a_condition_with_its_quiet_period(owner, folder, condition, seen):
    owner.execute("CREATE FUNCTION is_large(jsonb) RETURNS boolean RETURN jsonb_array_length($1 -> 'lines') > 2")
    create(owner, "value", f", condition => '{condition}', quiet_days => 2")
    for number in range(6):
        load(owner, folder, number, orders(day(number), 6 if number else 2))
    load(owner, folder, 4, orders(day(4), 1, "late"), "late.json")
    assert events(owner, "day, seen") == replay(owner, "day, seen") == [(day(1), seen), (day(4), seen)]

    given = ", documents => array_fill('{\"lines\": [1, 2, 3]}'::jsonb, '{2}')"
    assert replay(owner, "day, seen", given) == [(day(6), seen)]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("RETURN 1 / 0 > 0", "division by zero"),
        ("ASSERT false", "assertion failed"),
        ("LOOP END LOOP", "statement ran past its time limit"),
        ("SET ROLE NONE; RETURN true", 'cannot set parameter "role" within security-definer function'),
        ("RETURN count(*) > 0 FROM pg_authid", "permission denied for table pg_authid"),
    ],
)
def test_a_broken_rule_is_reported_and_fails_no_load(db, owner, folder, body, message):
    owner.execute(f"CREATE FUNCTION broken(jsonb) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN {body}; END'")
    limit = "1 s" if "LOOP" in body else "5 min"
    create(owner, "value", f", condition => 'broken(data)', time_limit => '{limit}'")
    create(owner, "value", ", condition => 'true'", "works")
    load(db, folder, 0, orders(day(0), 5))
    assert events(owner, "alert, problem, seen") == [("watch", "broken rule", message), ("works", "condition", "5")]
    assert value(db, "SELECT (count(*), current_user, current_setting('search_path'))::text FROM orders") == (
        '(5,postgres,"""$user"", public")'
    )


def test_a_slow_rule_ends_before_the_statement_timeout(owner, folder):
    create(owner, "value", ", condition => 'pg_sleep(60) IS NULL'")
    owner.execute("SELECT jsonlake.make_partition('orders', %s)", (day(0),))
    owner.execute("SET statement_timeout = '8s'")
    load(owner, folder, 0, orders(day(0), 5))
    assert events(owner, "problem, seen") == [("broken rule", "statement ran past its time limit")]


def test_given_documents_need_no_id_and_huge_numbers_have_no_mean(owner):
    fill(owner, range(8), lambda _, documents: [{"day": d["day"], "n": 10**400} for d in documents])
    create(owner, "schema")
    assert replay(owner, arguments=""", documents => ARRAY['{"day": "2024-01-09", "n": 1}'::jsonb]""") == []
    create(owner, "value", ", path => '$.n'", "huge")
    assert owner.execute("SELECT * FROM jsonlake.test_alert('huge')").fetchall() == []


def test_a_condition_runs_as_its_maker_whoever_loads(db, owner, role, folder):
    analyst, writer = role("analyst", "SELECT, TRIGGER ON orders"), role("writer", "INSERT ON orders")
    analyst.execute("CREATE TABLE suspects AS SELECT current_user AS name")
    create(analyst, "value", ", condition => 'current_user IN (SELECT name FROM suspects)'")
    writer.execute("CREATE TEMP TABLE suspects (name name)")
    load(writer, folder, 0, orders(day(0), 5))
    assert events(analyst) == replay(db) == [(day(0), "condition", None)]
    assert events(writer) == []
    with pytest.raises(errors.InsufficientPrivilege, match="to run its condition"):
        replay(owner)
    owner.execute("SELECT jsonlake.drop_alert('watch')")


def test_what_a_reader_may_not_do(owner, role, folder):
    create(owner, "value", ", path => '$.lines[*].price', metric => 'max', high => 1")
    load(owner, folder, 0, orders(day(0), 5))
    reader = role("reader", "SELECT ON orders")
    assert events(reader) == replay(reader) == [(day(0), "max", "$.lines[*].price")]
    for statement in (
        "SELECT jsonlake.create_alert('mine', 'orders', 'schema')",
        "SELECT jsonlake.drop_alert('watch')",
        "SELECT jsonlake.check_alerts('orders')",
        "SELECT jsonlake.after_load('orders', 1, '{2024-01-01}')",
    ):
        with pytest.raises(errors.InsufficientPrivilege):
            reader.execute(statement)

    owner.execute("ALTER TABLE orders ENABLE ROW LEVEL SECURITY")
    assert events(reader) == reader.execute("TABLE jsonlake.day_profiles").fetchall() == []
    with pytest.raises(errors.InsufficientPrivilege):
        replay(reader)


def test_mistakes_show_at_once(owner):
    for kind, options, error in (
        ("size", "", errors.CheckViolation),
        ("volume", ", tolerance => 1", errors.CheckViolation),
        ("volume", ", path => '$.a'", errors.InvalidParameterValue),
        ("value", "", errors.InvalidParameterValue),
        ("value", ", path => '$.a', low => 1", errors.InvalidParameterValue),
        ("value", ", path => '$.a[0]'", errors.InvalidParameterValue),
        ("value", ", condition => 'dat IS NULL'", errors.UndefinedColumn),
        ("value", ", condition => 'data -> 1'", errors.DatatypeMismatch),
    ):
        with pytest.raises(error):
            create(owner, kind, options)

    fill(owner, [0])
    warnings = []
    owner.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    create(owner, "value", ", path => '$.lines.price'")
    assert warnings == ["no recent document of public.orders has the path $.lines.price"]
    with pytest.raises(errors.DuplicateObject):
        create(owner, "schema")
