"""Fitting a transformers model to a changed vocabulary."""

from collections.abc import Iterator
from typing import Any, TypeVar

from lexigraft import InvalidValueError, Tokenizer, graft_embeddings
from lexigraft.plugin import warn
from lexigraft_formats.config_ids import ConfigIds
from lexigraft_formats.pretrained.classes import warn_of_forced_class

Model = TypeVar("Model")


def graft_model(model: Model, old: Tokenizer, new: Tokenizer, *, pad_to_multiple_of: int | None = None) -> Model:
    """Change a transformers model that was made for `old`, in place, so that it takes the ids of `new`. Returns it.

    The input and the output embeddings, tied or not, and the output bias get their rows from `graft_embeddings`.
    The vocabulary size and the token ids in the model's config and generation config follow.
    """
    _graft(model, old, new, pad_to_multiple_of)
    return model


def _graft(model: Any, old: Tokenizer, new: Tokenizer, multiple: int | None) -> None:
    if not hasattr(model, "resize_token_embeddings"):
        raise InvalidValueError(f"the model must be one of transformers, not a {type(model).__name__}")
    ids = ConfigIds(old, new)
    stacks = _stacks(model)
    # Whatever can be refused is refused before the model is touched.
    sizes = [_new_size(stack, old, new, multiple) for stack in stacks]
    warn_of_forced_class(new, model.config.model_type, type(model).__name__)
    configs = {id(config): config for owner in (model, *stacks) for config in _configs(owner)}
    changes = [(config, ids.changes(vars(config))) for config in configs.values()]
    for stack, size in zip(stacks, sizes, strict=True):
        _graft_tensors(stack, old, new, size, multiple, ids)
    for config, values in changes:
        for key, value in values.items():
            setattr(config, key, value)


def _stacks(model: Any) -> list[Any]:
    """The model, or if it only joins two that have their own configs, those of them that take token ids."""
    if not all(hasattr(model.config, part) and hasattr(model, part) for part in ("encoder", "decoder")):
        return [model]
    return [part for part in (model.encoder, model.decoder) if part.main_input_name == "input_ids"]


def _new_size(model: Any, old: Tokenizer, new: Tokenizer, multiple: int | None) -> int:
    embeddings, head = model.get_input_embeddings(), model.get_output_embeddings()
    rows = len(embeddings.weight)
    if head is not None and not (len(head.weight) == rows and head.weight.is_floating_point()):
        raise InvalidValueError("the model's output embeddings are quantized, or are for another vocabulary")
    if embeddings.weight.is_meta:
        raise InvalidValueError("the model's embeddings are not in memory; load it without offloading them")
    return len(graft_embeddings(embeddings.weight[:, :1], old, new, pad_to_multiple_of=multiple))


def _graft_tensors(model: Any, old: Tokenizer, new: Tokenizer, size: int, multiple: int | None, ids: ConfigIds) -> None:
    """transformers knows which of a model's tensors run over the vocabulary: they are those that it resizes."""
    import torch

    before = {name: tensor.data for name, tensor in _tensors(model).items()}
    padding = {
        name: module.padding_idx for name, module in model.named_modules() if isinstance(module, torch.nn.Embedding)
    }
    with torch.random.fork_rng(devices=[]):
        if size == len(model.get_input_embeddings().weight):
            model.resize_token_embeddings(size + 1, mean_resizing=False)
        resized = {name: tensor.shape for name, tensor in _tensors(model).items() if tensor.shape != before[name].shape}
        model.resize_token_embeddings(size, mean_resizing=False)
    after, done = _tensors(model), set()
    for name, tensor in after.items():
        shape, source = resized.get(name, tensor.shape), before[name]
        if shape != source.shape and tensor.data_ptr() not in done:
            axis = next(axis for axis, length in enumerate(shape) if length != source.shape[axis])
            grafted = graft_embeddings(source.movedim(axis, 0), old, new, pad_to_multiple_of=multiple)
            tensor.data.copy_(grafted.movedim(0, axis))
            done.add(tensor.data_ptr())
    for name, index in padding.items():
        if index is None or (moved := ids.moved(index)) == index:
            continue
        if after[f"{name}.weight"].data_ptr() in done:
            model.get_submodule(name).padding_idx = moved
        else:
            warn(f"{name} counts from the id of the padding token, which has moved; keep that token at id {index}")


def _tensors(model: Any) -> dict[str, Any]:
    return dict([*model.named_parameters(remove_duplicate=False), *model.named_buffers(remove_duplicate=False)])


def _configs(model: Any) -> Iterator[Any]:
    yield model.config
    yield model.config.get_text_config()
    if getattr(model, "generation_config", None) is not None:
        yield model.generation_config
