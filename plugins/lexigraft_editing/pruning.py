"""Removing the tokens that a corpus needs least."""

from collections.abc import Iterable
from os import PathLike

from attrs import evolve

from lexigraft import InvalidTypeError, InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import Executor, Pruning, check_count, checked, close_gaps, job_for, quoted, words_of
from lexigraft_editing.protection import ids_of, protected_words, word_ids
from lexigraft_editing.protocols import model_that_can


@checked
def prune(
    tokenizer: Tokenizer,
    texts: Iterable[str] | WordCounts,
    remove: int | None = None,
    *,
    vocab_size: int | None = None,
    keep: Iterable[str] | WordCounts | None = None,
    keep_tokens: Iterable[str] = (),
    keep_ids: bool = False,
    show_progress: bool = False,
    executor: Executor | None = None,
    memory_budget: int | str | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Tokenizer:
    """Remove the tokens that a corpus needs least.

    With neither `remove` nor `vocab_size`, all that the corpus does not use are removed.
    The alphabet, the bytes, the added tokens, and the tokens of the chat template and the model's prompts always stay.

    Args:
        texts: Text of every language and field that the tokenizer must still serve.
        remove: How many tokens to remove.
        vocab_size: How many tokens to keep, added ones included.
        keep: Text whose tokens must not change, however rare they are.
        keep_tokens: Tokens that must stay, as the vocabulary spells them or as text.
        keep_ids: Leave gaps, so that no id moves. Otherwise the remaining ids close up, in their old order.
        show_progress: Show progress bars, if standard error is a terminal.
        executor: Where to count the words. By default in this process, on all cores.
        memory_budget: The memory for counting, in bytes or as a size such as "4GB". Past it, rare words are dropped.
        checkpoint: A folder for the counts of finished files, from which an interrupted run goes on.
    """
    model = model_that_can("prune", tokenizer)
    if vocab_size is not None:
        if remove is not None:
            raise InvalidValueError("remove and vocab_size both say how many tokens go; give only one of them")
        check_count("vocab_size", vocab_size, 1)
        remove = max(0, tokenizer.get_vocab_size() - vocab_size)
    check_count("remove", 0 if remove is None else remove)
    if isinstance(keep_tokens, str):
        raise InvalidTypeError(f"keep_tokens must be a list of tokens, as in [{keep_tokens!r}]")
    kept = {_id_of(tokenizer, token) for token in keep_tokens}
    if remove == 0:
        return tokenizer
    words = words_of(
        tokenizer,
        texts,
        model_cuts=True,
        show_progress=show_progress,
        executor=executor,
        memory_budget=memory_budget,
        checkpoint=checkpoint,
    )
    protected = protected_words(tokenizer, keep, model_cuts=True, show_progress=show_progress, executor=executor)
    kept.update(word_ids(model, protected or ()))
    kept.update(word_ids(model, words) if remove is None else ())
    job = job_for(Pruning, tokenizer, remove=remove or len(model.vocab), up_to=not remove, show_progress=show_progress)
    pruned = model.prune(
        words, evolve(job, reserved=job.reserved.union(filter(None, map(tokenizer.id_to_token, kept))))
    )
    return tokenizer.with_model(pruned, keep_ids=True) if keep_ids else close_gaps(tokenizer, pruned)


def _id_of(tokenizer: Tokenizer, token: str) -> int:
    if not isinstance(token, str):
        raise InvalidTypeError(f"keep_tokens must hold tokens, not {token!r:.60}; id_to_token gives the one for an id")
    if (token_id := tokenizer.token_to_id(token)) is not None:
        return token_id
    ids = ids_of(tokenizer, [token])
    if len(ids) != 1 or tokenizer.id_to_token(ids[0]) == tokenizer.roles.get("unk"):
        raise InvalidValueError(f"keep_tokens has {quoted(token)}, which is no token of this vocabulary")
    return ids[0]
