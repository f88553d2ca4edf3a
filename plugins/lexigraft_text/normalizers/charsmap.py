"""SentencePiece's compiled table of replacements.

Four bytes give the size of a double-array trie in the layout of Darts-clone. After the trie come the replacements,
in UTF-8, each ended by a zero byte. The table may come from anywhere, so every index is checked as it is used.
"""

import struct

from lexigraft import InvalidValueError

_HAS_VALUE = 1 << 8
_IS_VALUE = 1 << 31


def _damaged(cause: str) -> InvalidValueError:
    return InvalidValueError(f"precompiled_charsmap is damaged: {cause}; take it again from the original model")


def _offset(unit: int) -> int:
    return unit >> 10 << (8 if unit & 1 << 9 else 0)


class Charsmap:
    def __init__(self, blob: bytes) -> None:
        size = int.from_bytes(blob[:4], "little") // 4 * 4
        if size == 0 or 4 + size > len(blob):
            raise _damaged(f"it has {len(blob)} bytes and declares a trie of {size}")
        self.trie, self.values = blob[4 : 4 + size], blob[4 + size :]
        try:
            self.values.decode()
        except UnicodeDecodeError as error:
            raise _damaged(f"byte {4 + size + error.start} is not UTF-8") from None

    def shortest_match(self, key: bytes) -> tuple[int, str] | None:
        """The length in bytes of the shortest prefix of `key` that has a replacement, and that replacement."""
        node = _offset(self._unit(0))
        for size, byte in enumerate(key.partition(b"\0")[0], 1):
            unit = self._unit(node ^ byte)
            if unit & (_IS_VALUE | 0xFF) != byte:
                break
            node ^= byte ^ _offset(unit)
            if unit & _HAS_VALUE:
                return size, self._value(self._unit(node) & ~_IS_VALUE)
        return None

    def _unit(self, index: int) -> int:
        if 4 * index >= len(self.trie):
            raise _damaged(f"the trie has {len(self.trie) // 4} units and refers to unit {index}")
        unit: int = struct.unpack_from("<I", self.trie, 4 * index)[0]
        return unit

    def _value(self, start: int) -> str:
        if start > len(self.values) or b"\x80" <= self.values[start : start + 1] < b"\xc0":
            raise _damaged(f"no replacement starts at byte {start} of {len(self.values)}")
        end = self.values.find(0, start)
        return self.values[start : end if end >= 0 else None].decode()
