"""Word counts are exact, or say what they lack, however the corpus is cut, budgeted or interrupted."""

import random
from collections import Counter

import pytest

import lexigraft
from lexigraft import Corpus, FileError, InvalidValueError, LexigraftWarning, Tokenizer, WordCounts, count_words
from lexigraft_bpe import BpeTrainer
from lexigraft_readers import parts as file_parts
from lexigraft_scale import parts
from lexigraft_scale.budget import Spills, most_frequent
from long_jobs import files_read, peak_memory, rewrite_in_disguise, write_files, zipf_lines
from support import pure

LINES = zipf_lines(3000)
EXPECTED = Counter(" ".join(LINES).split())


@pytest.fixture(scope="module")
def tok():
    return Tokenizer.preset("bert").replace(normalizer=None)


class Shuffling:
    """An executor that takes the parts backwards, does each twice, and combines in pairs."""

    def map_reduce(self, work, parts, combine, finished):
        results = [[work(part), work(part)][1] for part in reversed(list(parts))]
        while len(results) > 1:
            results.append(combine([results.pop(0), results.pop(0)]))
        return combine(results)


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(file_parts, "RANGE_BYTES", 20_000)
    monkeypatch.setattr(file_parts, "GROUP_BYTES", 0)
    monkeypatch.setattr(parts, "STREAM_CHARS", 50_000)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("budget", [None, "1GB"])
@pytest.mark.parametrize("executor", [None, Shuffling()], ids=["threads", "shuffling"])
@pytest.mark.parametrize("resumable", [False, True])
def test_counts_are_exact_in_every_mode(tok, tmp_path, budget, executor, resumable):
    options = {"memory_budget": budget, "executor": executor, "checkpoint": tmp_path / "kept" if resumable else None}
    for texts in (iter(LINES), Corpus(write_files(tmp_path / "corpus", LINES, 3))):
        counts = count_words(tok, texts, **options)
        assert (dict(counts), counts.dropped_up_to) == (EXPECTED, 0)
    assert count_words(tok, [], **options) == {}


@pytest.mark.parametrize(
    ("texts", "remedy"),
    [
        ("a b", r"pass \[text\]"),
        (5, "iterable of str"),
        (["a", ["b"]], "text 1 is list.*flatten"),
        ([{"text": "a"}], "pick"),
    ],
)
def test_what_is_not_texts_is_refused_with_the_remedy(tok, texts, remedy):
    with pytest.raises(InvalidValueError, match=remedy):
        count_words(tok, texts)


@pytest.mark.parametrize(
    "options",
    [{"memory_budget": "lots"}, {"memory_budget": 4}, {"memory_budget": True}, {"executor": "dask"}, {"checkpoint": 1}],
    ids=str,
)
def test_bad_options_are_refused(tok, options):
    with pytest.raises(InvalidValueError, match=str(*options)):
        count_words(tok, ["a"], **options)


def test_names_of_files_in_place_of_texts_are_refused(tok):
    assert count_words(tok, iter([__file__]))
    with pytest.raises(ValueError, match=r"pass Corpus\(paths\)"):
        count_words(tok, [__file__])


def test_a_misspelt_option_is_not_ignored(tok):
    with pytest.raises(TypeError, match="memory_budget"):
        lexigraft.train(tok, ["a"], BpeTrainer(vocab_size=50), memory_buget="1GB")


@pytest.mark.parametrize("budget", [None, "1MB"])
@pytest.mark.parametrize("resumable", [False, True])
def test_an_error_of_the_iterator_reaches_the_caller_intact(tok, tmp_path, budget, resumable):
    failure = OSError("the database is gone")

    def texts():
        yield "a b"
        raise failure

    with pytest.raises(OSError, match="database") as caught:
        count_words(tok, texts(), memory_budget=budget, checkpoint=tmp_path if resumable else None)
    assert caught.value is failure
    assert not list(tmp_path.iterdir())


def budgeted(tok, texts, **options):
    with pytest.warns(LexigraftWarning, match="dropped rare words"):
        return count_words(tok, texts, memory_budget="100kB", **options)


def test_a_budget_keeps_exact_counts_of_the_most_frequent_words(tok):
    counts = budgeted(tok, LINES)
    assert 150 < len(counts) < len(EXPECTED) // 2
    assert all(count == EXPECTED[word] >= counts.dropped_up_to for word, count in counts.items())
    assert max(count for word, count in EXPECTED.items() if word not in counts) == counts.dropped_up_to


@pytest.mark.usefixtures("small_parts")
def test_a_budget_gives_one_result_for_any_order_threads_executor_and_path(tok, tmp_path, monkeypatch):
    first = budgeted(tok, LINES)
    shuffled = random.Random(1).sample(LINES, len(LINES))
    monkeypatch.setenv("LEXIGRAFT_THREADS", "3")
    assert budgeted(tok, shuffled) == first
    assert budgeted(tok, Corpus(write_files(tmp_path, shuffled, 4)), executor=Shuffling()) == first
    with pure():
        assert budgeted(Tokenizer.preset("bert").replace(normalizer=None), shuffled) == first


def test_words_that_tie_share_a_budget_evenly(tok):
    counts = budgeted(tok, [f"{letter}{number:04}" for letter in "az" for number in range(3000)])
    letters = Counter(word[0] for word in counts)
    assert letters["a"] > 100
    assert abs(letters["a"] - letters["z"]) <= 1


def test_counts_above_32_bits_survive_spills_and_sums(tmp_path):
    spills, part = Spills(str(tmp_path)), WordCounts({"a": 2**32 - 1, "b": 1})
    assert most_frequent(spills.merge(spills.spill(part) for _ in range(70)), 10**6) == {"a": 70 * (2**32 - 1), "b": 70}


COUNT = """
import lexigraft, sys
tok = lexigraft.Tokenizer.preset("bert").replace(normalizer=None)
"""


@pytest.mark.slow
def test_ten_times_the_text_takes_the_same_memory(tmp_path):
    files = write_files(tmp_path, LINES * 20, 1)
    work = f"lexigraft.count_words(tok, lexigraft.Corpus([{str(files)!r}] * %d))"
    once, ten_times = (peak_memory(COUNT, work % copies)[1] for copies in (4, 40))  # the first few fill buffers
    assert ten_times < 1.2 * once


@pytest.mark.slow
def test_a_budget_holds():
    texts = "(' '.join(f'w{line}x{word}' for word in range(100)) for line in range(10_000))"
    work = f"lexigraft.count_words(tok, {texts}, memory_budget=%r)"
    imported = COUNT + "lexigraft.count_words(tok, ['a'], memory_budget='1MB')"
    (base, free), (_, budgeted) = (peak_memory(imported, work % budget) for budget in (None, "16MB"))
    assert budgeted - base < 16e6 < (free - base) / 2


@pytest.mark.slow
@pytest.mark.parametrize("budget", [None, "1GB"])
def test_counting_goes_on_after_a_kill(tmp_path, budget):
    corpus, kept, out = write_files(tmp_path / "corpus", LINES, 6), tmp_path / "kept", tmp_path / "counts.json"
    arguments = f"tok, lexigraft.Corpus({str(corpus)!r}), checkpoint={str(kept)!r}, memory_budget={budget!r}"
    program = f"{COUNT}lexigraft.count_words({arguments}).save({str(out)!r})"
    assert files_read(program, kill_at="4.txt") == ["0.txt", "1.txt", "2.txt", "3.txt"]
    assert files_read(program) == ["4.txt", "5.txt"]
    assert WordCounts.load(out) == EXPECTED


@pytest.mark.usefixtures("small_parts")
def test_a_checkpoint_notices_changes(tok, tmp_path):
    file, kept = tmp_path / "a.jsonl", tmp_path / "kept"
    file.write_text('{"text": "a B", "title": "c"}')
    assert count_words(tok, Corpus(file), checkpoint=kept) == {"a": 1, "B": 1}

    def again(tok, texts):
        with pytest.warns(LexigraftWarning, match="changed"):
            return count_words(tok, texts, checkpoint=kept)

    assert again(Tokenizer.preset("bert"), Corpus(file)) == {"a": 1, "b": 1}
    assert again(tok.with_tokens(["B"]), Corpus(file)) == {"a": 1}
    assert again(tok, Corpus(file, field="title")) == {"c": 1}
    rewrite_in_disguise(file, '{"text": "x y", "title": "c"}')
    assert again(tok, Corpus(file)) == {"x": 1, "y": 1}
    assert count_words(tok, ["a", "b"], checkpoint=kept) == {"a": 1, "b": 1}
    assert again(tok, ["ab"]) == {"ab": 1}


@pytest.mark.parametrize("budget", [None, "1MB"])
@pytest.mark.parametrize("damage", [lambda data: data[:-12], lambda data: data.replace(b"word", b"ward")])
def test_a_damaged_checkpoint_is_named(tok, tmp_path, budget, damage):
    count_words(tok, ["word"], checkpoint=tmp_path, memory_budget=budget)
    (saved,) = tmp_path.iterdir()
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(FileError, match=f"{saved.name}: .*damaged; delete"):
        count_words(tok, ["word"], checkpoint=tmp_path, memory_budget=budget)


def test_a_file_that_grows_meanwhile_is_refused(tok, tmp_path):
    class Appending(Shuffling):
        def map_reduce(self, work, parts, *rest):
            parts = list(parts)
            (tmp_path / "0.txt").write_text("a b c")
            return super().map_reduce(work, parts, *rest)

    with pytest.raises(FileError, match=r"0.txt: it had 2 bytes"):
        count_words(tok, Corpus(write_files(tmp_path, ["a"], 1)), executor=Appending())
