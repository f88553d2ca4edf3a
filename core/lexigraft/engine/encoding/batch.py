"""The result of encoding many texts: one flat buffer of ids."""

from array import array
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, pairwise
from typing import TYPE_CHECKING, Any, cast, overload

from lexigraft.base.errors import InvalidTypeError, InvalidValueError
from lexigraft.base.lazy import cached
from lexigraft.engine.encoding.columns import masks_of
from lexigraft.engine.encoding.encoding import Encoding
from lexigraft.engine.encoding.engine import Call
from lexigraft.engine.encoding.request import Request, Run, Text, run_length

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Batch(Sequence[Encoding]):
    """A sequence of encodings that also gives them as numpy arrays."""

    def __init__(self, request: Request, inputs: list[Any]) -> None:
        self._request: Request | None = request
        self._inputs = inputs
        self._encodings: dict[int, Encoding] = {}
        self._call = request.whole_rows if all(issubclass(kind, str) for kind in set(map(type, inputs))) else None
        self._length = 0
        self._first_indices: Sequence[int] = range(len(inputs))
        if self._call:
            self._ids, self._starts, *_ = request.engine.encode(inputs, self._call)
        else:
            self._assemble(request)

    def _assemble(self, request: Request) -> None:
        rows = [_sequences(request, item, index) for index, item in enumerate(self._inputs)]
        self._inputs = [row if request.is_pretokenized else [strings[0] for strings in row] for row in rows]
        strings = [string for row in rows for sequence in row for string in sequence]
        flat = request.engine.encode(strings, Call(request.split_special_tokens, seed=request.seed))

        first_indices, bounds, self._runs, index = [], [], [], 0
        for row in rows:
            first_indices.append(index)
            edges = list(accumulate(map(len, row), initial=index))
            index = edges[-1]
            bounds.append([flat.starts[edge] for edge in edges])
            self._runs.append(request.runs(request.windows([end - start for start, end in pairwise(bounds[-1])])))
        self._first_indices = first_indices
        if request.padding:
            self._length = request.padding.padded_length(max(map(run_length, self._runs), default=0))
            self._runs = [request.padded(runs, self._length) for runs in self._runs]

        ids, starts, source = array("I"), array("q", [0]), flat.ids.cast("B")
        for runs, origins in zip(self._runs, bounds, strict=True):
            for slot, start, end, _ in runs:
                if slot.sequence is None:
                    ids += array("I", [slot.id]) * (end - start)
                else:
                    ids.frombytes(source[4 * (origins[slot.sequence] + start) : 4 * (origins[slot.sequence] + end)])
            starts.append(len(ids))
        self._ids, self._starts = memoryview(ids), memoryview(starts)

    def __len__(self) -> int:
        return len(self._starts) - 1

    @overload
    def __getitem__(self, index: int) -> Encoding: ...
    @overload
    def __getitem__(self, index: slice) -> list[Encoding]: ...
    def __getitem__(self, index: int | slice) -> Encoding | list[Encoding]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        if not -len(self) <= index < len(self):
            raise IndexError(f"the batch has {len(self)} rows, so there is no row {index}")
        row = index % len(self)
        if row not in self._encodings:
            ids = self._ids[self._starts[row] : self._starts[row + 1]].tolist()
            texts = (self._inputs[row],) if self._call else tuple(self._inputs[row])
            encoding = Encoding(
                ids, texts, self._request, self._first_indices[row], len(ids) if self._call else self._length
            )
            if not self._call:
                encoding._layout = masks_of(self._runs[row])
            self._encodings[row] = encoding
        return self._encodings[row]

    @cached
    def flat_ids(self) -> "NDArray[np.uint32]":
        """Every row's ids, end to end."""
        import numpy as np

        return np.frombuffer(self._ids, np.uint32)

    @cached
    def row_starts(self) -> "NDArray[np.int64]":
        """Row `i` is `flat_ids[row_starts[i] : row_starts[i + 1]]`."""
        import numpy as np

        return np.frombuffer(self._starts, np.int64)

    @cached
    def flat_offsets(self) -> "NDArray[np.uint32]":
        """A start and an end, in characters of its own text, for each entry of `flat_ids`."""
        import numpy as np

        if self._call and self._request:
            call = self._call._replace(details=True, trim=True, only_offsets=True)
            offsets = self._request.engine.encode(self._inputs, call).offsets
        else:
            offsets = memoryview(
                array("I", [bound for encoding in self for span in encoding.offsets for bound in span])
            )
        return np.frombuffer(offsets, np.uint32).reshape(-1, 2)

    @cached
    def _runs(self) -> list[list[Run]]:
        """The layout of rows that needed no truncation, padding or pairing. Any other batch sets this itself."""
        return [cast(Request, self._request).whole_runs(end - start) for start, end in pairwise(self._starts)]

    def to_numpy(self) -> "dict[str, NDArray[np.int64]]":
        """`input_ids`, `attention_mask` and `token_type_ids`, each of shape (rows, length), as models take them."""
        import numpy as np

        lengths = np.diff(self.row_starts)
        if len(self) and lengths.min() != lengths.max():
            raise InvalidValueError(
                f"the rows have {lengths.min()} to {lengths.max()} tokens; "
                "encode with padding=Padding(), and with truncation if you pad to a fixed length"
            )
        runs = list(chain.from_iterable(self._runs))
        counts = np.array([run.end - run.start for run in runs], np.int64)
        columns = {
            "input_ids": self.flat_ids.astype(np.int64),
            "attention_mask": np.repeat(np.array([run.attended for run in runs], np.int64), counts),
            "token_type_ids": np.repeat(np.array([run.slot.type_id for run in runs], np.int64), counts),
        }
        return {name: column.reshape(len(self), lengths.max(initial=0)) for name, column in columns.items()}

    def __getstate__(self) -> tuple[Any, ...]:
        return self._ids.tobytes(), self._starts.tobytes(), [list(map(tuple, runs)) for runs in self._runs], list(self)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        ids, starts, rows, encodings = state
        self._runs = [[Run(*run) for run in runs] for runs in rows]
        self._ids, self._starts = memoryview(array("I", ids)), memoryview(array("q", starts))
        self._encodings, self._request, self._call = dict(enumerate(encodings)), None, None

    def __repr__(self) -> str:
        return f"Batch({len(self)} rows, {len(self._ids)} tokens)"


def encode_text(request: Request, text: Text, pair: Text | None) -> Encoding:
    row = [request.strings(text, "the text"), *([] if pair is None else [request.strings(pair, "the pair")])]
    texts = row if request.is_pretokenized else [strings[0] for strings in row]
    return Batch(request, texts if pair is None else [texts])[0]


def _sequences(request: Request, item: Any, index: int) -> list[Sequence[str]]:
    """The strings of an input's one or two sequences."""
    name = f"text {index}"
    is_pair = (isinstance(item, list | tuple) or getattr(item, "ndim", 0) > 0) and len(item) == 2
    if is_pair and request.is_pretokenized:
        is_pair = not isinstance(item[0], str)
    texts: Sequence[Text] = item if is_pair else [item]
    return [request.strings(text, name) for text in texts]


def listed_inputs(texts: Any, pair: Any) -> list[Any]:
    """The inputs of a batch call as a list."""
    for name, given in ("texts", texts), ("pair", () if pair is None else pair):
        if isinstance(given, str | bytes | Mapping) or not (
            hasattr(given, "__iter__") or hasattr(given, "__getitem__")
        ):
            raise InvalidTypeError(
                f"{name} must be an iterable of texts, not a {type(given).__name__}; for one text, use encode"
            )
    if pair is None:
        return list(texts)
    texts, pair = list(texts), list(pair)
    if len(texts) != len(pair):
        raise InvalidValueError(f"there are {len(texts)} texts, but pair has {len(pair)}")
    return list(zip(texts, pair, strict=True))
