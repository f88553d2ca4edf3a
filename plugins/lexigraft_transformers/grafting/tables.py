"""Finding the tensors that run over the vocabulary by their names and shapes, when the model's code is not at hand."""

import re
from collections.abc import Collection, Mapping
from typing import Final, NamedTuple, TypeAlias

from lexigraft_transformers.grafting.initializers import Side

Shapes: TypeAlias = Mapping[str, tuple[int, ...]]

# Inside a layer, a width may equal the size of the vocabulary by chance, so there the name has to tell.
_IN_LAYER: Final = re.compile(r"\.\d+\.")
_OF_TOKENS: Final = re.compile(
    r"(embed_tokens\w*|(word|tok|token|input|text|value)_?emb\w*|wte|shared|lm_head|shared_head\.head)\.weight$|tid2"
)
_NOT_OF_TOKENS: Final = re.compile(
    r"position|pos_emb|(^|\.)wpe\.|token_type|entity|pooler|projector|classifier|"
    r"(^|[._])(vision|visual|audio|vq\w*|codec|talker)(_model|_tower|_encoder)?\."
)
_OUTPUT: Final = re.compile(r"head|output|_out\b|\bout_|logits|predictions|lm_loss|pred_layer|vocab_proj|bias$")


class Table(NamedTuple):
    """A tensor with a row for each id."""

    name: str
    axis: int
    rows: int
    size: int
    """The size in the config that its length follows. Rows beyond that are the model's own, and stay at the end."""

    @property
    def side(self) -> Side:
        return "output" if _OUTPUT.search(self.name) else "input"

    @property
    def is_bias(self) -> bool:
        return self.name.endswith("bias")


def tables_by_shape(shapes: Shapes, sizes: Collection[int], others: Collection[int]) -> list[Table]:
    """The tensors with an axis of one of the `sizes`, and the token embeddings that are longer than that.

    `others` are the sizes of the model's other vocabularies.
    """
    tables = []
    for name, shape in shapes.items():
        is_named = bool(_OF_TOKENS.search(name))
        if _NOT_OF_TOKENS.search(name) or (_IN_LAYER.search(name) and not is_named) or 0 in shape:
            continue
        if (axis := next((axis for axis, length in enumerate(shape) if length in sizes), None)) is not None:
            tables.append(Table(name, axis, shape[axis], shape[axis]))
        elif is_named and len(shape) == 2 and shape[0] > max(sizes) and shape[0] not in others:
            tables.append(Table(name, 0, shape[0], max(sizes)))
    return tables


def embedding_rows(shapes: Shapes) -> int | None:
    """The length of the input embeddings, for a config that leaves its vocab_size to a default."""
    named = (shape for name, shape in shapes.items() if _OF_TOKENS.search(name) and not _NOT_OF_TOKENS.search(name))
    return max((shape[0] for shape in named if len(shape) == 2), default=None)
