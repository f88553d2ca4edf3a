"""tiktoken's files: on each line a token in base64, then its rank, which is also its id."""

import base64
import os
from collections.abc import Mapping, Sequence
from os import PathLike

import attrs
import msgspec

from lexigraft import FileError, Registry, Tokenizer
from lexigraft.plugin import decode_json, limits, listed, open_atomically, quoted, read_text, warn
from lexigraft_formats import options
from lexigraft_formats.byte_level import (
    Alphabet,
    fitting_pattern,
    pattern_of,
    pattern_option,
    pipeline,
    pipeline_losses,
)
from lexigraft_formats.documents import Json, assemble, steps_of
from lexigraft_formats.exporting import Export
from lexigraft_formats.fancy_regex import to_oniguruma
from lexigraft_formats.file_names import first_bytes, is_model_name, says_nothing
from lexigraft_formats.file_set import replace_files
from lexigraft_formats.lines import read_lines
from lexigraft_formats.merges import first_conflict, merge_ranks, merges_of_ranking, tie_losses

_NAME = "tiktoken"
_NEVER_IN_UTF8 = {0xC0, 0xC1, *range(0xF5, 0x100)}
_EVERY_KIND_OF_TEXT = "It's 12345 Ünïted\u0301 中文,\t(a_b)  😀\x00!\r\n\n x "


class Companion(msgspec.Struct):
    """What the ranks leave out, under the names that `tiktoken.Encoding` gives it."""

    pat_str: str | None = None
    special_tokens: dict[str, int] = {}


@attrs.frozen(kw_only=True)
class Tiktoken:
    """A tiktoken file, and beside it the same name with ".json" added, for the pattern and the special tokens."""

    pattern: str | None = pattern_option()
    """A regular expression or a name such as "cl100k". By default the companion's, else the one that fits best."""
    special_tokens: Mapping[str, int] | Sequence[str] | None = options.option(
        None,
        "a list of tokens or a mapping from token to id",
        lambda value: options.is_token_list(value) or options.is_token_table(value),
    )
    """Listed ones follow the last rank. By default the companion's, else none."""
    lossy: bool = options.flag()

    @staticmethod
    def recognizes(path: str) -> bool:
        if path.lower().endswith(".tiktoken"):
            return not os.path.isdir(path)
        return (is_model_name(path) or says_nothing(path)) and holds_ranks(path)

    def read(self, source: str | PathLike[str], registry: Registry) -> Tokenizer:
        ranks, alphabet = _read_ranks(source), Alphabet(registry)
        beside = f"{os.fspath(source)}.json"
        companion = (
            decode_json(read_text(beside).encode(), Companion, beside, "") if os.path.isfile(beside) else Companion()
        )
        pattern = self.pattern or companion.pat_str or fitting_pattern(list(ranks), ("cl100k", "o200k", "gpt2"), source)

        vocab = {alphabet.spell(token): rank for token, rank in ranks.items()}
        merges = merges_of_ranking(list(vocab))
        if orphans := [left + right for left, right in merges if left not in vocab or right not in vocab]:
            raise FileError(f"{source}: {listed(orphans)} are built from a byte that has no rank; is the file whole?")
        given = companion.special_tokens if self.special_tokens is None else self.special_tokens
        special = _with_special_tokens(vocab, given, source)
        model = {"type": "BPE", "vocab": vocab, "merges": merges, "ignore_merges": True}
        return assemble(source, registry, special, model=model, **pipeline(pattern, source, drops=True))

    def write(self, tokenizer: Tokenizer, target: str | PathLike[str]) -> None:
        export = Export(tokenizer, target, _NAME)
        model, alphabet = rankable_model(export), Alphabet(tokenizer.registry)
        ranks, added = merge_ranks(model), tokenizer.added_tokens
        built = {left + right for left, right in ranks}
        ids = {
            token: token_id
            for token_id, token in enumerate(export.tokens_in_order())
            if token
            and alphabet.to_bytes(token)
            and (token_id not in added or (token in model["vocab"] and (token in built or len(token) == 1)))
        }
        needed = [byte for byte in range(256) if byte not in _NEVER_IN_UTF8]
        if missing := [f"0x{byte:02X}" for byte in needed if alphabet.spell(bytes([byte])) not in ids]:
            raise export.refusal(f"a vocabulary that lacks the bytes {listed(missing)}")

        pattern = pattern_of(steps_of(tokenizer, "pre_tokenizer"))
        losses = [*ranking_losses(tokenizer, model, list(ids)), *export.ordinary_added_tokens()]
        export.report_losses(losses, self.lossy)

        lines = b"".join(b"%s %d\n" % (base64.b64encode(alphabet.to_bytes(token) or b""), ids[token]) for token in ids)
        special = {token.content: token_id for token_id, token in sorted(added.items()) if token.special}
        export.report_special_tokens(special)
        companion = msgspec.json.format(msgspec.json.encode(Companion(pattern, special))) + b"\n"
        if os.path.exists(target) and not os.path.isfile(target):  # nothing goes beside a pipe
            with open_atomically(target) as file:
                file.write(lines)
        else:
            folder, name = os.path.split(target)
            replace_files(folder or os.curdir, {name: lines, f"{name}.json": companion})


def rankable_model(export: Export) -> Json:
    """Return a tokenizer's model, which must be plain byte-level BPE."""
    model = export.model(["BPE"])
    if export.tokenizer.respelling is None:
        raise export.refusal("a BPE model that is not byte-level")
    export.check_plain_merges(model)
    return model


def ranking_losses(tokenizer: Tokenizer, model: Json, ranked: Sequence[str]) -> list[str]:
    """List why tiktoken, given these tokens in this order and the pattern, would give other ids to plain text."""
    implied, pattern = merges_of_ranking(ranked), pattern_of(steps_of(tokenizer, "pre_tokenizer"))
    losses = [*pipeline_losses(tokenizer), *tie_losses(model)]
    if pattern is not None and not losses and not _cuts_alike(tokenizer, pattern):
        losses.append(f"the pattern {quoted(pattern)}, which tiktoken would apply differently")
    if conflict := first_conflict(implied, merge_ranks(model)):
        losses.append(f"merges that are not in the order of their ids, as at {quoted(conflict)}")
    elif not model.get("ignore_merges"):
        reached = {left + right for left, right in implied}
        if stray := [token for token in ranked if len(token) > 1 and token not in reached]:
            losses.append(f"the tokens {listed(stray)}, which no merge builds and tiktoken would give")
    return losses


def holds_ranks(path: str | PathLike[str]) -> bool:
    """Whether a file starts as a tiktoken file does. Some are named tokenizer.model, like SentencePiece's."""
    try:
        _parse_line(first_bytes(path).partition(b"\n")[0].decode("utf-8-sig"))
    except ValueError:
        return False
    return True


def _parse_line(line: str) -> tuple[bytes, int]:
    token, rank = line.split()
    return base64.b64decode(token, validate=True), int(rank)


def _read_ranks(source: str | PathLike[str]) -> dict[bytes, int]:
    """Return the tokens, in order of rank."""
    ranks: dict[bytes, int] = {}
    taken: set[int] = set()
    for number, line in enumerate(read_lines(source), 1):
        if not line:
            continue
        try:
            token, rank = (b"", int(line[2:])) if line.startswith("= ") else _parse_line(line)
        except ValueError:
            raise FileError(f"{source}: line {number}: {quoted(line)} is not a token in base64 and a rank") from None
        if not 0 <= rank <= limits.MAX_ID:
            raise FileError(f"{source}: line {number}: the rank is not between 0 and the limit of {limits.MAX_ID}")
        if len(token) > limits.MAX_TOKEN_BYTES:
            raise FileError(f"{source}: line {number}: the token is over the limit of {limits.MAX_TOKEN_BYTES} bytes")
        if token in ranks or rank in taken:
            raise FileError(f"{source}: line {number}: an earlier line has this {'rank' if rank in taken else 'token'}")
        ranks[token] = rank
        taken.add(rank)
    if not ranks:
        raise FileError(f"{source}: the file has no tokens")
    return dict(sorted(ranks.items(), key=lambda entry: entry[1]))


def _with_special_tokens(
    vocab: dict[str, int], tokens: Mapping[str, int] | Sequence[str], source: str | PathLike[str]
) -> dict[str, int]:
    """Return the id of each special token. Those that do not simply follow the ranks are put into `vocab`."""
    if isinstance(tokens, Mapping):
        ids = dict(tokens)
    else:
        ids = {token: token_id for token_id, token in enumerate(dict.fromkeys(tokens), max(vocab.values()) + 1)}
    owners = {token_id: token for token, token_id in vocab.items()}
    first_names = {token_id: token for token, token_id in reversed(ids.items())}
    if aliases := [token for token, token_id in ids.items() if first_names[token_id] != token]:
        kept = listed(first_names[ids[token]] for token in aliases)
        warn(f"{source}: an id can have only one name, so {listed(aliases)} will be plain text; use {kept} instead")
        ids = {token: token_id for token, token_id in ids.items() if first_names[token_id] == token}
    for token, token_id in ids.items():
        if vocab.get(token, token_id) != token_id:
            raise FileError(f"{source}: the special token {quoted(token)} already has the rank {vocab[token]}")
        if (owner := owners.setdefault(token_id, token)) != token:
            raise FileError(f"{source}: the id {token_id} of the special token {quoted(token)} is {quoted(owner)}'s")
    if sorted(ids.values()) != list(range(len(vocab), len(vocab) + len(ids))):
        vocab.update(ids)
    return ids


def _cuts_alike(tokenizer: Tokenizer, pattern: str) -> bool:
    """tiktoken reads another dialect, and drops the text between matches."""
    try:
        if to_oniguruma(pattern, _NAME) != pattern:
            return False
    except FileError:
        return False
    model = {"type": "BPE", "vocab": {}, "merges": []}
    theirs = assemble(_NAME, tokenizer.registry, {}, model=model, **pipeline(pattern, _NAME, drops=True))
    ours = theirs.replace(pre_tokenizer=tokenizer.pre_tokenizer)
    return ours.pre_tokenize(_EVERY_KIND_OF_TEXT) == theirs.pre_tokenize(_EVERY_KIND_OF_TEXT)
