"""From a tokenizer to the metadata with which llama.cpp gives its ids."""

import re
from collections import Counter
from collections.abc import Mapping
from os import PathLike

import attrs

from lexigraft import AddedToken, Tokenizer
from lexigraft.plugin import listed, quoted, warn
from lexigraft_formats.byte_level import Alphabet, phrases_among
from lexigraft_formats.documents import Json, fits, placeholder, steps_of
from lexigraft_formats.exporting import Export, matching_rules
from lexigraft_formats.gguf.metadata import PREFIX
from lexigraft_formats.gguf.pre_tokenizers import WHOLE_TRAILING_SPACE, matching
from lexigraft_formats.gguf.reading import CUT_AT_LINES, ROLE_KEYS, TEMPLATE_KEY, to_tokenizer
from lexigraft_formats.gguf.stripping import NAME_KEY, TELLING_WORDS, stripped
from lexigraft_formats.merges import building_ranks, first_conflict, merge_ranks, merges_of_scores, tie_losses
from lexigraft_formats.sentencepiece.pipeline import SPACE, Recognized
from lexigraft_formats.sentencepiece.reading import BYTE_PIECES
from lexigraft_formats.sentencepiece.schema import NormalizerSpec, PieceType

_NAME = "GGUF"
_LOWEST_SCORE = -3.4e38
# GGUF has two flags for what a pipeline does to spaces, so these show whether the flags say it all.
_COMMON_TEXT = {"spaces between words": "a  a", "line ends": "a\na", "tabs": "a\ta"}
_RARE_TEXT = {
    "a space at the start of a text": " a",
    "a space at the end of a text": "a ",
    "unknown characters around a space": "\U00020000 \U00020001",
}


def to_metadata(tokenizer: Tokenizer, target: str | PathLike[str], lossy: bool) -> Json:
    """Refuse what makes llama.cpp give other ids to ordinary text, and warn of what does so only to rare text."""
    builder = _MetadataBuilder(tokenizer.replace(truncation=None, padding=None), target)
    builder.add_roles()
    if builder.model["type"] == "WordPiece":
        builder.add_word_piece()
    elif tokenizer.respelling is not None:
        builder.add_byte_level_bpe()
    else:
        builder.add_sentencepiece()
    tokens: list[str] = builder.keys["tokens"]
    if repeated := [token for token, count in Counter(tokens).items() if count > 1]:
        raise builder.export.refusal(f"two tokens that are both written as {listed(repeated)}")
    builder.export.report_losses(builder.losses, lossy)
    if builder.rare:
        warn(f"{target}: llama.cpp may give other ids to {'; to '.join(builder.rare)}")
    return builder.metadata() | _chat_templates(tokenizer.settings.get("chat_template"))


class _MetadataBuilder:
    def __init__(self, tokenizer: Tokenizer, target: str | PathLike[str]) -> None:
        self.tokenizer, self.target = tokenizer, target
        self.export = Export(tokenizer, target, _NAME)
        self.model = self.export.model(["BPE", "Unigram", "WordPiece"])
        self.export.check_plain_merges(self.model)
        self.normalizers, self.pre_tokenizers = steps_of(tokenizer, "normalizer"), steps_of(tokenizer, "pre_tokenizer")

        found, added = self.export.tokens_in_order(), tokenizer.added_tokens
        # An empty token, which Whisper has, is never produced, so it can be left out like an id without a token.
        # So is one with a NUL, which InternLM has, since llama.cpp takes that for the end of its text.
        self.left_out = {token for token in found if token and "\0" in token}
        found = [None if token in self.left_out else token for token in found]
        self.tokens = [token or placeholder(at) for at, token in enumerate(found)]
        self.types = [PieceType.NORMAL if token else PieceType.UNUSED for token in found]
        for at, token in added.items():
            if found[at]:
                self.types[at] = PieceType.CONTROL if token.special else PieceType.USER_DEFINED
        self.keys: Json = {"pre": "default", "tokens": self.tokens}
        self.probes = dict(_RARE_TEXT)
        self.losses: list[str] = []
        self.rare = ["text with the character NUL"] * bool(self.left_out)
        self.name = self._name_for_stripping(list(added.values()))

    def _name_for_stripping(self, added: list[AddedToken]) -> str:
        """The word in a model's name with which llama.cpp strips around the most tokens as we do, if any."""
        contents = [token.content for token in added]
        wanted = {(token.content, flag) for token in added for flag in ("lstrip", "rstrip") if getattr(token, flag)}
        name = min(("", *TELLING_WORDS), key=lambda name: len(wanted - stripped(name, contents)))
        given = stripped(name, contents)
        rest = [
            attrs.evolve(
                token,
                lstrip=token.lstrip and (token.content, "lstrip") not in given,
                rstrip=token.rstrip and (token.content, "rstrip") not in given,
            )
            for token in added
        ]
        self.losses += matching_rules(token for token in rest if not token.special)
        special_rules = matching_rules(token for token in rest if token.special)
        self.rare += [f"text around special tokens, for lack of {rule}" for rule in special_rules]
        if unwanted := sorted(token for token, _ in given - wanted):
            self.rare.append(f"text with white space after {listed(unwanted)}, which it strips")
        return name

    def metadata(self) -> Json:
        keys = self.keys | {"token_type": [*map(int, self.types)]}
        return {PREFIX + key: value for key, value in keys.items()} | ({NAME_KEY: self.name} if self.name else {})

    def _normal_tokens(self) -> list[str]:
        return [token for token, kind in zip(self.tokens, self.types, strict=True) if kind == PieceType.NORMAL]

    def add_roles(self) -> None:
        """llama.cpp can put one token before a text, which it calls bos, and one after it, which it calls eos."""
        ids = {role: self.tokenizer.token_to_id(token) for role, token in self.tokenizer.roles.items()}
        slots = self.tokenizer.layout(1)
        text_at = next((at for at, slot in enumerate(slots) if slot.sequence is not None), 0)
        for role, around in (("bos", slots[:text_at]), ("eos", slots[text_at + 1 :])):
            self.keys[f"add_{role}_token"] = bool(around)
            if around:
                ids[role] = around[0].id
            if len(around) > 1:
                side = "before" if role == "bos" else "after"
                self.losses.append(f"more than one token {side} each text ({listed(slot.token for slot in around)})")
        self.keys |= {ROLE_KEYS[role]: token_id for role, token_id in ids.items() if token_id is not None}

    def _add_unknown_token(self) -> None:
        unk = self.model.get("unk_token") if self.model.get("unk_id") is None else self.tokens[self.model["unk_id"]]
        if unk not in self.tokens:
            raise self.export.refusal("a model that has no unknown token")
        self.keys[ROLE_KEYS["unk"]] = at = self.tokens.index(unk)
        self.types[at] = PieceType.UNKNOWN

    def add_byte_level_bpe(self) -> None:
        if self.model["type"] != "BPE":
            raise self.export.refusal(f"a byte-level {self.model['type']} model")
        ranks, ignores = merge_ranks(self.model), bool(self.model.get("ignore_merges"))
        if not ranks:
            raise self.export.refusal("a BPE model without merges")
        if not (candidates := matching(self.pre_tokenizers)):
            raise self.export.refusal(self._missing_pre_tokenizer())
        alphabet = Alphabet(self.tokenizer.registry)
        pre = min(candidates, key=lambda pre: (pre.is_recent, pre.ignore_merges != ignores))
        if pre.ignore_merges != ignores:
            built = building_ranks(tokens := [token for token in self._normal_tokens() if len(token) > 1], ranks)
            if stray := [token for token in tokens if token not in built and self._is_word(alphabet.to_bytes(token))]:
                pre = min(candidates, key=lambda pre: pre.ignore_merges != ignores)
                self.losses += [
                    f"ignore_merges={ignores}, which decides whether {listed(stray)} are produced: "
                    f"llama.cpp's {pre.name} has the opposite"
                ] * (pre.ignore_merges != ignores)
        merges = [f"{left} {right}" for left, right in sorted(ranks, key=ranks.__getitem__)]
        self.keys |= {"model": "gpt2", "pre": pre.name, "merges": merges, "clean_spaces": False}

        if pre.wrong_for:
            self.losses.append(
                f"this pipeline's cuts in {pre.wrong_for}, where llama.cpp's {pre.name} gives other ids "
                "even with the published tokenizer"
            )
        self.losses += tie_losses(self.model)
        self.losses += [f"the normalizer {step['type']}" for step in self.normalizers if step["type"] != "NFC"]
        self.losses += ["add_prefix_space" for step in self.pre_tokenizers if step.get("add_prefix_space")]
        if {"type": "NFC"} in self.normalizers:
            self.rare.append("text that is not in Unicode's form NFC, since it does not normalize")
        if pre.inexact_for:
            self.rare.append(pre.inexact_for)
        if any(WHOLE_TRAILING_SPACE in step.get("pattern", {}).get("Regex", "") for step in self.pre_tokenizers):
            self.rare.append("white space with a line break at the end of a text")
        every_byte = alphabet.spell(bytes([*range(0xC0), *range(0xC2, 0xF5)]))
        if missing := [char for char in every_byte if char not in self.model["vocab"]]:
            self.rare.append(f"text with any of the {len(missing)} bytes that have no token")

    def _is_word(self, data: bytes | None) -> bool:
        text = (data or b"").decode(errors="ignore")
        return text.encode() == data and len(self.tokenizer.pre_tokenize(text)) == 1

    def _missing_pre_tokenizer(self) -> str:
        steps = [
            f"Split by {next(iter(step['pattern'].values()))!r}" if step["type"] == "Split" else step["type"]
            for step in self.pre_tokenizers
        ]
        what = f"the pre-tokenizer {' + '.join(steps) or 'None'}, which is not in llama.cpp's fixed list"
        phrases = phrases_among(self._normal_tokens())
        return f"tokens across words, such as {listed(phrases, 3)}, or {what}" if phrases else what

    def add_sentencepiece(self) -> None:
        cuts_at_lines = self.model["type"] == "BPE" and CUT_AT_LINES in self.pre_tokenizers
        steps = [step for step in self.pre_tokenizers if not (cuts_at_lines and step == CUT_AT_LINES)]
        pipeline = Recognized(self.normalizers, steps)
        if not pipeline.writes_spaces:
            raise self.export.refusal(f"a {self.model['type']} model with neither bytes nor {SPACE} for spaces")
        self._add_unknown_token()
        spec = pipeline.spec
        self.keys["add_space_prefix"] = spec.add_dummy_prefix
        self.losses += pipeline.losses + [f"{SPACE} at the end of words"] * pipeline.as_suffix
        if self.model.get("byte_fallback"):
            for at in (at for at, token in enumerate(self.tokens) if token in BYTE_PIECES):
                self.types[at] = PieceType.BYTE
        normal = self._normal_tokens()
        if pipeline.symbols:
            self.rare.append(f"text around the user-defined symbols {listed(sorted(pipeline.symbols))}")
            for at in (at for at, token in enumerate(self.tokens) if token in pipeline.symbols):
                self.types[at] = PieceType.USER_DEFINED
        if pipeline.cuts_at_spaces and (crossing := [token for token in normal if SPACE in token[1:]]):
            self.losses.append(f"the cuts before {SPACE}, which keep {listed(crossing)} from being produced")

        if self.model["type"] == "BPE":
            scores = self._add_merges(spec, cuts_at_lines)
            self.losses += ["the normalizer Precompiled with a BPE model"] * bool(spec.precompiled_charsmap)
            if self.types.count(PieceType.BYTE) != len(BYTE_PIECES):
                self.losses.append("BPE without byte_fallback, for which llama.cpp fails on an unknown character")
        else:
            self.keys["model"], scores = (
                "t5",
                {token: max(score, _LOWEST_SCORE) for token, score in self.model["vocab"]},
            )
            self.keys["remove_extra_whitespaces"] = spec.remove_extra_whitespaces
            if spec.precompiled_charsmap:
                self.keys["precompiled_charsmap"] = list(spec.precompiled_charsmap)
            self.rare.append('a run such as "-------", whose pieces have the same score in any order')
            self.losses += ["byte_fallback with a Unigram model"] * bool(self.model.get("byte_fallback"))
        lowest = min(scores.values(), default=0.0)
        self.keys["scores"] = [float(scores.get(token, lowest)) for token in self.tokens]
        self._spell_runs_of_spaces()
        self._compare_spaces()

    def _add_merges(self, spec: NormalizerSpec, cuts_at_lines: bool) -> dict[str, float]:
        """Choose between llama.cpp's two kinds of BPE over characters, and return the scores.

        `llama` has no list of merges: it joins the two neighbours whose union has the best score. `gemma4` has one,
        but it cuts at the ends of lines, and always puts a token and never a space before a text.
        """
        ranks, last = merge_ranks(self.model), len(self.model["merges"])
        # Merges can build an added token where its text is not matched, as from a run of spaces.
        normal = self._normal_tokens()
        pieces = [*normal, *(self.tokens[at] for at in self._runs_of_spaces())]
        built = building_ranks(pieces, ranks)
        scores = {token: float(-built.get(token, last + at)) for at, token in enumerate(pieces)}
        if self.model.get("ignore_merges") and (stray := [one for one in normal if len(one) > 1 and one not in built]):
            self.losses.append(f"ignore_merges, without which {listed(stray)} are never produced")
        self.keys["model"] = "llama"
        loss = "the pre-tokenizer Split" if cuts_at_lines else None
        if loss is None:
            implied = [(left, right) for left, right in merges_of_scores(scores) if left in scores and right in scores]
            if conflict := first_conflict(implied, ranks):
                loss = f"the merges around {quoted(conflict)}, which llama.cpp would build in its own way"
        if loss is None:
            return scores
        lines_matter = not cuts_at_lines and any("\n" in token for token in normal if token.strip("\n"))
        if spec.add_dummy_prefix or lines_matter or "bos_token_id" not in self.keys or tie_losses(self.model):
            self.losses.append(loss)
            return scores
        merges = (merge for merge in sorted(ranks, key=ranks.__getitem__) if "".join(merge) not in self.left_out)
        self.keys |= {"model": "gemma4", "merges": [f"{left} {right}" for left, right in merges]}
        self.rare += ["the start of a text, where it puts a token"] * (not self.keys["add_bos_token"])
        return scores

    def _runs_of_spaces(self) -> list[int]:
        return [
            at
            for at, kind in enumerate(self.types)
            if kind == PieceType.USER_DEFINED and not self.tokens[at].strip(SPACE)
        ]

    def _spell_runs_of_spaces(self) -> None:
        """llama.cpp matches and prints an added token as it is written, so Gemma's "▁▁" must not stay so.

        It is written with spaces, as llama.cpp's converter does, if the model makes each run one token. Otherwise it is
        left to the merges.
        """
        runs = {at: " " * len(self.tokens[at]) for at in self._runs_of_spaces()}
        is_whole = self.keys["model"] == "llama" and not self.keys["add_space_prefix"]
        is_whole = is_whole and all(at in _ids(self.tokenizer, f"a{run}the") for at, run in runs.items())
        for at, run in runs.items():
            if is_whole:
                self.tokens[at] = run
            else:
                self.types[at] = PieceType.NORMAL
        if is_whole and runs:
            longest = max(runs.values())
            self.probes[f"a run of more than {len(longest)} spaces"] = f"a{longest * 2}   a"

    def _compare_spaces(self) -> None:
        """Read the metadata back as llama.cpp does, and see what becomes of spaces."""
        theirs = to_tokenizer(self.metadata(), self.target, self.tokenizer.registry)

        def differs(text: str) -> bool:
            return _ids(self.tokenizer, text) != _ids(theirs, text)

        self.losses += [f"this pipeline's treatment of {what}" for what, text in _COMMON_TEXT.items() if differs(text)]
        self.rare += [what for what, text in self.probes.items() if differs(text)]
        added = [token.content for token in self.tokenizer.added_tokens.values()]
        if around := [token for token in added if differs(f"a{token}a") or differs(f"a {token} a")]:
            self.rare.append(f"text around the added tokens {listed(around)}")

    def add_word_piece(self) -> None:
        self._add_unknown_token()
        prefix = self.model["continuing_subword_prefix"]
        if not prefix:
            raise self.export.refusal("a WordPiece model without a continuing_subword_prefix")

        def respelled(token: str, kind: PieceType) -> str:
            if kind != PieceType.NORMAL:
                return token
            return token.removeprefix(prefix) if token.startswith(prefix) and token != prefix else SPACE + token

        self.keys |= {"model": "bert", "tokens": list(map(respelled, self.tokens, self.types))}
        if self.keys["add_bos_token"] and self.keys["add_eos_token"]:
            self.keys[ROLE_KEYS["sep"]] = self.keys[ROLE_KEYS["eos"]]
        else:
            self.losses.append("WordPiece without a token on each side of the text, as [CLS] and [SEP] are")
        if (steps := [step["type"] for step in self.pre_tokenizers]) != ["BertPreTokenizer"]:
            self.losses.append(f"WordPiece with the pre-tokenizer {' + '.join(steps) or 'None'}")
        match self.normalizers:
            case [step] if fits(step, {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True}):
                strips = step["lowercase"] if step["strip_accents"] is None else step["strip_accents"]
                self.keys |= {"normalizer.lowercase": step["lowercase"], "normalizer.strip_accents": strips}
                if not (step["lowercase"] and strips):
                    self.losses.append("WordPiece that keeps capitals or accents, which only the newest llama.cpp does")
            case others:
                names = " + ".join(step["type"] for step in others) or "None"
                self.losses.append(f"WordPiece with the normalizer {names}, rather than BERT's usual one")
        self.rare.append("Korean, very long words, and scripts with combining marks, such as those of Hindi and Thai")
        if folded := [token.content for token in self.tokenizer.added_tokens.values() if token.normalized]:
            self.rare.append(f"the added tokens {listed(folded)} when they are written in another case")


def _ids(tokenizer: Tokenizer, text: str) -> list[int]:
    return list(tokenizer.encode(text, add_special_tokens=False).ids)


def _chat_templates(given: object) -> Json:
    if isinstance(given, list | tuple):
        given = {entry["name"]: entry["template"] for entry in given}
    templates = given if isinstance(given, Mapping) else {"default": given}
    named = {re.sub(r"[^A-Za-z0-9]", "_", name): text for name, text in templates.items() if text}
    metadata = {TEMPLATE_KEY if name == "default" else f"{TEMPLATE_KEY}.{name}": named[name] for name in named}
    if others := [name for name in named if name != "default"]:
        metadata[f"{TEMPLATE_KEY}s"] = others
    return metadata
