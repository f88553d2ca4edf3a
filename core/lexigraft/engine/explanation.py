"""Which stages of a pipeline run in C++, and which in Python."""

from typing import NamedTuple

from lexigraft.base.kernels import kernel_of
from lexigraft.engine.components import Components
from lexigraft.engine.encoding.columns import trimmers_of
from lexigraft.engine.encoding.native_engine import NativeEngine
from lexigraft.protocols.stages import flatten


class Stage(NamedTuple):
    kind: str
    name: str
    native: bool


class Explanation(str):
    """A table with a line for each step, which says "native" or "python". `stages` has the same as data."""

    stages: tuple[Stage, ...]

    def __repr__(self) -> str:
        return str(self)


def explain(pipeline: Components) -> Explanation:
    driver = isinstance(pipeline._engine, NativeEngine)

    def stage(kind: str, step: object, needs_kernel: bool = True) -> Stage:
        return Stage(kind, type(step).__name__, driver and (not needs_kernel or kernel_of(step) is not None))

    post_processors = flatten(pipeline.post_processor)
    stages = [
        Stage("added tokens", str(len(pipeline.added_vocabulary.ids)), driver),
        *(stage("normalizer", step) for step in flatten(pipeline.normalizer)),
        *(stage("pre-tokenizer", step) for step in flatten(pipeline.pre_tokenizer)),
        stage("model", pipeline.model),
        # A layout is worked out once, and the driver fills it in. Only trimming is work for each token.
        *(stage("post-processor", step, bool(trimmers_of([step]))) for step in post_processors),
        *(Stage("decoder", name, native) for name, native in pipeline._decoding.explain()),
    ]
    width = max(len(stage.name) for stage in stages)
    table = Explanation(
        "\n".join(f"{kind:<14}  {name:<{width}}  {'native' if native else 'python'}" for kind, name, native in stages)
    )
    table.stages = tuple(stages)
    return table
