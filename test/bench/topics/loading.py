"""Loading files of other shapes than the reference days', and from a store that is far away."""

import contextlib
import gzip
import itertools
import os
import shutil
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench import measurements
from bench.data_sets import DataSet, cached_day
from bench.instruments import Figure, peak_megabytes, timed
from bench.postgres_systems import Jsonlake
from bench.system import System
from bench.targets import Target
from harness import workload
from harness.build import Build
from harness.datasets import Day
from harness.environment import locked, server_folder
from harness.minio import running_minio

DAYS_IN_ONE_FILE = 10
TINY_FILES = 20_000
EVENTS_IN_A_TINY_FILE = 5
LATENCY_SECONDS = 0.03
PIPE_BYTES = 1 << 16
MEMORY_ROW = "peak memory of a load"


class CompressedDay(Day):
    @property
    def pattern(self) -> str:
        return super().pattern + ".gz"


def write_gzip(day: Day, folder: Path, percent: int) -> None:
    with ThreadPoolExecutor() as pool:
        for file, data in zip(day.files, pool.map(lambda f: gzip.compress(f.read_bytes(), 6), day.files), strict=True):
            (folder / f"{file.name}.gz").write_bytes(data)


def write_one_file(day: Day, folder: Path, percent: int) -> None:
    with open(folder / "invoices.json", "wb") as joined:
        for file in day.files * DAYS_IN_ONE_FILE:
            joined.write(file.read_bytes() + b"\n")


def write_tiny_files(day: Day, folder: Path, percent: int) -> None:
    events = day.documents()
    for number in range(TINY_FILES * percent // 100):
        (folder / f"events-{number}.json").write_text("\n".join(itertools.islice(events, EVENTS_IN_A_TINY_FILE)))


def reshaped(data_set: str, write: Callable, kind: type[Day], build: Build, percent: int) -> Day:
    """A day that `write` makes from a reference day, cached beside that, and warm."""
    source = cached_day(data_set, build, percent)
    day = kind(data_set, Path(f"{source.root}-{write.__name__.removeprefix('write_')}"))
    with locked(day.root):
        if not day.root.exists():
            folder = Path(f"{day.root}.unfinished") / source.files[0].parent.name
            folder.mkdir(parents=True, exist_ok=True)
            write(source, folder, percent)
            folder.parent.rename(day.root)
            os.sync()
    for file in day.files:
        shutil.copyfile(file, os.devnull)
    return day


def load_once(system: System, day: Day, repeats: int) -> Iterator[Figure]:
    """For an input so large that one load must give both figures."""
    system.create(day, flat=False)
    system.forget_contents()
    milliseconds, peak = timed(peak_megabytes, system.pid, lambda: system.load(day, flat=False))
    yield Figure(
        "load", milliseconds / 1000, "s", system.execute(f"SELECT count(*) FROM {workload.collection_name(day)}")
    )
    yield Figure(MEMORY_ROW, peak, "MB")


def forward(source: socket.socket, target: socket.socket, delay: float = 0) -> None:
    """Through a pipe, so that the kernel moves the bytes and the proxy takes little processor time."""
    pipe_out, pipe_in = os.pipe()
    with contextlib.suppress(OSError):
        while waiting := os.splice(source.fileno(), pipe_in, PIPE_BYTES):
            if delay:
                time.sleep(delay)
            while waiting:
                waiting -= os.splice(pipe_out, target.fileno(), waiting)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
    os.close(pipe_out)
    os.close(pipe_in)


@contextlib.contextmanager
def delaying_proxy(address: str, delay: float) -> Iterator[str]:
    """Yields the URL of a proxy for a server on loopback that holds back each request."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(tuple(address.split(":"))) as store:
                self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                requests = threading.Thread(target=forward, args=(self.request, store, delay))
                requests.start()
                forward(store, self.request)
                requests.join()

    class Server(socketserver.ThreadingTCPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def from_minio(system: Jsonlake, day: Day, repeats: int) -> Iterator[Figure]:
    with server_folder() as scratch, running_minio(scratch) as minio:
        bucket = minio.upload(day.root)
        os.sync()

        def prepared_load(endpoint: str) -> Callable[[], object]:
            system.create(day, flat=False)
            minio.create_server(system.connection, bucket)
            system.execute(f"ALTER SERVER minio OPTIONS (SET endpoint '{endpoint}')")
            return partial(workload.load, system.connection, day, bucket + day.pattern)

        with delaying_proxy(minio.address, LATENCY_SECONDS) as distant:
            for row, endpoint in [("load", minio.endpoint), ("load with 30 ms a request", distant)]:
                yield Figure(row, min(timed(prepared_load(endpoint))[0] for _ in range(repeats)) / 1000, "s")
            load = prepared_load(distant)
            yield Figure(MEMORY_ROW, peak_megabytes(system.pid, load), "MB")
    system.forget_contents()


def against_duckdb(data_set: str, write: Callable, kind: type[Day] = Day, **rows: Callable) -> DataSet:
    return DataSet(
        partial(reshaped, data_set, write, kind),
        rows or {"memory": measurements.memory, "load": measurements.load},
        {"load": [Target(1, "duckdb")], MEMORY_ROW: [Target(512)]},
        ("jsonlake", "duckdb"),
    )


DATA_SETS = {
    "gzip": against_duckdb("small", write_gzip, CompressedDay),
    "one_file": against_duckdb("small", write_one_file, load=load_once),
    "tiny_files": against_duckdb("events", write_tiny_files),
    "minio": DataSet(
        partial(cached_day, "small"),
        {"load": from_minio},
        {"load with 30 ms a request": [Target(1 / 1.5, "jsonlake", "load", "no delay")], MEMORY_ROW: [Target(512)]},
        ("jsonlake",),
    ),
}
