"""Posts each match as JSON, signed as the Standard Webhooks specification says."""

import base64
import binascii
import hmac
import json
import socket
import ssl
import struct
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

from sidelong.errors import InputError, Unavailable
from sidelong.rig.extras import unavailable_on
from sidelong.rig.outputs.output import MAX_MATCH_AGE_S, Grant
from sidelong.store.files import read_text

MIN_SECRET_BYTES = 16


def _read_secret(path: Path) -> bytes:
    with suppress(UnicodeError, binascii.Error):
        text = "".join(read_text(path, 1000).split()).removeprefix("whsec_").rstrip("=")
        secret = base64.b64decode(text.encode("ascii") + b"=" * (-len(text) % 4), validate=True)
        if len(secret) >= MIN_SECRET_BYTES:
            return secret
    raise InputError(
        f"{path} must hold whsec_ and at least {MIN_SECRET_BYTES} random bytes in base64, "
        "as this prints: echo whsec_$(openssl rand -base64 32)"
    )


class Webhook:
    """Follows no redirect, uses no proxy, and never retries."""

    def __init__(self, url: str, secret_file: Path, ca_file: Path | None) -> None:
        self._url, self._secret = urlsplit(url), _read_secret(secret_file)
        try:
            self._tls = ssl.create_default_context(cafile=ca_file) if self._url.scheme == "https" else None
        except OSError as error:
            raise InputError(f"Cannot load the certificates in {ca_file}: {error}") from error

    @contextmanager
    def _connected(self) -> Iterator[HTTPConnection]:
        host = self._url.netloc
        connection = (
            HTTPSConnection(host, timeout=MAX_MATCH_AGE_S, context=self._tls)
            if self._tls
            else HTTPConnection(host, timeout=MAX_MATCH_AGE_S)
        )
        with unavailable_on((OSError, HTTPException), f"The webhook at {host}"), closing(connection):
            connection.connect()
            yield connection

    def check(self) -> str:
        """Connects and sends nothing, since a receiver may open the door on any signed request."""
        with self._connected():
            return f"the secret can be read, and {self._url.netloc} takes connections"

    def _headers(self, body: bytes) -> dict[str, str]:
        message_id, timestamp = f"msg_{uuid.uuid4().hex}", str(int(time.time()))
        digest = hmac.digest(self._secret, f"{message_id}.{timestamp}.".encode() + body, "sha256")
        return {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
        }

    def send(self, grant: Grant) -> None:
        body = json.dumps(grant.event).encode()
        target = self._url._replace(scheme="", netloc="", fragment="").geturl()
        with self._connected() as connection:
            if (left_s := grant.deadline - time.monotonic()) <= 0:
                raise Unavailable(f"The webhook at {self._url.netloc} took too long to connect")
            # Otherwise the kernel would go on sending for minutes, and deliver it when a cut cable is back.
            timeout = struct.pack("I", max(int(left_s * 1000), 1))
            connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, timeout)
            connection.request("POST", target, body, self._headers(body))
            status = connection.getresponse().status
        if not 200 <= status < 300:
            raise Unavailable(f"The webhook at {self._url.netloc} answered {status}")

    def poll(self, station_ok: bool) -> None:
        pass

    def close(self) -> None:
        pass
