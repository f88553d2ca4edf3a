"""The steps that write results: save and encode."""

import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

from attrs import field, frozen

import lexigraft
from lexigraft import Corpus, InvalidValueError, LexigraftError, Tokenizer
from lexigraft.plugin import StepContext, counted, is_trained, warn
from lexigraft_workflows.config.inputs import resolve
from lexigraft_workflows.config.problems import blame, require_at_least
from lexigraft_workflows.config.structuring import Structurer
from lexigraft_workflows.files import folder_of_weights


@frozen(kw_only=True)
class Save:
    """Write the tokenizer, in the format that is named or that the path suggests."""

    path: str
    format: str | None = None
    options: dict[str, Any] = field(factory=dict)

    def check(self, context: StepContext) -> None:
        context.will_add(())
        after_learning = context.unsaved
        with blame("path"):
            path = resolve(self.path, context.folder)
            is_folder = path.endswith(("/", os.sep)) or os.path.isdir(path)
            context.will_write(path, folder=is_folder, kind="tokenizer")
        if self.format is not None:
            with blame("format"):
                context.registry.get("format", self.format)
            with blame("options"):
                Structurer(context.folder, context.registry).tagged("format", self.options | {"type": self.format})
        is_standard = is_folder or (path.lower().endswith(".json") and not path.endswith("vocab.json"))
        if after_learning and (self.format or self.options or not is_standard):
            self._try_format(path, context)

    def _try_format(self, path: str, context: StepContext) -> None:
        """A format that cannot hold the tokenizer as it is now will not hold it after hours of work either."""
        tokenizer = context.baseline
        if not is_trained(tokenizer) or type(tokenizer.model) is not context.model_class:
            return
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            trial = os.path.join(folder, os.path.basename(path))
            try:
                lexigraft.export(tokenizer, trial, format=self.format, **self.options)
            except InvalidValueError as error:
                raise InvalidValueError(str(error).replace(trial, path)) from None

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        path = resolve(self.path, context.folder)
        folder = folder_of_weights(path)
        outdates_weights = folder is not None and not _fits_weights(tokenizer, folder)
        lexigraft.export(tokenizer, path, format=self.format, **self.options)
        if outdates_weights:
            warn(
                f"{folder}: the weights there do not fit the ids of the tokenizer that is now beside them. They need "
                f"`lexigraft graft ORIGINAL {folder} -o NEW_FOLDER/`, where ORIGINAL still has the old tokenizer"
            )
        context.tell(f"saved the tokenizer to {path}")
        return tokenizer


def _fits_weights(tokenizer: Tokenizer, folder: str) -> bool:
    """Whether every id means what it does to the tokenizer in a model's folder. With none there, nobody can tell."""
    try:
        with warnings.catch_warnings(action="ignore"):
            old = lexigraft.load(folder, registry=tokenizer.registry).get_vocab()
    except LexigraftError:
        return True
    former = tokenizer.former_names
    return all(at in map(old.get, (token, *former.get(token, ()))) for token, at in tokenizer.get_vocab().items())


@frozen(kw_only=True)
class Encode:
    """Encode a corpus to .npy shards."""

    corpus: Corpus
    shards: Path
    shard_tokens: int | None = None
    end_of_text: str | None = None
    add_special_tokens: bool = True
    split_special_tokens: bool | None = None

    def check(self, context: StepContext) -> None:
        context.will_add(())
        require_at_least(1, shard_tokens=self.shard_tokens)
        with blame("corpus"):
            context.will_read(self.corpus)
        if self.end_of_text is not None:
            with blame("end_of_text"):
                context.will_use(self.end_of_text)
        with blame("shards"):
            context.will_write(self.shards, folder=True)

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        size: dict[str, Any] = {} if self.shard_tokens is None else {"shard_tokens": self.shard_tokens}
        manifest = lexigraft.encode_to_shards(
            tokenizer,
            self.corpus,
            self.shards,
            executor=context.executor,
            end_of_text=self.end_of_text,
            add_special_tokens=self.add_special_tokens,
            split_special_tokens=self.split_special_tokens,
            show_progress=context.show_progress,
            **size,
        )
        shards = counted(len(manifest.shards), "shard")
        context.tell(f"saved {counted(manifest.tokens, 'token')} in {shards} to {self.shards}")
        return tokenizer
