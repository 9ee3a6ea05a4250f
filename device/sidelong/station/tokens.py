"""The secrets that open a station's dashboard and API. The gallery keeps their hashes, each with a name and a role."""

import re
import secrets
import time
from contextlib import suppress
from datetime import datetime

from sidelong.errors import InputError, Unavailable
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.records import Role, Token, token_id

__all__ = ["Role", "Token", "Tokens"]
LINK = "link"  # the name of the admin's tokens in sign-in links
MAX_LINKS = 100  # a script may ask for one at every run; past this the oldest is revoked, except the first
CACHE_S = 1.0  # a file's change time is too coarse to rely on alone
RETRY_S = 0.2  # trying a locked file holds up the web server for a moment


class Tokens:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._known, self._retry_at = gallery, dict[str, Token](), 0.0
        self._read_at: tuple[int, float] | None = None

    def all(self) -> list[Token]:
        """Without the server, those that the station's copy has."""
        with suppress(Unavailable):
            self._gallery.catch_up()
        return self._gallery.tokens()

    def _named(self, name: str) -> list[Token]:
        return [token for token in self.all() if token.name.casefold() == name.casefold()]

    def _make(self, name: str, role: Role, actor: str, replacing: list[Token]) -> str:
        secret = secrets.token_hex(32)  # hexadecimal, so that none starts with a dash and is taken for an option
        token = Token(token_id(secret), name, role, datetime.fromisoformat(self._gallery.clock.timestamp()))
        self._gallery.change_tokens([token], replacing, actor)
        self._read_at = None
        return secret

    def add(self, name: str, role: Role, actor: str = "") -> str:
        """Returns the secret, which is kept nowhere."""
        if not re.fullmatch(r"\w([\w .@-]{0,62}\w)?", name):
            raise InputError(f"A token's name has 1 to 64 letters or digits, with any of ' .@-_' between: not {name!r}")
        if name.casefold() == LINK or self._named(name):
            raise InputError(f"There is already a token named {name!r}. Revoke it, or choose another name")
        return self._make(name, role, actor, [])

    def new_link(self, actor: str = "") -> str:
        """Returns the secret of a new sign-in link. The first is always kept, as it is the likeliest to be saved."""
        return self._make(LINK, "admin", actor, self._named(LINK)[1 : 2 - MAX_LINKS])

    def revoke(self, name: str, actor: str = "") -> None:
        """Revokes every token of that name. Without the server it still holds here, and is passed on later."""
        if not (tokens := self._named(name)) and name.casefold() != LINK:
            raise InputError(f"There is no token named {name!r}. `sidelong token list` shows them")
        try:
            self._gallery.change_tokens([], tokens, actor)
        except Unavailable as error:
            raise Unavailable(f"It is revoked at this station, and the gallery gets that later: {error}") from error

    def find(self, secret: str) -> Token | None:
        """Asks no server and waits for no lock. If the gallery cannot be read, the tokens last read from it hold."""
        try:
            state = self._gallery.path.stat().st_ctime_ns, time.monotonic() // CACHE_S
            if state != self._read_at and time.monotonic() >= self._retry_at:
                self._known, self._read_at = {token.id: token for token in self._gallery.tokens(timeout_s=0)}, state
        except (InputError, Unavailable, OSError):
            self._retry_at = time.monotonic() + RETRY_S
        token = self._known.get(token_id(secret))
        return None if not token or token.id in self._gallery.tombstones else token
