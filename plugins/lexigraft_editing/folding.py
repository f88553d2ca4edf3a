"""Making given words part of the model's own vocabulary."""

from collections.abc import Callable, Iterable

from attrs import frozen

from lexigraft import InvalidTypeError, InvalidValueError, Tokenizer
from lexigraft.plugin import Folding, check_text, job_for, listed, quoted
from lexigraft_editing.protection import intruders, protected_texts, word_ids
from lexigraft_editing.protocols import model_that_can
from lexigraft_editing.superwords import superword_plan


@frozen
class FoldReport:
    """What `fold` did. Tokens are spelled as in the vocabulary."""

    folded: tuple[str, ...]
    """The new tokens that are the words."""
    intermediate: tuple[str, ...]
    """The new tokens that the model needs on the way to them."""
    present: tuple[str, ...]
    """The words that were one token already."""

    def __str__(self) -> str:
        groups = {"folded": self.folded, "intermediate": self.intermediate, "already one token": self.present}
        return "\n".join(f"{label}: {len(each):,} ({listed(each, most=20)})" for label, each in groups.items() if each)


def fold(
    tokenizer: Tokenizer,
    words: Iterable[str],
    *,
    phrases: bool = False,
    report: Callable[[FoldReport], object] | None = None,
) -> Tokenizer:
    """Make each word one token of the model, alone and after a space, and move no id.

    Unlike an added token, a folded word is not searched for in the text: the pre-tokenizer cuts first, as it does for
    every other word. So a word that the pre-tokenizer cuts cannot be folded, and is an error. So is one that would
    change the tokens of the chat template or of the model's prompts.

    Args:
        words: The words to fold.
        report: Is called with what was done.
        phrases: Also fold what spans words. The pre-tokenizer then keeps words together, as it does for superwords.
    """
    model = model_that_can("fold", tokenizer)
    if isinstance(words, str | bytes):
        raise InvalidTypeError(f"words must be a list of words, as in [{words!r}]")
    words = sorted(words) if isinstance(words, set | frozenset) else list(words)
    for index, word in enumerate(words):
        check_text(word, index)
    if phrases and any(len(pieces) > 1 for pieces in tokenizer.spelling.pieces(words)):
        plan = superword_plan(tokenizer, words, None, superwords=1, max_words=1, span_lines=False)
        tokenizer = tokenizer.replace(pre_tokenizer=plan.pre_tokenizer) if plan else tokenizer
    forms = forms_of(tokenizer, words)
    targets = list(dict.fromkeys(form for spellings in forms.values() for form in spellings))
    result = fold_forms(tokenizer, targets)
    folded = result.model
    if changed := intruders(tokenizer, result, protected_texts(tokenizer)):
        texts = [result.spelling.read(token).data.decode(errors="replace").strip() for token in changed]
        raise InvalidValueError(
            f"cannot fold {listed([word for word in words if any(text in word for text in texts)] or words, 20)}: "
            f"the chat template or a prompt of the model would be given {listed(changed)} in place of the tokens that "
            "the model knows. Leave such words out, or give the list as terms, which does that for you"
        )
    if report:
        ids = dict(zip(targets, word_ids(folded, targets), strict=False))
        new, whole = range(tokenizer.id_limit, result.id_limit), set(ids.values())
        old = {form for form in targets if ids[form] not in new and [*model.tokenize(form)] == [*folded.tokenize(form)]}
        report(
            FoldReport(
                folded=tuple(result.id_to_token(token_id) or "" for token_id in new if token_id in whole),
                intermediate=tuple(result.id_to_token(token_id) or "" for token_id in new if token_id not in whole),
                present=tuple(word for word in forms if old.issuperset(forms[word])),
            )
        )
    return result


def fold_forms(tokenizer: Tokenizer, forms: list[str]) -> Tokenizer:
    """The tokenizer with one token for each of some words, which are spelled as the model is given them."""
    model, forms = model_that_can("fold", tokenizer), list(dict.fromkeys(forms))
    letters = set("".join(tokenizer.spelling.read(form).data.decode(errors="ignore") for form in forms)) - {" "}
    joined = tokenizer.spelling.pieces([f"a{char}" for char in letters])
    inner = set("".join(pieces[0] or "" for pieces in joined if len(pieces) == 1)).intersection("".join(forms))
    folded = model.fold(forms, job_for(Folding, tokenizer, first_id=tokenizer.id_limit, inner=frozenset(inner)))
    return tokenizer.with_model(folded, keep_ids=True) if folded != model else tokenizer


def forms_of(tokenizer: Tokenizer, words: list[str], *, inside: bool = False) -> dict[str, list[str]]:
    """For each word, what the model is given for it alone and, last, after a space.

    A pipeline may put a space before every text. `inside` adds the form without one, as it stands after a bracket.
    """
    # After other text, so that a prefix for the start of a text is not doubled.
    spaced = tokenizer.spelling.pieces([f"a {word.lstrip(' ')}" for word in words])
    lead = "".join(filter(None, tokenizer.spelling.pieces(["a"])[0]))
    forms: dict[str, list[str]] = {}
    split = []
    for index, (word, alone, after) in enumerate(zip(words, tokenizer.spelling.pieces(words), spaced, strict=True)):
        if not alone:
            raise InvalidValueError(f"cannot fold {quoted(word)}, word {index}: the pipeline leaves nothing of it")
        if len(after) == 1 and after[0] and after[0].startswith(lead):  # the pipeline keeps words together
            after = [lead, after[0].removeprefix(lead)]
        if len(alone) == 1:
            forms[word] = (
                [] if alone[0] is None else [alone[0], after[1]] if len(after) == 2 and after[1] else [alone[0]]
            )
            if inside and (space := tokenizer.spelling.space) and alone[0] and alone[0].startswith(space):
                forms[word].insert(0, alone[0].removeprefix(space))
        else:
            split.append(word)
    if split := list(dict.fromkeys(split)):
        word, pieces = split[0], [text for text, _ in tokenizer.pre_tokenize(split[0])]
        raise InvalidValueError(
            f"cannot fold {listed(split, 20)}: the model never sees {'it' if len(split) == 1 else 'them'} whole "
            f"({quoted(word)} is first cut into {listed(pieces)}). Fold the parts, "
            "ask for phrases if the model is one that can have superwords, "
            "or make it an added token (with_tokens, or `lexigraft add` without --fold)"
        )
    return forms
