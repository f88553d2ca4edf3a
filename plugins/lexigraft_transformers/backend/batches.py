"""Giving transformers a batch of single texts by column.

transformers builds its result row by row in Python, which for short texts takes longer than encoding them. So its
method for batches is wrapped. That method still checks the options and sets truncation and padding, on one empty text.
"""

from collections.abc import Callable
from functools import cache, cached_property, wraps
from typing import Any, Final

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from lexigraft.plugin import Slot
from lexigraft_transformers.backend.lists import WithoutCollection, lists_of
from lexigraft_transformers.backend.rows import Row, WholeTexts

_FEWEST_TEXTS: Final = 4
_COLUMNS: Final = {"input_ids", "token_type_ids", "attention_mask", "special_tokens_mask", "offset_mapping", "length"}
# The options that `_by_column` knows to leave the rows as the backend gives them. Any other must be unset.
_PLAIN_OPTIONS: Final = {
    *("add_special_tokens", "padding_strategy", "truncation_strategy", "max_length", "stride", "pad_to_multiple_of"),
    *("padding_side", "return_tensors", "return_token_type_ids", "return_attention_mask", "return_length", "verbose"),
    *("return_special_tokens_mask", "return_offsets_mapping", "split_special_tokens"),
}


@cache
def let_batches_through(backend_class: type[Any]) -> None:
    """Wrap the method. A tokenizer with another backend, and a call that is not plain, pass through."""
    from transformers import PreTrainedTokenizerFast as Base

    is_old = "_batch_encode_plus" in vars(Base)  # transformers 4
    name, first = ("_batch_encode_plus", "batch_text_or_text_pairs") if is_old else ("_encode_plus", "text")
    by_row = getattr(Base, name)

    @wraps(by_row)
    def encode(tokenizer: Any, *given: Any, **options: Any) -> Any:
        backend = getattr(tokenizer, "_tokenizer", None)
        texts = given[0] if len(given) == 1 else options.get(first)
        if (
            isinstance(backend, backend_class)
            and isinstance(texts, list | tuple)
            and len(texts) >= _FEWEST_TEXTS
            and all(options[key] is None or options[key] is False for key in options.keys() - _PLAIN_OPTIONS - {first})
            and all(issubclass(kind, str) for kind in set(map(type, texts)))
            and getattr(tokenizer._convert_encoding, "__func__", None) is Base._convert_encoding
        ):
            rest = {key: value for key, value in options.items() if key != first}
            with WithoutCollection():
                if result := _by_column(by_row, tokenizer, list(texts), rest):
                    return result
        return by_row(tokenizer, *given, **options)

    setattr(Base, name, encode)


def _by_column(by_row: Callable[..., Any], tokenizer: Any, texts: list[str], options: dict[str, Any]) -> Any:
    """The result of the call, or None if it must be made row by row."""
    sample = by_row(tokenizer, [""], **options | {"return_tensors": None, "verbose": False})
    if not sample.keys() <= _COLUMNS:
        return None
    if not (encoded := tokenizer._tokenizer._whole_texts(texts, options.get("add_special_tokens", True))):
        return None
    whole, slots = encoded
    rows, tensors = whole.rows(), options.get("return_tensors")
    columns = _Columns(whole, slots, wants_arrays=tensors in ("np", "pt"))
    data = {key: columns.get(key, rows) for key in sample}
    if (too_long := np.flatnonzero(columns.widths > min(tokenizer.model_max_length, 2**62))).size:
        first = data["input_ids"][too_long[0]]
        tokenizer._eventual_warn_about_too_long_sequence(first, options.get("max_length"), options.get("verbose", True))
    return type(sample)(data, rows, tensor_type=tensors)


@frozen
class _Columns:
    """Truncates and pads all the rows of a batch at once."""

    texts: WholeTexts
    slots: list[Slot]
    """The layout of a row, in which the text stands once."""
    wants_arrays: bool

    def get(self, key: str, rows: list[Row]) -> Any:
        padding = self.texts.padding
        match key:
            case "input_ids":
                return self._by_token(self.texts.batch.flat_ids, padding.pad_id or 0 if padding else 0)
            case "token_type_ids":
                return self._by_slot([slot.type_id for slot in self.slots], padding.pad_type_id if padding else 0)
            case "attention_mask":
                return self._by_slot([1] * len(self.slots), 0)
            case "special_tokens_mask":
                return self._by_slot([int(slot.sequence is None) for slot in self.slots], 1)
            case "offset_mapping" if self._cuts_starts:  # the offsets of a first token may be trimmed in their own way
                return [row.offsets for row in rows]
            case "offset_mapping":
                return self._by_token(self.texts.batch.flat_offsets, 0)
        return self.widths.tolist()

    @cached_property
    def _sizes(self) -> NDArray[np.int64]:
        """The length of each row after truncation, as `widths` is after padding."""
        sizes = np.diff(self.texts.batch.row_starts)
        return np.minimum(sizes, self.texts.truncation.max_length) if self.texts.too_long else sizes

    @cached_property
    def widths(self) -> NDArray[np.int64]:
        return np.maximum(self._sizes, self.texts.length)

    @cached_property
    def _is_array(self) -> bool:
        return self.wants_arrays and bool(0 < self.widths.min() == self.widths.max())

    def _with_padding(self, row: list[Any], filler: Any) -> list[Any]:
        return [filler, *row] if self.texts.padding and self.texts.padding.direction == "left" else [*row, filler]

    def _repeated(self, values: list[Any], counts: list[Any], kind: type) -> NDArray[Any]:
        """For each row in turn, each value as often as its count says. A count is a number, or one for each row."""
        table = np.stack(np.broadcast_arrays(*counts), axis=1)
        return np.repeat(np.tile(np.array(values, kind), len(table)), table.ravel())

    def _by_slot(self, values: list[int], filler: int) -> Any:
        """A column in which all the tokens of a slot have one value."""
        if not self._is_array and len(set(values)) == 1 and (filler == values[0] or not self.texts.padding):
            return list(map(values[:1].__mul__, self.widths.tolist()))
        counts = [1 if slot.sequence is None else self._sizes + 1 - len(self.slots) for slot in self.slots]
        counts, values = self._with_padding(counts, self.widths - self._sizes), self._with_padding(values, filler)
        return self._shaped(self._repeated(values, counts, np.uint32))

    def _by_token(self, values: NDArray[np.uint32], filler: int) -> Any:
        """A column that has a value, or a pair of them, for each token of the whole texts."""
        sizes = self._sizes
        if self.texts.too_long:
            before = next(at for at, slot in enumerate(self.slots) if slot.sequence is not None)
            head = before if self._cuts_starts else sizes - (len(self.slots) - before - 1)
            cut = np.diff(self.texts.batch.row_starts) - sizes
            values = values[self._repeated([True, False, True], [head, cut, sizes - head], bool)]
        if self.texts.padding:
            is_token = self._with_padding([True], False), self._with_padding([sizes], self.widths - sizes)
            padded = np.full((self.widths.sum(), *values.shape[1:]), filler, np.uint32)
            padded[self._repeated(*is_token, bool)] = values
            values = padded
        return self._shaped(values)

    @property
    def _cuts_starts(self) -> bool:
        return bool(self.texts.too_long) and self.texts.truncation.direction == "left"

    def _shaped(self, flat: NDArray[np.uint32]) -> Any:
        if self._is_array:
            return flat.astype(np.int64).reshape(len(self.widths), -1, *flat.shape[1:])
        return lists_of(flat, self.widths)
