"""The operations that learn from a corpus or rename tokens, each with what can be refused before a pipeline starts."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Annotated, Any, TypeAlias

import lexigraft
from lexigraft import AddedToken, InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import Executor, Operation, Option, OutputFile, StepContext

_TokenizerOrPreset: TypeAlias = Annotated[Tokenizer, Option(role="preset")]


def train(
    tokenizer: _TokenizerOrPreset,
    texts: Iterable[str] | WordCounts,
    *,
    vocab_size: int | None = None,
    model: str | None = None,
    special_tokens: Sequence[str | AddedToken] | None = None,
    min_frequency: int | None = None,
    max_token_length: int | None = None,
    trainer: Annotated[Mapping[str, Any] | None, Option("--option", holds="trainer")] = None,
    superwords: int = 0,
    max_words: int = 4,
    span_lines: bool = False,
    show_progress: bool = False,
    executor: Executor | None = None,
    memory_budget: int | str | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Tokenizer:
    """Learn a new vocabulary, and keep the rest of the tokenizer.

    Args:
        tokenizer: A tokenizer's file or folder, or else a preset such as gpt2, llama3, bert or sentencepiece, or else a
            hub id.
        vocab_size: By default the tokenizer's size or, for a preset, the trainer's default.
        model: The kind of model to train, such as BPE, WordPiece or Unigram. By default the tokenizer's own kind.
        special_tokens: Tokens to put at the front.
        min_frequency: Learn nothing rarer than this.
        max_token_length: Learn nothing longer than this.
        trainer: Any options of the trainer, such as split_digits. Its type is another name for model.
        superwords: How many of the tokens, the last ones, may span words.
        max_words: The most words, separated by white space, that a superword may have.
        span_lines: Let a superword span a line break.
    """
    options = _trainer_table(locals(), type(tokenizer.model), tokenizer)
    if special := options.get("special_tokens"):
        options["special_tokens"] = [AddedToken(**token) if isinstance(token, dict) else token for token in special]
    return lexigraft.train(
        tokenizer,
        texts,
        tokenizer.registry.get("trainer", options.pop("type"))(**options),
        superwords=superwords,
        max_words=max_words,
        span_lines=span_lines,
        executor=executor,
        memory_budget=memory_budget,
        checkpoint=checkpoint,
    )


def _trainer_table(given: Mapping[str, Any], model_class: type, tokenizer: Tokenizer) -> dict[str, Any]:
    """The trainer's `type` and options, from the arguments of `train`. A trainer goes by the name of its model."""
    named = {"type": given["model"]}
    named |= {key: given[key] for key in ("vocab_size", "special_tokens", "min_frequency", "max_token_length")}
    table = dict(given["trainer"] or {})
    for key, value in named.items():
        if value is not None and table.setdefault(key, value) != value:
            raise InvalidValueError(f"{key} is given twice, on its own and among the trainer's options")
    if "type" not in table:
        table["type"] = tokenizer.registry.offer_of("model", model_class).name
    if str(table["type"]).lower() not in map(str.lower, tokenizer.registry.names("trainer")):
        return table  # whoever builds the trainer names the choices
    defaults: dict[str, object] = {"show_progress": given["show_progress"]}
    if tokenizer.is_trained:
        defaults["vocab_size"] = tokenizer.get_vocab_size()
    keys = inspect.signature(tokenizer.registry.get("trainer", table["type"])).parameters
    return {key: value for key, value in defaults.items() if key in keys} | table


def _check_train(given: Any, context: StepContext) -> None:
    special = [getattr(token, "content", token) for token in given.special_tokens or ()]
    with context.key("trainer"):
        table = _trainer_table(vars(given) | {"special_tokens": special or None}, context.model_class, context.baseline)
        trainer = context.build("trainer", table)
    special = [getattr(token, "content", token) for token in getattr(trainer, "special_tokens", ())]
    context.will_add(special, others=True)
    is_model = table["type"].lower() in map(str.lower, context.registry.names("model"))
    context.will_learn(context.registry.get("model", table["type"]) if is_model else context.model_class)


def count(
    tokenizer: _TokenizerOrPreset,
    texts: Iterable[str] | WordCounts,
    path: Annotated[OutputFile, Option("-o --output", holds="word counts")],
    *,
    show_progress: bool = False,
    executor: Executor | None = None,
    memory_budget: int | str | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> None:
    """Save the word counts of a corpus, so that several runs can share one pass over it.

    The counts suit any tokenizer with the same normalizer, pre-tokenizer and added tokens.

    Args:
        tokenizer: A tokenizer's file or folder, or else a preset, or else a hub id.
        path: The file for the counts.
    """
    options: dict[str, Any] = {"executor": executor, "memory_budget": memory_budget, "checkpoint": checkpoint}
    if not isinstance(texts, WordCounts):
        texts = lexigraft.count_words(tokenizer, texts, show_progress=show_progress, **options)
    texts.save(path)


def check_model_can(verb: str, context: StepContext) -> None:
    if not context.trained:
        raise InvalidValueError(f"the tokenizer has no vocabulary to {verb}; train it first")
    if not hasattr(context.model_class, verb):
        raise InvalidValueError(f"a {context.model_class.__name__} model cannot {verb}")


def check_renaming(names: Mapping[str, str], context: StepContext) -> None:
    for token in names:
        context.will_use(token)
    context.will_add(names.values())


def _check_prune(given: Any, context: StepContext) -> None:
    context.will_add(())
    check_model_can("prune", context)


def _check_rename(given: Any, context: StepContext) -> None:
    with context.key("names"):
        check_renaming(given.names, context)


TRAIN = Operation(train, check=_check_train)
EXTEND = Operation(lexigraft.extend, check=lambda given, context: check_model_can("extend", context))
FOLD = Operation(lexigraft.fold, check=lambda given, context: check_model_can("fold", context))
PRUNE = Operation(lexigraft.prune, check=_check_prune)
RENAME = Operation(lexigraft.rename, check=_check_rename)
