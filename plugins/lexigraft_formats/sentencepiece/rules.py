"""SentencePiece's normalization rules, read as SentencePiece reads them: the longest rule that matches applies.

The rules are a double-array trie in the layout of Darts-clone, followed by the replacements. A damaged table only
gives fewer rules here, since the `Precompiled` normalizer that is built from it reports the damage.
"""

import struct
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

_HAS_VALUE, _IS_VALUE = 1 << 8, 1 << 31
# A damaged trie can have a cycle, so a walk over it is bounded.
_MAX_VISITS, _MAX_KEY_BYTES = 200_000, 256


class Rules:
    def __init__(self, table: bytes) -> None:
        count = min(int.from_bytes(table[:4], "little"), max(len(table) - 4, 0)) // 4
        self._units: tuple[int, ...] = struct.unpack(f"<{count}I", table[4 : 4 + 4 * count])
        self._values = table[4 + 4 * count :]
        self._root = _offset(self._unit(0))

    def apply(self, text: str) -> str:
        """Rewrite a text by the rules."""
        data, at, parts = text.encode(), 0, []
        while at < len(data):
            node, end, replacement = self._root, at + 1, data[at : at + 1]
            for place in range(at, min(len(data), at + _MAX_KEY_BYTES)):
                if (step := self._follow(node, data[place])) is None:
                    break
                node, value = step
                if value is not None:
                    end, replacement = place + 1, value
            parts.append(replacement)
            at = end
        return b"".join(parts).decode(errors="replace")

    def across_characters(self) -> Iterator[tuple[str, str]]:
        """Find the rules that match several characters, other than a character with its marks."""
        labels = defaultdict(list)
        for index, unit in enumerate(self._units):
            if unit & 0xFF and not unit & _IS_VALUE:
                labels[index ^ (unit & 0xFF)].append(unit & 0xFF)
        waiting = [(self._root, b"")]
        for _ in range(_MAX_VISITS):
            if not waiting:
                return
            node, prefix = waiting.pop()
            for byte in labels[node]:
                key = prefix + bytes([byte])
                text, step = key.decode(errors="ignore"), self._follow(node, byte)
                if step is None or len(key) > _MAX_KEY_BYTES or (len(text) > 1 and _attaches(text[0], text[1])):
                    continue
                if len(text) > 1 and step[1] is not None:
                    yield text, step[1].decode(errors="replace")
                waiting.append((step[0], key))

    def _follow(self, node: int, byte: int) -> tuple[int, bytes | None] | None:
        """Return the node that a byte leads to, with the replacement of the rule that ends there if there is one."""
        unit = self._unit(node ^ byte)
        if not byte or unit & (_IS_VALUE | 0xFF) != byte:
            return None
        node ^= byte ^ _offset(unit)
        if not unit & _HAS_VALUE:
            return node, None
        start = self._unit(node) & ~_IS_VALUE
        return node, self._values[start : self._values.find(0, start)]

    def _unit(self, index: int) -> int:
        return self._units[index] if index < len(self._units) else 0


def _offset(unit: int) -> int:
    return unit >> 10 << (8 if unit & 1 << 9 else 0)


def _attaches(before: str, char: str) -> bool:
    """Whether a character attaches to the one before it, as an accent or a Hangul vowel does.

    The rules may come from a newer Unicode than Python's, so a character that Python does not know counts too.
    """
    first = unicodedata.normalize("NFKD", char)[0]
    is_mark = unicodedata.category(first) in ("Mn", "Mc", "Me", "Cn") or "\u1160" <= first <= "\u11ff"
    return is_mark or len(unicodedata.normalize("NFC", before + first)) == 1
