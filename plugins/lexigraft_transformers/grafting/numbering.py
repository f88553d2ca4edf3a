"""Ids whose number means something to a model's code, and a tokenizer renumbered so that they keep that meaning.

Most models only look an id up in tables. Some also compare it with a boundary, count from it, or hash it.
"""

import re
from collections.abc import Mapping
from itertools import count, filterfalse
from typing import Any, Final

import attrs

from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import Vocab, abilities, listed
from lexigraft_transformers.correspondence import Correspondence, Vocabulary
from lexigraft_transformers.grafting.configs import Key, sections

# No config says the following, so these are facts about the code of each model type.
POSITIONS_AFTER_PADDING: Final = {
    *("altclip_text_model", "bridgetower_text_model", "camembert", "clap_text_model", "data2vec-text", "esm"),
    *("longformer", "markuplm", "prophetnet", "roberta", "roberta-prelayernorm", "xlm-roberta"),
    *("xlm-roberta-xl", "xmod"),
}
"""Positions count from the padding id, in learned tables, whose rows can move with it."""
FIXED_PADDING: Final = {
    *("fsmt", "ibert", "kosmos_2_5_text_model", "kosmos_2_text_model", "layoutlmv3", "lilt", "luke"),
    *("m2m_100", "mpnet", "nllb-moe", "seamless_m4t", "seamless_m4t_v2", "speech_to_text", "speecht5"),
    *("trocr", "xglm"),
}
"""Positions count from the padding id in a way that no change of weights can follow."""
POOLS_AT_LARGEST_ID_IF_EOS_IS_2: Final = frozenset(
    ["clip_text_model", "clipseg_text_model", "groupvit_text_model", "xclip_text_model"]
)
_POOLS_AT_LARGEST_ID: Final = frozenset(("owlv2_text_model", "owlvit_text_model"))
_HASHES_IDS: Final = ("ple_layer_ids", "encoder_hash_byte_group_size", "ngram_vocab_size_ratio")
_OFFSETS: Final = ("vocab_offset", "_token_offset")


@attrs.frozen
class Numbering:
    """What a model needs of its ids."""

    fixed: frozenset[int]
    """The old ids that must not move."""
    closing_block: int | None
    """The old id from which on all rows must stay together, after all others, as Whisper's control tokens must."""
    offsets: Mapping[Key, int]
    """The keys of the config that point into that block."""
    reasons: tuple[str, ...]

    @classmethod
    def of(cls, old: Vocabulary, config: Mapping[str, Any], generation: Mapping[str, Any], size: int) -> "Numbering":
        fixed: set[int] = set()
        boundaries, offsets, reasons = {}, {}, []
        for path, section in [*sections(config), ((), generation)]:
            model_type, pad = section.get("model_type"), section.get("pad_token_id")
            if model_type in FIXED_PADDING and type(pad) is int and not section.get("use_learned_position_embeddings"):
                fixed.add(pad)
                reasons.append(f"the model counts positions from the padding id, {pad}")
            if model_type == "cpmant":
                fixed.add(0)
                reasons.append("the model takes the id 0 for padding")
            if any(section.get(key) for key in _HASHES_IDS):
                fixed.update(old.tokens)
                reasons.append("the model hashes runs of ids")
            if model_type in _POOLS_AT_LARGEST_ID:
                boundaries["the model pools a text at its largest id"] = old.tokenizer.id_limit - 1
            if type(at := section.get("no_timestamps_token_id")) is int:
                boundaries["the model takes every id after no_timestamps_token_id for a time"] = at
            if section.get("additional_vocab_size") and type(at := section.get("vocab_size")) is int:
                boundaries["the ids after vocab_size have tables of their own"] = at
            for key, at in section.items():
                if str(key).endswith(_OFFSETS) and type(at) is int and at <= size:
                    boundaries[f"the ids from {'.'.join((*path, key))} on are not text"] = offsets[*path, key] = at
        if old.tokenizer.settings.get("tokenizer_class") == "M2M100Tokenizer":
            languages = [at for at, token in old.added.items() if re.fullmatch("__[a-z]+__", token.content)]
            boundaries["the tokenizer's class numbers its languages after all other tokens"] = min(languages, default=0)
        text_end = max(old.tokens.keys() - old.added.keys(), default=-1) + 1
        boundaries = {reason: at for reason, at in boundaries.items() if text_end <= at <= size}
        start = min(boundaries.values(), default=None)
        while start is not None and start - 1 in old.added:
            start -= 1
        offsets = {key: at for key, at in offsets.items() if at >= text_end}
        return cls(frozenset(fixed), start, offsets, tuple(dict.fromkeys([*reasons, *boundaries])))

    def arrange(self, tokens: Correspondence, size: int, multiple: int | None) -> tuple[dict[int, int], int]:
        """The new tokenizer's ids that must change, each with its final id, and how far the closing block moves."""
        start, final = self.closing_block, {at: at for at in tokens.new.tokens}
        block = {at: old_id for old_id, at in tokens.moved.items() if start is not None and old_id >= start}
        pinned = {at: old_id for old_id, at in tokens.moved.items() if old_id in self.fixed and at not in block}
        others = sorted(final.keys() - block.keys() - pinned.keys())
        shift = _common_shift(block, start or 0, max([*others, *pinned], default=-1) + 1)
        if any(at != old_id for at, old_id in pinned.items()) or shift is None:
            final |= pinned | dict(zip(others, filterfalse(set(pinned.values()).__contains__, count()), strict=False))
            shift = max((final[at] for at in (*others, *pinned)), default=-1) + 1 - (start or 0)
        if start is None:
            shift = 0
        else:
            shift += -(size + shift) % (multiple or 1)  # padding goes before the block, which must end the table
            final |= {at: old_id + shift for at, old_id in block.items()}
        return {at: final_id for at, final_id in final.items() if at != final_id}, shift


def _common_shift(block: Mapping[int, int], start: int, others_end: int) -> int | None:
    """How far the closing block has moved, if it is whole and last already."""
    shifts = {at - old_id for at, old_id in block.items()} or {others_end - start}
    return shifts.pop() if len(shifts) == 1 and start + min(shifts) >= others_end else None


def renumbered(tokenizer: Tokenizer, final: Mapping[int, int]) -> Tokenizer:
    """The same tokenizer, but that some ids are replaced by others."""
    model, added = tokenizer.model, tokenizer.added_vocabulary
    ids, vocab = added.ids, {token: final.get(at, at) for token, at in model.vocab.items()}
    if not (abilities.can(model, abilities.Renumbering) and abilities.can(added, abilities.Relabelling)):
        moving = [token for token, at in tokenizer.get_vocab().items() if at in final]
        raise InvalidValueError(f"the model needs other ids for {listed(moving)}, and this tokenizer cannot take them")
    added = added.relabelled({token: (token, final.get(at, at)) for token, at in ids.items()})
    arguments: dict[str, Any] = {
        field.alias: getattr(tokenizer, field.name) for field in attrs.fields(type(tokenizer)) if field.init
    }
    arguments.update(model=model.with_vocab(Vocab(vocab)), added_vocabulary=added)
    return type(tokenizer)(**arguments)
