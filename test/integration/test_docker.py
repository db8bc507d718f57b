"""No engine is needed: the images' scripts run here as they would there, and Compose checks its own file."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from conftest import skipped_if_unavailable
from harness import conda
from harness.build import DEBIAN_PG_CONFIG, Build
from harness.documents import value, wait_until
from harness.environment import CHECKOUT, locked
from harness.minio import NO_OUTBOUND_CALLS
from harness.workload import FOLDER as WORKLOAD
from operations import installation_with_pg_cron

pytestmark = pytest.mark.long

DOCKER = CHECKOUT / "docker"


def compose_configuration(**variables):
    with skipped_if_unavailable():
        compose = conda.program("docker-compose", "docker-compose")
    command = [compose, "--file", DOCKER / "compose.yaml", "config", "--format=json"]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def test_the_compose_file_is_valid_and_publishes_on_loopback_only():
    assert "choose a password" in compose_configuration().stderr
    services = json.loads(compose_configuration(JSONLAKE_PASSWORD="a password").stdout)["services"].values()
    assert [port["host_ip"] for service in services for port in service.get("ports", [])] == ["127.0.0.1"] * 2
    for service in services:
        assert all(Path(mount["source"]).exists() for mount in service.get("volumes", []) if mount["type"] == "bind")
        if build := service.get("build"):
            assert f" AS {build['target']}\n" in Path(build["context"], build["dockerfile"]).read_text()


def test_the_build_script_gives_the_files_and_their_packages(scratch, tmp_path):
    installation_with_pg_cron(scratch)
    build = Build(DEBIAN_PG_CONFIG)
    with locked(build.folder):
        variables = {**os.environ, "PG_CONFIG": str(DEBIAN_PG_CONFIG), "MAKEFLAGS": ""}
        subprocess.run([DOCKER / "build.sh", tmp_path], cwd=build.folder, env=variables, check=True)
    assert (tmp_path / "files/usr/lib/postgresql/15/lib/jsonlake.so").is_file()
    assert (tmp_path / "files/usr/share/postgresql/15/extension/jsonlake.control").is_file()
    assert {"libc6", "libcurl4", "libzstd1"} < set((tmp_path / "packages").read_text().split())


def test_the_start_scripts_leave_a_running_pipeline(make_cluster, scratch, minio, folder):
    installation = installation_with_pg_cron(scratch)
    store = {
        "STORE_ENDPOINT": minio.endpoint,
        "STORE_USER": minio.access_key_id,
        "STORE_PASSWORD": minio.secret_access_key,
    }
    programs = [Build(DEBIAN_PG_CONFIG).program("generate"), conda.program("mc", "minio-client")]
    path = ":".join([*(str(program.parent) for program in programs), os.defpath])
    variables = {**store, **NO_OUTBOUND_CALLS, "PATH": path, "HOME": str(folder), "SAMPLE_PERCENT": "1"}
    subprocess.run([DOCKER / "upload-samples.sh"], env=variables, check=True)

    # As the postgres image leaves it for its scripts.
    cluster = make_cluster({"shared_preload_libraries": ""}, installation=installation)
    cluster.run("psql", "--command=CREATE DATABASE lake")
    cluster.variables.update(
        store,
        PATH=f"{installation.bindir}:{os.defpath}",
        PGDATA=str(cluster.data),
        POSTGRES_USER="postgres",
        POSTGRES_DB="lake",
        WORKLOAD=str(shutil.copytree(WORKLOAD, folder / "workload")),
    )
    for script in ("create-extensions.sh", "load-samples.sh"):
        cluster.run(shutil.copy(DOCKER / script, folder))

    with cluster.connect("lake") as db:
        # Six, if midnight has passed meanwhile.
        assert value(db, "SELECT count(DISTINCT document_date) FROM invoice_line_mview") >= 6
        assert db.execute("SELECT schedule, command FROM cron.job ORDER BY 1").fetchall() == [
            ("0 3 * * *", "CALL jsonlake.maintain()"),
            ("15 2 * * *", "CALL jsonlake.run_job('invoices')"),
        ]
        # The one test that waits for pg_cron's clock.
        db.execute("SELECT cron.alter_job(jobid, schedule => '* * * * *') FROM cron.job")
        wait_until(db, "count(DISTINCT jobid) = 2 FROM cron.job_run_details WHERE end_time IS NOT NULL")
        assert value(db, "SELECT bool_and(status = 'succeeded') FROM cron.job_run_details WHERE end_time IS NOT NULL")
