"""The commands that need no corpus: add, fold, rename and convert."""

import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any, Final

from lexigraft.plugin import near_matches, quoted, warn
from lexigraft_workflows.cli import arguments
from lexigraft_workflows.cli.arguments import misuse, text
from lexigraft_workflows.config.steps.editing import Add, Fold, Rename, Roles
from lexigraft_workflows.functions.command import command_for

if TYPE_CHECKING:
    from lexigraft.plugin import Step

_FLAGS: Final = {
    "special": "no trainer sees them, and decoding skips them",
    "single_word": "match them only as whole words",
    "lstrip": "let them take the whitespace on their left",
    "rstrip": "let them take the whitespace on their right",
}


class AddCommand:
    """Add tokens, fold words into the model, rename tokens, or give them roles.

    lexigraft add tokenizer.json "<tool>" "</tool>" --special -o out.json
    lexigraft add tokenizer.json --fold --file words.txt -o out.json
    lexigraft add tokenizer.json --terms glossary.csv --field term -o out.json
    lexigraft add tokenizer.json --rename "<reserved_0>" "<pad>" --role "pad=<pad>" -o out.json
    """

    def configure(self, parser: ArgumentParser) -> None:
        arguments.add_tokenizer(parser)
        parser.add_argument("tokens", type=text, nargs="*", default=[], metavar="TOKEN", help="the tokens, or words")
        parser.add_argument("--file", action="append", metavar="FILE", help="a file with one on each line")
        parser.add_argument(
            "--terms", action="append", metavar="FILE", help="fold these terms, or else add them as whole words"
        )
        parser.add_argument("--fold", action="store_true", help="make them words of the model, not added tokens")
        for flag, meaning in _FLAGS.items():
            parser.add_argument(f"--{flag.replace('_', '-')}", action="store_true", help=meaning)
        parser.add_argument("--no-normalized", action="store_true", help="match them before the normalizer runs")
        parser.add_argument("--place", choices=("front", "end"), help="front moves every other id (default: end)")
        parser.add_argument("--id", type=arguments.at_least(0), metavar="N", help="pin the one token to this id")
        parser.add_argument(
            "--rename", type=text, nargs=2, action="append", default=[], metavar=("OLD", "NEW"), help="keeps the id"
        )
        parser.add_argument(
            "--role", type=text, action="append", default=[], metavar="ROLE=TOKEN", help="such as eos=</s>"
        )
        arguments.add_quiet(parser)
        arguments.add_output(parser)
        arguments.add_corpus_options(parser)

    def run(self, args: Namespace) -> None:
        terms = [Add(terms=arguments.open_corpus(args, args.terms))] if args.terms else []
        steps = [*_renaming(args), *_adding(args), *terms, *_roles(args)]
        if not steps:
            raise misuse("there is nothing to do: give tokens, --file, --terms, --rename or --role")
        arguments.take_steps(args, arguments.load_tokenizer(args), *steps, arguments.save_step(args))


def _renaming(args: Namespace) -> list["Step"]:
    names = dict(args.rename)
    if len(names) < len(args.rename):
        raise misuse("--rename is given the same token twice")
    return [Rename(names=names)] if names else []


def _adding(args: Namespace) -> list["Step"]:
    from lexigraft import AddedToken

    flags: dict[str, Any] = {flag: True for flag in _FLAGS if getattr(args, flag)}
    if args.no_normalized:
        flags["normalized"] = False
    if (args.fold or not (args.tokens or args.file)) and (flags or args.place or args.id is not None):
        raise misuse(
            "--place, --id and flags such as --special are for tokens to add, and not for --fold, --terms or --rename"
        )
    if not (args.tokens or args.file):
        return []
    for token in args.tokens:
        if "." in token and os.path.isfile(token):
            warn(f"{quoted(token)} is taken as a token; to take the lines of that file, write --file {token}")
    file = arguments.open_corpus(args, args.file) if args.file else None
    if args.fold:
        return [Fold(words=args.tokens, file=file)]
    if args.id is None:
        return [Add(tokens=args.tokens, file=file, place=args.place or "end", **flags)]
    if len(args.tokens) != 1 or args.file or args.place:
        raise misuse("--id takes exactly one token, and neither --file nor --place")
    return [Add(tokens=[AddedToken(args.tokens[0], id=args.id, **flags)])]


def _roles(args: Namespace) -> list["Step"]:
    from lexigraft_workflows.config.structuring import keys_of

    roles: dict[str, Any] = {}
    for role, equals, token in (given.partition("=") for given in args.role):
        if role not in keys_of(Roles):
            raise misuse(f"--role: unknown role {quoted(role)}; {near_matches(role, keys_of(Roles))}")
        if not equals:
            raise misuse(f"--role: write {role}=TOKEN, or {role}= to declare that there is none")
        roles[role] = token or False
    return [Roles(**roles)] if roles else []


FoldCommand = command_for(Fold, doc=f"{Fold.__doc__}\n\nlexigraft fold tokenizer.json --file words.txt -o out.json")
RenameCommand = command_for(
    Rename, doc=f"{Rename.__doc__}\n\nlexigraft rename tokenizer.json --names '<reserved_0>' '<pad>' -o out.json"
)


class ConvertCommand:
    """Save a tokenizer in another format.

    lexigraft convert tokenizer.model -o tokenizer.json
    lexigraft convert tokenizer.json -o folder/
    """

    def configure(self, parser: ArgumentParser) -> None:
        arguments.add_tokenizer(parser)
        parser.add_argument("target", nargs="?", metavar="OUT", help="the same as -o OUT")
        arguments.add_quiet(parser)
        arguments.add_output(parser, required=False)

    def run(self, args: Namespace) -> None:
        if (args.target is None) == (args.output is None):
            raise misuse("give one output, as -o OUT")
        args.output = args.output if args.target is None else args.target
        arguments.take_steps(args, arguments.load_tokenizer(args), arguments.save_step(args))
