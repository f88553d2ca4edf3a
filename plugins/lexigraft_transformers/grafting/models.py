"""Grafting a transformers model that is in memory."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from os import PathLike
from typing import Any, Final, TypeVar

from lexigraft import InvalidTypeError, InvalidValueError, LexigraftError, Tokenizer
from lexigraft.plugin import checked, counted, quoted, warn
from lexigraft_formats import folders
from lexigraft_transformers.correspondence import Vocabulary
from lexigraft_transformers.grafting import configs
from lexigraft_transformers.grafting.architecture import shapes_of, skeleton, tables_by_architecture, tensors_of
from lexigraft_transformers.grafting.initializers import Initializer
from lexigraft_transformers.grafting.plan import NEVER, GraftPlan, Options, vocabulary_sizes
from lexigraft_transformers.grafting.report import GraftReport, report_of
from lexigraft_transformers.grafting.starts import choose_starts
from lexigraft_transformers.grafting.tables import Table, tables_by_shape
from lexigraft_transformers.grafting.tokenizers import check_is_own, tokenizer_on_disk, warn_of_other_ids
from lexigraft_transformers.grafting.verification import Probe

Model = TypeVar("Model")

_GRAFTED: Final = "_lexigraft_grafted"
"""Marks a model whose vocabulary is no longer that of the folder it came from."""


@checked
def graft_model(
    model: Model,
    old: Tokenizer,
    new: Tokenizer,
    *,
    pad_to_multiple_of: int | None = None,
    initializer: str | Initializer = "mean",
    output_initializer: str | Initializer | None = None,
    donor: str | PathLike[str] | None = None,
    like: Mapping[str, str] | None = None,
    verify: bool = True,
) -> Model:
    """Change a transformers model that was made for `old`, in place, so that it takes the ids of `new`. Returns it.

    Every tensor over the vocabulary gets new rows, and the sizes and token ids in the configs follow. `initializer`
    says how new rows start; `output_initializer` says so for an untied head and for the output bias, if they are to
    differ. `donor` and `like` are as in `graft`. With `verify`, the model is run on kept tokens before and after.
    A refusal leaves the model as it was.
    """
    options = Options(
        pad_to_multiple_of=pad_to_multiple_of,
        initializer=initializer,
        output_initializer=output_initializer,
        donor=donor,
        like=like,
    )
    folders.note_graft(graft_in_memory(model, old, new, options, verify=verify).tokenizer)
    return model


@checked
def fit_tokenizer(model: object, old: Tokenizer, new: Tokenizer, *, pad_to_multiple_of: int | None = None) -> Tokenizer:
    """`new`, renumbered if the model's code needs some ids in certain places, as Whisper's does. Else `new`."""
    return _plan(_pretrained(model), old, new, Options(pad_to_multiple_of=pad_to_multiple_of)).new


def graft_in_memory(
    model: Any, old: Tokenizer, new: Tokenizer, options: Options, *, verify: bool = True
) -> GraftReport:
    model = _pretrained(model)
    plan = _plan(model, old, new, options)
    if plan.renumbered:
        raise InvalidValueError(
            f"{'; '.join(plan.numbering.reasons)}, so {counted(len(plan.renumbered), 'token')} of the new tokenizer "
            "must get other ids; first call new = lexigraft_transformers.fit_tokenizer(model, old, new)"
        )
    _check_old_tokenizer(model, plan)
    tables = _tables(model, plan.sizes)
    _check_can_be_averaged(model, tables)
    tensors = tensors_of(model)
    choose_starts(
        plan,
        tables,
        lambda table: tensors[table.name].detach().movedim(table.axis, 0),
        has_adapter=bool(getattr(model, "peft_config", None)),
    )
    grafted = dict(_grafted_tensors(model, plan, tables))
    attributes = list(_changed_attributes(model, plan, tables))
    generation = getattr(model, "generation_config", None)
    report = report_of(plan, {name: tensor.shape for name, tensor in grafted.items()}, generation is not None)
    warn_of_other_ids(new, model.config.model_type, type(model).__name__)
    probe = Probe(model, plan) if verify else None
    if probe and not probe.ran:
        warn(f"the graft is not verified, because {type(model).__name__} does not run on token ids alone")

    with ExitStack() as undo:
        for name, values in grafted.items():  # the Parameter objects stay, and with them every tie
            tensor, gradient = tensors[name], tensors[name].grad
            undo.callback(_set_data, tensor, tensor.data, gradient)
            _set_data(tensor, values, None)
        owners = [*model.modules(), *_configs_in(model), *([] if generation is None else [generation])]
        for owner in owners:
            undo.callback(_restore, owner, dict(vars(owner)))
        for key, value in plan.config_changes.items():
            undo.callback(configs.set_value, model.config, key, configs.value_at(plan.config, key))
            configs.set_value(model.config, key, value)
        for owner, name, value in attributes:
            setattr(owner, name, value)
        for name, value in plan.generation_changes.items() if generation is not None else ():
            setattr(generation, name, value)
        setattr(model, _GRAFTED, True)
        if probe and probe.ran:
            report.checked.append(probe.compare(model))
        undo.pop_all()
    return report


def find_tables(model: Any, tokenizer: Tokenizer) -> list[Table]:
    """The tensors of a model that run over its tokenizer's ids. A tied one is listed under each of its names."""
    model = _pretrained(model)
    return _tables(model, vocabulary_sizes(Vocabulary(tokenizer), configs.as_json(model.config)))


def unwrapped(model: Any) -> Any:
    """The model itself, or the transformers model inside a wrapper, such as that of `torch.compile` or PEFT."""
    transformers = sys.modules.get("transformers")
    if transformers is not None and hasattr(model, "modules"):
        for module in model.modules():
            if isinstance(module, transformers.PreTrainedModel):
                return module
    raise InvalidTypeError(f"the model must be one of transformers, not a {type(model).__name__}")


def _pretrained(model: Any) -> Any:
    """A wrapper with no config, such as a SentenceTransformer, has a tokenizer of its own that a graft would miss."""
    if not hasattr(model, "config"):
        raise InvalidTypeError(f"the model must be one of transformers, not a {type(model).__name__}")
    return unwrapped(model)


def _plan(model: Any, old: Tokenizer, new: Tokenizer, options: Options) -> GraftPlan:
    generation = getattr(model, "generation_config", None)
    settings = {} if generation is None else dict(vars(generation))
    return GraftPlan(old, new, configs.as_json(model.config), settings, shapes_of(model), options)


def _check_old_tokenizer(model: Any, plan: GraftPlan) -> None:
    """Spare rows look like padding. Only the tokenizer that came with the model shows that they are tokens."""
    name = model.name_or_path
    if not name or hasattr(model, _GRAFTED) or plan.size <= plan.old.id_limit:
        return
    own = tokenizer_on_disk(name, plan.old.registry)
    if own is not None and own.id_limit <= plan.size and own.get_vocab() != plan.tokens.new.ids:
        check_is_own(plan, own, name)


def _tables(model: Any, sizes: dict[configs.Key, int]) -> list[Table]:
    shapes = shapes_of(model)
    try:
        tables = tables_by_architecture(type(model), model.config, sizes)
    except LexigraftError:
        raise
    except Exception:  # a class of the user's own may need more than a config to be built
        tables = tables_by_shape(shapes, configs.as_json(model.config), sizes)
    modules = dict(model.named_modules(remove_duplicate=False))
    for table in tables:
        owner = modules.get(table.name.rpartition(".")[0])
        is_replaced = table.name not in shapes and owner is not None and table.name.endswith("weight")
        if (is_replaced and owner.state_dict()) or hasattr(owner, "base_layer"):  # type: ignore[union-attr]
            raise InvalidValueError(f"{quoted(table.name)} is quantized or has an adapter; graft the model before that")
        if table.name in shapes and shapes[table.name][table.axis : table.axis + 1] != (table.rows,):
            raise InvalidValueError(
                f"{quoted(table.name)} has the shape {shapes[table.name]}, and the model's config gives it "
                f"{table.rows} rows; it is quantized, or was resized without the config"
            )
    if not (tables := [table for table in tables if table.name in shapes]):
        raise InvalidValueError(f"no tensor of the model has the {max(sizes.values())} rows of its vocab_size")
    return tables


def _check_can_be_averaged(model: Any, tables: list[Table]) -> None:
    tensors = tensors_of(model)
    for table in tables:
        tensor = tensors[table.name]
        if tensor.is_meta:
            raise InvalidValueError(f"{quoted(table.name)} is not in memory; load the model without offloading it")
        if tensor.element_size() == 1 or (not tensor.is_floating_point() and table.name.endswith("weight")):
            raise InvalidValueError(f"{quoted(table.name)} holds {tensor.dtype}; quantized weights cannot be averaged")


def _grafted_tensors(model: Any, plan: GraftPlan, tables: list[Table]) -> Iterator[tuple[str, Any]]:
    import torch

    tensors = tensors_of(model)
    inputs = {tensors[table.name].data_ptr() for table in tables if table.side == "input"}
    done: dict[tuple[int, int], Any] = {}
    for table in tables:
        tensor = tensors[table.name].detach()
        if (place := (tensor.data_ptr(), table.axis)) not in done:
            rows = plan.row_map(table, is_tied=tensor.data_ptr() in inputs).apply(tensor.movedim(table.axis, 0))
            if table.is_bias:
                rows[[at for at in plan.silenced if at < len(rows)]] = NEVER
            done[place] = rows.movedim(0, table.axis).contiguous()
        yield table.name, done[place]
    if all(tensors[table.name].data_ptr() in inputs or table.is_bias for table in tables):
        plan.options.warn_that_the_head_is_tied()
    for name in plan.position_shifts:
        rows = torch.from_numpy(plan.position_rows(name))
        yield name, tensors[name].detach()[rows]
        for buffer in ("position_ids", "token_type_ids"):  # they are as long as the table, and count up or are zero
            if (other := name.removesuffix("position_embeddings.weight") + buffer) in tensors:
                yield other, (torch.arange(len(rows))[None] * (buffer == "position_ids")).to(tensors[other])


def _changed_attributes(model: Any, plan: GraftPlan, tables: list[Table]) -> Iterator[tuple[Any, str, Any]]:
    """What modules noted from the config when they were built, such as a size or a padding id, and is now different."""
    for table in tables:
        owner, rows = model.get_submodule(table.name.rpartition(".")[0]), plan.new_shape(table)[table.axis]
        for name in ("num_embeddings", "out_features", "in_features") if table.name.endswith("weight") else ():
            if getattr(owner, name, None) == table.rows and (name == "in_features") == bool(table.axis):
                yield owner, name, rows
        if type(getattr(owner, "padding_idx", None)) is int:
            yield owner, "padding_idx", plan.tokens.moved.get(owner.padding_idx)
    try:
        before = skeleton(type(model), model.config, {})
    except Exception:
        return
    try:
        after = dict(skeleton(type(model), model.config, plan.config_changes).named_modules(remove_duplicate=False))
    except Exception as error:
        raise InvalidValueError(f"the model could not be loaded again with its new config: {error}") from error
    modules = dict(model.named_modules(remove_duplicate=False))
    for path, module in before.named_modules(remove_duplicate=False):
        if path in modules and path in after:
            yield from _differences(modules[path], module, after[path], model.config)


def _differences(owner: Any, before: Any, after: Any, main_config: Any) -> Iterator[tuple[Any, str, Any]]:
    for name, value in vars(after).items():
        former = vars(before).get(name)
        if configs.is_config(value):  # some parts of a model have a copy of its config
            if (own := vars(owner).get(name)) is not None and own is not main_config and former is not None:
                yield from _differences(own, former, value, main_config)
        elif _is_number(value) and _is_number(former) and value != former:
            yield owner, name, value


def _is_number(value: object) -> bool:
    return all(map(_is_number, value)) if isinstance(value, list | tuple) else value is None or type(value) is int


def _configs_in(model: Any) -> list[Any]:
    found, owners = {}, list(model.modules())
    while owners:
        for value in vars(owners.pop()).values():
            if configs.is_config(value) and id(value) not in found:
                found[id(value)] = value
                owners.append(value)
    return list(found.values())


def _set_data(tensor: Any, values: Any, gradient: Any) -> None:
    tensor.grad = None
    tensor.data = values
    tensor.grad = gradient


def _restore(owner: Any, attributes: dict[str, Any]) -> None:
    vars(owner).clear()
    vars(owner).update(attributes)
