"""A real MinIO on loopback."""

import contextlib
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import psycopg
from psycopg import sql

from harness import conda
from harness.environment import as_server_account, server_folder

NO_OUTBOUND_CALLS = {"MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off", "MINIO_BROWSER": "off"}
START_TIMEOUT_SECONDS = 60


class Minio:
    region = "us-east-1"

    def __init__(self, folder: Path):
        self._folder = folder
        self._client = conda.program("mc", "minio-client")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.endpoint = f"http://{self.address}"
        # Every local user can reach the port.
        self.access_key_id = secrets.token_hex(10)
        self.secret_access_key = secrets.token_hex(20)

    def mc(self, *arguments: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Run MinIO's client, in which this server has the alias `store`."""
        variables = {
            "HOME": str(self._folder),
            "PATH": "/usr/bin:/bin",
            "MC_HOST_store": f"http://{self.access_key_id}:{self.secret_access_key}@{self.address}",
            **NO_OUTBOUND_CALLS,
        }
        command = [self._client, "--quiet", "--config-dir", self._folder / "client", *arguments]
        result = subprocess.run(command, env=variables, capture_output=True, text=True)
        if check and result.returncode != 0:
            raise RuntimeError(f"mc failed:\n{result.stdout}{result.stderr}")
        return result

    def upload(self, folder: Path, bucket: str | None = None) -> str:
        """Copy what a folder holds into a bucket, by default a new one. Returns `s3://bucket/`."""
        bucket = bucket or f"bucket-{secrets.token_hex(6)}"
        self.mc("mb", "--ignore-existing", f"store/{bucket}")
        self.mc("mirror", "--overwrite", folder, f"store/{bucket}")
        return f"s3://{bucket}/"

    def create_server(self, connection: psycopg.Connection, location: str, name: str = "minio") -> None:
        """Give the current user the credentials for a location."""
        statements = sql.SQL(
            """CREATE SERVER {name} FOREIGN DATA WRAPPER jsonlake
                   OPTIONS (location {location}, endpoint {endpoint}, region {region});
               CREATE USER MAPPING FOR CURRENT_USER SERVER {name}
                   OPTIONS (access_key_id {key}, secret_access_key {secret})"""
        )
        connection.execute(
            statements.format(
                name=sql.Identifier(name),
                location=location,
                endpoint=self.endpoint,
                region=self.region,
                key=self.access_key_id,
                secret=self.secret_access_key,
            )
        )


@contextlib.contextmanager
def running_minio(scratch: Path) -> Iterator[Minio]:
    program = conda.program("minio", "minio-server")
    with server_folder(scratch) as folder, open(folder / "server.log", "w") as log:
        minio = Minio(folder)
        keys = {"MINIO_ROOT_USER": minio.access_key_id, "MINIO_ROOT_PASSWORD": minio.secret_access_key}
        server = subprocess.Popen(
            [program, "server", "--address", minio.address, folder / "data"],
            stdout=log,
            stderr=log,
            **as_server_account(folder, {**keys, **NO_OUTBOUND_CALLS}),
        )
        try:
            deadline = time.monotonic() + START_TIMEOUT_SECONDS
            while minio.mc("ls", "store", check=False).returncode != 0:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"MinIO did not start:\n{Path(log.name).read_text()}")
                time.sleep(0.1)
            yield minio
        finally:
            server.kill()
            server.wait()
