"""Writes the Unicode tables by asking the installed reference, `tokenizers`, what it does to every code point.

Run `python scripts/generate_unicode.py` after a change of the reference's version, and review the difference.
"""

import struct
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from tokenizers import Regex, normalizers, pre_tokenizers

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "Written by scripts/generate_unicode.py; do not edit."
SURROGATES = set(map(chr, range(0xD800, 0xE000)))
EVERYTHING = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))
SYLLABLES = set(map(chr, range(0xAC00, 0xD7A4)))  # Hangul is composed by arithmetic
CATEGORIES = "Cc Cf L LC Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps S Sc Sk Sm So Z Zl Zp Zs"
SCRIPTS = """
    Adlam Ahom Anatolian_Hieroglyphs Arabic Armenian Avestan Balinese Bamum Bassa_Vah Batak Bengali Bhaiksuki Bopomofo
    Brahmi Braille Buginese Buhid Canadian_Aboriginal Carian Caucasian_Albanian Chakma Cham Cherokee Common Coptic
    Cuneiform Cypriot Cyrillic Deseret Devanagari Duployan Egyptian_Hieroglyphs Elbasan Ethiopic Georgian Glagolitic
    Gothic Grantha Greek Gujarati Gurmukhi Han Hangul Hanunoo Hatran Hebrew Imperial_Aramaic Inherited
    Inscriptional_Pahlavi Inscriptional_Parthian Javanese Kaithi Kannada Kayah_Li Kharoshthi Khmer Khojki Khudawadi Lao
    Latin Lepcha Limbu Linear_A Linear_B Lisu Lycian Lydian Mahajani Malayalam Mandaic Manichaean Marchen Meetei_Mayek
    Mende_Kikakui Meroitic_Cursive Meroitic_Hieroglyphs Miao Modi Mongolian Mro Multani Myanmar Nabataean New_Tai_Lue
    Newa Nko Ogham Ol_Chiki Old_Hungarian Old_Italic Old_North_Arabian Old_Permic Old_Persian Old_South_Arabian
    Old_Turkic Oriya Osage Osmanya Pahawh_Hmong Palmyrene Pau_Cin_Hau Phags_Pa Phoenician Psalter_Pahlavi Rejang Runic
    Samaritan Saurashtra Sharada Shavian Siddham SignWriting Sinhala Sora_Sompeng Sundanese Syloti_Nagri Syriac Tagalog
    Tagbanwa Tai_Le Tai_Tham Tai_Viet Takri Tamil Tangut Telugu Thaana Thai Tibetan Tifinagh Tirhuta Ugaritic Vai
    Warang_Citi Yi
"""
# The binary properties of patterns that no other table has, each with its short names.
PROPERTIES = """
    ASCII_Hex_Digit AHex, Alphabetic Alpha, Bidi_Control Bidi_C, Case_Ignorable CI, Cased, Changes_When_Casefolded CWCF,
    Changes_When_Casemapped CWCM, Changes_When_Lowercased CWL, Changes_When_Titlecased CWT, Changes_When_Uppercased CWU,
    Dash, Default_Ignorable_Code_Point DI, Deprecated Dep, Diacritic Dia, Emoji, Emoji_Component EComp,
    Emoji_Modifier EMod, Emoji_Modifier_Base EBase, Emoji_Presentation EPres, Extender Ext, Grapheme_Base Gr_Base,
    Grapheme_Extend Gr_Ext, Grapheme_Link Gr_Link, Hex_Digit Hex, Hyphen, IDS_Binary_Operator IDSB,
    IDS_Trinary_Operator IDST, ID_Continue IDC, ID_Start IDS, Ideographic Ideo, Join_Control Join_C,
    Logical_Order_Exception LOE, Lowercase Lower, Math, Noncharacter_Code_Point NChar, Pattern_Syntax Pat_Syn,
    Pattern_White_Space Pat_WS, Prepended_Concatenation_Mark PCM, Quotation_Mark QMark, Radical, Regional_Indicator RI,
    Sentence_Terminal STerm, Soft_Dotted SD, Terminal_Punctuation Term, Unified_Ideograph UIdeo, Uppercase Upper,
    Variation_Selector VS, XID_Continue XIDC, XID_Start XIDS
"""


def pieces(splitter: Any, text: str) -> list[str]:
    return [piece for piece, _ in splitter.pre_tokenize_str(text)]


def dropped(splitter: Any, text: str = EVERYTHING) -> set[str]:
    """The characters of a text that are in none of its pieces."""
    bounds = [0, *(bound for _, span in splitter.pre_tokenize_str(text) for bound in span), len(text)]
    return {char for start, end in zip(bounds[::2], bounds[1::2], strict=True) for char in text[start:end]}


def matching(pattern: str, text: str = EVERYTHING) -> set[str]:
    return dropped(pre_tokenizers.Split(Regex(f"{pattern}+"), "removed"), text)


def grouped_with(sample: str, splitter: Any) -> set[str]:
    """The characters that a splitter into runs keeps in one piece with `sample`."""
    runs = pieces(splitter, EVERYTHING)
    return {char for run in runs if pieces(splitter, sample + run[0]) == [sample + run[0]] for char in run}


def results(normalizer: Any, texts: Iterable[str]) -> list[str]:
    """Each text normalized, in one call. No text has a "|"."""
    return str(normalizer.normalize_str("|".join(texts))).split("|")


def changes(normalizer: Any) -> dict[str, str]:
    """What becomes of each character that does not stay as it is."""
    changed: dict[str, str] = {}
    for start in range(0, len(EVERYTHING), 256):
        block = EVERYTHING[start : start + 256]
        if normalizer.normalize_str(block) != block:
            changed |= {char: new for char in block if (new := normalizer.normalize_str(char)) != char}
    return changed


def categories() -> dict[str, set[str]]:
    unused = {name: matching(rf"\p{{{name}}}") for name in ("Cn", "Co")}
    assigned = "".join(char for char in EVERYTHING if char not in unused["Cn"] and char not in unused["Co"])
    found = {name: matching(rf"\p{{{name}}}", assigned) for name in CATEGORIES.split()}
    return {"C": matching(r"\p{C}") | SURROGATES, **unused, "Cs": SURROGATES, **found}


def properties() -> dict[str, set[str]]:
    """Each property under all its names."""
    # The other planes are unassigned or private, and only the two noncharacters that end each have a property.
    text = "".join(char for char in EVERYTHING if ord(char) >> 16 in (0, 1, 2, 3, 14) or ord(char) & 0xFFFF >= 0xFFFE)
    every = (names.split() for names in PROPERTIES.split(","))
    return {" ".join(names): matching(rf"\p{{{names[0]}}}", text) for names in every}


def bert(**options: bool) -> Any:
    off = dict.fromkeys(("clean_text", "handle_chinese_chars", "strip_accents", "lowercase"), False)
    return normalizers.BertNormalizer(**off | options)


def classes() -> dict[str, set[str]]:
    return {
        "onig_space": matching(r"\s"),
        "onig_word": matching(r"\w"),
        "onig_pictographic": matching(r"\p{Extended_Pictographic}"),
        "white_space": dropped(pre_tokenizers.WhitespaceSplit()),
        "word": grouped_with("a", pre_tokenizers.Whitespace()),
        "numeric": grouped_with("1", pre_tokenizers.Digits()),
        "punctuation": dropped(pre_tokenizers.Punctuation("removed")),
        "combining_mark": set(changes(normalizers.StripAccents())),
        "bert_control": {char for char, new in changes(bert(clean_text=True)).items() if not new},
        "bert_chinese": set(changes(bert(handle_chinese_chars=True))),
        "bert_accent": {char for char, new in changes(bert(strip_accents=True)).items() if not new},
    }


def scripts() -> dict[str, set[str]]:
    splitter = pre_tokenizers.UnicodeScripts()
    # Leading characters that go with any script are dropped, so a block of nothing else has no pieces.
    blocks = (EVERYTHING[start : start + 256] for start in range(0, len(EVERYTHING), 256))
    known = "".join(char for block in blocks if pieces(splitter, block) for char in block if pieces(splitter, char))
    groups: dict[str, set[str]] = {}
    for run in pieces(splitter, known):
        first = next((char for char in groups if len(pieces(splitter, char + run[0])) == 1), run[0])
        groups.setdefault(first, set()).update(run)
    return {name: groups[char] for name in SCRIPTS.split() for char in matching(rf"\p{{{name}}}", "".join(groups))}


def combining_classes(decomposed: Mapping[str, str]) -> dict[str, str]:
    """Canonical combining classes, numbered from 1 without gaps: only their order matters."""
    nfd = normalizers.NFD()
    chars = [char for char in EVERYTHING if char not in decomposed and char != "|"]
    # U+0345 has the highest class and U+0334 the lowest, so only a character of class 0 keeps them from swapping.
    probes = results(nfd, (f"\u0345{char}\u0334" for char in chars))
    marks = nfd.normalize_str("".join(char for char, new in zip(chars, probes, strict=True) if new[0] != "\u0345"))
    ranks = {marks[0]: 1}
    for before, mark in pairwise(marks):
        ranks[mark] = ranks[before] + (nfd.normalize_str(mark + before) != mark + before)
    return {mark: chr(rank) for mark, rank in ranks.items()}


def normalization() -> dict[str, dict[str, str]]:
    nfc, decomposed = normalizers.NFC(), changes(normalizers.NFD())
    canonical = {char: parts for char, parts in decomposed.items() if char not in SYLLABLES}
    return {
        "lowercase": changes(normalizers.Lowercase()),
        "combining_class": combining_classes(decomposed),
        "canonical": canonical,
        "compatible": {char: new for char, new in changes(normalizers.NFKD()).items() if new != decomposed.get(char)},
        "composite": {
            char: nfc.normalize_str(parts[:-1]) + parts[-1]
            for char, parts in canonical.items()
            if nfc.normalize_str(parts) == char
        },
    }


def charsmap(rules: Mapping[str, str]) -> bytes:
    """A table for `Precompiled`: a double-array trie with a block of 256 units for each node, then the values."""
    keys = {key.encode(): value.encode() for key, value in rules.items()}
    prefixes = sorted({key[:size] for key in keys for size in range(len(key) + 1)} | {b""})
    blocks = {prefix: 256 * number for number, prefix in enumerate(prefixes, 1)}
    units, values = [0] * 256 * (len(blocks) + 1), b""
    for prefix, block in blocks.items():
        place, label = (blocks[prefix[:-1]] ^ prefix[-1], prefix[-1]) if prefix else (0, 0)
        units[place] = (place ^ block) << 10 | (prefix in keys) << 8 | label
        if prefix in keys:
            units[block] = 1 << 31 | len(values)
            values += keys[prefix] + b"\0"
    return struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + values


def grapheme_classes() -> dict[str, set[str]]:
    """The classes of UAX #29. `Precompiled` shows them: it replaces a whole short cluster that starts with a key."""
    # The other planes hold only ideographs and private use.
    plane = [char for char in EVERYTHING if ord(char) >> 16 in (0, 1, 14) and char != "|"]
    acute, ka, virama, prefix, lead, vowel, trail = "\u0301\u0915\u094d\u0600\u1100\u1161\u11a8"

    def clustered(before: str, after: str, key: str, chars: Iterable[str] = plane) -> set[str]:
        """The characters between `before` and `after` with which `key` starts a cluster of under six bytes."""
        chars = list(chars)
        # A control character ends any cluster.
        probes = [f"\x01{before}{char}{after}\x01" for char in chars]
        found = results(normalizers.Precompiled(charsmap({key: key})), probes)
        return {char for char, probe, new in zip(chars, probes, found, strict=True) if new != probe}

    def joined(before: str, after: str, chars: Iterable[str] = plane) -> set[str]:
        """The characters after which the last character of `after` goes on with a cluster."""
        return set(chars) - clustered(before, after + acute, after[-1], chars)

    marks = clustered("a", "", "a")
    control = clustered("", "\u0300\u20d0", "\u0300") - {"\u0300"}
    prepend = joined("", "中")
    plain = set(plane) - marks - prepend
    leads, before_vowel, before_trail = (joined("", jamo, plain) for jamo in (lead, vowel, trail))
    after_vowel = before_trail - clustered(prefix + vowel, "", prefix, before_trail)
    return {
        "grapheme_control": control,
        "grapheme_mark": marks,
        "grapheme_extend": joined("©", "\u200d®", marks),
        "grapheme_prepend": prepend,
        "grapheme_pictograph": joined("", "\u200d®", plain),
        "grapheme_l": leads,
        "grapheme_v": before_vowel & after_vowel,
        "grapheme_t": after_vowel - before_vowel,
        "grapheme_lv": before_vowel - leads - after_vowel,
        "grapheme_lvt": before_trail - before_vowel - after_vowel,
        "conjunct_consonant": joined("", virama + ka, plain),
        "conjunct_linker": joined(ka, ka, marks),
        "conjunct_extend": joined(ka + virama, ka, marks),
    }


def runs(chars: Iterable[str]) -> Iterator[tuple[int, int]]:
    for _, run in groupby(enumerate(sorted(map(ord, chars))), lambda pair: pair[1] - pair[0]):
        codes = [code for _, code in run]
        yield codes[0], codes[-1]


def wrapped(entries: Iterable[str], width: int = 120) -> list[str]:
    return textwrap.wrap(" ".join(entries), width, break_on_hyphens=False, break_long_words=False)


def table_file(tables: Mapping[str, set[str] | dict[str, str]]) -> str:
    lines = [f"# {NOTICE}"]
    for name, table in tables.items():
        if isinstance(table, set):
            entries = [f"{first:X}" if first == last else f"{first:X}-{last:X}" for first, last in runs(table)]
        else:
            entries = [f"{ord(key):X}:" + ",".join(f"{ord(char):X}" for char in table[key]) for key in sorted(table)]
        lines += ["", f"[{name}]", *wrapped(entries)]
    return "\n".join(lines) + "\n"


def word_characters_file(word: set[str], space: set[str]) -> str:
    paragraphs = [f"What added tokens count as part of a word and as space, in hexadecimal ranges.\n{NOTICE}"]
    for chars in (word, space):
        paragraphs.append("\n".join(wrapped((f"{first:X}-{last:X}" for first, last in runs(chars)), 112)))
    return "\n\n".join(paragraphs) + "\n"


def generate() -> Iterator[tuple[Path, str]]:
    """Each generated file and its content."""
    folder = ROOT / "plugins/lexigraft_text/unicode/tables"
    found, space = classes(), dropped(pre_tokenizers.Whitespace())
    yield ROOT / "core/lexigraft/engine/cutting/word_characters.txt", word_characters_file(found["word"], space)
    yield folder / "classes.txt", table_file(found | grapheme_classes())
    yield folder / "categories.txt", table_file(categories())
    yield folder / "properties.txt", table_file(properties())
    yield folder / "scripts.txt", table_file(scripts())
    yield folder / "normalization.txt", table_file(normalization())


if __name__ == "__main__":
    for path, content in generate():
        path.write_text(content, encoding="ascii", newline="\n")
