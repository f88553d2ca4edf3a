"""Taking tokens from another tokenizer, whatever its model and its spelling."""

from collections.abc import Iterable, Sequence
from itertools import chain, takewhile
from os import PathLike

from attrs import evolve

from lexigraft import InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import (
    Executor,
    Extension,
    Foldable,
    Folding,
    Model,
    check_count,
    checked,
    job_for,
    limits,
    warn,
    words_of,
)
from lexigraft_editing.protection import intruders, protected_texts
from lexigraft_editing.protocols import Borrowing
from lexigraft_editing.translation import tokens_for


@checked
def borrow(
    tokenizer: Tokenizer,
    donor: Tokenizer,
    texts: Iterable[str] | WordCounts | None = None,
    new_tokens: int = 8000,
    *,
    show_progress: bool = False,
    executor: Executor | None = None,
    memory_budget: int | str | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Tokenizer:
    """Add tokens that another tokenizer has, the most useful for a corpus first. No id moves.

    The two may have different models and spell their tokens differently. A token that this tokenizer's pipeline would
    cut is passed over, and so are the donor's added tokens and any that would change the tokens of the chat template
    or of the model's prompts.

    Args:
        donor: The tokenizer to take tokens from.
        texts: The text that the tokens are for. Without it, they are taken in the donor's own order.
        new_tokens: How many tokens to add, including any that the model needs on the way to the donor's.
        show_progress: Show progress bars, if standard error is a terminal.
        executor: Where to count the words. By default in this process, on all cores.
        memory_budget: The memory for counting, in bytes or as a size such as "4GB". Past it, rare words are dropped.
        checkpoint: A folder for the counts of finished files, from which an interrupted run goes on.
    """
    from lexigraft_editing.relevance import rank_by_relevance

    model = tokenizer.model
    if not isinstance(model, Borrowing | Foldable):
        raise InvalidValueError(f"a {type(model).__name__} model cannot take tokens: it has no `borrow` and no `fold`")
    check_count("new_tokens", new_tokens)
    if tokenizer.id_limit + new_tokens > limits.MAX_ID + 1:
        raise InvalidValueError(f"new_tokens is {new_tokens}, but ids cannot pass the limit of {limits.MAX_ID}")
    if new_tokens == 0:
        return tokenizer
    words = (
        WordCounts()
        if texts is None
        else words_of(
            tokenizer,
            texts,
            model_cuts=True,
            show_progress=show_progress,
            executor=executor,
            memory_budget=memory_budget,
            checkpoint=checkpoint,
        )
    )

    ids = range(tokenizer.id_limit, tokenizer.id_limit + new_tokens)
    job = job_for(Extension, tokenizer, ids=ids, show_progress=show_progress)
    spelling, known = tokenizer.spelling, job.reserved.union(model.vocab)
    offered = dict.fromkeys(chain.from_iterable(tokens_for(tokenizer, _texts(donor))))
    tokens = [token for token in offered if token not in known]
    if words:
        plain = [spelling.read(token).data.decode(errors="surrogateescape") for token in tokens]
        sample = {spelling.read(word).data.decode(errors="surrogateescape"): count for word, count in words.items()}
        tokens = [tokens[at] for at in rank_by_relevance(plain, sample, None)]
    protected = protected_texts(tokenizer)
    while True:
        grown = (
            model.borrow(tokens, words, job) if isinstance(model, Borrowing) else _fold(tokenizer, tokens, words, job)
        )
        result = tokenizer.with_model(grown, keep_ids=True)
        barred = {token for token in intruders(tokenizer, result, protected) if token not in known} - job.reserved
        if not barred:
            break
        tokens, job = [token for token in tokens if token not in barred], evolve(job, reserved=job.reserved | barred)
    if (taken := len(grown.vocab) - len(model.vocab)) < new_tokens:
        warn(f"the donor gave only {taken} of the {new_tokens} new tokens; it has no more that this tokenizer can use")
    return result if taken else tokenizer


def _texts(donor: Tokenizer) -> list[tuple[bytes, bool | None]]:
    """What the donor's tokens stand for and whether they end a word, the most frequent first, as far as ids tell."""
    spelling, vocab = donor.spelling, dict(donor.model.vocab.items())
    names = {*donor.added_vocabulary.ids, getattr(donor.model, "unk_token", None)}
    texts = {token: spelling.read(token) for token in sorted(vocab, key=vocab.__getitem__) if token not in names}
    # An entry such as "[unused0]" is a name and not text, which shows in that the donor's own pipeline cuts it.
    written = tokens_for(donor, [(text.data, text.ends_word) for text in texts.values()])
    tokens = [token for token, own in zip(texts, written, strict=True) if token in own]
    # Trainers put the alphabet first, however rare its characters are.
    alphabet = list(takewhile(lambda token: len(texts[token].data.decode(errors="replace").lstrip(" ")) < 2, tokens))
    return [
        (data, texts[token].ends_word)
        for token in tokens[len(alphabet) :] + alphabet
        for data in spelling.texts(token)[: 1 if texts[token].starts_word else None]
    ]


def _fold(tokenizer: Tokenizer, tokens: Sequence[str], words: WordCounts, job: Extension) -> Model:
    """For a model that cannot borrow: fold the tokens that are the most frequent as whole words, while they fit."""
    model, waiting = tokenizer.model, sorted(tokens, key=lambda token: -words.get(token, 0))
    size = room = len(job.ids)
    while size := min(size, room, len(waiting)):
        assert isinstance(model, Foldable)
        folded = model.fold(waiting[:size], job_for(Folding, tokenizer, first_id=job.ids[-room]))
        if (growth := len(folded.vocab) - len(model.vocab)) > room:
            size //= 2
        else:
            model, room, waiting = folded, room - growth, waiting[size:]
    return model
