"""The commands that learn from a corpus: train, extend, prune and count."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lexigraft
from lexigraft import FileError, LexigraftError
from lexigraft.plugin import near_matches
from lexigraft_workflows.cli import arguments
from lexigraft_workflows.cli.arguments import at_least
from lexigraft_workflows.config.steps.learning import Count, Extend, Prune, Train
from lexigraft_workflows.functions.command import command_for

if TYPE_CHECKING:
    from lexigraft import Tokenizer


def _add_counting(parser: ArgumentParser) -> None:
    arguments.add_quiet(parser)
    arguments.add_corpus(parser)
    arguments.add_counts(parser)
    group = parser.add_argument_group("counting words")
    group.add_argument("--memory-budget", metavar="SIZE", help="such as 4GB; past it, the rarest words are dropped")
    group.add_argument("--checkpoint", type=Path, metavar="FOLDER", help="keep progress here, and resume from it")
    arguments.add_scheduler(group)


def _counting(args: Namespace) -> dict[str, Any]:
    return arguments.corpus_and_counts(args) | {"memory_budget": args.memory_budget, "checkpoint": args.checkpoint}


def _add_tokenizer_or_preset(parser: ArgumentParser) -> None:
    arguments.add_tokenizer(parser, "a preset's name (see lexigraft plugins), or a tokenizer's file, folder or hub id")


def _tokenizer_or_preset(args: Namespace) -> "Tokenizer":
    """What is on disk comes first, then a preset, then the hub."""
    presets = lexigraft.default_registry().names("preset")
    is_name = not (os.path.lexists(args.tokenizer) or args.from_format or {"/", "."}.intersection(args.tokenizer))
    if is_name and args.tokenizer.lower() in map(str.lower, presets):
        return lexigraft.Tokenizer.preset(args.tokenizer)
    try:
        return arguments.load_tokenizer(args)
    except LexigraftError as error:
        if not is_name:
            raise
        raise FileError(f"{error}\nif a preset was meant: {near_matches(args.tokenizer, presets)}") from error


class TrainCommand:
    """Learn a new vocabulary for a preset, or for another tokenizer's pipeline.

    lexigraft train PRESET corpus.txt --vocab-size 32000 -o tokenizer.json
    """

    def configure(self, parser: ArgumentParser) -> None:
        _add_tokenizer_or_preset(parser)
        parser.add_argument("--vocab-size", type=at_least(1), metavar="N", help="(default: the tokenizer's size)")
        parser.add_argument("--model", metavar="NAME", help="the kind of model to train (default: the tokenizer's)")
        parser.add_argument(
            "--special-tokens", type=arguments.text, nargs="+", action="extend", metavar="TOKEN", help="put first"
        )
        parser.add_argument("--min-frequency", type=at_least(0), metavar="N", help="learn nothing rarer than this")
        parser.add_argument("--max-token-length", type=at_least(1), metavar="N", help="learn nothing longer than this")
        group = parser.add_argument_group("tokens that span words")
        group.add_argument("--superwords", type=at_least(0), default=0, metavar="N", help="the last N tokens may")
        group.add_argument("--max-words", type=at_least(1), default=4, metavar="N", help="in one token (default: 4)")
        group.add_argument("--span-lines", action="store_true", help="let a token span a line break")
        arguments.add_assignments(parser, "--option", "any option of the trainer")
        arguments.add_output(parser)
        _add_counting(parser)

    def run(self, args: Namespace) -> None:
        keys = ("vocab_size", "special_tokens", "min_frequency", "max_token_length")
        given = {"type": args.model} | {key: getattr(args, key) for key in keys}
        trainer = {key: value for key, value in given.items() if value is not None} | dict(args.option)
        spanning = {key: getattr(args, key) for key in ("superwords", "max_words", "span_lines")}
        step = Train(trainer=trainer, **spanning, **_counting(args))
        arguments.take_steps(args, _tokenizer_or_preset(args), step, arguments.save_step(args))


ExtendCommand = command_for(
    Extend, doc=f"{Extend.__doc__}\n\nlexigraft extend tokenizer.json corpus.txt --new-tokens 8000 -o extended.json"
)
PruneCommand = command_for(
    Prune, doc=f"{Prune.__doc__}\n\nlexigraft prune tokenizer.json corpus.txt --remove 32000 -o pruned.json"
)


class CountCommand:
    """Save the word counts of a corpus, for the --counts of train, extend and prune.

    lexigraft count tokenizer.json corpus.txt -o counts.json
    """

    def configure(self, parser: ArgumentParser) -> None:
        _add_tokenizer_or_preset(parser)
        parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="the file for the counts")
        _add_counting(parser)

    def run(self, args: Namespace) -> None:
        arguments.take_steps(args, _tokenizer_or_preset(args), Count(path=args.output, **_counting(args)))
