"""The text that must keep its tokens through every change of a vocabulary.

A model has learned to act on the very ids of its chat template and of its prompts, such as T5's "summarize: ". A corpus
seldom holds that text, and a model that is given other ids for it answers badly.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from lexigraft import Tokenizer, WordCounts
from lexigraft.plugin import Model, words_of
from lexigraft_editing.chat_templates import template_texts
from lexigraft_editing.places import is_on_disk


def protected_texts(tokenizer: Tokenizer) -> list[str]:
    """What the tokenizer's chat templates write, and the prompts of the model that it was loaded with."""
    listed = tokenizer.settings.get("model_prompts")
    prompts = [prompt for prompt in listed if isinstance(prompt, str)] if isinstance(listed, list | tuple) else []
    return [*template_texts(tokenizer), *(text for prompt in prompts for text in (prompt, f"{prompt}a"))]


def protected_words(tokenizer: Tokenizer, keep: Iterable[str] | WordCounts | None, **options: Any) -> WordCounts | None:
    """The words of the protected text and of the text to keep, if any. The options are those of `words_of`."""
    parts = [] if keep is None else [words_of(tokenizer, keep, name="keep", **options)]
    if keep is not None and is_on_disk(keep):  # a model may also be given each line by itself
        parts.append(words_of(tokenizer, iter(keep), model_cuts=options["model_cuts"]))
    if texts := protected_texts(tokenizer):
        # The last text is there because a template may write nothing but added tokens.
        parts.append(words_of(tokenizer, iter([*texts, "a"]), model_cuts=options["model_cuts"]))
    return WordCounts.sum(parts) if len(parts) > 1 else next(iter(parts), None)


def tokens_of(tokenizer: Tokenizer, texts: Sequence[str]) -> list[str]:
    """The tokens of some texts, end to end."""
    return [tokenizer.id_to_token(token_id) or "" for token_id in ids_of(tokenizer, texts)]


def ids_of(tokenizer: Tokenizer, texts: Iterable[str]) -> list[int]:
    batch = tokenizer.encode_batch(list(texts), add_special_tokens=False, truncation=None, padding=None, seed=0)
    return list(batch.flat_ids.data)


def word_ids(model: Model, words: Iterable[str]) -> list[int]:
    """The ids of some pre-tokenized words, end to end, without sampling."""
    if getattr(model, "samples", False):
        return [token[0] for word in words for token in model.tokenize(word)]
    return ids_of(Tokenizer(model), words)


def intruders(old: Tokenizer, new: Tokenizer, texts: Sequence[str]) -> list[str]:
    """The tokens that a new tokenizer gives for some texts, and that the old one did not give."""
    return sorted(set(tokens_of(new, texts)).difference(tokens_of(old, texts))) if texts else []
