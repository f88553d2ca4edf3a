"""Writing the text of another tokenizer's tokens in the manner of this one."""

from collections.abc import Iterator, Sequence

from lexigraft import Tokenizer

# Put before a text, so that the pipeline treats it as it would in the middle of a sentence.
_CONTEXT = "a"


def tokens_for(tokenizer: Tokenizer, texts: Sequence[tuple[bytes, bool | None]]) -> list[list[str]]:
    """The tokens that would stand for each text; none if the pipeline cuts it or drops it.

    A text is UTF-8 that need not be whole characters, and whether it ends a word, if that is known.

    >>> tokens_for(Tokenizer.preset("bert"), [(b" Sun", None), (b"set", None), (b" sun set", None)])
    [['sun'], ['##set'], []]
    """
    spelling, respelling = tokenizer.spelling, tokenizer.respelling
    prefix, suffix = spelling.prefix, spelling.suffix
    letters = {(respelling.to_bytes(char) or b"\0")[0]: char for char in respelling.alphabet} if respelling else {}
    (*_, context), *cuts = spelling.words([_CONTEXT, *(_CONTEXT + data.decode(errors="ignore") for data, _ in texts)])

    def after_context(words: list[str]) -> str | None:
        if len(words) == 2 and words[0] == context:
            return words[1]
        if len(words) == 1 and words[0].startswith(context) and words[0] != context:
            return prefix + words[0].removeprefix(context)
        return None

    def tokens(data: bytes, ends_word: bool | None, words: list[str]) -> Iterator[str]:
        token = after_context(words)
        if data.decode(errors="ignore").encode() != data:  # only a byte-level vocabulary can write part of a character
            if letters and not (prefix or suffix) and (token or words == [context] or data.startswith(b" ")):
                yield "".join(map(letters.__getitem__, data))
        elif token:
            if suffix and ends_word is not False:
                yield token + suffix
            if not (suffix and ends_word):
                yield token

    return [list(tokens(*text, words)) for text, words in zip(texts, cuts, strict=True)]
