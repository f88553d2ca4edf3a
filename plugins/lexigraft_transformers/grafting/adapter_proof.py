"""Loading an adapter with PEFT, before and after it was carried over, and comparing the outputs on kept tokens."""

from collections.abc import Set
from typing import Any, Final

import numpy as np

from lexigraft import FileError
from lexigraft.plugin import counted
from lexigraft_transformers.grafting.adapters import Adapter, Target
from lexigraft_transformers.grafting.architecture import quietly
from lexigraft_transformers.grafting.folder_checks import class_and_config
from lexigraft_transformers.grafting.plan import NEVER
from lexigraft_transformers.grafting.stored import StoredWeights
from lexigraft_transformers.grafting.tables import Table

_SAMPLE: Final = 16
_HEADS: Final = ("score.weight", "classifier.weight", "classifier.out_proj.weight", "head.out_proj.weight")
_CLASSES: Final = {
    "CAUSAL_LM": "AutoModelForCausalLM",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
    "FEATURE_EXTRACTION": "AutoModel",
}


class NoProof(Exception):
    """The old model does not run here, so there is nothing to compare with."""


def prove_adapter(old: Adapter, base: StoredWeights, new: Adapter, model: Target, renewed: Set[int]) -> str:
    """Refuse an adapter that computes something else than before. Returns what was compared, in words.

    `renewed` are the ids whose rows the model is known to have made anew.
    """
    try:
        import peft  # noqa: F401
        import torch
    except ImportError:
        raise NoProof("that needs torch, transformers and peft") from None
    tokens = model.tokens
    moved = {old_id: at for old_id, at in tokens.moved.items() if at not in renewed}
    ordinary = sorted(moved.keys() - tokens.old.added.keys())
    ids = [ordinary[at] for at in np.linspace(0, len(ordinary) - 1, _SAMPLE, dtype=int)] if ordinary else []
    plain = len(ids)
    ids += [at for group in old.trained_ids().values() for at in group[:_SAMPLE] if at in moved]
    try:
        plain_before, before, precision = _outputs(base, old, old.tables(tokens.old, model), ids, plain)
    except Exception as error:  # each architecture has its own errors
        raise NoProof(f"it does not run on its base model from token ids alone ({_first_line(error)})") from error
    try:
        new_ids = [moved[at] for at in ids]
        plain_after, after, other = _outputs(model.weights, new, new.tables(tokens.new, model), new_ids, plain)
    except Exception as error:
        raise FileError(f"{model.name}: PEFT would not load the adapter on it: {_first_line(error)}") from error

    def difference(expected: Any, found: Any, is_over_tokens: bool) -> float:
        """As a share of the largest output."""
        if is_over_tokens:
            kept = [at for at in moved if at < expected.shape[-1] and moved[at] < found.shape[-1]]
            expected, found = expected[..., kept], found[..., [moved[at] for at in kept]]
        finite = expected.abs() < -NEVER / 2  # not an id that is silenced
        return float(torch.where(finite, found - expected, 0).abs().max() / expected[finite].abs().max().clamp(1e-9))

    has_logits = before.shape[-1] >= tokens.old.rows_needed and before.shape[-1] != base.config.get("hidden_size")
    bound = max(4 * precision, 4 * other, 1e-4)
    alone, adapted = difference(plain_before, plain_after, has_logits), difference(before, after, has_logits)
    subject = f"with PEFT, on {counted(len(ids), 'kept token')}"
    if adapted <= bound:
        return f"{subject}: the same outputs as on the old model (relative difference {adapted:.2g})"
    if not alone > bound:
        raise FileError(
            f"{old.folder}: on kept tokens, its outputs would differ by {adapted:.2g} of the largest output; "
            "merge the adapter into its model, and graft that"
        )
    return (
        f"{subject}: it loads and runs. The outputs are NOT the same, since the two models differ by themselves: by "
        f"{alone:.2g} of the largest output without the adapter, and by {adapted:.2g} with it"
    )


def _outputs(
    weights: StoredWeights, adapter: Adapter, tables: list[Table], ids: list[int], plain: int
) -> tuple[Any, Any, float]:
    """Without the adapter on the first `plain` ids, and with it on all; and the precision of the weights."""
    import peft
    import torch
    import transformers

    model_class, config = class_and_config(weights.root)
    task = adapter.config.get("task_type")
    if task in _CLASSES and (task != "CAUSAL_LM" or not hasattr(model_class, "generate")):
        model_class = getattr(transformers, _CLASSES[task])
    heads = [shape for name, shape in adapter.shapes.items() if name.endswith(_HEADS)]
    if heads and task in ("SEQ_CLS", "TOKEN_CLS"):
        config.num_labels = heads[0][0]

    def run(model: Any, ids: list[int]) -> Any:
        inputs = {"input_ids": torch.tensor([ids]), "attention_mask": torch.ones(1, len(ids), dtype=torch.long)}
        inputs |= {"decoder_input_ids": inputs["input_ids"]} if config.is_encoder_decoder else {}
        return model.eval()(**inputs)[0].float()

    with quietly(), torch.no_grad(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # for a head that only the adapter has
        model = model_class.from_pretrained(weights.root, config=config, dtype="auto")
        without, rows = run(model, ids[:plain]), model.get_input_embeddings().weight.shape[0]
        trained = [at + 1 for group in adapter.trained_ids().values() for at in group]
        if (size := max([min((table.rows for table in tables), default=rows), *trained])) != rows:
            model.resize_token_embeddings(size, mean_resizing=False)  # as its user did before training it
        adapted = peft.PeftModel.from_pretrained(model, adapter.folder)
        return without, run(adapted, ids), float(torch.finfo(model.dtype).eps)


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
