"""A tokenizer's stages, and what each does to a text."""

from collections.abc import Iterator, Sized
from typing import Any, Final

import attrs

from lexigraft import Tokenizer
from lexigraft.plugin import abilities, counted, listed, quoted
from lexigraft_reports.display import in_letters, table, token_row, visible

_LONGEST_VALUE: Final = 400
_LONGEST_COLLECTION: Final = 60
_MOST_WORDS: Final = 20
_LONGEST_WORD: Final = 100


@attrs.frozen
class Inspection:
    """What `lexigraft inspect` shows. The stages and the effects are rows of a label and a text."""

    stages: list[tuple[str, str]]
    execution: str
    """Which stages run natively."""
    effects: list[tuple[str, str]]
    reasons: list[str]
    """Why each word of the sample splits as it does."""

    def __str__(self) -> str:
        return "\n\n".join([table(self.stages), self.execution, table(self.effects), *self.reasons])


def inspection_of(tokenizer: Tokenizer, sample: str) -> Inspection:
    effects = list(_effects(tokenizer.replace(truncation=None, padding=None), sample))
    return Inspection(list(_pipeline(tokenizer)), str(tokenizer.explain()), effects, list(_reasons(tokenizer, sample)))


def _pipeline(tokenizer: Tokenizer) -> Iterator[tuple[str, str]]:
    for kind in ("normalizer", "pre_tokenizer", "model", "post_processor", "decoder", "truncation", "padding"):
        for at, line in enumerate(_outline(getattr(tokenizer, kind))):
            yield "" if at else kind.replace("_", "-"), line
    for label, sequences in (("one text", 1), ("a pair", 2)):
        slots = tokenizer.layout(sequences)
        if len(slots) > sequences:
            yield (
                label,
                visible(" ".join(slot.token if slot.sequence is None else "$" + "AB"[slot.sequence] for slot in slots)),
            )
    yield "vocabulary", f"{counted(tokenizer.get_vocab_size(), 'token')}, with ids below {tokenizer.id_limit:,}"
    for label, special in (("special tokens", True), ("added tokens", False)):
        if tokens := [token.content for token in tokenizer.added_tokens.values() if token.special == special]:
            yield label, listed(tokens)
    if tokenizer.roles:
        yield "roles", ", ".join(f"{role} {quoted(token)}" for role, token in tokenizer.roles.items())


def _outline(component: Any) -> Iterator[str]:
    """A component and its options, and under it the components that it holds."""
    if component is None or not attrs.has(type(component)):
        yield "none" if component is None else type(component).__name__
        return
    fields = [field for field in attrs.fields(type(component)) if field.init]
    options = [
        f"{field.alias}={_brief(getattr(component, field.name))}"
        for field in fields
        if not field.metadata.get("components")
    ]
    yield type(component).__name__ + (f"({', '.join(options)})" if options else "")
    for field in (field for field in fields if "components" in field.metadata):
        yield from (f"  {line}" for part in getattr(component, field.name) for line in _outline(part))


def _brief(value: object) -> str:
    shown = "" if isinstance(value, Sized) and len(value) > _LONGEST_VALUE else visible(repr(value))
    if isinstance(value, Sized) and not isinstance(value, str) and not 0 < len(shown) <= _LONGEST_COLLECTION:
        return f"<{len(value):,} {'bytes' if isinstance(value, bytes) else 'items'}>"
    shown = shown or visible(repr(str(value)[:_LONGEST_VALUE]))
    return shown if len(shown) <= _LONGEST_VALUE else shown[:_LONGEST_VALUE] + "..."


def _effects(tokenizer: Tokenizer, sample: str) -> Iterator[tuple[str, str]]:
    yield "text", visible(sample)
    if abilities.flatten(tokenizer.normalizer):
        yield "normalized", token_row([word for word, _ in tokenizer.replace(pre_tokenizer=None).pre_tokenize(sample)])
    yield "words", token_row([word for word, _ in tokenizer.pre_tokenize(sample)])
    bare, whole = tokenizer.encode(sample, add_special_tokens=False), tokenizer.encode(sample)
    yield "tokens", token_row(bare.tokens)
    if whole.ids != bare.ids:
        yield "post-processed", token_row(whole.tokens)
    yield "ids", " ".join(map(str, whole.ids))
    yield "decoded", visible(tokenizer.decode(whole.ids, skip_unknown_ids=True))


def _reasons(tokenizer: Tokenizer, sample: str) -> Iterator[str]:
    """A paragraph for each word, in which the model says how it reached its tokens."""
    model = tokenizer.model
    if not abilities.can(model, abilities.Explainable):
        return

    def show(token: str) -> str:
        return f'"{visible(in_letters(tokenizer, [token])[0])}"'

    encoding = tokenizer.encode(sample, add_special_tokens=False, truncation=None, padding=None)
    added = {tokenizer.added_tokens[at].content for at in encoding.ids if at in tokenizer.added_tokens}
    # Where the whole text is one word, the model may know places that no token crosses.
    is_uncut = not any(hasattr(step, "split") for step in abilities.flatten(tokenizer.pre_tokenizer))
    splitter = model.splitter() if is_uncut and abilities.can(model, abilities.Splitting) else None
    pieces: dict[str, bool] = {}
    for piece, (start, end) in tokenizer.pre_tokenize(sample):
        is_added = piece in added or sample[start:end].strip() in added
        spans = splitter.split(piece) if splitter and not is_added else [(0, len(piece))]
        pieces |= {piece[left:right]: is_added for left, right in spans}
    for word, is_added in list(pieces.items())[:_MOST_WORDS]:
        if is_added:
            yield f'"{visible(word)}" is an added token, which is found before the model sees the text'
        elif len(word) > _LONGEST_WORD:
            yield f"{show(word[:20])}... has {len(word):,} characters, too many to explain; give a shorter text"
        else:
            steps = model.explain_split(word, show)
            rows = [("", remark, token_row(in_letters(tokenizer, tokens))) for tokens, remark in steps]
            yield f"{show(word)}\n{table(rows)}"
    if len(pieces) > _MOST_WORDS:
        yield f"and {counted(len(pieces) - _MOST_WORDS, 'more word')}"
