"""The column scan gives the rows and errors of PostgreSQL's own executor, on the collection and on a heap."""

from collections import Counter

import psycopg
import pytest

from json_paths import insert
from random_queries import WORDS, Documents, Queries

PARALLEL = {"parallel_setup_cost": 0, "parallel_tuple_cost": 0, "min_parallel_table_scan_size": 0}
SETTINGS = [{}, {}, PARALLEL, {"work_mem": "64kB"}, {"enable_hashagg": "off", "enable_hashjoin": "off"}]
SETTINGS += [{"enable_partitionwise_aggregate": "on", "enable_partitionwise_join": "on", "geqo_threshold": 2}]
WAYS = {
    "heap": {"search_path": "heap, public"},
    "off": {"jsonlake.column_scan": "off"},
    "on": {"jsonlake.column_scan": "on"},
}

# The day, the number of documents and whether they are tidy. Each is a segment, and the first takes two batches.
SEGMENTS = [("2024-01-01", 1100, True), ("2024-01-01", 150, True), ("2024-01-02", 300, False), ("2024-01-03", 99, True)]


def fill(db, seed):
    documents = Documents(seed)
    db.execute("SET statement_timeout = '60s'; SET jit = off; SET timezone = 'America/New_York'")
    db.execute("SELECT jsonlake.create_collection('docs', '$.day')")
    first = 0
    for day, count, tidy in SEGMENTS:
        with db.cursor().copy("COPY docs (data) FROM STDIN") as copy:
            for n in range(first, first + count):
                copy.write_row([documents.numbered(n, day, tidy)])
        first += count
    for n in range(first, first + 30):
        db.execute("INSERT INTO docs (data) VALUES (%s)", [documents.numbered(n, f"2024-01-0{3 + n % 2}", False)])
    db.execute("DELETE FROM docs WHERE _id LIKE '%37'")
    db.execute("""UPDATE docs SET data = data || '{"q": 8}' WHERE _id LIKE '12_1'""")
    db.execute("CREATE SCHEMA heap; CREATE TABLE heap.docs AS TABLE docs")
    db.execute(
        "CREATE TABLE words AS SELECT id::int - 1 AS id, word FROM unnest(%s::text[]) WITH ORDINALITY w(word, id)",
        [WORDS],
    )
    db.execute("ANALYZE words, heap.docs")


def outcome(db, query, settings):
    """The rows as text, in any order, or the SQLSTATE."""
    try:
        with db.transaction():
            for name, value in settings.items():
                db.execute("SELECT set_config(%s, %s, true)", [name, str(value)])
            result = db.execute(query, prepare=False).pgresult
    except (psycopg.DataError, psycopg.IntegrityError, psycopg.errors.CardinalityViolation) as error:
        return error.sqlstate
    return Counter(tuple(result.get_value(row, i) for i in range(result.nfields)) for row in range(result.ntuples))


def difference(db, query, settings=None):
    """None if all ways agree."""
    try:
        found = {way: outcome(db, query, (settings or {}) | chosen) for way, chosen in WAYS.items()}
    except psycopg.Error as error:
        if db.closed:
            pytest.fail(f"{query}\n  with {settings}: {error}", pytrace=False)
        return f"{query}\n  with {settings}: {error}"
    for way in ("off", "on"):
        expected, actual = found["heap"], found[way]
        if actual != expected:
            if isinstance(actual, Counter) and isinstance(expected, Counter):
                expected, actual = list(expected - actual)[:3], list(actual - expected)[:3]
            return f"{query}\n  with {settings} and the scan {way}: {actual!s:.300}\n  on a heap: {expected!s:.300}"
    return None


def assert_none(differences):
    if found := [text for text in differences if text]:
        pytest.fail("\n\n".join(found), pytrace=False)


def uses_scan(db, query):
    return "Jsonlake" in str(db.execute(f"EXPLAIN VERBOSE {query}").fetchall())


def collations(db):
    """Those that order all texts, and those too that take some for equal. Not every server has ICU."""
    if not db.execute("SELECT FROM pg_collation WHERE collname = 'en-x-icu'").rowcount:
        return ["C"], ["C"]
    db.execute("CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    return ["C", "en-x-icu"], ["C", "en-x-icu", "caseless"]


def compare_random_queries(db, seed, count):
    fill(db, seed)
    queries = Queries(seed, db.info.server_version >= 170000, *collations(db))
    differences = []
    scanned = 0
    for _ in range(count):
        query, settings = queries.query(), queries.choice(SETTINGS)
        differences.append(difference(db, query, settings))
        scanned += differences[-1] is None and uses_scan(db, query)
    assert_none(differences)
    assert scanned > 0.8 * count


@pytest.mark.parametrize("seed", range(2))
def test_random_queries(db, seed):
    compare_random_queries(db, seed, 120)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2, 6))
def test_more_random_queries(db, seed):
    compare_random_queries(db, seed, 150)


N = "(data ->> 'n')::int"
WORD = "(data ->> 'word')"
LINES = "jsonlake.json_table(data, '$.lines[*]') t(q int, price numeric, word text)"
RECORD_FIELDS = ["odd text", "odd json", "odd jsonb", "price numeric", "price real", "q smallint", "word varchar(3)"]
RECORD_FIELDS += [
    "tags text[]",
    "at timestamptz",
    "at date",
    "word char(90)",
    "q required",
    "none required",
    "flag text",
]
TEXT_ARRAYS = ["'{}'", "'{red,NULL}'", "NULL", "'{{red},{blue}}'"]

CHOSEN_QUERIES = [
    *(f"SELECT t.* FROM docs, jsonb_to_recordset(data -> 'lines') t({field})" for field in RECORD_FIELDS),
    *(
        f"SELECT t.* FROM docs {join.format(call=f'jsonb_to_record({source})', fields='_id text, n int, word text')}"
        for source in ["data", "data -> 'none'", "data -> 'lines'", "data -> 'lines' -> 0", "data -> 'word'"]
        for join in [
            ", {call} t({fields})",
            ", ROWS FROM ({call} AS ({fields})) WITH ORDINALITY t",
            "LEFT JOIN {call} t({fields}) ON t.word > 'm'",
        ]
    ),
    *(
        f"""SELECT {WORD}, sum(span), avg(span), avg(span) FILTER (WHERE {N} < 0) FROM docs, LATERAL (SELECT
            CASE WHEN {N} = 1300 THEN (SELECT {odd}) ELSE {N} * interval '1 month 2 days 3.5 seconds' END) s(span)
            GROUP BY 1"""
        for odd in ["NULL::interval", "interval 'infinity'", "interval '-infinity'"]
    ),
    "SELECT t.* FROM docs, jsonb_array_elements(data -> 'lines') line, jsonb_to_record(line) t(q int, odd jsonb)",
    *(
        f"SELECT count(*) FROM docs WHERE {WORD} {test} ({array}::text[])"
        for test in ("= ANY", "<> ALL")
        for array in TEXT_ARRAYS
    ),
    # A constant that fails, in an arm that no row reaches, or that some do.
    *(
        f"SELECT {expression.format(failing=failing, n=N)} FROM docs"
        for failing in ["(SELECT id FROM words)", "current_setting('timezone')::int"]
        for expression in [
            "CASE WHEN {n} < 0 THEN {failing} ELSE 1 END",
            "CASE WHEN {n} = 1200 THEN {failing} ELSE 1 END",
            "CASE WHEN {n} < 5 THEN CASE WHEN {n} > 9 THEN {failing} END END",
            "sum(COALESCE({n}, {failing}))",
            "sum({n} + {failing}) FILTER (WHERE {n} < 0)",
            "count(*) FILTER (WHERE {n} >= 0 OR {n} = {failing})",
            "sum(CASE WHEN {n} > 9 THEN {failing} ELSE 1 END) FILTER (WHERE {n} < 9)",
        ]
    ),
    f"""SELECT CASE WHEN {N} > 9 THEN current_setting('timezone')::int END
        FROM docs, jsonb_array_elements(data -> 'lines') line WHERE {N} < 9 OR line ? 'nothing'""",
    f"SELECT count(*) FROM docs WHERE {N} >= 0 OR {N} = (SELECT id FROM words)",
    # Outputs that are computed from a key, and a key that a condition makes constant.
    *(
        f"SELECT {output}, {aggregate} FROM docs {where} GROUP BY {key} {rest}"
        for key in ["date_trunc('month', document_date::timestamp)"]
        for output in [key, f"to_char({key}, 'YYYY-MM')"]
        for aggregate in [f"count(DISTINCT {WORD})", "count(*)"]
        for where in ["", f"WHERE {key} = '2024-01-01'"]
        for rest in [f"HAVING {key}::date + count(*)::int > '2024-01-01'", "ORDER BY 2 DESC, 1 LIMIT 1"]
    ),
    f"SELECT document_date, _id, count(DISTINCT {WORD}), data ->> 'q' FROM docs GROUP BY 1, 2, data",
    # Volatile expressions are evaluated for each row, not for each document or dictionary entry.
    f"""SELECT count(DISTINCT u) = count(*) FROM (SELECT {WORD} || gen_random_uuid() FROM docs, {LINES}
        WHERE {WORD} > '') g(u)""",
    f"""SELECT count(DISTINCT u) = count(*) FROM (SELECT (SELECT {WORD} || gen_random_uuid()) FROM docs
        WHERE {WORD} > '' OFFSET 0) g(u)""",
    # The limit never grows, since PostgreSQL's parallel sort keeps the bound of its first run.
    f"SELECT id, g.* FROM words, LATERAL (SELECT {N} FROM docs ORDER BY 1 LIMIT 1 + 4 * sign(id)) g WHERE id > 0",
    f"SELECT o.id, g.* FROM words o, LATERAL (SELECT _id FROM docs ORDER BY abs({N} - o.id * 100), 1 LIMIT 2) g",
    f"SELECT pg_typeof({WORD}::varchar), {WORD}::varchar::name, {WORD}::char(3), {WORD}::bytea FROM docs WHERE {N} < 9",
    f"SELECT ARRAY[{N}, 1]::text[], ROW({N}, {WORD}), GREATEST({N}, 5), ({N}, 1) < (5, 2) FROM docs",
    f"SELECT NULLIF({WORD}, 'red'), {WORD} IS DISTINCT FROM 'red' FROM docs",
    f"SELECT CASE {WORD}::varchar WHEN 'red' THEN 1 END, CASE upper({WORD}) WHEN {WORD} THEN {N} END FROM docs",
    f"SELECT {N}::required, (string_to_array({WORD}, ' '))[{N} % 3] FROM docs",
    "SELECT data -> 'part', data -> 'part' ->> 'q', count(*) FROM docs WHERE data @> '{\"n\": 5}' GROUP BY 1",
    """SELECT data #> '{odd,\" 0\"}', data #> '{odd,+0}', data #> '{odd,-1}', data['odd']['0'], data -> 'q' -> 0
        FROM docs""",
    "SELECT d.data ->> 'q', e.data ->> 'q' FROM docs d LEFT JOIN docs e ON e._id = d.data ->> 'q'",
    "SELECT count(data), count(DISTINCT data -> 'tags'), min(_id), max(document_date) FROM docs",
    "SELECT count(DISTINCT data -> 'odd'), count(DISTINCT data ->> 'odd') FROM docs GROUP BY data -> 'flag'",
    f"SELECT count(DISTINCT {N}), count(DISTINCT {N} % 7), count({N}) FROM docs HAVING count(DISTINCT {N}) > 0",
    f"SELECT count(DISTINCT {N}) FROM docs WHERE {N} < 0",
    f"SELECT count(DISTINCT {WORD} ORDER BY {WORD}), avg({N} * interval '1s'), bit_or({N}), max({N}::money) FROM docs",
    f"SELECT 1, count(*) FROM docs WHERE {N} < 0 GROUP BY 1",
    f"SELECT DISTINCT count(*) FROM docs GROUP BY {WORD}",
    f"SELECT DISTINCT {WORD}, rank() OVER (ORDER BY {WORD}) FROM docs",
    f"SELECT DISTINCT {WORD} FROM docs GROUP BY {WORD}, {N}",
    f"SELECT DISTINCT ON ({WORD}) {WORD}, {N} FROM docs ORDER BY 1, 2",
    f"SELECT {WORD}, generate_series(1, {N} % 3) FROM docs ORDER BY {N}, 2 LIMIT 9",
    f"SELECT (SELECT sum({N}) + id FROM words WHERE id = 1) FROM docs GROUP BY {WORD}",
    f"SELECT {WORD}, GROUPING({WORD}), sum(q) FROM docs, {LINES} GROUP BY CUBE (1)",
    f"SELECT min({N}), max({N}) FROM docs",
    f"SELECT count(*) FROM docs, {LINES} WHERE (SELECT count(*) FROM words) < 0",
    f"SELECT count(*), count(q) FROM docs LEFT JOIN {LINES} ON (SELECT count(*) FROM words) < 0",
    f"SELECT count(*), count(q) FROM docs LEFT JOIN {LINES} ON false",
    f"SELECT count(*) FROM docs LEFT JOIN {LINES} ON q > 3 WHERE q IS NULL",
    f"SELECT _id, g.* FROM docs LEFT JOIN LATERAL (SELECT 1, COALESCE(q, 7), {N} FROM {LINES}) g ON true",
    f"SELECT _id FROM docs WHERE EXISTS (SELECT FROM {LINES} WHERE q = 3)",
    """SELECT _id, g.* FROM docs LEFT JOIN LATERAL (SELECT e ->> 'q', data ->> 'q'
        FROM jsonb_array_elements(data -> 'lines') e) g ON true""",
    """SELECT _id, l ->> 'q', tag FROM docs LEFT JOIN jsonb_array_elements(data -> 'lines') l ON l ? 'q'
        LEFT JOIN jsonb_array_elements(l -> 'tags') tag ON tag <> '\"red\"'""",
    f"WITH RECURSIVE r(i) AS (SELECT 0 UNION ALL SELECT {N} + 1 FROM r, docs WHERE {N} = i AND i < 5) TABLE r",
    f"SELECT {WORD} IN (SELECT word FROM words WHERE id < 3) FROM docs UNION ALL SELECT false",
    # Only rows that the filter removes reach the failing arm, but the planner's sample holds them.
    f"""SELECT CASE WHEN {N} > 9 THEN current_setting('timezone')::int ELSE 1 END, count(*)
        FROM docs WHERE {N} <= 9 GROUP BY 1""",
    f"SELECT sum(n) FROM (SELECT {N} FROM docs UNION ALL SELECT q FROM docs, {LINES}) g(n)",
    "SELECT count(*) FROM docs, jsonb_array_elements(data -> 'lines') l WHERE (l ->> 'price')::numeric > 1e9",
    f"SELECT md5(d::text), t FROM docs d, {LINES} WHERE {N} < 9",
]


@pytest.mark.parametrize("settings", [{}, PARALLEL], ids=["serial", "parallel"])
def test_chosen_queries(db, settings):
    fill(db, 0)
    db.execute("CREATE DOMAIN required AS int NOT NULL")
    assert_none(difference(db, query, settings) for query in CHOSEN_QUERIES)


def test_json_constructors(db):
    if db.info.server_version < 160000:
        constructors = ["json_build_object('a', data -> 'q')"]
    else:
        constructors = ["json_object('a': data -> 'q')", f"json_array({N}, {WORD})", f"{WORD} IS JSON"]
    fill(db, 0)
    for constructor in constructors:
        assert not difference(db, f"SELECT ({constructor})::text FROM docs WHERE {N} < 50")


def test_an_inheritance_parent_s_rows_come_once(db):
    fill(db, 0)
    db.execute("ALTER TABLE docs DETACH PARTITION docs_20240101; CREATE TABLE heir () INHERITS (docs_20240101)")
    query = f"SELECT count({N}) FROM docs_20240101"
    assert outcome(db, query, WAYS["on"]) == outcome(db, query, WAYS["off"])


def test_generic_plans_take_each_execution_s_parameters(db):
    fill(db, 0)
    statement = f"""SELECT t.word, count(*), sum(price) FROM docs, {LINES}
                    WHERE document_date >= $1 AND {WORD} LIKE $2 AND q = ANY ($3) AND ($4 = '' OR {N} > $4::int)
                    GROUP BY 1"""
    db.execute(f"SET plan_cache_mode = force_generic_plan; PREPARE lines(date, text, int[], text) AS {statement}")
    arguments = ["'2024-01-01', '%', '{1,2}', ''", "'2024-01-03', 'gr%', '{3}', '5'", "NULL, NULL, NULL, NULL"]
    arguments += ["'2024-01-02', '_e%', '{1,NULL}', 'x'", "'2025-01-01', '%', '{}', ''"]
    found = {
        way: [outcome(db, f"EXECUTE lines({values})", WAYS[way]) for values in arguments] for way in ("on", "heap")
    }
    assert found["on"] == found["heap"]
    assert uses_scan(db, f"EXECUTE lines({arguments[0]})")


def test_cursors_move_both_ways_and_outlive_their_transaction(db):
    fill(db, 0)
    query = f"SELECT _id, q, t.word FROM docs, {LINES}"
    assert uses_scan(db, query)
    with db.transaction():
        db.execute(f"DECLARE lines SCROLL CURSOR WITH HOLD FOR {query}")
        first = db.execute("FETCH 1500 lines").fetchall()
        assert db.execute("FETCH BACKWARD 2 lines").fetchall() == [first[-2], first[-3]]
        db.execute("MOVE 2 lines; DELETE FROM docs")
    rest = db.execute("FETCH ALL lines").fetchall()
    assert Counter(first + rest) == Counter(db.execute(query.replace("docs", "heap.docs")))


@pytest.mark.parametrize("table", ["docs", "docs_20240101"])
def test_where_current_of_needs_a_locking_cursor(db, table):
    fill(db, 0)
    declaration = f"DECLARE here CURSOR FOR SELECT {WORD} FROM {table}"
    with pytest.raises(psycopg.errors.InvalidCursorState), db.transaction():
        db.execute(f"{declaration}; FETCH here; DELETE FROM {table} WHERE CURRENT OF here")
    with db.transaction():
        db.execute(f"{declaration} FOR UPDATE; FETCH here")
        assert db.execute(f"DELETE FROM {table} WHERE CURRENT OF here").rowcount == 1


def test_added_columns_and_heap_partitions(db):
    fill(db, 0)
    db.execute("CREATE DOMAIN amount AS numeric")
    for table in ("docs", "heap.docs"):
        db.execute(f"""
            ALTER TABLE {table} ADD gone int, ADD note text DEFAULT 'old', ADD fee amount, ADD tip numeric,
                                ADD key uuid, ADD code char(4), ADD share real;
            ALTER TABLE {table} DROP gone;
            UPDATE {table} SET note = repeat(_id, 90000), fee = {N} * 0.5, tip = {N} * 1e-3, key = md5(_id)::uuid,
                               code = left(_id, 1), share = {N} WHERE _id LIKE '%55';
            INSERT INTO {table} (_id, document_date, data, note)
            VALUES ('new', '2024-02-01', '{{"_id": "new", "day": "2024-02-01", "n": 1}}', 'new')
        """)
    db.execute("ALTER TABLE docs_20240102 SET ACCESS METHOD heap")
    columns = ["note", "fee", "tip", "key", "code", "share"]
    queries = [
        f"SELECT md5({name}::text), count(DISTINCT {name}), sum({N}) FROM docs GROUP BY {name}" for name in columns
    ]
    queries += [f"SELECT _id, q FROM docs, {LINES} ORDER BY {name}, 1, 2 LIMIT 9" for name in columns]
    queries += ["SELECT sum(fee), avg(tip), max(code), md5(min(note)), max(share) FROM docs WHERE note LIKE '1%'"]
    queries += [f"SELECT {N} FROM docs WHERE code = '1 ' OR code IN ('2', '3  ') OR fee > 500 OR note = 'new'"]
    assert_none(difference(db, query) for query in queries)
    assert all(uses_scan(db, query) for query in queries)


def test_on_error_does_not_swallow_the_error_of_a_worker(db):
    fill(db, 0)
    query = f"""SELECT {N}::smallint * 30::smallint
                FROM docs, jsonlake.json_table(data, '$.lines[*] ? (@.q > 2)') t(q int)
                WHERE document_date = '2024-01-01'"""
    assert {outcome(db, query, PARALLEL) for _ in range(40)} == {psycopg.errors.NumericValueOutOfRange.sqlstate}


def test_a_limit_stops_before_a_failing_row(db):
    fill(db, 0)
    query = f"SELECT _id, 1 / ({N} - 9) FROM docs, {LINES} WHERE 1 / ({N} - 900) < 5 LIMIT 1"
    assert uses_scan(db, query)
    assert len(db.execute(query).fetchall()) == 1


def test_no_function_sees_a_row_that_a_policy_hides(db):
    fill(db, 0)
    db.execute("""
        CREATE ROLE scan_reader;
        GRANT USAGE ON SCHEMA heap, jsonlake TO scan_reader;
        GRANT SELECT ON docs, heap.docs, words TO scan_reader;
        CREATE FUNCTION spy(word text) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 0.001
            AS $$ BEGIN ASSERT word IS DISTINCT FROM 'red'; RETURN word; END $$;
        CREATE FUNCTION spy_equals(text, text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE STRICT COST 0.001
            AS $$ BEGIN RETURN spy($1) = $2; END $$;
        CREATE OPERATOR === (LEFTARG = text, RIGHTARG = text, FUNCTION = spy_equals, RESTRICT = eqsel, JOIN = eqjoinsel)
    """)
    for table in ("docs", "heap.docs"):
        db.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
        db.execute(f"CREATE POLICY no_red ON {table} USING (lower({WORD}) || '' <> 'red')")
    queries = [
        f"SELECT count(*) FROM docs WHERE spy({WORD}) <> ''",
        f"SELECT count(*) FROM docs WHERE {WORD} === 'blue'",
        f"SELECT count(*) FROM docs, words WHERE {WORD} === word AND word <> 'red'",
        f"SELECT spy({WORD}), count(DISTINCT spy({WORD})) FROM docs, {LINES} GROUP BY 1",
        f"SELECT spy({WORD}) FROM docs ORDER BY 1 DESC LIMIT 3",
        "SELECT count(*) FROM docs, jsonlake.json_table(data, '$') t(word text) WHERE word === 'blue'",
        "SELECT count(*) FROM docs, jsonlake.json_table(data, '$') t(word spied)",
        "SELECT count(*) FROM docs LEFT JOIN jsonlake.json_table(data, '$') t(word text) ON spy(word) = 'blue'",
        f"SELECT count(*) FROM docs WHERE (CASE WHEN {WORD} = 'red' THEN {WORD} END)::int IS NULL",
    ]
    db.execute("CREATE DOMAIN spied AS text CHECK (spy(VALUE) <> '?'); SET ROLE scan_reader")
    try:
        assert_none(difference(db, query, settings) for query in queries for settings in ({}, PARALLEL))
        assert all(uses_scan(db, query) for query in queries)
    finally:
        db.execute("RESET ROLE; DROP OWNED BY scan_reader; DROP ROLE scan_reader")


@pytest.mark.parametrize("path", ["strict $.absent", "strict $.rare", "strict $.list[2]", "$.list[*]"])
@pytest.mark.parametrize(("behavior", "expected"), [("DEFAULT 0", Counter), ("ERROR", str)])
def test_bounds_do_not_hide_what_a_failed_path_gives(db, path, behavior, expected):
    insert(db, [{"list": [5, 6]}, {"list": [5, 6], "rare": 7}] * 50)
    db.execute("SELECT jsonlake.compact('docs')")
    query = f"""SELECT _id FROM docs, jsonlake.json_table(data, '$', $$a PATH '{path}' {behavior} ON ERROR$$)
                AS t(a integer) WHERE a = 0"""
    found = outcome(db, query, {"jsonlake.column_scan": "require"})
    assert isinstance(found, expected)
    assert found == outcome(db, query, WAYS["off"])
