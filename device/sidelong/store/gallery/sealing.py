"""Encrypts templates and sketches with AES-GCM, each bound to whose it is. docs/formats.md gives the layouts."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sidelong.errors import InputError
from sidelong.store.files import read_at_most, write_new, write_private

MAGIC = b"SLS1"
ID_BYTES, NONCE_BYTES, TAG_BYTES = 8, 12, 16
NONCE_AT = len(MAGIC) + ID_BYTES
BODY_AT = NONCE_AT + NONCE_BYTES
KEY_LINE = re.compile(r"sidelong-key-1:([0-9a-f]{64})")
MAX_BYTES = 100_000


def _new_line() -> bytes:
    return f"sidelong-key-1:{AESGCM.generate_key(256).hex()}\n".encode()


def make_key(path: Path) -> None:
    write_new(path, _new_line())


def add_key(path: Path) -> None:
    read_keys(path)
    write_private(path, path.read_bytes().rstrip() + b"\n" + _new_line())


def read_keys(path: Path) -> dict[str, AESGCM]:
    """By their ids, the newest last."""
    lines = [KEY_LINE.fullmatch(line) for line in read_at_most(path, MAX_BYTES).decode("utf-8-sig", "replace").split()]
    if not lines or not all(lines):
        raise InputError(f"{path} is not a gallery key. `sidelong gallery make-key FILE` writes one")
    keys = [bytes.fromhex(line[1]) for line in lines if line]
    return {hashlib.sha256(MAGIC + key).hexdigest()[: 2 * ID_BYTES]: AESGCM(key) for key in keys}


def sealed_head(key_id: str) -> bytes:
    """What everything that is sealed with that key starts with."""
    return MAGIC + bytes.fromhex(key_id)


def _associated(bound_to: tuple[str, ...]) -> bytes:
    return "\n".join(map(str, bound_to)).encode()  # a damaged row may hold anything


@dataclass(frozen=True)
class Sealer:
    """With no `current` key it leaves everything in the clear. With one it accepts nothing in the clear."""

    keys: dict[str, AESGCM] = field(default_factory=dict)
    current: str | None = None

    def seal(self, content: bytes, *bound_to: str) -> bytes:
        if not self.current:
            return content
        nonce = os.urandom(NONCE_BYTES)
        body = self.keys[self.current].encrypt(nonce, content, _associated(bound_to))
        return sealed_head(self.current) + nonce + body

    def open(self, stored: object, *bound_to: str) -> bytes:
        if not isinstance(stored, bytes):
            raise InputError("it has been overwritten")
        if not self.current:
            return stored
        if not stored.startswith(MAGIC) or len(stored) < BODY_AT + TAG_BYTES:
            raise InputError("it is not sealed")
        if not (key := self.keys.get(stored[len(MAGIC) : NONCE_AT].hex())):
            raise InputError("it is sealed with a key that the key file lacks")
        try:
            return key.decrypt(stored[NONCE_AT:BODY_AT], stored[BODY_AT:], _associated(bound_to))
        except InvalidTag:
            raise InputError("its seal is broken: it was altered, or is someone else's") from None


def sealer_for(sealed_with: str | None, key_file: Path | None, what: str) -> Sealer:
    """The file is read each time, so that a key can be added or withdrawn while stations run."""
    if not sealed_with:
        return Sealer()
    if not key_file:
        raise InputError(f"{what} is sealed. Give its key with --gallery-key, or gallery_key in the rig file")
    if sealed_with not in (keys := read_keys(key_file)):
        raise InputError(f"{key_file} is the wrong key: {what} is sealed with another, whose id is {sealed_with}")
    return Sealer(keys, sealed_with)
