"""A template as bytes. docs/formats.md gives the layout."""

import math
import struct
import zlib

import numpy as np

from sidelong.errors import InputError
from sidelong.recognition.encoding.template import CODE_COLUMNS, Code, Template
from sidelong.recognition.matching.alignment import PLANES
from sidelong.store.formats.surrounds import surround_from_bytes, surround_to_bytes

MAGIC, FORMAT = b"SLTM", 2  # format 1 is the same with no surround, and is still written for those that have none
MAX_CODES = 2
HEADER = struct.Struct("<4sHBBff32s")  # magic, format, codes, planes, yaw, pitch, encoder
REDUNDANCY, CHECKSUM = struct.Struct("<d"), struct.Struct("<I")


def template_to_bytes(template: Template) -> bytes:
    planes = len(template.codes[0].bits)
    gaze = template.yaw_deg, template.pitch_deg
    version = FORMAT if template.surround else 1
    body = HEADER.pack(MAGIC, version, len(template.codes), planes, *gaze, template.encoder.encode("ascii"))
    body += b"".join(REDUNDANCY.pack(code.redundancy) + code.words.tobytes() for code in template.codes)
    body += surround_to_bytes(template.surround)
    return body + CHECKSUM.pack(zlib.crc32(body))


def _code_at(content: bytes, at: int, planes: int) -> Code:
    words = np.ndarray((2, planes, CODE_COLUMNS), "<u8", content, at + REDUNDANCY.size).copy()
    return Code(words[0], words[1], *REDUNDANCY.unpack_from(content, at))


def template_from_bytes(content: bytes) -> Template:
    if len(content) < HEADER.size + CHECKSUM.size or not content.startswith(MAGIC):
        raise InputError("This is not a Sidelong template")
    _, version, count, planes, yaw, pitch, encoder = HEADER.unpack_from(content)
    if not 1 <= version <= FORMAT:
        raise InputError(f"A template has format {version}; this Sidelong reads formats 1 to {FORMAT}")
    each = REDUNDANCY.size + 2 * planes * CODE_COLUMNS * 8
    body, size = memoryview(content)[: -CHECKSUM.size], HEADER.size + count * each
    if (
        not 0 < count <= MAX_CODES
        or not 0 < planes <= PLANES
        or (len(body) != size if version == 1 else len(body) <= size)
        or CHECKSUM.pack(zlib.crc32(body)) != content[len(body) :]
    ):
        raise InputError("A template is damaged: its length or checksum is wrong")
    codes = tuple(_code_at(content, at, planes) for at in range(HEADER.size, size, each))
    if not (all(0.99 <= code.redundancy < math.inf for code in codes) and math.isfinite(yaw + pitch)):
        raise InputError("A template is damaged: it holds an impossible number")
    if not (encoder.isascii() and encoder.rstrip(b"\0").decode().isprintable()):
        raise InputError("A template is damaged: its encoder's name is not ASCII")
    surround = surround_from_bytes(bytes(body[size:]))
    return Template(encoder.rstrip(b"\0").decode(), codes, yaw, pitch, surround=surround)
