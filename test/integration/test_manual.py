"""The manual's examples run, and it knows what the extension has."""

import gzip
import re
import shutil

import pytest

from harness.environment import CHECKOUT
from loading import write
from operations import installation_with_pg_cron

# A block of SQL, and the indented result under it if there is one.
EXAMPLE = re.compile(r"^```sql\n(.*?)^```\n(?:\n((?: {4}[^\n]*\n)+))?", re.MULTILINE | re.DOTALL)
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]

# What the examples outside the README and the tutorial take for granted.
ASSUMED = """
    SELECT jsonlake.create_collection('invoices', '$.detail.invoice_date', primary_key => false);
    SELECT jsonlake.load('invoices', 's3://invoice-data/*/*.json');
    CREATE VIEW invoice_lines AS SELECT _id, document_date FROM invoices;
    SELECT jsonlake.materialize('invoice_lines', 'stored_invoice_lines');
    SELECT jsonlake.create_collection('orders');
    INSERT INTO orders (data) VALUES ('{"total": 1, "lines": [{"tags": ["new"]}]}');
    CREATE TABLE prices (product text, day date, price numeric);
    CREATE TABLE addresses AS SELECT 1 AS id, date '2024-01-10' AS effective_date, 'Oslo' AS city;
    CREATE TABLE plans (id int, effective_date date, plan text);
    INSERT INTO plans VALUES (1, '2024-01-01', 'free'), (1, '2024-04-01', NULL)"""

OBJECTS = """
    SELECT proname, obj_description(oid, 'pg_proc') FROM pg_proc WHERE pronamespace = 'jsonlake'::regnamespace
    UNION ALL
    SELECT relname, obj_description(oid, 'pg_class') FROM pg_class
    WHERE relnamespace = 'jsonlake'::regnamespace AND relkind IN ('r', 'v')
    UNION ALL
    SELECT name, short_desc FROM pg_settings WHERE name LIKE 'jsonlake.%'"""


def run_examples(cluster, db, text):
    """Returns what the last one printed."""
    examples = EXAMPLE.findall(text)
    assert examples
    for statements, expected in examples:
        options = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--pset=footer=off", f"--dbname={db.info.dbname}"]
        # From a file, where each statement is a transaction.
        script = cluster.folder / "example.sql"
        script.write_text(statements)
        printed = cluster.run("psql", *options, "--file", script).stdout
        if expected:
            wanted = [line.strip() for line in expected.strip().split("\n")]
            assert [line.strip() for line in printed.strip().split("\n\n")[-1].split("\n")] == wanted
    return printed


def test_tutorial(cluster, db, folder):
    shutil.copytree(CHECKOUT / "data" / "invoices", folder / "invoices")
    run_examples(cluster, db, (CHECKOUT / "docs" / "tutorial.md").read_text().replace("/srv", str(folder)))


def test_readme_example(cluster, db, minio):
    db.execute("DROP EXTENSION jsonlake")
    text = (CHECKOUT / "README.md").read_text()
    for theirs, ours in {
        "s3://invoice-data/": minio.upload(CHECKOUT / "data" / "invoices"),
        "region 'eu-west-1'": f"region '{minio.region}', endpoint '{minio.endpoint}'",
        "access_key_id '...'": f"access_key_id '{minio.access_key_id}'",
        "secret_access_key '...'": f"secret_access_key '{minio.secret_access_key}'",
    }.items():
        assert theirs in text
        text = text.replace(theirs, ours)
    assert re.search(r"P2 +\| +399.60", run_examples(cluster, db, text))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES[1:] if page.stem != "tutorial" and "```sql" in page.read_text()],
    ids=lambda page: page.stem,
)
def test_other_examples(make_cluster, scratch, folder, page):
    text = page.read_text()
    if "cron.schedule" in text:
        libraries = {"shared_preload_libraries": "jsonlake, pg_cron", "cron.launch_active_jobs": "off"}
        cluster = make_cluster(libraries, installation=installation_with_pg_cron(scratch))
    else:
        cluster = make_cluster()
    with cluster.connect() as db:
        db.execute("CREATE EXTENSION jsonlake; CREATE ROLE loader")
        db.execute("CREATE EXTENSION pg_cron" if "cron.schedule" in text else "SELECT")
        shutil.copytree(CHECKOUT / "data" / "invoices", folder / "invoice-data")
        db.execute(ASSUMED.replace("s3:/", str(folder)))
        for name in (
            "raw/a.json",
            "events/20240901/a.json.gz",
            *(f"events/202408{n}/a.json.gz" for n in range(25, 32)),
        ):
            write(folder / "lake", gzip.compress(b'{"created_at": "2024-01-01", "type": "order"}'), name)
        # Folders stand in for the buckets. Making a server reaches none.
        run_examples(cluster, db, re.sub(r"(?<!location ')s3:/", str(folder), text))


def test_each_object_has_a_comment_and_is_in_the_reference(db):
    reference = (CHECKOUT / "docs" / "reference.md").read_text()
    objects = db.execute(OBJECTS).fetchall()
    assert [name for name, comment in objects if not comment] == []
    public = [name for name, comment in objects if not comment.startswith("internal")]
    assert [name for name in public if not re.search(rf"`(CALL )?{name}[(`]", reference)] == []


def test_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
