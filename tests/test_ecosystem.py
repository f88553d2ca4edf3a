"""A tokenizer inside the libraries that run it in other processes."""

import pytest

from support import run_python

pytestmark = pytest.mark.slow
SETUP = """
from small import TEXTS, trained
tok, texts = trained("bert"), TEXTS * 400
expected = [row.ids for row in tok.encode_batch(texts)]  # threads have run before any fork
"""


def test_datasets_map_with_several_processes():
    pytest.importorskip("datasets")
    done = run_python(
        SETUP
        + """
from datasets import Dataset
from datasets.fingerprint import Hasher
rows = Dataset.from_dict({"text": texts}).map(
    lambda batch: {"ids": [row.ids for row in tok.encode_batch(batch["text"])]}, batched=True, num_proc=2
)
used, fresh, changed = map(Hasher.hash, [tok, tok.replace(), tok.with_tokens(["x y"])])
print(list(rows["ids"]) == expected, used == fresh != changed)
"""
    )
    assert done.stdout == "True True\n", done.stderr


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_data_loader_with_workers(start):
    pytest.importorskip("torch")
    done = run_python(
        SETUP
        + f"""
from torch.utils.data import DataLoader
loader = DataLoader(texts, 1200, num_workers=2, collate_fn=tok.encode_batch, multiprocessing_context={start!r})
print([row.ids for batch in loader for row in batch] == expected)
""",
        timeout=300,
    )
    assert done.stdout == "True\n", done.stderr
