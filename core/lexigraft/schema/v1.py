"""Version "1.0" of tokenizer.json, which is the one that we write."""

from typing import Annotated, Any, Literal, TypeAlias

import msgspec

Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0)]
Component: TypeAlias = dict[str, msgspec.Raw]
"""A component's keys, which only its plugin can read."""

NOTES_KEY = "lexigraft"


class AddedTokenV1(msgspec.Struct, kw_only=True):
    id: Count
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool | None = None
    special: bool = False


class TruncationV1(msgspec.Struct, kw_only=True):
    direction: Literal["Right", "Left"] = "Right"
    max_length: Count
    strategy: Literal["LongestFirst", "OnlyFirst", "OnlySecond"] = "LongestFirst"
    stride: Count = 0


class FixedLengthV1(msgspec.Struct, rename={"length": "Fixed"}):
    length: Count


class PaddingV1(msgspec.Struct, kw_only=True):
    strategy: Literal["BatchLongest"] | FixedLengthV1
    direction: Literal["Right", "Left"] = "Right"
    pad_to_multiple_of: Count | None = None
    pad_id: Count
    pad_type_id: Count = 0
    pad_token: str


class NotesV1(msgspec.Struct, omit_defaults=True):
    """What the format has no place for, where it cannot be inferred.

    It is kept under `model.lexigraft`, since other libraries refuse unknown keys at the top and ignore them there.
    """

    roles: dict[str, str | None] = {}
    places: dict[str, Literal["front", "end", "pinned", "kept"]] = {}
    former_names: dict[str, tuple[str, ...]] = {}
    added_vocabulary: Component | None = None
    """Only one that is not the standard one."""


class DocumentV1(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    version: Literal["1.0"] = "1.0"
    truncation: TruncationV1 | None = None
    padding: PaddingV1 | None = None
    added_tokens: list[AddedTokenV1] = []
    normalizer: Component | None = None
    pre_tokenizer: Component | None = None
    post_processor: Component | None = None
    decoder: Component | None = None
    model: Component


STAGES = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
DIRECTIONS: dict[Any, Any] = {"Right": "right", "Left": "left"}
STRATEGIES: dict[Any, Any] = {"LongestFirst": "longest_first", "OnlyFirst": "only_first", "OnlySecond": "only_second"}
