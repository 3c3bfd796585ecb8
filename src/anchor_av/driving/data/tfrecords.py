"""The framing of TFRecord files."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path

import google_crc32c

from anchor_av.core.errors import Problem
from anchor_av.formats.files.text import unreadable

MAX_RECORD_BYTES = 256_000_000
_HEADER = struct.Struct("<8sI")
_CHECK = struct.Struct("<I")
_PACKED = (b"\x1f\x8b", b"PK\x03\x04")
_AGAIN = "Download the shard again."


def checksum(data: bytes) -> int:
    crc = int(google_crc32c.value(data))
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def framed(payload: bytes) -> bytes:
    length = len(payload).to_bytes(8, "little")
    return _HEADER.pack(length, checksum(length)) + payload + _CHECK.pack(checksum(payload))


def read_records(path: Path, problems: list[Problem]) -> Iterator[tuple[int, bytes]]:
    """Each sound record's offset and payload, one at a time. Faults are added to `problems`.

    A damaged payload costs only its record. After a damaged length nothing more can be found.
    """

    def report(offset: int, message: str) -> None:
        problems.append(at_byte(path, offset, message))

    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if not size:
                report(0, f"the file is empty. {_AGAIN}")
            while (offset := file.tell()) < size:
                header = file.read(_HEADER.size)
                if fault := _header_fault(header, offset, size):
                    report(offset, fault)
                    return
                payload = file.read(int.from_bytes(header[:8], "little"))
                if file.read(_CHECK.size) == _CHECK.pack(checksum(payload)):
                    yield offset, payload
                else:
                    report(offset, f"the record fails its checksum, and is left out. {_AGAIN}")
    except OSError as error:
        problems += unreadable(path, error).problems


def at_byte(path: Path, offset: int, message: str) -> Problem:
    return Problem(str(path), None, f"at byte {offset}, {message}")


def _header_fault(header: bytes, offset: int, size: int) -> str | None:
    if len(header) < _HEADER.size:
        return f"the file ends within a record's header. {_AGAIN}"
    raw, check = _HEADER.unpack(header)
    if check != checksum(raw):
        if offset:
            return f"a record's length fails its checksum, so the rest cannot be read. {_AGAIN}"
        if header.startswith(_PACKED):
            return "the file is compressed. Unpack it first."
        return "this is not a TFRecord file, or its start is damaged. Name a shard of WOD-E2E."
    length = int.from_bytes(raw, "little")
    if length > MAX_RECORD_BYTES:
        return f"a record has {length:,} bytes, over the limit of {MAX_RECORD_BYTES:,}."
    if (lacking := offset + _HEADER.size + length + _CHECK.size - size) > 0:
        return f"the file ends {lacking:,} bytes short of the end of a record. {_AGAIN}"
    return None
