"""json_table and json_value give the rows and the SQLSTATEs of PostgreSQL 18's JSON_TABLE and JSON_VALUE."""

import itertools
import json
import os
import random

import psycopg
import pytest

from json_paths import insert

SEEDS = range(int(os.environ.get("JSONLAKE_JSON_TABLE_SEEDS", "4")))
TABLES_PER_SEED = 250
DOCUMENTS_PER_TABLE = 4
TABLES_PER_COLLECTION = 150
DOCUMENTS_PER_COLLECTION = 24

SETUP = """
    SET TimeZone = 'America/New_York';
    SET DateStyle = 'ISO, DMY';
    CREATE TYPE pair AS (a integer, b text);
    CREATE TYPE mood AS ENUM ('x', 'abc', 't');
    CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
    CREATE DOMAIN required AS text NOT NULL;
    CREATE DOMAIN code AS varchar(3);
    CREATE DOMAIN short_list AS integer[] CHECK (cardinality(VALUE) < 3);
    CREATE DOMAIN document AS jsonb;
    CREATE DOMAIN list_document AS jsonb CHECK (jsonb_typeof(VALUE) = 'array');
"""
STRING_TYPES = ["text", "varchar(3)", "varchar(12)", "char(4)", "code", "required"]
SCALAR_TYPES = [
    *STRING_TYPES,
    *["smallint", "integer", "bigint", "numeric", "numeric(5,2)", "numeric(20,4)", "numeric(3,-1)", "real"],
    *["double precision", "boolean", "date", "timestamp", "timestamp(2)", "timestamp with time zone", "time", "uuid"],
    *["bit(1)", "int4range", "mood", "positive"],
]
STRUCTURED_TYPES = [
    *["json", "jsonb", "document", "list_document", "integer[]", "text[]", "varchar(2)[]", "jsonb[]", "positive[]"],
    *["short_list", "pair", "pair[]"],
]
TYPES = STRUCTURED_TYPES + SCALAR_TYPES

NUMBERS = [
    *["0", "1", "-1", "2", "7", "1.0", "1.50", "-0.001", "0.1", "999.994", "999.995", "1000", "32767", "32768"],
    *["-2147483648", "2147483648", "16777217", "0.3333333", "9007199254740993", "9223372036854775807"],
    *["-9223372036854775808", "9223372036854775808", "1e-70", "1e40", "1e400", "123456.789012345678"],
]
STRINGS = [
    *["", "x", "abc", "abcd", "ab   ", "äöü", "12", " 12 ", "1.5", "NaN", "true", "null", 'a"b\\', "[1,2]", "{1,2}"],
    *["(1,x)", '{"a": 1}', "2024-02-29", "2023-02-29", "0001-01-02", "0000-01-01", "2024-13-01", "01/02/2024"],
    *["2024-03-10T02:30:00", "2024-01-02 03:04:05.678", "2024-01-02T03:04:05.1234567"],
    *["2024-01-02T03:04:05.5-05:30", "2024-01-02T03:04:05+16:00", "2024-01-02T24:00:00", "2024-01-02T23:59:60"],
    *["2024-01-02 03:04:05+02", "10:20:30", "10:20:30+03", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
]
OTHER_TIMES = ["T03:04:05Z", "t03:04z", " 03:04:05 UTC", "T03:04:05.25gmt", "T03:04-0530", "T03:04 ", "T03:04:05,5"]
SCALARS = ["null", "true", "false", *NUMBERS, *(json.dumps(string) for string in STRINGS)]
CONTAINERS = ["[]", "{}", "[1, 2]", "[1, null, -3]", '["abc"]', "[[1], [2]]", "[[1], 2]", '{"a": 1, "b": [2]}']
CONTAINERS += ['{"a": "x"}', '[{"a": 1}, null]']
KEYS = ["a", "b", "c1"]

SIMPLE_STEPS = [".a", ".a", ".b", ".b", ".c1", "[*]", "[*]", "[0]", "[1]", "[last]"]
OTHER_STEPS = [".*", ".**", "[0 to 1]", "[-1]", "[last - 1]", "[0.7]", " ? (@ > $low)", " ? (exists (@.a))", ".size()"]
OTHER_STEPS += [".type()", ".abs()", ".datetime()", ".keyvalue().key"]
# No "true": where the column is neither boolean nor integer, 18.6 turns that DEFAULT into false.
DEFAULTS = ["NULL", "1", "'1'", "2::bigint", "'[1]'::jsonb", "'\"x\"'::jsonb", "false"]
# Not for random clauses: of several mistakes, JSON_TABLE reports a DEFAULT that is too long last.
LONG_DEFAULTS = ["-2.5", "'abcde'", "'2024-01-02'"]
WRAPPERS = ["WITH WRAPPER", "WITH CONDITIONAL ARRAY WRAPPER", "WITH UNCONDITIONAL WRAPPER", "WITHOUT ARRAY WRAPPER"]


def literal(text):
    return "'" + text.replace("'", "''") + "'"


def outcome(connection, query):
    try:
        return connection.execute(query).fetchall()
    except psycopg.Error as error:
        if error.sqlstate is None:
            raise
        return error.sqlstate


def our_table(document, row_path, columns, as_list):
    arguments = f"{literal(document)}, {literal(row_path)}, {literal(columns)}, '{{\"low\": 1}}'"
    return f"SELECT t::text FROM jsonlake.json_table({arguments}) AS t({as_list})"


def native_table(document, row_path, columns):
    arguments = f"{literal(document)}::jsonb, {literal(row_path)} PASSING 1 AS low COLUMNS ({columns})"
    return f"SELECT t::text FROM JSON_TABLE({arguments}) AS t"


class Generator(random.Random):
    def document(self, depth=3):
        shape = self.random()
        if depth == 0 or shape < 0.2:
            return self.choice(SCALARS)
        if shape < 0.5:
            return "[" + ", ".join(self.document(depth - 1) for _ in range(self.randrange(4))) + "]"
        return "{" + ", ".join(f'"{key}": {self.document(depth - 1)}' for key in KEYS if self.random() < 0.8) + "}"

    def path(self, max_steps):
        steps = (
            self.choice(SIMPLE_STEPS if self.random() < 0.85 else OTHER_STEPS)
            for _ in range(self.randint(0, max_steps))
        )
        return self.choice(["", "", "", "lax ", "strict "]) + "$" + "".join(steps)

    def maybe(self, chance, *choices):
        return self.choice(choices) if self.random() < chance else ""

    def behavior(self, event, is_query):
        choices = ["NULL", "NULL", "ERROR", "DEFAULT " + self.choice(DEFAULTS)]
        if is_query or self.random() < 0.05:
            choices += ["EMPTY ARRAY", "EMPTY OBJECT"]
        return self.maybe(0.25, f"{self.choice(choices)} ON {event}")

    def column_options(self, type_name):
        path = self.maybe(0.9, "PATH " + literal(self.path(3) + self.maybe(0.02, " ? (@ == $undefined)")))
        if type_name in ("boolean", "integer", "text", "jsonb", "positive") and self.random() < 0.5:
            on_error = self.maybe(0.5, *(f"{word} ON ERROR" for word in ("TRUE", "FALSE", "UNKNOWN", "ERROR")))
            return f"EXISTS {path} {on_error}"
        form = self.maybe(0.3 if type_name in STRING_TYPES else 0.01, "FORMAT JSON")
        query = self.maybe(0.3, *WRAPPERS, "KEEP QUOTES", "OMIT QUOTES", "OMIT QUOTES ON SCALAR STRING")
        is_query = form or query or type_name in STRUCTURED_TYPES
        return f"{form} {path} {query} {self.behavior('EMPTY', is_query)} {self.behavior('ERROR', is_query)}"

    def columns(self, as_list, depth=2):
        """Appends to the AS list in JSON_TABLE's order: a level's own columns come before its nested ones."""
        entries = []
        for position in range(self.randint(0 if depth == 1 else 1, 2)):
            name = f"c{len(as_list)}"
            is_ordinality = position == 0 and self.random() < 0.3
            type_name = "integer" if is_ordinality else self.choice(TYPES)
            as_list.append(f"{name} {type_name}")
            options = "FOR ORDINALITY" if is_ordinality else f"{type_name} {self.column_options(type_name)}"
            entries.append(f"{name} {options}")
        while depth > 0 and (not entries or self.random() < 0.3):
            entries.append(f"NESTED PATH {literal(self.path(2))} COLUMNS ({self.columns(as_list, depth - 1)})")
        return ", ".join(entries)


@pytest.fixture
def compare(db, oracle):
    """Checks pairs of queries, ours and the native one, and reports the first few that differ."""
    db.execute(SETUP)
    oracle.execute(SETUP)

    def compare_all(pairs):
        results = ((ours, outcome(db, ours), outcome(oracle, native)) for ours, native in pairs)
        differences = [f"{query}\n  got {got}\n  not {expected}" for query, got, expected in results if got != expected]
        assert not differences, f"{len(differences)} differ:\n" + "\n".join(differences[:20])

    return compare_all


@pytest.mark.parametrize("seed", SEEDS)
def test_random_tables(compare, seed):
    generator = Generator(seed)

    def pairs():
        for _ in range(TABLES_PER_SEED):
            as_list = []
            row_path, columns = generator.path(2), generator.columns(as_list)
            for _ in range(DOCUMENTS_PER_TABLE):
                document = generator.document()
                yield (
                    our_table(document, row_path, columns, ", ".join(as_list)),
                    native_table(document, row_path, columns),
                )

    compare(pairs())


@pytest.mark.parametrize("seed", SEEDS)
def test_random_tables_on_a_collection(db, oracle, compare, seed):
    """Any document's error may come first, so a table that fails is compared one document at a time."""
    generator = Generator(seed)
    rows = [
        (str(n), f'{{"_id": "{n}", ' + ", ".join(f'"{key}": {generator.document(2)}' for key in KEYS) + "}")
        for n in range(DOCUMENTS_PER_COLLECTION)
    ]
    oracle.execute("CREATE TABLE docs (_id text, data jsonb)")
    db.execute("SELECT jsonlake.create_collection('docs', primary_key => false)")
    for number, row in enumerate(rows):
        for connection in (db, oracle):
            connection.execute("INSERT INTO docs (_id, data) VALUES (%s, %s)", row)
        if number == len(rows) * 3 // 4:
            db.execute("SELECT jsonlake.compact('docs')")

    pairs, scans = [], 0
    for _ in range(TABLES_PER_COLLECTION):
        as_list = []
        row_path, columns = literal(generator.path(2)), generator.columns(as_list)
        select = f"SELECT ROW(_id, {', '.join(entry.split()[0] for entry in as_list)})::text FROM docs"
        arguments = f"data, {row_path}, {literal(columns)}, '{{\"low\": 1}}'"
        ours = f"{select}, jsonlake.json_table({arguments}) AS t({', '.join(as_list)})"
        native = f"{select}, JSON_TABLE(data, {row_path} PASSING 1 AS low COLUMNS ({columns})) AS t"
        scans += "JsonlakeScan" in str(outcome(db, f"EXPLAIN {ours}"))
        filters = [""]
        if isinstance(outcome(oracle, native), str):
            filters = [f"WHERE _id = '{key}'" for key, _ in generator.sample(rows, DOCUMENTS_PER_TABLE)]
        pairs += [(f"{ours} {where} ORDER BY 1", f"{native} {where} ORDER BY 1") for where in filters]
    compare(pairs)
    assert scans > TABLES_PER_COLLECTION / 2


@pytest.mark.parametrize("compact", [False, True])
def test_oracle_types_keep_booleans_and_the_case_of_names(db, compact):
    insert(db, [{"isPaid": paid, "ispaid": "other", "Größe": 1, "A b": 2} for paid in (True, False)])
    if compact:
        db.execute("SELECT jsonlake.compact('docs')")
    rows = db.execute(
        """SELECT t.* FROM docs, jsonlake.json_table(data, '$', $$
               isPaid VARCHAR2(5), short VARCHAR2(4) PATH '$.isPaid', plain text PATH '$.isPaid',
               Größe NUMBER, "A b" NUMBER $$)
           AS t(ispaid text, short varchar, plain text, größe integer, "A b" integer) ORDER BY 1"""
    )
    assert rows.fetchall() == [("false", None, "f", 1, 2), ("true", "true", "t", 1, 2)]


def test_on_error_where_a_query_could_run_in_parallel(db):
    force_parallel = "debug_parallel_query" if db.info.server_version >= 160000 else "force_parallel_mode"
    db.execute(f"""{SETUP}; SET {force_parallel} = on;
        CREATE TABLE docs AS SELECT '{{"p": {{"a": "x"}}, "r": "missing", "l": [0], "n": "x"}}'::jsonb AS data;
        CREATE VIEW v AS SELECT t.* FROM docs, jsonlake.json_table(data, '$') AS t(p pair, r regclass, l positive[])""")
    assert db.execute("SELECT * FROM v").fetchall() == [(None, None, None)]
    assert db.execute("SELECT jsonlake.json_value(data, '$.r', NULL::regclass) FROM docs").fetchall() == [(None,)]
    usual = "SELECT n FROM docs, jsonlake.json_table(data, '$') AS t(n positive)"
    assert db.execute(usual).fetchall() == [(None,)]
    assert "Gather" in str(db.execute(f"EXPLAIN {usual}").fetchall())


@pytest.mark.parametrize("options", ["PATH '$'", "PATH '$.datetime()'", "PATH '$' KEEP QUOTES", "PATH '$' OMIT QUOTES"])
def test_every_value_in_every_type(compare, options):
    values = SCALARS + CONTAINERS
    if "datetime" not in options:  # which reads fewer of these on version 15
        values += [json.dumps(f"2024-01-02{rest}") for rest in OTHER_TIMES]
    types = [*TYPES, "bytea"]  # which has casts from integers only in 18, and so other DEFAULTs
    cases = [("[" + ", ".join(values) + "]", f"c {type_name} {options}", type_name) for type_name in types]
    for type_name, value in itertools.product(types, values):
        cases.append((f"[{value}]", f"c {type_name} {options} ERROR ON ERROR", type_name))
    compare(
        (our_table(document, "strict $[*]", column, f"c {type_name}"), native_table(document, "strict $[*]", column))
        for document, column, type_name in cases
    )


def test_every_behavior_in_every_type(compare):
    options = [f"DEFAULT {value} ON EMPTY" for value in DEFAULTS + LONG_DEFAULTS]
    options += [f"OMIT QUOTES {option}" for option in options]
    options += [
        f"KEEP QUOTES EMPTY {kind} ON EMPTY {rest}" for kind in ("", "OBJECT") for rest in ("", "ERROR ON ERROR")
    ]
    options += [f"EXISTS PATH 'strict $.a' {word} ON ERROR" for word in ("TRUE", "FALSE", "UNKNOWN", "ERROR")]
    options += ["EXISTS", "EXISTS PATH '$'", "FORMAT JSON PATH '$'", "FORMAT JSON ENCODING UTF8 PATH '$'"]
    compare(
        (our_table("{}", "$", f"c {option}", f"c {type_name}"), native_table("{}", "$", f"c {type_name} {option}"))
        for type_name, option in itertools.product(TYPES, options)
    )


@pytest.mark.parametrize("path", ["'$'", "'$[*]'", "'strict $.a'", "'$ + 1'"])
def test_json_value(compare, path):
    def pairs():
        # One row, with json and jsonb first: in 18.6, JSON_VALUE returning those gives NULL after any other NULL.
        for document in [*(literal(value) + "::jsonb" for value in SCALARS + CONTAINERS), "NULL::jsonb"]:
            types = [name for name in TYPES if name != "required"]  # NULL::required is itself an error
            ours = [f"jsonlake.json_value({document}, {path}, NULL::{name})::text" for name in types]
            native = [f"JSON_VALUE({document}, {path} RETURNING {name})::text" for name in types]
            yield (
                f"SELECT jsonlake.json_value({document}, {path}), {', '.join(ours)}",
                f"SELECT JSON_VALUE({document}, {path}), {', '.join(native)}",
            )

    compare(pairs())
