"""Everything about a row's tokens but their ids. It is worked out only when asked for, by encoding the texts again."""

from collections.abc import Sequence
from typing import NamedTuple

from attrs import Factory, define

from lexigraft.engine.encoding.engine import Call, trimmed
from lexigraft.engine.encoding.request import Request, Run, Text
from lexigraft.protocols.abilities import Trimming, can
from lexigraft.protocols.stages import Span


class _Sequence(NamedTuple):
    ids: list[int]
    tokens: list[str]
    offsets: list[Span]
    word_ids: list[int]


@define
class Columns:
    ids: list[int] = Factory(list)
    tokens: list[str] = Factory(list)
    offsets: list[Span] = Factory(list)
    word_ids: list[int | None] = Factory(list)
    type_ids: list[int] = Factory(list)
    sequence_ids: list[int | None] = Factory(list)
    attention_mask: list[int] = Factory(list)
    special_tokens_mask: list[int] = Factory(list)
    overflowing: list["Columns"] = Factory(list)


def trimmers_of(post_processors: Sequence[object]) -> list[Trimming]:
    return [step for step in post_processors if can(step, Trimming) and step.trim_offsets]


def masks_of(runs: Sequence[Run]) -> Columns:
    """The columns that follow from a row's layout alone."""
    row = Columns()
    for slot, start, end, attended in runs:
        row.type_ids += [slot.type_id] * (end - start)
        row.sequence_ids += [slot.sequence] * (end - start)
        row.attention_mask += [int(attended)] * (end - start)
        row.special_tokens_mask += [int(slot.sequence is None)] * (end - start)
    return row


def columns_of(request: Request, texts: Sequence[Text], first_index: int, length: int) -> Columns:
    """The row for one text or a pair, and its overflowing rows, all padded to `length`."""
    sequences = []
    for text in texts:
        strings = request.strings(text, "the text")
        sequences.append(_encode(request, strings, first_index))
        first_index += len(strings)
    lengths = [len(sequence.ids) for sequence in sequences]
    first, *overflowing = (
        _assemble(request, sequences, request.padded(request.runs(windows), length))
        for windows in [request.windows(lengths), *request.overflow(lengths)]
    )
    first.overflowing = overflowing
    return first


def _trims_late(request: Request) -> bool:
    """Trimming treats a row's first token apart, so it must wait if a row is not simply one string."""
    return request.truncation is not None or request.is_pretokenized


def _encode(request: Request, strings: Sequence[str], first_index: int) -> _Sequence:
    call = Call(request.split_special_tokens, (), (), request.seed, first_index, True, not _trims_late(request))
    flat = request.engine.encode(strings, call)
    ids, bounds = flat.ids.tolist(), flat.offsets.tolist()
    names = {token_id: request.words.name(token_id) or "" for token_id in set(ids)}
    tokens = list(map(names.__getitem__, ids))
    for at, text in flat.texts.items():
        tokens[at] = text
    if request.is_pretokenized:
        word_ids = [word for word in range(len(strings)) for _ in range(flat.starts[word], flat.starts[word + 1])]
    else:
        word_ids = flat.words.tolist()
    return _Sequence(ids, tokens, list(zip(bounds[::2], bounds[1::2], strict=True)), word_ids)


def _assemble(request: Request, sequences: Sequence[_Sequence], runs: Sequence[Run]) -> Columns:
    row = masks_of(runs)
    trimmers = trimmers_of(request.post_processors) if _trims_late(request) else []
    for slot, start, end, _ in runs:
        count = end - start
        if slot.sequence is None:
            row.ids += [slot.id] * count
            row.tokens += [slot.token] * count
            row.offsets += [(0, 0)] * count
            row.word_ids += [None] * count
        else:
            sequence = sequences[slot.sequence]
            tokens, offsets = sequence.tokens[start:end], sequence.offsets[start:end]
            if trimmers:
                offsets = [trimmed(trimmers, tokens[at], offsets[at], at == 0) for at in range(count)]
            row.ids += sequence.ids[start:end]
            row.tokens += tokens
            row.offsets += offsets
            row.word_ids += sequence.word_ids[start:end]
    return row
