"""From the bytes of a tokenizer.json to a tokenizer."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from lexigraft.base.errors import FileError, InvalidValueError, check_choice, listed, quoted, warn
from lexigraft.base.forks import collector_paused
from lexigraft.engine.added_vocabulary import PlacedTokens, infer_places
from lexigraft.engine.components import Components
from lexigraft.engine.encoding.padding import Padding
from lexigraft.engine.encoding.truncation import Truncation
from lexigraft.protocols.added_token import AddedToken
from lexigraft.protocols.roles import CONVENTIONS
from lexigraft.protocols.stages import AddedVocabulary
from lexigraft.protocols.vocab import Vocab, check_id
from lexigraft.registry.catalog import Registry
from lexigraft.registry.fields import Fields
from lexigraft.schema import v1
from lexigraft.schema.reading import read_document

T = TypeVar("T", bound=Components)


@collector_paused()
def load_tokenizer(cls: type[T], data: bytes, source: str, registry: Registry) -> T:
    document, roles = read_document(data.removeprefix(codecs.BOM_UTF8), source, registry)
    notes = Fields(document.model, source, "model", registry).get(v1.NOTES_KEY, v1.NotesV1, v1.NotesV1())
    parts: dict[str, Any] = {
        kind: Fields(values, source, kind, registry).build(kind)
        for kind in (*v1.STAGES, "model")
        if (values := getattr(document, kind)) is not None
    }
    added: AddedVocabulary = _added_vocabulary(document.added_tokens, Vocab.of(parts["model"].vocab), notes, source)
    if notes.added_vocabulary is not None:
        path, listed_ids = f"model.{v1.NOTES_KEY}.added_vocabulary", added.ids
        added = Fields(notes.added_vocabulary, source, path, registry).build("added_vocabulary")
        if differing := sorted({content for content, _ in added.ids.items() ^ listed_ids.items()}):
            raise FileError(f"{source}: {path} disagrees with added_tokens on {listed(differing)}; mend or delete it")
    with _at(source, f"model.{v1.NOTES_KEY}.roles"):
        for role in notes.roles:
            check_choice("a role", role, CONVENTIONS)
    with _at(source, "truncation"):
        truncation = _truncation(document.truncation) if document.truncation else None
    with _at(source, "padding"):
        padding = _padding(document.padding) if document.padding else None
    with _at(source, "the pipeline"):
        tokenizer = cls(
            **parts, added_vocabulary=added, roles={**roles, **notes.roles}, truncation=truncation, registry=registry
        )
    # Other libraries use the ids written in these two, even where the vocabulary disagrees.
    return tokenizer._evolve(
        post_processor=parts.get("post_processor"), padding=padding, _former_names=notes.former_names
    )


@contextmanager
def _at(source: str, place: str) -> Iterator[None]:
    try:
        yield
    except InvalidValueError as error:
        raise FileError(f"{source}: {place}: {error}") from None


def _added_vocabulary(entries: list[v1.AddedTokenV1], vocab: Vocab, notes: v1.NotesV1, source: str) -> PlacedTokens:
    """The added tokens with the ids that Hugging Face `tokenizers` gives them, whatever the file says."""
    in_model = vocab.among([entry.content for entry in entries])
    ids: dict[str, int] = {}
    flags: dict[str, AddedToken] = {}
    next_id = vocab.row_count
    for at, entry in enumerate(entries):
        if not entry.content:
            continue
        try:
            check_id(entry.content, entry.id)
            flags[entry.content] = AddedToken(
                entry.content,
                single_word=entry.single_word,
                lstrip=entry.lstrip,
                rstrip=entry.rstrip,
                normalized=entry.normalized,
                special=entry.special or (entry.content in flags and flags[entry.content].special),
            )
        except InvalidValueError as error:
            raise FileError(f"{source}: added_tokens[{at}]: {error}") from None
        if entry.content not in ids:
            ids[entry.content] = in_model.get(entry.content, next_id)
            next_id += entry.content not in in_model

    if moved := [entry for entry in entries if entry.content and ids[entry.content] != entry.id]:
        warn(
            f"{source}: added_tokens: the ids of {listed(entry.content for entry in moved)} are not those in effect. "
            f"{quoted(moved[0].content)} says {moved[0].id} and gets {ids[moved[0].content]}, as in other libraries"
        )
    shared = vocab.shared_ids()
    for content, token_id in ids.items():
        if content not in in_model and (other := vocab.token(token_id)) is not None:
            shared.setdefault(token_id, [other]).append(content)
    if shared:
        token_id, tokens = next(iter(shared.items()))
        more = f" ({len(shared) - 1} more ids are shared)" if len(shared) > 1 else ""
        warn(f"{source}: the tokens {listed(tokens)} share the id {token_id}{more}")

    places = infer_places(ids, vocab)
    places |= {
        content: None if place == "pinned" else place for content, place in notes.places.items() if content in ids
    }
    return PlacedTokens(dict(sorted(ids.items(), key=lambda entry: entry[1])), flags, places)


def _truncation(saved: v1.TruncationV1) -> Truncation:
    return Truncation(saved.max_length, saved.stride, v1.STRATEGIES[saved.strategy], v1.DIRECTIONS[saved.direction])


def _padding(saved: v1.PaddingV1) -> Padding:
    return Padding(
        saved.strategy.length if isinstance(saved.strategy, v1.FixedLengthV1) else None,
        pad_to_multiple_of=saved.pad_to_multiple_of,
        direction=v1.DIRECTIONS[saved.direction],
        pad_token=saved.pad_token,
        pad_id=saved.pad_id,
        pad_type_id=saved.pad_type_id,
    )
