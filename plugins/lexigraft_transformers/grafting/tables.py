"""Finding the tensors that run over the vocabulary by their names and shapes, when the model's code is not at hand."""

import math
import re
from collections.abc import Mapping
from typing import Any, Final, NamedTuple, TypeAlias

from lexigraft_transformers.grafting.configs import Key, names_tokens, sections
from lexigraft_transformers.grafting.initializers import Side

Shapes: TypeAlias = Mapping[str, tuple[int, ...]]

_IN_LAYER: Final = re.compile(r"(^|\.)(h|layers?|blocks?)\.\d+\.|position|pos_emb|(^|\.)wpe\.")
_NUMBERED: Final = re.compile(r"\.\d+\.")
_OF_TOKENS: Final = re.compile(
    r"(embed_tokens\w*|(word|tok|token|input|text|value)_?emb\w*|wte|shared|lm_head|shared_head\.head)\.weight$|tid2"
)
_NOT_OF_TOKENS: Final = re.compile(
    r"token_type|entity|pooler|modal_projector|classifier|"
    r"(^|[._])(vision|visual|audio|vq\w*|codec|talker)(_model|_tower|_encoder)?\."
)
_PACKED: Final = re.compile(
    r"qweight|qzeros|(?<!logit_)scale|packed|absmax|quant|zero_point|g_idx|codebooks|W_q|SCB|^biases"
)
_OUTPUT: Final = re.compile(r"head|output|_out\b|\bout_|logits|predictions|lm_loss|pred_layer|vocab_proj|ctc|bias$")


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


def tables_by_shape(shapes: Shapes, config: Mapping[str, Any], sizes: Mapping[Key, int]) -> list[Table]:
    """The tensors with an axis of one of the vocabulary's `sizes`, and the token embeddings that are longer than that.

    Inside a layer, or if the config's other numbers could give such a length by chance, a tensor's name has to tell.
    """
    ours, largest = set(sizes.values()), max(sizes.values())
    numbers = {
        (*path, key): value
        for path, section in sections(config)
        for key, value in section.items()
        if type(value) is int and value > 0 and (*path, key) not in sizes and not names_tokens(key)
    }
    factors = {1, *numbers.values()}
    by_chance = ours & {a * b * times for a in factors for b in factors for times in (1, 2, 3, 4, 6)}
    other_vocabularies = {value for key, value in numbers.items() if "vocab" in key[-1]}
    tables = []
    for name, shape in shapes.items():
        is_named, is_other = bool(_OF_TOKENS.search(name)), bool(_NOT_OF_TOKENS.search(name))
        if _IN_LAYER.search(name) and not is_named:
            continue
        lengths = ours - by_chance if is_other or (_NUMBERED.search(name) and not is_named) else ours
        if (axis := next((axis for axis, length in enumerate(shape) if length in lengths), None)) is not None:
            tables.append(Table(name, axis, shape[axis], shape[axis]))
        elif is_named and not is_other and len(shape) == 2 and largest < shape[0] not in other_vocabularies:
            tables.append(Table(name, 0, shape[0], largest))
    return tables


def packed_parts(shapes: Shapes, tables: list[Table]) -> list[str]:
    """The tensors in which a quantized table is kept. Packing hides the length of some, so the module's name tells."""
    modules = {table.name.rpartition(".")[0] for table in tables} - {""}

    def is_packed(name: str) -> bool:
        parts = name.split(".")
        splits = ((".".join(parts[:at]), parts[at]) for at in range(1, len(parts)))
        return any(
            _PACKED.search(part) and (module in modules or _OF_TOKENS.search(f"{module}.weight"))
            for module, part in splits
            if not _NOT_OF_TOKENS.search(name) and math.prod(shapes[name]) > 1
        )

    return sorted(filter(is_packed, shapes))


def embedding_rows(shapes: Shapes) -> int | None:
    """The length of the input embeddings, for a config that leaves its vocab_size to a default."""
    named = (shape for name, shape in shapes.items() if _OF_TOKENS.search(name) and not _NOT_OF_TOKENS.search(name))
    return max((shape[0] for shape in named if len(shape) == 2), default=None)
