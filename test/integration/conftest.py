"""The fixtures of the integration tests. docs/development.md lists them."""

import contextlib
import itertools
import os
from pathlib import Path

import pytest

from harness import conda, environment
from harness.build import Build, chosen_pg_config
from harness.cluster import Cluster
from harness.datasets import FIRST_DAY, Day
from harness.file_server import serving_folder
from harness.installation import Installation
from harness.minio import running_minio

SAMPLES = os.environ.get("JSONLAKE_SAMPLES")

# A killed server loses nothing without fsync: only a crash of the machine would.
# Autovacuum would take snapshots and locks at moments of its own.
TEST_SETTINGS = {"fsync": "off", "log_checkpoints": "off", "autovacuum": "off"}

database_names = (f"test_{number}" for number in itertools.count(1))


def pytest_configure():
    environment.prepare_process()


def pytest_collection_modifyitems(items):
    """The sample files are not part of the repository, so their absence is not a skip."""
    if not (SAMPLES and Path(SAMPLES).is_dir()):
        items[:] = [item for item in items if "samples" not in item.fixturenames]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and (cluster := item.funcargs.get("cluster")):
        report.sections.append(("end of the server log", cluster.log_tail()))


@contextlib.contextmanager
def skipped_if_unavailable():
    try:
        yield
    except environment.Unavailable as reason:
        pytest.skip(str(reason))


@contextlib.contextmanager
def fresh_database(cluster):
    name = next(database_names)
    with contextlib.closing(cluster.create_database(name)) as connection:
        yield connection
    cluster.drop_database(name)


@pytest.fixture(scope="session")
def scratch():
    with environment.server_folder() as folder:
        yield folder


@pytest.fixture(scope="session")
def build():
    return Build(chosen_pg_config())


@pytest.fixture(scope="session")
def installation(build, scratch):
    return Installation.with_jsonlake(build, scratch)


@pytest.fixture(scope="session")
def cluster(installation, scratch):
    with Cluster(installation, scratch, TEST_SETTINGS) as running:
        yield running


@pytest.fixture
def make_cluster(installation, scratch):
    with contextlib.ExitStack() as cleanup:

        def make(settings=None, *, installation=installation, start=True):
            cluster = Cluster(installation, scratch, {**TEST_SETTINGS, **(settings or {})})
            cleanup.callback(cluster.remove)
            if start:
                cluster.initdb()
                cluster.start()
            return cluster

        yield make


@pytest.fixture
def db(cluster):
    with fresh_database(cluster) as connection:
        yield connection


@pytest.fixture
def connect(cluster, db):
    name = db.info.dbname
    with contextlib.ExitStack() as cleanup:
        yield lambda **options: cleanup.enter_context(contextlib.closing(cluster.connect(name, **options)))


@pytest.fixture
def folder(scratch):
    with environment.server_folder(scratch) as path:
        yield path


@pytest.fixture(scope="session")
def oracle_cluster(scratch):
    with skipped_if_unavailable():
        pg_config = conda.pg_config(18)
    with Cluster(Installation(pg_config, scratch), scratch, TEST_SETTINGS) as running:
        yield running


@pytest.fixture
def oracle(oracle_cluster):
    with fresh_database(oracle_cluster) as connection:
        yield connection


@pytest.fixture(scope="session")
def minio(scratch):
    with skipped_if_unavailable(), running_minio(scratch) as server:
        yield server


@pytest.fixture
def http_url(folder):
    with serving_folder(folder) as url:
        yield url


@pytest.fixture
def generate(build, folder):
    def generate_day(data_set, *, percent=2, date=FIRST_DAY, seed=1):
        return Day(data_set, folder / data_set, date).generate(build.program("generate"), percent, seed)

    return generate_day


@pytest.fixture(scope="session")
def samples(scratch):
    """A copy, since the server's account may be unable to read the original."""
    copy = environment.make_server_folder(scratch, "samples-")
    for source in sorted(Path(SAMPLES).rglob("*")):
        target = copy / source.relative_to(SAMPLES)
        if source.is_dir():
            target.mkdir()
        else:
            target.write_bytes(source.read_bytes())
    return copy
