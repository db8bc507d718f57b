"""The fixtures of the tests of stores and exports, which name this module in `pytest_plugins`."""

import contextlib

import pytest

from conftest import skipped_if_unavailable
from harness.azurite import running_azurite
from stores import MOCKS


@pytest.fixture(scope="session")
def azurite(scratch):
    with skipped_if_unavailable(), running_azurite(scratch) as server:
        yield server


@pytest.fixture
def store(request):
    """The store that the test's parameter names, by default the mock of S3."""
    name = getattr(request, "param", "s3")
    with MOCKS[name]().running() if name in MOCKS else contextlib.nullcontext(request.getfixturevalue(name)) as running:
        yield running


@pytest.fixture
def analyst(db, connect):
    """A connection as the ordinary role store_analyst."""
    db.execute("CREATE ROLE store_analyst LOGIN")
    with contextlib.closing(connect(user="store_analyst")) as connection:
        yield connection
    db.execute("DROP OWNED BY store_analyst CASCADE; DROP ROLE store_analyst")
