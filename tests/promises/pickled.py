"""One of each thing that users pickle. A release runs this file, from this folder, to write its own into pickles/."""

import pickle
import sys
from pathlib import Path

import lexigraft
from lexigraft import AddedToken, Padding, Registry, Truncation
from lexigraft_bpe import BpeTrainer

SAVED = Path(__file__).parent / "saved/0.1.0"
TEXT = "the new trees, 12 of them<tool>"


def things():
    found = {name: lexigraft.load(SAVED / name) for name in ("bpe.json", "unigram.json", "wordpiece.json", "folder")}
    found["pieces.model"] = lexigraft.load(SAVED / "pieces.model")
    tok, reports = found["bpe.json"], []
    folded = lexigraft.fold(tok, ["lexigraft"], report=reports.append)
    return found | {
        "own registry": tok.replace(registry=Registry(), padding=Padding(9, pad_token="<pad>")),
        "encoding": tok.encode(TEXT, truncation=Truncation(6)),
        "batch": tok.encode_batch([TEXT, "a"]),
        "counts": lexigraft.count_words(tok, [TEXT]),
        "token": AddedToken("<x>", lstrip=True),
        "trainer": BpeTrainer(vocab_size=300),
        "fold report": reports[0],
        "comparison": lexigraft.compare(tok, folded, ["lexigraft"]),
        "findings": lexigraft.check(tok),
        "error": lexigraft.FileError("a.json: it is empty"),
    }


if __name__ == "__main__":
    Path("pickles", f"{sys.argv[1]}.pickle").write_bytes(pickle.dumps(things()))
