"""Post-processors that put fixed tokens around the inputs."""

from collections.abc import Sequence

from lexigraft import FileError, Tokenizer
from lexigraft.plugin import Fields, Slot, StrPath
from lexigraft_formats.documents import Json, undecoded


def template(single: Sequence[Slot], pair: Sequence[Slot]) -> Json:
    """The `TemplateProcessing` object with these places."""

    def item(slot: Slot) -> Json:
        if slot.sequence is None:
            return {"SpecialToken": {"id": slot.token, "type_id": slot.type_id}}
        return {"Sequence": {"id": "AB"[slot.sequence], "type_id": slot.type_id}}

    fixed = [slot for slot in (*single, *pair) if slot.sequence is None]
    return {
        "type": "TemplateProcessing",
        "single": [item(slot) for slot in single],
        "pair": [item(slot) for slot in pair],
        "special_tokens": {slot.token: {"id": slot.token, "ids": [slot.id], "tokens": [slot.token]} for slot in fixed},
    }


def with_template(tokenizer: Tokenizer, source: StrPath, single: str, pair: str) -> Tokenizer:
    """A tokenizer with templates written in roles, as in "cls A sep B:1 sep:1"."""

    def slot(word: str) -> Slot:
        name, _, type_id = word.partition(":")
        if name in ("A", "B"):
            return Slot("AB".index(name), int(type_id or 0))
        token = tokenizer.roles.get(name)
        if token is None or (token_id := tokenizer.token_to_id(token)) is None:
            raise FileError(f"{source}: it has no {name} token to put around the text")
        return Slot(None, int(type_id or 0), token, token_id)

    described = template([slot(word) for word in single.split()], [slot(word) for word in pair.split()])
    fields = Fields(undecoded(described), str(source), "post_processor", tokenizer.registry)
    return tokenizer.replace(post_processor=fields.build("post_processor"))


def framed(tokenizer: Tokenizer, source: StrPath, bos: bool, eos: bool) -> Tokenizer:
    """A tokenizer that puts its bos token before each input, its eos token after it, or both."""
    if not bos and not eos:
        return tokenizer
    single = f"{'bos ' * bos}A{' eos' * eos}"
    return with_template(tokenizer, source, single, f"{single} {'bos:1 ' * bos}B:1{' eos:1' * eos}")
