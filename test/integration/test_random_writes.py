"""A seeded mix of writes and maintenance keeps a collection equal to a heap table, and its views fresh."""

import json
import random

import pytest

MODEL = """
    CREATE INDEX ON c ((data ->> 'kind'));
    CREATE TABLE twin (data jsonb);
    CREATE VIEW heads AS SELECT _id, document_date, data ->> 'kind' AS kind, data -> 'extra' AS extra FROM c;
    CREATE VIEW lines AS SELECT _id, document_date, t.*
        FROM c, jsonlake.json_table(data, '$.lines[*]') AS t(price numeric) WHERE data ->> 'kind' <> 'c';
    SELECT jsonlake.materialize(view::regclass, view || '_on_' || mode, 'on ' || mode)
    FROM unnest(ARRAY['heads', 'lines']) view, unnest(ARRAY['statement', 'commit', 'demand']) mode"""
VIEWS = ["heads", "lines"]
DOCUMENTS = (
    "SELECT _id, document_date::text, data::text FROM c",
    "SELECT data ->> '_id', data ->> 'day', data::text FROM twin",
)
KEYS = {"c": "document_date, _id", "twin": "(data -> '_id'), (data -> 'day')"}
DAYS = [f"2024-0{month}-0{day}" for month, day in [(1, 1), (1, 2), (1, 3), (2, 1), (2, 2)]]


class Mix:
    def __init__(self, db, folder, seed, primary_key, partition_by):
        self.db = db
        self.primary_key = primary_key
        self.partition_by = partition_by
        self.depth = 0
        self.folder = folder
        self.random = random.Random(seed)
        self.last_id = 0

    def create(self):
        self.db.execute(
            "SELECT jsonlake.create_collection('c', '$.day', %s, %s)", [self.primary_key, self.partition_by]
        )
        self.db.execute(MODEL)
        if self.primary_key:
            self.db.execute(f"CREATE UNIQUE INDEX ON twin ({KEYS['twin']})")

    def document(self, number):
        choose = self.random.choice
        lines = [{"price": choose([1, 2.5, "3", "n/a", None])} for _ in range(choose([0, 1, 3]))]
        extra = choose([None, True, [[]], {f"key{number}": 1}, self.random.randbytes(choose([1, 1, 1, 3000])).hex()])
        return {"_id": number, "day": DAYS[number % len(DAYS)], "kind": choose("abc"), "lines": lines, "extra": extra}

    def new_documents(self):
        first = self.last_id + 1
        self.last_id += self.random.choice([1, 3, 70])
        numbers = range(first, self.last_id + 1)
        # Without a key, few ids stand for many documents.
        return [self.document(number if self.primary_key else number % 23) for number in numbers]

    def some_rows(self):
        divisor = self.random.choice([2, 7, 31])
        return f"mod(abs(hashtext(data::text)), {divisor}) = {self.random.randrange(divisor)}"

    def on_both(self, statement, *parameters):
        counts = {
            self.db.execute(statement.format(table=table, key=key), parameters).rowcount for table, key in KEYS.items()
        }
        assert len(counts) == 1, statement

    def copy_to(self, table, documents):
        with self.db.cursor().copy(f"COPY {table} (data) FROM stdin") as copy:
            for document in documents:
                copy.write_row([json.dumps(document)])

    def insert(self):
        documents = [json.dumps(document) for document in self.new_documents()]
        self.on_both("INSERT INTO {table} (data) SELECT unnest(%s::jsonb[])", documents)

    def copy(self):
        documents = self.new_documents()
        for table in KEYS:
            self.copy_to(table, documents)

    def load(self, replace=False):
        documents = self.new_documents()
        replaced_day = documents[0]["day"] if replace else None
        if replace:
            documents = [document for document in documents if document["day"] == replaced_day]
            self.db.execute("DELETE FROM twin WHERE data ->> 'day' = %s", [replaced_day])
        file = self.folder / f"{self.last_id}.json"
        file.write_text("\n".join(map(json.dumps, documents)))
        file.chmod(0o644)
        self.db.execute(
            "SELECT jsonlake.load('c', %s, source_date => %s, replace => %s, force => %s)",
            [str(file), replaced_day, replace, replace],
        )
        self.copy_to("twin", documents)

    def replace_day(self):
        self.load(replace=True)

    def upsert(self):
        if not self.primary_key:
            return self.insert()
        numbers = self.random.sample(range(self.last_id + 1), min(self.last_id, self.random.choice([2, 60])))
        return self.on_both(
            """INSERT INTO {table} AS t (data) SELECT unnest(%s::jsonb[])
               ON CONFLICT ({key}) DO UPDATE SET data = excluded.data || jsonb_build_object('was', t.data -> 'kind')""",
            [json.dumps(self.document(number)) for number in numbers],
        )

    def merge(self):
        """It adds a document, and deletes, changes or moves some others."""
        self.last_id += 1
        self.on_both(
            f"""MERGE INTO {{table}} USING (VALUES (true), (false)) s(is_old) ON is_old AND {self.some_rows()}
                WHEN MATCHED AND data ->> 'kind' = 'a' THEN DELETE
                WHEN MATCHED AND data -> '_id' > '0' THEN UPDATE SET data = data || {self.new_key()}
                WHEN MATCHED THEN UPDATE SET data = data - 'lines'
                WHEN NOT MATCHED AND NOT is_old THEN INSERT (data) VALUES (%s)""",
            json.dumps(self.document(self.last_id)),
        )

    def update(self):
        change = json.dumps({"kind": self.random.choice("xyz"), "lines": [{"price": self.last_id}]})
        self.on_both(f"UPDATE {{table}} SET data = data || %s::jsonb WHERE {self.some_rows()}", change)

    def new_key(self):
        """For documents whose ids are positive. The new ones are negative, and clash with no others."""
        day = self.random.choice(DAYS)
        return f"jsonb_build_object('day', '{day}', '_id', -(data -> '_id')::integer - {self.last_id} * 100000)"

    def move(self):
        self.last_id += 1
        self.on_both(
            f"UPDATE {{table}} SET data = data || {self.new_key()} WHERE {self.some_rows()} AND data -> '_id' > '0'"
        )

    def delete(self):
        self.on_both(f"DELETE FROM {{table}} WHERE {self.some_rows()}")

    def change_partition(self):
        partitions = self.db.execute(
            """SELECT partition::text, day, pg_get_expr(relpartbound, partition)
               FROM jsonlake.partitions JOIN pg_class ON pg_class.oid = partition ORDER BY day"""
        ).fetchall()
        if not partitions:
            return
        partition, day, bounds = self.random.choice(partitions)
        rows = self.some_rows()
        delete = f"DELETE FROM {partition} WHERE {rows}"
        detach = f"ALTER TABLE c DETACH PARTITION {partition}"
        attach = f"ALTER TABLE c ATTACH PARTITION {partition} {bounds}"
        statements, gone = self.random.choice(
            [
                (f"TRUNCATE {partition}", "true"),
                (f"DROP TABLE {partition}", "true"),
                (f"{detach}; DROP TABLE {partition}", "true"),
                (delete, rows),
                (f"{detach}; {delete}; {attach}", rows),
            ]
        )
        self.db.execute(statements)
        self.db.execute(
            f"DELETE FROM twin WHERE date_trunc(%s, (data ->> 'day')::timestamp) = %s AND {gone}",
            [self.partition_by, day],
        )

    def refresh(self):
        mode = self.random.choice(["statement", "commit", "demand", "demand", "demand"])
        view = self.random.choice(VIEWS)
        self.db.execute("SELECT jsonlake.refresh(%s, %s)", [f"{view}_on_{mode}", self.random.random() < 0.2])
        self.assert_equal(f"TABLE {view}", f"TABLE {view}_on_{mode}", "refresh")

    def compact(self):
        self.db.execute("SELECT jsonlake.compact('c')")

    def transaction(self):
        """A savepoint, when inside another."""
        self.depth += 1
        with self.db.transaction(force_rollback=self.random.random() < 0.4):
            for _ in range(3):
                self.step()
        self.depth -= 1

    def assert_equal(self, a, b, cause):
        difference = self.db.execute(f"({a} EXCEPT ALL {b}) UNION ALL ({b} EXCEPT ALL {a})").fetchall()
        assert difference == [], f"{b} after {cause}"

    def step(self):
        writes = [self.insert, self.copy, self.load, self.upsert, self.merge, self.update, self.move, self.delete]
        others = [
            self.compact,
            self.replace_day,
            *[self.change_partition] * 2,
            *[self.refresh] * 5,
            *[self.transaction] * 3,
        ]
        action = self.random.choice([*writes, *writes, *others])
        action()
        self.assert_equal(*DOCUMENTS, action.__name__)
        for view in VIEWS:
            for mode in ["statement"] if self.depth > 0 else ["statement", "commit"]:
                self.assert_equal(f"TABLE {view}", f"TABLE {view}_on_{mode}", action.__name__)


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(4, 16))])
def test_random_writes_match_heap(db, folder, seed):
    db.execute("SET jit = off")
    mix = Mix(db, folder, seed, primary_key=seed % 2 == 0, partition_by="month" if seed % 3 == 2 else "day")
    mix.create()
    for _ in range(6):
        for _ in range(10):
            mix.step()
        assert db.execute("SELECT * FROM jsonlake.verify('c')").fetchall() == []
        command = mix.random.choice(["VACUUM (INDEX_CLEANUP)", "VACUUM (FREEZE, ANALYZE)", "VACUUM FULL"])
        db.execute(f"{command} c, heads_on_statement, lines_on_commit, lines_on_demand")
    db.execute("SELECT jsonlake.refresh(name) FROM jsonlake.materialized_views")
    assert db.execute("SELECT name FROM jsonlake.materialized_views WHERE stale").fetchall() == []
    assert db.execute("SELECT * FROM jsonlake.verify('c')").fetchall() == []
