"""From a folder to the tokenizer that transformers makes of it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from lexigraft import AddedToken, FileError, InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import listed, warn
from lexigraft_formats.documents import described
from lexigraft_formats.pretrained.config import Config

BERT_OPTIONS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


def read_folder(folder: Path, shown: str, registry: Registry) -> Tokenizer:
    """`shown` is the folder's name in messages."""
    config = Config.read(folder)
    try:
        if (folder / "tokenizer.json").is_file():
            tokenizer = _with_options(Tokenizer.from_file(folder / "tokenizer.json", registry=registry), config)
            return _configured(tokenizer, config, has_tokenizer_file=True)
        from lexigraft_formats.pretrained.vocabulary_files import read_vocabulary, with_class_templates

        tokenizer = _configured(read_vocabulary(folder, shown, config, registry), config, has_tokenizer_file=False)
        return with_class_templates(tokenizer, config)
    except FileError:
        raise
    except InvalidValueError as error:
        raise FileError(f"{config.path}: {error}") from error


def _with_options(tokenizer: Tokenizer, config: Config) -> Tokenizer:
    """The classes of BERT and GPT-2 let some keys of the config overrule tokenizer.json."""
    known = config.tokenizer_class
    if known.name.endswith("BertTokenizer") and known.roles:
        return _with_changed(tokenizer, "normalizer", "BertNormalizer", BERT_OPTIONS, config)
    if known.pattern == "gpt2":
        return _with_changed(tokenizer, "pre_tokenizer", "ByteLevel", {"add_prefix_space": "add_prefix_space"}, config)
    return tokenizer


def _with_changed(tokenizer: Tokenizer, kind: str, name: str, options: Mapping[str, str], config: Config) -> Tokenizer:
    now = described(tokenizer, kind)
    if now is None or now["type"] != name:
        return tokenizer
    wanted = {option: config.get(key, bool, now[option]) for key, option in options.items()}
    if wanted.items() <= now.items():
        return tokenizer
    changed: dict[str, Any] = {kind: attrs.evolve(getattr(tokenizer, kind), **wanted)}
    return tokenizer.replace(**changed)


def _configured(tokenizer: Tokenizer, config: Config, has_tokenizer_file: bool) -> Tokenizer:
    """With the config's tokens, roles and settings."""
    numbered = config.numbered_tokens(tokenizer.added_tokens if has_tokenizer_file else ())
    tokenizer = _with_numbered(tokenizer, numbered, config.path)
    defaults = config.tokenizer_class.roles.items()
    roles: dict[str, AddedToken | None] = {
        role: AddedToken(token, special=True, normalized=False)
        for role, token in defaults
        if tokenizer.token_to_id(token) is not None
    }
    roles |= config.roles()

    # A token that the config only names is added, unless another file has already said how it is matched.
    settled = tokenizer.added_tokens if has_tokenizer_file else numbered
    seen = {token.content for token in settled.values()}
    named = {token.content: token for token in (*roles.values(), *config.other_special_tokens()) if token}
    if missing := [token for content, token in named.items() if content not in seen]:
        tokenizer = tokenizer.with_tokens(missing)
    tokenizer = tokenizer.with_roles(**{role: token.content if token else None for role, token in roles.items()})
    return tokenizer.replace(settings=config.settings())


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
