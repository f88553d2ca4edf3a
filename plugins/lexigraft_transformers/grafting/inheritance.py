"""What a new tokenizer takes over from a model's old one: roles, settings, the chat template, and their tokens."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, Final

import attrs

import lexigraft
from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import Slot
from lexigraft_editing import render_chat
from lexigraft_transformers.correspondence import Correspondence
from lexigraft_transformers.grafting.sample_texts import CHATS

_ROLES: Final = ("eos", "bos", "sep", "cls", "pad", "mask", "unk")
"""If two old tokens could become the same new one, the earlier role has it."""


def inheriting(old: Tokenizer, new: Tokenizer, needed: Collection[str] = ()) -> Tokenizer:
    """`new` as the model of `old` can use it. No id moves, and tokens that must be added come last.

    A changed copy of `old` gets what it does not state, as a lone tokenizer.json states no chat template. Another
    model's tokenizer states what that model was trained with, so there this model's habits take precedence. `needed`
    are added tokens of `old` that the model's own files name, such as those at which it stops.
    """
    if not descends(old, new):
        return _adopted(old, new, needed)
    tokens = Correspondence(old, new)
    names = {tokens.old.tokens[old_id]: tokens.new.tokens[at] for old_id, at in tokens.moved.items()}
    roles: dict[str, str | None] = {}
    for role, token in old.declared_roles.items():
        guess = new.roles.get(role)
        if token is not None and token in names and (token in tokens.new.ids or guess is None):
            roles[role] = names[token]
        elif token is None and (guess is None or guess in tokens.old.ids):
            roles[role] = None
    if roles.keys() - new.declared_roles.keys() or old.settings.keys() - new.settings.keys():
        unstated = {key: value for key, value in old.settings.items() if key not in new.settings}
        settings = {**with_new_names(unstated, old, tokens.renamed), **new.settings}
        new = new.replace(settings=settings, roles={**roles, **new.declared_roles})
    return _with_tokens_of(old, new, markers(old.replace(settings=new.settings)) - tokens.renamed.keys())


def descends(old: Tokenizer, new: Tokenizer) -> bool:
    """Extending and pruning keep the tokens in their order, and retraining keeps the stages and the added tokens."""
    before, after = old.get_vocab(), new.get_vocab()
    if (old.normalizer, old.pre_tokenizer) == (new.normalizer, new.pre_tokenizer):
        known = {*after, *(name for names in new.former_names.values() for name in names)}
        if old.added_tokens and all(token.content in known for token in old.added_tokens.values()):
            return True
    # The order of an alphabet is the same everywhere.
    learned = [{token for token in ids if len(token) > 1} for ids in (before, after)]
    ids = [after[token] for token in sorted(learned[0] & learned[1], key=before.__getitem__)]
    in_order = sum(first < second for first, second in pairwise([-1, *ids]))
    return 2 * len(ids) >= min(map(len, learned)) and in_order >= 0.9 * len(ids)


def _adopted(old: Tokenizer, new: Tokenizer, needed: Collection[str]) -> Tokenizer:
    """A token with a role becomes the one that has that role in `new`, unless some file spells out its name."""
    added = {token.content for token in old.added_tokens.values()}
    spelled = markers(old) | (added & set(strings_in(old.settings)))
    names: dict[str, str] = {}
    for role in _ROLES:
        token, other = old.roles.get(role), new.roles.get(role)
        if token is None or other is None or token in spelled or token in names or other in names.values():
            continue
        if new.token_to_id(token) is None and old.token_to_id(other) is None:
            names[token] = other
    # The unknown token is the business of the new model, which may need none.
    roles = {role: token for role, token in old.roles.items() if role != "unk" or new.token_to_id(token) is not None}
    frame = {slot.token for slot in old.layout(2) if slot.sequence is None}
    new = _with_tokens_of(old, new, {*spelled, *needed, *roles.values(), *frame} - names.keys())
    roles = {role: names.get(token, token) for role, token in roles.items()}
    if "unk" in new.roles:
        roles["unk"] = new.roles["unk"]
    former = {**new.former_names, **{name: (token,) for token, name in names.items()}}
    new = framed_like(old, new, names).replace(settings={**new.settings, **old.settings}, former_names=former)
    return new.replace(roles=dict.fromkeys(_ROLES)).with_roles(**roles)


def markers(tokenizer: Tokenizer) -> set[str]:
    """The added tokens that a tokenizer's chat templates can write, apart from runs of white space."""
    texts = _template_texts(tokenizer)
    contents = (token.content for token in tokenizer.added_tokens.values())
    return {content for content in contents if content.strip() and any(content in text for text in texts)}


def _template_texts(tokenizer: Tokenizer) -> list[str]:
    """The source of each template, and what it writes, since a name may be built from parts."""
    chats = [*CHATS, *([*CHATS[2][:2], {"role": role, "content": "4"}] for role in ("tool", "developer"))]
    written = (render_chat(tokenizer, chat, add_generation_prompt=True) or "" for chat in chats)
    return [*strings_in(tokenizer.settings.get("chat_template")), *written]


def _with_tokens_of(old: Tokenizer, new: Tokenizer, contents: Collection[str]) -> Tokenizer:
    """A normalizer that puts a space before the text would do so before a normalized token, which would not match."""
    present = {token.content for token in new.added_tokens.values()}
    flags = {token.content: token for _, token in sorted(old.added_tokens.items())}
    flags |= {name: lexigraft.AddedToken(name, special=True) for name in sorted(contents) if name not in flags}
    missing = [token for name, token in flags.items() if name in contents and name not in present]
    return new.with_tokens([attrs.evolve(token, id=None, normalized=False) for token in missing]) if missing else new


def frame_of(tokenizer: Tokenizer, names: Mapping[str, str]) -> list[list[str]]:
    """What stands around one text and around two, as `TemplateProcessing` takes it, with some tokens renamed."""

    def name(slot: Slot) -> str:
        return names.get(slot.token, slot.token) if slot.sequence is None else f"${'AB'[slot.sequence]}"

    return [[f"{name(slot)}:{slot.type_id}" for slot in tokenizer.layout(sequences)] for sequences in (1, 2)]


def framed_like(old: Tokenizer, new: Tokenizer, names: Mapping[str, str]) -> Tokenizer:
    """`new`, putting around a text the tokens that `old` does."""
    if (frame := frame_of(old, names)) == frame_of(new, {}):
        return new
    return new.replace(post_processor=new.registry.get("post_processor", "TemplateProcessing")(*frame))


def strings_in(value: object) -> Iterator[str]:
    """Every string among the values of a JSON document."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Iterable):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from strings_in(member)


def with_new_names(document: Mapping[str, Any], old: Tokenizer, renamed: Mapping[str, str]) -> Mapping[str, Any]:
    """A document that names tokens of `old`, after some were renamed. A template that cannot follow is refused."""
    if not renamed:
        return document
    holder = old.replace(settings=document)
    texts = [*strings_in(document), *_template_texts(holder)]
    if not any(name in text for name in renamed for text in texts):
        return document
    try:
        return lexigraft.rename(holder, renamed).settings
    except InvalidValueError as error:
        raise InvalidValueError(f"the model's files use the old names of renamed tokens: {error}") from None
