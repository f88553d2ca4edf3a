"""Which token is the unknown one, the padding, the end of a text, and so on."""

from collections.abc import Callable, Container, Mapping
from typing import Final

from lexigraft.protocols.abilities import NamingRoles, can
from lexigraft.protocols.stages import flatten

CONVENTIONS: Final = {
    "unk": ("[UNK]", "<unk>", "<|unk|>"),
    "bos": ("<s>", "<bos>", "[BOS]", "<|begin_of_text|>", "<|startoftext|>", "<|bos|>", "<|endoftext|>"),
    "eos": ("</s>", "<eos>", "[EOS]", "<|end_of_text|>", "<|endoftext|>", "<|eos|>"),
    "pad": ("[PAD]", "<pad>", "<|pad|>", "<|padding|>"),
    "cls": ("[CLS]", "<cls>"),
    "sep": ("[SEP]", "<sep>"),
    "mask": ("[MASK]", "<mask>", "<|mask|>"),
}


def infer_roles(
    declared: Mapping[str, str | None],
    stated: Mapping[str, str | None],
    post_processor: object,
    special: Container[str],
    exists: Callable[[str], bool],
) -> dict[str, str]:
    """Each role's token: the declared one, else one that a component states, else a special one of a usual name."""
    naming = [step for step in flatten(post_processor) if can(step, NamingRoles)]
    by_layout = {role: token for step in naming for role, token in step.roles.items()}
    roles = {}
    for role, names in CONVENTIONS.items():
        candidates = [stated.get(role), by_layout.get(role), *(name for name in names if name in special)]
        token = declared.get(role, next((token for token in candidates if token and exists(token)), None))
        if token is not None:
            roles[role] = token
    return roles
