"""Removing the tokens that a corpus needs least."""

from typing import Unpack

from lexigraft.added_vocabulary import PlacedTokens, with_vocab
from lexigraft.counting import CountingOptions
from lexigraft.errors import InvalidValueError, check_count
from lexigraft.jobs import Pruning
from lexigraft.surgery.grafting import job_context, model_that_can, with_ids_kept
from lexigraft.tokenizer import Tokenizer
from lexigraft.training import Texts, words_of


def prune(
    tokenizer: Tokenizer,
    texts: Texts,
    remove: int,
    *,
    keep_ids: bool = False,
    show_progress: bool = False,
    **counting: Unpack[CountingOptions],
) -> Tokenizer:
    """The tokenizer without the `remove` tokens that the texts need least.

    The alphabet, the bytes and the added tokens always stay. The remaining ids close up, in their old order. With
    `keep_ids` none moves, and `extend(reuse_ids=True)` can fill the gaps.
    """
    model = model_that_can("prune", tokenizer)
    check_count("remove", remove)
    if remove == 0:
        return tokenizer
    words = words_of(tokenizer, texts, True, show_progress, counting)
    if not words:
        raise InvalidValueError("the texts have no words, so they cannot tell which tokens are needed")
    pruned = model.prune(words, Pruning(remove=remove, show_progress=show_progress, **job_context(tokenizer)))
    if keep_ids:
        return with_ids_kept(tokenizer, pruned)

    added = tokenizer.added_vocabulary
    closed_up = {old: new for new, old in enumerate(sorted({*pruned.vocab.values(), *added.ids.values()}))}
    return tokenizer._with_vocabulary(
        with_vocab(pruned, {token: closed_up[token_id] for token, token_id in pruned.vocab.items()}),
        PlacedTokens(
            {content: closed_up[token_id] for content, token_id in added.ids.items()},
            {token.content: token for token in added.tokens.values()},
            {content: added.place_of(content) for content in added.ids},
        ),
    )
