"""The fields of sentencepiece_model.proto that decide ids, with their numbers and defaults."""

from enum import IntEnum
from typing import Any, Final, TypeVar

import attrs

from lexigraft import InvalidValueError
from lexigraft_formats.sentencepiece.wire import Value, read_fields, write_field

M = TypeVar("M")

MODEL_TYPES: Final = {1: "Unigram", 2: "BPE", 3: "word", 4: "char"}
ROLES: Final = ("unk", "bos", "eos", "pad")


class PieceType(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


def _field(number: int, default: object) -> Any:
    return attrs.field(default=default, metadata={"number": number})


@attrs.frozen
class PieceProto:
    text: str = _field(1, "")
    score: float = _field(2, 0.0)
    type: int = _field(3, int(PieceType.NORMAL))


@attrs.frozen
class TrainerSpec:
    model_type: int = _field(3, 1)
    vocab_size: int = _field(4, 8000)
    treat_whitespace_as_suffix: bool = _field(24, False)
    byte_fallback: bool = _field(35, False)
    unk_id: int = _field(40, 0)
    bos_id: int = _field(41, 1)
    eos_id: int = _field(42, 2)
    pad_id: int = _field(43, -1)
    unk_piece: str = _field(45, "<unk>")
    bos_piece: str = _field(46, "<s>")
    eos_piece: str = _field(47, "</s>")
    pad_piece: str = _field(48, "<pad>")


@attrs.frozen
class NormalizerSpec:
    name: str = _field(1, "")
    precompiled_charsmap: bytes = _field(2, b"")
    add_dummy_prefix: bool = _field(3, True)
    remove_extra_whitespaces: bool = _field(4, True)
    escape_whitespaces: bool = _field(5, True)


@attrs.frozen
class ModelProto:
    pieces: list[PieceProto]
    trainer: TrainerSpec
    normalizer: NormalizerSpec
    denormalizer: NormalizerSpec = NormalizerSpec()

    @classmethod
    def parse(cls, data: bytes) -> "ModelProto":
        messages: dict[int, list[bytes]] = {1: [], 2: [], 3: [], 5: []}
        for number, value in read_fields(data):
            if number in messages:
                messages[number].append(_checked(value, bytes, f"field {number}"))
        if not messages[3]:  # it comes last, so a file that was cut between two pieces is noticed
            raise InvalidValueError("it has no normalizer_spec")
        return cls(
            [_parse(PieceProto, piece) for piece in messages[1]],
            _parse(TrainerSpec, b"".join(messages[2])),
            _parse(NormalizerSpec, b"".join(messages[3])),
            _parse(NormalizerSpec, b"".join(messages[5])),
        )

    def serialize(self) -> bytes:
        messages: list[tuple[int, Any]] = [
            *((1, piece) for piece in self.pieces),
            (2, self.trainer),
            (3, self.normalizer),
        ]
        return b"".join(write_field(number, _serialize(message)) for number, message in messages)


def _parse(message: type[M], data: bytes) -> M:
    given = dict(read_fields(data))
    values = {}
    for field in attrs.fields(message):  # type: ignore[arg-type]
        if (number := field.metadata["number"]) in given:
            values[field.name] = _checked(given[number], field.type, f"{message.__name__}.{field.name}")
    return message(**values)


def _checked(value: Value, kind: type, name: str) -> Any:
    if kind is str and isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise InvalidValueError(f"{name} is {value[:40]!r}, which is not UTF-8") from None
    if not isinstance(value, int if kind is bool else kind):
        raise InvalidValueError(f"{name} has the wrong wire type")
    return kind(value)


def _serialize(message: Any) -> bytes:
    fields = attrs.fields(type(message))
    return b"".join(write_field(field.metadata["number"], getattr(message, field.name)) for field in fields)
