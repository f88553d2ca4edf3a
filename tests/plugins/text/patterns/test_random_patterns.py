"""A random pattern finds what it finds in the reference, in Python and natively, or else it is refused."""

import random

import tokenizers

from effort import rounds
from lexigraft import InvalidValueError
from lexigraft.engine.cutting.native import word_cutter
from lexigraft_text.normalizers import Replace
from lexigraft_text.patterns import Regex


def listed(parts):
    return parts.split()


ATOMS = [*"aaabbs ..", *listed(r"\O \N \R \n \r \s \S \w \W \d \p{L} \p{Lu} [^a] [ab] [^\n] [\s\S] ab ss é ß [ßa] ſ")]
ANCHORS = listed(r"^ $ \b \B \A \z \Z \G (?!\S) (?=a) (?<=a) (?<!b) \1 \1 \2 (?i) (?m) (?:)")
QUANTIFIERS = listed("? * + ? * + ?? *? +? ?+ *+ ++ {0} {1} {2} {1,2} {2,} {,3} {,2}? {2,}? {2,1} {1,2}+ {2}? {1,30}")
GROUPS = listed("(?: (?: (?: ( ( (?= (?! (?<= (?<= (?<! (?> (?i: (?m:")
LETTERS = [*"aaabbA  1\n\n\résSßſ²", "\r\n", "ss", "ab"]


def random_pattern(rng, depth=3):
    def quantifier(chance):
        return rng.choice(QUANTIFIERS) if rng.random() < chance else ""

    def several():
        return [random_pattern(rng, depth - 1) for _ in range(rng.randint(2, 3))]

    match rng.randrange(9 if depth else 4):
        case 0 | 1 | 2:
            return rng.choice(ATOMS) + quantifier(0.5) + quantifier(0.05)
        case 3:
            return rng.choice(ANCHORS) + quantifier(0.02)
        case 4 | 5:
            return "".join(several())
        case 6:
            return f"{rng.choice(GROUPS)}{'|'.join(several())}{'|' * (rng.random() < 0.1)}){quantifier(0.4)}"
    return f"{rng.choice(GROUPS)}{random_pattern(rng, depth - 1)}){quantifier(0.4)}{quantifier(0.1)}"


def random_texts(rng):
    return ["".join(rng.choices(rng.sample(LETTERS, rng.randint(2, 6)), k=rng.randint(1, 9))) for _ in range(20)]


def compare(pattern, texts):
    """Returns "refused", "same", or what differs."""
    try:
        ours = Replace(Regex(pattern), "|")
    except InvalidValueError:
        return "refused"
    try:
        theirs = tokenizers.normalizers.Replace(tokenizers.Regex(pattern), "|")
    except Exception as error:
        return f"only the reference refuses it: {error}"
    for text, native in zip(texts, word_cutter([ours])(texts), strict=True):
        try:
            results = theirs.normalize_str(text), ours.normalize(text), "".join(native)
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # the reference's way to give up on backtracking
                raise
            break
        if len(set(results)) > 1:
            return f"on {text!r} the reference, Python and the kernel give {results}"
    return "same"


def test_random_patterns_match_as_in_the_reference_or_are_refused():
    rng = random.Random(0)
    patterns = [random_pattern(rng) for _ in range(rounds(5000))]
    outcomes = {pattern: compare(pattern, random_texts(rng)) for pattern in patterns}
    assert {pattern: outcome for pattern, outcome in outcomes.items() if outcome not in ("same", "refused")} == {}
    assert list(outcomes.values()).count("same") > len(outcomes) / 2
