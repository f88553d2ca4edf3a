"""The steps that change tokens which are named one by one: add, fold, rename and roles."""

from functools import cached_property
from typing import Literal

import attrs
from attrs import field, frozen

import lexigraft
from lexigraft import AddedToken, Corpus, InvalidValueError, Tokenizer
from lexigraft.plugin import StepContext, counted, listed, warn
from lexigraft_workflows.config.problems import ConfigError, blame
from lexigraft_workflows.config.runner import Runner
from lexigraft_workflows.config.steps.learning import require_ability, size_change


@frozen(kw_only=True)
class _Listing:
    file: Corpus | None = None

    @cached_property
    def _lines(self) -> list[str]:
        lines = [] if self.file is None else list(self.file)
        if padded := [line for line in lines if line.strip() and line[-1].isspace()]:
            warn(f"the white space at the end of {listed(padded)} is dropped; to keep it, give the token itself")
        return [line.rstrip() or line for line in lines]

    def _check_file(self, context: Runner) -> None:
        if self.file is not None:
            with blame("file"):
                context.will_read(self.file)


@frozen(kw_only=True)
class Add(_Listing):
    """Add tokens that are matched in the text before the model sees it."""

    tokens: list[str | AddedToken] = field(factory=list)
    place: Literal["front", "end"] = "end"
    special: bool = False
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool | None = None

    def _tokens(self) -> list[AddedToken]:
        flags = {key: getattr(self, key) for key in ("special", "single_word", "lstrip", "rstrip", "normalized")}
        return [AddedToken(token, **flags) if isinstance(token, str) else token for token in self.tokens + self._lines]

    def check(self, context: Runner) -> None:
        self._check_file(context)
        with blame("tokens"):
            if not (tokens := self._tokens()):
                raise InvalidValueError("there is nothing to add; give tokens or a file")
        context.new_tokens.update(token.content for token in tokens)

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        result = tokenizer.with_tokens(self._tokens(), place=self.place)
        context.tell(f"add: {size_change(tokenizer, result)}")
        return result


@frozen(kw_only=True)
class Fold(_Listing):
    """Make words part of the model's own vocabulary."""

    words: list[str] = field(factory=list)

    def check(self, context: Runner) -> None:
        require_ability(context, "fold")
        context.open_ended = True
        self._check_file(context)
        if not (self.words or self._lines):
            raise ConfigError.at("words", "there is nothing to fold; give words or a file")

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        reports: list[lexigraft.FoldReport] = []
        result = lexigraft.fold(tokenizer, self.words + [line.strip() for line in self._lines], report=reports.append)
        context.tell(f"fold: {size_change(tokenizer, result)}")
        for report in reports:
            for label, tokens in (
                ("folded", report.folded),
                ("intermediate", report.intermediate),
                ("already one token", report.present),
            ):
                if tokens:
                    context.show(f"{label}: {len(tokens):,} ({listed(tokens, most=20)})")
        return result


@frozen(kw_only=True)
class Rename:
    """Give tokens new names under the same ids."""

    names: dict[str, str]

    def check(self, context: Runner) -> None:
        with blame("names"):
            for token in self.names:
                context.will_use(token)
        context.new_tokens.update(self.names.values())

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        result = lexigraft.rename(tokenizer, self.names)
        context.tell(f"rename: {counted(len(self.names), 'token')}")
        return result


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

    def check(self, context: Runner) -> None:
        for role, token in attrs.asdict(self).items():
            if isinstance(token, str):
                with blame(role):
                    context.will_use(token)

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        given = {role: token for role, token in attrs.asdict(self).items() if token is not None}
        return tokenizer.with_roles(**{role: None if token is False else token for role, token in given.items()})
