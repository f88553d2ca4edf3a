"""Time lexigraft on your own tokenizer and text, beside `tokenizers` if that is installed.

    python tests/benchmark.py tokenizer.json FILE... [--unit file] [--jobs speed stages added huge]

Each figure is the best of a few runs, each with a newly loaded tokenizer, so the word cache starts cold.
Set LEXIGRAFT_THREADS and RAYON_NUM_THREADS to choose the number of threads.
"""

import argparse
import importlib.util
import time

import lexigraft
from lexigraft import Tokenizer
from lexigraft_text import Regex, normalizers, pre_tokenizers

HUGE_WORDS = {"letter": "a", "spaces": " ", "digits": "7", "newlines": "\n", "CJK": "中", "marks": "\u0301"}


def seconds(make, work, repeats=3):
    """The best time of `work(make())`. Making the tokenizer, and its first call, are not timed."""
    times = []
    while len(times) < repeats and sum(times) < 5:
        tokenizer = make()
        tokenizer.encode("A first call.")
        start = time.perf_counter()
        work(tokenizer)
        times.append(time.perf_counter() - start)
    return min(times)


def report(label, texts, ours, theirs=None):
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    speed = f"{megabytes / ours:8.1f} MB/s" if texts else " " * 13
    beside = f"   tokenizers {theirs:8.3f} s, {theirs / ours:6.1f}x" if theirs else ""
    print(f"{label:<34}{ours:8.3f} s {speed}{beside}", flush=True)


def peer_of(tok):
    """A function that loads the same tokenizer in `tokenizers`, or None."""
    if importlib.util.find_spec("tokenizers") is None:
        return None
    import tokenizers

    text = tok.to_str()
    return lambda: tokenizers.Tokenizer.from_str(text)


def speed(load, texts):
    peer, tok = peer_of(load()), load()
    rows = [row.ids for row in tok.encode_batch(texts)]
    if peer and rows != [row.ids for row in peer().encode_batch_fast(texts)]:
        print("The ids differ from those of tokenizers.")
    lines = [line for text in texts for line in text.splitlines() if line][:50_000]
    text = tok.to_str()
    jobs = {
        "load": ([], lambda t: type(t).from_str(text).encode("A first call."), None),
        "encode a batch": (texts, lambda t: t.encode_batch(texts).flat_ids, lambda t: t.encode_batch_fast(texts)),
        "with offsets": (texts, lambda t: t.encode_batch(texts).flat_offsets, lambda t: t.encode_batch(texts)),
        "a call for each line": (lines, lambda t: [t.encode(line).ids for line in lines], None),
        "decode": (texts, lambda t: t.decode_batch(rows), None),
    }
    for label, (work, ours, theirs) in jobs.items():
        report(label, work, seconds(load, ours), peer and seconds(peer, theirs or ours))
    joined = ["\n".join(texts)]
    report("all as one string", joined, seconds(load, lambda t: t.encode_batch(joined).flat_ids))


class PlainQuotes:
    def normalize(self, text):
        return text.replace("“", '"').replace("”", '"')


def stages(load, texts):
    """What a step in Python costs."""
    tok = load()
    spell = [pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)] if tok.respelling else []
    split = pre_tokenizers.Split(Regex(r" ?\p{L}+| ?\p{N}{1,4}| ?[^\s\p{L}\p{N}]+|\s+"), "isolated")
    variants = {
        "as it is": tok,
        "a normalizer in Python": tok.replace(
            normalizer=normalizers.Sequence([PlainQuotes(), *filter(None, [tok.normalizer])])
        ),
        "a pattern with no scanner": tok.replace(pre_tokenizer=pre_tokenizers.Sequence([split, *spell])),
    }
    for label, variant in variants.items():
        peer = None if "Python" in label else peer_of(variant)
        ours = seconds(variant.replace, lambda t: t.encode_batch(texts).flat_ids)
        report(label, texts, ours, peer and seconds(peer, lambda t: t.encode_batch_fast(texts)))


def added(load, texts):
    """What 20,000 added tokens cost."""
    tokens, peer = [f"new_{n}" for n in range(20_000)], peer_of(load())

    def one_by_one(tok):
        for token in tokens[:4000]:
            tok = tok.with_tokens([token])

    report("load", [], seconds(load, lambda t: load()))
    report("add 20,000 at once", [], seconds(load, lambda t: t.with_tokens(tokens)))
    theirs = peer and seconds(peer, lambda t: [t.add_tokens([token]) for token in tokens[:4000]])
    report("add 4,000 one by one", [], seconds(load, one_by_one), theirs)
    for label, make in ("encode without them", load), ("encode with them", lambda: load().with_tokens(tokens)):
        report(label, texts, seconds(make, lambda t: t.encode_batch(texts).flat_ids))


def huge(load, texts):
    """Whether time stays linear on one huge word: ten times the size should take about ten times as long."""
    long_prefixes = [f"{'a' * 200}{n}" for n in range(20_000)]
    cases = [
        *((f"encode {name}", unit, load, lambda t, text: t.encode_batch([text])) for name, unit in HUGE_WORDS.items()),
        *(
            (f"train on {name}", unit, load, lambda t, text: lexigraft.retrain(t, [text]))
            for name, unit in HUGE_WORDS.items()
        ),
        (
            "added tokens with one prefix",
            "a",
            lambda: load().with_tokens(long_prefixes),
            lambda t, text: t.encode_batch([text]),
        ),
    ]
    for label, unit, make, work in cases:
        words = [unit * (size // len(unit.encode())) for size in (10**6, 10**7)]
        small, large = (seconds(make, lambda t, word=word, work=work: work(t, word), 1) for word in words)
        print(f"{label:<34}1 MB {small:7.3f} s   10 MB {large:7.3f} s   {large / small:5.1f}x", flush=True)


JOBS = {job.__name__: job for job in (speed, stages, added, huge)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tokenizer", help="a file, a folder or a hub id")
    parser.add_argument("files", nargs="+", help="text, JSON Lines, CSV or Parquet")
    parser.add_argument("--unit", choices=["line", "file"], default="line", help="what a document of a text file is")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["speed"])
    args = parser.parse_args()

    def load() -> Tokenizer:
        return lexigraft.load(args.tokenizer).replace(truncation=None, padding=None)

    try:
        texts = list(lexigraft.Corpus(args.files, unit=args.unit))
        for job in args.jobs:
            JOBS[job](load, texts)
    except lexigraft.LexigraftError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
