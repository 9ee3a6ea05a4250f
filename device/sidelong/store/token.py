"""The secret that opens a station's dashboard and API."""

import secrets
from pathlib import Path

from sidelong.errors import InputError
from sidelong.store.files import write_private

LEAST_LENGTH = 20


def station_token(folder: Path) -> str:
    """Made on first use, and kept in `folder`."""
    path = folder / "token"
    if not path.exists():
        write_private(path, secrets.token_urlsafe(32).encode())
    token = path.read_text(encoding="ascii", errors="replace").strip()
    if len(token) < LEAST_LENGTH or not token.isascii():
        raise InputError(f"{path} must hold at least {LEAST_LENGTH} ASCII characters. Delete it to get a new token")
    return token
