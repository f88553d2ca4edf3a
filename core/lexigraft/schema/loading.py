"""From the bytes of a tokenizer.json to a tokenizer."""

import codecs
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import msgspec

from lexigraft.added_token import AddedToken
from lexigraft.added_vocabulary import PlacedTokens, infer_places
from lexigraft.encoding.padding import Padding
from lexigraft.encoding.truncation import Truncation
from lexigraft.errors import FileError, InvalidValueError, check_choice, listed, near_matches, quoted, warn
from lexigraft.fields import Fields, decode_json, nesting_error, syntax_error
from lexigraft.registry import Registry
from lexigraft.roles import CONVENTIONS
from lexigraft.schema import v1
from lexigraft.vocab import Vocab, check_id

if TYPE_CHECKING:
    from lexigraft.tokenizer import Tokenizer


def load_tokenizer(cls: "type[Tokenizer]", data: bytes, source: str, registry: Registry) -> "Tokenizer":
    document, roles = _document(data.removeprefix(codecs.BOM_UTF8), source, registry)
    notes = Fields(document.model, source, "model", registry).get(v1.NOTES_KEY, v1.NotesV1, v1.NotesV1())
    parts: dict[str, Any] = {
        kind: Fields(values, source, kind, registry).build(kind)
        for kind in (*v1.STAGES, "model")
        if (values := getattr(document, kind)) is not None
    }
    added = _added_vocabulary(document.added_tokens, Vocab.of(parts["model"].vocab), notes, source)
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
    return tokenizer._evolve(post_processor=parts.get("post_processor"), padding=padding)


@contextmanager
def _at(source: str, place: str) -> Iterator[None]:
    try:
        yield
    except InvalidValueError as error:
        raise FileError(f"{source}: {place}: {error}") from None


def _document(data: bytes, source: str, registry: Registry) -> tuple[v1.DocumentV1, Mapping[str, str]]:
    """The file in the present version, and the roles that it declares."""
    try:
        return msgspec.json.decode(data, type=v1.DocumentV1), {}
    except RecursionError:
        raise nesting_error(source) from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        pass
    keys = _top_level(data, source)
    version = decode_json(keys["version"], str, source, "version") if "version" in keys else "1.0"
    if version == "2.0":
        from lexigraft.schema.v2 import migrate

        return migrate(data, source, registry)
    if version != "1.0":
        raise FileError(f'{source}: version is {quoted(version)}; this lexigraft reads "1.0" and "2.0"')
    known = v1.DocumentV1.__struct_fields__
    if unknown := [key for key in keys if key not in known]:
        foreign = "" if "model" in keys else ' There is no "model" either, so this may not be a tokenizer.json.'
        raise FileError(
            f"{source}: unknown top-level key {quoted(unknown[0])}; {near_matches(unknown[0], known)}{foreign}"
        )
    return decode_json(data, v1.DocumentV1, source, ""), {}


def _top_level(data: bytes, source: str) -> dict[str, msgspec.Raw]:
    """The keys of the file; if it is not JSON, an error with the line."""
    try:
        return msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    except RecursionError:
        raise nesting_error(source) from None
    except msgspec.ValidationError:
        raise FileError(f"{source}: the top level is not a JSON object, so this is not a tokenizer.json") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise syntax_error(data, error, source) from None


def _added_vocabulary(entries: list[v1.AddedTokenV1], vocab: Vocab, notes: v1.NotesV1, source: str) -> PlacedTokens:
    """The added tokens with the ids that the reference gives them, whatever the file says."""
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
