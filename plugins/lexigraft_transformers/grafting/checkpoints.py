"""Grafting a saved model, with neither torch nor the model's code, and one table in memory at a time."""

import math
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from os import PathLike
from os.path import commonpath
from pathlib import Path
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexigraft import FileError, InvalidValueError, Tokenizer
from lexigraft.plugin import checked, counted, listed, quoted, warn
from lexigraft_formats import model_folder
from lexigraft_transformers.grafting import companions, configs, folders
from lexigraft_transformers.grafting.adapters import Adapter, Target, has_adapter
from lexigraft_transformers.grafting.folder_checks import (
    check_architecture,
    check_outputs,
    check_sentence_model,
    require_torch,
)
from lexigraft_transformers.grafting.inheritance import inheriting
from lexigraft_transformers.grafting.initializers import Initializer
from lexigraft_transformers.grafting.loaders import Loaded
from lexigraft_transformers.grafting.models import find_tables
from lexigraft_transformers.grafting.origin import write_origin
from lexigraft_transformers.grafting.plan import NEVER, GraftPlan, Options
from lexigraft_transformers.grafting.report import GraftReport, report_of, write_new_ids
from lexigraft_transformers.grafting.rows import BLOCK_ROWS, narrowed, widened
from lexigraft_transformers.grafting.safetensors import Replacement, TensorFile
from lexigraft_transformers.grafting.starts import choose_starts
from lexigraft_transformers.grafting.stored import INDEX, StoredWeights
from lexigraft_transformers.grafting.tables import Table, packed_parts, tables_by_shape
from lexigraft_transformers.grafting.text_proof import TextProof
from lexigraft_transformers.grafting.tokenizers import OwnTokenizer, check_is_own, tokenizer_on_disk

_FOR_TARGET_TEXTS: Final = ("target.spm", "target_vocab.json")
"""Marian cuts the texts that it is trained to write with a second model, which no tokenizer of ours holds."""
_WIDTHS: Final = ("hidden_size", "d_model", "n_embd", "dim", "embedding_size", "emb_dim")
_GENERATES: Final = re.compile("CausalLM|LMHead|Generation|MTModel|Seq2Seq|EncoderDecoder|SpeechToText")


class TrainedRows(NamedTuple):
    """A model that was grafted in memory, and the ids whose rows are to be saved as it has them."""

    model: Any
    ids: list[int]


@checked
def graft_checkpoint(
    source: str | PathLike[str],
    old: Tokenizer,
    new: Tokenizer,
    target: str | PathLike[str],
    *,
    pad_to_multiple_of: int | None = None,
    initializer: str | Initializer = "mean",
    output_initializer: str | Initializer | None = None,
    donor: str | PathLike[str] | None = None,
    like: Mapping[str, str] | None = None,
    verify: bool = False,
) -> GraftReport:
    """Do to the model `source` what `graft_model` would, and save it with `new` as the whole folder `target`.

    `source` is a folder or a hub id, with safetensors weights. `target` must be new or empty, and appears only when it
    is whole and checked. With `verify`, both models are loaded, in turn, and run on kept tokens.
    """
    options = Options(
        pad_to_multiple_of=pad_to_multiple_of,
        initializer=initializer,
        output_initializer=output_initializer,
        donor=donor,
        like=like,
    )
    folders.check_is_free(target)
    graft = CheckpointGraft(source, old, new, options)
    if graft.plan.renumbered:
        warn(
            f"{target}: its tokenizer has other ids for {counted(len(graft.plan.renumbered), 'token')}, because "
            f"{'; '.join(graft.plan.numbering.reasons)}; load the tokenizer from that folder"
        )
    return graft.write(target, verify=verify, finish=partial(_warn_of_left_out, target))


def _warn_of_left_out(target: str | PathLike[str], folder: Path, report: GraftReport) -> None:
    if report.left_out:
        warn(f"{target}: left out, as the new model does not need them: {listed(report.left_out, 20)}")


class CheckpointGraft:
    """A planned graft that has passed every check that needs no weights. `old` defaults to the model's own."""

    def __init__(self, source: str | PathLike[str], old: Tokenizer | None, new: Tokenizer, options: Options) -> None:
        options.check(new)
        self._base = found = model_folder(source)
        self._folder, self._not_fetched = found.path, found.not_fetched
        stored = StoredWeights(self._folder, source)
        self.root = stored.root
        """The folder with the config and the weights."""
        config, shapes = stored.config, stored.shapes
        self._index, self._files, self._entries = stored.index, stored.files, stored.entries
        generation = folders.read_json(self.root / "generation_config.json") or _implied_generation_config(config)
        self._companions = companions.companions(self._folder, self.root)
        own = self._own_tokenizer(old, new, source)
        if own is not None:
            old = own.tokenizer if old is None else own.followed_by(old)[0]
        assert old is not None
        try:
            new, self._decided = own.followed_by(new) if own else (new, [])
            needed = companions.named_tokens(old, [config, generation, *self._companions.values()])
            self.plan = GraftPlan(old, inheriting(old, new, needed), config, generation, shapes, options)
            self.tables = self._find_tables()
        except InvalidValueError as error:
            raise FileError(f"{source}: {error}") from None
        if own is not None:
            check_is_own(self.plan, own.tokenizer, source)
        self._adapter = Adapter(self.root) if has_adapter(self.root) else None
        choose_starts(self.plan, self.tables, stored.rows, has_adapter=self._adapter is not None)
        self.tokenizer = self.plan.new
        """The tokenizer that the folder gets."""
        if carried := [token for token in self.tokenizer.added_vocabulary.ids if new.token_to_id(token) is None]:
            self._decided.append(f"tokenizer: added with their rows, since the model needs them: {listed(carried, 8)}")
        self._proof = self._prove(own.loaded if own and own.cuts_like(old) else None, source)

    def _own_tokenizer(self, old: Tokenizer | None, new: Tokenizer, source: object) -> OwnTokenizer | None:
        """None if the folder has no tokenizer, or a new one was saved over the model's and does not fit the weights."""
        if old is not None:
            found = tokenizer_on_disk(self.root, old.registry)
            if found is None or old.get_vocab() != found.get_vocab() == new.get_vocab():
                return None
        return OwnTokenizer(self.root, new.registry, source)

    def _prove(self, base: Loaded | None, source: object) -> TextProof:
        """Write all but the weights to a trial folder, and load that as a user would."""
        with tempfile.TemporaryDirectory() as name:
            carried = [path for path in self._sorted_files()[0] if path.suffix in (".json", ".jinja")]
            try:
                root = self._write_all_but_weights(Path(name), carried)[0]
                return TextProof(self.plan.tokens, self.root, base, root)
            except InvalidValueError as error:
                raise FileError(f"{source}: {str(error).replace(name, 'the new folder')}") from None

    def _sorted_files(self) -> tuple[list[Path], list[Path]]:
        try:
            weights = [file.path for file in self._files]
            return folders.sort_files(self._folder, self.root, weights, set(self.plan.sizes.values()))
        except OSError as error:
            raise FileError.from_os_error(error.filename or self._folder, error) from error

    def _write_all_but_weights(self, staged: Path, carried: list[Path]) -> tuple[Path, list[str]]:
        """Returns the folder for the weights, and what the report must say of these files."""
        root = staged / self.root.relative_to(self._folder)
        root.mkdir(exist_ok=True)
        for path in carried:
            self._carry(path, staged / path.relative_to(self._folder))
        self._write_configs(root)
        notes = self._write_tokenizer(root)
        for path, document in self._companions.items():
            followed, name = companions.followed(path, document, self.plan), path.relative_to(self._folder)
            if path in carried and (keys := [key for key in document if followed[key] != document[key]]):
                folders.write_json(staged / name, followed)
                notes.append(f"file {quoted(name.as_posix())}: new values of {listed(keys)}")
        return root, notes

    def _find_tables(self) -> list[Table]:
        plan, sizes = self.plan, set(self.plan.sizes.values())
        sections = [section for _, section in configs.sections(plan.config)]
        if width := next(
            (
                key
                for section in sections
                for key in _WIDTHS
                if section.get(key) in [*sizes] and "vocab_size" in section
            ),
            None,
        ):
            raise InvalidValueError(f"{width} equals vocab_size; load the model and use graft_model")
        tables = tables_by_shape(plan.shapes, plan.config, plan.sizes)
        if packed := packed_parts(plan.shapes, tables):
            raise InvalidValueError(f"{quoted(packed[0])} is part of a table; quantized weights cannot be averaged")
        if not tables:
            raise InvalidValueError(f"no tensor has the {plan.size} rows that config.json gives as its vocab_size")
        for table in tables:
            dtype = self._entries[table.name].dtype
            if dtype not in ("F64", "F32", "F16", "BF16") and (dtype not in ("I64", "I32") or "weight" in table.name):
                raise InvalidValueError(f"{quoted(table.name)} holds {dtype}; quantized weights cannot be averaged")
        return tables

    def write(
        self,
        target: str | PathLike[str],
        *,
        verify: bool = False,
        trained: TrainedRows | None = None,
        finish: Callable[[Path, GraftReport], None] | None = None,
    ) -> GraftReport:
        """Write the whole folder, check it, and only then give it its name.

        `finish` is called last, with the folder still under a temporary name, and may add files.
        """
        plan = self.plan
        if verify:
            require_torch()
        if all(table.side == "input" or table.is_bias for table in self.tables):
            plan.options.warn_that_the_head_is_tied()
        replaced = {file.path.name: dict(self._replacements(file, trained)) for file in self._files}
        shapes = {name: tensor.shape for tensors in replaced.values() for name, tensor in tensors.items()}
        report = report_of(plan, shapes, bool(plan.generation))
        report.checked, report.not_checked = [*self._proof.checked], [*self._proof.not_checked]
        carried, dependent = self._sorted_files()
        with folders.new_model(target, self._base) as staged:
            root, notes = self._write_all_but_weights(staged, carried)
            report.changed[1:1] = [*self._decided, *notes]
            total = sum(file.copy(root / file.path.name, replaced[file.path.name]) for file in self._files)
            self._write_index(root, total, shapes)
            write_origin(plan, self.root, root)
            write_new_ids(staged, report)
            if self._adapter is not None:
                report.changed += self._adapter.write(root, self._target_of_adapter(root, target))
            gone = [path.relative_to(self._folder) for path in dependent]
            gone = [path for path in gone if not (staged / path).exists() and path.name not in _SUPERSEDED]
            report.left_out = sorted({*(path.as_posix() for path in gone), *self._not_fetched})
            check_architecture(self.root, root, plan.shapes, {**plan.shapes, **shapes}, report)
            if verify:
                check_outputs(self.root, root, plan, report)
                check_sentence_model(self._folder, staged, plan, report)
            else:
                report.not_checked.append("the outputs on kept tokens; verify does that, and loads the model")
            if finish is not None:
                finish(staged, report)
        return report

    def _target_of_adapter(self, root: Path, target: str | PathLike[str]) -> Target:
        tables = [table._replace(rows=self.plan.new_shape(table)[table.axis]) for table in self.tables]
        return Target(os.fspath(target), StoredWeights(root, target), tables, self.plan.tokens, self.plan.restarted)

    def _carry(self, path: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        if not (path.is_file() and os.access(path, os.R_OK)):  # such as a link whose target is gone
            raise FileError(f"{path}: it is not a file that can be read, so it cannot be copied")
        shutil.copyfile(path, target)

    def _write_configs(self, root: Path) -> None:
        plan, config = self.plan, companions.renamed(self.plan.config, self.plan)
        for key, value in plan.config_changes.items():
            configs.set_value(config, key, value)
        folders.write_json(root / "config.json", config)
        is_needed = (root / "generation_config.json").is_file() or plan.silenced
        if plan.generation and plan.generation_changes and is_needed:
            folders.write_json(root / "generation_config.json", plan.generation | plan.generation_changes)

    def _write_tokenizer(self, root: Path) -> list[str]:
        for name in _FOR_TARGET_TEXTS:
            if (self.root / name).is_file():
                shutil.copyfile(self.root / name, root / name)
        with warnings.catch_warnings(record=True, action="always") as caught:
            self.tokenizer.save_pretrained(root)
        notes = [str(warning.message).partition(": ")[2] for warning in caught or ()]
        if unloadable := [note for note in notes if note.startswith("transformers will not load")]:
            raise InvalidValueError(f"the new tokenizer cannot go with a model: {unloadable[0]}")
        folders.write_vocabulary_files(self.tokenizer, self.root, root)
        # Between the pipelines of two models the list of differences is long, and tells the user nothing.
        return [f"tokenizer: {re.sub(r': it .{200,}(?=[.] The folder)', '', note)}" for note in notes]

    def _write_index(self, root: Path, total: int, shapes: dict[str, tuple[int, ...]]) -> None:
        if self._index:
            metadata = dict(given if isinstance(given := self._index.get("metadata"), dict) else {}, total_size=total)
            if type(metadata.get("total_parameters")) is int:
                metadata["total_parameters"] += sum(
                    math.prod(shapes[at]) - math.prod(self.plan.shapes[at]) for at in shapes
                )
            folders.write_json(root / INDEX, self._index | {"metadata": metadata})

    def _replacements(self, file: TensorFile, trained: TrainedRows | None) -> Iterator[tuple[str, Replacement]]:
        for table in self.tables:
            if table.name in file.entries:
                yield table.name, Replacement(self.plan.new_shape(table), partial(self._blocks, file, table, trained))
        for name in self.plan.position_shifts.keys() & file.entries.keys():
            rows = self.plan.position_rows(name)
            yield name, Replacement((len(rows), *self.plan.shapes[name][1:]), partial(_taken, file, name, rows))

    def _blocks(self, file: TensorFile, table: Table, trained: TrainedRows | None) -> Iterator[NDArray[Any]]:
        """The grafted table. Only the old one and the rows of new tokens are held whole."""
        rows = np.moveaxis(file.read(table.name), table.axis, 0)
        row_map = self.plan.row_map(table, is_tied=self._is_tied(table))
        made: dict[int, NDArray[Any]] = {}
        for places, values in row_map.new_rows(rows):
            made.update(zip(places, np.broadcast_to(values, (len(places), *rows.shape[1:])), strict=True))
        if table.is_bias:
            made |= dict.fromkeys(self.plan.silenced, narrowed(np.float32(NEVER), rows))
        if trained is not None and rows.dtype.kind != "i":
            made |= self._trained_rows(trained, table, rows, row_map.sources)
        step = BLOCK_ROWS if table.axis == 0 else len(row_map.sources)
        for start in range(0, len(row_map.sources), step):
            block = rows[np.maximum(row_map.sources[start : start + step], 0)]
            for at in made.keys() & range(start, start + len(block)):
                block[at - start] = made[at]
            yield np.moveaxis(block, 0, table.axis)

    def _is_tied(self, table: Table) -> bool:
        """Some checkpoints store a tied head as a second copy, and the two must stay equal."""
        if table.side == "input" or table.is_bias:
            return False
        flags = [section.get("tie_word_embeddings") for _, section in configs.sections(self.plan.config)]
        if stated := [flag for flag in flags if flag is not None]:
            return bool(stated[0])
        starts = {
            other: file.start_of(other.name)
            for file in self._files
            for other in self.tables
            if other.name in file.entries
        }
        return any(other.side == "input" and start == starts[table] for other, start in starts.items())

    def _trained_rows(
        self, trained: TrainedRows, table: Table, rows: NDArray[Any], sources: NDArray[Any]
    ) -> dict[int, Any]:
        """transformers renames tensors as it loads them, so the model's table is known by its kept rows."""
        model, ids = trained
        tensors = dict([*model.named_parameters(remove_duplicate=False), *model.named_buffers(remove_duplicate=False)])
        kept = np.setdiff1d(np.flatnonzero(sources >= 0), ids)
        kept = kept[:: len(kept) // 64 + 1]
        expected = widened(rows[sources[kept]])
        candidates = find_tables(model, self.plan.new)
        candidates.sort(
            key=lambda other: (
                -len(commonpath([other.name[::-1], table.name[::-1]])),
                other.side != table.side,
            )
        )
        for other in candidates:
            values = tensors[other.name].detach().movedim(other.axis, 0)
            fits = tuple(values.shape) == (len(sources), *rows.shape[1:])
            if fits and np.allclose(values[kept].float().cpu().numpy(), expected, rtol=1e-2, atol=1e-6):
                return dict(zip(ids, narrowed(values[ids].float().cpu().numpy(), rows), strict=True))
        return {}  # a head that the model's class does not load


_SUPERSEDED: Final = ("added_tokens.json", "special_tokens_map.json")
"""The new tokenizer_config.json says all that these did."""


def _taken(file: TensorFile, name: str, rows: NDArray[np.int64]) -> list[NDArray[Any]]:
    return [file.read(name)[rows]]


def _implied_generation_config(config: configs.Json) -> configs.Json:
    """With no generation_config.json, transformers takes these keys of a generating model's config."""
    if not _GENERATES.search(str(config.get("architectures"))):
        return {}
    text = config.get("text_config") or config.get("decoder")
    values = {
        key: value
        for part in (text, config)
        if isinstance(part, dict)
        for key, value in part.items()
        if value is not None
    }
    keys = (
        "bos_token_id eos_token_id pad_token_id decoder_start_token_id forced_bos_token_id forced_eos_token_id "
        "suppress_tokens begin_suppress_tokens bad_words_ids max_length min_length do_sample early_stopping num_beams "
        "temperature top_k top_p repetition_penalty length_penalty no_repeat_ngram_size use_cache"
    )
    return {"suppress_tokens": None} | {key: values[key] for key in keys.split() if key in values}
