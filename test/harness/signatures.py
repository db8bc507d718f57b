"""The signatures of the stores, written from their specifications, to check the extension's against."""

import base64
import hashlib
import hmac
import re
from email.message import Message
from urllib.parse import quote, unquote

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa


def aws_signature(secret: str, scope: str, method: str, target: str, headers: dict[str, str], body: bytes) -> str:
    """Signature Version 4, over the lower-case `headers`."""
    path, _, query = target.partition("?")
    pairs = [pair.partition("=") for pair in query.split("&") if pair]
    parameters = sorted((quote(unquote(name), safe=""), quote(unquote(value), safe="")) for name, _, value in pairs)
    request = [
        method,
        quote(unquote(path)),
        "&".join(f"{name}={value}" for name, value in parameters),
        "".join(f"{name}:{headers[name]}\n" for name in sorted(headers)),
        ";".join(sorted(headers)),
        hashlib.sha256(body).hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for step in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{headers['x-amz-date']}\n{scope}\n{digest}"]:
        key = hmac.digest(key, step.encode(), "sha256")
    return key.hex()


def is_oci_signature(key: rsa.RSAPublicKey, key_id: str, method: str, target: str, headers: Message) -> bool:
    fields = dict(re.findall(r'(\w+)="([^"]*)"', headers.get("authorization", "")))
    names = fields.get("headers", "").split()
    if (fields.get("keyId"), fields.get("algorithm"), fields.get("version")) != (key_id, "rsa-sha256", "1"):
        return False
    values = {"(request-target)": f"{method.lower()} {target}", "date": headers["date"], "host": headers["host"]}
    text = "\n".join(f"{name}: {values[name]}" for name in names)
    try:
        key.verify(base64.b64decode(fields["signature"]), text.encode(), padding.PKCS1v15(), hashes.SHA256())
    except InvalidSignature:
        return False
    return set(names) == set(values)
