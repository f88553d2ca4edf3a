"""Making given words part of the model's own vocabulary."""

from collections.abc import Callable, Iterable

from attrs import frozen

from lexigraft.base.errors import InvalidTypeError, InvalidValueError, listed, quoted
from lexigraft.engine.cutting.cutter import check_text, cut
from lexigraft.learning.operations import job_for, model_that_can
from lexigraft.protocols.jobs import Folding
from lexigraft.tokenizer import Tokenizer


@frozen
class FoldReport:
    """What `fold` did. Tokens are spelled as in the vocabulary."""

    folded: tuple[str, ...]
    """The new tokens that are the words."""
    intermediate: tuple[str, ...]
    """The new tokens that the model needs on the way to them."""
    present: tuple[str, ...]
    """The words that were one token already."""


def fold(
    tokenizer: Tokenizer, words: Iterable[str], *, report: Callable[[FoldReport], object] | None = None
) -> Tokenizer:
    """The tokenizer with each word as one token of its model, alone and after a space. No id moves.

    Unlike an added token, a folded word is not searched for in the text: the pre-tokenizer cuts first, as it does for
    every other word. So a word that the pre-tokenizer cuts cannot be folded, and is an error. `report` is called
    with what was done.
    """
    model = model_that_can("fold", tokenizer)
    if isinstance(words, str | bytes):
        raise InvalidTypeError(f"words must be a list of words, as in [{words!r}]")
    words = sorted(words) if isinstance(words, set | frozenset) else list(words)
    forms = _forms(tokenizer, words)
    targets = list(dict.fromkeys(form for spellings in forms.values() for form in spellings))
    folded = model.fold(targets, job_for(Folding, tokenizer, first_id=tokenizer.id_limit))
    result = tokenizer.with_model(folded, keep_ids=True) if folded != model else tokenizer
    if report:
        new_ids = range(tokenizer.id_limit, result.id_limit)
        whole = {token[0] for form in targets for token in folded.tokenize(form)}
        report(
            FoldReport(
                folded=tuple(result._name(token_id) or "" for token_id in new_ids if token_id in whole),
                intermediate=tuple(result._name(token_id) or "" for token_id in new_ids if token_id not in whole),
                present=tuple(
                    word for word in forms if all([*model.tokenize(f)] == [*folded.tokenize(f)] for f in forms[word])
                ),
            )
        )
    return result


def _forms(tokenizer: Tokenizer, words: list[str]) -> dict[str, list[str]]:
    """For each word, what the model is given for it alone and after a space."""
    forms: dict[str, list[str]] = {}
    split = {}
    for index, word in enumerate(words):
        check_text(word, index)
        alone = list(cut(tokenizer._steps, word))
        if not alone:
            raise InvalidValueError(f"cannot fold {quoted(word)}, word {index}: the pipeline leaves nothing of it")
        if len(alone) == 1 and alone[0].id is not None:
            forms[word] = []
            continue
        # After other text, so that a prefix for the start of a text is not doubled.
        *before, last = cut(tokenizer._steps, f"a {word.lstrip(' ')}")
        spaced = [last.text] if len(before) == 1 and last.id is None else []
        if len(alone) == 1:
            forms[word] = [alone[0].text, *spaced]
        else:
            split[word] = [piece.text for piece in alone]
    if split:
        word, pieces = next(iter(split.items()))
        raise InvalidValueError(
            f"cannot fold {listed(split, 20)}: the model never sees {'it' if len(split) == 1 else 'them'} whole "
            f"({quoted(word)} is first cut into {listed(pieces)}). Fold the parts, "
            "or make it an added token (with_tokens, or `lexigraft add` without --fold)"
        )
    return forms
