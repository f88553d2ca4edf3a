"""The tokenizer as users see it, and loading and exporting it in any format that a plugin offers."""

import enum
import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any, Final, Literal, Protocol, Self, runtime_checkable

import attrs
from attrs import fields

from lexigraft.base.arguments import checked, known_keywords
from lexigraft.base.errors import (
    FileError,
    InvalidTypeError,
    InvalidValueError,
    PluginError,
    check_count,
    near_matches,
    quoted,
    warn,
)
from lexigraft.base.files import StrPath, read_utf8, write_atomically
from lexigraft.base.lazy import cached
from lexigraft.engine import vocabulary_changes
from lexigraft.engine.components import Components
from lexigraft.engine.cutting.cutter import check_text, cut
from lexigraft.engine.decoding.stream import DecodeStream
from lexigraft.engine.encoding.batch import Batch, encode_text, listed_inputs
from lexigraft.engine.encoding.encoding import Encoding
from lexigraft.engine.encoding.native_engine import NativeEngine, with_native_twin
from lexigraft.engine.encoding.padding import Padding
from lexigraft.engine.encoding.request import Request, Text
from lexigraft.engine.encoding.truncation import Truncation
from lexigraft.engine.explanation import Explanation, explain
from lexigraft.engine.loading import load_tokenizer
from lexigraft.engine.saving import dump_tokenizer
from lexigraft.protocols.added_token import AddedToken
from lexigraft.protocols.stages import (
    AddedVocabulary,
    Composite,
    Decoder,
    Model,
    Normalizer,
    Place,
    PostProcessor,
    PreTokenizer,
    Slot,
    Span,
    flatten,
    layout_of,
)
from lexigraft.registry.catalog import Registry, default_registry
from lexigraft.registry.fields import key_of


class _Default(enum.Enum):
    SAVED = enum.auto()

    def __repr__(self) -> str:
        return "<the tokenizer's own>"


_SAVED: Any = _Default.SAVED
"""The default of an argument for which None has a meaning of its own. Users never pass it, so no type shows it."""
DEFAULT_FORMAT: Final = "tokenizer.json"
FOLDER_FORMAT: Final = "folder"


class Tokenizer(Components):
    """A model and the stages around it. It is immutable, thread-safe and picklable; each change returns a new one.

    >>> import lexigraft
    >>> tok = lexigraft.retrain(Tokenizer.preset("gpt2"), ["sun set"])
    >>> tok.with_tokens(["<end>"]).encode("sun set<end>").tokens
    ['sun', 'Ġset', '<end>']
    """

    # Loading and saving

    @classmethod
    @checked
    def from_file(cls, path: StrPath, *, registry: Registry | None = None) -> "Tokenizer":
        """Read a tokenizer.json."""
        return load_tokenizer(cls, read_utf8(path), str(path), registry or default_registry())

    @classmethod
    def from_str(cls, json: str | bytes, *, registry: Registry | None = None) -> "Tokenizer":
        """Read the text of a tokenizer.json."""
        if not isinstance(json, bytes):
            check_text(json)
            json = json.encode()
        return load_tokenizer(cls, json, "<string>", registry or default_registry())

    @classmethod
    @checked
    def from_pretrained(
        cls,
        name: StrPath,
        *,
        subfolder: str | None = None,
        revision: str | None = None,
        token: str | bool | None = None,
        cache_dir: StrPath | None = None,
        local_files_only: bool = False,
        force_download: bool = False,
        pipeline: Literal["file", "class"] | None = None,
        registry: Registry | None = None,
    ) -> "Tokenizer":
        """Read a pretrained model's folder or a hub id, with its roles and settings.

        Args:
            subfolder: Where the tokenizer is within the folder.
            revision: A branch, a tag or a commit on the hub.
            token: For the hub. By default, the one that the user has logged in with.
            cache_dir: Where downloads are kept.
            local_files_only: Download nothing.
            force_download: Download the files even if they are in the cache.
            pipeline: Whose pipeline to take, where the folder's tokenizer class would replace the file's.
        """
        registry = registry or default_registry()
        options = {"subfolder": subfolder, "revision": revision, "token": token, "cache_dir": cache_dir}
        options |= {"local_files_only": local_files_only or None, "force_download": force_download or None}
        given = {key: value for key, value in (options | {"pipeline": pipeline}).items() if value is not None}
        return _build(_folder_format(registry), registry, given).read(_checked(name), registry)

    @classmethod
    @checked
    def preset(cls, name: str, *, registry: Registry | None = None) -> "Tokenizer":
        """An untrained tokenizer in a known style: "gpt2", "llama3", "bert", "sentencepiece", or a plugin's."""
        registry = registry or default_registry()
        tokenizer: Tokenizer = registry.get("preset", name)(registry)
        return tokenizer

    def to_str(self) -> str:
        """The text of a tokenizer.json. The same tokenizer always gives the same text."""
        return dump_tokenizer(self, warn_if_foreign=False).decode()

    @checked
    def save(self, path: StrPath) -> None:
        """Write a tokenizer.json, atomically. It warns if a component is not one that other libraries know."""
        document = dump_tokenizer(self, warn_if_foreign=True)
        if not _saved_by_its_folder(self, os.fspath(path), document):
            write_atomically(path, document)

    @checked
    def save_pretrained(self, folder: StrPath) -> None:
        """Write a folder that `AutoTokenizer.from_pretrained` loads with the same ids and roles."""
        export(self, folder, format=_folder_format(self.registry))

    # Encoding and decoding

    @with_native_twin
    def encode(
        self,
        text: Text,
        pair: Text | None = None,
        add_special_tokens: bool = True,
        split_special_tokens: bool | None = None,
        is_pretokenized: bool = False,
        truncation: Truncation | Literal[False] | None = _SAVED,
        padding: Padding | bool | None = _SAVED,
        seed: int | None = None,
    ) -> Encoding:
        """Encode a text, or a pair of them.

        `add_special_tokens` lets the post-processor add its tokens. With `split_special_tokens`, special tokens in the
        text are plain text; by default that setting of the tokenizer's folder decides. With `is_pretokenized`, each
        text is a list of words. `truncation` and `padding` override the tokenizer's own, and None turns them off.
        `seed` makes dropout and sampling repeatable.
        """
        request = self._request(add_special_tokens, split_special_tokens, is_pretokenized, truncation, padding, seed)
        return encode_text(request, text, pair)

    def encode_batch(
        self,
        texts: Iterable[Text | tuple[Text, Text]],
        pair: Iterable[Text] | None = None,
        add_special_tokens: bool = True,
        split_special_tokens: bool | None = None,
        is_pretokenized: bool = False,
        truncation: Truncation | Literal[False] | None = _SAVED,
        padding: Padding | bool | None = _SAVED,
        seed: int | None = None,
    ) -> Batch:
        """Encode many texts on all cores, with the options of `encode`. Pairs are tuples, or a second list `pair`."""
        request = self._request(add_special_tokens, split_special_tokens, is_pretokenized, truncation, padding, seed)
        return Batch(request, listed_inputs(texts, pair))

    @cached
    def _text_encoder(self) -> object:
        """The native twin of `encode` for this tokenizer, or None."""
        if not isinstance(self._engine, NativeEngine):
            return None
        from lexigraft._native import TextEncoder

        return TextEncoder(Encoding, encode_text)

    def _request(
        self,
        add_special: bool,
        split_special: bool | None,
        is_pretokenized: bool,
        truncation: Any,
        padding: Any,
        seed: int | None,
    ) -> Request:
        truncation = self.truncation if truncation is _SAVED else None if truncation is False else truncation
        padding = self.padding if padding is _SAVED else None if padding is False else padding
        if padding is True:
            padding = self.padding or Padding()
        if not isinstance(truncation, Truncation | None):
            raise InvalidTypeError(f"truncation must be a Truncation(max_length=...) or None, not {truncation!r}")
        if not isinstance(padding, Padding | None):
            raise InvalidTypeError(f"padding must be a Padding(...), True or None, not {padding!r}")
        if seed is None:
            seed = int.from_bytes(os.urandom(8)) if self._words.samples else 0
        check_count("seed", seed)
        return Request(
            self._engine,
            self._words,
            flatten(self.post_processor),
            bool(add_special),
            self._settings.get("split_special_tokens") is True if split_special is None else bool(split_special),
            bool(is_pretokenized),
            truncation,
            padding and self._completed(padding),
            operator.index(seed) % 2**64,
        )

    def pre_tokenize(self, text: str) -> list[tuple[str, Span]]:
        """The words that the model is given and the added tokens between them, each with its place in the text."""
        check_text(text)
        return [(piece.text, piece.source(0, len(piece.text))) for piece in cut(self._steps, text, offsets=True)]

    def decode(self, ids: Iterable[int], skip_special_tokens: bool = True, *, skip_unknown_ids: bool = False) -> str:
        """The text of some ids. An id that no token has is an error, unless `skip_unknown_ids`."""
        return self._decoding.decode(ids, skip_special_tokens, skip_unknown_ids)

    def decode_batch(
        self, rows: Iterable[Iterable[int]], skip_special_tokens: bool = True, *, skip_unknown_ids: bool = False
    ) -> list[str]:
        """The text of each row of ids, with the options of `decode`."""
        return self._decoding.decode_batch(rows, skip_special_tokens, skip_unknown_ids)

    def decode_stream(self, skip_special_tokens: bool = True, *, skip_unknown_ids: bool = False) -> DecodeStream:
        """A decoder that takes one id at a time. Its pieces, and `flush()`, join to what `decode` gives."""
        return self._decoding.stream(skip_special_tokens, skip_unknown_ids)

    # The vocabulary

    def token_to_id(self, token: str) -> int | None:
        """The id of a token, spelled as in the vocabulary, or None if there is no such token."""
        if not isinstance(token, str):
            raise InvalidTypeError(f"token_to_id: token must be a str, not {token!r:.60}")
        entry = self._entry(token)
        return entry and entry[1]

    def id_to_token(self, id: int) -> str | None:
        """The token with an id, spelled as in the vocabulary, or None if no token has that id."""
        if not hasattr(id, "__index__"):
            raise InvalidTypeError(f"id_to_token: id must be a whole number, not {id!r:.60}")
        return self._name(operator.index(id))

    def get_vocab(self) -> dict[str, int]:
        """Every token with its id, added tokens included, in a new dict."""
        return {**self._vocab.as_dict(), **self.added_vocabulary.ids}

    def get_vocab_size(self) -> int:
        """The number of tokens, added ones included. If ids have gaps, `id_limit` is larger."""
        added = self.added_vocabulary.ids
        return self._vocab.row_count + len(added) - len(self._vocab.among(added))

    @property
    def is_trained(self) -> bool:
        """Whether the model has tokens of its own, beside the unknown token that an untrained one may hold."""
        return self.get_vocab_size() > len(self.added_vocabulary.ids) + 1

    # Changes

    def with_tokens(self, tokens: Iterable[str | AddedToken], place: Place = "end") -> Self:
        """Add tokens. One that is already known keeps its id. Only `place="front"` moves ids."""
        return vocabulary_changes.with_tokens(self, tokens, place)

    @checked
    def with_model(self, model: Model, *, keep_ids: bool = False) -> Self:
        """Swap the model. Front tokens stay first, end tokens follow the new model, and pinned ones keep their ids.

        With `keep_ids`, nothing is renumbered. That is for a changed copy of `self.model`, whose ids are final.
        """
        return (vocabulary_changes.with_ids_kept if keep_ids else vocabulary_changes.with_model)(self, model)

    def relabel(self, names: Mapping[str, str | None]) -> Self:
        """For operations: give tokens new names at the same ids, or with None take added tokens away.

        Roles, the post-processor and the padding follow a new name, and a renamed entry of the model becomes a special
        added token. The settings stay, and so does a model that stores a token which is taken away. `lexigraft.rename`
        and `lexigraft.remove` also check that the change is safe, and rewrite the chat template.
        """
        return vocabulary_changes.relabel(self, names)

    @known_keywords
    def with_roles(
        self,
        *,
        unk: str | None = _SAVED,
        bos: str | None = _SAVED,
        eos: str | None = _SAVED,
        pad: str | None = _SAVED,
        cls: str | None = _SAVED,
        sep: str | None = _SAVED,
        mask: str | None = _SAVED,
    ) -> Self:
        """Declare the token for some roles. Each of them becomes special, and None means that the role has no token."""
        roles = {"unk": unk, "bos": bos, "eos": eos, "pad": pad, "cls": cls, "sep": sep, "mask": mask}
        return vocabulary_changes.with_roles(self, {role: name for role, name in roles.items() if name is not _SAVED})

    @known_keywords
    def replace(
        self,
        *,
        model: Model = _SAVED,
        normalizer: Normalizer | Composite | None = _SAVED,
        pre_tokenizer: PreTokenizer | Composite | None = _SAVED,
        post_processor: PostProcessor | Composite | None = _SAVED,
        decoder: Decoder | Composite | None = _SAVED,
        added_vocabulary: AddedVocabulary = _SAVED,
        roles: Mapping[str, str | None] = _SAVED,
        truncation: Truncation | None = _SAVED,
        padding: Padding | None = _SAVED,
        settings: Mapping[str, Any] = _SAVED,
        former_names: Mapping[str, tuple[str, ...]] = _SAVED,
        registry: Registry = _SAVED,
    ) -> Self:
        """Swap any arguments of the constructor, as in `replace(normalizer=None)`."""
        given = dict(locals())
        names = {key_of(attribute): attribute.name for attribute in fields(Components)}
        changes = {name: given[name] for name in names if given[name] is not _SAVED and name != "model"}
        built = type(self)(**{alias: getattr(self, name) for alias, name in names.items()} | changes)
        kept = () if "added_vocabulary" in changes else ("post_processor", "padding")
        new = built._evolve(**{name: getattr(self, name) for name in kept if name not in changes})
        if self.respelling is None:
            vocabulary_changes.check_spelling(new, new.added_vocabulary.ids)
        return new if model is _SAVED else new.with_model(model)

    # Looking inside

    def layout(self, sequences: int = 1, add_special_tokens: bool = True) -> list[Slot]:
        """The places that the post-processor gives to one text or to two, and to its own tokens."""
        return layout_of(flatten(self.post_processor), sequences, add_special_tokens)

    def explain(self) -> Explanation:
        """Which stage runs natively and which in Python."""
        return explain(self)

    def __eq__(self, other: object) -> bool:
        compared = ("normalizer", "pre_tokenizer", "post_processor", "decoder", "truncation", "padding")
        return isinstance(other, Tokenizer) and all(
            getattr(self, name) == getattr(other, name)
            for name in (*compared, "added_tokens", "roles", "settings", "model")
        )

    def __hash__(self) -> int:
        return hash(self.id_limit)

    def __repr__(self) -> str:
        stages = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
        names = "".join(f", {stage}={type(part).__name__}" for stage in stages if (part := getattr(self, stage)))
        size = f"{self.get_vocab_size()} tokens, {len(self.added_vocabulary.ids)} of them added"
        return f"Tokenizer({type(self._model).__name__}, {size}{names})"


@runtime_checkable
class Format(Protocol):
    """A way to keep a tokenizer on disk. Its options are its attrs fields.

    One whose class sets `last_resort = True` gets only the paths that no other format recognizes.
    """

    @staticmethod
    def recognizes(path: str) -> bool:
        """Whether a path, which may not exist yet, is one of this format's."""

    def read(self, source: StrPath, registry: Registry) -> Tokenizer: ...

    def write(self, tokenizer: Tokenizer, target: StrPath) -> None:
        """Save so that the format's own library gives the same ids, or refuse and name what it cannot hold."""


@attrs.frozen
class TokenizerJson:
    """The default format. It claims no path, and gets those that no other format claims."""

    @staticmethod
    def recognizes(path: str) -> bool:
        return False

    def read(self, source: StrPath, registry: Registry) -> Tokenizer:
        return Tokenizer.from_file(source, registry=registry)

    def write(self, tokenizer: Tokenizer, target: StrPath) -> None:
        tokenizer.save(target)


@checked
def load(
    source: StrPath, *, format: str | None = None, registry: Registry | None = None, **options: object
) -> Tokenizer:
    """Read a tokenizer from a file, a folder or a hub id.

    Without `format`, the path decides. `options` are those of the format, such as `pattern` for a tiktoken file.
    """
    registry = registry or default_registry()
    path = _checked(source)
    is_json = path.lower().endswith(".json")
    if format is None and is_json and not options:
        # Nearly always a tokenizer.json, so the other formats are imported only if it is not.
        try:
            return TokenizerJson().read(path, registry)
        except FileError:
            if (format := _recognize(path, registry)) is None:
                raise
    # What is not on disk may be on the hub.
    fallback = DEFAULT_FORMAT if is_json or os.path.lexists(path) else _folder_format(registry)
    return _build(format or _recognize(path, registry) or fallback, registry, options).read(path, registry)


@checked
def export(tokenizer: Tokenizer, target: StrPath, *, format: str | None = None, **options: object) -> None:
    """Save a tokenizer in the format that is named, or else in the one that the path suggests.

    An existing folder, or a path that ends with a slash, gets a pretrained model's folder.
    """
    path = _checked(target)
    fallback = _folder_format(tokenizer.registry) if path.endswith("/") else DEFAULT_FORMAT
    name = format or _recognize(path, tokenizer.registry) or fallback
    writer = _build(name, tokenizer.registry, options)
    if not (isinstance(writer, TokenizerJson) or os.path.isdir(path)):
        _saved_by_its_folder(tokenizer, path, None)
    writer.write(tokenizer, path)


def _saved_by_its_folder(tokenizer: Tokenizer, path: str, document: bytes | None) -> bool:
    """The file may be part of a pretrained model's folder, whose format then refuses it or keeps the folder whole."""
    if FOLDER_FORMAT not in tokenizer.registry.names("format"):
        return False
    write = getattr(tokenizer.registry.get("format", FOLDER_FORMAT), "write_member", None)
    return bool(write and write(tokenizer, path, document))


def _checked(path: object) -> str:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not text or "\0" in text:
        raise InvalidTypeError(f"expected the path of a tokenizer, not {path!r}")
    return text


def _recognize(path: str, registry: Registry) -> str | None:
    claims = []
    for name in registry.names("format"):
        try:
            if registry.get("format", name).recognizes(path):
                claims.append(name)
        except PluginError as error:
            warn(str(error))
    claims = [name for name in claims if name != FOLDER_FORMAT] or claims  # which is a second name, as a rule
    claims = [name for name in claims if not getattr(registry.get("format", name), "last_resort", False)] or claims
    if len(claims) > 1:
        raise InvalidValueError(f"{path}: it could be in the format {' or '.join(map(quoted, claims))}; name one")
    return claims[0] if claims else None


def _build(name: str, registry: Registry, options: Mapping[str, object]) -> Format:
    cls = registry.get("format", name)
    known = [field.alias for field in attrs.fields(cls) if field.init] if attrs.has(cls) else []
    for key in options:
        if key not in known:
            raise InvalidValueError(f"the format {name} has no option {quoted(key)}; {near_matches(key, known)}")
    built: Format = cls(**options)
    return built


def _folder_format(registry: Registry) -> str:
    if FOLDER_FORMAT not in registry.names("format"):
        raise InvalidValueError("no plugin of this registry reads or writes the folders of pretrained models")
    return FOLDER_FORMAT
