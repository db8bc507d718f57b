"""An HTTP server on loopback, and what the stores of the tests share."""

import contextlib
import functools
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psycopg
from psycopg import sql


class Server(ThreadingHTTPServer):
    # A load opens dozens of connections at once.
    request_queue_size = 128


@contextlib.contextmanager
def serving(handler: Callable[..., BaseHTTPRequestHandler], tls: ssl.SSLContext | None = None) -> Iterator[str]:
    """Answer requests with a handler, and yield the server's URL, which ends in a slash."""
    with Server(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02})
        thread.start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
            thread.join()


def serving_folder(folder: Path) -> contextlib.AbstractContextManager[str]:
    return serving(functools.partial(SimpleHTTPRequestHandler, directory=folder))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def files_in(folder: Path) -> dict[str, bytes]:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def create_server(connection: psycopg.Connection, name: str, options: dict[str, str], keys: dict[str, str]) -> None:
    """Make a foreign server, and a mapping for the current user."""

    def listed(values: dict[str, str]) -> sql.Composed:
        return sql.SQL(", ").join(sql.SQL("{} {}").format(sql.Identifier(key), value) for key, value in values.items())

    statements = sql.SQL(
        """CREATE SERVER {name} FOREIGN DATA WRAPPER jsonlake OPTIONS ({options});
           CREATE USER MAPPING FOR CURRENT_USER SERVER {name} OPTIONS ({keys})"""
    )
    connection.execute(statements.format(name=sql.Identifier(name), options=listed(options), keys=listed(keys)))
