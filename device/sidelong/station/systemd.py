"""Signal handling, and systemd's readiness and watchdog notifications."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Callable


def leave_on_sigterm(status: int = 128 + signal.SIGTERM) -> None:
    """Exits by an exception, so that the arm is stopped, relays are switched off and files are tidied."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(status))
    for other in (signal.SIGHUP, signal.SIGQUIT):  # a closed terminal, and Ctrl+\
        if signal.getsignal(other) != signal.SIG_IGN:  # as under nohup
            signal.signal(other, lambda *_: signal.raise_signal(signal.SIGTERM))


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)


def feed_watchdog(alive: Callable[[float], bool], stop: threading.Event) -> None:
    """`alive(seconds)` says whether every frame loop has run within that time."""
    limit_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6
    while limit_s and not stop.wait(limit_s / 4):
        if alive(limit_s / 2):
            notify("WATCHDOG=1")
