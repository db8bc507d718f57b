"""Whatever a store does, a load ends complete or fails clean."""

import contextlib
import gzip
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness.mock_store import Answer, Request
from loading import create_docs, load, numbers, refusal, wait_for_one_thread
from stores import failure, on_stores

pytest_plugins = ["store_fixtures"]

FILES = 6
LINES = 3000

FAULTS = {
    "throttle": lambda request, answer: request.send(Answer(503)),
    "reset": lambda request, answer: request.reset(),
    "stall": lambda request, answer: request.stall(),
    "cut": lambda request, answer: request.send(answer, len(answer.body) // 2),
    "cut_and_reset": lambda request, answer: (request.send(answer, len(answer.body) // 3), request.reset()),
    "cut_and_stall": lambda request, answer: (request.send(answer, len(answer.body) // 2), request.stall()),
}


def lines(file):
    return "".join(f'{{"n":{file * LINES + line}}}\n' for line in range(LINES)).encode()


def is_download(request):
    return not request.query and request.headers["range"] != "bytes=0-0"


@pytest.fixture(autouse=True)
def files(db, store):
    create_docs(db)
    store.objects = {f"{file}.json": gzip.compress(lines(file)) if file % 2 else lines(file) for file in range(FILES)}
    store.create_server(db, store.location, "store")
    yield
    wait_for_one_thread(db.info.backend_pid)


def limit(db, attempts):
    db.execute(f"ALTER SERVER store OPTIONS (timeout '1', attempts '{attempts}')")


def assert_clean(db, store):
    """Nothing was kept, so that the same load then brings everything."""
    assert numbers(db) == []
    store.deliver = Request.send
    db.execute("ALTER SERVER store OPTIONS (DROP timeout, DROP attempts)")
    assert load(db, store.location + "*").documents == FILES * LINES


@on_stores("s3", "oci")
def test_each_passing_fault_is_survived(db, store):
    limit(db, attempts=20)
    scripts = {f"{file}.json": [fault, "cut"] for file, fault in enumerate(FAULTS)} | {"": ["throttle", "cut"]}

    def deliver(request, answer):
        script = scripts["" if request.query else request.path.rpartition("/")[2]]
        (FAULTS[script.pop(0)] if script else Request.send)(request, answer)

    store.deliver = deliver
    load(db, store.location + "*")
    assert not any(scripts.values())
    assert numbers(db) == list(range(FILES * LINES))


@pytest.mark.long
def test_random_faults(db, store):
    limit(db, attempts=2)
    outcomes = Counter()
    for seed in range(25):
        chooser = random.Random(seed)
        choices = [*FAULTS.values(), *[Request.send] * (1 + 2 * seed)]
        store.deliver = lambda request, answer, pick=chooser.choice, among=choices: pick(among)(request, answer)
        with contextlib.suppress(psycopg.errors.ConnectionFailure, psycopg.errors.IoError):
            load(db, store.location + "*")
        outcomes[len(numbers(db))] += 1
        assert numbers(db) in ([], list(range(FILES * LINES)))
        db.execute("TRUNCATE docs")
    assert set(outcomes) == {0, FILES * LINES}


@pytest.mark.parametrize("fault", ["throttle", "reset", "stall", "cut"])
def test_a_lasting_fault_fails_clean(db, store, fault):
    limit(db, attempts=1 if fault == "stall" else 2)
    store.deliver = lambda request, answer: (FAULTS[fault] if "4.json" in request.path else Request.send)(
        request, answer
    )
    error = refusal(db, store.location + "*")
    assert error.sqlstate in ("08006", "58030")
    assert "Gave up" in error.message_detail
    assert_clean(db, store)


@on_stores("s3", "oci", "web")
@pytest.mark.parametrize("moment", ["after listing", "in mid-read"])
def test_a_replaced_object_fails_clean(db, store, moment):
    def deliver(request, answer):
        is_due = is_download(request) == (moment == "in mid-read") and answer.status < 300
        if is_due:
            store.objects["0.json"] = lines(0).replace(b"1", b"2")
        request.send(answer, len(answer.body) // 2 if is_due and is_download(request) else None)

    store.deliver = deliver
    assert "changed" in refusal(db, store.location + "0.json").message_hint
    assert numbers(db) == []


@pytest.mark.parametrize("call", [("load", "docs"), ("read",), ("list_files",)])
@pytest.mark.parametrize("fault", ["stall", "pause"])
@pytest.mark.parametrize("interruption", ["cancel", "timeout"])
def test_waits_can_be_interrupted(db, connect, store, call, fault, interruption):
    """Left alone, these waits would outlast the test many times over."""
    db.execute("ALTER SERVER store OPTIONS (timeout '3600', attempts '100')")
    is_waiting = threading.Event()

    def deliver(request, answer):
        if call[0] != "list_files" and request.query:
            return request.send(answer)
        is_waiting.set()
        if fault == "stall":
            return FAULTS["cut_and_stall"](request, answer)
        return request.send(Answer(429, headers={"Retry-After": "20"}))

    store.deliver = deliver
    db.execute(f"SET statement_timeout = '{'300ms' if interruption == 'timeout' else '0'}'")
    with ThreadPoolExecutor() as executor:
        outcome = executor.submit(failure, db, *call, store.location + "*")
        if interruption == "cancel":
            assert is_waiting.wait(60)
            connect().execute(f"SELECT pg_cancel_backend({db.info.backend_pid})")
        assert outcome.result(timeout=15).sqlstate == "57014"
    db.execute("RESET statement_timeout")
    assert_clean(db, store)
