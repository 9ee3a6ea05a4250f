"""Two limits that uvicorn lacks, so that clients without a token cannot keep the others out.

uvicorn times a connection only between requests, not during the TLS handshake or the headers. And at its
`limit_concurrency` it refuses the newest client, whereas here the oldest idle one is closed.
"""

import asyncio
import logging
import math
import ssl
import time
from asyncio.sslproto import SSLProtocol
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

log = logging.getLogger(__name__)
MAX_CONNECTIONS = 256  # well inside the usual limit of 1,024 open files
HEADERS_TIMEOUT_S = 10.0  # includes the TLS handshake
LOG_INTERVAL_S = 60.0


class ClientConnection(asyncio.Protocol):
    """Registers an accepted connection, then hands it to uvicorn. Requests find it as `request.state.connection`."""

    transport: asyncio.Transport

    def __init__(self, limiter: "ConnectionLimiter", tls: ssl.SSLContext | None, **http_options: Any) -> None:
        self._limiter, self._tls, self._http_options = limiter, tls, http_options
        self._requests = 0
        self._token_is_valid: Callable[[], bool] = lambda: True
        self._deadline = time.monotonic() + HEADERS_TIMEOUT_S
        self.has_token = False

    def connection_made(self, transport: Any) -> None:
        self.transport, self.host = transport, (transport.get_extra_info("peername") or [""])[0]
        if not self._limiter.admit(self):
            return transport.abort()
        self._http_options["app_state"] = {"connection": self}
        protocol: Any = H11Protocol(**self._http_options)
        if self._tls:  # not left to uvicorn, which would show us the connection only after its handshake
            loop = asyncio.get_running_loop()
            protocol = SSLProtocol(loop, protocol, self._tls, waiter=None, server_side=True)  # type: ignore[arg-type]
        transport.set_protocol(protocol)
        protocol.connection_made(transport)

    @contextmanager
    def serving(self, token_is_valid: Callable[[], bool]) -> Iterator[None]:
        """Exempts the connection from both limits during a request that has a token."""
        self.has_token, self._token_is_valid = True, token_is_valid
        self._requests += 1  # a count, as a pipelined request may start before this one has returned
        try:
            yield
        finally:
            self._requests -= 1
            self.restart_timeout()

    def restart_timeout(self) -> None:
        self._deadline = time.monotonic() + HEADERS_TIMEOUT_S

    @property
    def idle(self) -> bool:
        return not self._requests

    @property
    def expired(self) -> bool:
        """Whether its headers are overdue, or its token was revoked while it was being answered."""
        if self.idle and not (self.has_token and self.transport.get_write_buffer_size()):
            return time.monotonic() > self._deadline
        return not self._token_is_valid()


class ConnectionLimiter:
    def __init__(self) -> None:
        self._open: list[ClientConnection] = []  # oldest first
        self._last_warning = -math.inf

    def admit(self, new: ClientConnection) -> bool:
        """Adds a connection, closing an idle one if there is no room. False if none is idle."""
        self._open = [each for each in self._open if each.transport.get_protocol()]  # None once it is closed
        if len(self._open) >= MAX_CONNECTIONS:
            if time.monotonic() - self._last_warning > LOG_INTERVAL_S:
                self._last_warning = time.monotonic()
                log.warning("All %d connections are in use; idle ones are being closed", MAX_CONNECTIONS)
            candidates = [each for each in self._open if not each.has_token] or [c for c in self._open if c.idle]
            if not candidates:
                return False
            busiest_host = Counter(each.host for each in candidates).most_common(1)[0][0]
            oldest = next(each for each in candidates if each.host == busiest_host)
            oldest.transport.abort()
            self._open.remove(oldest)
        self._open.append(new)
        return True

    def close_expired(self) -> None:
        for each in self._open:
            if each.transport.get_protocol() and each.expired:
                each.transport.abort()
