"""The ways in which llama.cpp can cut text into words. A file names one of them in `tokenizer.ggml.pre`."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from lexigraft_formats.byte_level import PATTERNS, byte_level
from lexigraft_formats.documents import Json, fits


class Pre(NamedTuple):
    names: str
    """All the names that llama.cpp has for it. The first, which is the longest known, is the one that is written."""
    patterns: tuple[str, ...]
    """Each cuts the pieces that the one before has left."""
    ignore_merges: bool = False
    add_bos: bool = False
    """What holds if the file does not say."""
    inexact_for: str = ""
    """The text that llama.cpp does not cut quite as these patterns do."""
    is_recent: bool = False
    """Whether an older one has the same patterns, and is written where it gives the same ids."""
    wrong_for: str = ""
    """The ordinary text that llama.cpp cuts in another way, because of which it is written only with `lossy`."""

    @property
    def name(self) -> str:
        return self.names.split()[0]


_GPT2, _CL100K, _O200K, _QWEN2 = (PATTERNS[name] for name in ("gpt2", "cl100k", "o200k", "qwen2"))
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_DIGIT, _THREE_DIGITS = r"\p{N}", r"\p{N}{1,3}"
_TEKKEN = _O200K.replace(f"{_CONTRACTION}?", "").replace(_THREE_DIGITS, _DIGIT)
_FROM_THE_RIGHT = r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))|\p{N}{1,2}"
_SPACES = r"\s+(?!\S)|\s+"
_POWERS_OF_SPACES = "".join(rf"\s{{{2**power}}}(?!\S)|" for power in range(9, 1, -1)) + r"\s{1,2}(?!\S)|\s{1}"
_WORDS_WITH_SPACES = r"(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+"
_EAST_ASIAN = (
    "\\p{Hangul}+|[\uff01\u2026\u201c\u201d\u2018\u2019\u2014\uff1a\uff1b\uff0c\u3001-\u303f\ufe30-\ufe4f]+"
    "|[\u3105-\u312f]+|[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"
)
_BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"
_CJK = "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"
_DEEPSEEK_V3 = (
    _THREE_DIGITS,
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
)
_DEEPSEEK_LLM = (
    *(r"[\r\n]", r"\s?[\p{Lu}\p{Ll}\p{Lt}]+", "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+"),
    *(r"\s+\z", _CJK, r"\p{N}+"),
)
_AFMOE = (
    r"\p{Nd}{1,510}(?=(?>\p{Nd}{510})*(?:\P{Nd}|$))|\G\p{Nd}{510}",
    r"\A\p{Nd}{1,2}(?=\p{Nd}{3}+\z)",
    r"\A\p{Nd}{3}|\G\p{Nd}{3}",
    r"(?:[\u4E00-\u9FFF\u3040-\u309F\u30A0-\u30FF\u3400-\u4DBF\uf900-\uFAFF\uFF65-\uFF9F\u2F00-\u2FDF]+"
    r"|[\u0E00-\u0E7F]+|[\u0E80-\u0EFF]+|[\u1780-\u17FF]+|[\u1000-\u109F\uAA60-\uAA7F\uA9E0-\uA9FF]+"
    r"|[\uAC00-\uD7AF\u1100-\u11FF]+)",
    _DEEPSEEK_V3[2],
)
_PUNCTUATION = r"[\p{P}!-/:-@\[-`{-~]"
_CHAMELEON = ("<sentinel:[0-9]+>", "(IMGIMG)((A|B|C|D|E|F|G|H|I){1,4})Z", r"([\t\n]|    |  )", _DIGIT, _PUNCTUATION)
_LINE_ENDS = r"\n+"
_ANY_CASE = "words with a change of case inside them"
_CASE = "words with combining marks, as in Hindi and Thai, or with a change of case at a letter outside ASCII"

PRES: Final = (
    Pre(
        "gpt-2 phi-2 mpt olmo jais trillion granite-docling exaone4 gigachat a.x-4.0 mellum modern-bert roberta-bpe "
        "jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code",
        (_GPT2,),
    ),
    Pre("smollm starcoder refact command-r codeshell exaone minerva-7b mellum2", (_DIGIT, _GPT2)),
    Pre("llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 lfm2 jina-v5-nano", (_CL100K,), True, add_bos=True),
    Pre("dbrx smaug-bpe chatglm-bpe", (_CL100K,)),
    Pre("glm4 glm5", (_CL100K,), True),
    Pre("qwen2 deepseek-r1-qwen stablelm2 megrez hunyuan solar-open grok-2 kormo f2llmv2 domyn-edge", (_QWEN2,)),
    Pre("bailingmoe bailingmoe2 llada-moe", (_QWEN2,)),
    Pre("qwen35", (PATTERNS["qwen3.5"],)),
    Pre("seed-coder", (_QWEN2.replace(r"\p{N}]+[\r\n]*", r"\p{N}\r\n]+"),)),
    Pre("gpt-4o llama4 minimax-m2 kanana2 talkie", (_O200K,), inexact_for=_CASE),
    Pre("inkling2 granite-embed-multi-97m", (_O200K,), True, inexact_for=_CASE, is_recent=True),
    Pre(
        "youtu", (_EAST_ASIAN, _O200K.replace(_THREE_DIGITS, _DIGIT)), True, inexact_for=f"{_ANY_CASE}, and old Hangul"
    ),
    Pre(
        "flint",
        (
            *_DEEPSEEK_V3[:2],
            _O200K.replace(rf"{_THREE_DIGITS}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]", r" ?[\p{P}\p{S}]+[\r\n]"),
        ),
        inexact_for=_ANY_CASE,
    ),
    Pre("jais-2", (_CL100K.replace(_SPACES, _POWERS_OF_SPACES),)),
    Pre("minicpm5", (_THREE_DIGITS, _CL100K.replace(_THREE_DIGITS, r"\p{N}+")), True),
    Pre("k2-horizon", (_CL100K.replace(r"?\p{L}+", r"?(?:\p{L}|\p{M}|\u200C|\u200D)+"),)),
    Pre("ufakzeka", (_QWEN2.removeprefix(f"{_CONTRACTION}|"),)),
    Pre("laguna", (_LINE_ENDS, _QWEN2), inexact_for="lines that end in CRLF"),
    Pre("exaone-moe", (_QWEN2.replace(r"?\p{L}+", f"?{_WORDS_WITH_SPACES}").replace(r"[\r\n]*", r"[\r\n/]?"),)),
    Pre("spark2_5", (*_DEEPSEEK_V3[:2], _DEEPSEEK_V3[2].replace(r"[\r\n]*|\s*[\r\n]+", r"|[\r\n]"), _DIGIT)),
    Pre("zonos3", (r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)",)),
    Pre(
        "tekken-num3", (_TEKKEN.replace(f"|{_DIGIT}|", f"|{_FROM_THE_RIGHT}|"),), True, add_bos=True, inexact_for=_CASE
    ),
    Pre("tekken pixtral", (_TEKKEN,), True, add_bos=True, inexact_for=_CASE),
    Pre("kimi-k2", (PATTERNS["kimi"],), inexact_for=_ANY_CASE),
    Pre(
        "tiny_aya cohere2moe",
        (r"\d{1,3}(?=(?:\d{3})*\b)", _O200K),
        inexact_for=f"{_ANY_CASE}, and numbers next to a letter or after several spaces",
    ),
    Pre("deepseek-v3 hunyuan-dense joyai-llm hy_v4", _DEEPSEEK_V3),
    Pre("afmoe", _AFMOE, wrong_for="Thai and numbers after several spaces"),
    Pre("chameleon", (*_CHAMELEON, _GPT2), add_bos=True),
    Pre("superbpe", (r"\p{N}+", r"(?=(\d{3})+(?!\d))"), inexact_for="long numbers in digits outside ASCII"),
    Pre("deepseek-coder", (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _CJK, _DIGIT)),
    Pre("deepseek-llm", _DEEPSEEK_LLM, inexact_for="rare letters, such as the mathematical ones"),
    Pre("falcon", (r"[\p{P}\$\+<=>\^~\|`]+", _GPT2, "[0-9][0-9][0-9]")),
    Pre("bloom poro-chat gpt3-finnish", (_BLOOM,)),
    Pre("viking", (_BLOOM, _DIGIT)),
    Pre("default", (r"[\p{P}\$\+<=>\^~\|]+", _GPT2, r"\p{N}+", "[0-9][0-9][0-9]")),
)
BY_NAME: Final = {name: pre for pre in PRES for name in pre.names.split()}

WHOLE_TRAILING_SPACE: Final = r"\s++$|"
"""A branch of tiktoken's patterns that llama.cpp lacks. It matters only to white space at the end of a text."""

# Other spellings that cut all text alike, each with the one that is used above.
_SPELLINGS = {
    "\r": r"\r",
    "\n": r"\n",
    "\t": r"\t",
    WHOLE_TRAILING_SPACE: "",
    "'(?i:[sdmt]|ll|ve|re)": _CONTRACTION,
    "(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])": _CONTRACTION,
    "'(?:[sdmt]|ll|ve|re)": "'s|'t|'re|'ve|'m|'ll|'d",
    r"[^\r\n\p{L}\p{N}]?+\p{L}": r"[^\r\n\p{L}\p{N}]?\p{L}",
    r"\p{L}++|": r"\p{L}+|",
    r"\p{N}++|": r"\p{N}+|",
    r"[^\s\p{L}\p{N}]++": r"[^\s\p{L}\p{N}]+",
    r"[\r\n]*+|": r"[\r\n]*|",
    r"(?>\p{N}{1,3})|": r"\p{N}{1,3}|",
    r"\p{N}{1}|": r"\p{N}|",
    r"|\s*[\r\n]|": r"|\s*[\r\n]+|",
}


def steps_for(patterns: Sequence[str]) -> list[Json]:
    """The steps of a byte-level pre-tokenizer that cuts by some patterns in turn."""
    use_regex = patterns[-1] == _GPT2
    splits = [
        {"type": "Digits", "individual_digits": True}
        if pattern == _DIGIT
        else {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
        for pattern in (patterns[:-1] if use_regex else patterns)
    ]
    return [*splits, byte_level(use_regex=use_regex)]


def matching(steps: Sequence[Json]) -> list[Pre]:
    """Those of llama.cpp's pre-tokenizers that cut text as some steps do."""
    patterns: list[str | None] = []
    is_respelled = False
    for step in steps:
        if step["type"] == "ByteLevel" and not is_respelled:
            patterns += [_GPT2] * step["use_regex"]
            is_respelled = True
        elif is_respelled and _pattern(step) != "[0-9][0-9][0-9]":  # only ASCII looks the same after ByteLevel
            return []
        else:
            patterns.append(_pattern(step))
    return [pre for pre in PRES if is_respelled and list(pre.patterns) == patterns]


def _pattern(step: Json) -> str | None:
    if step["type"] == "Digits":
        return _DIGIT if step["individual_digits"] else r"\p{N}+"
    if fits(step, {"type": "Punctuation", "behavior": "Contiguous"}):
        return BY_NAME["falcon"].patterns[0]
    if fits(step, {"type": "Punctuation", "behavior": "Isolated"}):
        return _PUNCTUATION
    # Laguna joins line ends to the next line, from which its second pattern cuts them off again.
    if fits(step, {"pattern": {"Regex": r"(?:\r?\n)+(?!\r?\n)"}, "behavior": "MergedWithNext", "invert": False}):
        return _LINE_ENDS
    if step["type"] != "Split" or "Regex" not in step["pattern"]:
        return None
    pattern: str = step["pattern"]["Regex"]
    for other, usual in _SPELLINGS.items():
        pattern = pattern.replace(other, usual)
    pattern += "+" * pattern.endswith(r"\s+(?!\S)|\s")
    # A pattern that matches all text leaves nothing to be removed.
    removes_nothing = pattern in (*PATTERNS.values(), _TEKKEN) and fits(step, {"behavior": "Removed", "invert": True})
    return pattern if step["behavior"] == "Isolated" or removes_nothing else None
