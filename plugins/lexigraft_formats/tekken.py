"""Mistral's tekken.json: a block of special tokens, and after it ranks as tiktoken has them."""

import os
from os import PathLike
from typing import Annotated, Any, Final

import attrs
import msgspec

from lexigraft import FileError, Registry, Tokenizer
from lexigraft.plugin import decode_json, limits, listed, open_atomically, quoted, read_text, warn
from lexigraft_formats import options
from lexigraft_formats.byte_level import Alphabet, pattern_of, pipeline
from lexigraft_formats.documents import Json, assemble, steps_of
from lexigraft_formats.exporting import Export
from lexigraft_formats.merges import merges_of_ranking
from lexigraft_formats.templates import framed
from lexigraft_formats.tiktoken import rankable_model, ranking_losses

_NAME: Final = "tekken"
_ROLES: Final = {"unk": "<unk>", "bos": "<s>", "eos": "</s>", "pad": "<pad>"}
# A file up to version 7 may list no special tokens, and then has these.
_EARLY_VERSIONS: Final = ("v1", "v2", "v3", "v7")
_EARLY_SPECIAL_TOKENS: Final = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]"),
    *("[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]"),
    *("[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
)
_Count = Annotated[int, msgspec.Meta(ge=0, le=limits.MAX_ID)]


class _Config(msgspec.Struct):
    pattern: str
    default_vocab_size: _Count
    default_num_special_tokens: _Count
    version: str


class _Token(msgspec.Struct):
    rank: int
    token_bytes: Annotated[bytes, msgspec.Meta(min_length=1, max_length=limits.MAX_TOKEN_BYTES)]
    token_str: str | None = None


class _SpecialToken(msgspec.Struct):
    rank: int
    token_str: Annotated[str, msgspec.Meta(min_length=1)]
    is_control: bool = True


class _File(msgspec.Struct):
    config: _Config
    vocab: list[_Token]
    special_tokens: list[_SpecialToken] | None = None


class _Rest(msgspec.Struct):
    """What a file says beside its vocabulary. A tokenizer keeps it in its settings, under "tekken"."""

    version: str = ""
    sections: dict[str, Any] = {}
    """Those for images, sound and the like."""
    not_control: list[str] = []


@attrs.frozen(kw_only=True)
class Tekken:
    """The tokenizer of Mistral's models, as mistral-common reads it."""

    add_bos: bool = options.flag()
    """For reading: put `<s>` before each text."""
    version: str | None = options.text()
    """For writing: the version, such as "v3", by which mistral-common lays out a chat."""
    like: str | PathLike[str] | None = options.path()  # noqa: RUF009
    """For writing: a tekken.json whose version and settings for images and sound are kept."""
    lossy: bool = options.flag()

    @staticmethod
    def recognizes(path: str) -> bool:
        name = os.path.basename(path).lower()
        if os.path.isdir(path) or not name.endswith(".json"):
            return name.endswith(".tekken") and not os.path.isdir(path)
        # mistral-common takes any name with the word, but tekken-fr.json may well be meant as a tokenizer.json.
        return name.endswith("tekken.json") or _starts_as_tekken(path)

    def read(self, source: str | PathLike[str], registry: Registry) -> Tokenizer:
        file, rest = _read(source)
        first, alphabet = file.config.default_num_special_tokens, Alphabet(registry)
        count = file.config.default_vocab_size - first
        if not 256 <= count <= len(file.vocab):
            raise FileError(
                f"{source}: config.default_vocab_size leaves room for {count} ordinary tokens; "
                f"that must be from 256 to the {len(file.vocab)} that vocab has"
            )
        special, ranked = _special_tokens(file, source), file.vocab[:count]
        _check_ranks(ranked, "vocab", source)
        if (at := next((at for at in range(256) if ranked[at].token_bytes != bytes([at])), None)) is not None:
            raise FileError(f"{source}: vocab[{at}] must be the byte 0x{at:02X}")
        tokens = [alphabet.spell(token.token_bytes) for token in ranked]
        vocab: dict[str, int] = {}
        for at, token in enumerate((*special, *tokens)):
            if vocab.setdefault(token, at) != at:
                raise FileError(f"{source}: the token {quoted(token)} has the two ids {vocab[token]} and {at}")
        model = {"type": "BPE", "vocab": vocab, "merges": merges_of_ranking(tokens), "ignore_merges": True}
        stages = pipeline(file.config.pattern, source, drops=True)
        tokenizer = assemble(source, registry, {token: vocab[token] for token in special}, model=model, **stages)
        tokenizer = tokenizer.with_roles(**{role: token for role, token in _ROLES.items() if token in special})
        return framed(tokenizer.replace(settings={_NAME: msgspec.to_builtins(rest)}), source, self.add_bos, False)

    def write(self, tokenizer: Tokenizer, target: str | PathLike[str]) -> None:
        export = Export(tokenizer, target, _NAME)
        model, alphabet = rankable_model(export), Alphabet(tokenizer.registry)
        found, added = export.tokens_in_order(), tokenizer.added_tokens
        if not all(found):
            raise export.refusal("an id that has no token; prune without keep_ids")
        tokens, first = [token for token in found if token], next(at for at in range(len(found) + 1) if at not in added)
        if late := [token.content for at, token in added.items() if at > first]:
            advice = "rename a spare token such as <SPECIAL_20> in its place"
            raise export.refusal(f"an added token after the ordinary ones, as is {listed(late)}; {advice}")
        data = [alphabet.to_bytes(token) or b"" for token in tokens[first:]]
        if data[:256] != [bytes([byte]) for byte in range(256)] or not all(data):
            raise export.refusal("a vocabulary whose ordinary tokens do not start with the 256 bytes in order")
        if (pattern := pattern_of(steps_of(tokenizer, "pre_tokenizer"))) is None:
            raise export.refusal("a pre-tokenizer that is more than one pattern")
        if moved := [role for role in ("bos", "eos") if tokenizer.roles.get(role, _ROLES[role]) != _ROLES[role]]:
            raise export.refusal(f"another {moved[0]} token than {_ROLES[moved[0]]}, which is found by name")
        export.report_losses(ranking_losses(tokenizer, model, tokens[first:]), self.lossy)
        export.report_special_tokens([token.content for token in added.values() if token.special])

        rest = self._rest(tokenizer, target)
        sizes = {"num_vocab_tokens": len(data), "default_vocab_size": len(tokens), "default_num_special_tokens": first}
        document: Json = {
            "config": {"pattern": pattern, **sizes, "version": rest.version},
            "vocab": [_Token(at, token, _as_text(token)) for at, token in enumerate(data)],
            "special_tokens": [
                _SpecialToken(at, token, added[at].special and token not in rest.not_control)
                for at, token in enumerate(tokens[:first])
            ],
        }
        with open_atomically(target) as file:
            file.write(msgspec.json.encode(document | rest.sections) + b"\n")

    def _rest(self, tokenizer: Tokenizer, target: str | PathLike[str]) -> _Rest:
        """It comes from the option, or the tokenizer, or the file that is being replaced."""
        if self.like is not None or (_NAME not in tokenizer.settings and _starts_as_tekken(target)):
            rest = _read(self.like or target)[1]
        else:
            rest = decode_json(msgspec.json.encode(tokenizer.settings.get(_NAME, {})), _Rest, "settings", _NAME)
        if not (self.version or rest.version):
            warn(
                f"{target}: the tokenizer does not say by which version mistral-common is to lay out a chat, so v3 is "
                "written; set the option like to the model's tekken.json, or set the option version"
            )
        return msgspec.structs.replace(rest, version=self.version or rest.version or "v3")


def _starts_as_tekken(path: str | PathLike[str]) -> bool:
    """Whether the keys of a tekken.json stand near the start of a file. No tokenizer.json has them."""
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            start = file.read(2000).replace(b"\0", b"")
    except OSError:
        return False
    keys = (b'"default_vocab_size"', b'"token_bytes"', b'"is_control"')
    return b'"added_tokens"' not in start and any(key in start for key in keys)


def _read(source: str | PathLike[str]) -> tuple[_File, _Rest]:
    data = read_text(source).encode()
    file = decode_json(data, _File, os.fspath(source), "")
    raw = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    sections = {key: msgspec.json.decode(value) for key, value in raw.items() if key not in _File.__struct_fields__}
    not_control = [token.token_str for token in file.special_tokens or () if not token.is_control]
    return file, _Rest(file.config.version, sections, not_control)


def _special_tokens(file: _File, source: str | PathLike[str]) -> list[str]:
    """Those that the file leaves unnamed are called after their ids."""
    if file.special_tokens is None and file.config.version not in _EARLY_VERSIONS:
        raise FileError(f"{source}: it has no special_tokens, which version {quoted(file.config.version)} must list")
    _check_ranks(file.special_tokens or [], "special_tokens", source)
    named = _EARLY_SPECIAL_TOKENS if file.special_tokens is None else [one.token_str for one in file.special_tokens]
    if len(named) > (count := file.config.default_num_special_tokens):
        raise FileError(f"{source}: it has {len(named)} special tokens, and default_num_special_tokens is {count}")
    return [*named, *(f"<SPECIAL_{at}>" for at in range(len(named), count))]


def _check_ranks(tokens: list[_Token] | list[_SpecialToken], key: str, source: str | PathLike[str]) -> None:
    if (at := next((at for at in range(len(tokens)) if tokens[at].rank != at), None)) is not None:
        raise FileError(f"{source}: {key}[{at}] has the rank {tokens[at].rank}, which must be its place in the list")


def _as_text(token: bytes) -> str | None:
    try:
        return token.decode()
    except UnicodeDecodeError:
        return None
