"""Which class of transformers a saved model is. Its `architectures` may be absent, or left over from another save."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from lexigraft import FileError
from lexigraft_transformers.grafting.architecture import quietly, skeleton, tensors_of
from lexigraft_transformers.grafting.safetensors import TensorFile
from lexigraft_transformers.grafting.tables import Shapes

_TASKS: Final = (
    *("SEQ_TO_SEQ_CAUSAL_LM", "SPEECH_SEQ_2_SEQ", "IMAGE_TEXT_TO_TEXT", "MASKED_LM", "CAUSAL_LM"),
    *("SEQUENCE_CLASSIFICATION", "TOKEN_CLASSIFICATION", "QUESTION_ANSWERING"),
)
"""The Auto mappings. Of two classes that fit the tensors equally well, the earlier is taken."""


def class_and_config(folder: Path) -> tuple[Any, Any]:
    """Only classes of transformers itself: a graft never runs code that came with a model."""
    import transformers

    with quietly():
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        named = getattr(transformers, (config.architectures or [""])[0], None)
        if getattr(getattr(named, "config_class", None), "model_type", None) != config.model_type:
            named, stranger = None, named
        bare = transformers.MODEL_MAPPING.get(type(config), None)
        bare = bare[0] if isinstance(bare, tuple) else bare
        stored = _stored_shapes(folder)
        if named is not None and (not stored or _is_confirmed(named, config, stored, is_bare=named is bare)):
            return named, config
        # sentence-transformers loads the model without a head, whatever the weights hold.
        with_heads = [] if (folder / "modules.json").is_file() else [*_classes_with_heads(config)]
        fits = {cls: fit for cls in [*with_heads, bare] if cls and (fit := _fit(cls, config, stored))}
        found = max(fits, key=fits.__getitem__, default=None) or named or bare or stranger
    if found is None:
        raise FileError(f"{folder}: transformers has no class for the model type {config.model_type}")
    return found, config


def _stored_shapes(folder: Path) -> Shapes:
    shapes: dict[str, tuple[int, ...]] = {}
    for path in folder.glob("model*.safetensors"):
        with suppress(FileError, OSError):  # whoever reads the weights names the fault
            shapes |= {name: tuple(entry.shape) for name, entry in TensorFile(path).entries.items()}
    return shapes


def _classes_with_heads(config: Any) -> Iterator[Any]:
    import transformers

    for task in ("CAUSAL_LM",) * bool(getattr(config, "is_decoder", False)) + _TASKS:
        if found := getattr(transformers, f"MODEL_FOR_{task}_MAPPING").get(type(config), None):
            yield found


def _heads(model: Any) -> dict[str, set[tuple[int, ...]]]:
    """The modules beside the base model that have weights of their own, each with the shapes of those."""
    if model.base_model is model:
        return {}
    shared, heads = set(map(id, model.base_model.parameters())), dict[str, set[tuple[int, ...]]]()
    for name, tensor in model.named_parameters():
        if id(tensor) not in shared:
            heads.setdefault(name.partition(".")[0], set()).add(tuple(tensor.shape))
    return heads


def _strangers(model: Any, stored: Shapes) -> list[str]:
    """The stored tensors that the model has no place for under that name."""
    prefix = f"{model.base_model_prefix}."
    own = {name.removeprefix(prefix) for name in tensors_of(model)}
    return [name for name in stored if name.removeprefix(prefix) not in own]


def _is_confirmed(named: Any, config: Any, stored: Shapes, *, is_bare: bool) -> bool:
    """Whether the tensors can be those of the class that the config names. transformers renames some as it loads."""
    if is_bare:  # only a model with a head saves its base under a prefix
        return not any(name.startswith(f"{named.base_model_prefix}.") for name in stored)
    try:
        model = skeleton(named, config, {})
    except Exception:  # each architecture has its own errors, and the caller will meet them again
        return True
    parts = {part for name in stored for part in name.split(".")}
    renamed = {stored[name] for name in _strangers(model, stored)}
    return all(head in parts or shapes & renamed for head, shapes in _heads(model).items())


def _fit(model_class: Any, config: Any, stored: Shapes) -> tuple[int, int] | None:
    """How well a class fits: by its heads, and then by the tensors that it uses. None if a head is absent."""
    try:
        model = skeleton(model_class, config, {})
    except Exception:
        return None
    heads, parts = _heads(model), {part for name in stored for part in name.split(".")}
    strangers, size = _strangers(model, stored), getattr(config.get_text_config(), "vocab_size", None)
    renamed = {stored[name] for name in strangers if stored[name][:1] == (size,)}  # only one head has a row for each id
    if stored and not all(head in parts or shapes <= renamed for head, shapes in heads.items()):
        return None
    prefix, tensors = f"{model.base_model_prefix}.", tensors_of(model)
    present = {name.removeprefix(prefix) for name in stored}
    filled = {id(tensor) for name, tensor in tensors.items() if name.removeprefix(prefix) in present}
    missing = sum(id(tensor) not in filled for tensor in model.parameters())
    return (len(heads), -missing - len(strangers)) if stored else (0, 0)
