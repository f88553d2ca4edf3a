"""Counting the tokens that one tokenizer gives for some texts."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import quoted
from lexigraft_reports.reachability import unknown_token

BATCH_CHARS: Final = 1 << 21


class Tally:
    """How often each id was given, with no special tokens added, no truncation and no padding."""

    def __init__(self, tokenizer: Tokenizer, name: str) -> None:
        self.tokenizer, self.name = tokenizer.replace(truncation=None, padding=None), name
        self.vocab = tokenizer.get_vocab()
        self.counts = np.zeros(tokenizer.id_limit, dtype=np.int64)

    def add(self, texts: list[str], source: str) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        """Count some texts from `source`. Returns the ids of all the texts, and how many each text has."""
        try:
            # The seed makes the figures of a model that samples repeatable.
            batch = self.tokenizer.encode_batch(texts, add_special_tokens=False, seed=0)
        except InvalidValueError as error:
            raise type(error)(f"{source}: the tokenizer {quoted(self.name)} fails: {error}") from None
        self.counts += np.bincount(batch.flat_ids, minlength=len(self.counts))
        return batch.flat_ids, np.diff(batch.row_starts).astype(np.int64)

    @property
    def tokens(self) -> int:
        return int(self.counts.sum())

    @property
    def unknown(self) -> int:
        token = unknown_token(self.tokenizer.model)
        return int(self.counts[self.vocab[token]]) if token in self.vocab else 0

    @property
    def fallback_bytes(self) -> int:
        """How many of the tokens are such as `<0xC3>`, which stand for a byte of a character that the model lacks."""
        tokens = (f"<0x{byte:02X}>" for byte in range(256))
        return sum(int(self.counts[self.vocab[token]]) for token in tokens if token in self.vocab)
