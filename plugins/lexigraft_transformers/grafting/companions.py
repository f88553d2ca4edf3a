"""The JSON files that name a model's tokens or count them: those of processors and of sentence-transformers."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Final

from lexigraft import FileError, InvalidValueError, Tokenizer
from lexigraft_transformers.grafting import configs, folders
from lexigraft_transformers.grafting.configs import Json
from lexigraft_transformers.grafting.inheritance import markers, strings_in, with_new_names
from lexigraft_transformers.grafting.plan import GraftPlan

_NAMES: Final = ("*processor_config.json", "chat_template.json", "*sentence*.json")
_NOT_NEEDED: Final = ("suppress_tokens", "begin_suppress_tokens", "bad_words_ids", "sequence_bias")
_NOT_TEXT: Final = ("id2label", "label2id", "architectures", "auto_map")


def companions(folder: Path, root: Path) -> dict[Path, Json]:
    """The documents of a model's `folder`, by their paths. `root` is the folder with the weights."""
    paths = [path for place in {folder, root} for path in place.iterdir()]
    paths = [path for path in paths if any(fnmatch(path.name, name) for name in _NAMES)]
    modules = [folder / module / "config.json" for module in folders.module_folders(folder)]
    paths += [path for path in modules if path.parent.parent == folder and path.parent != root]
    documents = {}
    for path in sorted(filter(Path.is_file, paths)):
        with suppress(FileError):  # no loader can read it either, so it is copied as it is
            documents[path] = folders.read_json(path)
    return documents


def named_tokens(old: Tokenizer, documents: list[Json]) -> set[str]:
    """The added tokens that some configs name, by their id or by their text."""
    ids: set[int] = set()
    for _, section in (part for document in documents for part in configs.sections(document)):
        for key, value in section.items():
            if value is not None and configs.names_tokens(key) and key not in _NOT_NEEDED:
                configs.with_moved_ids(key, value, lambda at: ids.add(at))
    texts = {text for document in documents for text in strings_in(_text_of(document))}
    found = {name for each in documents if "chat_template" in each for name in markers(old.replace(settings=each))}
    named = (token.content for at, token in old.added_tokens.items() if at in ids or token.content in texts)
    return found.union(named)


def renamed(document: Json, plan: GraftPlan) -> Json:
    """A copy of a document, with the new names of the tokens that it spells out, as in `image_token`."""
    followed = with_new_names(_text_of(document), plan.old, plan.tokens.renamed)
    return copy.deepcopy(document | dict(followed))


def followed(path: Path, document: Json, plan: GraftPlan) -> Json:
    """A companion as it must be after a graft."""
    try:
        result = renamed(document, plan)
    except InvalidValueError as error:
        raise InvalidValueError(f"{path.name}: {error}") from None
    for at, section in configs.sections(document):
        changes = plan.moved_ids(section)
        if path.name == "config.json":  # a sparse encoder's vectors have a dimension for each token
            changes |= dict(_dimensions(section, plan))
        for key, value in changes.items():
            configs.set_value(result, (*at, key), value)
    return result


def _dimensions(section: Mapping[str, Any], plan: GraftPlan) -> Iterator[tuple[str, int]]:
    for key, value in section.items():
        if key.endswith("dimension") and type(value) is int and value in plan.sizes.values():
            yield key, plan.new_size(value)


def _text_of(document: Json) -> Json:
    return {key: value for key, value in document.items() if key not in _NOT_TEXT}
