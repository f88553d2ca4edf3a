"""The commands that look at tokenizers: inspect, compare, evaluate and check."""

import os
import warnings
from argparse import ArgumentParser, Namespace

import lexigraft
from lexigraft import FileError, LexigraftWarning
from lexigraft.plugin import MissingFileError
from lexigraft_workflows.cli import arguments
from lexigraft_workflows.cli.streams import print_json

_SAMPLE = "Héllo, wörld! It's 2025:  naïve_tokenizers 日本語"


class InspectCommand:
    """Show a tokenizer's stages, what each does to a text, and why its words split as they do.

    lexigraft inspect tokenizer.json --text "Hello, world"
    """

    def configure(self, parser: ArgumentParser) -> None:
        arguments.add_tokenizer(parser)
        parser.add_argument("file", nargs="?", metavar="FILE", help="a file whose first document is the sample")
        parser.add_argument("--text", type=arguments.text, help="the sample")
        arguments.add_corpus_options(parser)

    def run(self, args: Namespace) -> None:
        from lexigraft_reports import inspect

        sample = _SAMPLE if args.text is None else args.text
        if args.file is not None:
            if args.text is not None:
                raise arguments.misuse("give a file or --text, not both")
            sample = next(iter(arguments.open_corpus(args, [args.file])), "")[:300]
        print(inspect(arguments.load_tokenizer(args), sample))


class CompareCommand:
    """Compare two tokenizers on a corpus.

    lexigraft compare old.json new.json unseen.txt -o report.html
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("old", metavar="OLD", help="a tokenizer's file, folder or hub id")
        parser.add_argument("new", metavar="NEW", help="another")
        parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
        parser.add_argument(
            "-o", "--output", action="append", default=[], metavar="REPORT", help="also save as .html, .json or .txt"
        )
        parser.add_argument("--examples", type=arguments.at_least(0), default=5, metavar="N", help="(default: 5)")
        arguments.add_quiet(parser)
        arguments.add_corpus(parser)

    def run(self, args: Namespace) -> None:
        from lexigraft_reports import report_form
        from lexigraft_workflows.files import TOKENIZER, JobFiles

        arguments.require_files(args)
        corpus = arguments.open_corpus(args, args.files)
        job = JobFiles()
        job.reads(args.old, TOKENIZER)
        job.reads(args.new, TOKENIZER)
        job.reads_corpus(corpus.files)
        for path in args.output:
            report_form(path)
            job.writes(path)
        old, new = lexigraft.load(args.old), lexigraft.load(args.new)
        comparison = lexigraft.compare(
            old, new, corpus, examples=args.examples, names=(args.old, args.new), show_progress=not args.quiet
        )
        for path in args.output:
            comparison.save(path)
        if args.json:
            print_json(comparison.to_json())
        else:
            print(comparison)


class EvaluateCommand:
    """Measure any number of tokenizers on any number of corpora.

    lexigraft evaluate --tokenizers old.json new.json --corpus english.txt estonian.txt -o report.html
    """

    def configure(self, parser: ArgumentParser) -> None:
        for flag, metavar, text in (
            ("--tokenizers", "TOKENIZER", "files, folders or hub ids"),
            ("--corpus", "FILE", "each file, folder or glob is one corpus; - is standard input"),
        ):
            parser.add_argument(flag, nargs="+", action="extend", required=True, metavar=metavar, help=text)
        form = parser.add_mutually_exclusive_group()
        form.add_argument("--json", action="store_true", help="print JSON in place of the table")
        form.add_argument("--csv", action="store_true", help="print CSV in place of the table")
        parser.add_argument(
            "-o", "--output", action="append", default=[], metavar="REPORT", help="save as .html, .json, .csv or .txt"
        )
        parser.add_argument("--sample", type=arguments.text, metavar="TEXT", help="what the HTML page shows in colour")
        parser.add_argument("--renyi-order", type=float, default=2.5, metavar="X", help="(default: 2.5)")
        arguments.add_quiet(parser)
        arguments.add_corpus_options(parser)

    def run(self, args: Namespace) -> None:
        from lexigraft_reports import report_form
        from lexigraft_workflows.files import TOKENIZER, JobFiles

        corpora = {path: arguments.open_corpus(args, [path]) for path in args.corpus}
        job = JobFiles()
        for source in args.tokenizers:
            job.reads(source, TOKENIZER)
        job.reads_corpus(file for corpus in corpora.values() for file in corpus.files)
        for path in args.output:
            report_form(path, ("html", "json", "csv", "txt"))
            job.writes(path)
        job.writes_standard_output()
        tokenizers = {source: lexigraft.load(source) for source in args.tokenizers}
        evaluation = lexigraft.evaluate(
            tokenizers, corpora, sample=args.sample, renyi_order=args.renyi_order, show_progress=not args.quiet
        )
        for path in args.output:
            evaluation.save(path)
        if args.json:
            print_json(evaluation.to_json())
        else:
            print(evaluation.to_csv().removesuffix("\n") if args.csv else evaluation)


class CheckCommand:
    """Look for shared ids, unreachable tokens, broken merges, mismatched roles, and weights that do not fit.

    The exit code is 1 if there is a fault. Notes are about things that sound files have too.
    """

    def configure(self, parser: ArgumentParser) -> None:
        arguments.add_tokenizer(parser)
        parser.add_argument("--strict", action="store_true", help="fail on notes too")
        parser.add_argument("--json", action="store_true", help="print JSON, with every token concerned")

    def run(self, args: Namespace) -> int:
        from lexigraft import Findings
        from lexigraft_reports import Finding

        try:
            # What the reader warns of is ambiguous in the file, and no longer shows in the tokenizer.
            with warnings.catch_warnings(record=True) as doubts:
                warnings.simplefilter("always", LexigraftWarning)
                tokenizer = arguments.load_tokenizer(args)
        except FileError as error:
            if isinstance(error, MissingFileError) and not os.path.lexists(args.tokenizer):
                raise
            findings = Findings((Finding("file", str(error)),))
        else:
            found = lexigraft.check(tokenizer, folder=_model_folder(args.tokenizer))
            ambiguous = [Finding("file", str(doubt.message)) for doubt in doubts if doubt.category is LexigraftWarning]
            findings = Findings((*ambiguous, *found.faults), found.notes)
        if args.json:
            print_json(findings.to_json())
        else:
            print(findings)
        return 1 if findings.faults or (args.strict and findings.notes) else 0


def _model_folder(source: str) -> str | None:
    """The folder whose model, if it has one, would use this tokenizer."""
    if os.path.isdir(source):
        return source
    return os.path.dirname(source) or "." if os.path.basename(source) == "tokenizer.json" else None
