"""Every scalar of the documents is in the views that create_views makes, at its own key, ordinals and path."""

import datetime
from collections import Counter
from decimal import Decimal

import psycopg
import pytest
from psycopg import sql
from psycopg.types.json import set_json_loads

from json_paths import documents, insert, parse, walk
from loading import column, create_docs, load
from random_documents import RandomJson

SAMPLES = {
    "fhir_smart_Encounter.ndjson": {},
    "football.json": {},
    "mongo_countries.json": {},
    "mongo_profiler.json": {},
    "usgs_earthquakes.json": {},
    "jsontestsuite/*.json": {"unpack": "$", "envelope": True, "reject_limit": 2},
}


def spellings(value):
    """What a column of some type may hold for a scalar. Python takes True for 1, hence the flag."""
    if isinstance(value, Decimal):
        yield False, format(value, "f")
    if isinstance(value, str):
        for kind in (datetime.date, datetime.datetime):
            try:
                yield False, kind.fromisoformat(value)
            except ValueError:
                continue
    yield isinstance(value, bool), value


def create_views(db, arguments=""):
    return db.execute(
        f"SELECT view, materialized_view, path FROM jsonlake.create_views('docs', 'v' {arguments})"
    ).fetchall()


def assert_complete(db, arguments="", scan="require"):
    """Each item has one row, whose values are exactly its scalars, in the views and in their tables."""
    set_json_loads(parse, db)
    db.execute("SET TimeZone = 'UTC'")
    views = create_views(db, f", materialize => true {arguments}")
    layout = set(column(db, "SELECT path FROM jsonlake.data_guide('docs')"))

    items, scalars = {}, []
    for key, _, document in documents(db):
        for path, place, value in walk(document, layout):
            if path == "$" or path.endswith(("[*]", ".*")):
                items[path, key, place] = Counter()
            if isinstance(value, bool | Decimal | str) and (path, value) != ("$._id", key):
                scalars.append((path, key, place, value))
    depths = {path: len(place) for path, _, place in items}

    db.execute(f"SET jsonlake.column_scan = {scan}")
    for view, table, path in views:
        rows = db.execute(f"SELECT * FROM {table}").fetchall()
        assert Counter(map(repr, db.execute(f"SELECT * FROM {view}"))) == Counter(map(repr, rows))
        depth = depths.get(path, 0)
        assert Counter((path, row[0], row[2 : 2 + depth]) for row in rows) == Counter(i for i in items if i[0] == path)
        for row in rows:
            values = (value for value in row[2 + depth :] if not isinstance(value, list | dict | None))
            items[path, row[0], row[2 : 2 + depth]].update((isinstance(value, bool), value) for value in values)

    item_paths = {}
    for path, key, place, value in scalars:
        if path not in item_paths:
            item_paths[path] = max((p for p in depths if path.startswith(p) and depths[p] == len(place)), key=len)
        held = items[item_paths[path], key, place]
        spelling = next((spelling for spelling in spellings(value) if held[spelling] > 0), None)
        assert spelling, f"{value!r} at {path} {place} is not among {held}"
        held[spelling] -= 1
    assert not any(+held for held in items.values())
    return views


def columns(db, view):
    query = (
        "SELECT attname::text, atttypid::regtype::text FROM pg_attribute WHERE attrelid = %s::regclass ORDER BY attnum"
    )
    return dict(db.execute(query, (view,)).fetchall()[2:])


@pytest.mark.parametrize("name", SAMPLES)
def test_samples(db, samples, name):
    create_docs(db)
    assert load(db, samples / name, **SAMPLES[name]).documents > 0
    assert_complete(db)


def test_random_documents(db):
    generator = RandomJson(1)
    shapes = [generator.value(3) for _ in range(12)]
    insert(db, [generator.object([("a", shape), ("m", f'{{"{n}": {shape}}}')]) for n, shape in enumerate(shapes * 2)])
    db.execute("SELECT jsonlake.compact('docs')")
    insert(db, [f'{{"a": {generator.value(2)}, "deep": {generator.nested(70)}}}'])
    assert_complete(db)


TYPED_VALUES = {
    "bigint": [[1, -(2**63) + 1, 2**63 - 1, None]],
    "numeric": [[1, 1.0], [1, 2**63], [1e300]],
    "boolean": [[True, False], [True, {}]],
    "date": [["2024-02-29", "0001-01-01", None]],
    "timestamp without time zone": [["2024-01-02", "2024-01-02T03:04"], ["2024-01-02 03:04:05.123456789"]],
    "timestamp with time zone": [["2024-01-02T03:04:05Z", "2024-01-02 03:04:05.6+0530", "2024-01-02 03:04:05 UTC"]],
    "text": [
        [None],
        [1, "x"],
        ["2024-01-02", 1],
        ["2024-01-02T03:04:05", "2024-01-02T03:04:05Z"],
        *(["2024-01-02", odd] for odd in ["", "2023-02-29", "0000-01-01", "2024-01-02T23:59:60.5", "today"]),
        ["2024-01-02T03:04:05,5"],
        ["2024-01-02T03:04:05+16:00"],
    ],
    "jsonb": [[True, "t", None], [False, 0]],
}


@pytest.mark.parametrize("compact", [False, True])
def test_types_fit_every_value(db, compact):
    cases = [(type_name, values) for type_name, lists in TYPED_VALUES.items() for values in lists]
    insert(db, [{f"c{n}": values[row % len(values)] for n, (_, values) in enumerate(cases)} for row in range(12)])
    if compact:
        db.execute("SELECT jsonlake.compact('docs')")
    create_views(db)
    assert columns(db, "v") == {f"c{n}": type_name for n, (type_name, _) in enumerate(cases)}
    for n in range(len(cases)):
        lost = f"SELECT count(*) FROM v JOIN docs USING (_id) WHERE c{n} IS NULL AND data ->> 'c{n}' <> '{{}}'"
        assert column(db, lost) == [0]


@pytest.mark.parametrize(
    ("days", "expected"),
    [("first_day => '2024-01-02'", [2, 3.5]), ("first_day => '2024-01-02', last_day => '2024-01-02'", [2])],
)
def test_views_show_only_the_days_that_their_types_fit(db, days, expected):
    for day, value in enumerate(["one", 2, 3.5], 1):
        insert(db, [{"a": [[value]]}], day=f"2024-01-0{day}")
    db.execute("SET DateStyle = 'SQL, DMY'")
    create_views(db, f", materialize => true, {days}")
    assert column(db, "SELECT value FROM v_a_items_stored ORDER BY 1") == expected
    assert column(db, "SELECT count(*) FROM v") == column(db, "SELECT count(*) FROM v_a") == [len(expected)]


MISFITS = [
    ([1], 2.5),
    ([1.5], "n/a"),
    ([1, {}], 2.5),
    ([True], 1),
    (["x"], {"b": 1}),
    ([None], [1]),
    (["2024-01-02"], "2024-01-02T03:04:05"),
    (["2024-01-02"], "today"),
    (["2024-01-02T03:04:05"], "2024-01-02T03:04:05+02:00"),
    (["2024-01-02T03:04:05Z"], "2024-01-02T03:04:05"),
]


@pytest.mark.parametrize("compact", [False, True])
def test_later_values_that_do_not_fit_are_errors(db, compact):
    insert(db, [{"n": 1, **{f"c{n}": values[row] for n, (values, _) in enumerate(MISFITS)}} for row in (0, -1)])
    create_views(db)
    insert(db, [{"n": 2, **{f"c{n}": later for n, (_, later) in enumerate(MISFITS)}}], day="2024-01-02")
    if compact:
        db.execute("SELECT jsonlake.compact('docs')")
    for scan in ["off", "require"]:
        db.execute(f"SET jsonlake.column_scan = {scan}")
        for n in range(len(MISFITS)):
            db.execute(f"SELECT c{n} FROM v WHERE document_date = '2024-01-01'")
            for query in [f"SELECT count(c{n}) FROM v", f"SELECT 1 FROM v WHERE c{n} IS NOT NULL"]:
                with pytest.raises(psycopg.DataError, match=f'column "c{n if scan == "require" else 0}" does not fit'):
                    db.execute(query)
    assert column(db, "SELECT sum(n) FROM v") == [4]


def test_stored_view_refuses_a_value_that_does_not_fit(db):
    insert(db, [{"a": [{"n": 1, "s": "x"}]}])
    create_views(db, ", materialize => true")
    insert(db, [{"a": [{"n": None, "s": True}, {}]}])
    with pytest.raises(psycopg.DataError, match='column "n" does not fit type bigint'):
        insert(db, [{"a": [{"n": 1.5}]}])
    rows = db.execute("SELECT n, s FROM v_a_stored ORDER BY 1, 2").fetchall()
    assert rows == [(1, "x"), (None, "true"), (None, None)]


def test_scan_reads_only_what_a_query_needs_of_a_view(db):
    for n in (1, 2):
        insert(db, [{"n": n, "on_day": "2024-01-02", "paid": True, "other": 1}], day=f"2024-01-0{n}")
    db.execute("SELECT jsonlake.compact('docs'); SET jsonlake.column_scan = require")
    create_views(db)
    plan = "\n".join(column(db, "EXPLAIN ANALYZE SELECT n FROM v WHERE paid AND on_day > '2024-01-01' AND n = 2"))
    assert "Paths: $.n, $.on_day, $.paid\n" in plan
    assert "Segments Skipped: 1" in plan
    assert "Row by Row" not in plan


def test_names(db):
    long = "é" * 40
    keys = ["a_b", "aB", "a b", "a_b_2", "HTTPServerURLs", "user", "xmin", "1st", "", "$$", "it's\\", "document_date"]
    document = dict.fromkeys([*keys, long, long + "x"], 1)
    insert(db, [{**document, "a": {"b": 1}, "stored": [1], "x" * 70: {"y" * 30: {"z": [{"k": 1}]}}}])
    views = assert_complete(db)
    assert set(columns(db, "v")) == {
        *["a_b", "a_b_2", "a_b_3", "a_b_4", "a_b_5", "http_server_urls", "user_", "xmin_", "_1st", "field", "field_2"],
        *["it_s", "document_date_2", "é" * 31, "é" * 30 + "_2"],
    }
    assert [view[:2] for view in views] == [
        ("public.v", "public.v_stored_2"),
        ("public.v_stored", "public.v_stored_stored"),
        (f"public.v_{'y' * 30}_z", f"public.v_{'y' * 30}_z_stored"),
    ]


def test_more_paths_than_a_view_has_columns(db):
    insert(db, [{f"f{n}": f"{n + row:023}" for n in range(1700)} for row in range(3)])
    assert [view for view, *_ in assert_complete(db)] == ["public.v", *(f"public.v_{n}" for n in range(2, 8))]


def test_document_that_is_a_map(db):
    insert(db, [{"kind": "x", f"{n}": [n]} for n in range(30)])
    assert [path for *_, path in assert_complete(db, scan="on")] == ["$", "$.*", "$.*[*]"]


def test_ordinary_role_in_its_own_schema(db, connect):
    role = f"analyst_{db.info.dbname}"
    insert(db, [{"a": [1]}])
    db.execute(f'CREATE ROLE {role} LOGIN; CREATE SCHEMA "My Views" AUTHORIZATION {role}')
    db.execute('ALTER TABLE docs RENAME data TO "Body"; ALTER TABLE docs RENAME _id TO a_ordinal')
    user = connect(user=role)
    call = sql.SQL("SELECT jsonlake.create_views('docs', {}, materialize => true, refresh => 'on demand')")
    call = call.format('"My Views"."V"')
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        user.execute(call)
    db.execute(f"GRANT SELECT, TRIGGER ON docs TO {role}")
    user.execute(call)
    assert user.execute('SELECT a_ordinal_2, value FROM "My Views"."V_a_stored"').fetchall() == [(1, 1)]


def test_documents_that_are_too_deep(db):
    insert(db, ['{"a": ' + "[" * 1001 + "]" * 1001 + "}"])
    with pytest.raises(psycopg.errors.ProgramLimitExceeded):
        create_views(db)
