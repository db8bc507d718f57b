"""The real pg_cron runs the jobs. Its shortest period is a minute, so a restart with "@reboot" stands for a night."""

import datetime

import pytest
from psycopg import errors, sql

from harness.documents import value, wait_until
from operations import MODEL, by_id, installation_with_pg_cron, location, orders, restored, stored, write

LOAD = "jsonlake: nightly"


@pytest.fixture
def server(make_cluster, scratch):
    cluster = make_cluster(installation=installation_with_pg_cron(scratch), start=False)
    cluster.settings.update({"shared_preload_libraries": "jsonlake, pg_cron", "cron.host": cluster.folder})
    cluster.initdb()
    cluster.start()
    with cluster.connect() as db:
        db.execute("""CREATE EXTENSION jsonlake; CREATE EXTENSION pg_cron;
                      CREATE ROLE pipeline LOGIN; GRANT CREATE ON SCHEMA public TO pipeline;
                      GRANT USAGE ON SCHEMA cron TO pipeline""")
    with cluster.connect(user="pipeline") as db:
        db.execute(MODEL)
    return cluster


def grant_bucket(server, minio, bucket):
    with server.connect() as db:
        minio.create_server(db, bucket)
        db.execute("GRANT USAGE ON FOREIGN SERVER minio TO pipeline")
        mapping = "CREATE USER MAPPING FOR pipeline SERVER minio OPTIONS (access_key_id {}, secret_access_key {})"
        db.execute(sql.SQL(mapping).format(minio.access_key_id, minio.secret_access_key))


def await_run(db, name):
    """The status of the run at this start of the server."""
    job = value(db, f"SELECT jobid FROM cron.job WHERE jobname = '{name}'")
    runs = f"""cron.job_run_details
               WHERE jobid = {job} AND start_time > pg_postmaster_start_time() AND end_time IS NOT NULL"""
    wait_until(db, f"EXISTS (SELECT FROM {runs})")
    return value(db, f"SELECT status FROM {runs}")


@pytest.mark.parametrize("background_workers", ["off", "on"])
def test_pg_cron_follows_the_job(server, folder, background_workers):
    server.settings["cron.use_background_workers"] = background_workers
    with server.connect() as db:
        db.execute("GRANT pg_read_server_files TO pipeline")
        yesterday = value(db, "SELECT current_date - 1")
    write(folder, yesterday, documents := orders(yesterday))
    schedule = "SELECT jsonlake.schedule_load(%s, %s, 'orders', %s, %s)"
    listed = "SELECT schedule, command, username FROM cron.job ORDER BY 1"

    with server.connect(user="pipeline") as db:
        with pytest.raises(errors.InvalidParameterValue, match="invalid schedule"):
            db.execute(schedule, ("nightly", "at night", location(folder), yesterday))
        for name, when in (("nightly", "15 2 31 2 *"), ("nightly", "@reboot"), ("it's", "0 0 31 2 *")):
            db.execute(schedule, (name, when, location(folder), yesterday))
        assert db.execute(listed).fetchall() == [
            ("0 0 31 2 *", "CALL jsonlake.run_job('it''s')", "pipeline"),
            ("@reboot", "CALL jsonlake.run_job('nightly')", "pipeline"),
        ]
    server.restart()
    with server.connect(user="pipeline") as db:
        assert await_run(db, LOAD) == "succeeded"
        assert stored(db) == by_id(documents)
        db.execute("SELECT jsonlake.unschedule_load('nightly')")
        assert len(db.execute(listed).fetchall()) == 1
        db.execute("DROP TABLE orders CASCADE")
        assert db.execute(listed).fetchall() == []


@pytest.mark.long
def test_a_month_unattended(server, minio, folder):
    today = datetime.datetime.now(datetime.UTC).date()
    monday = today - datetime.timedelta(days=35 + today.weekday())
    days = [monday + datetime.timedelta(days=number) for number in range(32)]
    outage, late, corrupt, new_field, half_empty = days[8:11], days[15], days[17], days[21], days[24]
    bucket = minio.upload(folder)
    grant_bucket(server, minio, bucket)

    with server.connect(user="pipeline") as db:
        db.execute(f"""
            SELECT jsonlake.schedule_load('nightly', '15 2 31 2 *', 'orders', '{location(bucket + "in")}', '{monday}'),
                   jsonlake.set_retention('orders', '14 days', '{bucket}archive'),
                   jsonlake.create_alert('shape', 'orders', 'schema'),
                   jsonlake.create_alert('volume', 'orders', 'volume'),
                   jsonlake.create_alert('prices', 'orders', 'value', path => '$.lines[*].price'),
                   jsonlake.create_alert('empty', 'orders', 'value', condition => $$ data -> 'lines' = '[]' $$)""")

    def run_by_pg_cron(name, command):
        with server.connect(user="pipeline") as db:
            db.execute("SELECT cron.schedule(%s, '@reboot', %s)", (name, command))
        server.restart()
        with server.connect(user="pipeline") as db:
            status = await_run(db, name)
            db.execute("SELECT cron.schedule(%s, '0 0 31 2 *', %s)", (name, command))
        return status

    everything, arrivals, failed_nights = [], {}, []
    for date, night in zip(days, days[1:], strict=False):
        documents = orders(date, 50 if date == half_empty else None)
        if date >= new_field:
            documents = [{**document, "channel": "web"} for document in documents]
        everything += documents
        files = [write(folder / "in", date, documents[part::6], f"{part}.json") for part in range(6)]
        if date in (late, corrupt):
            arrivals[date + datetime.timedelta(days=2)] = (files[0], files[0].read_text())
            files[0].unlink() if date == late else files[0].write_text(files[0].read_text()[:-20])
        if date in arrivals:
            file, text = arrivals[date]
            file.write_text(text)
        minio.upload(folder, bucket.split("/")[2])

        if date == outage[0]:
            server.stop("immediate")
        if date == outage[-1]:
            server.start()
        if date in outage:
            continue
        if run_by_pg_cron(LOAD, f"CALL jsonlake.run_job('nightly', '{night}')") == "failed":
            with server.connect(user="pipeline") as db:
                status, missing_days = db.execute("SELECT status, missing_days FROM jsonlake.jobs").fetchone()
            failed_nights.append((date, status, [missing for missing in missing_days if missing < night]))
        assert run_by_pg_cron("maintenance", f"CALL jsonlake.maintain(as_of => '{night}')") == "succeeded"

    assert failed_nights == [(date, "failed", [corrupt]) for date in days[17:19]]
    with server.connect(user="pipeline") as db:
        first_kept = str(days[-1] - datetime.timedelta(days=14))
        assert stored(db) == by_id([document for document in everything if document["day"] >= first_kept])
        assert restored(db, f"{bucket}archive") == by_id([d for d in everything if d["day"] < first_kept])
        assert sorted(db.execute("TABLE stored_lines")) == sorted(db.execute("TABLE lines"))
        assert value(db, "SELECT count(*) FROM jsonlake.verify('orders')") == 0
        assert value(db, "SELECT array_agg(DISTINCT role::text) FROM jsonlake.loads") == ["pipeline"]
        assert value(db, "SELECT missing_days[1] FROM jsonlake.jobs WHERE status = 'succeeded'") == days[-1]
        assert db.execute(
            "SELECT alert, day, problem, path FROM jsonlake.alert_events ORDER BY event_id"
        ).fetchall() == [
            ("volume", corrupt, "day missing", None),
            ("shape", new_field, "path appeared", "$.channel"),
            ("volume", half_empty, "volume low", None),
        ]
