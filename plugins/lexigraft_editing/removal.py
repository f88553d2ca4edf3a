"""Removing tokens by name, by script or by pattern."""

from collections.abc import Callable, Collection, Iterable, Iterator

from attrs import evolve, frozen

from lexigraft import InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import (
    Model,
    Prunable,
    Pruning,
    Vocab,
    abilities,
    checked,
    close_gaps,
    counted,
    job_for,
    listed,
    warn,
)
from lexigraft_editing.chat_templates import templates_of
from lexigraft_editing.protection import protected_texts, tokens_of
from lexigraft_editing.protocols import Removing

_SHOWN = 20


@frozen
class RemovalReport:
    """What `remove` did. Tokens are spelt as in the vocabulary, and are in the order of their old ids."""

    removed: tuple[str, ...]
    """The tokens that were asked for, and are gone."""
    dependent: tuple[str, ...]
    """The other tokens that are gone, because they were built from those."""
    needed: tuple[str, ...]
    """The tokens that were asked for but stay, because some text could not be spelt without them."""
    in_use: tuple[str, ...]
    """Those that stay because a role, the post-processor, the padding, the chat template or a prompt needs them."""

    def _remarks(self) -> Iterator[str]:
        for tokens, remark in (
            (self.dependent, "also removed {} built from a removed one"),
            (self.needed, "kept {} that text needs in order to be spelt"),
            (self.in_use, "kept {} that a role, the post-processor, the padding, the chat template or a prompt needs"),
        ):
            if tokens:
                yield f"{remark.format(counted(len(tokens), 'token'))}: {listed(tokens, _SHOWN)}"

    def __str__(self) -> str:
        return "\n".join([f"removed {counted(len(self.removed), 'token')}", *self._remarks()])


@checked
def remove(
    tokenizer: Tokenizer,
    tokens: Iterable[str] = (),
    scripts: Iterable[str] = (),
    pattern: str | None = None,
    keep_ids: bool = False,
    *,
    report: Callable[[RemovalReport], object] | None = None,
) -> Tokenizer:
    """Remove tokens by name, by Unicode script or by pattern. No corpus is needed.

    Tokens that are built from a removed one go too, and those that text needs in order to be spelt stay. Text that used
    no removed token keeps its tokens.

    Args:
        tokens: Tokens as the vocabulary spells them, or as text that encodes to one token.
        scripts: Scripts such as Cyrillic or Han. A token goes if it has a character of one of them.
        pattern: A regular expression, which is searched for in each token's text, without any mark for the start or
            the end of a word. Added tokens are searched only if no other token matches.
        keep_ids: Leave gaps, so that no id moves. Otherwise the remaining ids close up, in their old order.
        report: Called with what was done. Without it, a warning names the tokens that also went, or that had to stay.
    """
    from lexigraft_editing.selection import select

    if not (tokens or scripts or pattern):
        raise InvalidValueError("there is nothing to remove: give tokens, scripts or a pattern")
    chosen = select(tokenizer, tokens, scripts, pattern or None)
    protected = protected_texts(tokenizer)
    in_use, spoken = _in_use(tokenizer, chosen, protected), tokens_of(tokenizer, protected)
    in_use |= chosen.intersection(spoken)
    result = _less(tokenizer, chosen - in_use, keep_ids)
    if lost := set(spoken).difference(tokens_of(result, protected)):  # they are built from tokens that were chosen
        stem = tokenizer.spelling.stem
        in_use |= {token for token in chosen if any(stem(token) in whole for whole in lost)}
        result = _less(tokenizer, chosen - in_use, keep_ids)

    before = tokenizer.get_vocab()
    gone = before.keys() - result.get_vocab().keys()
    groups = (gone & chosen, gone - chosen, chosen - gone - in_use, in_use)
    done = RemovalReport(*(tuple(sorted(group, key=lambda token: (before[token], token))) for group in groups))
    if report:
        report(done)
    elif remarks := "; ".join(done._remarks()):
        warn(remarks)
    return result


def _less(tokenizer: Tokenizer, tokens: set[str], keep_ids: bool) -> Tokenizer:
    added, spelling = tokenizer.added_vocabulary.ids, tokenizer.spelling
    wanted = tokens - {spelling.space}
    job = job_for(Pruning, tokenizer, remove=len(wanted), up_to=True)
    model = _without(tokenizer.model, wanted, evolve(job, reserved=job.reserved - wanted))
    # A model may take an added token that is stored in it for the only spelling of its characters. It never gave it.
    stored = {token for token in wanted if token in added and token in model.vocab and not spelling.is_byte(token)}
    if stored := {token for token in stored if len(spelling.stem(token).strip(spelling.space + " ")) > 1}:
        vocab = Vocab({token: token_id for token, token_id in model.vocab.items() if token not in stored})
        model = model.with_vocab(vocab) if abilities.can(model, abilities.Renumbering) else evolve(model, vocab=vocab)  # type: ignore[misc]
    result = _without_added(tokenizer, {token for token in wanted if token in added and token not in model.vocab})
    return result.with_model(model, keep_ids=True) if keep_ids else close_gaps(result, model)


def _in_use(tokenizer: Tokenizer, tokens: set[str], protected: list[str]) -> set[str]:
    """Those of the tokens that the tokenizer refers to."""
    used = {*tokenizer.roles.values(), *(value for value in tokenizer.settings.values() if isinstance(value, str))}
    if padding := tokenizer.padding:
        used.add(padding.pad_token or tokenizer.id_to_token(padding.pad_id or 0) or "")
    if abilities.can(tokenizer.post_processor, abilities.Rebinding):
        tokenizer.post_processor.rebind(used.add)
    written = "\n".join([*templates_of(tokenizer), *protected])
    return {
        token for token in tokens if token in used or (token in tokenizer.added_vocabulary.ids and token in written)
    }


def _without(model: Model, tokens: set[str], job: Pruning) -> Model:
    tokens = {token for token in tokens if token in model.vocab}
    if not tokens:
        return model
    if isinstance(model, Removing):
        return model.without(tokens, job)
    if isinstance(model, Prunable):
        return model.prune(WordCounts(), evolve(job, remove=len(tokens), reserved=frozenset(model.vocab) - tokens))
    raise InvalidValueError(f"cannot remove from a {type(model).__name__} model: it has no `without` and no `prune`")


def _without_added(tokenizer: Tokenizer, tokens: Collection[str]) -> Tokenizer:
    """The tokenizer with fewer added tokens. Settings that list them forget them, or a loader would add them again."""
    if not tokens:
        return tokenizer
    settings = {
        key: [item for item in value if not (isinstance(item, str) and item in tokens)]
        if isinstance(value, list)
        else value
        for key, value in tokenizer.settings.items()
    }
    return tokenizer.relabel(dict.fromkeys(tokens)).replace(settings=settings)
