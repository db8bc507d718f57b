"""An account of the paths of documents that owes nothing to jsonlake, for the tests of discovery."""

import json
import re
from decimal import Decimal

TYPES = {type(None): "null", bool: "boolean", Decimal: "number", str: "string", list: "array", dict: "object"}


def parse(text):
    return json.loads(text, parse_int=Decimal, parse_float=Decimal)


def step(key):
    return "." + (key if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key) else json.dumps(key, ensure_ascii=False))


def walk(value, layout, path="$", place=()):
    """Each value with its path, and the ordinals and map keys that lead to it. `layout` has the guide's paths."""
    yield path, place, value
    if isinstance(value, list):
        for ordinal, element in enumerate(value, 1):
            yield from walk(element, layout, f"{path}[*]", (*place, ordinal))
    elif isinstance(value, dict):
        for key, member in value.items():
            if f"{path}.*" in layout and path + step(key) not in layout:
                yield from walk(member, layout, f"{path}.*", (*place, key))
            else:
                yield from walk(member, layout, path + step(key), place)


def documents(db, table="docs"):
    rows = db.execute(f"SELECT _id, document_date, data::text FROM {table}")
    return [(key, day, parse(text)) for key, day, text in rows]


def insert(db, texts, day="2024-01-01", settings=""):
    """Into the collection `docs`, which is made if need be."""
    if db.execute("SELECT to_regclass('docs')").fetchone() == (None,):
        db.execute(f"SELECT jsonlake.create_collection('docs' {settings})")
    texts = [text if isinstance(text, str) else json.dumps(text) for text in texts]
    db.execute("INSERT INTO docs (document_date, data) SELECT %s::date, unnest(%s::text[])::jsonb", (day, texts))
