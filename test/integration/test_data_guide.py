"""data_guide describes exactly the documents that its caller sees, however they are stored."""

import math
from collections import defaultdict
from decimal import Decimal

import psycopg
import pytest

from json_paths import TYPES, documents, insert, walk
from loading import column
from random_documents import RandomJson

BOUND_BYTES = 32


def expected_statistics(rows, layout):
    found = defaultdict(list)
    for key, day, document in rows:
        for path, _, value in walk(document, layout):
            found[path, TYPES[type(value)]].append((key, day, value))

    statistics, sums = {}, {}
    for (path, kind), entries in found.items():
        keys, days, values = zip(*entries, strict=True)
        numbers, bounds, lengths = [None], [None], [None]
        if kind == "number":
            numbers = values
            sums[path] = values
        elif kind == "string":
            values = [value.encode() for value in values]
            bounds = [bound[:BOUND_BYTES].decode(errors="ignore") for bound in (min(values), max(values))]
        if kind in ("string", "array"):
            lengths = [len(value) for value in values]
        ranges = (min(numbers), max(numbers), bounds[0], bounds[-1], min(lengths), max(lengths), min(days), max(days))
        statistics[path, kind] = (len(set(keys)), len(values), *ranges)
    return statistics, sums


def assert_exact(db, arguments="'docs'", rows=None):
    found = db.execute(
        f"""SELECT path, type, sum, documents, "values", min, max, min_text, max_text, min_length, max_length,
                   first_day, last_day FROM jsonlake.path_statistics({arguments})"""
    ).fetchall()
    layout = {row[0] for row in found}
    expected, numbers = expected_statistics(documents(db) if rows is None else rows, layout)
    assert {row[:2]: row[3:] for row in found} == expected
    assert len(found) == len(expected)
    for path, kind, total, *_ in found:
        if kind == "number" and math.isfinite(magnitude := float(sum(map(abs, numbers[path])))):
            assert total == pytest.approx(float(sum(numbers[path])), abs=magnitude * 1e-9)
    return layout


def paths(db, arguments=""):
    return set(column(db, f"SELECT path FROM jsonlake.data_guide('docs' {arguments})"))


def compacted(db):
    db.execute("SELECT jsonlake.compact('docs')")
    assert column(db, "SELECT sum(inline_documents) FROM jsonlake.partitions") == [0]


@pytest.mark.parametrize("partition_by", ["day", "month"])
def test_random_documents(db, partition_by):
    generator = RandomJson(partition_by)
    for day, count in (("2024-01-30", 850), ("2024-01-31", 200), ("2024-02-01", 3)):
        insert(db, [generator.document(n) for n in range(count)], day, f", partition_by => '{partition_by}'")
    assert "$.map.*" in assert_exact(db)
    compacted(db)
    assert "$.map.*" in assert_exact(db)
    assert "$.map.*" not in assert_exact(db, "'docs', detect_maps => false")

    db.execute("DELETE FROM docs WHERE document_date = '2024-01-31' AND (data ->> 'rising')::int % 2 = 0")
    db.execute("""UPDATE docs SET data = data || '{"new": [1e30, "x"]}' WHERE data ->> 'rising' = '9'""")
    assert_exact(db)
    later = [row for row in documents(db) if row[1].day != 30]
    assert_exact(db, "'docs', first_day => '2024-01-31'", later)
    last = "docs_20240201" if partition_by == "day" else "docs_202402"
    assert_exact(db, f"'{last}'", [row for row in later if row[1].month == 2])


def test_more_paths_than_a_segment_has_columns(db):
    wide = [{f"part{p}": {f"f{n}": [n, str(row)] for n in range(900)} for p in range(3)} for row in range(3)]
    insert(db, [*wide, {"part2": {"f899": {"late": True}}}])
    compacted(db)
    assert "$.part2.f899.late" in assert_exact(db)


def test_invisible_documents_do_not_show(db, connect):
    insert(db, [{"n": n} for n in range(2000)] + [{"n": 10**6, "gone": 1}])
    compacted(db)
    reader, writer = connect(autocommit=False), connect(autocommit=False)
    reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    reader.execute("SELECT 1")

    writer.execute("DELETE FROM docs WHERE data ? 'gone'")
    insert(writer, [{"pending": n} for n in range(2000)])
    assert paths(db) == {"$", "$._id", "$.n", "$.gone"}
    assert paths(writer) == {"$", "$._id", "$.n", "$.pending"}
    writer.commit()
    assert paths(reader) == {"$", "$._id", "$.n", "$.gone"}
    assert column(db, "SELECT max FROM jsonlake.data_guide('docs') WHERE path = '$.n'") == ["1999"]


def test_privileges_and_row_security(db, connect):
    role = f"guided_{db.info.dbname}"
    insert(db, [{"team": "a", "n": n} for n in range(40)] + [{"team": "b", "n": -1, "secret": "s"}])
    compacted(db)
    db.execute(f"CREATE ROLE {role} LOGIN")
    user = connect(user=role)
    for source in ("docs", "docs_20240101"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            user.execute("SELECT * FROM jsonlake.data_guide(%s)", (source,))

    db.execute(f"GRANT SELECT (_id, document_date) ON docs TO {role}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        paths(user)
    for grant in ("SELECT (data)", "SELECT"):
        db.execute(f"GRANT {grant} ON docs TO {role}")
        assert "$.secret" in assert_exact(user)

    db.execute("ALTER TABLE docs ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON docs USING (data ->> 'team' = 'a')")
    assert "$.secret" not in assert_exact(user)
    assert "$.secret" not in assert_exact(user, "'docs_20240101'")
    assert "$.secret" in paths(db)


@pytest.mark.parametrize(
    ("make_object", "expected"),
    [
        (lambda n: {f"tag{n % 97}": "x", f"tag{n % 89}": None}, {".*"}),
        (lambda n: {f"2024-01-{day:02}": n for day in range(1, 31)}, {".*"}),
        (lambda n: {f"u{n}": {f"{n}{m}": [m] for m in range(3)}}, {".*", ".*.*", ".*.*[*]"}),
        (lambda n: {"total": n, **{f"k{n}_{m}": m for m in range(100)}}, {".total", ".*"}),
        (lambda n: {f"f{m}": m for m in range(50)}, {f".f{m}" for m in range(50)}),
        (lambda n: {"kind": "x", f"f{n % 50}": "y"}, {".kind", *(f".f{m}" for m in range(50))}),
        (lambda n: {f"f{n % 50}": n if n % 2 else "y"}, {f".f{m}" for m in range(50)}),
    ],
    ids=["sparse", "dates", "nested", "field beside keys", "wide record", "optional fields", "fields of two types"],
)
def test_which_objects_are_maps(db, make_object, expected):
    insert(db, [{"m": make_object(n)} for n in range(300)])
    compacted(db)
    assert assert_exact(db) == {"$", "$._id", "$.m"} | {f"$.m{rest}" for rest in expected}


def test_map_in_a_single_document(db):
    insert(db, [{"packages": {f"lib{n}": {"files": [n]} for n in range(101)}}])
    assert assert_exact(db) == {"$", "$._id"} | {f"$.packages{rest}" for rest in ["", ".*", ".*.files", ".*.files[*]"]}


def test_maps_that_the_caller_names(db):
    insert(db, [{"a b": {"x": 1, "y": 2, "z": 3}}])
    named = """, maps => ARRAY['$."a b".*', '$."a b".x']"""
    assert paths(db, named) == {"$", "$._id", '$."a b"', '$."a b".x', '$."a b".*'}


def test_paths_are_jsonpaths(db):
    insert(db, [{key: [{"last": 1}] for key in ["", "*", "a.b", "1", "é", 'q"\\\n', "null", "$x", "strict"]}])
    assert all(column(db, "SELECT data @? path::jsonpath FROM jsonlake.data_guide('docs'), docs"))


def test_given_documents(db):
    rows = db.execute(
        """SELECT path, type, documents, "values", max, first_day
           FROM jsonlake.document_statistics(ARRAY['{"a": [1, 2.5]}', NULL, '{"a": null}', '7']::jsonb[])"""
    )
    assert rows.fetchall() == [
        ("$", "number", 1, 1, 7, None),
        ("$", "object", 2, 2, None, None),
        ("$.a", "null", 1, 1, None, None),
        ("$.a", "array", 1, 1, None, None),
        ("$.a[*]", "number", 1, 2, Decimal("2.5"), None),
    ]


def test_named_map_must_match(db):
    insert(db, [{"labels": {}}])
    assert "$.labels" in column(db, "SELECT path FROM jsonlake.data_guide('docs', maps => '{$.labels.*}')")
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="lables"):
        db.execute("SELECT jsonlake.data_guide('docs', maps => '{$.lables.*}')")
