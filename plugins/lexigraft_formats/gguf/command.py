"""`lexigraft to-gguf`. Showing the help imports nothing heavy."""

import json
import os
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from lexigraft import FileError, InvalidValueError, LexigraftError, Tokenizer
from lexigraft.plugin import file_error

_SCRIPT = "convert_hf_to_gguf.py"
_LINES_SHOWN = 12


class ToGguf:
    """Convert a model with a changed vocabulary to GGUF, for llama.cpp.

    lexigraft to-gguf smollm2-et/ -o smollm2-et.gguf --converter llama.cpp/

    llama.cpp's own converter, which stays as it is, writes the weights, and lexigraft supplies the vocabulary.
    """

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("model", type=Path, help="a transformers folder, such as lexigraft graft writes")
        add("-o", "--output", type=Path, required=True, help="the GGUF file to write")
        add("--converter", type=Path, required=True, help=f"llama.cpp's {_SCRIPT}, or the folder that has it")
        add("--outtype", default="auto", help="the type of the weights, such as f32, f16, bf16 or q8_0 (default: auto)")
        add("--python", default=sys.executable, help="a Python that has the converter's packages (default: this one)")
        add("--lossy", action="store_true", help="convert even if llama.cpp will give other ids")

    def run(self, args: Namespace) -> None:
        from lexigraft_formats.gguf.writing import to_metadata

        script = args.converter / _SCRIPT if args.converter.is_dir() else args.converter
        if not script.is_file() or script.suffix != ".py":
            raise FileError(f"{args.converter}: this is not {_SCRIPT} or its folder; it comes with llama.cpp's source")
        if not (args.model / "config.json").is_file():
            raise FileError(f"{args.model}: this is not a model's folder, since it has no config.json")
        if args.output.suffix.lower() != ".gguf" or args.output.is_dir():
            raise InvalidValueError(f"{args.output}: the output must be a file whose name ends with .gguf")
        metadata = to_metadata(Tokenizer.from_pretrained(args.model), args.output, args.lossy)
        try:
            args.output.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".to-gguf-", dir=args.output.parent) as folder:
                vocabulary, result = Path(folder, "vocabulary.json"), Path(folder, "model.gguf")
                vocabulary.write_text(json.dumps(metadata), "ascii")
                arguments = [args.model.resolve(), "--outfile", result, "--outtype", args.outtype]
                _convert(args.python, script.resolve(), vocabulary, arguments)
                os.replace(result, args.output)
        except LexigraftError:
            raise
        except OSError as error:
            raise file_error(args.output, error, "write") from error
        sys.stdout.write(f"Wrote {args.output}, with tokenizer.ggml.pre = {metadata['tokenizer.ggml.pre']}\n")


def _convert(python: str, script: Path, vocabulary: Path, arguments: list[str | Path]) -> None:
    command: list[str | Path] = [python, "-B", Path(__file__).with_name("run_converter.py"), script, vocabulary]
    try:
        done = subprocess.run([*command, *arguments], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise file_error(python, error, "run") from error
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()[-_LINES_SHOWN:]
        raise LexigraftError("\n  ".join([f"{script} failed with exit code {done.returncode}. It ended with:", *lines]))
