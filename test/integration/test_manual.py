"""The manual's examples run, and it knows what the extension has."""

import re
import shutil

from harness.environment import CHECKOUT

# A block of SQL, and the indented result under it if there is one.
EXAMPLE = re.compile(r"^```sql\n(.*?)^```\n(?:\n((?: {4}[^\n]*\n)+))?", re.MULTILINE | re.DOTALL)
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]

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
        printed = cluster.run("psql", *options, "--command", statements).stdout
        if expected:
            assert [line.strip() for line in printed.strip().split("\n")] == [
                line.strip() for line in expected.strip().split("\n")
            ]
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
