"""Serves a station on this machine's loopback address."""

import signal
import socket
import sys
from collections.abc import Callable

import uvicorn

from sidelong.errors import InputError
from sidelong.station.station import Station
from sidelong.web.app import create_app

HOST = "127.0.0.1"


def sign_in_link(port: int, token: str) -> str:
    return f"http://{HOST}:{port}/?token={token}"


def serve(station: Station, token: str, port: int, listening: Callable[[int], None]) -> None:
    """Runs until interrupted. `listening` gets the port once connections are taken; port 0 picks a free one."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}") from error
    # uvicorn raises the signal again once it has shut down. Leaving by exception lets callers clean up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    # No access log: the sign-in link would put the token in it.
    config = uvicorn.Config(create_app(station, token), access_log=False, log_level="warning", ws="none")
    with listener, station:
        listening(listener.getsockname()[1])
        uvicorn.Server(config).run([listener])
