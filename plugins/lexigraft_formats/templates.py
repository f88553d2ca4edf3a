"""Post-processors that put fixed tokens around the inputs."""

import re
from collections.abc import Sequence
from os import PathLike

from lexigraft import FileError, Tokenizer
from lexigraft.plugin import Fields, Slot
from lexigraft_formats.documents import Json, undecoded


def template(single: Sequence[Slot], pair: Sequence[Slot]) -> Json:
    """Return the `TemplateProcessing` object with these places."""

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


def slots_of(tokenizer: Tokenizer, text: str) -> list[Slot]:
    """Read a template such as "cls A sep B:1 sep:1". A token is given by its role, as "=text", or as "#id".

    The id of a token that the tokenizer lacks is -1.
    """

    def slot(word: str) -> Slot:
        name, type_id = (word[:-2], int(word[-1])) if re.search(r":\d\Z", word) else (word, 0)
        if name in ("A", "B"):
            return Slot("AB".index(name), type_id)
        if name.startswith("#"):
            token = tokenizer.id_to_token(int(name[1:]))
        else:
            token = name[1:] if name.startswith("=") else tokenizer.roles.get(name)
        token_id = None if token is None else tokenizer.token_to_id(token)
        return Slot(None, type_id, token or name, -1 if token_id is None else token_id)

    return [slot(word) for word in text.split()]


def with_template(tokenizer: Tokenizer, source: str | PathLike[str], single: str, pair: str) -> Tokenizer:
    """Give a tokenizer the templates for one text and for a pair, as `slots_of` reads them."""
    layouts = slots_of(tokenizer, single), slots_of(tokenizer, pair)
    if missing := [slot.token for layout in layouts for slot in layout if slot.id == -1]:
        raise FileError(f"{source}: it has no {missing[0]} token to put around the text")
    described = template(*layouts)
    fields = Fields(undecoded(described), str(source), "post_processor", tokenizer.registry)
    return tokenizer.replace(post_processor=fields.build("post_processor"))


def framed(tokenizer: Tokenizer, source: str | PathLike[str], bos: bool, eos: bool) -> Tokenizer:
    """Make a tokenizer put its bos token before each input, its eos token after it, or both."""
    if not bos and not eos:
        return tokenizer
    single = f"{'bos ' * bos}A{' eos' * eos}"
    return with_template(tokenizer, source, single, f"{single} {'bos:1 ' * bos}B:1{' eos:1' * eos}")
