"""Several normalizers as one."""

from collections.abc import Iterable

import attrs

from lexigraft import InvalidValueError
from lexigraft.plugin import Normalizer, Rewriter, apply_edits, expansion_limit, flatten, nested


def _normalizers(given: Iterable[Normalizer]) -> tuple[Normalizer, ...]:
    if not isinstance(given, Iterable):
        raise InvalidValueError(f"Sequence: normalizers must be a list of normalizers, not {given!r:.60}")
    parts = tuple(given)
    for at, part in enumerate(parts):
        if isinstance(part, type) or not (hasattr(part, "normalize") or hasattr(part, "steps")):
            raise InvalidValueError(
                f"Sequence: normalizers[{at}] must be an instance of a normalizer, not {part!r:.60}"
            )
    return parts


@attrs.frozen
class Sequence:
    """Runs normalizers in order.

    >>> from lexigraft_text.normalizers import NFD, StripAccents
    >>> Sequence([NFD(), StripAccents()]).normalize("café")
    'cafe'
    """

    normalizers: tuple[Normalizer, ...] = attrs.field(converter=_normalizers, metadata=nested("normalizer"))

    def steps(self) -> tuple[Normalizer, ...]:
        return self.normalizers

    def normalize(self, text: str) -> str:
        limit = expansion_limit(text)
        for step in flatten(self):
            if text:
                text = (
                    apply_edits(text, step.edits(text), limit) if isinstance(step, Rewriter) else step.normalize(text)
                )
        return text
