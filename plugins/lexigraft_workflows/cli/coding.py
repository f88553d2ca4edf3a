"""The commands that turn text into ids and back: encode and decode."""

import os
import re
import select
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import msgspec

import lexigraft
from lexigraft import FileError, InvalidValueError
from lexigraft.plugin import progress_bar, quoted, warn
from lexigraft_workflows.cli import arguments
from lexigraft_workflows.cli.arguments import at_least, misuse
from lexigraft_workflows.cli.streams import output
from lexigraft_workflows.files import TOKENIZER, JobFiles

if TYPE_CHECKING:
    from lexigraft import Tokenizer

_BATCH_CHARS: Final = 1 << 21
_NUMBERS: Final = re.compile(r"-?[0-9]{1,18}(?:[,\s]+-?[0-9]{1,18})*,?")


class EncodeCommand:
    """Print one JSON list of ids for each document, or write .npy shards.

    lexigraft encode tokenizer.json corpus.txt
    lexigraft encode tokenizer.json --text "Hello, world" --tokens
    lexigraft encode tokenizer.json corpus/ --shards shards/ --end-of-text "</s>"
    """

    def configure(self, parser: ArgumentParser) -> None:
        arguments.add_tokenizer(parser)
        parser.add_argument("--text", type=arguments.text, action="append", help="a document, in place of files")
        parser.add_argument("-o", "--output", metavar="OUT", help="a file, in place of standard output")
        parser.add_argument("--tokens", action="store_true", help="print objects with the ids and the tokens")
        parser.add_argument("--offsets", action="store_true", help="print objects with the ids and their spans")
        parser.add_argument("--no-special-tokens", action="store_true", help="add none around a document")
        parser.add_argument(
            "--split-special-tokens", action="store_true", default=None, help="take those in the text as plain text"
        )
        length = parser.add_mutually_exclusive_group()
        length.add_argument("--max-length", type=at_least(1), metavar="N", help="truncate each document")
        length.add_argument("--whole", action="store_true", help="ignore the tokenizer's truncation and padding")
        arguments.add_quiet(parser)
        arguments.add_corpus(parser)
        group = parser.add_argument_group("shards for pre-training")
        group.add_argument("--shards", type=Path, metavar="FOLDER", help="write them here; a second run resumes")
        group.add_argument("--shard-tokens", type=at_least(1), metavar="N", help="the most ids in one")
        group.add_argument("--end-of-text", type=arguments.text, metavar="TOKEN", help="put this after each document")
        arguments.add_scheduler(group)

    def run(self, args: Namespace) -> None:
        options = {"add_special_tokens": not args.no_special_tokens, "split_special_tokens": args.split_special_tokens}
        if args.text is not None and args.files:
            raise misuse("give files or --text, not both")
        if args.shards is not None:
            return _write_shards(args, options)
        if args.shard_tokens or args.end_of_text or args.scheduler:
            raise misuse("--shard-tokens, --end-of-text and --scheduler need --shards")
        if args.output is not None and args.output.lower().endswith(".npy"):
            raise misuse("-o writes JSON Lines; for .npy files, give --shards FOLDER")
        corpus = None if args.text else arguments.open_corpus(args, args.files)
        files = corpus.files if corpus else []
        _check_output(args, files)
        tokenizer = _with_length(arguments.load_tokenizer(args), args)
        # Padding to the longest of a batch would make the result depend on where batches end.
        size = _BATCH_CHARS if tokenizer.padding is None else 1
        encoder, done = msgspec.json.Encoder(), 0
        with output(args.output) as write, progress_bar("Encoding", enabled=_has_bar(args), unit="char") as advance:
            for texts in _batches_without_waiting(corpus or args.text, size, "-" in files):
                write(encoder.encode_lines(_rows(tokenizer.encode_batch(texts, **options), args)))
                advance(done := done + sum(map(len, texts)))
        return None


def _write_shards(args: Namespace, options: dict[str, Any]) -> None:
    from lexigraft_workflows.config.steps.saving import Encode

    if args.text or args.output or args.tokens or args.offsets or args.max_length:
        raise misuse("--shards goes with none of --text, -o, --tokens, --offsets and --max-length")
    arguments.require_files(args)
    corpus = arguments.open_corpus(args, args.files)
    step = Encode(
        corpus=corpus, shards=args.shards, shard_tokens=args.shard_tokens, end_of_text=args.end_of_text, **options
    )
    arguments.take_steps(args, arguments.load_tokenizer(args), step)


def _with_length(tokenizer: "Tokenizer", args: Namespace) -> "Tokenizer":
    if args.whole:
        return tokenizer.replace(truncation=None, padding=None)
    if args.max_length is not None:
        return tokenizer.replace(truncation=lexigraft.Truncation(max_length=args.max_length))
    if tokenizer.truncation is not None:
        warn(f"{args.tokenizer} cuts each document to {tokenizer.truncation.max_length} ids; --whole keeps them all")
    return tokenizer


def _rows(batch: lexigraft.Batch, args: Namespace) -> Iterator[object]:
    """The rows to print. They come one at a time, since a list of many small lists slows the garbage collector."""
    if args.tokens or args.offsets:
        keys = ["ids", *["tokens"] * args.tokens, *["offsets"] * args.offsets]
        return ({key: getattr(encoding, key) for key in keys} for encoding in batch)
    ids = batch.flat_ids.tolist()
    return (ids[start:end] for start, end in pairwise(batch.row_starts.tolist()))


def _check_output(args: Namespace, files: list[str]) -> None:
    job = JobFiles()
    job.reads(args.tokenizer, TOKENIZER)
    job.reads_corpus(files)
    if args.output in (None, "-"):
        job.writes_standard_output()
    else:
        job.writes(args.output)


def _has_bar(args: Namespace) -> bool:
    """Whether to show a progress bar, which would garble results that go to the same terminal."""
    return not args.quiet and (args.output not in (None, "-") or not sys.stdout.isatty())


def _batches_without_waiting(texts: Iterable[str], size: int, from_standard_input: bool) -> Iterator[list[str]]:
    """A batch ends early when standard input has nothing more, since its writer may be waiting for the answer."""
    from lexigraft.plugin import batches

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


class DecodeCommand:
    """Print the text of each list of ids.

    Each line of input is a JSON list, an object with "ids", or numbers between spaces or commas.

    lexigraft encode tokenizer.json corpus.txt | lexigraft decode tokenizer.json
    lexigraft decode tokenizer.json --ids 15496 995
    """

    def configure(self, parser: ArgumentParser) -> None:
        arguments.add_tokenizer(parser)
        parser.add_argument("files", nargs="*", default=[], metavar="FILE", help="- or none for standard input")
        parser.add_argument("--ids", nargs="+", metavar="ID", help="one document's ids, in place of files")
        parser.add_argument("-o", "--output", metavar="OUT", help="a file, in place of standard output")
        parser.add_argument("--keep-special-tokens", action="store_true", help="print them too")
        parser.add_argument("--skip-unknown-ids", action="store_true", help="drop ids that are not in the vocabulary")
        form = parser.add_mutually_exclusive_group()
        form.add_argument("--keep-newlines", action="store_true", help="add no newline: the documents have their own")
        form.add_argument("--jsonl", action="store_true", help='print {"text": ...} for each document')

    def run(self, args: Namespace) -> None:
        if args.ids is not None and args.files:
            raise misuse("give files or --ids, not both")
        files = [] if args.ids else lexigraft.Corpus(args.files or ["-"], format="text").files
        _check_output(args, files)
        tokenizer = arguments.load_tokenizer(args)
        with output(args.output) as write:
            if args.ids:
                write(_decode_lines(tokenizer, [" ".join(args.ids)], args))
            for file in files:
                line = 1
                source = lexigraft.Corpus(file, format="text", keep_newlines=True)
                for lines in _batches_without_waiting(source, _BATCH_CHARS, file == "-"):
                    try:
                        write(_decode_lines(tokenizer, lines, args))
                    except InvalidValueError:
                        _locate_error(tokenizer, lines, args, file, line)
                        raise
                    line += len(lines)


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


def _decode_lines(tokenizer: "Tokenizer", lines: list[str], args: Namespace) -> bytes:
    lines = [line for line in lines if not line.isspace()]
    try:
        texts = tokenizer.decode_batch(
            map(_read_ids, lines),
            skip_special_tokens=not args.keep_special_tokens,
            skip_unknown_ids=args.skip_unknown_ids,
        )
    except InvalidValueError:
        for token_id in () if args.skip_unknown_ids else chain.from_iterable(map(_read_ids, lines)):
            if not 0 <= token_id < tokenizer.id_limit or tokenizer.id_to_token(token_id) is None:
                raise InvalidValueError(
                    f"the id {token_id} is not in the vocabulary; --skip-unknown-ids drops such ids"
                ) from None
        raise
    if args.jsonl:
        return msgspec.json.Encoder().encode_lines([{"text": text} for text in texts])
    return ("" if args.keep_newlines else "\n").join([*texts, ""]).encode()


def _locate_error(tokenizer: "Tokenizer", lines: list[str], args: Namespace, file: str, first: int) -> None:
    """Go through a batch that has failed line by line, to name the one at fault."""
    for number, line in enumerate(lines, first):
        try:
            _decode_lines(tokenizer, [line], args)
        except InvalidValueError as error:
            name = "standard input" if file == "-" else os.path.relpath(file) if file.startswith(os.getcwd()) else file
            raise FileError(f"{name}: line {number}: {error}") from None
