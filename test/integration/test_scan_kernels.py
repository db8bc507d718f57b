"""The kernels' short cuts at their edges, against a heap table."""

import random

import pytest

EDGES = [sign * (2**63 - back) for sign in (1, -1) for back in (0, 1, 2)] + [0, 1, -1, 9, 10, 11, 149, 150, 151]
NUMBERS = [f"{units}e-{scale}" for units in EDGES for scale in (0, 1, 2, 18, 19, 40)]


def document(chance, number):
    name = "other" if number % 97 == 0 else "text"
    text = "".join(chance.choices("abc", k=chance.randrange(70)))
    return f"""{{"group": {number % 3}, "key": {number // 40}, "number": {chance.choice(NUMBERS)}, "{name}": "{text}",
                 "integer": {chance.choice(EDGES[1:])}, "small": {chance.randrange(-99, 99)}e-{number % 3}}}"""


@pytest.fixture
def same(db):
    chance = random.Random(1)
    documents = [document(chance, number) for number in range(5000)]
    db.execute("SELECT jsonlake.create_collection('docs'); CREATE TABLE plain (data jsonb)")
    for table in ("docs", "plain"):
        db.execute(f"INSERT INTO {table} (data) SELECT unnest(%s::jsonb[])", (documents,))
    db.execute("SELECT jsonlake.compact('docs'); SET jsonlake.column_scan = require")

    def check(query):
        ours, expected = (
            db.execute(f"SELECT q::text FROM ({query.format(t)}) q").fetchall() for t in ("docs", "plain")
        )
        assert sorted(ours) == sorted(expected), query

    return check


def test_comparisons_with_constants(same):
    for column, constants in (("'number')::numeric", NUMBERS), ("'integer')::bigint", EDGES[1:])):
        for constant in constants:
            counts = [
                f"count(*) FILTER (WHERE (data ->> {column} {test} '{constant}')"
                for test in ("<", "<=", "=", "<>", ">=", ">")
            ]
            same(f"SELECT {', '.join(counts)} FROM {{}}")


@pytest.mark.parametrize("key", ["group", "key"])
def test_sums_that_overflow_or_outgrow_few_groups(same, key):
    values = ["(data ->> 'number')::numeric", "(data ->> 'integer')::bigint", "(data ->> 'small')::numeric"]
    sums = ", ".join(f"sum({value}), avg({value})" for value in values)
    same(f"SELECT data ->> '{key}', {sums} FROM {{}} GROUP BY 1")


def test_like_finds_no_match_that_spans_two_texts(same):
    for pattern in ("%c%", "%ab%", "%abcabc%", "%aaaaaaa%", "%aab%cccc%", "%%", "ab%cabc%", "%abcabcabcabcabcabc%"):
        for test in ("LIKE", "NOT LIKE"):
            same(f"SELECT data ->> 'text' FROM {{}} WHERE data ->> 'text' {test} '{pattern}'")
