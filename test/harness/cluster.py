"""A throwaway PostgreSQL cluster, reachable only through a socket in its own private folder."""

import shutil
import socket
import subprocess
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from harness.environment import as_server_account, make_server_folder
from harness.installation import Installation

SUPERUSER = "postgres"


class Cluster:
    """As a context manager it is running inside the block, and removed after it."""

    def __init__(self, installation: Installation, scratch: Path, settings: dict[str, Any] | None = None):
        self.installation = installation
        self.folder = make_server_folder(scratch, "cluster-")
        self.data = self.folder / "data"
        self.log = self.folder / "server.log"
        self.settings: dict[str, Any] = {
            "listen_addresses": "",
            "port": 5432,
            "unix_socket_directories": self.folder,
            "timezone": "UTC",
            "shared_preload_libraries": "jsonlake" if installation.has_jsonlake else "",
            **(settings or {}),
        }
        # Variables for the server and its programs. Those here point clients at this cluster.
        self.variables = {"PGHOST": str(self.folder), "PGUSER": SUPERUSER}

    def __enter__(self) -> "Cluster":
        self.initdb()
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def run(self, program: str | Path, *arguments: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Run one of the installation's programs as the server's account. Its stdout and stderr are captured."""
        result = subprocess.run(
            [self.installation.bindir / program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            **as_server_account(self.folder, self.variables),
        )
        if check and result.returncode != 0:
            raise RuntimeError(f"{program} failed:\n{result.stdout}{result.stderr}{self.log_tail()}")
        return result

    def initdb(self, checksums: bool = True) -> None:
        options = ["--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync", f"--username={SUPERUSER}"]
        self.run("initdb", *options, "--data-checksums", self.data)
        # initdb's own default, and its option to turn them off, depend on the version.
        if not checksums:
            self.run("pg_checksums", "--disable", "--no-sync", self.data)

    def listen_on_loopback(self) -> None:
        """From the next start, for clients that cannot use the socket. Any local user can, so they need passwords."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.settings.update(listen_addresses="127.0.0.1", port=probe.getsockname()[1])
        self.variables["PGPORT"] = str(self.settings["port"])
        rules = "local all all trust\nlocal replication all trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self.data / "pg_hba.conf").write_text(rules)

    def start(self) -> None:
        """Start with the present `settings`, which override those of a data folder copied from elsewhere."""
        with open(self.data / "postgresql.conf", "a") as configuration:
            for name, value in self.settings.items():
                escaped = str(value).replace("\\", "\\\\").replace("'", "''")
                configuration.write(f"{name} = '{escaped}'\n")
        self.run("pg_ctl", "start", "--pgdata", self.data, "--log", self.log)

    def stop(self, mode: str = "fast") -> None:
        self.run("pg_ctl", "stop", "--pgdata", self.data, "--mode", mode)

    def restart(self, mode: str = "fast") -> None:
        """With mode "immediate" the server goes through crash recovery."""
        self.stop(mode)
        self.start()

    def remove(self) -> None:
        if self.run("pg_ctl", "status", "--pgdata", self.data, check=False).returncode == 0:
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def log_tail(self, lines: int = 80) -> str:
        text = self.log.read_text(errors="replace") if self.log.exists() else ""
        return "".join(text.splitlines(keepends=True)[-lines:])

    def connect(self, dbname: str = "postgres", **options: Any) -> psycopg.Connection:
        """In autocommit, and with no statement prepared behind the caller's back."""
        defaults = {"port": self.settings["port"], "user": SUPERUSER, "autocommit": True, "prepare_threshold": None}
        return psycopg.connect(host=str(self.folder), dbname=dbname, **{**defaults, **options})

    def create_database(self, name: str) -> psycopg.Connection:
        """Connect to a new database, which has the extension if the installation does."""
        with self.connect() as maintenance:
            maintenance.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        connection = self.connect(name)
        if self.installation.has_jsonlake:
            connection.execute("CREATE EXTENSION jsonlake")
        return connection

    def drop_database(self, name: str) -> None:
        with self.connect() as maintenance:
            maintenance.execute(sql.SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)").format(sql.Identifier(name)))
