"""Turning text into ids and back: the operations `encode` and `decode`."""

import os
import re
import select
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from os import PathLike
from typing import Annotated, Any, Final

import msgspec

import lexigraft
from lexigraft import Corpus, FileError, InvalidValueError, Tokenizer
from lexigraft.plugin import Executor, Operation, Option, OutputFile, batches, counted, progress_bar, quoted, warn
from lexigraft_workflows.cli import streams
from lexigraft_workflows.config.problems import UsageError, require_at_least
from lexigraft_workflows.config.runner import Runner

_BATCH_CHARS: Final = 1 << 21
_NUMBERS: Final = re.compile(r"-?[0-9]{1,18}(?:[,\s]+-?[0-9]{1,18})*,?")


def encode(
    tokenizer: Tokenizer,
    texts: Annotated[Corpus | None, Option(role="stream")] = None,
    *,
    text: str | Sequence[str] | None = None,
    output: OutputFile | None = None,
    tokens: bool = False,
    offsets: bool = False,
    add_special_tokens: Annotated[bool, Option("--no-special-tokens")] = True,
    split_special_tokens: bool | None = None,
    max_length: int | None = None,
    whole: bool = False,
    shards: Annotated[str | PathLike[str] | None, Option(role="work folder")] = None,
    shard_tokens: int | None = None,
    end_of_text: str | None = None,
    executor: Executor | None = None,
    show_progress: bool = False,
) -> None:
    """Print one JSON list of ids for each document, or write .npy shards.

    On a pipe it answers each line as it comes.

    Args:
        text: A document, in place of files.
        output: A file for the ids, in place of standard output.
        tokens: Print objects with the ids and the tokens.
        offsets: Print objects with the ids and their spans in the text.
        add_special_tokens: Whether to put special tokens around each document. By default they are added.
        split_special_tokens: Take special tokens in the text as plain text. By default a folder's own setting decides.
        max_length: Truncate each document to this many ids.
        whole: Ignore the truncation and padding that the tokenizer has. Otherwise they apply to each document alone.
        shards: Write .npy shards and manifest.json to this folder, never truncated. A second run resumes.
        shard_tokens: The most ids in a shard; by default 100,000,000.
        end_of_text: A token to put after each document of a shard.
    """
    options: dict[str, Any] = {"add_special_tokens": add_special_tokens, "split_special_tokens": split_special_tokens}
    documents: Any = texts if text is None else [text] if isinstance(text, str) else text
    if shards is not None:
        options |= {"executor": executor, "end_of_text": end_of_text, "show_progress": show_progress}
        options |= {"shard_tokens": shard_tokens} if shard_tokens else {}
        manifest = lexigraft.encode_to_shards(tokenizer, documents, shards, **options)
        if show_progress:
            amount = f"{counted(manifest.tokens, 'token')} in {counted(len(manifest.shards), 'shard')}"
            print(f"saved {amount} to {shards}", file=sys.stderr)
        return
    if whole:
        tokenizer = tokenizer.replace(truncation=None, padding=None)
    elif max_length is not None:
        tokenizer = tokenizer.replace(truncation=lexigraft.Truncation(max_length=max_length))
    elif tokenizer.truncation is not None:
        warn(f"the tokenizer cuts each document to {tokenizer.truncation.max_length} ids; --whole keeps them all")
    # Padding to the longest of a batch would make the result depend on where batches end.
    size = _BATCH_CHARS if tokenizer.padding is None else 1
    # A progress bar would garble results that go to the same terminal.
    has_bar = show_progress and (os.fspath(output or "-") != "-" or not sys.stdout.isatty())
    keys = [*["tokens"] * tokens, *["offsets"] * offsets]
    encoder, done = msgspec.json.Encoder(), 0
    with streams.output(output) as write, progress_bar("Encoding", enabled=has_bar, unit="char") as advance:
        for batch in _batches_without_waiting(documents, size, "-" in getattr(documents, "files", ())):
            write(encoder.encode_lines(_rows(tokenizer.encode_batch(batch, **options), keys)))
            advance(done := done + sum(map(len, batch)))


def _check_one_source(texts: Corpus | None, other: object, name: str) -> None:
    if texts is None and other is None:
        raise UsageError(f"give corpus or {name}")
    if texts is not None and texts.files != ["-"] and other is not None:
        raise UsageError(f"give files or --{name}, not both")


def _check_encode(given: Any, context: Runner) -> None:
    _check_one_source(given.texts, given.text, "text")
    require_at_least(1, shard_tokens=given.shard_tokens)
    if given.max_length and given.whole:
        raise UsageError("give --max-length or --whole, not both")
    if given.shards is None:
        is_command = context.label is not None  # a pipeline's executor may be meant for other steps
        if given.shard_tokens or given.end_of_text or (given.executor and is_command):
            raise UsageError("--shard-tokens, --end-of-text and --scheduler need --shards")
        if given.output is not None and given.output.suffix.lower() == ".npy":
            raise UsageError("-o writes JSON Lines; for .npy files, give --shards FOLDER")
        return
    if given.text is not None or given.output or given.tokens or given.offsets or given.max_length:
        raise UsageError("--shards goes with none of --text, -o, --tokens, --offsets and --max-length")
    with context.key("corpus"):
        if given.texts.files == ["-"]:
            streams.require_piped_text()
        context.will_read(given.texts)
    if given.end_of_text is not None:
        with context.key("end_of_text"):
            context.will_use(given.end_of_text)


def _rows(batch: lexigraft.Batch, keys: list[str]) -> Iterator[object]:
    """The rows to print. They come one at a time, since a list of many small lists slows the garbage collector."""
    if keys:
        return ({key: getattr(encoding, key) for key in ("ids", *keys)} for encoding in batch)
    ids = batch.flat_ids.tolist()
    return (ids[start:end] for start, end in pairwise(batch.row_starts.tolist()))


def _batches_without_waiting(texts: Iterable[str], size: int, from_standard_input: bool) -> Iterator[list[str]]:
    """A batch ends early when standard input has nothing more, since its writer may be waiting for the answer."""
    stream = iter(texts)

    def waiting() -> Iterator[str]:
        while _input_is_ready() and (text := next(stream, None)) is not None:
            yield text

    bursts = (chain([first], waiting()) for first in stream) if from_standard_input else [stream]
    return (batch for burst in bursts for _, batch in batches(burst, size))


def _input_is_ready() -> bool:
    try:
        return bool(select.select([sys.stdin], [], [], 0)[0])
    except (OSError, ValueError):  # Windows can ask only sockets
        return not sys.stdin.isatty()


def decode(
    tokenizer: Tokenizer,
    texts: Annotated[Corpus | None, Option(role="stream", holds="ids")] = None,
    *,
    ids: Sequence[int | str] | None = None,
    output: OutputFile | None = None,
    keep_special_tokens: bool = False,
    skip_unknown_ids: bool = False,
    keep_newlines: bool = False,
    jsonl: bool = False,
) -> None:
    """Print the text of each list of ids, and a newline.

    Args:
        texts: Files in which each line is a JSON list, an object with "ids", or numbers between spaces or commas.
        ids: The ids of one document, in place of files.
        output: A file for the text, in place of standard output.
        keep_special_tokens: Print special tokens too.
        skip_unknown_ids: Drop ids that are not in the vocabulary. Otherwise they are an error.
        keep_newlines: Give back the file that was encoded with this option: add no newline, and print the special
            tokens of its text, but not those that were put around each document.
        jsonl: Print {"text": ...} for each document.
    """
    read_ids = _without_frame(tokenizer) if keep_newlines and not keep_special_tokens else _read_ids
    texts_of = partial(_decode_lines, tokenizer, read_ids, keep_special_tokens or keep_newlines, skip_unknown_ids)

    def written(lines: list[str]) -> bytes:
        if jsonl:
            return msgspec.json.Encoder().encode_lines([{"text": text} for text in texts_of(lines)])
        return ("" if keep_newlines else "\n").join([*texts_of(lines), ""]).encode()

    with streams.output(output) as write:
        if ids is not None:
            write(written([" ".join(map(str, ids))]))
        for file in texts.files if ids is None and texts is not None else ():
            line = 1
            source = Corpus(file, format="text", keep_newlines=True)
            for lines in _batches_without_waiting(source, _BATCH_CHARS, file == "-"):
                try:
                    write(written(lines))
                except InvalidValueError:
                    _locate_error(texts_of, lines, file, line)
                    raise
                line += len(lines)


def _check_decode(given: Any, context: Runner) -> None:
    _check_one_source(given.texts, given.ids, "ids")
    if given.keep_newlines and given.jsonl:
        raise UsageError("give --keep-newlines or --jsonl, not both")


class _Row(msgspec.Struct):
    ids: list[int]


_ROWS: Final = msgspec.json.Decoder(list[int] | _Row)


def _read_ids(line: str) -> list[int]:
    try:
        row = _ROWS.decode(line)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        if not _NUMBERS.fullmatch(line.strip()):
            raise InvalidValueError(f"expected a list of ids such as [1, 2], not {quoted(line.strip())}") from None
        return list(map(int, line.replace(",", " ").split()))
    return row.ids if isinstance(row, _Row) else row


def _without_frame(tokenizer: Tokenizer) -> Callable[[str], list[int]]:
    """Make a reader of ids that leaves out the padding, and what the post-processor puts around a document."""
    framed = tokenizer.encode("a", truncation=None, padding=None)
    own = [at for at, is_special in enumerate(framed.special_tokens_mask) if not is_special] or [0]
    before, after = framed.ids[: own[0]], framed.ids[own[-1] + 1 :]
    padded = tokenizer.encode("", add_special_tokens=False).ids

    def read_ids(line: str) -> list[int]:
        ids = _read_ids(line)
        if padded:
            kept = [at for at, token_id in enumerate(ids) if token_id != padded[0]]
            ids = ids[kept[0] : kept[-1] + 1] if kept else []
        ids = ids[len(before) :] if ids[: len(before)] == before else ids
        return ids[: -len(after)] if after and ids[-len(after) :] == after else ids

    return read_ids


def _decode_lines(
    tokenizer: Tokenizer, read_ids: Callable[[str], list[int]], keep_special: bool, skip_unknown: bool, lines: list[str]
) -> list[str]:
    lines = [line for line in lines if not line.isspace()]
    try:
        return tokenizer.decode_batch(
            map(read_ids, lines), skip_special_tokens=not keep_special, skip_unknown_ids=skip_unknown
        )
    except InvalidValueError:
        for token_id in () if skip_unknown else chain.from_iterable(map(_read_ids, lines)):
            if not 0 <= token_id < tokenizer.id_limit or tokenizer.id_to_token(token_id) is None:
                raise InvalidValueError(
                    f"the id {token_id} is not in the vocabulary; --skip-unknown-ids drops such ids"
                ) from None
        raise


def _locate_error(decode_lines: Callable[[list[str]], object], lines: list[str], file: str, first: int) -> None:
    """Go through a batch that has failed line by line, to name the one at fault."""
    for number, line in enumerate(lines, first):
        try:
            decode_lines([line])
        except InvalidValueError as error:
            name = "standard input" if file == "-" else os.path.relpath(file) if file.startswith(os.getcwd()) else file
            raise FileError(f"{name}: line {number}: {error}") from None


ENCODE = Operation(encode, check=_check_encode)
DECODE = Operation(decode, check=_check_decode)
