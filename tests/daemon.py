"""Runs a station in a process of its own, on loopback."""

import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def running(*arguments, **options):
    command = [sys.executable, "-m", "sidelong", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.wait(30)
