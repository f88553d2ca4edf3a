"""A folder that stands in for the base model's tokenizer, from which llama.cpp's converter says what tokens mean.

The converter has code for each family of models that finds its stop tokens and the types of its markers: by their
names, by fixed ids, or by the size of the vocabulary, and in whichever file that family comes with. A changed
vocabulary misleads all of these. So that code is shown a folder with the base's size and every file that it may ask
for, in which each added token has the id and the name that it had in the base. All other tokens are fillers.
"""

import base64
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Final

import msgspec

from lexigraft import FileError, Tokenizer
from lexigraft.plugin import limits, read_text
from lexigraft_formats.documents import Json, described
from lexigraft_formats.gguf.metadata import PREFIX
from lexigraft_formats.pretrained.config import CONFIG_FILE, TEMPLATE_FILE, TEMPLATE_FOLDER
from lexigraft_formats.sentencepiece.schema import ModelProto, NormalizerSpec, PieceProto, PieceType, TrainerSpec

_ORIGIN_FILE: Final = "base_token_ids.json"
_SPARE_ROWS: Final = 37
"""Added to the size of a vocabulary whose base is not known, so that the converter takes it for no other model's."""
_Id = Annotated[int, msgspec.Meta(ge=0, le=limits.MAX_ID)]


class _Origin(msgspec.Struct):
    """What `graft` records of the base."""

    vocab_size: _Id
    kept: list[tuple[_Id, _Id, _Id]]
    """Runs of kept tokens: the first id now, the first id in the base, and their number."""
    renamed: dict[int, str]
    last_kept: str | None
    """The last token of the last run. If the folder has another there, its vocabulary has changed since."""


class StandIn:
    def __init__(self, model: Path, tokenizer: Tokenizer, metadata: Json) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._keys = {key.removeprefix(PREFIX): value for key, value in metadata.items()}
        names = ("config.json", "generation_config.json", CONFIG_FILE)
        self._configs = {name: _read(model / name) for name in names if (model / name).is_file()}
        self._added = tokenizer.added_tokens
        named = {*_ids_in(self._configs), *_ids_in(self._keys)}

        origin = _read_origin(model / _ORIGIN_FILE, tokenizer)
        self._knows_base = origin is not None
        if origin is None:  # a fixed id is then believed only if it leads to an added token
            self._size, self._renamed = tokenizer.id_limit + _SPARE_ROWS, {}
            self._base_ids = {at: at for at in (*self._added, *named) if 0 <= at < tokenizer.id_limit}
        else:
            self._size = origin.vocab_size
            self._renamed = {at: name for at, name in origin.renamed.items() if at in self._added}
            self._base_ids = {now + at: then + at for now, then, count in origin.kept for at in range(count)}
        self._base_ids = {now: then for now, then in self._base_ids.items() if then < self._size}
        # A new token that has a role takes the place of a filler. No family has a fixed id in the middle.
        taken = {self._base_ids.get(at) for at in (*self._added, *named)}
        free = (at % self._size for at in range(self._size // 2, self._size // 2 + self._size))
        places = (at for at in free if at not in taken)
        self._base_ids |= zip(sorted(at for at in named - self._base_ids.keys() if at >= 0), places, strict=False)
        self._shown = {at: self._base_ids[at] for at in self._added if at in self._base_ids}
        self._base_names = {self._added[at].content: name for at, name in self._renamed.items()}

    def write(self, folder: Path) -> Json:
        """Write the folder, and return what `run_converter.py` must know of it."""
        folder.mkdir()
        added = [self._entry(at) for at in sorted(self._shown, key=self._shown.__getitem__)]
        tokens = [f"filler {at}" for at in range(self._size)]
        for entry in added:
            tokens[entry["id"]] = entry["content"]
        unknown = self._base_ids.get(self._keys.get("unknown_token_id", -1), 0)
        documents = self._as_in_base(self._configs) | {"tokenizer.json": self._tokenizer_json(tokens, added, unknown)}
        if "added_tokens_decoder" in (config := documents.setdefault(CONFIG_FILE, {})):
            config["added_tokens_decoder"] = {
                entry["id"]: {key: entry[key] for key in entry if key != "id"} for entry in added
            }
        for name, document in documents.items():
            (folder / name).write_text(json.dumps(document), "ascii")
        if self._keys["model"] not in ("gpt2", "bert"):
            (folder / "tokenizer.model").write_bytes(self._sentencepiece_model(tokens, added, unknown))
        for name in (TEMPLATE_FILE, "chat_template.json", TEMPLATE_FOLDER):
            if (self._model / name).exists():
                (shutil.copytree if name == TEMPLATE_FOLDER else shutil.copyfile)(self._model / name, folder / name)
        # Where two ids share a place, the later is the new token with a role.
        our_ids = {then: now for now, then in self._base_ids.items()}
        return {
            "folder": str(folder.resolve()),
            "vocab_size": self._size,
            "our_ids": list(our_ids.items()),
            "added": [(then, tokens[then], now) for now, then in self._shown.items()],
            "roles": {} if self._knows_base else self._named_roles(),
            "renamed_stops": sorted(self._renamed.keys() & _ids_in(self._configs, "eos_token_id")),
        }

    def _entry(self, token_id: int) -> Json:
        token = self._added[token_id]
        flags = {flag: getattr(token, flag) for flag in ("single_word", "lstrip", "rstrip", "normalized", "special")}
        return {"id": self._shown[token_id], "content": self._renamed.get(token_id, token.content), **flags}

    def _named_roles(self) -> dict[str, int]:
        """The roles that the converter would have known by the size of the vocabulary, as CodeLlama's."""
        config, ids = self._configs.get(CONFIG_FILE, {}), {token.content: at for at, token in self._added.items()}
        names = {role: config.get(f"{role}_token") for role in ("eot", "prefix", "suffix", "middle")}
        return {role: ids[name] for role, name in names.items() if isinstance(name, str) and name in ids}

    def _as_in_base(self, value: Any, key: str = "") -> Any:
        """A config with the ids and the names of the base."""
        if isinstance(value, dict):
            return {self._base_names.get(key, key): self._as_in_base(part, key) for key, part in value.items()}
        if isinstance(value, list):
            return [self._as_in_base(part, key) for part in value]
        if type(value) is int and key.endswith("_token_id"):
            return self._base_ids.get(value, value)
        return self._base_names.get(value, value) if isinstance(value, str) else value

    def _tokenizer_json(self, tokens: list[str], added: list[Json], unknown: int) -> Json:
        parts = {kind: described(self._tokenizer, kind) for kind in ("normalizer", "pre_tokenizer", "post_processor")}
        parts = self._as_in_base(parts)
        if self._keys["model"] == "t5":
            model: Json = {"type": "Unigram", "vocab": [(token, 0.0) for token in tokens], "unk_id": unknown}
            table = base64.b64encode(bytes(self._keys.get("precompiled_charsmap", ()))).decode()
            steps = [parts["normalizer"]] if parts["normalizer"] else []
            parts["normalizer"] = {"type": "Sequence", "normalizers": steps, "precompiled_charsmap": table}
        else:
            vocab = {token: at for at, token in enumerate(tokens)}
            has_bytes = self._keys["model"] in ("llama", "gemma4")
            model = {"type": "BPE", "vocab": vocab, "merges": [], "byte_fallback": has_bytes}
        decoder = {"type": "Sequence", "decoders": []}
        return {"version": "1.0", "added_tokens": added, **parts, "decoder": decoder, "model": model}

    def _sentencepiece_model(self, tokens: list[str], added: list[Json], unknown: int) -> bytes:
        types = {entry["id"]: PieceType.CONTROL for entry in added if entry["special"]} | {unknown: PieceType.UNKNOWN}
        pieces = [PieceProto(token, 0.0, int(types.get(at, PieceType.NORMAL))) for at, token in enumerate(tokens)]
        trainer = TrainerSpec(model_type=1 if self._keys["model"] == "t5" else 2, vocab_size=len(pieces))
        return ModelProto(pieces, trainer, NormalizerSpec()).serialize()


def _ids_in(value: object, ending: str = "_token_id", key: str = "") -> Iterator[int]:
    """The ids under each key of a config that has the ending."""
    if isinstance(value, dict):
        for inner, part in value.items():
            yield from _ids_in(part, ending, inner)
    elif key.endswith(ending):
        yield from (each for each in (value if isinstance(value, list) else [value]) if type(each) is int)


def _read(path: Path) -> Json:
    try:
        document = json.loads(read_text(path))  # transformers writes Infinity, which only Python's reader takes
    except (json.JSONDecodeError, RecursionError) as error:
        raise FileError(f"{path}: invalid JSON: {error}") from None
    if not isinstance(document, dict):
        raise FileError(f"{path}: it must hold a JSON object")
    return document


def _read_origin(path: Path, tokenizer: Tokenizer) -> _Origin | None:
    if not path.is_file():
        return None
    try:
        origin = msgspec.json.decode(read_text(path), type=_Origin)
    except msgspec.DecodeError as error:
        raise FileError(f"{path}: {error}") from None
    if not origin.kept:
        return origin
    last_id = max(now + count - 1 for now, _, count in origin.kept)
    fits = 0 <= last_id < tokenizer.id_limit and sum(count for _, _, count in origin.kept) <= tokenizer.id_limit
    return origin if fits and tokenizer.id_to_token(last_id) == origin.last_kept else None
