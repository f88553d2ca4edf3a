"""The work and the memory that `adapt` needs, from the sizes of a model alone. It imports no torch."""

from typing import Any, Final, NamedTuple

MOST_TRAINED_ROWS: Final = 4000
"""Only the most frequent new tokens are trained one by one, so that a step's cost has a bound."""
FEWEST_EXAMPLES: Final = 24
"""A token that a corpus of a book's length has fewer times than this costs more quality than it saves tokens."""
MOST_PASSES: Final = 3
GENERATED_TOKENS: Final = 4096
"""The most tokens that a batch holds while the model writes. Their keys and values are in memory together."""

_BYTES_FOR_AN_EXAMPLE: Final = 25_000
_DEFAULT_WORK: Final = 1.14e13
"""Tokens times the weights that each one meets. Two CPU cores do that in about a quarter of an hour."""
_FEWEST_TOKENS: Final = 85_000
_MOST_TOKENS: Final = 600_000
_GPU_FACTOR: Final = 4
_OPERATIONS_FOR_A_WEIGHT: Final = 10
"""For each token of the budget: 4 to run forward and backward, and the rest for the teacher and the earlier stages."""
_MEASURED_TOKENS: Final = 50_000
_LONGEST_BATCH: Final = 512


class ModelSize(NamedTuple):
    """What the costs depend on."""

    parameters: int
    active: int
    """The weights that a token is multiplied with: those of the layers and of the head, but not the input table."""
    width: int
    layers: int
    vocabulary: int
    tables: int
    """1 if the head is tied or absent, and otherwise 2."""

    @classmethod
    def of(cls, model: Any) -> "ModelSize":
        """The sizes of a transformers model, which may be on the meta device."""
        table, head = model.get_input_embeddings().weight, model.get_output_embeddings()
        is_tied = head is not None and getattr(head, "weight", None) is table
        return cls(
            parameters=model.num_parameters(),
            active=model.num_parameters(exclude_embeddings=True) + table.numel() * is_tied,
            width=table.shape[1],
            layers=getattr(model.config.get_text_config(), "num_hidden_layers", None) or 1,
            vocabulary=len(table),
            tables=1 if is_tied or head is None else 2,
        )


def fewest_examples(corpus_bytes: int) -> int:
    """How often a new token must stand in a corpus. In a small one, a token with few examples still saves much."""
    return min(max(3, corpus_bytes // _BYTES_FOR_AN_EXAMPLE), FEWEST_EXAMPLES)


def default_tokens(size: ModelSize, *, on_gpu: bool = False, doubled: bool = False) -> int:
    """How many tokens to train on, if the corpus allows. A small model and a GPU get more, since each costs less.

    The number is `doubled` for a task model, whose one stage costs about half as much, and for tuning, which has more
    to learn.
    """
    tokens = min(max(_FEWEST_TOKENS, int(_DEFAULT_WORK / max(1, size.active))), _MOST_TOKENS)
    return tokens * (_GPU_FACTOR if on_gpu else 1) * (2 if doubled else 1)


def operations(size: ModelSize, tokens: int) -> float:
    """The floating-point operations of a run that trains on so many tokens, with its report."""
    return size.active * (_OPERATIONS_FOR_A_WEIGHT * tokens + 2 * _MEASURED_TOKENS)


def memory(size: ModelSize, new_tokens: int, weight_bytes: float, number_bytes: int) -> int:
    """The most bytes that a run holds on its device.

    `weight_bytes` is the size of a layer's weight, such as 0.6 in 4 bits, and `number_bytes` that of an activation.
    """
    tables = size.tables * (size.vocabulary + new_tokens) * size.width
    weights = max(0, size.parameters - size.tables * size.vocabulary * size.width) * weight_bytes
    activations = _LONGEST_BATCH * size.layers * size.width * 30 * number_bytes
    keys_and_values = GENERATED_TOKENS * size.layers * size.width * 2 * number_bytes
    logits = _LONGEST_BATCH * (size.vocabulary + new_tokens) * 4 * 6
    optimizer = size.tables * min(new_tokens, MOST_TRAINED_ROWS) * size.width * 4 * 16 + size.width**2 * 8 * 4
    stored_states = 200_000 * size.width * number_bytes
    copies_of_rare_rows = size.tables * max(0, new_tokens - MOST_TRAINED_ROWS) * size.width * 4 * 4
    training = activations + logits + optimizer + stored_states + copies_of_rare_rows
    return int(weights + tables * number_bytes + max(training, keys_and_values + logits, tables * number_bytes * 2))
