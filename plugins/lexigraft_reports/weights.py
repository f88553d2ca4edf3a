"""Whether a tokenizer fits the config and the weights of the model in a folder."""

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Final

import msgspec

from lexigraft import FileError, LexigraftError, MissingFileError, Tokenizer
from lexigraft.plugin import counted, decode_json, listed, quoted, read_text
from lexigraft_reports.findings import Finding

_EMBEDDING: Final = re.compile(
    r"(.*\.)?(embed_tokens|word_embeddings?|wte|tok(en)?_embeddings?|embed_in|shared)\.weight"
)
# Models round their number of rows up for speed: most by less than the first figure, and some by up to the second.
_USUAL_SPARE_ROWS: Final = 128
_MOST_SPARE_ROWS: Final = 1024


class _Config(msgspec.Struct):
    vocab_size: int | None = None
    eos_token_id: Any = None
    text_config: "_Config | None" = None


def misfits(tokenizer: Tokenizer, folder: str | PathLike[str]) -> Iterator[tuple[bool, Finding]]:
    """Each finding, with whether it is a fault. A folder with no config and no weights has none."""
    folder = Path(folder)
    if not folder.is_dir():
        raise MissingFileError(f"{folder}: there is no such folder")
    try:
        config, rows = _read_config(folder / "config.json"), dict(_embedding_rows(folder))
    except FileError as error:
        yield True, Finding("file", str(error))
        return
    sizes = {size: f"{place} has {counted(size, 'row')}" for place, size in rows.items()}
    if (stated := config.vocab_size) is not None:
        # Some models keep a few more rows than they state, for tokens that are read and never written.
        if sizes and not any(0 <= size - stated < _USUAL_SPARE_ROWS for size in sizes):
            yield True, Finding("weights", f"config.json has vocab_size {stated:,}, but {sizes[min(sizes)]}")
        sizes = sizes or {stated: f"config.json has vocab_size {stated:,}"}
    if sizes:  # where two halves of a model have vocabularies of their own, the tokenizer needs to fit only one
        nearest = min(sizes, key=lambda size: (size < tokenizer.id_limit, abs(size - tokenizer.id_limit)))
        yield from _size_misfits(tokenizer, nearest, sizes[nearest])
    ends = config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id]
    eos = tokenizer.roles.get("eos")
    if eos and config.eos_token_id is not None and (eos_id := tokenizer.token_to_id(eos)) not in ends:
        message = f"config.json has eos_token_id {config.eos_token_id}, but the eos token {quoted(eos)} is {eos_id}"
        yield False, Finding("weights", message, (eos,))
    if rows:
        yield from _untrained(tokenizer, folder)


def _untrained(tokenizer: Tokenizer, folder: Path) -> Iterator[tuple[bool, Finding]]:
    """Most models have such rows, so they are notes. Padding needs no trained row."""
    from lexigraft_transformers import untrained_tokens

    try:
        tokens = untrained_tokens(folder, registry=tokenizer.registry)
    except LexigraftError:  # such as quantized embeddings; a misfit has been named above
        return
    roles, template = tokenizer.roles, str(tokenizer.settings.get("chat_template") or "")
    tokens = [token for token in tokens if token != roles.get("pad") or token == roles.get("eos")]
    if tokens:
        message = f"{counted(len(tokens), 'token')} with a row that was hardly or never trained: {listed(tokens)}"
        yield False, Finding("untrained", message, tuple(tokens))
    added = tokenizer.added_vocabulary.ids
    if used := [token for token in tokens if token in added and (token in template or token == roles.get("eos"))]:
        message = (
            f"the model never learned {listed(used)}, although chats or the end of a text need that; "
            "`lexigraft graft --like` starts such a row from other text"
        )
        yield False, Finding("untrained", message, tuple(used))


def _size_misfits(tokenizer: Tokenizer, rows: int, statement: str) -> Iterator[tuple[bool, Finding]]:
    spare, remedy = rows - tokenizer.id_limit, "`lexigraft graft` fits a model to a changed tokenizer"
    start = f"{statement}, and the tokenizer has ids below {tokenizer.id_limit:,}"
    if spare < 0:
        beyond = tuple(filter(None, map(tokenizer.id_to_token, range(rows, tokenizer.id_limit))))
        yield True, Finding("weights", f"{start}, so the model has no row for {listed(beyond)}; {remedy}", beyond)
    elif spare >= _USUAL_SPARE_ROWS:
        is_fault = spare > min(_MOST_SPARE_ROWS, rows // 20)
        verdict = "which is more than rounding explains" if is_fault else "as rounding may explain"
        yield is_fault, Finding("weights", f"{start}, so {spare:,} rows have no token, {verdict}; {remedy}")


def _read_config(path: Path) -> _Config:
    """That of a model that also takes images or sound has the part for text inside it."""
    if not path.is_file():
        return _Config()
    # Python writes these constants, which are not JSON. Nothing that we read can have them.
    data = re.sub(rb"-?Infinity|NaN", b"0", read_text(path).encode())
    config: _Config = decode_json(data, _Config, str(path), "")
    return config.text_config if config.text_config and config.text_config.vocab_size else config


def _embedding_rows(folder: Path) -> Iterator[tuple[str, int]]:
    """Each table of embeddings in the safetensors files, with its number of rows. Only the headers are read."""
    from safetensors import SafetensorError, safe_open

    for path in sorted(folder.glob("[!.]*.safetensors")):
        try:
            with safe_open(path, "numpy") as file:
                shapes = {name: file.get_slice(name).get_shape() for name in filter(_EMBEDDING.fullmatch, file.keys())}
        except SafetensorError as error:
            raise FileError(f"{path}: this is not a whole safetensors file: {error}") from error
        except OSError as error:
            raise FileError.from_os_error(path, error) from error
        yield from ((f"{quoted(name)} in {path.name}", shape[0]) for name, shape in shapes.items() if len(shape) == 2)
