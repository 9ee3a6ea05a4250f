"""Posts each match as JSON, signed as the Standard Webhooks specification says."""

import base64
import binascii
import hmac
import json
import socket
import ssl
import struct
import threading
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
PROBE_S, PROBE_WHILE_DOWN_S = 30.0, 2.0  # between connections that send nothing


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
        self._probe_at = 0.0
        self._unreachable: str | None = None
        self._refusal: str | None = None  # why the last match that reached the receiver was not taken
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
        """A failure concerns this grant, and `poll` reports it until the receiver has taken another."""
        try:
            with self._connected() as connection:
                self._refusal = "The last match got no answer"
                status = self._post(connection, grant)
        except Unavailable as error:
            self._probe_at, self._refusal = 0.0, self._refusal and str(error)
            raise InputError(str(error)) from error
        self._unreachable = self._refusal = None
        if not 200 <= status < 300:
            self._refusal = f"The webhook at {self._url.netloc} answered {status}"
            raise InputError(self._refusal)

    def _post(self, connection: HTTPConnection, grant: Grant) -> int:
        body = json.dumps(grant.event).encode()
        target = self._url._replace(scheme="", netloc="", fragment="").geturl()
        if (left_s := grant.deadline - time.monotonic()) <= 0:
            raise TimeoutError("it took too long to connect")
        # Otherwise the kernel would go on sending for minutes, and deliver it when a cut cable is back.
        timeout = struct.pack("I", max(int(left_s * 1000), 1))
        connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, timeout)
        # A socket's time-out starts again with each byte, so an answer that drips would hold up the next match.
        cut_off = threading.Timer(left_s, socket.socket.shutdown, (connection.sock, socket.SHUT_RD))
        cut_off.start()
        try:
            connection.request("POST", target, body, self._headers(body))
            return connection.getresponse().status
        except (OSError, HTTPException):
            if time.monotonic() >= grant.deadline:
                raise TimeoutError("timed out") from None
            raise
        finally:
            cut_off.cancel()

    def poll(self, station_ok: bool) -> str | None:
        if time.monotonic() >= self._probe_at:
            try:
                self.check()
                self._unreachable = None
            except Unavailable as error:
                self._unreachable = str(error)
            self._probe_at = time.monotonic() + (PROBE_WHILE_DOWN_S if self._unreachable else PROBE_S)
        return self._unreachable or self._refusal

    def close(self) -> None:
        pass
