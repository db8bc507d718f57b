"""Stand-ins on loopback for the stores that cannot be run here. They check signatures, and fail on request."""

import base64
import contextlib
import email.utils
import functools
import hashlib
import json
import re
import secrets
import socket
import ssl
import struct
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, quote_plus, unquote, urlsplit
from xml.sax.saxutils import escape

import psycopg
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from harness.file_server import create_server, files_in, serving
from harness.signatures import aws_signature, is_oci_signature


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, store, *arguments):
        self.store = store
        with contextlib.suppress(OSError):
            super().__init__(*arguments)

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.query = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        self.store.requests.append((self.client_address, self.command, self.path))
        self.store.deliver(self, self.store.answer(self))

    do_PUT = do_DELETE = do_GET

    def log_message(self, *arguments):
        pass

    def send(self, answer: Answer, length: int | None = None) -> None:
        """With a length, the body breaks off there."""
        self.send_response(answer.status)
        for name, value in {"Content-Length": str(len(answer.body)), **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body[:length])
        self.close_connection = length is not None

    def reset(self) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()
        self.close_connection = True

    def stall(self) -> None:
        """Until the client hangs up."""
        self.rfile.read()
        self.close_connection = True


class MockStore:
    """One bucket. To make it misbehave, replace `deliver`."""

    page_size = 3
    missing_code = ""
    root: str  # the path that precedes a key

    def __init__(self):
        self.objects: dict[str, bytes] = {}
        self.requests: list[tuple[object, str, str]] = []
        self.deliver: Callable[[Request, Answer], None] = Request.send
        self.url = ""
        self.keys: dict[str, str] = {}

    @contextlib.contextmanager
    def running(self, tls: ssl.SSLContext | None = None) -> Iterator["MockStore"]:
        with serving(functools.partial(Request, self), tls) as self.url:
            yield self

    @property
    def location(self) -> str:
        return self.url + self.root[1:]

    def server_options(self) -> dict[str, str]:
        return {}

    def upload(self, folder: Path) -> str:
        self.objects.update(files_in(folder))
        return self.location

    def create_server(self, connection: psycopg.Connection, location: str, name: str = "mock", **options: str) -> None:
        create_server(connection, name, {"location": location, **self.server_options(), **options}, self.keys)

    def etag(self, key: str) -> str:
        return f'"{hashlib.md5(self.objects[key]).hexdigest()}"'

    def refusal(self, request: Request) -> Answer | None:
        raise NotImplementedError

    def listing(self, request: Request) -> Answer:
        return self.error(404, self.missing_code)

    def error(self, status: int, code: str) -> Answer:
        return Answer(status)

    def page(self, request: Request, start: str) -> tuple[list[str], str | None]:
        """The keys from `start` on, and the first of the next page. Folders take room, as they do in real pages."""
        prefix = request.query.get("prefix", "")
        keys = sorted(key for key in list(self.objects) if key.startswith(prefix) and key >= start)
        shown = [k for k in keys[: self.page_size] if "delimiter" not in request.query or "/" not in k[len(prefix) :]]
        return shown, keys[self.page_size] if len(keys) > self.page_size else None

    def answer(self, request: Request) -> Answer:
        if refusal := self.refusal(request):
            return refusal
        path = unquote(urlsplit(request.path).path)
        if not (path + "/").startswith(self.root):
            return self.error(404, "NoSuchBucket")
        key = path[len(self.root) :]
        if not key:
            return self.listing(request)
        if request.command == "PUT":
            self.objects[key] = request.body
            return Answer(200)
        if key not in self.objects:
            return self.error(404, self.missing_code)
        if request.command == "DELETE":
            del self.objects[key]
            return Answer(204)
        return self.content(request, self.objects[key], self.etag(key))

    def content(self, request: Request, body: bytes, etag: str) -> Answer:
        if request.headers.get("if-match", etag) != etag:
            return self.error(412, "PreconditionFailed")
        if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("range", ""))):
            return Answer(200, body, {"ETag": etag})
        first, last = int(wanted[1]), int(wanted[2] or len(body) - 1)
        if first >= len(body):
            return self.error(416, "InvalidRange")
        return Answer(206, body[first : last + 1], {"ETag": etag, "Content-Range": f"bytes {first}-{last}/{len(body)}"})


class MockWeb(MockStore):
    root = "/files/"

    def __init__(self):
        super().__init__()
        self.keys = {"bearer_token": secrets.token_hex(16)}

    def refusal(self, request):
        basic = base64.b64encode(f"{self.keys.get('http_user')}:{self.keys.get('http_password')}".encode()).decode()
        accepted = (f"Bearer {self.keys.get('bearer_token')}", f"Basic {basic}")
        return None if request.headers["authorization"] in accepted else Answer(401)


class MockS3(MockStore):
    root = "/bucket/"
    location = "s3://bucket/"
    region = "eu-north-1"
    missing_code = "NoSuchKey"

    def __init__(self):
        super().__init__()
        self.keys = {name: secrets.token_hex(16) for name in ("access_key_id", "secret_access_key", "session_token")}

    def server_options(self):
        return {"endpoint": self.url, "region": self.region}

    def error(self, status, code):
        return Answer(status, f"<Error><Code>{code}</Code></Error>".encode())

    def refusal(self, request):
        form = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\d+/(.+)/s3/aws4_request), ?SignedHeaders=(.+), ?Signature=(\w+)"
        if not (parts := re.fullmatch(form, request.headers.get("authorization", ""))):
            return self.error(403, "AccessDenied")
        key_id, scope, region, names, signature = parts.groups()
        signed = {name: request.headers[name] for name in names.split(";")}
        if region != self.region:
            return Answer(301, headers={"x-amz-bucket-region": self.region, "Location": self.url + "elsewhere"})
        if (key_id, signed.get("x-amz-security-token")) != (self.keys["access_key_id"], self.keys.get("session_token")):
            return self.error(403, "InvalidAccessKeyId")
        secret = self.keys["secret_access_key"]
        if signature != aws_signature(secret, scope, request.command, request.path, signed, request.body):
            return self.error(403, "SignatureDoesNotMatch")
        return None

    def listing(self, request):
        keys, following = self.page(request, base64.b64decode(request.query.get("continuation-token", "")).decode())
        token = base64.b64encode((following or "").encode()).decode()
        ending = f"<EncodingType>url</EncodingType><NextContinuationToken>{token}</NextContinuationToken>"
        return self.result(keys, quote_plus, following, ending)

    def result(self, keys, spell, following, ending):
        entries = "".join(
            f"<Contents><Key>{spell(key)}</Key><Size>{len(self.objects[key])}</Size>"
            f"<ETag>{self.etag(key)}</ETag></Contents>"
            for key in keys
        )
        truncated = f"<IsTruncated>{str(following is not None).lower()}</IsTruncated>"
        return Answer(200, f"<ListBucketResult>{truncated}{entries}{ending}</ListBucketResult>".encode())


class MockOciCompatible(MockS3):
    """Knows only the first version of listing, which is all that OCI promises."""

    region = "us-ashburn-1"

    def listing(self, request):
        keys, following = self.page(request, request.query.get("marker", "") + "\0")
        last = max((key for key in list(self.objects) if key < (following or "")), default="")
        return self.result(keys, escape, following, f"<NextMarker>{escape(last)}</NextMarker>")


class MockGoogle(MockS3):
    location = "gs://bucket/"
    region = "auto"

    def __init__(self):
        super().__init__()
        del self.keys["session_token"]

    def server_options(self):
        return {"endpoint": self.url}

    def content(self, request, body, etag):
        # Google would decompress such an object, and ignore Range.
        if body.startswith(b"\x1f\x8b") and request.headers["accept-encoding"] != "gzip":
            return self.error(400, "WouldTranscode")
        return super().content(request, body, etag)


@functools.cache
def rsa_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class MockOci(MockStore):
    root = "/n/space/b/bucket/o/"
    missing_code = "ObjectNotFound"

    def __init__(self):
        super().__init__()
        passphrase = secrets.token_hex(16)
        encryption = serialization.BestAvailableEncryption(passphrase.encode())
        pem = rsa_key().private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
        self.keys = {"tenancy_ocid": "ocid1.tenancy", "user_ocid": "ocid1.user", "fingerprint": "0a:1b"}
        self.key_id = "/".join(self.keys.values())
        self.keys |= {"private_key": pem.decode(), "key_passphrase": passphrase}

    def etag(self, key):
        return super().etag(key).strip('"')

    def error(self, status, code):
        return Answer(status, json.dumps({"code": code.replace("NoSuchBucket", "BucketNotFound")}).encode())

    def refusal(self, request):
        is_signed = is_oci_signature(
            rsa_key().public_key(), self.key_id, request.command, request.path, request.headers
        )
        if (
            is_signed
            and abs(email.utils.parsedate_to_datetime(request.headers["date"]).timestamp() - time.time()) < 300
        ):
            return None
        return self.error(401, "NotAuthenticated")

    def listing(self, request):
        keys, following = self.page(request, request.query.get("start", ""))
        fields = request.query.get("fields", "name").split(",")
        entries = [{"name": key, "size": len(self.objects[key]), "etag": self.etag(key)} for key in keys]
        objects = [{name: entry[name] for name in fields} for entry in entries]
        return Answer(200, json.dumps({"objects": objects, "nextStartWith": following}).encode())


class MockOciPreauthenticated(MockOci):
    def __init__(self):
        super().__init__()
        self.keys = {"par_token": secrets.token_urlsafe(32)}

    def refusal(self, request):
        start = f"/p/{self.keys['par_token']}"
        if not request.path.startswith(start + "/") or "authorization" in request.headers:
            return self.error(401, "NotAuthenticated")
        request.path = request.path.removeprefix(start)
        return None
