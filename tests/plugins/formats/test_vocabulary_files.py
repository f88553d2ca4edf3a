import json

import pytest
import tokenizers

import lexigraft
from lexigraft import AddedToken, FileError, InvalidValueError, LexigraftWarning
from lexigraft_text.normalizers import NFC, BertNormalizer
from support import shared_tokenizer

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "sun", "##set", "\u2028", "#"]
ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-le"]


def their_ids(tokenizer, texts):
    return [encoding.ids for encoding in tokenizer.encode_batch(texts)]


def pair_in(folder, vocab, merges):
    (folder / "vocab.json").write_text(json.dumps({token: at for at, token in enumerate(vocab)}))
    (folder / "merges.txt").write_text(merges, "utf-8")
    return folder / "vocab.json"


def test_an_extended_wordpiece_goes_through_vocab_txt(tmp_path, small_bert, foreign_texts, probes):
    ours = lexigraft.extend(small_bert, foreign_texts, new_tokens=20)
    lexigraft.export(ours, tmp_path / "vocab.txt")
    theirs = tokenizers.BertWordPieceTokenizer(str(tmp_path / "vocab.txt"))
    assert (
        their_ids(theirs, probes)
        == their_ids(ours, probes)
        == their_ids(lexigraft.load(tmp_path / "vocab.txt"), probes)
    )


def test_an_extended_bpe_goes_through_vocab_json(tmp_path, small_gpt2, foreign_texts, probes):
    ours = lexigraft.extend(small_gpt2, foreign_texts, new_tokens=20)
    lexigraft.export(ours, tmp_path / "et-vocab.json")
    theirs = tokenizers.ByteLevelBPETokenizer(str(tmp_path / "et-vocab.json"), str(tmp_path / "et-merges.txt"))
    assert their_ids(theirs, probes) == their_ids(ours, probes)
    probes = [*probes, "a<|endoftext|>"]
    for name in ("et-vocab.json", "et-merges.txt"):
        assert their_ids(lexigraft.load(tmp_path / name), probes) == their_ids(ours, probes)


@pytest.mark.shared
@pytest.mark.parametrize(("name", "file"), [("bert", "vocab.txt"), ("mbert", "vocab.txt"), ("gpt2", "vocab.json")])
def test_real_vocabularies_come_back_with_their_ids_and_their_case(tmp_path, documents, name, file):
    lexigraft.export(shared_tokenizer(name), tmp_path / file)
    assert their_ids(lexigraft.load(tmp_path / file), documents) == their_ids(shared_tokenizer(name), documents)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("newline", ["\r\n", "\r", " \n"])
def test_vocab_txt_saved_by_an_editor_reads_like_the_clean_one(tmp_path, encoding, newline):
    (tmp_path / "vocab.txt").write_bytes(newline.join([*WORDS, "", "", ""]).encode(encoding))
    assert lexigraft.load(tmp_path / "vocab.txt").get_vocab() == {word: at for at, word in enumerate(WORDS)}


def test_a_blank_line_among_the_tokens_is_ambiguous(tmp_path):
    path = tmp_path / "vocab.txt"
    path.write_text("[UNK]\n\nsun\n")
    with pytest.raises(FileError, match=r"vocab.txt: line 2 is blank.*blank_lines"):
        lexigraft.load(path)
    assert lexigraft.load(path, blank_lines="skip").token_to_id("sun") == 1
    assert lexigraft.load(path, blank_lines="count").token_to_id("sun") == 2


def test_a_repeated_line_gives_the_last_id_as_in_the_reference(tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\nsun\nsun\nset\n")
    with pytest.warns(LexigraftWarning, match='more than one line has "sun"'):
        ours = lexigraft.load(tmp_path / "vocab.txt")
    assert ours.get_vocab() == tokenizers.models.WordPiece.read_file(str(tmp_path / "vocab.txt"))


def test_a_gap_in_the_ids_moves_no_line(tmp_path, small_bert):
    with pytest.warns(LexigraftWarning, match="cannot mark"):
        lexigraft.export(small_bert.with_tokens([AddedToken("[FAR]", special=True, id=200)]), tmp_path / "vocab.txt")
    assert (tmp_path / "vocab.txt").read_text().split("\n")[200] == "[FAR]"


def test_a_corpus_is_not_taken_for_a_vocabulary(tmp_path):
    (tmp_path / "corpus.txt").write_text("The sun sets.\n")
    with pytest.raises(FileError, match=r"no line has .*UNK"):
        lexigraft.load(tmp_path / "corpus.txt")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_merges_saved_by_an_editor_read_like_the_clean_ones(tmp_path, encoding):
    path = pair_in(tmp_path, ["#", "a", "##", "##a"], "")
    (tmp_path / "merges.txt").write_bytes("\r\n#version: 0.2\r\n# #\r\n\r\n## a \r\n\r\n".encode(encoding))
    path.write_bytes(path.read_text().encode(encoding))
    assert lexigraft.load(path, pattern=".+").encode("##a##").ids == [3, 2]


@pytest.mark.parametrize(
    ("vocab", "merges", "message"),
    [
        (
            ["sun", "set"],
            "#version: 0.2\nsun set\n",
            'merges.txt: line 2 joins "sun" and "set", but "sunset" is not in',
        ),
        (["a"], "", "merges.txt: the file is empty"),
        (["a"], "a a a\n", "merges.txt: line 1: .* is not two tokens"),
        (["▁", "a", "▁a"], "▁ a\n", "only byte-level"),
        (["a", "b</w>", "ab</w>"], "a b</w>\n", "only byte-level"),
    ],
)
def test_bad_merges_are_named(tmp_path, vocab, merges, message):
    with pytest.raises(FileError, match=message):
        lexigraft.load(pair_in(tmp_path, vocab, merges))


def test_a_bad_id_is_named_by_its_token(tmp_path):
    (tmp_path / "vocab.json").write_text('{"a": 0, "b": "1"}')
    with pytest.raises(FileError, match='the ids of "b" are not whole numbers'):
        lexigraft.load(tmp_path / "vocab.json")


def test_missing_merges_are_named(tmp_path):
    (tmp_path / "vocab.json").write_text('{"a": 0}')
    with pytest.raises(FileNotFoundError, match=r"merges\.txt"):
        lexigraft.load(tmp_path / "vocab.json")


def test_what_the_files_cannot_hold_is_refused(tmp_path, small_bert, small_gpt2):
    cases = [
        (small_gpt2, "vocab.txt", "a BPE model"),
        (small_bert, "vocab.json", "a WordPiece model"),
        (small_bert.with_tokens(["star wars"]), "vocab.txt", '"star wars"'),
        (small_bert.with_tokens([AddedToken("a\nb", special=True)]), "vocab.txt", "do not survive on a line"),
        (small_gpt2.with_tokens(["star wars"]), "vocab.json", '"star wars"'),
    ]
    for tokenizer, file, message in cases:
        with pytest.raises(InvalidValueError, match=message):
            lexigraft.export(tokenizer, tmp_path / file)
    assert not list(tmp_path.iterdir())


def test_a_pipeline_that_readers_will_not_assume_is_refused(tmp_path, small_bert, small_gpt2):
    for tokenizer, file in ((small_bert, "vocab.txt"), (small_gpt2, "vocab.json")):
        with pytest.raises(ValueError, match=r"NFC.*lossy"):
            lexigraft.export(tokenizer.replace(normalizer=NFC()), tmp_path / file)
        assert not (tmp_path / file).exists()


@pytest.mark.parametrize(
    ("file", "token", "message"),
    [
        ("vocab.txt", AddedToken("[TOOL]", special=True), r'cannot mark "\[TOOL\]" as special'),
        ("vocab.json", AddedToken("[TOOL]", special=True), r'cannot mark "\[TOOL\]" as special'),
        ("vocab.txt", AddedToken("[MASK]", special=True, lstrip=True), r'without lstrip on "\[MASK\]"'),
        ("vocab.json", AddedToken("<m>", special=True, rstrip=True), 'without rstrip on "<m>"'),
        ("x.tiktoken", AddedToken("<m>", special=True, single_word=True), 'without single_word on "<m>"'),
    ],
)
def test_a_special_token_that_will_be_read_back_differently_is_named(
    tmp_path, small_bert, small_gpt2, file, token, message
):
    with pytest.warns(LexigraftWarning, match=message):
        lexigraft.export((small_bert if file == "vocab.txt" else small_gpt2).with_tokens([token]), tmp_path / file)


def test_options_that_a_reader_of_vocab_txt_would_guess_wrongly_are_named(tmp_path, small_bert, probes):
    ours = small_bert.replace(normalizer=BertNormalizer(lowercase=False, handle_chinese_chars=False))
    with pytest.raises(ValueError, match="lowercase=False, handle_chinese_chars=False"):
        lexigraft.export(ours, tmp_path / "vocab.txt")
    with pytest.warns(LexigraftWarning, match="ids may differ"):
        lexigraft.export(ours, tmp_path / "vocab.txt", lossy=True)
    again = lexigraft.load(tmp_path / "vocab.txt", lowercase=False, handle_chinese_chars=False)
    assert their_ids(again, probes) == their_ids(ours, probes)


def test_text_that_a_given_pattern_does_not_match_is_kept(tmp_path, small_gpt2):
    lexigraft.export(small_gpt2, tmp_path / "vocab.json")
    ours = lexigraft.load(tmp_path / "vocab.json", pattern=r"\p{N}{1,3}")
    assert ours.decode(ours.encode("one of the 12 best").ids) == "one of the 12 best"
