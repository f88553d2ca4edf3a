"""What a task model answers, and how two answers are compared. The old model's answers stand in for labels."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Final

import torch
from torch.nn import functional

from lexigraft import FileError
from lexigraft_transformers.calibration.tasks import Example, Kind
from lexigraft_transformers.grafting import folders

Pooling = Callable[[torch.Tensor], torch.Tensor]
"""From the last states of one text to its embedding."""

NEIGHBOURS: Final = 10

_MODES: Final[dict[str, Pooling]] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.amax(0),
    "mean": lambda states: states.mean(0),
    "mean_sqrt_len": lambda states: states.sum(0) / len(states) ** 0.5,
    "weightedmean": lambda states: functional.normalize(torch.arange(1, len(states) + 1).to(states), 1, 0) @ states,
    "lasttoken": lambda states: states[-1],
}


def stored_pooling(folder: Path) -> Pooling | None:
    """The pooling and the dense layers of a sentence-transformers folder. None if it is no such folder."""
    steps: list[Pooling] = []
    for path, kind in folders.module_folders(folder).items():
        if kind.endswith(".Pooling"):
            steps.append(_pooling(folder / path / "config.json"))
        elif steps and kind.endswith(".Dense"):
            steps.append(_dense(folder / path))
        elif steps and kind.endswith(".Normalize"):
            steps.append(lambda embedding: functional.normalize(embedding, dim=-1))

    def pool(values: torch.Tensor) -> torch.Tensor:
        for step in steps:
            values = step(values)
        return values

    return pool if steps else None


def pooling_of(model: Any) -> Pooling | None:
    """The later modules of a SentenceTransformer, or those in the folder that a plain model was loaded from."""
    if not isinstance(model, torch.nn.Sequential):
        name = getattr(model, "name_or_path", "")
        return stored_pooling(Path(name)) if name and Path(name).is_dir() else None

    def pool(states: torch.Tensor) -> torch.Tensor:
        features = {"token_embeddings": states[None].to(model.dtype), "attention_mask": states.new_ones(1, len(states))}
        for module in list(model)[1:]:
            features = module(features)
        return features["sentence_embedding"][0].to(states)

    return pool if len(model) > 1 else None


def _pooling(path: Path) -> Pooling:
    config = folders.read_json(path)
    named = config.get("pooling_mode") or [key for key, value in config.items() if "_mode_" in key and value]
    names = [
        name.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for name in ([named] if isinstance(named, str) else named)
    ]
    if not names or not _MODES.keys() >= set(names):
        raise FileError(f"{path}: the pooling must be some of {', '.join(_MODES)}, and it is {named!r}")
    ordered = names if "pooling_mode" in config else [name for name in _MODES if name in names]
    return lambda states: torch.cat([_MODES[name](states) for name in ordered])


def _dense(folder: Path) -> Pooling:
    from safetensors.torch import load_file

    stored, pickled = folder / "model.safetensors", folder / "pytorch_model.bin"
    if not stored.is_file() and not pickled.is_file():
        raise FileError(f"{folder}: this dense layer has no model.safetensors")
    weights = load_file(stored) if stored.is_file() else torch.load(pickled, map_location="cpu", weights_only=True)
    name = str(folders.read_json(folder / "config.json").get("activation_function", "Tanh")).rpartition(".")[2]
    activation = getattr(torch.nn, name, torch.nn.Identity)()
    parameters = [weights[key] for key in ("linear.weight", "linear.bias") if key in weights]
    return lambda values: activation(functional.linear(values, *(each.to(values) for each in parameters)))


def answer_of(kind: Kind, config: Any, result: Any, at: int, example: Example) -> torch.Tensor:
    """The answer of a model with a task head, with a row of logits for each choice that it makes."""
    firsts, lasts = ([word[side] for word in example.words] for side in (0, 1))
    if kind == "question answering":  # the first position stands for no answer
        return torch.stack([result.start_logits[at, [0, *firsts]], result.end_logits[at, [0, *lasts]]])
    logits = result.logits[at]
    if kind == "tagger":
        return logits[firsts]
    if kind == "classifier" and config.problem_type == "multi_label_classification":
        return torch.stack([torch.zeros_like(logits), logits], 1)
    return logits[None]


def distance(kind: Kind, found: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """How far one answer is from the old one, as a loss."""
    if kind == "encoder":
        return (1 - functional.cosine_similarity(found, wanted, dim=-1)).sum()
    if kind == "reranker":
        return functional.smooth_l1_loss(found, wanted, beta=0.5, reduction="sum")
    return functional.kl_div(found.log_softmax(-1), wanted.log_softmax(-1), log_target=True, reduction="sum")


def staying(kind: Kind, found: Sequence[torch.Tensor], wanted: Sequence[torch.Tensor]) -> list[tuple[float, float]]:
    """For each example, how many of its old answers stay, and how many it has."""
    if kind == "encoder":  # the new embeddings are queries against the stored ones
        old, new = (functional.normalize(torch.cat(list(each)), dim=1) for each in (wanted, found))
        count = min(NEIGHBOURS, len(old) // 4)
        before, after = ((each @ old.T).fill_diagonal_(-2).topk(count).indices for each in (old, new))
        return [(same, count) for same in (before[:, :, None] == after[:, None]).sum((1, 2)).tolist()]
    if kind == "reranker":
        near = min(1.0, float(torch.cat(list(wanted)).std(correction=0)) / 4)
        return [(float((new - old).abs().max() <= near), 1) for new, old in zip(found, wanted, strict=True)]
    choices = [(new.argmax(-1), old.argmax(-1)) for new, old in zip(found, wanted, strict=True)]
    if kind != "tagger":
        return [(float(new.equal(old)), 1) for new, old in choices]
    # Most words are in no entity, and a tagger that found nothing would agree on all of those.
    usual = torch.cat([old for _, old in choices]).bincount(minlength=1).argmax()
    tagged = [((new == old), (new != usual) | (old != usual)) for new, old in choices]
    return [(float(same[counts].sum()), float(counts.sum())) for same, counts in tagged]
