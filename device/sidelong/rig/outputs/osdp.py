"""A card reader on an access panel's OSDP bus, through libosdp. It talks on the secure channel alone."""

import termios
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sidelong.errors import InputError, Unavailable
from sidelong.rig.extras import import_extra, unavailable_on
from sidelong.rig.outputs.output import Grant
from sidelong.store.files import read_text

FormatName = Literal["raw32", "raw64", "h10301", "h10302", "h10304"]
KEY_BYTES = 16
PANEL_WAIT_S = 12.0  # a panel may leave a silent reader alone for 8 s
NO_PANEL = "No panel is polling this reader on the secure channel"
PORT_ERRORS = (OSError, termios.error)


class CardFormat(NamedTuple):
    facility_bits: int
    number_bits: int
    parity: bool  # Wiegand's: even over the first half, in front, and odd over the second, behind


CARD_FORMATS: dict[FormatName, CardFormat] = {
    "raw32": CardFormat(0, 32, False),
    "raw64": CardFormat(0, 64, False),
    "h10301": CardFormat(8, 16, True),
    "h10302": CardFormat(0, 35, True),
    "h10304": CardFormat(16, 19, True),
}


def card_bits(name: FormatName, facility: int, badge: int | None) -> str:
    """Encodes a badge number as the bits of a card in this format."""
    facility_bits, number_bits, parity = CARD_FORMATS[name]
    if badge is None:
        raise InputError("This person has no badge number")
    if badge >> number_bits:  # truncated, it would be someone else's number
        raise InputError(f"This person's badge number is past {2**number_bits - 1}, the most that {name} holds")
    bits = f"{facility << number_bits | badge:0{facility_bits + number_bits}b}"
    half = (len(bits) + 1) // 2  # of an odd number, the middle bit counts in both
    return f"{bits[:half].count('1') % 2}{bits}{1 - bits[-half:].count('1') % 2}" if parity else bits


def _read_key(path: Path) -> bytes:
    with suppress(UnicodeError):
        text = read_text(path, 1000)
        with suppress(ValueError):
            if len(key := bytes.fromhex(text)) == KEY_BYTES:
                return key
    raise InputError(f"{path} must hold {2 * KEY_BYTES} hexadecimal digits, as this prints: openssl rand -hex 16")


class _Bus:
    """libosdp's channel, called on its thread. It drops a card read whose deadline has passed."""

    def __init__(self, port: Any) -> None:
        self.port = port
        self.error: Exception | None = None
        self.card_queued, self.deadline = False, 0.0
        self._last = self._with_card = b""

    def read(self, max_bytes: int) -> bytes:
        try:
            return bytes(self.port.read(max_bytes))
        except PORT_ERRORS as error:
            self.error = error
            return b""

    def write(self, packet: bytes) -> int:
        self._last = bytes(packet)
        # A panel that missed a reply asks again, however much later, and libosdp then repeats the same bytes.
        may_hold_card = self.card_queued or self._last == self._with_card
        try:
            if not (may_hold_card and time.monotonic() > self.deadline):
                self.port.write(packet)
        except PORT_ERRORS as error:
            self.error = error
        return len(packet)

    def flush(self) -> None:
        with suppress(*PORT_ERRORS):
            self.port.reset_input_buffer()

    def note_card_sent(self) -> None:
        self._with_card, self.card_queued = self._last, False


class OsdpReader:
    def __init__(self, port: Path, baud: int, address: int, key_file: Path, card: FormatName, facility: int) -> None:
        self._osdp = osdp = import_extra("osdp", "osdp", "It needs Python 3.11 or later.")
        self._port, self._card, self._facility, key = port, card, facility, _read_key(key_file)
        with unavailable_on(PORT_ERRORS, f"The OSDP port {port}"):
            serial = import_extra("serial", "osdp").Serial(
                str(port), baud, timeout=0, write_timeout=0.5, exclusive=True
            )
        self._bus, self._sent = _Bus(serial), threading.Event()
        info = osdp.PDInfo(address, self._bus, key, flags=[osdp.LibFlag.EnforceSecure], baud_rate=baud)
        # Panels send light and buzzer commands regardless, and treat a refusal as a fault.
        abilities = [osdp.Capability.CardDataFormat, osdp.Capability.LEDControl, osdp.Capability.AudibleControl]
        capabilities = osdp.PDCapabilities([(ability, 1, 1) for ability in abilities])
        quiet = osdp.LogLevel.Emergency  # it would log each spoilt packet
        try:
            self._device = osdp.PeripheralDevice(info, capabilities, quiet, self._answer, self._completed)
        except Exception as error:  # it has no class of its own for this
            serial.close()
            raise InputError(f"libosdp refuses these settings ({error}). Does {key_file} hold a random key?") from error
        self._device.start()

    def _answer(self, command: Any) -> Any:
        commands, kinds = self._osdp.commands, self._osdp.StatusReportType
        if isinstance(command, (commands.Keyset, commands.Comset)):  # a restart would go back to the rig file's
            raise self._osdp.NakError(self._osdp.NakCode.Record)
        if isinstance(command, commands.Status):  # not tampered with, and powered
            return commands.Status(type=command.type, report=bytes(2 if command.type == kinds.Local else 1))
        return None

    def _completed(self, _: Any, status: Any) -> None:
        if status == self._osdp.CompletionStatus.Ok:
            self._bus.note_card_sent()
            self._sent.set()

    def check(self) -> str:
        if not self._device.sc_wait(PANEL_WAIT_S):
            raise Unavailable(self.poll(True))
        return f"a panel polls {self._port} on the secure channel"

    def send(self, grant: Grant) -> None:
        bits = card_bits(self._card, self._facility, grant.badge)
        if fault := self.poll(True):
            raise InputError(fault)
        size, formats = (len(bits) + 7) // 8, self._osdp.CardFormat
        card = self._osdp.events.CardRead(
            format=formats.Wiegand if CARD_FORMATS[self._card].parity else formats.Unspecified,
            data=int(bits.ljust(8 * size, "0"), 2).to_bytes(size, "big"),
            bits=len(bits),
        )
        self._sent.clear()
        self._bus.deadline, self._bus.card_queued = grant.deadline, True
        taken = self._device.submit_event(card) and self._sent.wait(grant.deadline - time.monotonic())
        if not taken:  # the reader is then closed, and its queue goes with it
            raise Unavailable("The panel did not ask for the card in time")

    def poll(self, station_ok: bool) -> str | None:
        while self._device.get_command(timeout=-1):  # they have been answered, and would pile up
            pass
        if self._bus.error:
            raise Unavailable(f"The OSDP port {self._port}: {self._bus.error}")
        return None if self._device.is_sc_active() else NO_PANEL

    def close(self) -> None:
        self._device.teardown()
        self._bus.port.close()
