"""The stages of `adapt`: load the model, set text aside, change the vocabulary, graft, calibrate, measure and save."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, Final

import torch

import lexigraft
from lexigraft import Corpus, InvalidValueError, MissingFileError, Registry, Tokenizer
from lexigraft.plugin import counted
from lexigraft_formats import ModelFolder
from lexigraft_readers import running_text
from lexigraft_transformers.adaptation import loading, pages, tuned_weights, vocabulary
from lexigraft_transformers.adaptation.material import Material, general_material
from lexigraft_transformers.adaptation.measuring import Examination
from lexigraft_transformers.adaptation.report import AdaptationReport, Change, Tokenized
from lexigraft_transformers.calibration import answers, progress
from lexigraft_transformers.calibration.passages import SetAside, sample_of_sections
from lexigraft_transformers.calibration.report import CalibrationReport
from lexigraft_transformers.calibration.rows import NewRows
from lexigraft_transformers.calibration.running import Runner
from lexigraft_transformers.calibration.selection import Origin
from lexigraft_transformers.calibration.tasks import MEASURES, Task
from lexigraft_transformers.calibration.training import Settings, Trained, train_rows
from lexigraft_transformers.calibration.tuning import Tuning, drift, twin_of
from lexigraft_transformers.grafting import folders
from lexigraft_transformers.grafting.checkpoints import CheckpointGraft, TrainedRows
from lexigraft_transformers.grafting.models import find_tables, graft_in_memory
from lexigraft_transformers.grafting.plan import Options
from lexigraft_transformers.grafting.report import GraftReport
from lexigraft_transformers.grafting.tokenizers import own_tokenizer

_FEWEST_PASSAGES: Final = 4
_MOST_JUDGED_FILES: Final = 8


class Adaptation:
    """One run of `adapt`. Its methods are called in the order in which they stand."""

    def __init__(self, source: ModelFolder, settings: Settings, registry: Registry) -> None:
        self._source, self._settings = source, settings
        self._root = folders.transformer_folder(source.path)
        if not (self._root / "config.json").is_file():
            raise MissingFileError(f"{source}: it has no config.json, so it is not a transformers model")
        self.old = own_tokenizer(self._root, registry)

    def is_own(self, tokenizer: Tokenizer) -> bool:
        """Whether a tokenizer is the model's, as the folder gives it or as its tokenizer.json does alone."""
        file = self._root / "tokenizer.json"
        own = [self.old, *([lexigraft.load(file, registry=tokenizer.registry)] if file.is_file() else [])]
        return any(tokenizer == each and tokenizer.roles == each.roles for each in own)

    def load(self, request: vocabulary.Request, placement: loading.Placement, *, calibrates: bool, tune: bool) -> None:
        """Load the model, and refuse all that can be known before the corpus is read."""
        start = CheckpointGraft(self._source, self.old, request.start, Options())
        if request.superwords:
            CheckpointGraft(self._source, self.old, vocabulary.with_a_superword(request.start), Options())
        new_rows = request.new_tokens + len(start.plan.tokens.parts)
        self._model, self._stored_dtype = loading.load(self._root, str(self._source), placement, new_rows)
        NewRows(self._model, self.old, [])  # which brings offloaded tables into memory
        find_tables(self._model, self.old)  # which refuses a table that has an adapter
        self._runner: Runner | None = None
        with suppress(*() if calibrates else (InvalidValueError,)):  # a model of speech, say, can still be trimmed
            runner = Runner(self._model, answers.stored_pooling(self._source.path))
            Task(self._model, runner.kind, self.old)
            self._runner = runner
        self._tuned_names = {}
        if tune:
            if getattr(self._model, "is_quantized", False) or getattr(self._model, "peft_config", None):
                raise InvalidValueError("tune changes the weights, so they must not be quantized or have an adapter")
            if any(parameter.is_meta for parameter in self._model.parameters()):
                raise InvalidValueError("tune changes the weights, and some are offloaded; adapt without it")
            self._tuned_names = tuned_weights.stored_names(self._model, Tuning.names(self._model), self._root)

    def read(self, texts: Iterable[str], keep: Iterable[str] | None, judge: Iterable[str] | None) -> None:
        """Set text aside. Neither the tokenizer nor the rows see it, so the report does not flatter them."""
        seed = self._settings.seed
        self._texts = _set_aside(texts, seed, "the texts have", _FEWEST_PASSAGES)
        self._material = {"corpus": Material(self._texts.sections)}
        self._keep = None if keep is None else _rereadable(keep)
        self._kept: Iterable[str] = ()
        if self._keep is not None:
            self._kept = _set_aside(self._keep, seed, "the text to keep has", 1)
            self._material["kept text"] = Material(self._kept.sections)
        for name, part in () if judge is None else _by_file(judge):
            self._material[name] = Material(_set_aside(sample_of_sections(part, seed), seed, f"{name!r} has", 1).sample)

    def finish(self, request: vocabulary.Request, output: str | PathLike[str]) -> AdaptationReport:
        model, old = self._model, self.old
        choice = vocabulary.choose(request, self._texts, self._keep, self._settings.show_progress)
        graft = CheckpointGraft(self._source, old, choice.tokenizer, Options())
        new, tokens = graft.tokenizer, graft.plan.tokens
        if not tokens.parts and len(tokens.moved) == len(tokens.old.tokens) and request.new_tokens:
            raise InvalidValueError(f"there is nothing to change. {' '.join(choice.notes)}")
        self._say(f"{counted(len(tokens.parts), 'token')} new; measuring the model as it is, on {model.device}")
        general = general_material(old, new)
        examination = Examination(self._runner, old, new, self._material | general)
        before, parameters = examination.observe(old), model.num_parameters()

        # A model that loses old tokens can no longer read the old tokenization, and so cannot be its own teacher.
        twin = twin_of(model, old) if self._tuned_names or request.start is not old else None
        proof = graft_in_memory(model, old, new, Options(), verify=True)
        tuning = Tuning(model, self._settings.seed) if self._tuned_names else None
        trained = self._train(request, graft, twin, tuning)
        tuned_tokens = [tokens.new.tokens[at] for at in trained.kept_ids]
        graft = self._without([tokens.new.tokens[at] for at in trained.harmful_ids], graft, choice)
        new = graft.tokenizer
        is_tuned = tuning is not None and trained.report.after != trained.report.before  # or else it was undone
        if is_tuned and self._runner:
            choice.notes.append(drift(self._runner, twin, graft.plan.tokens, general["general text (en)"].passages(24)))
        del twin
        # What is measured is what will be saved.
        changes = tuning.merge(self._stored_dtype) if tuning else {}
        tuned_ids = [graft.plan.tokens.new.ids[token] for token in tuned_tokens if is_tuned]
        rows = NewRows(model, new, [*graft.plan.new_ids, *tuned_ids])
        rows.write({name: values.to(self._stored_dtype) for name, values in rows.read().items()})

        self._say("measuring the new model")
        after = examination.observe(new)
        figures = examination.compare(before, after)
        report = AdaptationReport(
            model=self._source.name if self._source.is_from_hub else Path(os.path.abspath(self._source.name)).name,
            kind=self._runner.kind if self._runner else None,
            measure=MEASURES[self._runner.kind] if self._runner else None,
            corpus=figures.pop("corpus"),
            kept=figures.pop("kept text", None),
            others=figures,
            vocabulary=Change(old.get_vocab_size(), new.get_vocab_size()),
            parameters=Change(parameters, model.num_parameters()),
            samples=examination.samples(before, after),
            tokenized=[*_tokenized([each.passages(1)[0] for each in reversed(general.values())], old, new)],
            left_out=choice.left_out,
            notes=choice.notes,
            is_tuned=is_tuned,
            calibration=trained.report,
        )
        changed = {stored: changes[name] for stored, name in self._tuned_names.items() if is_tuned}
        self._save(graft, output, report, proof, TrainedRows(model, rows.ids.tolist()), changed)
        return report

    def _train(self, request: vocabulary.Request, graft: CheckpointGraft, twin: Any, tuning: Tuning | None) -> Trained:
        if self._runner is None:
            return Trained(CalibrationReport(rows=len(graft.plan.tokens.parts)))
        origin: Origin = "terms" if request.terms is not None else "texts" if request.start is self.old else "tokenizer"
        settings = self._settings._replace(teacher=twin, tuned=tuning.parameters if tuning else (), origin=origin)
        return train_rows(self._runner, self.old, graft.tokenizer, self._texts, self._kept, settings)

    def _without(self, harmful: list[str], graft: CheckpointGraft, choice: vocabulary.Choice) -> CheckpointGraft:
        """Take the tokens out of the model, unless they were asked for. Returns the graft that is then to be saved."""
        if not (harmful := [token for token in harmful if token in choice.learned]):
            return graft
        smaller = CheckpointGraft(self._source, self.old, vocabulary.without(choice.tokenizer, harmful), Options())
        graft_in_memory(self._model, graft.tokenizer, smaller.tokenizer, Options(), verify=False)
        gone = [token for token in harmful if smaller.tokenizer.token_to_id(token) is None]
        choice.left_out.extend(gone)
        choice.notes.append(f"{counted(len(gone), 'token')} changed too many answers, and had to be left out.")
        return smaller

    def _save(
        self,
        graft: CheckpointGraft,
        output: str | PathLike[str],
        report: AdaptationReport,
        proof: GraftReport,
        trained: TrainedRows,
        changes: dict[str, Any],
    ) -> None:
        def finish(folder: Path, written: GraftReport) -> None:
            if changes:
                tuned_weights.add_changes(changes, folder / self._root.relative_to(self._source.path))
            written.checked += [f"before tuning, {line}" if changes else line for line in proof.checked]
            if proof.checked:
                written.not_checked = [line for line in written.not_checked if "kept tokens" not in line]
            report.graft, report.new_ids = written, written.new_ids
            pages.write(report, folder)

        with torch.no_grad():
            graft.write(output, trained=trained, finish=finish)
        progress.clear(Path(self._settings.checkpoint or ""))
        self._say(f"saved the model and {pages.PAGE} to {output}")

    def _say(self, text: str) -> None:
        if self._settings.show_progress:
            print(text, file=sys.stderr)


def _rereadable(texts: Iterable[str]) -> Iterable[str]:
    """The texts are read several times, so those of an iterator or a pipe are held in memory."""
    is_stream = texts.total_bytes() is None if isinstance(texts, Corpus) else isinstance(texts, Iterator)
    return list(running_text(texts)) if is_stream else running_text(texts)


def _set_aside(texts: Iterable[str], seed: int, subject: str, fewest: int) -> SetAside:
    found = SetAside(_rereadable(texts), seed)
    if len(found.sample) < fewest:
        amount = counted(len(found.sample), "different passage")
        raise InvalidValueError(f"{subject} {amount}, and adapt needs at least {fewest}")
    return found


def _by_file(texts: Iterable[str]) -> Iterator[tuple[str, Iterable[str]]]:
    """A few files are judged one by one, so that a loss in one does not hide behind another."""
    if isinstance(texts, Corpus) and 1 < len(texts.files) <= _MOST_JUDGED_FILES:
        corpus: Any = running_text(texts)
        for number, (name, documents) in enumerate(corpus.by_file(), 1):
            yield f"judged text {number} ({os.path.basename(name)})", documents
    else:
        yield "judged text", texts


def _tokenized(passages: Sequence[str], old: Tokenizer, new: Tokenizer) -> Iterator[Tokenized]:
    def pieces(text: str, tokenizer: Tokenizer) -> list[str]:
        encoding = tokenizer.encode(text, add_special_tokens=False, truncation=None, padding=None, seed=0)
        return [text[start:end] for start, end in pairwise([0, *(end for _, end in encoding.offsets)])]

    for text in passages:
        with suppress(InvalidValueError):
            yield Tokenized(pieces(text, old), pieces(text, new))
