"""The tokens of a saved model whose rows were never trained."""

from os import PathLike

from lexigraft import Registry, default_registry
from lexigraft.plugin import checked
from lexigraft_formats import model_folder
from lexigraft_transformers.correspondence import Vocabulary
from lexigraft_transformers.grafting.loaders import read_as_class
from lexigraft_transformers.grafting.stored import StoredWeights
from lexigraft_transformers.grafting.untrained_rows import embedding_tables, find_untrained


@checked
def untrained_tokens(
    model_name: str | PathLike[str],
    *,
    revision: str | None = None,
    subfolder: str | None = None,
    registry: Registry | None = None,
) -> list[str]:
    """List the tokens whose rows in a model were hardly or never trained. The surest come first.

    It reads only the embeddings, and needs no torch. Tokens are written as in the vocabulary, such as "Ġthe".

    Args:
        model_name: A folder or a hub id, with safetensors weights.
        revision: The branch, tag or commit of a model on the hub.
        subfolder: Where the model is within its folder or hub id.
    """
    folder = model_folder(model_name, revision=revision, subfolder=subfolder)
    stored = StoredWeights(folder.path, folder)
    vocabulary = Vocabulary(read_as_class(stored.root, registry or default_registry())[0])
    found = find_untrained(vocabulary, embedding_tables(stored.tables(vocabulary), stored.shapes), stored.rows)
    ranked = sorted((distance, at) for side in found.values() for at, distance in side.distances.items())
    return list(dict.fromkeys(vocabulary.tokens[at] for _, at in ranked if at in vocabulary.tokens))
