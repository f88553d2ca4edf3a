"""The operation `plan`. Showing the help imports nothing heavy."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Final

from attrs import evolve

from lexigraft import Corpus, InvalidValueError, Registry, default_registry
from lexigraft.plugin import Documents, ModelName, check_count, checked
from lexigraft_transformers.planning.report import PlanReport

_SIZES: Final = (250, 500, 1000, 2000, 4000, 8000, 16000, 32000)


@checked
def plan(
    model_name: ModelName,
    texts: Iterable[str],
    *,
    sizes: Sequence[int] | None = None,
    terms: Documents | None = None,
    seed: int = 0,
    revision: str | None = None,
    subfolder: str | None = None,
    show_progress: bool = False,
    registry: Registry | None = None,
) -> PlanReport:
    """Predict what new tokens would save a model on a corpus, and advise how many to add.

    It reads the model's config and tokenizer, and no weights. It also estimates the time and the memory of `adapt`, and
    what pruning would save.

    Args:
        model_name: A folder or a hub id.
        sizes: The numbers of new tokens to try. By default they double from 250 to 32000, as far as the corpus allows.
        terms: Words and phrases, to be ranked by the tokens that each would save.
        seed: Decides which text is set aside.
        revision: A branch, a tag or a commit on the hub.
        subfolder: Where the model is within the folder.
    """
    from lexigraft_formats import tokenizer_folder
    from lexigraft_readers import running_text
    from lexigraft_transformers.grafting.folders import transformer_folder
    from lexigraft_transformers.grafting.loaders import read_as_class
    from lexigraft_transformers.planning.forecasting import Forecaster
    from lexigraft_transformers.planning.outline import outline_of
    from lexigraft_transformers.planning.terms import rank_terms

    sizes = _SIZES if sizes is None else sizes
    if not sizes:
        raise InvalidValueError("sizes is empty; give at least one number of new tokens")
    for size in sizes:
        check_count("each of sizes", size, 1)
    name = os.fspath(model_name)
    folder = transformer_folder(tokenizer_folder(name, subfolder or "", revision=revision))
    outline = outline_of(folder, name)
    old, _ = read_as_class(folder, registry or default_registry())
    is_stream = texts.total_bytes() is None if isinstance(texts, Corpus) else isinstance(texts, Iterator)
    texts = list(running_text(texts)) if is_stream else running_text(texts)
    ranked = () if terms is None else tuple(rank_terms(old, terms, texts))
    label = Path(os.path.abspath(name)).name if os.path.isdir(name) else name
    return evolve(Forecaster(old, outline, texts, seed, show_progress).report(label, sizes), terms=ranked)
