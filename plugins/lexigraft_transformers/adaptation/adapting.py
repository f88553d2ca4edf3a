"""The stages of `adapt`: set text aside, change the vocabulary, then graft, calibrate, measure and save."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Final

import torch

import lexigraft
from lexigraft import Corpus, FileError, InvalidValueError, MissingFileError, Registry, Tokenizer
from lexigraft.plugin import check_texts, counted
from lexigraft_transformers.adaptation import loading, pages
from lexigraft_transformers.adaptation.measuring import Measurement, compared
from lexigraft_transformers.adaptation.report import AdaptationReport
from lexigraft_transformers.calibration import passages
from lexigraft_transformers.calibration.calibrating import calibration
from lexigraft_transformers.calibration.rows import NewRows
from lexigraft_transformers.calibration.tasks import Task
from lexigraft_transformers.grafting import folders
from lexigraft_transformers.grafting.checkpoints import CheckpointGraft
from lexigraft_transformers.grafting.models import graft_in_memory
from lexigraft_transformers.grafting.plan import Options
from lexigraft_transformers.grafting.report import GraftReport

_SET_ASIDE: Final = 40
"""The most passages of a corpus that the report is made on. They are never more than a tenth of it."""
_FEWEST_PASSAGES: Final = 4


class Adaptation:
    def __init__(
        self,
        model_name: str | PathLike[str],
        texts: Iterable[str],
        keep: Iterable[str] | None,
        *,
        seed: int,
        show_progress: bool,
        registry: Registry,
    ) -> None:
        self._name, self._seed, self._show_progress = os.fspath(model_name), seed, show_progress
        self._texts, self._keep = _rereadable(texts), _rereadable(() if keep is None else keep)
        self._has_keep = keep is not None
        self._root = folders.transformer_folder(folders.model_folder(model_name)[0])
        if not (self._root / "config.json").is_file():
            raise MissingFileError(f"{self._name}: it has no config.json, so it is not a transformers model")
        self._old = Tokenizer.from_pretrained(self._root, registry=registry)
        self._aside: dict[str, list[str]] = {}
        self._has_learned = False

    def check_can_run(self, output: str | PathLike[str], device: str | None, *, calibrates: bool) -> None:
        """Refuse all that can be known before the corpus is read."""
        loading.device_named(device)
        parent = next(folder for folder in Path(os.path.realpath(output)).parents if folder.exists())
        try:
            tempfile.TemporaryFile(dir=parent).close()
        except OSError as error:
            raise FileError.from_os_error(output, error, "write") from error
        CheckpointGraft(self._name, self._old, self._old, Options())
        outline = loading.outline(self._root, self._name)
        if calibrates:
            Task(outline, self._old)

    def is_own(self, tokenizer: Tokenizer) -> bool:
        """Whether a tokenizer is the model's, as the folder gives it or as its tokenizer.json does alone."""
        file = self._root / "tokenizer.json"
        return tokenizer == self._old or (
            file.is_file() and tokenizer == lexigraft.load(file, registry=tokenizer.registry)
        )

    def vocabulary(
        self,
        start: Tokenizer | None,
        new_tokens: int,
        superwords: int,
        *,
        remove: int | None,
        vocab_size: int | None,
        keep_tokens: Iterable[str],
    ) -> Tokenizer:
        """The new tokenizer. It sees none of the passages that are set aside, so the report does not flatter it."""
        self._aside["corpus"] = self._set_aside(self._texts, "the texts have", _FEWEST_PASSAGES)
        if self._has_keep:
            self._aside["kept text"] = self._set_aside(self._keep, "the text to keep has", 1)
        new = start = self._old if start is None else start
        show = self._show_progress
        if vocab_size is not None:
            remove = max(0, new.get_vocab_size() + new_tokens - vocab_size)
        if remove:
            needed = chain(self._training_texts(), self._keep)
            new = lexigraft.prune(new, needed, remove, keep_tokens=keep_tokens, show_progress=show)
            self._say(f"removed {counted(start.get_vocab_size() - new.get_vocab_size(), 'token')}")
        if new_tokens:
            size, keep = new.get_vocab_size(), self._keep if self._has_keep else None
            new = lexigraft.extend(
                new, self._training_texts(), new_tokens, superwords=superwords, keep=keep, show_progress=show
            )
            self._has_learned = True
            self._say(f"learned {counted(new.get_vocab_size() - size, 'token')}")
        return new

    def finish(
        self,
        new: Tokenizer,
        output: str | PathLike[str],
        *,
        tokens: int | None,
        method: Any,
        device: str | None,
        dtype: str,
    ) -> AdaptationReport:
        graft = CheckpointGraft(self._name, self._old, new, Options())
        old, new = graft.plan.old, graft.tokenizer
        model, stored_dtype = loading.load(self._root, self._name, device, dtype)
        self._say(f"measuring the model as it is, on {model.device}")
        before = Measurement(model, old, self._aside)
        grafted = graft_in_memory(model, old, new, Options(), verify=True)
        place = Path(os.path.realpath(output))
        with calibration(
            model,
            old,
            new,
            self._training_texts(),
            tokens=tokens,
            keep=passages.without(self._keep, set(self._aside.get("kept text", ()))),
            method=method,
            seed=self._seed,
            checkpoint=place.with_name(f"{place.name}.checkpoint"),
            show_progress=self._show_progress,
            needs_examples=self._has_learned,  # a given tokenizer may have tokens that the texts lack
        ) as calibrated:
            if grafted.new_ids:  # what is measured is what will be saved
                rows = NewRows(model, new, grafted.new_ids)
                rows.write({name: values.to(stored_dtype) for name, values in rows.read().items()})
            self._say("measuring the new model")
            report = compared(before, Measurement(model, new, self._aside, like=before))
            report.model = Path(os.path.abspath(self._name)).name if os.path.isdir(self._name) else self._name
            report.calibration = calibrated

            def add_pages(folder: Path, written: GraftReport) -> None:
                written.checked += grafted.checked
                if grafted.checked:
                    written.not_checked = [line for line in written.not_checked if "kept tokens" not in line]
                report.graft = written
                pages.write(report, folder)

            with torch.no_grad():
                graft.write(output, trained=model, finish=add_pages)
        self._say(f"saved the model and {pages.PAGE} to {output}")
        return report

    def _set_aside(self, texts: Iterable[str], subject: str, fewest: int) -> list[str]:
        sample = passages.sample(texts, 10 * _SET_ASIDE, self._seed)
        if len(sample) < fewest:
            raise InvalidValueError(
                f"{subject} {counted(len(sample), 'different passage')}, and adapt needs at least {fewest}"
            )
        return sample[: max(1, len(sample) // 10)]

    def _training_texts(self) -> Iterator[str]:
        return passages.without(self._texts, set(self._aside["corpus"]))

    def _say(self, text: str) -> None:
        if self._show_progress:
            print(text, file=sys.stderr)


def _rereadable(texts: Iterable[str]) -> Iterable[str]:
    """The texts are read several times, so those of an iterator or a pipe are held in memory."""
    check_texts(texts)
    is_stream = texts.total_bytes() is None if isinstance(texts, Corpus) else isinstance(texts, Iterator)
    return list(texts) if is_stream else texts
