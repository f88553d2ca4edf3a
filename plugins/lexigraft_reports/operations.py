"""The functions that make reports. Each imports what does its work, so that showing its help loads nothing heavy."""

import math
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Annotated, Any, Final

from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import Documents, Operation, Option, StepContext, checked, counted
from lexigraft_reports.comparison import Comparison
from lexigraft_reports.display import readable, token_row, visible
from lexigraft_reports.evaluation import Evaluation
from lexigraft_reports.findings import Finding, Findings, StrictFindings
from lexigraft_reports.inspection import Inspection, inspection_of

_SAMPLE: Final = "Héllo, wörld! It's 2025:  naïve_tokenizers 日本語"
_SAMPLE_CHARS: Final = 300


@checked
def compare(
    old: Annotated[Tokenizer, Option(key="against", role="baseline")],
    new: Tokenizer,
    texts: Iterable[str],
    *,
    examples: int = 0,
    names: Annotated[Sequence[str], Option(role="names")] = ("old", "new"),
    show_progress: bool = False,
) -> Comparison:
    """Compare how two tokenizers encode the same texts.

    No special tokens are added, and nothing is truncated or padded. The texts are read once, and memory does not grow
    with them. Each file of a corpus also gets a row of its own.

    Args:
        old: The tokenizer to measure against. In a pipeline it is by default the first one that had a vocabulary.
        examples: How many changed documents to quote, from the first on. A saved report then holds text of the corpus.
        names: What the report calls the two tokenizers.
    """
    from lexigraft_reports.differences import find_differences

    return find_differences(old, new, texts, examples, names, show_progress)


@checked
def evaluate(
    tokenizers: Mapping[str, Tokenizer],
    corpora: Annotated[Mapping[str, Documents], Option("--corpus")],
    *,
    sample: str | None = None,
    renyi_order: float = 2.5,
    show_progress: bool = False,
) -> Evaluation:
    """Measure any number of tokenizers on any number of corpora.

    No special tokens are added, and nothing is truncated or padded. Each corpus is read once, and memory does not grow
    with it.

    Args:
        tokenizers: The tokenizers, each with its name. A pipeline adds its first as "old" and its present as "new".
        corpora: The corpora, each with its name. On the command line, each file, folder or glob is one.
        sample: The text that the HTML page shows in colour. By default it is a fixed line, not text of a corpus.
        renyi_order: The order of the Rényi entropy. 1 gives Shannon's.

    >>> import lexigraft
    >>> tok = lexigraft.retrain(Tokenizer.preset("gpt2"), ["sun set"])
    >>> evaluate({"mine": tok}, {"dusk": ["sun set"]}).rows[0].bytes_per_token
    3.5
    """
    from lexigraft_reports.measures import measure_all

    _check_order(renyi_order)
    return measure_all(tokenizers, corpora, _SAMPLE if sample is None else sample, renyi_order, show_progress)


def _check_order(renyi_order: float) -> None:
    if not 0 <= renyi_order < math.inf:
        raise InvalidValueError(f"renyi_order must be a finite number of at least 0, not {renyi_order}")


def _check_evaluate(given: Any, context: StepContext) -> None:
    with context.key("renyi_order"):
        _check_order(given.renyi_order)
    with context.key("corpora"):
        if not given.corpora:
            raise InvalidValueError("give at least one corpus, with its name")


@checked
def check(
    tokenizer: Tokenizer,
    *,
    folder: Annotated[str | PathLike[str] | None, Option(role="origin")] = None,
    strict: bool = False,
    load_warnings: Iterable[str] = (),
) -> Findings:
    """Look for shared ids, unreachable tokens, broken merges, mismatched roles, and weights that do not fit.

    A fault stops a pipeline, and makes the command exit with 1. Notes are about things that sound files have too.

    Args:
        folder: A model's folder, whose config and weights must fit the tokenizer. A command or a pipeline by default
            gives the folder that the tokenizer came from.
        strict: Fail on notes too.
        load_warnings: What the reader found ambiguous in the file, which no longer shows in the tokenizer.
    """
    from lexigraft_reports.checking import find_faults

    found = find_faults(tokenizer, folder)
    ambiguous = [Finding("file", warning) for warning in load_warnings]
    return (StrictFindings if strict else Findings)((*ambiguous, *found.faults), found.notes)


@checked
def inspect(tokenizer: Tokenizer, texts: Iterable[str] | None = None, *, text: str | None = None) -> Inspection:
    """Show a tokenizer's stages, what each does to a sample, and why its words split as they do.

    Args:
        texts: Files, whose first document starts with the sample.
        text: The sample itself. By default it is a line with accents, digits and several scripts.
    """
    if texts is not None and text is not None:
        raise InvalidValueError("give files or a text, not both")
    if text is None:
        text = _SAMPLE if texts is None else next(iter(texts), "")[:_SAMPLE_CHARS]
    return inspection_of(tokenizer, text)


@checked
def show(tokenizer: Tokenizer, text: str | Sequence[str], title: str | None = None) -> str:
    """Print the tokens of some texts, with their number.

    Args:
        text: A text, or several.
        title: A line to print above them.
    """
    lines = [] if title is None else [visible(title)]
    for each in [text] if isinstance(text, str) else text:
        ids = tokenizer.encode(each, add_special_tokens=False, truncation=None, padding=None).ids
        lines.append(f"{counted(len(ids), 'token'):>11}  {token_row([readable(tokenizer, at) for at in ids])}")
    return "\n".join(lines)


EVALUATE = Operation(evaluate, check=_check_evaluate)
CHECK = Operation(check, unreadable=lambda error: Findings((Finding("file", str(error)),)))
