"""Takes connections, and limits their number and their time, so that callers without a token cannot keep others out."""

import asyncio
import logging
import math
import re
import socket
import ssl
import struct
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

log = logging.getLogger(__name__)
MAX_CONNECTIONS = 256  # well inside the usual limit of 1,024 open files
HEADERS_S = 10.0  # for the TLS handshake and a request's headers
GRACE_S = 0.1  # before a connection may be closed to make room: its first request is on its way
SWEEP_S, LOG_EVERY_S = 0.2, 60.0
QUEUED_S = 1.0  # in the kernel's queue, by when a caller has sent its first request or its TLS greeting
DROPPED_AT_ONCE = 100
_LAST_DATA_SENT = struct.Struct("44xI")  # of Linux's tcp_info, in ms; until something is sent, since connecting
Peer = tuple[str, int]


@dataclass
class Connection:
    socket: socket.socket
    host: str
    accepted: float  # by time.monotonic()
    deadline: float
    has_token: bool = False
    still_allowed: Callable[[], bool] | None = None  # while a request with a token is being served
    transport: asyncio.BaseTransport | None = None

    def wait_for_headers(self) -> None:
        self.deadline, self.still_allowed = time.monotonic() + HEADERS_S, None

    def close(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # which also ends a handshake that has no transport yet
        if isinstance(self.transport, asyncio.WriteTransport):
            self.transport.abort()


class Connections:
    def __init__(self) -> None:
        self._open: dict[Peer, Connection] = {}  # the oldest first
        self._starting: set[asyncio.Task[None]] = set()
        self._logged = -math.inf

    def of(self, peer: Peer | None) -> Connection | None:
        return self._open.get((peer[0], peer[1])) if peer else None

    async def accept(
        self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext | None
    ) -> None:
        """Until cancelled. While there is no room, callers wait their turn in the kernel's queue."""
        listener.setblocking(False)
        while True:
            await asyncio.sleep(0)  # accepting does not yield while callers are queued
            try:
                if not (caller := await _next_caller(listener, tls is not None)):
                    continue
                accepted, address = caller
            except OSError as error:  # such as running out of files
                self._warn(f"Cannot take a connection: {error.strerror}")
                await asyncio.sleep(GRACE_S)
                continue
            while not self._make_room():
                await asyncio.sleep(GRACE_S / 10)
            now = time.monotonic()
            self._close(address[:2])  # the same port may have called another of this machine's addresses
            self._open[address[:2]] = connection = Connection(accepted, address[0], now, now + HEADERS_S)
            self._starting.add(task := asyncio.create_task(_start(connection, protocol, tls)))
            task.add_done_callback(self._starting.discard)

    async def sweep(self) -> None:
        """Until cancelled, closes connections that are overdue, or whose token has been revoked."""
        while True:
            await asyncio.sleep(SWEEP_S)
            now = time.monotonic()
            for peer, each in list(self._open.items()):
                if now > each.deadline or (each.still_allowed and not each.still_allowed()):
                    self._close(peer)

    def _close(self, peer: Peer) -> None:
        if connection := self._open.pop(peer, None):
            connection.close()

    def _make_room(self) -> bool:
        """Closes the oldest idle connection of the host that has most, one that has shown no token if there is any."""
        if len(self._open) >= MAX_CONNECTIONS:
            self._open = {peer: each for peer, each in self._open.items() if each.socket.fileno() >= 0}
        if len(self._open) < MAX_CONNECTIONS:
            return True
        self._warn(f"All {MAX_CONNECTIONS} connections are in use; idle ones are being closed")
        idle = {peer: each for peer, each in self._open.items() if not each.still_allowed}
        idle = {peer: each for peer, each in idle.items() if not each.has_token} or idle
        for host, _ in Counter(each.host for each in idle.values()).most_common(1):
            oldest = next(peer for peer, each in idle.items() if each.host == host)
            if time.monotonic() - idle[oldest].accepted > GRACE_S:
                self._close(oldest)
                return True
        return False

    def _warn(self, message: str) -> None:
        if time.monotonic() - self._logged > LOG_EVERY_S:
            self._logged = time.monotonic()
            log.warning(message)


async def _next_caller(listener: socket.socket, tls: bool) -> tuple[socket.socket, Peer] | None:
    """Passes over those who stall, at a tenth of the cost of serving them, so that the queue stays short."""
    for _ in range(DROPPED_AT_ONCE):
        accepted, address = await asyncio.get_running_loop().sock_accept(listener)
        info = accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _LAST_DATA_SENT.size)
        with suppress(OSError):  # it has sent nothing, or has left
            if _LAST_DATA_SENT.unpack(info)[0] < 1000 * QUEUED_S or _has_asked(
                accepted.recv(16_384, socket.MSG_PEEK), tls
            ):
                return accepted, address
        accepted.close()
    return None


def _has_asked(sent: bytes, tls: bool) -> bool:
    """Whether this is a whole TLS record; or a request's whole headers, with a token if a body may follow."""
    if tls:
        return len(sent) >= 5 + int.from_bytes(sent[3:5], "big")
    return bool(re.search(rb"\n\r?\n", sent) and re.search(rb"^(GET|HEAD) |(?i:\nauthorization:|\ncookie:)", sent))


async def _start(connection: Connection, protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext | None) -> None:
    loop = asyncio.get_running_loop()
    try:
        connection.transport, _ = await loop.connect_accepted_socket(protocol, connection.socket, ssl=tls)
    except OSError:  # the caller left, or did not speak TLS
        connection.socket.close()
