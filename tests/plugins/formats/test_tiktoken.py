import base64
import json
import re

import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st

import lexigraft
from lexigraft import AddedToken, FileError, InvalidValueError, LexigraftWarning
from lexigraft_text.normalizers import NFC
from lexigraft_text.patterns import Regex
from lexigraft_text.pre_tokenizers import ByteLevel, Sequence, Split
from support import ROOT, SHARED, corpus, shared_tokenizer

# As tiktoken spells it, with possessive repetition and an anchor.
CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
BYTES = [bytes([byte]) for byte in range(256)]


def ranks_in(path):
    return {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, path.read_bytes().splitlines())}


def written(path):
    """tiktoken's own encoder for what we wrote."""
    return tiktoken.Encoding(
        "x", mergeable_ranks=ranks_in(path), **json.loads(path.with_name(f"{path.name}.json").read_text())
    )


def rank_file(folder, tokens):
    path = folder / "ranks.tiktoken"
    path.write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens)))
    return path


@pytest.mark.shared
@pytest.mark.slow
def test_cl100k_has_tiktokens_ids_before_and_after_an_extension(tmp_path, documents, plain_ids):
    source, special = (
        SHARED / "tokenizers" / "cl100k_base.tiktoken",
        {"<|endoftext|>": 100257, "<|endofprompt|>": 100276},
    )
    ours = lexigraft.load(source, special_tokens=special)
    theirs = tiktoken.Encoding("x", pat_str=CL100K, mergeable_ranks=ranks_in(source), special_tokens=special)
    texts = [*documents, "a<|endofprompt|>b<|endoftext|>"]
    assert plain_ids(ours, texts) == theirs.encode_batch(texts, allowed_special="all")

    lexigraft.export(ours, tmp_path / "same.tiktoken")
    assert (tmp_path / "same.tiktoken").read_bytes() == source.read_bytes()

    extended = lexigraft.extend(ours, corpus("estonian")[:40], new_tokens=300, min_frequency=1)
    lexigraft.export(extended, tmp_path / "more.tiktoken")
    assert plain_ids(extended, texts) == written(tmp_path / "more.tiktoken").encode_batch(texts, allowed_special="all")
    assert plain_ids(extended, texts) != plain_ids(ours, texts)


@pytest.mark.shared
def test_the_pattern_is_judged_from_the_tokens_when_nothing_gives_it(tmp_path, documents, plain_ids):
    lexigraft.export(shared_tokenizer("gpt2"), tmp_path / "x.tiktoken")
    (tmp_path / "x.tiktoken.json").unlink()
    assert plain_ids(lexigraft.load(tmp_path / "x.tiktoken"), documents) == plain_ids(
        shared_tokenizer("gpt2"), documents
    )


@pytest.mark.shared
def test_ids_that_are_not_in_the_order_of_the_merges_are_refused(tmp_path):
    with pytest.raises(InvalidValueError, match="not in the order of their ids"):
        lexigraft.export(shared_tokenizer("roberta"), tmp_path / "x.tiktoken")


@given(
    tokens=st.lists(st.text("ab", min_size=2, max_size=5), unique=True, max_size=20),
    texts=st.lists(st.text("ab", max_size=30), max_size=10),
)
def test_any_ranking_merges_as_in_tiktoken(tmp_path_factory, plain_ids, tokens, texts):
    path = rank_file(tmp_path_factory.getbasetemp(), BYTES + [token.encode() for token in tokens])
    theirs = tiktoken.Encoding("x", pat_str=CL100K, mergeable_ranks=ranks_in(path), special_tokens={})
    assert plain_ids(lexigraft.load(path), texts) == [theirs.encode(text) for text in texts]


@pytest.mark.parametrize("pattern", [CL100K, r"\pL{2}+|^\s|\S$", r"(?s)(?P<x>a.){1,2}+|\d{2}?"])
def test_a_pattern_means_what_it_means_to_tiktoken(tmp_path, probes, plain_ids, pattern):
    path = rank_file(tmp_path, [*BYTES, b"34", b"12", b"123", b"\n ", b"he", b"aa"])
    theirs = tiktoken.Encoding("x", pat_str=pattern, mergeable_ranks=ranks_in(path), special_tokens={})
    texts = [*probes, "a\n b\n ", "a\na\na\n"]
    assert plain_ids(lexigraft.load(path, pattern=pattern), texts) == [theirs.encode(text) for text in texts]


def test_a_trained_and_extended_tokenizer_goes_there_and_back(tmp_path, small_gpt2, foreign_texts, probes, plain_ids):
    ours = lexigraft.extend(small_gpt2, foreign_texts, new_tokens=30).with_tokens([AddedToken("<x>", special=True)])
    lexigraft.export(ours, tmp_path / "x.tiktoken")
    texts = [*probes, "a<x>b<|endoftext|>"]
    assert written(tmp_path / "x.tiktoken").encode_batch(texts, allowed_special="all") == plain_ids(ours, texts)
    assert plain_ids(lexigraft.load(tmp_path / "x.tiktoken"), texts) == plain_ids(ours, texts)


def test_listed_special_tokens_follow_the_ranks(tmp_path):
    tokenizer = lexigraft.load(rank_file(tmp_path, BYTES), special_tokens=["<a>", "<b>"])
    assert tokenizer.encode("<b>x<a>").ids == [257, ord("x"), 256]


def test_ranks_named_like_a_sentencepiece_model_are_recognized(tmp_path):
    path = rank_file(tmp_path, BYTES).rename(tmp_path / "tokenizer.model")
    assert lexigraft.load(path).encode("a").ids == [97]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_by_an_editor_reads_like_the_clean_one(tmp_path, encoding):
    path = rank_file(tmp_path, [*BYTES, b"ab"])
    clean = lexigraft.load(path)
    path.write_bytes(("\r\n" + path.read_text().replace("\n", " \r\n\r\n")).encode(encoding))
    assert lexigraft.load(path) == clean


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("YWI=", "line 257: .* is not a token in base64 and a rank"),
        ("a*b 300", "line 257: .* is not a token in base64"),
        ("YWI= 4000000000", "line 257: the rank is not between 0 and the limit"),
        ("YWI= 7", "line 257: an earlier line has this rank"),
        ("YQ== 300", "line 257: an earlier line has this token"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    path = rank_file(tmp_path, BYTES)
    path.write_text(path.read_text() + line)
    with pytest.raises(FileError, match=f"ranks.tiktoken: {message}"):
        lexigraft.load(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"special_tokens": {"<x>": 97}}, 'the id 97 of the special token "<x>"'),
        ({"special_tokens": "<x>"}, "special_tokens must be a list"),
        ({"pattern": "cl100"}, "or one of gpt2, cl100k"),
        ({"patern": "gpt2"}, 'did you mean "pattern"'),
    ],
)
def test_a_bad_option_is_named(tmp_path, options, message):
    with pytest.raises(InvalidValueError, match=message):
        lexigraft.load(rank_file(tmp_path, BYTES), **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.replace(normalizer=NFC()), "the normalizer NFC"),
        (lambda t: t.replace(pre_tokenizer=ByteLevel(add_prefix_space=True)), "add_prefix_space"),
        (lambda t: t.with_tokens(["new word"]), '"new word"'),
        (
            lambda t: t.replace(
                pre_tokenizer=Sequence(
                    [Split(Regex(r"\d"), "isolated"), ByteLevel(add_prefix_space=False, use_regex=False)]
                )
            ),
            "which tiktoken would apply differently",
        ),
    ],
)
def test_what_would_change_ids_is_refused_unless_the_loss_is_accepted(tmp_path, small_gpt2, change, message):
    with pytest.raises(InvalidValueError, match=message):
        lexigraft.export(change(small_gpt2), tmp_path / "x.tiktoken")
    assert not list(tmp_path.iterdir())
    with pytest.warns(LexigraftWarning, match=message):
        lexigraft.export(change(small_gpt2), tmp_path / "x.tiktoken", lossy=True)
    assert len(ranks_in(tmp_path / "x.tiktoken")) == 329


def test_another_model_is_refused(tmp_path, small_bert):
    with pytest.raises(InvalidValueError, match="cannot hold a WordPiece model"):
        lexigraft.export(small_bert, tmp_path / "x.tiktoken", lossy=True)


def test_of_two_names_for_one_id_the_first_is_kept(tmp_path):
    special = {"<|endofprompt|>": 258, "<|reserved_257|>": 257, "<|reserved_258|>": 258}
    with pytest.warns(LexigraftWarning, match=r'"<\|reserved_258\|>" will be plain text; use "<\|endofprompt\|>"'):
        tokenizer = lexigraft.load(rank_file(tmp_path, BYTES), special_tokens=special)
    assert tokenizer.encode("<|endofprompt|><|reserved_257|>").ids == [258, 257]


def test_a_guessed_pattern_that_does_not_fit_is_refused(tmp_path):
    with pytest.raises(lexigraft.FileError, match=r'no known pattern fits .* "a b"'):
        lexigraft.load(rank_file(tmp_path, [*BYTES, b" b", b"a b"]))


@pytest.mark.parametrize("pattern", [r"\w+|\W", r"[\w']{1,2}+|[^\w']+", r"[\W]+|.", r".\B.|.\b"])
def test_word_characters_are_those_of_tiktoken(tmp_path, pattern):
    text = "a²b½ 1¼ a\u200cb \u200d'c"
    data = text.encode()
    parts = sorted({data[start:end] for end in range(len(data) + 1) for start in range(end - 1)}, key=len)
    ranks = {token: rank for rank, token in enumerate([*BYTES, *parts])}
    expected = tiktoken.Encoding("words", pat_str=pattern, mergeable_ranks=ranks, special_tokens={}).encode(text)
    ours = lexigraft.load(rank_file(tmp_path, list(ranks)), pattern=pattern)
    lexigraft.export(ours, tmp_path / "again.tiktoken")
    assert ours.encode(text).ids == lexigraft.load(tmp_path / "again.tiktoken").encode(text).ids == expected


def test_the_manuals_recipe_gives_the_ranks_of_the_latest_export(tmp_path, monkeypatch, small_gpt2, foreign_texts):
    manual = (ROOT / "docs" / "reference" / "formats.md").read_text("utf-8")
    [recipe] = [
        block for block in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "tiktoken.Encoding" in block
    ]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    for tokenizer in (small_gpt2, lexigraft.extend(small_gpt2, foreign_texts, new_tokens=30)):
        lexigraft.export(tokenizer, "sun.tiktoken")
        exec(recipe, names := {})
        assert names["encoding"].encode(foreign_texts[0]) == tokenizer.encode(foreign_texts[0]).ids
