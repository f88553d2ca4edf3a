"""The places in a model's config that speak of the vocabulary: its sizes, and the ids of its tokens."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Final, TypeAlias

from lexigraft import InvalidValueError

Json: TypeAlias = dict[str, Any]

Key: TypeAlias = tuple[str, ...]
"""The way to a value through nested configs, as in `("text_config", "vocab_size")`."""

_SIZE: Final = re.compile(r"(^|_)vocab_size($|_per_)|^n_words$")
# A model may also have vocabularies of sounds, image patches, entities and so on, of any size.
_NOT_TEXT: Final = re.compile(
    r"(^|[._])(type|entity|audio|vision|visual|image|vq|codebook|codec|mel|char|t2u|unit|ngram|shape|pronunciation|"
    r"speakers|composer|additional|protein|talker)(?![a-z])"
)
_ID: Final = re.compile(
    r"_token_(id|ids|index)$|suppress_tokens$|^(lang|task)_to_id$|^(bos|eos|pad|unk|mask)_index$|"
    r"^(im|image|slice)_\w+_id$|^newline_id$|^vocabulary_map$"
)
_ID_OF_SOUND: Final = re.compile(r"^(t2u|codec|codebook)_|^audio_(delay|stream)_")


def sections(config: Mapping[str, Any], path: Key = ()) -> Iterator[tuple[Key, Mapping[str, Any]]]:
    """The config and all that are nested in it, outermost first."""
    yield path, config
    for key, value in config.items():
        if isinstance(value, dict) and isinstance(key, str) and not _ID.search(key):
            yield from sections(value, (*path, key))


def value_at(config: Mapping[str, Any], key: Key) -> Any:
    found: Any = config
    for name in key:
        found = found.get(name) if isinstance(found, dict) else None
    return found


def set_value(config: Any, key: Key, value: object) -> None:
    """In a config that is a dict or an object of transformers."""
    for name in key[:-1]:
        config = config[name] if isinstance(config, dict) else getattr(config, name)
    if isinstance(config, dict):
        config[key[-1]] = value
    else:
        setattr(config, key[-1], value)


def as_json(config: Any) -> Json:
    """The values of a config object, with nested configs as dicts."""
    values = {"model_type": config.model_type, **vars(config)}
    return {key: as_json(value) if is_config(value) else value for key, value in values.items()}


def is_config(value: object) -> bool:
    return hasattr(value, "sub_configs") and not isinstance(value, type)


def text_sizes(config: Mapping[str, Any]) -> dict[Key, int]:
    """Every size that may be that of a vocabulary of text."""
    return {
        (*path, key): value
        for path, section in sections(config)
        for key, value in section.items()
        if type(value) is int and _SIZE.search(str(key)) and not _NOT_TEXT.search(".".join((*path, key)))
        if key != "vocab_size" or section.get("text_vocab_size") in (None, value)
    }


def names_tokens(key: object) -> bool:
    """Whether the value of a key is, or holds, ids of tokens."""
    if key in ("forced_decoder_ids", "bad_words_ids", "force_words_ids", "sequence_bias"):
        return True
    return isinstance(key, str) and bool(_ID.search(key)) and not _ID_OF_SOUND.search(key)


def with_moved_ids(key: str, value: Any, move: Callable[[int], int | None]) -> Any:
    """The value of such a key under the new ids. Collections lose the tokens that are gone, and the words with one."""

    def ids(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(moved for member in value if (moved := ids(member)) is not None)
        if isinstance(value, dict):
            return {name: moved for name, member in value.items() if (moved := ids(member)) is not None}
        return move(value) if type(value) is int else value

    try:
        if key == "forced_decoder_ids":
            return [[position, ids(token_id)] for position, token_id in value]
        if key in ("bad_words_ids", "force_words_ids"):  # transformers refuses an empty list
            return [moved for word in value if len(moved := ids(word)) == len(word)] or None
        if key == "sequence_bias":
            pairs = value.items() if isinstance(value, dict) else value
            return type(value)([moved, bias] for word, bias in pairs if len(moved := ids(word)) == len(word)) or None
    except (TypeError, ValueError):
        raise InvalidValueError(
            f"the model's {key} is not in the form that transformers takes: {value!r:.60}"
        ) from None
    return ids(value)
