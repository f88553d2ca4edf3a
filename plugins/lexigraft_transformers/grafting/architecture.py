"""Asking a model's own code what depends on the vocabulary, by building it with no weights, on torch's meta device."""

import copy
import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from logging import CRITICAL
from typing import Any

from lexigraft import InvalidValueError
from lexigraft.plugin import quoted
from lexigraft_transformers.grafting.configs import Key, set_value
from lexigraft_transformers.grafting.tables import Shapes, Table


@contextmanager
def quietly() -> Iterator[None]:
    """What transformers says about a trial model or a trial input is of no use to the user."""
    from transformers.utils import logging

    level = logging.get_verbosity()
    logging.set_verbosity(CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.set_verbosity(level)


def skeleton(model_class: Any, config: Any, changes: Mapping[Key, Any]) -> Any:
    """The model that a config describes, after some changes to a copy of it. Errors are those of the model's code."""
    import torch

    with quietly(), torch.random.fork_rng(devices=[]), torch.device("meta"):
        config = copy.deepcopy(config)
        for key, value in changes.items():
            set_value(config, key, value)
        return model_class(config)


def tensors_of(model: Any) -> dict[str, Any]:
    """Parameters and buffers; a tied one is there under each of its names."""
    return dict([*model.named_parameters(remove_duplicate=False), *model.named_buffers(remove_duplicate=False)])


def shapes_of(model: Any) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in tensors_of(model).items()}


def tables_by_architecture(model_class: Any, config: Any, sizes: Mapping[Key, int]) -> list[Table]:
    """The tensors that grow with the vocabulary. Each size grows by another amount, which tells whose they are."""
    growth = {size: 64 * rank for rank, size in enumerate(sorted(set(sizes.values())), 1)}
    before = shapes_of(skeleton(model_class, config, {}))
    after = shapes_of(skeleton(model_class, config, {key: size + growth[size] for key, size in sizes.items()}))
    by_growth, tables = {more: size for size, more in growth.items()}, []
    for name, shape in before.items():
        grown = [(axis, b - a) for axis, (a, b) in enumerate(zip(shape, after[name], strict=True)) if a != b]
        if len(grown) > 1 or any(more not in by_growth for _, more in grown):
            raise InvalidValueError(f"{quoted(name)} depends on the vocabulary, but not with one row for each id")
        tables += [Table(name, axis, shape[axis], by_growth[more]) for axis, more in grown]
    return tables


def check_fit(stored: Shapes, grafted: Shapes, old_model: Any, new_model: Any) -> None:
    """Refuse a checkpoint whose tensors changed otherwise than the architecture's.

    `stored` and `grafted` are the checkpoint's old and new shapes, and the models are skeletons.
    transformers renames some tensors as it loads them; those are recognized by their old shape.
    """
    before, after = (
        {name: tuple(t.shape) for name, t in model.state_dict().items()} for model in (old_model, new_model)
    )
    outcomes: dict[tuple[int, ...], set[tuple[int, ...]]] = {}
    by_name: dict[str, str] = {}
    for name, shape in before.items():
        outcomes.setdefault(shape, set()).add(after.get(name, shape))
        by_name |= {name.partition(".")[2]: name}
    by_name |= {name: name for name in before}
    for name, shape in stored.items():
        own = by_name.get(name) or by_name.get(name.partition(".")[2])
        if own is not None and before[own] == shape:
            expected = {after.get(own, shape)}
        elif name in before and before[name] != after.get(name):
            raise InvalidValueError(f"{quoted(name)} has the shape {shape}, and the architecture needs {before[name]}")
        else:
            expected = outcomes.get(shape, set())
            expected = expected if shape not in expected else set()  # it may be a head that this class does not load
        if expected and grafted[name] not in expected:
            raise InvalidValueError(
                f"{quoted(name)} would have the shape {grafted[name]}, and the architecture needs {min(expected)}; "
                "load the model and use graft_model"
            )
    # A table that is stored in pieces has no shape by which to know it, but it shows in the totals.
    old_total, new_total = (sum(map(math.prod, shapes.values())) for shapes in (stored, grafted))
    needed = old_model.num_parameters()
    if old_total >= needed and abs(new_total - old_total) < abs(new_model.num_parameters() - needed):
        raise InvalidValueError(
            "a table is stored in a form that is not recognized; load the model and use graft_model"
        )
