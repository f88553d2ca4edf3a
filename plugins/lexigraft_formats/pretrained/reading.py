"""From a folder to the tokenizer that transformers makes of it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, TypeAlias

import attrs

from lexigraft import AddedToken, FileError, InvalidValueError, MissingFileError, Registry, Tokenizer
from lexigraft.plugin import listed, warn
from lexigraft_formats.pretrained.class_pipeline import ClassPipeline, writes_spaces_otherwise
from lexigraft_formats.pretrained.classes import GENERIC
from lexigraft_formats.pretrained.config import CLASS_KEY, ROLES, Config
from lexigraft_formats.pretrained.supplied import supplied_class

Pipeline: TypeAlias = Literal["file", "class"] | None


def read_folder(folder: Path, shown: str, registry: Registry, pipeline: Pipeline = None) -> Tokenizer:
    """Read a folder, whose name in messages is `shown`. `pipeline` says whose to take where file and class differ."""
    config = Config.read(folder)
    try:
        if tokenizer := _read_supplied(folder, config, registry, pipeline):
            return tokenizer
        if (folder / "tokenizer.json").is_file():
            tokenizer = _read_tokenizer_file(folder, shown, config, registry, pipeline)
        else:
            tokenizer = _read_vocabulary_file(folder, shown, config, registry, pipeline)
    except FileError:
        raise
    except InvalidValueError as error:
        raise FileError(f"{config.path}: {error}") from error
    if pipeline == "file" and not ClassPipeline.fitting(tokenizer, config):
        return tokenizer.replace(settings={key: value for key, value in tokenizer.settings.items() if key != CLASS_KEY})
    return tokenizer


def _read_supplied(folder: Path, config: Config, registry: Registry, pipeline: Pipeline) -> Tokenizer | None:
    """Let a plugin read the files of a class that cuts text in Python. Such a class disregards tokenizer.json."""
    name, has_file = config.tokenizer_class.name, (folder / "tokenizer.json").is_file()
    if (folder / "source.spm").is_file() and not has_file:
        name = "MarianTokenizer"
    if (has_file and pipeline == "file") or (supplied := supplied_class(name, config, registry)) is None:
        return None
    try:
        tokenizer = _configured(supplied.read(folder, registry), config, has_tokenizer_file=False)
    except (MissingFileError, FileNotFoundError):
        if has_file:
            return None
        raise
    own_code = {key: value for key, value in config.values.items() if key == "auto_map"}
    return tokenizer.replace(settings={**tokenizer.settings, **own_code, CLASS_KEY: name})


def _read_tokenizer_file(folder: Path, shown: str, config: Config, registry: Registry, pipeline: Pipeline) -> Tokenizer:
    tokenizer = Tokenizer.from_file(folder / "tokenizer.json", registry=registry)
    if config.tokenizer_class.name == "LlamaTokenizer" and tokenizer.respelling is not None:
        config = attrs.evolve(config, tokenizer_class=GENERIC)  # many folders name it wrongly, as AutoTokenizer knows
    tokenizer = _configured(tokenizer, config, has_tokenizer_file=True)
    has_own_class = "auto_map" in config.values and not config.tokenizer_class.known
    if pipeline == "file" or not (config.tokenizer_class.is_specific or has_own_class):
        return tokenizer
    theirs = ClassPipeline.of(tokenizer, config)
    tokenizer = theirs.with_special_tokens(tokenizer)
    if theirs.differences(tokenizer) and (
        pipeline == "class" or ClassPipeline.fitting(tokenizer, config) or writes_spaces_otherwise(tokenizer, theirs)
    ):
        tokenizer = theirs.with_stages(tokenizer)
    _warn_of_differences(shown, differences := theirs.differences(tokenizer), config, "tokenizer.json")
    return tokenizer if differences else _with_class_scores(tokenizer, config)


def _read_vocabulary_file(
    folder: Path, shown: str, config: Config, registry: Registry, pipeline: Pipeline
) -> Tokenizer:
    from lexigraft_formats.pretrained.vocabulary_files import read_vocabulary, with_class_templates, with_listed_tokens

    config = with_listed_tokens(folder, config)
    tokenizer, differences = read_vocabulary(folder, shown, config, registry, pipeline)
    if pipeline != "file":
        _warn_of_differences(shown, differences, config, "the SentencePiece model")
    tokenizer = _configured(tokenizer, config, has_tokenizer_file=False)
    follows_class = pipeline != "file" and not differences
    tokenizer = with_class_templates(tokenizer, config, follows_class=follows_class)
    return _with_class_scores(tokenizer, config) if follows_class else tokenizer


def _with_class_scores(tokenizer: Tokenizer, config: Config) -> Tokenizer:
    """A class that builds its own model reads the scores in Python, to the last bit, which settles ties."""
    exact = getattr(tokenizer.model, "with_exact_scores", None) if config.tokenizer_class.model else None
    if not exact or (model := exact()) is tokenizer.model:
        return tokenizer
    return tokenizer.with_model(model, keep_ids=True)


def _warn_of_differences(shown: str, differences: list[str], config: Config, file: str) -> None:
    if differences:
        warn(
            f"{shown}: ids may differ from AutoTokenizer's, since the class {config.tokenizer_class.name} does not "
            f"follow {file}: it {'; it '.join(differences)}. The file is followed here. To choose, load or convert the "
            'tokenizer with the option pipeline set to "file" or to "class"'
        )


def _configured(tokenizer: Tokenizer, config: Config, has_tokenizer_file: bool) -> Tokenizer:
    """Apply the config's tokens, roles and settings."""
    numbered = config.numbered_tokens(tokenizer.added_tokens if has_tokenizer_file else ())
    tokenizer = _with_numbered(tokenizer, numbered, config.path)
    known, declared = config.tokenizer_class, config.roles()
    defaults = {
        role: AddedToken(token, special=True, **{"normalized": False} | dict.fromkeys(known.flags.get(role, ()), True))
        for role, token in known.roles.items()
    }
    roles: dict[str, AddedToken | None] = {}
    for role in ROLES:  # transformers adds the missing ones in this order
        token = declared.get(role, defaults.get(role))
        if token and role in defaults and isinstance(config.values.get(f"{role}_token"), str):
            token = attrs.evolve(defaults[role], content=token.content)  # the class says how a bare name is matched
        if role in declared or role in defaults:
            roles[role] = token

    # A token that the config only names is added, unless another file has already said how it is matched.
    settled = tokenizer.added_tokens if has_tokenizer_file else numbered
    seen = {token.content for token in settled.values()}
    special = (*roles.values(), *config.other_special_tokens(), *config.class_tokens())
    named = {token.content: token for token in special if token}
    if missing := [token for content, token in named.items() if content not in seen]:
        tokenizer = tokenizer.with_tokens(missing)
    # Clearing the roles first tells `with_roles` that none of them is being changed behind the post-processor's back.
    tokenizer = tokenizer.replace(roles={**tokenizer.declared_roles, **dict.fromkeys(roles)})
    tokenizer = tokenizer.with_roles(**{role: token.content if token else None for role, token in roles.items()})
    return tokenizer.replace(settings={**tokenizer.settings, **config.settings()})


def _with_numbered(tokenizer: Tokenizer, numbered: Mapping[int, AddedToken], path: Path) -> Tokenizer:
    present = {token.content: attrs.evolve(token, id=None) for token in tokenizer.added_tokens.values()}
    changed = {at: numbered[at] for at in sorted(numbered) if present.get(numbered[at].content) != numbered[at]}
    new = [at for at, token in changed.items() if tokenizer.token_to_id(token.content) is None]
    if new != list(range(tokenizer.id_limit, tokenizer.id_limit + len(new))):
        changed |= {at: attrs.evolve(changed[at], id=at) for at in new if tokenizer.id_to_token(at) is None}
    if changed:
        tokenizer = tokenizer.with_tokens(list(changed.values()))
    if moved := [token.content for at, token in numbered.items() if tokenizer.token_to_id(token.content) != at]:
        warn(f"{path}: the ids that it gives to {listed(moved)} disagree with the vocabulary, which takes precedence")
    return tokenizer
