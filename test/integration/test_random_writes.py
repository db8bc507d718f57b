"""A seeded mix of writes and maintenance keeps a collection equal to a heap table, and its views fresh."""

import json
import random

import pytest

MODEL = """
    SELECT jsonlake.create_collection('c', '$.day');
    CREATE INDEX ON c ((data ->> 'kind'));
    CREATE TABLE twin (data jsonb);
    CREATE UNIQUE INDEX ON twin ((data -> '_id'), (data -> 'day'));
    CREATE VIEW heads AS SELECT _id, document_date, data ->> 'kind' AS kind, data -> 'extra' AS extra FROM c;
    CREATE VIEW lines AS SELECT _id, document_date, t.*
        FROM c, jsonlake.json_table(data, '$.lines[*]', 'n FOR ORDINALITY') AS t(n integer, price numeric);
    SELECT jsonlake.materialize('heads', 'stored_heads'), jsonlake.materialize('lines', 'stored_lines')"""
EQUAL_QUERIES = [
    (
        "SELECT _id, document_date::text, data::text FROM c",
        "SELECT data ->> '_id', data ->> 'day', data::text FROM twin",
    ),
    ("TABLE heads", "TABLE stored_heads"),
    ("TABLE lines", "TABLE stored_lines"),
]
KEYS = {"c": "document_date, _id", "twin": "(data -> '_id'), (data -> 'day')"}
DAYS = [f"2024-01-0{day}" for day in range(1, 6)]


class Mix:
    def __init__(self, db, folder, seed):
        self.db = db
        self.folder = folder
        self.random = random.Random(seed)
        self.last_id = 0

    def document(self, number):
        choose = self.random.choice
        lines = [{"price": choose([1, 2.5, "3", "n/a", None])} for _ in range(choose([0, 1, 3]))]
        extra = choose([None, True, [[]], {f"key{number}": 1}, self.random.randbytes(choose([1, 1, 1, 3000])).hex()])
        return {"_id": number, "day": DAYS[number % len(DAYS)], "kind": choose("abc"), "lines": lines, "extra": extra}

    def new_documents(self):
        first = self.last_id + 1
        self.last_id += self.random.choice([1, 3, 70])
        return [self.document(number) for number in range(first, self.last_id + 1)]

    def some_rows(self):
        divisor = self.random.choice([2, 7, 31])
        return f"mod((data -> '_id')::integer, {divisor}) = {self.random.randrange(divisor)}"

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

    def load(self):
        documents = self.new_documents()
        file = self.folder / f"{self.last_id}.json"
        file.write_text("\n".join(map(json.dumps, documents)))
        file.chmod(0o644)
        self.db.execute("SELECT jsonlake.load('c', %s)", [str(file)])
        self.copy_to("twin", documents)

    def upsert(self):
        numbers = self.random.sample(range(self.last_id + 1), min(self.last_id, self.random.choice([2, 60])))
        self.on_both(
            """INSERT INTO {table} AS t (data) SELECT unnest(%s::jsonb[])
               ON CONFLICT ({key}) DO UPDATE SET data = excluded.data || jsonb_build_object('was', t.data -> 'kind')""",
            [json.dumps(self.document(number)) for number in numbers],
        )

    def update(self):
        change = json.dumps({"kind": self.random.choice("xyz"), "lines": [{"price": self.last_id}]})
        self.on_both(f"UPDATE {{table}} SET data = data || %s::jsonb WHERE {self.some_rows()}", change)

    def move(self):
        """The new ids are negative, so they clash with no others."""
        self.last_id += 1
        self.on_both(
            f"""UPDATE {{table}} SET data = data || jsonb_build_object('day', %s::text, '_id', -(data -> '_id')::integer
                - {self.last_id} * 100000) WHERE {self.some_rows()} AND data -> '_id' > '0'""",
            self.random.choice(DAYS),
        )

    def delete(self):
        self.on_both(f"DELETE FROM {{table}} WHERE {self.some_rows()}")

    def clear_day(self):
        days = self.db.execute("SELECT partition::text, day::text FROM jsonlake.partitions ORDER BY day").fetchall()
        if days:
            partition, day = self.random.choice(days)
            self.db.execute(f"{self.random.choice(['TRUNCATE', 'DROP TABLE'])} {partition}")
            self.db.execute("DELETE FROM twin WHERE data ->> 'day' = %s", [day])

    def compact(self):
        self.db.execute("SELECT jsonlake.compact('c')")

    def transaction(self):
        """A savepoint, when inside another."""
        with self.db.transaction(force_rollback=self.random.random() < 0.4):
            for _ in range(3):
                self.step()

    def step(self):
        writes = [self.insert, self.copy, self.load, self.upsert, self.update, self.move, self.delete]
        action = self.random.choice([*writes, *writes, self.clear_day, self.compact, *[self.transaction] * 3])
        action()
        for a, b in EQUAL_QUERIES:
            difference = self.db.execute(f"({a} EXCEPT ALL {b}) UNION ALL ({b} EXCEPT ALL {a})").fetchall()
            assert difference == [], f"after {action.__name__}"


@pytest.mark.parametrize("seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(3, 13))])
def test_random_writes_match_heap(db, folder, seed):
    db.execute("SET jit = off")
    db.execute(MODEL)
    mix = Mix(db, folder, seed)
    for _ in range(6):
        for _ in range(10):
            mix.step()
        db.execute(mix.random.choice(["VACUUM c", "VACUUM (FREEZE, ANALYZE) c", "VACUUM FULL c"]))
    assert db.execute("SELECT * FROM jsonlake.verify('c')").fetchall() == []
