"""Seeded documents, and queries on them whose results do not depend on the plan.

Which of two errors comes first, and whether a condition runs before a failing cast, is up to the plan. So ordinary
expressions cannot fail, and a query has at most one hazard, with one SQLSTATE, in a place that every plan evaluates.
"""

import json
import random
from dataclasses import dataclass, field

from random_documents import RandomJson

WORDS = ["red", "green", "Green", "blue", "", "é", "a%b", "a_b", "10", "a word of more than thirty-two bytes, " * 2]
WIDE_NUMBERS = ["9223372036854775807", "-9223372036854775808", "1e30", "0.000000000000000000000001", "3037000500.5"]
ODD_VALUES = ["null", "true", "1", "1.0", "2.50", '"1"', '" 7 "', '"red"', "[]", "{}", "[1]", '["red", 2]', "[[1, 2]]"]
ODD_VALUES += ['{"q": 1}', '[{"q": 1}, {"q": "x"}, 3]', '{"0": 5, "q": [2]}', "3000000000", "1e25", '"2024-01-02"']


class Documents(RandomJson):
    """Tidy documents have every member, each of one type. In the others only `odd` may be of any type at all."""

    def members(self, tidy, **values):
        if not tidy:
            values = {key: value for key, value in values.items() if self.random() < 0.9}
            values = {
                key: value if self.random() < 0.9 or value[0] in "[{" else "null" for key, value in values.items()
            }
            for key in values:
                values[key] = f'"{values[key]}"' if values[key] in ("3", "2.5") else values[key]
        return values.items()

    def shared_members(self, tidy):
        time = f"{self.randrange(24):02}:{self.randrange(60):02}:07"
        prices = ["2.5", "2.50", "0", "0.00", f"{self.randint(-9999, 9999) / 100:.2f}", str(self.randint(0, 50))]
        return self.members(
            tidy,
            q=str(self.randint(-2, 9)),
            price=self.choice(prices if tidy or self.random() < 0.9 else WIDE_NUMBERS),
            word=json.dumps(self.choice(WORDS)),
            flag=self.choice(["true", "false"]),
            at=f'"2024-{self.randint(2, 4):02}-{self.randint(9, 11):02} {time}"',
            odd=str(self.randint(1, 5)) if tidy else self.choice([*ODD_VALUES, self.value(2)]),
            tags=self.array(json.dumps(word) for word in self.sample(WORDS, self.randrange(3))),
        )

    def numbered(self, n, day, tidy):
        lines = self.array(self.object(self.shared_members(tidy)) for _ in range(self.choice([0, 1, 1, 2, 4])))
        nested = self.members(
            tidy, lines=lines, part=self.object(self.shared_members(tidy)), code=f'"c{n * 7919 % 9973}"'
        )
        return self.object([("_id", f'"{n}"'), ("n", n), ("day", f'"{day}"'), *self.shared_members(tidy), *nested])


MEMBER_TYPES = {"q": "int", "price": "numeric", "word": "text", "flag": "boolean", "at": "timestamp"}
ODD_TYPES = ["int", "bigint", "numeric", "numeric(4,1)", "text", "varchar(3)", "boolean"]
ODD_PATHS = ["$.odd", "$.odd[*]", "$.odd[0]", "$.odd[last]", "$.odd.q", "$.odd[*].q", "strict $.odd.q", "$.none"]
ODD_PATHS += ["strict $.odd[*]", "$.odd[*] ? (@ > 1)", "$.tags[1]", "$.q[0]", "$.tags.size()"]
PATTERNS = ['{"q": 1}', '{"word": "red"}', '{"tags": ["red"]}', '{"odd": 1}', '{"odd": [1]}', '{"odd": {}}', "{}"]
PATTERNS += [
    '{"price": 2.500}',
    '{"part": {"flag": true}}',
    '{"lines": [{"q": 3}]}',
    '{"odd": null}',
    '"red"',
    "[]",
    "1",
]
CONSTANTS = {
    "int": ["0", "1", "3", "(-1)", "700", "1300", "NULL::int", "(SELECT 2)"],
    "numeric": ["0.0", "2.5", "2.500", "(-10.01)", "1e30", "NULL::numeric", "'NaN'::numeric"],
    "text": [*(f"'{word}'::text" for word in WORDS), "'c7919'::text", "'zz'::text", "NULL::text"],
    "boolean": ["true", "NULL::boolean"],
    "timestamp": ["timestamp '2024-03-10 02:30'", "timestamp '2024-01-02'", "timestamp 'infinity'"],
}


def family(sql_type):
    return {"bigint": "int", "numeric(4,1)": "numeric", "varchar(3)": "text"}.get(sql_type, sql_type)


@dataclass
class Scope:
    """What a FROM clause offers."""

    text: str = "docs d"
    objects: list[str] = field(default_factory=lambda: ["d.data", "d.data", "(d.data -> 'part')"])
    columns: list[tuple[str, str]] = field(
        default_factory=lambda: [
            ("int", "(d.data ->> 'n')::int"),
            ("text", "(d.data ->> 'code')"),
            ("text", "d._id"),
            ("timestamp", "d.document_date::timestamp"),
        ]
    )


class Queries(random.Random):
    def __init__(self, seed, has_native_syntax, total_orders, collations):
        super().__init__(seed)
        self.has_native_syntax = has_native_syntax
        self.total_orders = total_orders
        self.collations = collations
        self.scope = Scope()

    def one_of(self, *templates, depth=0):
        """Fills each «name» of a template with an expression of that type, or with what that method gives."""
        first, *rest = self.choice(templates).split("«")
        for piece in rest:
            name, after = piece.split("»")
            first += (self.expression(name, depth) if name in CONSTANTS else getattr(self, name)()) + after
        return first

    def object(self):
        return self.choice(self.scope.objects)

    def comparison(self):
        return self.choice(["=", "=", "<>", "<", "<=", ">", ">="])

    def collation(self):
        return f'COLLATE "{self.choice(self.collations)}"'

    def total_order(self):
        return f'COLLATE "{self.choice(self.total_orders)}"'

    def jsonb(self):
        steps = ["-> 'odd'", "-> 'odd' -> 0", "-> 'odd' -> -1", "#> '{odd,0}'", "#> '{odd,q}'", "-> 'tags'", "#> '{}'"]
        if self.random() < 0.2:
            return self.one_of("((«object»)['odd'][0])", "((«object»)['odd']['q'])", "((«object»)['tags'][-1])")
        return f"({self.object()} {self.choice(steps)})"

    def path_value(self, path, sql_type):
        forms = [f"jsonlake.json_value(«object», '{path}', NULL::{sql_type})"]
        if sql_type == "text":
            forms.append(f"jsonlake.json_value(«object», '{path}')")
        if self.has_native_syntax:
            default = self.choice(["", "DEFAULT '1' ON EMPTY", "DEFAULT '0' ON ERROR"]) * (sql_type != "timestamp")
            source = self.object()
            call = f"JSON_VALUE({source}, '{path}' RETURNING {sql_type} {default})"
            # For a NULL document, PostgreSQL 18.6 gives the default if the row before it took that.
            forms.append(f"(CASE WHEN {source} IS NOT NULL THEN {call} END)" if default else call)
        return self.one_of(*forms)

    def leaf(self, kind):
        columns = [text for column_kind, text in self.scope.columns if column_kind == kind]
        if columns and self.random() < 0.5:
            return self.choice(columns)
        odd_types = [name for name in ODD_TYPES if family(name) == kind and name != "bigint"]
        if odd_types and self.random() < 0.25:
            return self.path_value(self.choice(ODD_PATHS), self.choice(odd_types))
        (key,) = (key for key, name in MEMBER_TYPES.items() if name == kind)
        if self.random() < 0.25:
            return self.path_value(f"$.{key}", kind)
        return self.one_of(
            f"(«object» ->> '{key}')::{kind}",
            f"(«object» ->> '{key}')::{kind}",
            f"(«object» #>> '{{{key}}}')::{kind}",
            f"(d.data #>> '{{lines,0,{key}}}')::{kind}",
            f"(d.data['lines'][-1] ->> '{key}')::{kind}",
        )

    def condition(self, depth):
        kind = self.choice(["int", "numeric", "text", "timestamp"])
        constants = [self.choice(CONSTANTS[kind]) for _ in range(3)]
        native = [f"JSON_EXISTS(«object», '{self.choice(ODD_PATHS)}')"] * self.has_native_syntax
        return self.one_of(
            *[f"«{kind}» «comparison» {constants[0]}"] * 4,
            f"{constants[0]} «comparison» «{kind}»",
            f"«{kind}» «comparison» «{kind}»",
            f"«{kind}» {self.choice(['', 'NOT'])} IN ({', '.join(constants)})",
            f"«{kind}» BETWEEN {constants[0]} AND {constants[1]}",
            f"«{kind}» IS {self.choice(['', 'NOT'])} NULL",
            f"«text» {self.choice(['LIKE', 'NOT LIKE', 'ILIKE'])} '{self.choice(['gr%', '%e%', '_', 'c1%9', '%'])}'",
            r"«text» LIKE 'a\%_'",
            "«text» «collation» «comparison» 'green'",
            "«text» «collation» IN ('GREEN', 'red')",
            "«int» «comparison» «numeric»",
            "«boolean» AND «boolean»",
            "«boolean» OR «boolean»",
            "NOT «boolean»",
            f"«boolean» IS {self.choice(['TRUE', 'NOT TRUE', 'FALSE', 'NOT FALSE', 'UNKNOWN'])}",
            "«jsonb» IS NULL",
            f"{self.one_of('«object»', '«jsonb»')} ? '{self.choice(['q', 'odd', 'red', 'none'])}'",
            f"{self.one_of('«object»', '«object»', '«jsonb»')} @> '{self.choice(PATTERNS)}'",
            "d.document_date «comparison» '2024-01-02'",
            "d.document_date «comparison» timestamptz '2024-01-02 05:00'",
            *native,
            depth=depth,
        )

    def expression(self, kind, depth=2):
        if depth == 0 or self.random() < (0.1 if kind == "boolean" else 0.45):
            return self.leaf(kind)
        constant = self.choice(CONSTANTS[kind])
        choices = [
            f"CASE WHEN «boolean» THEN «{kind}» ELSE {constant} END",
            f"CASE «int» WHEN 1 THEN «{kind}» WHEN 2 THEN «{kind}» END",
            f"COALESCE(«{kind}», «{kind}», {constant})",
        ]
        if kind == "boolean":
            return f"({self.condition(depth - 1)})"
        native = [f"JSON_QUERY(«object», '{self.choice(ODD_PATHS)}' WITH WRAPPER)::text"] * self.has_native_syntax
        choices += {
            "int": [
                *["«int» + «int»", "«int» - 3", "«int» * 7::bigint", "«int» / 2", "«int» % 3", "- «int»", "abs(«int»)"],
                *["«boolean»::int", "length(«text»)", "jsonb_array_length(«object» -> 'tags')", "(d.data -> 'n')::int"],
            ],
            "numeric": [
                *[
                    "«numeric» + «numeric»",
                    "«numeric» - «int»",
                    "«numeric» * «numeric»",
                    "«numeric» / 3",
                    "- «numeric»",
                ],
                *["round(«numeric», 1)", "round(«numeric», -1)", "abs(«numeric»)", "«int»::numeric(30,2)"],
                *["(«int»::float8 / 4 + 1)::numeric", "«numeric»::float8::numeric", "(d.data -> 'n')::numeric"],
                f"extract({self.choice(['year', 'dow', 'hour', 'minute', 'epoch', 'week'])} FROM «timestamp»)",
                "extract(day FROM «timestamp»::date)",
                "extract(hour FROM «timestamp»::timestamptz)",
            ],
            "text": [
                *["upper(«text»)", "«text» || «text»", "«text»::varchar(2)::text", "«numeric»::text", "«jsonb»::text"],
                *["«object» ->> 'odd'", "«jsonb» ->> 0", "«object» ->> 'price'", "jsonb_typeof(«jsonb»)", *native],
            ],
            "timestamp": [
                f"date_trunc('{self.choice(['hour', 'day', 'week', 'month'])}', «timestamp»)",
                "date_trunc('day', «timestamp»::timestamptz)::timestamp",
                "«timestamp»::date::timestamp",
            ],
        }[kind]
        return f"({self.one_of(*choices, depth=depth - 1)})"

    def any_value(self):
        return self.expression(self.choice(list(CONSTANTS)))

    def key(self):
        """An expression, and a function that gives its equal values one spelling."""
        kind = self.choice(list(CONSTANTS))
        return self.expression(kind, self.randrange(3)), "trim_scale" if kind == "numeric" else ""

    def hazard(self):
        return self.one_of(
            "(«object» ->> 'word')::int",
            "(«object» ->> 'odd')::numeric",
            "(«object» -> 'odd')::numeric",
            "(«object» -> 'flag')::boolean::int",
            "(«object» ->> 'price')::numeric::int",
            "(«object» ->> 'price')::numeric(5,2)",
            "(d.data ->> 'n')::int * 2000000",
            "(d.data ->> 'n')::smallint * 30::smallint",
            "100 / («object» ->> 'q')::int",
            "jsonb_array_length(«object» -> 'odd')",
            "CASE WHEN jsonb_typeof(d.data -> 'odd') = 'number' THEN (d.data ->> 'odd')::numeric END",
            "CASE WHEN «boolean» THEN (d.data ->> 'word')::int ELSE 0 END",
        )

    def json_table(self, alias, source):
        odd_type, path = self.choice(ODD_TYPES), self.choice(ODD_PATHS)
        default = self.choice(["", "", "DEFAULT '1' ON EMPTY", "DEFAULT '0' ON ERROR"])
        types = {**MEMBER_TYPES, "i": "int", "odd": odd_type, "has": "boolean", "whole": "text"}
        entries = [f"{name} {sql_type} PATH '$.{name}'" for name, sql_type in MEMBER_TYPES.items()]
        entries += ["i FOR ORDINALITY", f"odd {odd_type} PATH '{path}' {default}", f"has boolean EXISTS PATH '{path}'"]
        entries.append(f"whole text FORMAT JSON PATH '{path}' WITH CONDITIONAL WRAPPER")
        for nested in self.sample(["tags", "odd"], self.choice([0, 0, 1, 2])):
            types |= {f"{nested}_item": "text", f"{nested}_i": "int"}
            entries.append(
                f"NESTED PATH '$.{nested}[*]' COLUMNS ({nested}_item text PATH '$', {nested}_i FOR ORDINALITY)"
            )
        self.scope.columns += [(family(sql_type), f"{alias}.{name}") for name, sql_type in types.items()] * 2
        rows = self.choice(
            ["$.lines[*]"] * 5 + ["$", "$.part", "$.odd[*]", "strict $.lines[*]", "$.lines[*] ? (@.q > 2)"]
        )
        if self.has_native_syntax and self.random() < 0.5:
            return f"JSON_TABLE({source}, '{rows}' COLUMNS ({', '.join(entries)})) {alias}"
        columns = ", ".join(f"{name} {sql_type}" for name, sql_type in types.items())
        return f"jsonlake.json_table({source}, '{rows}', $c${', '.join(entries)}$c$) {alias}({columns})"

    def function(self, alias):
        kind = self.randrange(6)
        if kind < 3:
            return self.json_table(alias, self.choice(["d.data", "d.data", self.object()]))
        if kind == 3:
            self.scope.objects += [f"{alias}.line"] * 3
            self.scope.columns.append(("int", f"{alias}.i"))
            return f"jsonb_array_elements(d.data -> 'lines') WITH ORDINALITY {alias}(line, i)"
        if kind == 4:
            self.scope.columns += [("text", f"{alias}.tag"), ("int", f"{alias}.i")] * 2
            return f"jsonb_array_elements_text({self.object()} -> 'tags') WITH ORDINALITY {alias}(tag, i)"
        self.scope.columns += [(sql_type, f"{alias}.{name}") for name, sql_type in MEMBER_TYPES.items()] * 2
        columns = ", ".join(f"{name} {sql_type}" for name, sql_type in MEMBER_TYPES.items())
        return f"jsonb_to_recordset(d.data -> 'lines') {alias}({columns}, odd jsonb)"

    def source(self, may_join=True):
        """FROM and WHERE. It sets the scope, so a query draws it before any expression."""
        scope = self.scope = Scope()
        for alias in ["s", "t"][: self.choice([0, 0, 1, 1, 1, 2])]:
            call = self.function(alias)
            scope.text += self.one_of(
                *[f" CROSS JOIN LATERAL {call}"] * 2,
                f" LEFT JOIN LATERAL {call} ON true",
                f" LEFT JOIN LATERAL {call} ON «boolean»",
                depth=1,
            )
        if may_join and self.random() < 0.25:
            kind = self.choice(["", "LEFT", "RIGHT", "FULL"])
            match = self.one_of("w.id = «int»", "w.word = «text»")
            scope.text += f" {kind} JOIN words w ON {match}"
            scope.columns += [("int", "w.id"), ("text", "w.word")]
        conditions = [self.expression("boolean") for _ in range(self.choice([0, 1, 1, 2]))]
        return f"FROM {scope.text} WHERE {' AND '.join(conditions) or 'true'}"

    def aggregate(self):
        only = self.one_of("", "", " FILTER (WHERE «boolean»)", depth=1)
        calls = [
            *["count(*)", "count(«any_value»)", "count(DISTINCT «any_value»)", "count(DISTINCT «text» «collation»)"],
            *(f"{name}(«{kind}»)" for name in ("sum", "avg", "stddev", "var_pop") for kind in ("int", "numeric")),
            *(f"{name}(«{kind}»)" for name in ("min", "max") for kind in ("int", "text", "timestamp")),
            *["max(«text» «total_order»)", "bool_or(«boolean»)", "sum((«int» % 100)::float8)", "sum(DISTINCT «int»)"],
        ]
        # Which of 2.5 and 2.50 is the least depends on the order of the rows.
        extremes = [f"trim_scale({name}(«numeric»){only})" for name in ("min", "max")]
        return self.one_of(*(call + only for call in calls), *extremes, depth=1)

    def rows(self):
        source = self.source()
        return f"SELECT d._id, {self.one_of('«any_value», «any_value», «jsonb»', '«any_value»')} {source}"

    def groups(self):
        source = self.source()
        keys = [self.key() for _ in range(self.choice([0, 1, 1, 2, 3]))]
        aggregates = [self.aggregate() for _ in range(self.randint(1, 3))]
        names = [f"c{i}" for i in range(len(keys) + len(aggregates))]
        outputs = [f"{spelling}(c{i})" for i, (_, spelling) in enumerate(keys)] + names[len(keys) :]
        derived = [f"({key}) IS NULL" for key, _ in keys if self.random() < 0.3]
        query = f"SELECT {', '.join([key for key, _ in keys] + aggregates + derived)} {source}"
        if keys:
            query += f" GROUP BY {', '.join(str(i + 1) for i in range(len(keys)))}"
        query += self.one_of("", "", " HAVING count(«any_value») > 2", " HAVING count(DISTINCT «int») > 1")
        return f"SELECT {', '.join(outputs)} FROM ({query}) g({', '.join(names)})"

    def distinct(self):
        source = self.source()
        (a, spell_a), (b, spell_b) = self.key(), self.key()
        return f"SELECT {spell_a}(a), {spell_b}(b) FROM (SELECT DISTINCT {a}, {b} {source}) g(a, b)"

    def top(self):
        source = self.source()
        key, spelling = self.key()
        order = self.choice(["", "DESC", "NULLS FIRST", "DESC NULLS LAST"])
        if self.random() < 0.3:
            return f"SELECT {key}, d._id {source} ORDER BY 1 {order} FETCH FIRST 5 ROWS WITH TIES"
        limit = self.choice(["1", "10", "7 OFFSET 30", "1500", "(SELECT 3)"])
        return (
            f"SELECT {spelling}(k), id FROM (SELECT {key}, d._id {source} ORDER BY 1 {order}, 2 LIMIT {limit}) g(k, id)"
        )

    def top_groups(self):
        source = self.source(may_join=False)
        key = self.one_of("«int»", "«text»", "d._id", "«int» % 50, «text»")
        ranked = self.one_of("count(*)", "count(DISTINCT «int»)", "sum(«numeric»)", "avg(«int»)", "max(«int»)", depth=1)
        order = self.choice(["", "DESC", "NULLS FIRST", "DESC NULLS LAST"])
        return f"""SELECT {ranked}, {self.aggregate()} {source} GROUP BY {key}
            ORDER BY 1 {order} FETCH FIRST {self.choice([1, 3, 20])} ROWS WITH TIES"""

    def summary(self):
        source = self.source()
        return self.one_of(
            f"SELECT d._id, rank() OVER (PARTITION BY «text» ORDER BY «int»), sum(«numeric») OVER () {source}",
            f"SELECT «text», sum(count(*)) OVER (), rank() OVER (ORDER BY sum(«int»)) {source} GROUP BY 1",
            f"SELECT * FROM (SELECT d._id, rank() OVER (ORDER BY «int») r {source}) g WHERE r < 20",
            f"SELECT count(*), count(DISTINCT «int») {source} GROUP BY «text» «collation»",
            f"SELECT k, count(*) FROM (SELECT «text» {source}) g(k) GROUP BY ROLLUP (k)",
            depth=1,
        )

    def subquery(self):
        source = self.source(may_join=False)
        few = "(SELECT * FROM words WHERE id < 3) o"
        return self.one_of(
            f"SELECT o.id, g.* FROM {few}, LATERAL (SELECT «aggregate» {source} AND «int» > o.id) g",
            f"SELECT o.id, (SELECT count(DISTINCT «int» + o.id) {source} AND «text» <> o.word) FROM {few}",
            f"SELECT o.id, g.* FROM {few}, LATERAL (SELECT «int» {source} ORDER BY 1 LIMIT 3) g",
            f"SELECT o.id, g.* FROM {few} LEFT JOIN (SELECT «int», «text», «boolean» {source}) g(i) ON i = o.id",
            f"SELECT o.id FROM words o WHERE EXISTS (SELECT {source} AND «text» = o.word)",
            f"SELECT o.id FROM words o WHERE o.id NOT IN (SELECT COALESCE(«int», 0) {source})",
            f"SELECT d._id {source} AND «int» IN (SELECT id FROM words WHERE id % 2 = 0)",
            f"SELECT d._id {source} AND («text» IN (SELECT word FROM words WHERE id < 2) OR «boolean»)",
            f"SELECT d._id, (SELECT max(id) FROM words WHERE word = «text») {source}",
            f"SELECT d._id, g.* {source.replace(' WHERE ', ', LATERAL (SELECT «int» OFFSET 0) g WHERE ', 1)}",
            f"SELECT «text» {source} UNION ALL SELECT word FROM words",
            depth=1,
        )

    def failing(self):
        if self.random() < 0.25:
            self.scope = Scope()
            call = self.one_of(
                "jsonb_array_elements(«object» -> 'odd') t",
                "jsonb_to_recordset(d.data -> 'lines') t(word int)",
                "jsonlake.json_table(d.data, '$.lines[*]', 'odd ERROR ON EMPTY') t(odd text)",
            )
            return f"SELECT count(*) FROM docs d, {call} WHERE {self.expression('boolean')}"
        source = self.source(may_join=False) + self.choice(["", " AND d.document_date = '2024-01-01'"])
        return self.one_of(
            f"SELECT «hazard» {source}",
            f"SELECT sum(«hazard») FILTER (WHERE «boolean») {source}",
            f"SELECT count(*) {source} GROUP BY «hazard»",
            depth=1,
        )

    def query(self):
        shapes = [
            self.rows,
            self.groups,
            self.distinct,
            self.top,
            self.top_groups,
            self.summary,
            self.subquery,
            self.failing,
        ]
        return self.choices(shapes, [3, 6, 1, 2, 2, 1, 3, 3])[0]()
