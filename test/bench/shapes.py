"""Documents of shapes unlike the invoices, each with two queries."""

import datetime
import random
import string
from collections.abc import Callable
from dataclasses import dataclass

FIRST_DAY = datetime.date(2022, 1, 1)


@dataclass(frozen=True)
class Shape:
    make: Callable[[random.Random, int], dict]
    documents: int  # about 20 MB of them
    queries: dict[str, tuple[str, str | None]]  # for PostgreSQL, and for DuckDB where it finds columns
    days: int = 1


def word(chance: random.Random) -> str:
    return "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9)))


VOCABULARY = [word(random.Random(number)) for number in range(5000)]


def scalar(chance: random.Random, kind: int) -> object:
    if kind % 3 == 0:
        return chance.randrange(100_000)
    return chance.choice(VOCABULARY) if kind % 3 == 1 else round(chance.uniform(0, 100), 2)


def plain(chance: random.Random, number: int) -> dict:
    return {"n": number, "kind": VOCABULARY[number % 7], "amount": scalar(chance, 2), "note": word(chance) * 20}


def wide(chance: random.Random, number: int) -> dict:
    return {f"key{index}": scalar(chance, index) for index in range(2000)}


def deep(chance: random.Random, number: int) -> dict:
    document = {"leaf": number % 100}
    for level in range(50):
        document = {"value": scalar(chance, level), "next": document}
    return document


def matrices(chance: random.Random, number: int) -> dict:
    return {"rings": [[[round(chance.uniform(-90, 90), 5) for _ in range(2)] for _ in range(50)] for _ in range(4)]}


def long_text(chance: random.Random, number: int) -> dict:
    return {"kind": number % 7, "body": " ".join(chance.choices(VOCABULARY, k=10_000))}


def sparse(chance: random.Random, number: int) -> dict:
    def anything() -> object:
        return chance.choice([None, True, [1, 2], {"a": number}, *(scalar(chance, kind) for kind in range(3))])

    return {f"key{chance.randrange(1000)}": anything() for _ in range(20)}


def unrelated(chance: random.Random, number: int) -> dict:
    shape = chance.randrange(100)
    return {"type": shape, **{f"s{shape}_{index}": scalar(chance, index + shape) for index in range(20)}}


PLAIN_QUERIES = {
    "groups": (
        "SELECT data ->> 'kind', sum((data ->> 'amount')::numeric) FROM docs GROUP BY 1 ORDER BY 1",
        "SELECT kind, sum(amount) FROM docs GROUP BY 1 ORDER BY 1",
    ),
    "search": ("SELECT data ->> 'note' FROM docs WHERE (data ->> 'n')::int = 5", "SELECT note FROM docs WHERE n = 5"),
}
DEEPEST = ["next"] * 50 + ["leaf"]

SHAPES = {
    "tiny": Shape(plain, 10, PLAIN_QUERIES),
    "plain": Shape(plain, 100_000, PLAIN_QUERIES),
    "days": Shape(plain, 100_000, PLAIN_QUERIES, days=1000),
    "wide": Shape(
        wide,
        600,
        {
            "sum": ("SELECT sum((data ->> 'key999')::int) FROM docs", "SELECT sum(key999) FROM docs"),
            "keys": ("SELECT count(*) FROM docs, jsonb_object_keys(data)", None),
        },
    ),
    "deep": Shape(
        deep,
        16_000,
        {
            "deepest": (
                f"SELECT sum((data #>> '{{{','.join(DEEPEST)}}}')::int) FROM docs",
                f"SELECT sum({'.'.join(DEEPEST)}) FROM docs",
            ),
            "anywhere": ("SELECT count(*) FROM docs WHERE data @? 'strict $.**.leaf ? (@ == 7)'", None),
        },
    ),
    "matrices": Shape(
        matrices,
        4500,
        {
            "first": (
                "SELECT max((data #>> '{rings,0,0,1}')::numeric) FROM docs",
                "SELECT max(rings[1][1][2]) FROM docs",
            ),
            "points": (
                """SELECT count(*) FROM docs, jsonb_array_elements(data -> 'rings') ring,
                   jsonb_array_elements(ring) point WHERE (point ->> 0)::numeric > 80""",
                "SELECT count(*) FROM (SELECT unnest(flatten(rings)) AS point FROM docs) WHERE point[1] > 80",
            ),
        },
    ),
    "text": Shape(
        long_text,
        300,
        {
            "kinds": (
                "SELECT count(*) FROM docs WHERE data ->> 'kind' = '3'",
                "SELECT count(*) FROM docs WHERE kind = 3",
            ),
            "search": (
                "SELECT count(*) FROM docs WHERE data ->> 'body' LIKE '%abc d%'",
                "SELECT count(*) FROM docs WHERE body LIKE '%abc d%'",
            ),
        },
    ),
    "sparse": Shape(
        sparse,
        50_000,
        {
            "types": ("SELECT jsonb_typeof(data -> 'key7'), count(*) FROM docs GROUP BY 1 ORDER BY 1", None),
            "contains": ("""SELECT count(*) FROM docs WHERE data @> '{"key5": true}'""", None),
        },
    ),
    "unrelated": Shape(
        unrelated,
        50_000,
        {
            "one type": (
                "SELECT sum((data ->> 's42_0')::int) FROM docs WHERE data ->> 'type' = '42'",
                "SELECT sum(s42_0) FROM docs WHERE type = 42",
            ),
            "members": ("SELECT count(*) FROM docs, jsonb_each(data) WHERE key LIKE 's7%'", None),
        },
    ),
}
