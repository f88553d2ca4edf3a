"""From a corpus to a finished folder."""

from collections.abc import Iterable, Iterator
from itertools import chain
from os import PathLike

import numpy as np

from lexigraft import Corpus, InvalidValueError, Tokenizer
from lexigraft.plugin import Executor, check_texts, checked, quoted, warn
from lexigraft_scale import Part, cut_into_parts, digest, executor_or_default, fingerprint, part_progress
from lexigraft_workflows.files import JobFiles
from lexigraft_workflows.shards.encoder import PartEncoder
from lexigraft_workflows.shards.folder import FORMAT, Manifest, Shard, finish, prepare


@checked
def encode_to_shards(
    tokenizer: Tokenizer,
    corpus: Iterable[str],
    folder: str | PathLike[str],
    *,
    executor: Executor | None = None,
    shard_tokens: int = 100_000_000,
    end_of_text: str | None = None,
    add_special_tokens: bool = True,
    split_special_tokens: bool | None = None,
    show_progress: bool = False,
) -> Manifest:
    """Write the ids of every document to `folder`, with no truncation or padding, and `manifest.json` last.

    A second call does only the parts that are missing, or whose input or settings have changed.

    Args:
        corpus: A `Corpus`, or any iterable of str.
        shard_tokens: The most ids in a shard. No document is split, so a longer one gets a shard of its own.
        end_of_text: A token to put after each document.
        split_special_tokens: Take special tokens in the text as plain text. By default the tokenizer's settings decide.
    """
    check_texts(corpus)
    executor = executor_or_default(executor)
    if not isinstance(shard_tokens, int) or isinstance(shard_tokens, bool) or shard_tokens < 1:
        raise InvalidValueError(f"shard_tokens is {shard_tokens!r}; give a whole number of at least 1")
    end_id = tokenizer.token_to_id(end_of_text) if isinstance(end_of_text, str) else None
    if end_of_text is not None and end_id is None:
        hint = f"; its end token is {quoted(tokenizer.roles['eos'])}" if "eos" in tokenizer.roles else ""
        raise InvalidValueError(f"end_of_text is {end_of_text!r:.60}, which is not a token of this tokenizer{hint}")

    if split_special_tokens is None:
        split_special_tokens = tokenizer.settings.get("split_special_tokens") is True

    files = JobFiles()
    files.reads_corpus(corpus.files if isinstance(corpus, Corpus) else ())
    folder = prepare(folder, files)
    sha256, tokenizer = fingerprint(tokenizer), tokenizer.replace(truncation=None, padding=None)
    # A post-processor may bring ids of its own.
    largest = max([tokenizer.id_limit - 1, 0, *tokenizer.encode("", add_special_tokens=add_special_tokens).ids])
    dtype = np.min_scalar_type(largest).name
    options = (dtype, shard_tokens, end_id, add_special_tokens, split_special_tokens)
    task = PartEncoder(tokenizer, folder, digest((sha256, options)), *options)
    with part_progress("Encoding", corpus, show_progress) as finished:
        shards = executor.map_reduce(task, _warn_of_changes(task, cut_into_parts(corpus)), _in_order, finished)

    documents, tokens = sum(shard.documents for shard in shards), sum(shard.tokens for shard in shards)
    manifest = Manifest(FORMAT, 1, sha256, dtype, end_id, documents, tokens, shards)
    finish(folder, manifest)
    return manifest


def _warn_of_changes(task: PartEncoder, parts: Iterable[Part]) -> Iterator[Part]:
    """The same parts, with a warning at the first whose shards are about to be replaced."""
    warned = False
    for part in parts:
        if not warned and (record := task.record_of(part)) and record.version != task.version_of(part):
            what = part.names[0] if part.names else "the text"
            warn(
                f"{task.folder}: {what}, the tokenizer or the settings have changed; what they affect is encoded again"
            )
            warned = True
        yield part


def _in_order(results: Iterable[list[Shard]]) -> list[Shard]:
    return sorted(chain.from_iterable(results), key=lambda shard: (len(shard.ids), shard.ids))
