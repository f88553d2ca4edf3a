"""Running a model on kept tokens before and after a graft, and comparing what it computes."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Final

import numpy as np

from lexigraft import InvalidValueError
from lexigraft.plugin import counted
from lexigraft_editing import render_chat
from lexigraft_transformers.grafting import configs
from lexigraft_transformers.grafting.architecture import quietly
from lexigraft_transformers.grafting.plan import GraftPlan
from lexigraft_transformers.grafting.sample_texts import CHATS, ids_of, kept_texts

_SAMPLE: Final = 14
_LONGEST: Final = 64


class Probe:
    """What a model computes for kept tokens, a text and a chat. Make it before the graft, and `compare` after."""

    def __init__(self, model: Any, plan: GraftPlan) -> None:
        self._plan, self._rows = plan, _rows(plan)
        self._outputs = {
            (subject, *place): outputs
            for subject, ids in self._rows.items()
            for place, outputs in _run_text_parts(model, "", ids)
        }

    @property
    def ran(self) -> bool:
        return bool(self._outputs)

    def compare(self, model: Any) -> str:
        """Refuse a grafted model that computes something else. Returns what was checked, in words."""
        import torch

        moved, largest, coarsest = self._plan.unchanged, 0.0, _coarsest_precision(model)
        for (subject, part, style), before in self._outputs.items():
            try:
                after = _run(model.get_submodule(part), style, [moved[at] for at in self._rows[subject]])
            except Exception as error:
                raise InvalidValueError(f"the grafted model would not run: {type(error).__name__}: {error}") from error
            for name, expected in before.items():
                found = after[name]
                if found.shape != expected.shape or self._is_over_tokens(name, expected):
                    kept = [at for at in moved if at < expected.shape[-1] and moved[at] < found.shape[-1]]
                    expected, found = expected[..., kept], found[..., [moved[at] for at in kept]]
                finite = expected.abs() < 1e30  # not masked, and not NaN
                scale = float(expected[finite].abs().max()) if finite.any() else 0.0
                difference = float(torch.where(finite, found - expected, 0).abs().max())
                # A table of another size is multiplied in other blocks, so the last bits may differ.
                if not difference <= scale * max(4 * coarsest, 1e-4):
                    raise InvalidValueError(
                        f"on tokens that were kept, the grafted model's {name} would differ by {difference:.3g}, "
                        f"where values reach {scale:.3g}; its code relies on token ids in a way that a graft cannot "
                        "follow. A change that moves no id may work: extend, or prune with keep_ids=True"
                    )
                largest = max(largest, difference)
        names = ", ".join(dict.fromkeys(name for outputs in self._outputs.values() for name in outputs))
        subjects = ", ".join(dict.fromkeys(subject for subject, *_ in self._outputs))
        return f"the same {names} on {subjects} (largest difference {largest:.1g})"

    def _is_over_tokens(self, name: str, output: Any) -> bool:
        is_state = any(word in name for word in ("hidden", "pooler", "embeds"))
        return not is_state and output.shape[-1] in self._plan.sizes.values()


def _rows(plan: GraftPlan) -> dict[str, list[int]]:
    """The old ids of each input, by its description. For a text they are what both tokenizers give."""
    ids, moved = _sample(plan), plan.unchanged
    rows = {counted(len(ids), "kept token"): ids} if ids else {}
    chat = render_chat(plan.old, CHATS[0], add_generation_prompt=True)
    for kind, texts in (("text", kept_texts(plan.tokens)), ("chat", [chat] if chat else [])):
        for text in texts:
            before, after = (ids_of(side, text, framed=kind == "text") or [] for side in (plan.old, plan.new))
            if 0 < len(before) <= _LONGEST and max(before) < plan.size and [moved.get(at) for at in before] == after:
                rows[f"a {kind} of {counted(len(before), 'token')}"] = before
                break
    return rows


def _sample(plan: GraftPlan) -> list[int]:
    """Ordinary tokens from all over the vocabulary, then the padding and the end. Others may call for an image."""
    old, moved = plan.tokens.old, plan.unchanged
    named = {
        value
        for _, section in configs.sections(plan.config)
        for key, value in section.items()
        if type(value) is int and configs.names_tokens(key)
    }
    ordinary = sorted(at for at in moved.keys() - old.added.keys() - named if at < min(plan.sizes.values()))
    ids = [ordinary[at] for at in np.linspace(0, len(ordinary) - 1, _SAMPLE, dtype=int)] if ordinary else []
    for role in ("pad", "eos"):
        at = old.ids.get(old.tokenizer.roles.get(role, ""), -1)
        if ids and at in moved and at < plan.size and plan.reassigned(role) is None:
            ids.append(at)
    last = old.tokenizer.id_limit - 1
    if ids and plan.pools_at_largest_id and last in moved and last not in ids:
        ids.append(last)
    return ids


def _run_text_parts(module: Any, path: str, ids: list[int]) -> Iterator[tuple[tuple[str, str], dict[str, Any]]]:
    """Run a model on ids alone or, if it needs more than that, those of its parts that do not."""
    if hasattr(module, "config") and hasattr(module, "get_input_embeddings"):
        for style in _styles(module):
            with suppress(Exception):  # each model has its own way to say that an input is missing
                if outputs := _run(module, style, ids):
                    yield (path, style), outputs
                    return
    for name, child in module.named_children():
        yield from _run_text_parts(child, f"{path}.{name}".lstrip("."), ids)


def _styles(module: Any) -> list[str]:
    takes = inspect.signature(module.forward).parameters
    styles = {
        "both": "input_ids" in takes and "decoder_input_ids" in takes,
        "decoder": "decoder_input_ids" in takes and "encoder_outputs" in takes,
        "plain": "input_ids" in takes,
    }
    return [style for style, fits in styles.items() if fits]


def _run(module: Any, style: str, ids: list[int]) -> dict[str, Any]:
    import torch
    from transformers.modeling_outputs import BaseModelOutput

    parts = {part: (dict(vars(part)), dict(part._modules)) for part in module.modules()}
    row = torch.tensor([ids], device=module.device if module.device.type != "meta" else "cpu")
    inputs: dict[str, Any] = {"input_ids": row} if style != "decoder" else {}
    if style != "plain":
        inputs["decoder_input_ids"] = row.clone()
    if style == "decoder":  # a stand-in for the encoded sound or image
        width = getattr(module.config, "encoder", module.config).hidden_size
        states = torch.linspace(-1, 1, 2 * width, dtype=module.dtype, device=row.device).reshape(1, 2, width)
        inputs["encoder_outputs"] = BaseModelOutput(last_hidden_state=states)
        inputs["encoder_outputs"].attention_mask = None  # some encoders return one
    if "use_cache" in inspect.signature(module.forward).parameters:
        inputs["use_cache"] = False
    try:
        with quietly(), torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            outputs = module.eval()(**inputs)
    finally:
        rebuilt = any(part._modules != children for part, (_, children) in parts.items())
        for part, (attributes, children) in parts.items():
            part.training = attributes["training"]
            if rebuilt:  # BigBird swaps its attention for good when it meets a short text
                vars(part).update(attributes, _modules=children)
    named = outputs.items() if isinstance(outputs, Mapping) else [("logits", outputs[0])]
    return {
        name: value.float().cpu()
        for name, value in named
        if torch.is_tensor(value) and value.is_floating_point() and value.ndim and value.numel()
    }


def _coarsest_precision(model: Any) -> float:
    import torch

    floats = {tensor.dtype for tensor in model.parameters() if tensor.is_floating_point() and tensor.element_size() > 1}
    return max((float(torch.finfo(dtype).eps) for dtype in floats), default=0.0)
