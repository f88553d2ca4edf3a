"""Taking a pre-tokenizer apart at the step that cuts words, and putting it together so that it cuts runs of them."""

import re
from collections.abc import Iterator
from typing import Any, Self

from attrs import evolve, frozen

from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import WordCounter
from lexigraft_bpe.conventions import SPACE
from lexigraft_text.pre_tokenizers import ByteLevel, Digits, Metaspace, Regex, Sequence, Split

# What `Pipeline.joined` writes. The group is the pattern of the words.
_JOINED = re.compile(r"(?:^|\|)\(\?:(.+?)\)\(\?:\(\?[:<].*\(\?:\1\)\)\*$", re.DOTALL)
_UNREPEATABLE = re.compile(r"(?<!\\)(?:\\\\)*\\[1-9kG]")


@frozen
class Pipeline:
    before: tuple[Any, ...]
    words: Split | None
    """The step that cuts at spaces, or None if the model is given whole texts."""
    digits: tuple[Digits, ...]
    byte_level: ByteLevel | None
    space: str
    """How a space is written when `words` runs."""
    runs: Split | None
    """The step that cuts runs of `words`, if the tokenizer has one already."""

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> Self:
        steps = list(_simple_steps(tokenizer.pre_tokenizer))
        byte_level = steps.pop() if steps and isinstance(steps[-1], ByteLevel) else None
        if tokenizer.respelling and (not byte_level or any(isinstance(step, ByteLevel) for step in steps)):
            raise refusal("ByteLevel must be the last step of its pre-tokenizer")
        space = " " if byte_level else SPACE
        if not byte_level and SPACE not in "".join(word for word, _ in tokenizer.pre_tokenize("a b")):
            raise refusal(f"it is neither byte-level nor writes a space as {SPACE}, so a token could not hold a space")
        digits = []  # no run is joined at a digit, so these cut runs as they cut words
        while steps and isinstance(steps[-1], Digits):
            digits.append(steps.pop())
        last = steps[-1] if steps else None
        words = runs = None
        if isinstance(last, Split) and isinstance(last.pattern, Regex):
            if joined := _JOINED.search(last.pattern.pattern):
                words, runs = evolve(last, pattern=Regex(joined[1])), steps.pop()
            elif (
                number_of_words(WordCounter(tokenizer.replace(normalizer=None, pre_tokenizer=last)), f"qx{space}zq") > 1
            ):
                words = steps.pop()
        if words and not (words.behavior == "isolated" or (words.behavior == "removed" and words.invert)):
            raise refusal("its Split must keep each match as a word")
        if words and _UNREPEATABLE.search(_text(words)):
            raise refusal(r"the pattern of its Split has a back reference or \G")
        if len(tokenizer.replace(pre_tokenizer=sequence(*steps)).pre_tokenize("qx zq")) > 1:
            names = " + ".join(type(step).__name__ for step in steps)
            raise refusal(f"its {names} cuts at spaces, which only the last Split, ByteLevel or Metaspace may do")
        return cls(tuple(steps), words, tuple(reversed(digits)), byte_level, space, runs)

    def joined(self, joints: str, apart: str | None = None) -> Split:
        """The step that cuts runs. Words are joined where `joints` matches, unless `apart` matches at either's start.

        Each repetition matches just what the old pattern did there, so every cut is one of the old cuts.
        """
        assert self.words
        word = f"(?:{_text(self.words)})"
        pattern = f"(?={apart}){word}|{word}(?:{joints}(?!{apart}){word})*" if apart else f"{word}(?:{joints}{word})*"
        return evolve(self.words, pattern=Regex(pattern))

    def around(self, split: Split | None, *, respell: bool = True) -> Any:
        """The pre-tokenizer with another step in the place of `words`."""
        return sequence(*self.before, split, *self.digits, self.byte_level if respell else None)


def sequence(*steps: Any) -> Any:
    present = [step for step in steps if step]
    return Sequence(present) if len(present) > 1 else next(iter(present), None)


def number_of_words(counter: WordCounter, text: str) -> int:
    """How many words an empty counter finds in a text. Unlike `pre_tokenize`, it compiles no pattern for Python."""
    counter.add([text])
    return sum(counter.drain().values())


def refusal(reason: str) -> InvalidValueError:
    return InvalidValueError(f"this tokenizer cannot have tokens that span words: {reason}")


def _text(split: Split) -> str:
    assert isinstance(split.pattern, Regex)
    return split.pattern.pattern


def _simple_steps(step: Any) -> Iterator[Any]:
    """Standard steps that together do the same, with the cutting of `ByteLevel` and `Metaspace` as a `Split`."""
    if isinstance(step, Sequence):
        for inner in step.pretokenizers:
            yield from _simple_steps(inner)
    elif isinstance(step, ByteLevel):
        if step.add_prefix_space:  # after a Split, ByteLevel would put a space before every run
            yield Metaspace(" ", "always", split=False)
        yield from (inner for inner in step.steps() if isinstance(inner, Split))
        yield evolve(step, add_prefix_space=False, use_regex=False)
    elif isinstance(step, Metaspace) and step.split and step.replacement == SPACE:
        yield evolve(step, split=False)
        yield Split(Regex(f"{SPACE}[^{SPACE}]*|[^{SPACE}]+"), "isolated")
    elif step is not None:
        yield step
