"""A normalizer that runs several others in order."""

from collections.abc import Iterable

import attrs

from lexigraft import InvalidValueError
from lexigraft.plugin import Normalizer, Rewriter, abilities, component, limits


def _depth(parts: Iterable[object]) -> int:
    return 1 + max((_depth(part.normalizers) for part in parts if isinstance(part, Sequence)), default=0)


def _normalizers(given: Iterable[Normalizer]) -> tuple[Normalizer, ...]:
    if not isinstance(given, Iterable):
        raise InvalidValueError(f"Sequence: normalizers must be a list of normalizers, not {given!r:.60}")
    parts = tuple(given)
    for at, part in enumerate(parts):
        if isinstance(part, type) or not all(hasattr(step, "normalize") for step in abilities.flatten(part) or [part]):
            raise InvalidValueError(
                f"Sequence: normalizers[{at}] must be an instance of a normalizer, not {part!r:.60}"
            )
    if _depth(parts) > limits.MAX_NESTING:
        raise InvalidValueError(
            f"Sequence: sequences are nested more than {limits.MAX_NESTING} deep, which is the limit"
        )
    return parts


@component
class Sequence:
    """Runs normalizers in order.

    >>> from lexigraft_text.normalizers import NFD, StripAccents
    >>> Sequence([NFD(), StripAccents()]).normalize("café")
    'cafe'
    """

    normalizers: tuple[Normalizer, ...] = attrs.field(converter=_normalizers, metadata={"components": "normalizer"})

    def steps(self) -> tuple[Normalizer, ...]:
        return self.normalizers

    def normalize(self, text: str) -> str:
        original = text  # one limit for all the steps, whose growth would otherwise multiply
        for step in abilities.flatten(self):
            if not text:
                break
            text = step.apply(text, original) if isinstance(step, Rewriter) else step.normalize(text)
        return text
