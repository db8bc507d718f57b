"""The reference workload gives what PostgreSQL itself gives for the same documents."""

import pytest
from psycopg import sql

from harness import workload
from harness.datasets import DATA_SETS

SCALES = [pytest.param(1, id="part"), pytest.param(100, id="full", marks=pytest.mark.long)]


def digest(connection, query):
    """The number of a query's rows, and a checksum of their text that ignores their order."""
    statement = sql.SQL(
        """SELECT count(*), sum(('x' || left(md5(rows::text), 16))::bit(64)::bigint) FROM ({}) AS rows"""
    )
    return connection.execute(statement.format(sql.SQL(query))).fetchone()


def relation_digest(connection, name):
    return digest(connection, f"SELECT * FROM {name}")


def rows_as_text(connection, query):
    return [[str(value) for value in row] for row in connection.execute(query)]


def copy_invoices(source, target):
    with (
        source.cursor().copy("COPY (SELECT _id, document_date, data FROM invoice_collection) TO STDOUT") as reader,
        target.cursor().copy("COPY invoice_collection FROM STDIN") as writer,
    ):
        for block in reader:
            writer.write(block)


def load_from(source, day, db, request):
    location = day.location
    if source == "minio":
        minio = request.getfixturevalue("minio")
        bucket = minio.upload(day.root)
        minio.create_server(db, bucket)
        location = bucket + day.pattern

    loaded = workload.load(db, day, location)
    assert (loaded.files, loaded.documents, loaded.rejected) == (len(day.files), sum(1 for _ in day.documents()), 0)


@pytest.mark.parametrize("percent", SCALES)
@pytest.mark.parametrize("source", ["files", "minio"])
@pytest.mark.parametrize("data_set", ["small", pytest.param("large", marks=pytest.mark.long)])
def test_views_equal_native_json_table(db, oracle, generate, request, data_set, source, percent):
    day = generate(data_set, percent=percent)
    workload.create_model(db, day, materialized=True)
    load_from(source, day, db, request)

    oracle.execute(workload.script("stock_model.sql"))
    copy_invoices(db, oracle)

    for view, materialized_view in workload.MATERIALIZED_VIEWS.items():
        expected = relation_digest(oracle, view)
        assert expected[0] > 0
        assert relation_digest(db, view) == expected, view
        assert relation_digest(db, materialized_view) == expected, materialized_view

    for name, query in workload.queries("invoice_queries.sql").items():
        expected = rows_as_text(oracle, query)
        assert rows_as_text(db, query) == expected, name
        assert rows_as_text(db, workload.on_materialized_views(query)) == expected, name


@pytest.mark.parametrize("percent", SCALES)
@pytest.mark.parametrize("data_set", DATA_SETS)
def test_documents_read_back_as_jsonb(db, generate, request, data_set, percent):
    day = generate(data_set, percent=percent)
    workload.create_model(db, day)
    load_from("files", day, db, request)

    # Uncompressed, because pglz is slow and not every server has lz4.
    db.execute("CREATE UNLOGGED TABLE input (data jsonb); ALTER TABLE input ALTER data SET STORAGE EXTERNAL")
    with db.cursor().copy("COPY input FROM STDIN") as writer:
        for document in day.documents():
            writer.write_row([document])

    collection = workload.collection_name(day)
    document = "data -> 'document_body'" if day.is_invoices else "data - '_id'"
    expected = relation_digest(db, "input")
    assert digest(db, f"SELECT {document} FROM {collection}") == expected

    identified = f"""SELECT count(DISTINCT _id) FROM {collection}
                     WHERE _id = data ->> '_id' AND _id ~ '^[0-9a-f]{{24}}$' AND document_date = %s"""
    assert db.execute(identified, [day.date]).fetchone()[0] == expected[0]
