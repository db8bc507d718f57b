"""pg_dump, pg_restore and pg_upgrade bring back collections and their materialized views."""

import pytest

from harness import conda, documents
from harness.build import Build
from harness.documents import assert_sound, insert, total, value
from harness.installation import Installation

NUMBERS = range(605)
SETTINGS = "time_zone => 'Asia/Tokyo', cluster_by => '{$.text}'"


def fill(db):
    """With both shredded and inline documents."""
    documents.create(db, days=3, settings=SETTINGS, materialized=True)
    insert(db, NUMBERS[:600])
    insert(db, NUMBERS[600:])


def description(db):
    collections = db.execute("SELECT c::text FROM jsonlake.collections c").fetchall()
    views = db.execute("SELECT name::text, view::text, collection::text FROM jsonlake.materialized_views").fetchall()
    return collections, views


def assert_restored(db, expected_description):
    assert description(db) == expected_description
    assert_sound(db, NUMBERS)
    assert value(db, "SELECT count(*) FROM stored_lines") == 2 * len(NUMBERS)

    db.execute("""INSERT INTO docs (data) VALUES ('{"day": "2025-05-05", "lines": [{"price": 3}]}')""")
    db.execute("DELETE FROM docs WHERE _id = 'id1'")
    assert value(db, "SELECT count(*) FROM stored_lines") == 2 * len(NUMBERS) - 1
    assert documents.problems(db) == []


@pytest.fixture
def target(cluster, db):
    """The name of an empty database."""
    name = f"{db.info.dbname}_restored"
    db.execute(f"CREATE DATABASE {name}")
    yield name
    cluster.drop_database(name)


def restore(cluster, dump, database, *options):
    if dump.suffix == ".plain":
        cluster.run("psql", "--set=ON_ERROR_STOP=1", "--file", dump, *options, database)
    else:
        cluster.run("pg_restore", "--exit-on-error", "--dbname", database, *options, dump)


def dump_to(folder, cluster, db, dump_format, *options):
    dump = folder / f"dump.{dump_format}"
    cluster.run("pg_dump", "--format", dump_format, "--file", dump, *options, db.info.dbname)
    return dump


@pytest.mark.parametrize(
    ("dump_format", "dump_options", "restore_options"),
    [
        ("plain", [], []),
        ("plain", ["--rows-per-insert=1000"], ["--single-transaction"]),
        ("custom", [], []),
        ("custom", ["--load-via-partition-root"], ["--jobs=3"]),
        ("directory", ["--jobs=3"], ["--jobs=3"]),
    ],
    ids=["plain", "inserts", "custom", "via_root", "parallel"],
)
def test_dump_and_restore(cluster, db, folder, target, dump_format, dump_options, restore_options):
    fill(db)
    restore(cluster, dump_to(folder, cluster, db, dump_format, *dump_options), target, *restore_options)
    with cluster.connect(target) as restored:
        assert total(restored, "inline_documents") == 0
        assert_restored(restored, description(db))


@pytest.mark.parametrize("dump_format", ["plain", "custom"])
def test_restore_of_data_after_the_triggers(cluster, db, folder, target, dump_format):
    """A parallel restore may take this order too, since a partitioned table has no data for its triggers to await."""
    fill(db)
    for part in ("--schema-only", "--data-only"):
        restore(cluster, dump_to(folder, cluster, db, dump_format, part), target)
    with cluster.connect(target) as restored:
        assert_restored(restored, description(db))


@pytest.mark.parametrize("early", ["docs", "stored_lines"])
def test_restore_of_the_triggers_between_two_tables(cluster, db, folder, target, early):
    fill(db)
    late = "docs" if early == "stored_lines" else "stored_lines"
    for options in (
        ["--section=pre-data"],
        ["--data-only", f"--table={early}_*"],
        ["--section=post-data"],
        ["--data-only", f"--table={late}_*"],
    ):
        restore(cluster, dump_to(folder, cluster, db, "plain", *options), target)
    with cluster.connect(target) as restored:
        assert_restored(restored, description(db))


def test_restore_over_the_original(cluster, db, folder):
    fill(db)
    expected = description(db)
    dump = dump_to(folder, cluster, db, "custom")
    insert(db, range(1000, 1200))
    db.execute("""INSERT INTO docs (data) VALUES ('{"day": "2024-02-02", "lines": [{}]}')""")
    result = cluster.run("pg_restore", "--clean", "--if-exists", "--dbname", db.info.dbname, dump, check=False)
    # pg_restore tries that for any partitioned table with a key.
    errors = [line for line in result.stderr.splitlines() if "error:" in line]
    assert [error for error in errors if "cannot drop inherited constraint" not in error] == []
    assert_restored(db, expected)


def test_dump_and_restore_as_an_ordinary_owner(cluster, db, connect, folder, target):
    owner = f"{db.info.dbname}_owner"
    db.execute(f"CREATE ROLE {owner} LOGIN; ALTER DATABASE {db.info.dbname} OWNER TO {owner}")
    db.execute(f"ALTER DATABASE {target} OWNER TO {owner}")
    fill(connect(user=owner))
    (folder / "empty.json").write_text("")
    load = f"SELECT skipped_files FROM jsonlake.load('docs', '{folder}/empty.json')"
    assert value(db, load) == 0
    with cluster.connect(target) as administrator:
        administrator.execute("CREATE EXTENSION jsonlake")

    # The extension's own objects and history are the administrator's to restore.
    dump = dump_to(folder, cluster, db, "custom", f"--username={owner}", "--enable-row-security")
    restore(cluster, dump, target, f"--username={owner}", "--schema=public")
    restore(cluster, dump, target, "--data-only", "--schema=jsonlake")
    with cluster.connect(target, user=owner) as restored:
        assert_restored(restored, description(db))
    with cluster.connect(target) as administrator:
        assert value(administrator, load) == 1


def test_restore_into_a_server_that_has_not_preloaded_the_library(cluster, db, folder, make_cluster):
    fill(db)
    bare = make_cluster({"shared_preload_libraries": ""})
    restore(bare, dump_to(folder, cluster, db, "custom"), "postgres", "--jobs=3")
    with bare.connect() as restored:
        assert total(restored, "inline_documents") == 0
        assert_sound(restored, NUMBERS)
        assert "id604" in dump_to(folder, bare, restored, "plain").read_text()

    bare.settings["shared_preload_libraries"] = "jsonlake"
    bare.restart()
    with bare.connect() as restored:
        assert_restored(restored, description(db))


@pytest.mark.long
def test_upgrade_from_17_to_18(make_cluster, scratch):
    old_installation, new_installation = (
        Installation.with_jsonlake(Build(conda.pg_config(version)), scratch) for version in (17, 18)
    )
    old = make_cluster(installation=old_installation)
    with old.create_database("lake") as db:
        fill(db)
        expected = description(db)
    old.stop()

    new = make_cluster(installation=new_installation, start=False)
    new.initdb()
    new.run(
        "pg_upgrade",
        *("--old-bindir", old_installation.bindir, "--old-datadir", old.data),
        *("--new-datadir", new.data, "--no-sync"),
    )
    new.start()
    with new.connect("lake") as db:
        assert total(db, "inline_documents") == 5
        assert value(db, "SELECT jsonlake.compact('docs')") == 3
        assert_restored(db, expected)
