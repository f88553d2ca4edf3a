"""Runs under tokenizers 1.0: loads each file, saves it again in a folder, and prints its ids."""

import json
import sys
from pathlib import Path

import tokenizers

job = json.load(sys.stdin)
results = []
for path in map(Path, job["paths"]):
    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    tokenizer.save(str(Path(job["folder"], path.name)))
    compiled = tokenizer.compile()
    results.append([compiled.encode(text).ids for text in job["texts"]])
json.dump(results, sys.stdout)
