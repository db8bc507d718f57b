"""Microsoft's emulator of Azure Blob Storage on loopback, installed from npm on first use."""

import base64
import contextlib
import hmac
import http.client
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, urlencode

import psycopg

from harness.environment import Unavailable, as_server_account, cache_folder, locked, server_folder
from harness.file_server import create_server, files_in, free_port

# The last release that runs on the Node.js of Debian 12.
PACKAGE = "azurite@3.35.0"
START_TIMEOUT_SECONDS = 120


def program() -> Path:
    if not (shutil.which("npm") and shutil.which("node")):
        raise Unavailable("Node.js or npm is not installed, and Azurite needs them")
    prefix = cache_folder() / "npm" / PACKAGE.replace("@", "-")
    finished = prefix / ".finished"
    with locked(prefix):
        if not finished.exists():
            print(f"Installing {PACKAGE} from npm into {prefix}", file=sys.stderr)
            options = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
            subprocess.run(["npm", "install", *options, "--prefix", prefix, PACKAGE], check=True)
            finished.touch()
    return prefix / "node_modules/.bin/azurite-blob"


class Azurite:
    account = "lake"

    def __init__(self) -> None:
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}/{self.account}"
        self.account_key = secrets.token_bytes(32)
        self.keys = {"sas_token": self.sas_token("rwdlc")}

    def sas_token(self, permissions: str, expiry: str = "2999-01-01T00:00:00Z") -> str:
        fields = {"sp": permissions, "ss": "b", "srt": "sco", "st": "", "se": expiry, "sip": "", "spr": ""}
        fields |= {"sv": "2021-02-12", "ses": ""}
        text = "".join(f"{value}\n" for value in [self.account, *fields.values()])
        fields["sig"] = base64.b64encode(hmac.digest(self.account_key, text.encode(), "sha256")).decode()
        return urlencode({name: value for name, value in fields.items() if value})

    def put(self, target: str, body: bytes = b"") -> None:
        """`target` ends where the signature can follow."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            path = f"/{self.account}/{target}{self.keys['sas_token']}"
            connection.request("PUT", path, body, {"x-ms-blob-type": "BlockBlob"})
            answer = connection.getresponse()
            if answer.status != http.HTTPStatus.CREATED:
                raise RuntimeError(f"Azurite answered {answer.status}: {answer.read()!r}")

    def upload(self, folder: Path) -> str:
        """Copy what a folder holds into a new container. Returns `az://container/`."""
        container = f"container-{secrets.token_hex(6)}"
        self.put(f"{container}?restype=container&")
        for key, body in files_in(folder).items():
            self.put(f"{container}/{quote(key)}?", body)
        return f"az://{container}/"

    def create_server(self, connection: psycopg.Connection, location: str, name: str = "azure", **options: str) -> None:
        create_server(connection, name, {"location": location, "endpoint": self.endpoint, **options}, self.keys)


@contextlib.contextmanager
def running_azurite(scratch: Path) -> Iterator[Azurite]:
    command = [program(), "--disableTelemetry", "--inMemoryPersistence", "--silent", "--blobHost", "127.0.0.1"]
    with server_folder(scratch) as folder, open(folder / "server.log", "w") as log:
        azurite = Azurite()
        accounts = {"AZURITE_ACCOUNTS": f"{azurite.account}:{base64.b64encode(azurite.account_key).decode()}"}
        server = subprocess.Popen(
            [*command, "--blobPort", str(azurite.port)], stdout=log, stderr=log, **as_server_account(folder, accounts)
        )
        try:
            deadline = time.monotonic() + START_TIMEOUT_SECONDS
            while "successfully listens" not in (output := Path(log.name).read_text()):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"Azurite did not start:\n{output}")
                time.sleep(0.1)
            yield azurite
        finally:
            server.kill()
            server.wait()
