"""The steps that read a corpus for its words: count, train, extend and prune."""

from pathlib import Path
from typing import Any

from attrs import field, frozen

import lexigraft
from lexigraft import Corpus, InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import StepContext, counted, is_trained, parse_budget
from lexigraft_workflows.config.problems import ConfigError, blame, require_at_least
from lexigraft_workflows.config.runner import Runner
from lexigraft_workflows.config.structuring import Structurer, keys_of


@frozen(kw_only=True)
class _Counting:
    corpus: Corpus | None = None
    counts: Path | list[Path] = field(factory=list)
    memory_budget: int | str | None = None
    checkpoint: Path | None = None

    @property
    def _count_files(self) -> list[Path]:
        return self.counts if isinstance(self.counts, list) else [self.counts]

    def check(self, context: Runner) -> None:
        if self.corpus is None and not self.counts:
            raise ConfigError.at("corpus", "this key is required, unless counts is given")
        if self.corpus is not None:
            with blame("corpus"):
                context.will_read(self.corpus)
        with blame("counts"):
            for path in self._count_files:
                context.will_read(path)
        if self.memory_budget is not None:
            with blame("memory_budget"):
                parse_budget(self.memory_budget)
        if self.checkpoint is not None:
            with blame("checkpoint"):
                context.will_write(self.checkpoint, folder=True)

    def _options(self, context: StepContext) -> dict[str, Any]:
        return {"executor": context.executor, "memory_budget": self.memory_budget, "checkpoint": self.checkpoint}

    def _words(self, tokenizer: Tokenizer, context: StepContext) -> WordCounts:
        parts = [WordCounts.load(path) for path in self._count_files]
        if self.corpus is not None:
            options = self._options(context)
            parts.append(lexigraft.count_words(tokenizer, self.corpus, show_progress=context.show_progress, **options))
        return sum(parts[1:], parts[0])

    def _learn(self, task: Any, tokenizer: Tokenizer, context: StepContext, **options: object) -> Tokenizer:
        if self.counts:
            result: Tokenizer = task(tokenizer, self._words(tokenizer, context), **options)
        else:
            result = task(tokenizer, self.corpus, **options, **self._options(context))
        context.tell(f"{task.__name__}: {size_change(tokenizer, result)}")
        return result


def size_change(before: Tokenizer, after: Tokenizer) -> str:
    return f"{before.get_vocab_size():,} -> {counted(after.get_vocab_size(), 'token')}"


def require_ability(context: Runner, method: str) -> None:
    if not context.trained:
        raise InvalidValueError(f"the tokenizer has no vocabulary to {method}; train it first")
    if not hasattr(context.model_class, method):
        raise InvalidValueError(f"a {context.model_class.__name__} model cannot {method}")


@frozen(kw_only=True)
class Count(_Counting):
    """Save the word counts of a corpus, to be used in its place."""

    path: Path

    def check(self, context: Runner) -> None:
        super().check(context)
        with blame("path"):
            context.will_write(self.path)

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        words = self._words(tokenizer, context)
        words.save(self.path)
        context.tell(f"saved the counts of {counted(len(words), 'word')} to {self.path}")
        return tokenizer


@frozen(kw_only=True)
class Train(_Counting):
    """Learn a new vocabulary, keeping the rest of the pipeline."""

    trainer: dict[str, Any] = field(factory=dict, metadata={"offers": "trainer"})

    def check(self, context: Runner) -> None:
        name = self._name(context.model_class, context)
        trainer = self._trainer(name, context.baseline, context)
        context.new_tokens.update(getattr(token, "content", token) for token in getattr(trainer, "special_tokens", ()))
        # A trainer goes by the name of the model that it makes.
        if name.lower() in map(str.lower, context.registry.names("model")):
            context.model_class = context.registry.get("model", name)
        context.trained = context.unsaved = context.open_ended = True
        super().check(context)

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        trainer = self._trainer(self._name(type(tokenizer.model), context), tokenizer, context)
        return self._learn(lexigraft.train, tokenizer, context, trainer=trainer)

    def _name(self, model_class: type, context: StepContext) -> str:
        with blame("trainer.type"):
            if "type" not in self.trainer:
                return context.registry.offer_of("model", model_class).name
            name: str = Structurer(context.folder, context.registry).structure(self.trainer["type"], str)
            return name

    def _trainer(self, name: str, tokenizer: Tokenizer, context: StepContext) -> Any:
        with blame("trainer.type"):
            keys = keys_of(context.registry.get("trainer", name))
        defaults: dict[str, object] = {"show_progress": context.show_progress}
        if is_trained(tokenizer):
            defaults["vocab_size"] = tokenizer.get_vocab_size()
        options = {key: value for key, value in defaults.items() if key in keys} | self.trainer
        with blame("trainer"):
            return Structurer(context.folder, context.registry).tagged("trainer", options | {"type": name})


@frozen(kw_only=True)
class Extend(_Counting):
    """Go on training: learn more tokens, and move no id."""

    new_tokens: int
    keep: Corpus | None = None
    reuse_ids: bool = False
    min_frequency: int = 1
    max_token_length: int | None = None

    def check(self, context: Runner) -> None:
        require_at_least(0, new_tokens=self.new_tokens, min_frequency=self.min_frequency)
        require_at_least(1, max_token_length=self.max_token_length)
        require_ability(context, "extend")
        context.unsaved = context.open_ended = True
        super().check(context)
        if self.keep is not None:
            with blame("keep"):
                context.will_read(self.keep)

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        return self._learn(
            lexigraft.extend,
            tokenizer,
            context,
            new_tokens=self.new_tokens,
            keep=self.keep,
            reuse_ids=self.reuse_ids,
            min_frequency=self.min_frequency,
            max_token_length=self.max_token_length,
            show_progress=context.show_progress,
        )


@frozen(kw_only=True)
class Prune(_Counting):
    """Remove the tokens that a corpus needs least."""

    remove: int
    keep_ids: bool = False

    def check(self, context: Runner) -> None:
        require_at_least(0, remove=self.remove)
        require_ability(context, "prune")
        context.unsaved = True
        super().check(context)

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        options = {"remove": self.remove, "keep_ids": self.keep_ids, "show_progress": context.show_progress}
        return self._learn(lexigraft.prune, tokenizer, context, **options)
