"""Starting new rows from a donor: another model, which has the tokens.

The donor's row for a token is written as a weighted sum of its rows for a few tokens that both models have. The same
sum of our rows is the new row. The two models need not have the same width. As far as the sum misses the donor's
row, the mean of the token's parts makes up for it, which predicts text better than either of the two alone.
"""

from collections.abc import Mapping, Set
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexigraft import FileError
from lexigraft_formats import model_folder
from lexigraft_transformers.correspondence import Correspondence, Vocabulary
from lexigraft_transformers.grafting.initializers import Side
from lexigraft_transformers.grafting.loaders import read_as_class
from lexigraft_transformers.grafting.pursuit import sparse_sums
from lexigraft_transformers.grafting.rows import as_floats
from lexigraft_transformers.grafting.stored import StoredWeights
from lexigraft_transformers.grafting.untrained_rows import embedding_tables, find_untrained


class Donor:
    """A saved model, and which of its trained tokens the old and the new tokenizer of a graft have."""

    def __init__(self, model: str | PathLike[str], tokens: Correspondence) -> None:
        folder = model_folder(model)
        self._stored = stored = StoredWeights(folder.path, folder)
        own = Vocabulary(read_as_class(stored.root, tokens.new.tokenizer.registry)[0])
        self.tables = embedding_tables(stored.tables(own), stored.shapes)
        if not self.tables:
            raise FileError(f"{folder}: the donor has no embeddings with a row for each token")
        untrained = {at for side in find_untrained(own, self.tables, stored.rows).values() for at in side.distances}
        rows = min(table.rows for table in self.tables.values())
        self._old, self._new = (
            {at: its for at, its in Correspondence(own.tokenizer, ours.tokenizer).kept.items() if its < rows}
            for ours in (tokens.old, tokens.new)
        )
        self._old, self._new = (_without(ids, untrained) for ids in (self._old, self._new))

    def sums(
        self, side: Side, parts: Mapping[int, list[int]], old_ids: Set[int]
    ) -> dict[int, tuple[NDArray[Any], NDArray[Any]]]:
        """For each new id in `parts` that the donor has, some of `old_ids` and their weights."""
        wanted, shared = [at for at in parts if at in self._new], np.array(sorted(self._old.keys() & old_ids))
        if not wanted:
            return {}
        if len(shared) < 2:
            raise FileError(f"{self._stored.name}: the donor shares no tokens with the model, so it cannot be used")
        rows = self._stored.rows(self.tables[side])
        anchors, targets = (
            as_floats(rows[[its[at] for at in ids]]) for its, ids in ((self._old, shared), (self._new, wanted))
        )
        centre = anchors.mean(0)
        anchors -= centre
        found = {}
        for at, chosen, weights, missed in zip(wanted, *sparse_sums(targets - centre, anchors), strict=True):
            own = np.array([part for part in parts[at] if part in old_ids], np.int64)
            share = missed if len(own) else 0.0
            of_parts = np.full(len(own), share / max(len(parts[at]), 1))
            found[at] = np.concatenate([shared[chosen], own]), np.concatenate([(1 - share) * weights, of_parts])
        return found


def _without(ids: Mapping[int, int], unwanted: Set[int]) -> dict[int, int]:
    return {at: its for at, its in ids.items() if its not in unwanted}
