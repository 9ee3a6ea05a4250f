"""A template as bytes. docs/formats.md gives the layout."""

import math
import struct
import zlib

import numpy as np

from sidelong.errors import InputError
from sidelong.recognition.alignment import PLANES
from sidelong.recognition.template import CODE_COLUMNS, Code, Template

MAGIC, FORMAT = b"SLTM", 1
MOST_CODES = 2
HEADER = struct.Struct("<4sHBBff32s")  # magic, format, codes, planes, yaw, pitch, encoder
CHECKSUM = struct.Struct("<I")


def _record(planes: int) -> np.dtype:
    return np.dtype([("redundancy", "<f8"), ("words", "<u8", (2, planes, CODE_COLUMNS))])


def template_to_bytes(template: Template) -> bytes:
    planes = len(template.codes[0].bits)
    gaze = template.yaw_deg, template.pitch_deg
    body = HEADER.pack(MAGIC, FORMAT, len(template.codes), planes, *gaze, template.encoder.encode("ascii"))
    body += np.array([(code.redundancy, code.words) for code in template.codes], _record(planes)).tobytes()
    return body + CHECKSUM.pack(zlib.crc32(body))


def template_from_bytes(content: bytes) -> Template:
    if len(content) < HEADER.size + CHECKSUM.size or not content.startswith(MAGIC):
        raise InputError("This is not a Sidelong template")
    _, version, count, planes, yaw, pitch, encoder = HEADER.unpack_from(content)
    if version != FORMAT:
        raise InputError(f"A template has format {version}; this Sidelong reads format {FORMAT}")
    body, size = content[: -CHECKSUM.size], HEADER.size + count * _record(planes).itemsize
    if (
        not 0 < count <= MOST_CODES
        or not 0 < planes <= PLANES
        or len(body) != size
        or CHECKSUM.pack(zlib.crc32(body)) != content[size:]
    ):
        raise InputError("A template is damaged: its length or checksum is wrong")
    records = np.frombuffer(body, _record(planes), offset=HEADER.size)
    codes = tuple(Code(bits.copy(), mask.copy(), float(redundancy)) for redundancy, (bits, mask) in records)
    if not (all(0.99 <= code.redundancy < math.inf for code in codes) and math.isfinite(yaw + pitch)):
        raise InputError("A template is damaged: it holds an impossible number")
    if not encoder.isascii():
        raise InputError("A template is damaged: its encoder's name is not ASCII")
    return Template(encoder.rstrip(b"\0").decode(), codes, yaw, pitch)
