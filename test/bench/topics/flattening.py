"""json_table on plain jsonb, and attribute history."""

from collections.abc import Iterator

from bench.data_sets import DataSet, part_of_a_day
from bench.instruments import Figure, time_query, time_slow_query
from bench.postgres_systems import Jsonlake, Postgres
from bench.targets import Target
from harness import workload
from harness.datasets import Day

SHARE_OF_A_DAY = 0.05
SOURCE_ROWS = 3_000_000
SOURCE_ROWS_PER_KEY = 10

LINE = {
    "line_number": "integer",
    "product_code": "varchar(20)",
    "quantity": "numeric",
    "unit_price": "numeric",
    "tax_code": "text",
    "net_amount": "numeric",
}
HEADER = {
    "detail.invoice_number": "text",
    "detail.currency_code": "varchar(3)",
    "detail.due_date": "date",
    "detail.created_timestamp": "timestamp",
    "customer.name": "text",
    "total.net_amount": "numeric",
}
# Each table's row path, columns, and how many times the documents are read, so that it takes long enough to time.
TABLES = {"lines": ("$.lines[*]", LINE, 5), "headers": ("$", HEADER, 20)}


def table_query(system: Postgres, row_path: str, types: dict[str, str], times: int) -> str:
    names = {path: path.replace(".", "_") for path in types}
    columns = ", ".join(f"{name} {types[path]} PATH '$.{path}'" for path, name in names.items())
    if isinstance(system, Jsonlake):
        as_list = ", ".join(f"{name} {types[path]}" for path, name in names.items())
        table = f"jsonlake.json_table(data, '{row_path}', $${columns}$$) AS t({as_list})"
    else:
        table = f"JSON_TABLE(data, '{row_path}' COLUMNS ({columns})) AS t"
    documents = " UNION ALL ".join(["SELECT data FROM plain"] * times)
    return f"SELECT {', '.join(f'max({name})' for name in names.values())}, count(*) FROM ({documents}) d, {table}"


def json_table(system: Postgres, day: Day, repeats: int) -> Iterator[Figure]:
    system.create_database()
    system.execute("CREATE TABLE plain (data jsonb)")
    with system.connection.cursor().copy("COPY plain FROM STDIN") as copy:
        for document in day.documents():
            copy.write_row((document,))
    system.settle()
    for name, table in TABLES.items():
        yield time_query(f"json_table on plain jsonb: {name}", system, table_query(system, *table), repeats + 1)


def attribute_history(system: Postgres, rows: int, repeats: int) -> Iterator[Figure]:
    system.create_database()
    sources = workload.script("attribute_sources.sql")
    system.execute(sources.replace(":rows", str(rows // 3)).replace(":keys", str(rows // SOURCE_ROWS_PER_KEY)))
    system.settle()
    system.execute(workload.queries("attribute_history.sql")[system.name])
    query = """SELECT count(*), sum(valid_to - valid_from), count(city), sum(zip), count(plan), sum(price),
                      count(segment), sum(score) FROM customer_history"""
    yield time_slow_query("history of three sources", system, query, repeats)


DATA_SETS = {
    "plain": DataSet(
        part_of_a_day(SHARE_OF_A_DAY),
        {"json_table": json_table},
        {f"json_table on plain jsonb: {name}": [Target(2, "stock")] for name in TABLES},
        ("jsonlake", "stock"),
    ),
    "attributes": DataSet(
        lambda build, percent: SOURCE_ROWS * percent // 100,
        {"attribute_history": attribute_history},
        {"history of three sources": [Target(2, "stock")]},
        ("jsonlake", "stock"),
    ),
}
