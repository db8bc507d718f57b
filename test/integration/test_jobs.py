"""Jobs, called as any scheduler would call them."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors
from psycopg.rows import namedtuple_row

from harness.documents import value, wait_until
from operations import by_id, day, location, orders, stored, write

pytest_plugins = ["operations_fixtures"]

HELD_UP = """
CREATE FUNCTION hold_up() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
CREATE TRIGGER hold_up AFTER INSERT ON orders EXECUTE FUNCTION hold_up();
"""


def schedule(db, folder, options="", first=0):
    db.execute(
        f"SELECT jsonlake.schedule_load('nightly', NULL, 'orders', %s, first_day => %s {options})",
        (location(folder), day(first)),
    )


def run(db, night, options=""):
    db.execute(f"CALL jsonlake.run_job('nightly', as_of => '{day(night)}' {options})")


def job(db):
    return db.cursor(row_factory=namedtuple_row).execute("SELECT * FROM jsonlake.jobs").fetchone()


def missing(db, before):
    return [date for date in job(db).missing_days if date < day(before)]


def write_days(folder, numbers):
    return [document for n in numbers if write(folder, day(n), some := orders(day(n), 5)) for document in some]


def test_a_job_catches_up_and_keeps_trying_missing_days(owner, folder):
    documents = write_days(folder, [-1, 0, 1, 3, 20, 21])
    schedule(owner, folder, ", late_days => 2")
    assert (job(owner).status, missing(owner, 2)) == ("not yet run", [day(0), day(1)])

    run(owner, 4)
    assert stored(owner) == documents[5:20]
    assert (job(owner).status, job(owner).last_files, job(owner).last_documents) == ("succeeded", 3, 15)
    assert missing(owner, 4) == [day(2)]

    documents += write_days(folder, [2])
    run(owner, 21)
    assert stored(owner) == by_id([d for d in documents if d["day"] not in (str(day(-1)), str(day(21)))])
    assert missing(owner, 21) == [day(n) for n in range(4, 20)]

    schedule(owner, folder, first=19)
    assert missing(owner, 21) == [day(19)]


def test_late_files_are_picked_up_for_late_days(owner, folder):
    documents = write_days(folder, range(4))
    schedule(owner, folder, ", late_days => 2")
    run(owner, 4)
    for number in (0, 1):
        write(folder, day(number), late := orders(day(number), 2, "late"), "late.json")
    shutil.rmtree(folder / "date=20240103")
    run(owner, 4)
    assert (stored(owner), missing(owner, 4)) == (by_id(documents + late), [])


def test_a_file_that_was_late_during_an_outage_is_picked_up(owner, folder):
    documents = write_days(folder, range(2))
    schedule(owner, folder, ", late_days => 2")
    run(owner, 2)
    write(folder, day(0), late := orders(day(0), 2, "late"), "late.json")
    run(owner, 9)
    assert stored(owner) == by_id(documents + late)


def test_a_bad_day_fails_the_call_but_not_the_other_days(owner, folder):
    documents = write_days(folder, range(3))
    bad = write(folder, day(1), [], "bad.json")
    bad.write_text('{"day": ')
    schedule(owner, folder, ", late_days => 0")
    with pytest.raises(errors.DataException, match='job "nightly" could not load 2024-01-02'):
        run(owner, 3)
    assert stored(owner) == documents[:5] + documents[10:]
    assert (job(owner).status, missing(owner, 3)) == ("failed", [day(1)])
    assert job(owner).last_error.startswith("2024-01-02: ")

    bad.unlink()
    run(owner, 3)
    assert stored(owner) == documents
    assert (job(owner).status, job(owner).last_error, missing(owner, 3)) == ("succeeded", None, [])


def test_a_job_passes_on_the_arguments_of_load(owner, folder):
    (folder / "01.01.2024.json").write_bytes(
        json.dumps({"all": [{"_id": "é", "day": "2024-01-01"}] * 2 + [{}]}, ensure_ascii=False).encode("latin1")
    )
    owner.execute(
        """SELECT jsonlake.schedule_load('nightly', NULL, 'orders', %s, %s, date_mask => 'DD.MM.YYYY',
               unpack => '$.all[*]', encoding => 'LATIN1', on_duplicate => 'skip', reject_limit => 1)""",
        (f"{folder}/${{date}}.json", day(0)),
    )
    run(owner, 1)
    assert stored(owner) == [{"_id": "é", "day": "2024-01-01"}]


def test_a_location_without_a_date_is_read_once_in_each_run(owner, folder):
    documents = write_days(folder, range(3))
    owner.execute("SELECT jsonlake.schedule_load('nightly', NULL, 'orders', %s, %s)", (f"{folder}/*/*", day(0)))
    run(owner, 9)
    assert stored(owner) == documents
    assert (value(owner, "SELECT count(*) FROM jsonlake.loads"), job(owner).missing_days) == (1, [])


def test_pausing_and_removing(owner, folder):
    documents = write_days(folder, range(3))
    schedule(owner, folder)
    owner.execute("SELECT jsonlake.pause_job('nightly')")
    run(owner, 3)
    assert (stored(owner), job(owner).paused) == ([], True)
    run(owner, 1, ", even_if_paused => true")
    assert stored(owner) == documents[:5]
    owner.execute("SELECT jsonlake.resume_job('nightly')")
    run(owner, 3)
    assert stored(owner) == documents

    owner.execute("SELECT jsonlake.unschedule_load('nightly')")
    with pytest.raises(errors.UndefinedObject, match='job "nightly" does not exist'):
        run(owner, 3)


def test_a_job_never_overlaps_itself_and_a_cancel_frees_it(db, owner, folder):
    documents = write_days(folder, range(2))
    owner.execute(HELD_UP)
    schedule(owner, folder)
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    db.execute("SELECT pg_advisory_lock(1)")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(run, owner, 2)
        wait_until(db, f"pg_blocking_pids({owner.info.backend_pid}) <> '{{}}'")
        run(db, 2)
        status = job(db).status
        owner.cancel()
    assert (status, notices) == ("running", ['job "nightly" is running in another session'])
    assert isinstance(first.exception(), errors.QueryCanceled)
    assert job(db).status == "interrupted"

    db.execute("SELECT pg_advisory_unlock(1)")
    run(db, 2)
    assert stored(db) == documents


def test_a_job_loads_as_its_owner_whoever_calls_it(db, owner, folder):
    write_days(folder, range(2))
    owner.execute("""
        CREATE TABLE writers (name name);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO writers VALUES (current_user); RETURN NULL; END';
        CREATE TRIGGER note AFTER INSERT ON orders EXECUTE FUNCTION note()""")
    schedule(owner, folder)
    run(db, 1)
    assert db.execute("SELECT DISTINCT name FROM writers").fetchall() == [(owner.info.user,)]

    db.execute(f'REVOKE pg_read_server_files FROM "{owner.info.user}"')
    with pytest.raises(errors.DataException, match="permission denied"):
        run(db, 2)


def test_other_roles_do_not_see_the_query_of_a_url(db, owner, role, http_url):
    db.execute("SELECT jsonlake.schedule_load('nightly', NULL, 'orders', %s)", [f"{http_url}a.json?code=1"])
    assert job(db).location.endswith("a.json?code=1")
    assert job(role("reader", "SELECT ON orders")).location.endswith("a.json?***")


def test_other_roles_see_and_do_only_what_they_may(owner, role, folder):
    schedule(owner, folder)
    reader, stranger = role("reader", "SELECT ON orders"), role("stranger")
    assert (job(reader).name, job(stranger)) == ("nightly", None)
    for statement in ("CALL jsonlake.run_job", "SELECT jsonlake.pause_job", "SELECT jsonlake.unschedule_load"):
        with pytest.raises(errors.InsufficientPrivilege, match="must be owner of job"):
            reader.execute(f"{statement}('nightly')")
    with pytest.raises(errors.InsufficientPrivilege, match="permission denied for collection"):
        schedule(reader, folder)
    with pytest.raises(errors.DuplicateObject):
        schedule(role("writer", "INSERT ON orders"), folder)
    with pytest.raises(errors.InsufficientPrivilege, match="permission denied"):
        owner.execute("UPDATE jsonlake.job_definitions SET owner = 'postgres'")
    with pytest.raises(errors.InsufficientPrivilege, match="row-level security"):
        owner.execute("""CREATE TEMP TABLE forged AS TABLE jsonlake.job_definitions;
                         UPDATE forged SET name = 'forged', owner = 'postgres';
                         INSERT INTO jsonlake.job_definitions TABLE forged""")
    with pytest.raises(errors.InsufficientPrivilege, match="to act as role"):
        owner.execute("SELECT jsonlake.run_as('postgres', 'SELECT 1')")


def test_mistakes_show_at_once(owner, folder):
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="needs the pg_cron extension") as raised:
        owner.execute("SELECT jsonlake.schedule_load('nightly', '15 2 * * *', 'orders', %s)", (location(folder),))
    assert "-cron" in raised.value.diag.message_hint
    assert "CALL jsonlake.run_job('nightly')" in raised.value.diag.message_hint
    with pytest.raises(errors.InvalidParameterValue, match="must not hold a secret"):
        owner.execute("SELECT jsonlake.schedule_load('nightly', NULL, 'orders', 'http://me:key@127.0.0.1/a.json')")
    with pytest.raises(errors.InsufficientPrivilege):
        schedule(owner, "s3://no-server-for-this")
    with pytest.raises(errors.CheckViolation, match="on_duplicate"):
        schedule(owner, folder, ", on_duplicate => 'merge'")
    assert job(owner) is None

    schedule(owner, folder)
    with pytest.raises(errors.InvalidParameterValue, match="no later than today"):
        owner.execute("CALL jsonlake.run_job('nightly', as_of => current_date + 2)")
