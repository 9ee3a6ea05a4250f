"""The secrets that open a station's dashboard and API, each with a name and a role."""

import hashlib
import re
import secrets
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Literal

from sidelong.errors import InputError
from sidelong.store.files import locked, private_folder, write_private
from sidelong.validation import Strict, read_json

Role = Literal["admin", "operator", "door", "monitor"]
LINK = "link"  # the name of the admin's token in the sign-in link
MIN_LENGTH = 20


class Token(Strict):
    name: str
    role: Role
    created: datetime
    sha256: str  # of 256 random bits, which need neither a salt nor a slow hash


class _TokenFile(Strict):
    format: Literal[1] = 1
    tokens: tuple[Token, ...] = ()


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()


def _version(path: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_ctime_ns, status.st_size
    return None


class Tokens:
    """Kept in the data folder, where the command line may change them under a running station."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._link_file, self._file = folder, folder / "token", folder / "tokens.json"
        self._cached: tuple[object, dict[str, Token]] = None, {}

    def link_secret(self) -> str:
        """Made on first use. It alone is not hashed, since `sidelong link` prints it again and again."""
        if not self._link_file.exists():
            write_private(self._link_file, secrets.token_urlsafe(32).encode())
        secret = self._link_file.read_text(encoding="ascii", errors="replace").strip()
        if len(secret) < MIN_LENGTH or not secret.isascii():
            raise InputError(
                f"{self._link_file} must hold at least {MIN_LENGTH} ASCII characters. Delete it to get a new token"
            )
        return secret

    def _link(self) -> list[Token]:
        if not self._link_file.exists():
            return []
        created = datetime.fromtimestamp(int(self._link_file.stat().st_mtime), timezone.utc)
        return [Token(name=LINK, role="admin", created=created, sha256=_digest(self.link_secret()))]

    def _named(self) -> list[Token]:
        return list(read_json(self._file, _TokenFile).tokens) if self._file.exists() else []

    def _save(self, tokens: list[Token]) -> None:
        write_private(self._file, _TokenFile(tokens=tuple(tokens)).model_dump_json(indent=2).encode())

    def all(self) -> list[Token]:
        return self._link() + self._named()

    def add(self, name: str, role: Role) -> str:
        """Returns the secret, which is kept nowhere."""
        if not re.fullmatch(r"\w([\w .@-]{0,62}\w)?", name):
            raise InputError(f"A token's name has 1 to 64 letters or digits, with any of ' .@-_' between: not {name!r}")
        # In hexadecimal, so that none starts with a dash and is taken for an option.
        secret, now = secrets.token_hex(32), datetime.now(timezone.utc).replace(microsecond=0)
        with locked(private_folder(self._folder)):
            tokens = self._named()
            if name.casefold() in (LINK, *(token.name.casefold() for token in tokens)):
                raise InputError(f"There is already a token named {name!r}. Revoke it, or choose another name")
            self._save([*tokens, Token(name=name, role=role, created=now, sha256=_digest(secret))])
        return secret

    def revoke(self, name: str) -> None:
        """The link's token is replaced, so that the admin can always sign in."""
        with locked(self._folder):
            if name.casefold() == LINK:
                self._link_file.unlink(missing_ok=True)
                self.link_secret()
                return
            tokens = self._named()
            kept = [token for token in tokens if token.name.casefold() != name.casefold()]
            if kept == tokens:
                raise InputError(f"There is no token named {name!r}. `sidelong token list` shows them")
            self._save(kept)

    def find(self, secret: str) -> Token | None:
        """As the files stand now. A file that is damaged lets nobody in, and `doctor` names it."""
        version = _version(self._link_file), _version(self._file)
        if version != self._cached[0]:
            found = {}
            for read in (self._link, self._named):
                with suppress(InputError, OSError):
                    found.update({token.sha256: token for token in read()})
            self._cached = version, found
        return self._cached[1].get(_digest(secret))
