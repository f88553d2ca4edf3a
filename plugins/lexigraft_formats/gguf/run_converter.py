"""A script that runs llama.cpp's converter as it is, and has it write a vocabulary that is given.

    python run_converter.py CONVERTER METADATA.json [the converter's arguments]

It imports nothing of lexigraft, so that it runs in whichever Python has the converter's packages.
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

_PREFIX = "tokenizer.ggml."
_EMBEDDINGS = "token_embd.weight"
_UNUSED = 5
_VOCABULARY_KEYS = ("scores", "merges", "precompiled_charsmap", "add_space_prefix", "remove_extra_whitespaces")


def put(writer: Any, key: str, value: Any) -> None:
    """Give a `GGUFWriter` a value, with the type that llama.cpp expects."""
    if isinstance(value, list):
        writer.add_array(key, bytes(value) if key.endswith("charsmap") else value)
    else:
        {bool: writer.add_bool, int: writer.add_uint32, str: writer.add_string}[type(value)](key, value)


def replace_vocabulary(writer: Any, metadata: dict[str, Any]) -> None:
    """Put our vocabulary in place of the converter's, which has no true scores for a tokenizer.json."""
    written, ours = writer.kv_data[0], dict(metadata)
    if f"{_PREFIX}tokens" not in written:
        return
    # llama.cpp wants a token for each row of the embeddings, which may be padded.
    rows = [shard[_EMBEDDINGS].shape[0] for shard in writer.tensors if _EMBEDDINGS in shard]
    padding = range(len(ours[f"{_PREFIX}tokens"]), rows[0] if rows else len(written[f"{_PREFIX}tokens"].value))
    ours[f"{_PREFIX}tokens"] += [f"<unused id {at}>" for at in padding]
    ours[f"{_PREFIX}token_type"] += [_UNUSED] * len(padding)
    if scores := ours.get(f"{_PREFIX}scores"):
        scores += [min(scores)] * len(padding)
    # It also knows which tokens begin and end a turn in each architecture.
    for role in ("bos", "eos"):
        if (key := f"{_PREFIX}{role}_token_id") in written and not ours[f"{_PREFIX}add_{role}_token"]:
            ours.pop(key, None)
    for key in _VOCABULARY_KEYS:
        written.pop(_PREFIX + key, None)
    for key, value in ours.items():
        if key.startswith(_PREFIX) or key not in written:
            written.pop(key, None)
            put(writer, key, value)


def main() -> None:
    script, metadata = Path(sys.argv[1]), json.loads(Path(sys.argv[2]).read_bytes())
    sys.argv, sys.path[0] = [str(script), *sys.argv[3:]], str(script.parent)
    converter = importlib.import_module(script.stem)

    # The converter names a pre-tokenizer by a hash of the ids of a text, which any change of vocabulary alters.
    classes = [converter.ModelBase]
    for model_class in classes:
        classes += model_class.__subclasses__()
        if "get_vocab_base_pre" in vars(model_class):
            model_class.get_vocab_base_pre = lambda *_: metadata[f"{_PREFIX}pre"]

    writer_class = converter.gguf.GGUFWriter
    write_header = writer_class.write_header_to_file

    def write_our_header(writer: Any, *args: Any, **options: Any) -> None:
        replace_vocabulary(writer, metadata)
        write_header(writer, *args, **options)

    writer_class.write_header_to_file = write_our_header
    converter.main()


if __name__ == "__main__":
    main()
