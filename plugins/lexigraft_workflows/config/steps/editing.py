"""The steps that change tokens which are named one by one: add, fold, rename and roles."""

from functools import cached_property
from typing import Any, Literal

import attrs
from attrs import field, frozen

import lexigraft
from lexigraft import AddedToken, Corpus, InvalidValueError, Tokenizer
from lexigraft.plugin import StepContext
from lexigraft_workflows.config.problems import blame
from lexigraft_workflows.config.sources import read_list
from lexigraft_workflows.config.steps.learning import require_ability
from lexigraft_workflows.functions.step import size_change, step_for
from lexigraft_workflows.terms import add_terms, warn_of_cut_words


@frozen(kw_only=True)
class Add:
    """Add tokens that are matched in the text before the model sees it, or terms that are folded if they can be."""

    terms: Corpus | None = None
    file: Corpus | None = None
    tokens: list[str | AddedToken] = field(factory=list)
    place: Literal["front", "end"] = "end"
    special: bool = False
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool | None = None

    @cached_property
    def _lines(self) -> list[str]:
        return read_list(self.file)

    def _tokens(self) -> list[AddedToken]:
        flags = {key: getattr(self, key) for key in ("special", "single_word", "lstrip", "rstrip", "normalized")}
        return [AddedToken(token, **flags) if isinstance(token, str) else token for token in self.tokens + self._lines]

    def check(self, context: StepContext) -> None:
        for key, corpus in (("file", self.file), ("terms", self.terms)):
            if corpus is not None:
                with blame(key):
                    context.will_read(corpus)
        with blame("tokens"):
            if not (tokens := self._tokens()) and self.terms is None:
                raise InvalidValueError("there is nothing to add; give tokens, a file or terms")
        context.will_add([token.content for token in tokens], others=self.terms is not None)

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        result = tokenizer
        if tokens := self._tokens():
            result = tokenizer.with_tokens(tokens, place=self.place)
            warn_of_cut_words(tokenizer, tokens)
        if self.terms is not None:
            result = add_terms(result, self.terms, report=lambda report: context.show(str(report)))
        context.tell(f"add: {size_change(tokenizer, result)}")
        return result


def _check_rename(step: Any, context: StepContext) -> None:
    with blame("names"):
        for token in step.names:
            context.will_use(token)
    context.will_add(step.names.values())


Fold = step_for(
    lexigraft.fold,
    doc="Make words part of the model's own vocabulary.",
    check=lambda step, context: require_ability(context, "fold"),
)
Rename = step_for(lexigraft.rename, doc="Give tokens new names under the same ids.", check=_check_rename)


@frozen(kw_only=True)
class Roles:
    """Declare which token has which role, or, with false, that none has it."""

    unk: str | Literal[False] | None = None
    bos: str | Literal[False] | None = None
    eos: str | Literal[False] | None = None
    pad: str | Literal[False] | None = None
    cls: str | Literal[False] | None = None
    sep: str | Literal[False] | None = None
    mask: str | Literal[False] | None = None

    def check(self, context: StepContext) -> None:
        context.will_add(())
        for role, token in attrs.asdict(self).items():
            if isinstance(token, str):
                with blame(role):
                    context.will_use(token)

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        given = {role: token for role, token in attrs.asdict(self).items() if token is not None}
        return tokenizer.with_roles(**{role: None if token is False else token for role, token in given.items()})
