"""The random numbers behind dropout and sampling. The kernels draw the same ones, so a seed means one thing."""

_MASK = (1 << 64) - 1


class Random:
    """SplitMix64.

    >>> Random(0).bits()
    16294208416658607535
    """

    def __init__(self, seed: int) -> None:
        self._state = seed & _MASK

    def bits(self) -> int:
        """The next 64 random bits."""
        z = self._state = (self._state + 0x9E3779B97F4A7C15) & _MASK
        z = ((z ^ z >> 30) * 0xBF58476D1CE4E5B9) & _MASK
        z = ((z ^ z >> 27) * 0x94D049BB133111EB) & _MASK
        return z ^ z >> 31

    def uniform(self) -> float:
        """The next number in [0, 1)."""
        return (self.bits() >> 11) * 2.0**-53


def derive_seed(seed: int, index: int) -> int:
    """The seed of the `index`th text of a call, or word of a text. It depends on no thread and no earlier draw."""
    return Random(Random(seed).bits() + index).bits()
