"""Choosing among the tokens of another vocabulary: try them all on the corpus, and drop the least useful."""

from collections.abc import Sequence

from lexigraft import WordCounts
from lexigraft.plugin import Extension
from lexigraft_wordpiece.pruning import drop_least_useful
from lexigraft_wordpiece.segmentation import Segmentation, WordPieceFields, stranded_characters


def borrowed_tokens(model: WordPieceFields, tokens: Sequence[str], words: WordCounts, job: Extension) -> list[str]:
    """Up to `len(job.ids)` tokens: those that the words use, the most used first, and then the others in order."""
    prefix = model.continuing_subword_prefix
    needed = dict.fromkeys(sorted(stranded_characters(model, job.reserved) - job.reserved))
    offered = [
        token
        for token in tokens
        if token not in needed and len(token.removeprefix(prefix)) <= model.max_input_chars_per_word
    ]
    corpus = Segmentation(model, words)
    corpus.add([*needed, *offered])
    usage = corpus.usage()
    used, unused = [token for token in offered if token in usage], [token for token in offered if token not in usage]
    if (excess := min(len(needed) + len(used) - len(job.ids), len(used))) > 0:
        corpus.remove(unused)
        with job.progress("Borrowing", excess) as advance:
            dropped = drop_least_useful(corpus, used, excess, advance)
        used, usage = [token for token in used if token not in dropped], corpus.usage()
    return [*needed, *sorted(used, key=lambda token: -usage.get(token, 0)), *unused][: len(job.ids)]
