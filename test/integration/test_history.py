"""last_value_ignore_nulls and history views agree with slow, plain statements of what they mean."""

import random

import psycopg
import pytest

from loading import column

FRAMES = [
    "",
    "ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING",
    "ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING",
    "ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING",
    "ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
    "RANGE BETWEEN 9 PRECEDING AND 2 PRECEDING",
    "GROUPS BETWEEN 3 PRECEDING AND CURRENT ROW EXCLUDE CURRENT ROW",
]


@pytest.mark.parametrize("value", ["n", "repeat(n::text, n)"])
def test_last_value_in_every_frame(db, value):
    db.execute(f"""CREATE TABLE t AS
                   SELECT n, CASE WHEN hashint4(n) % 3 = 0 THEN {value} END AS v FROM generate_series(1, 400) n""")
    for frame in FRAMES:
        pairs = db.execute(
            f"""SELECT jsonlake.last_value_ignore_nulls(v) OVER w, array_agg(v) OVER w
                FROM t WINDOW w AS (PARTITION BY n % 3 ORDER BY n {frame})"""
        )
        for last, values in pairs:
            assert last == next((v for v in reversed(values or []) if v is not None), None)


SOURCES = """
    CREATE TABLE names (region text, id integer, effective_date date, name text, score numeric(5,1));
    CREATE TABLE plans (id bigint, region varchar(5), effective_date date, plan varchar(9));
    CREATE TABLE tag_rows (region text, id integer, effective_date date, tags text[]);
    CREATE VIEW tags AS SELECT * FROM tag_rows;
"""
VALUES = {"names": lambda r: [r.choice([None, "a", "b" * 3000]), r.choice([None, r.randrange(50)])]}
VALUES |= {"plans": lambda r: [r.choice([None, "free", "paid"])], "tags": lambda r: [r.choice([None, "{}", "{x,y}"])]}
ATTRIBUTES = {"names": "name, score", "plans": "plan", "tags": "tags"}

DATES = " UNION ".join(f"SELECT region, id, effective_date FROM {source}" for source in ATTRIBUTES)
IN_FORCE = " ".join(
    f"""LEFT JOIN LATERAL (SELECT {attributes}, true AS found FROM {source}
                           WHERE (region, id) = (d.region, d.id) AND effective_date <= d.day
                           ORDER BY effective_date DESC LIMIT 1) {source} ON true"""
    for source, attributes in ATTRIBUTES.items()
)
PLAIN = f"""
    SELECT d.region, d.id, d.day, lead(d.day) OVER (PARTITION BY d.region, d.id ORDER BY d.day), name, score,
           CASE WHEN plans.found THEN plan ELSE 'trial' END, CASE WHEN tags.found THEN tags ELSE '{{new}}' END
    FROM ({DATES}) d(region, id, day) {IN_FORCE}
    ORDER BY 1, 2, 3
"""


def create_history(db, name, arguments=""):
    call = f"jsonlake.create_history_view(%s, 'region, id', %s::regclass[], defaults => %s {arguments})"
    db.execute(f"SELECT {call}", (name, list(ATTRIBUTES), '{"plan": "trial", "tags": ["new"]}'))


def rows(db, view):
    return db.execute(f"SELECT * FROM {view} ORDER BY 1, 2, 3").fetchall()


@pytest.fixture
def sources(db):
    generator = random.Random(1)
    db.execute(SOURCES)
    places = [(region, key, f"2024-01-{day:02}") for region in "ab" for key in range(20) for day in range(1, 21)]
    for source, attributes in ATTRIBUTES.items():
        marks = ", ".join(["%s"] * (4 + attributes.count(",")))
        db.cursor().executemany(
            f"INSERT INTO {source} (region, id, effective_date, {attributes}) VALUES ({marks})",
            [(*place, *VALUES[source](generator)) for place in generator.sample(places, 120)],
        )


@pytest.mark.parametrize("parallel", [False, True])
def test_random_sources(db, sources, parallel):
    create_history(db, "history")
    if parallel:
        db.execute("""SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0; SET parallel_tuple_cost = 0;
                      SET parallel_leader_participation = off; SET cpu_operator_cost = 1""")
    plan = str(column(db, "EXPLAIN SELECT * FROM history ORDER BY 1, 2, 3"))
    assert ("Gather" in plan) == parallel
    assert "HashAggregate" not in plan
    assert rows(db, "history") == db.execute(PLAIN).fetchall()


@pytest.mark.parametrize("keeps_old_rows", [False, True])
def test_history_goes_on_from_an_existing_one(db, sources, keeps_old_rows):
    expected = db.execute(PLAIN).fetchall()
    create_history(db, "history")
    db.execute("""CREATE TABLE past AS SELECT * FROM history WHERE valid_from < '2024-01-10';
                  UPDATE past SET valid_to = NULL WHERE valid_to >= '2024-01-10'""")
    for source in () if keeps_old_rows else ATTRIBUTES:
        db.execute(f"DELETE FROM {source} WHERE effective_date < '2024-01-10'")
    create_history(db, "continued", ", history => 'past'")
    assert rows(db, "continued") == expected


def test_existing_history_with_wider_types_keeps_its_values(db):
    db.execute(
        """CREATE TABLE now (id integer, effective_date date, score bigint, code varchar(2), seen date);
           CREATE TABLE past (id integer, valid_from date, valid_to timestamp, score numeric, code varchar(9),
                              seen timestamp);
           INSERT INTO past VALUES (1, '2024-01-01', '2024-01-05 10:00', 1.5, 'longer', '2024-01-01 09:00');
           SELECT jsonlake.create_history_view('history', 'id', '{now}', history => 'past')"""
    )
    assert column(db, "SELECT count(*) FROM (TABLE history INTERSECT TABLE past) same") == [1]
    modifiers = "SELECT atttypmod FROM pg_attribute WHERE attrelid = 'history'::regclass AND attname = 'code'"
    assert column(db, modifiers) == [-1]


def test_types_that_cannot_be_matched(db):
    db.execute("CREATE TABLE a (id integer, effective_date date); CREATE TABLE b (id text, effective_date date)")
    with pytest.raises(psycopg.errors.DatatypeMismatch, match=r"public\.a\.id is integer, public\.b\.id is text"):
        db.execute("SELECT jsonlake.create_history_view('history', 'id', '{a,b}')")


def test_filter_on_the_key_reaches_the_sources(db, sources):
    create_history(db, "history")
    plan = column(db, "EXPLAIN SELECT * FROM history WHERE id IN (3, 4) AND region = 'a'")
    filters = [plan[number + 1] for number, line in enumerate(plan) if "Seq Scan" in line]
    assert len(filters) == len(ATTRIBUTES)
    assert all("{3,4}" in line and "'a'" in line for line in filters)


def test_estimate_follows_the_sources(db, sources):
    create_history(db, "history")
    db.execute("ANALYZE")
    [[top]] = column(db, "EXPLAIN (FORMAT json) SELECT * FROM history")
    assert top["Plan"]["Plan Rows"] == pytest.approx(len(rows(db, "history")), rel=0.5)


def test_history_survives_a_dump_and_renames(db, sources, cluster, connect):
    create_history(db, "history")
    expected = rows(db, "history")
    db.execute("ALTER TABLE names RENAME TO renamed; ALTER TABLE renamed RENAME score TO points")
    dump = cluster.folder / f"{db.info.dbname}.dump"
    cluster.run("pg_dump", "--format=custom", f"--file={dump}", db.info.dbname)
    db.execute("DROP TABLE renamed, plans, tag_rows CASCADE")
    cluster.run("pg_restore", "--schema=public", f"--dbname={db.info.dbname}", dump)
    assert rows(connect(), "history") == expected


def test_ordinary_role_and_a_source_in_a_collection(db, connect):
    role = f"historian_{db.info.dbname}"
    db.execute(f"CREATE ROLE {role} LOGIN; GRANT CREATE ON SCHEMA public TO {role}")
    user = connect(user=role)
    user.execute(
        """SELECT jsonlake.create_collection('docs', '$.day');
           INSERT INTO docs (data) SELECT jsonb_build_object('day', date '2024-01-01' + n / 1000, 'k', n % 1000, 'v', n)
           FROM generate_series(0, 2999) n;
           SELECT jsonlake.create_views('docs', 'changes');
           SELECT jsonlake.create_history_view('history', 'k', '{changes}', 'day', 'v');
           SET jsonlake.column_scan = require"""
    )
    found = user.execute("SELECT v, valid_to - valid_from FROM history WHERE k = 7 ORDER BY valid_from")
    assert found.fetchall() == [(7, 1), (1007, 1), (2007, None)]
    assert column(user, "SELECT count(*) FROM history") == [3000]
