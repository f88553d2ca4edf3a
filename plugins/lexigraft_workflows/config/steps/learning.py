"""The steps that read a corpus for its words: count, train, extend and prune."""

from pathlib import Path
from typing import Any

from attrs import field, frozen

import lexigraft
from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import StepContext, counted, is_trained, whole_number
from lexigraft_scale import parse_budget
from lexigraft_workflows.config.problems import blame
from lexigraft_workflows.config.sources import Counts, Mixture, check_sources, texts_or_counts, weighted_sum
from lexigraft_workflows.functions.step import size_change, step_for


@frozen(kw_only=True)
class _Counting:
    corpus: Mixture | None = None
    counts: Counts = ()
    memory_budget: int | str | None = None
    checkpoint: Path | None = None

    def check(self, context: StepContext) -> None:
        check_sources(self.corpus, self.counts, context)
        if self.memory_budget is not None:
            with blame("memory_budget"):
                parse_budget(self.memory_budget)
        if self.checkpoint is not None:
            with blame("checkpoint"):
                context.will_write(self.checkpoint, folder=True)

    @property
    def _options(self) -> dict[str, Any]:
        return {"memory_budget": self.memory_budget, "checkpoint": self.checkpoint}


def require_ability(context: StepContext, method: str) -> None:
    if not context.trained:
        raise InvalidValueError(f"the tokenizer has no vocabulary to {method}; train it first")
    if not hasattr(context.model_class, method):
        raise InvalidValueError(f"a {context.model_class.__name__} model cannot {method}")


@frozen(kw_only=True)
class Count(_Counting):
    """Save the word counts of a corpus, to be used in its place."""

    path: Path

    def check(self, context: StepContext) -> None:
        context.will_add(())
        super().check(context)
        with blame("path"):
            context.will_write(self.path, kind="word counts")

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        words = weighted_sum(tokenizer, self.corpus, self.counts, context, **self._options)
        words.save(self.path)
        context.tell(f"saved the counts of {counted(len(words), 'word')} to {self.path}")
        return tokenizer


@frozen(kw_only=True)
class Train(_Counting):
    """Learn a new vocabulary, keeping the rest of the pipeline."""

    trainer: dict[str, Any] = field(factory=dict, metadata={"offers": "trainer"})
    superwords: int = field(default=0, validator=whole_number())
    max_words: int = field(default=4, validator=whole_number(1))
    span_lines: bool = False

    def check(self, context: StepContext) -> None:
        name = self._name(context.model_class, context)
        trainer = self._trainer(name, context.baseline, context)
        special = [getattr(token, "content", token) for token in getattr(trainer, "special_tokens", ())]
        context.will_add(special, others=True)
        # A trainer goes by the name of the model that it makes.
        is_model = name.lower() in map(str.lower, context.registry.names("model"))
        context.will_learn(context.registry.get("model", name) if is_model else context.model_class)
        super().check(context)

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        trainer = self._trainer(self._name(type(tokenizer.model), context), tokenizer, context)
        texts: Any = texts_or_counts(tokenizer, self.corpus, self.counts, context, **self._options)
        options = self._options | {name: getattr(self, name) for name in ("superwords", "max_words", "span_lines")}
        result = lexigraft.train(tokenizer, texts, trainer, executor=context.executor, **options)
        context.tell(f"train: {size_change(tokenizer, result)}")
        return result

    def _name(self, model_class: type, context: StepContext) -> str:
        from lexigraft_workflows.config.structuring import Structurer

        with blame("trainer.type"):
            if "type" not in self.trainer:
                return context.registry.offer_of("model", model_class).name
            name: str = Structurer(context.folder, context.registry).structure(self.trainer["type"], str)
            return name

    def _trainer(self, name: str, tokenizer: Tokenizer, context: StepContext) -> Any:
        from lexigraft_workflows.config.structuring import Structurer, keys_of

        with blame("trainer.type"):
            keys = keys_of(context.registry.get("trainer", name))
        defaults: dict[str, object] = {"show_progress": context.show_progress}
        if is_trained(tokenizer):
            defaults["vocab_size"] = tokenizer.get_vocab_size()
        options = {key: value for key, value in defaults.items() if key in keys} | self.trainer
        with blame("trainer"):
            return Structurer(context.folder, context.registry).tagged("trainer", options | {"type": name})


def _check_prune(step: object, context: StepContext) -> None:
    context.will_add(())
    require_ability(context, "prune")


Extend = step_for(
    lexigraft.extend,
    doc="Learn more tokens from a corpus, and move no id.",
    check=lambda step, context: require_ability(context, "extend"),
)
Prune = step_for(lexigraft.prune, doc="Remove the tokens that a corpus needs least.", check=_check_prune)
