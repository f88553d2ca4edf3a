"""BPE's part of tokenizer.json."""

from array import array
from collections.abc import Sequence
from typing import Any

from lexigraft.plugin import Fields, Vocab, native_module
from lexigraft_bpe.merges import MergeError, Merges

OPTIONS = {
    "dropout": float,
    "unk_token": str,
    "continuing_subword_prefix": str,
    "end_of_word_suffix": str,
    "fuse_unk": bool,
    "byte_fallback": bool,
    "ignore_merges": bool,
}
"""In the order in which they are written. Null stands for an option's default."""


def read_arguments(fields: Fields) -> dict[str, Any]:
    """The arguments of the model that a JSON object describes."""
    given = {name: fields.get(name, kind | None, None) for name, kind in OPTIONS.items()}
    arguments = {name: value for name, value in given.items() if value is not None}
    if fields.strict and "vocab" not in fields and "merges" not in fields:  # a config describes an untrained model
        return arguments
    vocab = Vocab.read(fields)
    merges = _read_merges(fields, vocab, given["continuing_subword_prefix"] or "")
    try:
        merges = merges.tied(fields.get("tied_merges", list[tuple[int, int]], ()))
    except MergeError as error:
        raise fields.error(str(error)) from None
    return arguments | {"vocab": vocab, "merges": merges}


def _read_merges(fields: Fields, vocab: Vocab, prefix: str) -> Merges:
    if native_module("lexigraft_bpe") and not vocab.shared_ids():
        from lexigraft_bpe import _native

        ids = array("I")
        if _native.read_merges(fields.raw("merges"), vocab.capsule(), len(prefix.encode()), ids.frombytes):
            return Merges(ids, vocab, prefix)
    merges: Sequence[Sequence[str]] = fields.get("merges", list[str | list[str]])
    try:
        return Merges.of(merges, vocab, prefix)
    except MergeError as error:
        raise fields.error(str(error)) from None
