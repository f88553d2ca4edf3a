"""The arguments that several commands share, and the objects that they stand for."""

import math
import os
import re
import sys
from argparse import ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import lexigraft
from lexigraft import InvalidValueError

if TYPE_CHECKING:
    from lexigraft import Corpus, Tokenizer
    from lexigraft.plugin import Executor, Step

_CORPUS_OPTIONS: Final = ("format", "field", "unit", "errors", "keep_newlines", "encoding", "delimiter")


def text(argument: str) -> str:
    """An argument that is text. What the locale could not decode is tried as UTF-8."""
    try:
        return argument.encode(errors="surrogateescape").decode()
    except UnicodeError:
        raise ArgumentTypeError(f"{os.fsencode(argument)!r} is not valid UTF-8") from None


def at_least(least: int) -> Callable[[str], int]:
    def number(argument: str) -> int:
        if not (re.fullmatch(r"[0-9]{1,18}(_[0-9]{3}){0,5}", argument) and int(argument) >= least):
            raise ArgumentTypeError(f"expected a whole number of at least {least}, not {argument!r}")
        return int(argument)

    return number


def assignment(argument: str) -> tuple[str, object]:
    from lexigraft_workflows.config.overrides import parse_assignment

    try:
        return parse_assignment(text(argument))
    except InvalidValueError as error:
        raise ArgumentTypeError(str(error)) from None


def add_assignments(parser: Any, flag: str, help: str) -> None:
    parser.add_argument(flag, type=assignment, action="append", default=[], metavar="KEY=VALUE", help=help)


def misuse(message: str) -> ArgumentError:
    return ArgumentError(None, message)


def add_tokenizer(parser: ArgumentParser, what: str = "a tokenizer's file, folder or hub id") -> None:
    parser.add_argument("tokenizer", metavar="TOKENIZER", help=what)
    group = parser.add_argument_group("reading the tokenizer")
    group.add_argument("--from", dest="from_format", metavar="FORMAT", help="its format, if its name does not tell")
    add_assignments(group, "--from-option", "an option of that format")


def load_tokenizer(args: Namespace) -> "Tokenizer":
    return lexigraft.load(args.tokenizer, format=args.from_format, **dict(args.from_option))


def add_output(parser: ArgumentParser, *, required: bool = True) -> None:
    group = parser.add_argument_group("saving the result")
    group.add_argument(
        "-o", "--output", required=required, metavar="OUT", help="a file, or FOLDER/ for a transformers folder"
    )
    group.add_argument("--to", dest="to_format", metavar="FORMAT", help="its format, if its name does not tell")
    add_assignments(group, "--to-option", "an option of that format")


def save_step(args: Namespace) -> "Step":
    from lexigraft_workflows.config.steps.saving import Save

    if args.output == "-":
        raise misuse("a tokenizer is saved to a file or a folder, so -o cannot be -")
    return Save(path=args.output, format=args.to_format, options=dict(args.to_option))


def add_quiet(parser: ArgumentParser) -> None:
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def add_corpus(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        default=[],
        metavar="FILE",
        help="files, folders, globs or python:MODULE; - or none for standard input",
    )
    add_corpus_options(parser)


def add_corpus_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading the texts")
    group.add_argument("--format", help="text, jsonl, csv, parquet or a plugin's, if the suffix does not tell")
    group.add_argument("--field", type=text, help="the key or column with the text (default: text)")
    group.add_argument("--unit", choices=("line", "file"), default="line", help="what a document of a text file is")
    group.add_argument("--errors", choices=("strict", "replace", "skip"), default="strict", help="for bad bytes")
    group.add_argument("--keep-newlines", action="store_true", help="keep line ends as they are, and blank lines")
    group.add_argument("--encoding", help="if it is not UTF-8, UTF-16 or UTF-32")
    group.add_argument("--delimiter", help="between the cells of a table, if its header does not tell")


def open_corpus(args: Namespace, files: Sequence[str]) -> "Corpus":
    """The corpus of these files, or of standard input if there are none."""
    return lexigraft.Corpus(files or ["-"], **{option: getattr(args, option) for option in _CORPUS_OPTIONS})


def require_files(args: Namespace) -> None:
    """With no files, a corpus must be piped in. Nobody means to type one, or to learn from nothing."""
    if not args.files:
        piped: Any = getattr(sys.stdin, "buffer", None)
        if piped is None or piped.isatty() or (hasattr(piped, "peek") and not piped.peek(1)):
            raise misuse("there is no text: give files, or pipe it to standard input")


def _weight(argument: str) -> tuple[str, float]:
    source, _, number = argument.rpartition("=")
    with suppress(ValueError):
        if source and 0 < float(number) < math.inf:
            return source, float(number)
    raise ArgumentTypeError(f"expected FILE=NUMBER, with a number above 0, not {argument!r}")


def add_counts(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("word counts and weights")
    group.add_argument(
        "--counts", type=Path, nargs="+", action="extend", default=[], metavar="FILE", help="what lexigraft count saved"
    )
    meaning = "count the words of one FILE of texts or counts N times"
    group.add_argument("--weight", type=_weight, action="append", default=[], metavar="FILE=N", help=meaning)


def corpus_and_counts(args: Namespace) -> dict[str, Any]:
    """The keys `corpus` and `counts` of a step that learns."""
    from lexigraft_workflows.config.sources import Mixture, WeightedCounts

    if not args.counts:
        require_files(args)
    files = args.files or ([] if args.counts else ["-"])
    weights = {os.path.abspath(source): weight for source, weight in args.weight}
    if len(weights) < len(args.weight):
        raise misuse("--weight is given the same file twice")
    for source, _ in args.weight:
        if os.path.abspath(source) not in map(os.path.abspath, [*files, *args.counts]):
            raise misuse(f"--weight: {source} is not among the texts and counts that are given; name it there too")
    by_weight: dict[float, list[str]] = {}
    for file in files:
        by_weight.setdefault(weights.get(os.path.abspath(file), 1), []).append(file)
    return {
        "corpus": Mixture((open_corpus(args, group), weight) for weight, group in by_weight.items()),
        "counts": [WeightedCounts(path, weights.get(os.path.abspath(path), 1)) for path in args.counts],
    }


def add_scheduler(parser: Any) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="work on the Dask cluster with this scheduler")


def open_executor(args: Namespace) -> "Executor | None":
    if getattr(args, "scheduler", None) is None:
        return None
    executor: Executor = lexigraft.default_registry().get("executor", "dask")(scheduler=args.scheduler)
    return executor


def take_steps(args: Namespace, tokenizer: "Tokenizer | None", *steps: "Step") -> None:
    """Check the steps and take them, as a pipeline would. None stands for steps that need no tokenizer."""
    from lexigraft_workflows.config.problems import ConfigError
    from lexigraft_workflows.config.runner import Runner

    # A runner always has a tokenizer, so steps that need none are given an empty one.
    runner = Runner(tokenizer or lexigraft.Tokenizer.preset("gpt2"), open_executor(args), show_progress=not args.quiet)
    if tokenizer is not None:
        runner.files.starts_from(args.tokenizer, dict(args.from_option))
    unnamed = [("", step) for step in steps]
    try:
        runner.check(unnamed)
        runner.run(unnamed)
    except ConfigError as error:
        # No key was typed here, except under --option.
        problems = [
            (path.removeprefix("trainer.") if path.startswith("trainer.") else "", cause)
            for path, cause in error.problems
        ]
        raise ConfigError(problems) from error.__cause__
