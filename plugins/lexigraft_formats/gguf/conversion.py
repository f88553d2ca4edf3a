"""The operation `to-gguf`. Showing the help imports nothing heavy."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from lexigraft import FileError, InvalidValueError, LexigraftError, Tokenizer
from lexigraft.plugin import InputFile, ModelName, Option
from lexigraft_formats.folders.staging import scratch_folder

_SCRIPT = "convert_hf_to_gguf.py"
_LINES_SHOWN = 12


def to_gguf(
    model: ModelName,
    output: Annotated[str | os.PathLike[str], Option(role="output", holds="model")],
    converter: Annotated[InputFile, Option("--converter")],
    *,
    outtype: str = "auto",
    python: str | None = None,
    lossy: bool = False,
) -> str:
    """Convert a model with a changed vocabulary to GGUF, for llama.cpp.

    llama.cpp's own converter, which stays as it is, writes the weights, and lexigraft supplies the vocabulary.

    Args:
        model: A transformers folder, such as `graft` writes.
        output: The GGUF file to write.
        converter: llama.cpp's convert_hf_to_gguf.py, or the folder that has it.
        outtype: The type of the weights, such as f32, f16, bf16 or q8_0.
        python: A Python that has the converter's packages. By default it is the one that runs lexigraft.
        lossy: Convert even if llama.cpp will give other ids.
    """
    from lexigraft_formats.gguf.stand_in import StandIn
    from lexigraft_formats.gguf.stripping import TELLING_WORDS
    from lexigraft_formats.gguf.writing import to_metadata

    model, output, converter = Path(model), Path(output), Path(converter)
    script = converter / _SCRIPT if converter.is_dir() else converter
    if not script.is_file() or script.suffix != ".py":
        raise FileError(f"{converter}: this is not {_SCRIPT} or its folder; it comes with llama.cpp's source")
    if not (model / "config.json").is_file():
        raise FileError(f"{model}: this is not a model's folder, since it has no config.json")
    if output.suffix.lower() != ".gguf" or output.is_dir():
        raise InvalidValueError(f"{output}: the output must be a file whose name ends with .gguf")
    tokenizer = Tokenizer.from_pretrained(model)
    metadata = to_metadata(tokenizer, output, lossy)
    stand_in = StandIn(model, tokenizer, metadata)
    try:
        with scratch_folder(output.parent) as folder:
            job, result = Path(folder, "job.json"), Path(folder, "model.gguf")
            given = {"metadata": metadata, "telling_words": TELLING_WORDS, **stand_in.write(Path(folder, "base"))}
            job.write_text(json.dumps(given), "ascii")
            arguments: list[str | Path] = [model.resolve(), "--outfile", result, "--outtype", outtype]
            _convert(python or sys.executable, script.resolve(), job, arguments)
            os.replace(result, output)
    except LexigraftError:
        raise
    except OSError as error:
        raise FileError.from_os_error(output, error, "write") from error
    return f"Wrote {output}, with tokenizer.ggml.pre = {metadata['tokenizer.ggml.pre']}"


def _convert(python: str, script: Path, job: Path, arguments: list[str | Path]) -> None:
    command: list[str | Path] = [python, "-B", Path(__file__).with_name("run_converter.py"), script, job]
    try:
        done = subprocess.run([*command, *arguments], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise FileError.from_os_error(python, error, "run") from error
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()[-_LINES_SHOWN:]
        raise LexigraftError("\n  ".join([f"{script} failed with exit code {done.returncode}. It ended with:", *lines]))
