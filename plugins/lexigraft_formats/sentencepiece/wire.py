"""As much of the Protocol Buffers wire format as a SentencePiece model needs."""

import struct
from collections.abc import Iterator

from lexigraft import InvalidValueError

_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5

Value = int | float | bytes


def read_fields(data: bytes) -> Iterator[tuple[int, Value]]:
    """Return the number and the value of each field of a message. Integers are signed, and fixed sizes are floats."""
    at = 0
    while at < len(data):
        key, at = _read_varint(data, at)
        number, kind = key >> 3, key & 7
        if number == 0 or kind not in (_VARINT, _FIXED64, _SIZED, _FIXED32):
            raise InvalidValueError(f"there is a field {number} of wire type {kind}")
        if kind == _VARINT:
            value, at = _read_varint(data, at)
            yield number, value - (1 << 64) if value >> 63 else value
            continue
        size, at = _read_varint(data, at) if kind == _SIZED else (4 if kind == _FIXED32 else 8, at)
        if size > len(data) - at:
            raise InvalidValueError(f"it ends in the middle of field {number}")
        content, at = data[at : at + size], at + size
        yield number, content if kind == _SIZED else struct.unpack("<f" if kind == _FIXED32 else "<d", content)[0]


def write_field(number: int, value: Value | str) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value % (1 << 64))
    if isinstance(value, float):
        return _varint(number << 3 | _FIXED32) + struct.pack("<f", value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | _SIZED) + _varint(len(content)) + content


def _read_varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return value % (1 << 64), start + count + 1
    raise InvalidValueError("a number does not end")


def _varint(value: int) -> bytes:
    digits = bytearray()
    while value >= 0x80:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*digits, value])
