"""Version "2.0" of tokenizer.json, which tokenizers 1.0 writes, and its migration to the version that we write."""

from typing import Literal

import msgspec

from lexigraft.base.errors import FileError
from lexigraft.base.parsing import decode_json
from lexigraft.protocols.roles import CONVENTIONS
from lexigraft.registry.catalog import Registry
from lexigraft.schema.v1 import STAGES, AddedTokenV1, Component, DocumentV1, PaddingV1, TruncationV1


class AddedTokenV2(AddedTokenV1, kw_only=True):
    control: bool = False
    """A label that changes neither encoding nor decoding."""


class DocumentV2(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A file of version "2.0". Each component is a mapping from its keys to their undecoded JSON."""

    version: Literal["2.0"] = "2.0"
    truncation: TruncationV1 | None = None
    padding: PaddingV1 | None = None
    added_tokens: list[AddedTokenV2] | None = None
    role_to_token: dict[str, str] | None = None
    normalizer: Component | None = None
    piece_normalizer: Component | None = None
    """It rewrites each piece of text between added tokens, which in version "1.0" is a pre-tokenizer's job."""
    pre_tokenizer: Component | None = None
    post_processor: Component | None = None
    decoder: Component | None = None
    model: Component


def migrate(data: bytes, source: str, registry: Registry) -> tuple[DocumentV1, dict[str, str]]:
    """The document of version "1.0" with the same ids, and the roles, for which it has no place."""
    document: DocumentV2 = decode_json(data, DocumentV2, source, "")
    components = registry.hooks.lexigraft_migrate(document=msgspec.structs.asdict(document), source=source)
    if components is None:
        raise FileError(f'{source}: version is "2.0", and no plugin of this registry can convert its components')
    migrated = DocumentV1(
        truncation=document.truncation,
        padding=document.padding,
        added_tokens=list(document.added_tokens or ()),
        **{kind: components[kind] for kind in (*STAGES, "model")},
    )
    roles = {key.removesuffix("_token"): token for key, token in (document.role_to_token or {}).items()}
    return migrated, {role: token for role, token in roles.items() if role in CONVENTIONS}
