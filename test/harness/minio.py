"""A real MinIO on loopback."""

import contextlib
import http.client
import secrets
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import psycopg

from harness import conda
from harness.environment import as_server_account, server_folder
from harness.file_server import create_server, free_port
from harness.signatures import aws_signature

NO_OUTBOUND_CALLS = {"MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off", "MINIO_BROWSER": "off"}
START_TIMEOUT_SECONDS = 60


class Minio:
    region = "us-east-1"

    def __init__(self, folder: Path):
        self._folder = folder
        self._client = conda.program("mc", "minio-client")
        self.address = f"127.0.0.1:{free_port()}"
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

    @property
    def keys(self) -> dict[str, str]:
        return {"access_key_id": self.access_key_id, "secret_access_key": self.secret_access_key}

    def create_server(self, connection: psycopg.Connection, location: str, name: str = "minio", **options: str) -> None:
        """Give the current user the credentials for a location."""
        defaults = {"location": location, "endpoint": self.endpoint, "region": self.region, "writable": "true"}
        create_server(connection, name, defaults | options, self.keys)

    def temporary_keys(self) -> dict[str, str]:
        """From the security token service."""
        body = b"Action=AssumeRole&Version=2011-06-15"
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        scope = f"{now[:8]}/{self.region}/sts/aws4_request"
        headers = {"content-type": "application/x-www-form-urlencoded", "host": self.address, "x-amz-date": now}
        signature = aws_signature(self.secret_access_key, scope, "POST", "/", headers, body)
        signed = f"Credential={self.access_key_id}/{scope},SignedHeaders={';'.join(headers)},Signature={signature}"
        with contextlib.closing(http.client.HTTPConnection(self.address)) as connection:
            connection.request("POST", "/", body, {**headers, "authorization": f"AWS4-HMAC-SHA256 {signed}"})
            answer = ElementTree.parse(connection.getresponse())
        tags = {"access_key_id": "AccessKeyId", "secret_access_key": "SecretAccessKey", "session_token": "SessionToken"}
        return {option: answer.findtext(".//{*}" + tag, "") for option, tag in tags.items()}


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
            **as_server_account(folder, {**keys, "MINIO_SITE_REGION": minio.region, **NO_OUTBOUND_CALLS}),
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
