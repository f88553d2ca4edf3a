import io

import pytest
import sentencepiece
from sentencepiece import sentencepiece_model_pb2

import lexigraft
from lexigraft import AddedToken, FileError, InvalidValueError, LexigraftWarning
from lexigraft_text.normalizers import Lowercase, Sequence
from lexigraft_text.pre_tokenizers import Metaspace
from support import SHARED, corpus, reference, shared_tokenizer

OPTIONS = {
    "defaults": {},
    "llama": {"byte_fallback": True, "normalization_rule_name": "identity", "remove_extra_whitespaces": False},
    "no prefix": {"add_dummy_prefix": False, "normalization_rule_name": "identity", "split_by_whitespace": False},
    "symbols": {"user_defined_symbols": ["<a|b>", "(c)"], "control_symbols": ["<ctl>"], "pad_id": 3},
}


def processor(path):
    return sentencepiece.SentencePieceProcessor(model_file=str(path))


def trained(folder, texts, model_type, **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        model_type=model_type,
        vocab_size=80 + 256 * options.get("byte_fallback", False),
        num_threads=1,
        minloglevel=3,
        **options,
    )
    (folder / "sp.model").write_bytes(model.getvalue())
    return folder / "sp.model"


def edited(path, edit):
    proto = sentencepiece_model_pb2.ModelProto.FromString(path.read_bytes())
    edit(proto)
    path.write_bytes(proto.SerializeToString())
    return path


@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_models_have_sentencepieces_ids_when_read_and_when_written(
    tmp_path, texts, foreign_texts, probes, plain_ids, model_type, options
):
    source = trained(tmp_path, texts, model_type, **options)
    ours, theirs = lexigraft.load(source), processor(source)
    probes = [*probes, "<a|b>", "so(c)set <a|b> in", "ﬁ ２", "   "]
    assert plain_ids(ours, probes) == theirs.encode(probes)
    assert [ours.decode(theirs.encode(text)) for text in texts[:20]] == theirs.decode(theirs.encode(texts[:20]))
    assert {role: ours.token_to_id(token) for role, token in ours.roles.items()} == {
        role: token_id for role in ("unk", "bos", "eos", "pad") if (token_id := getattr(theirs, f"{role}_id")()) >= 0
    }

    for tokenizer in (ours, lexigraft.extend(ours, foreign_texts, new_tokens=25)):
        lexigraft.export(tokenizer, tmp_path / "out.model")
        assert processor(tmp_path / "out.model").encode(probes) == plain_ids(tokenizer, probes)
        assert processor(tmp_path / "out.model").eos_id() == theirs.eos_id()


@pytest.mark.shared
@pytest.mark.slow
def test_mistral_has_sentencepieces_ids_before_and_after_an_extension(tmp_path, documents, plain_ids):
    source = SHARED / "tokenizers" / "mistral-v1.model"
    texts = [*documents, *(f"a{' ' * count}b{' ' * count}" for count in range(70))]
    ours = lexigraft.load(source)
    assert plain_ids(ours, texts) == processor(source).encode(texts)
    for base in (ours, shared_tokenizer("mistral")):
        extended = lexigraft.extend(base, corpus("estonian")[:40], new_tokens=300, min_frequency=1)
        lexigraft.export(extended, tmp_path / "more.model")
        assert processor(tmp_path / "more.model").encode(texts) == plain_ids(extended, texts)


@pytest.mark.shared
def test_t5_differs_in_sentencepiece_only_where_two_splits_all_but_tie(tmp_path, documents, plain_ids):
    lexigraft.export(shared_tokenizer("t5"), tmp_path / "t5.model")
    theirs = processor(tmp_path / "t5.model")
    for mine, expected in zip(plain_ids(shared_tokenizer("t5"), documents), theirs.encode(documents), strict=True):
        assert theirs.decode(mine) == theirs.decode(expected)
        assert sum(map(theirs.get_score, mine)) == pytest.approx(sum(map(theirs.get_score, expected)), abs=0.01)


def test_bos_and_eos_are_added_on_request(tmp_path, texts):
    source = trained(tmp_path, texts, "bpe")
    ours = lexigraft.load(source, add_bos=True, add_eos=True)
    assert ours.encode(texts[0]).ids == processor(source).encode(texts[0], add_bos=True, add_eos=True)


def test_a_gap_in_the_ids_moves_no_token(tmp_path, texts):
    ours = lexigraft.load(trained(tmp_path, texts, "bpe")).with_tokens([AddedToken("<far>", special=True, id=90)])
    lexigraft.export(ours, tmp_path / "out.model")
    assert processor(tmp_path / "out.model").piece_to_id("<far>") == 90


def test_a_difference_that_only_rare_text_shows_is_refused_too(tmp_path, texts):
    ours = lexigraft.load(trained(tmp_path, texts, "unigram")).replace(normalizer=None, pre_tokenizer=Metaspace())
    with pytest.raises(ValueError, match="a space at the start of a text"):
        lexigraft.export(ours, tmp_path / "out.model")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.replace(normalizer=Sequence([t.normalizer, Lowercase()])), "the normalizer Lowercase"),
        (lambda t: t.replace(normalizer=None), "does not write spaces as ▁"),
        (lambda t: t.with_tokens(["newword"]), 'follows the added tokens "newword"'),
    ],
)
def test_what_would_change_ids_is_refused(tmp_path, texts, change, message):
    with pytest.raises(InvalidValueError, match=message):
        lexigraft.export(change(lexigraft.load(trained(tmp_path, texts, "bpe"))), tmp_path / "out.model")
    assert not (tmp_path / "out.model").exists()


def test_other_models_are_refused(tmp_path, small_gpt2, small_bert):
    for tokenizer, message in ((small_gpt2, "a byte-level model"), (small_bert, "a WordPiece model")):
        with pytest.raises(InvalidValueError, match=message):
            lexigraft.export(tokenizer, tmp_path / "out.model")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: setattr(m.trainer_spec, "model_type", 3), "its model_type is word"),
        (lambda m: setattr(m.normalizer_spec, "escape_whitespaces", False), "escape_whitespaces"),
        (lambda m: setattr(m.trainer_spec, "byte_fallback", True), "all 256 byte pieces"),
        (lambda m: setattr(m.pieces[5], "piece", "<s>"), '"<s>" are there more than once'),
        (lambda m: setattr(m.pieces[5], "type", 5), "UNUSED"),
        (lambda m: setattr(m.pieces[5], "score", float("nan")), "piece 5 has the score nan"),
        (lambda m: setattr(m.pieces[0], "type", 1), "0 unknown pieces"),
        (lambda m: m.ClearField("normalizer_spec"), "not a whole SentencePiece model"),
    ],
)
def test_a_model_that_cannot_be_read_is_refused_with_the_cause(tmp_path, texts, edit, message):
    with pytest.raises(FileError, match=f"sp.model: .*{message}"):
        lexigraft.load(edited(trained(tmp_path, texts, "bpe"), edit))


def written(path, model_type, pieces, like=None):
    """A model with the given pieces, each a text, a score and a type. It may take the rules of another."""
    proto = sentencepiece_model_pb2.ModelProto()
    proto.trainer_spec.model_type = {"unigram": 1, "bpe": 2}[model_type]
    proto.normalizer_spec.add_dummy_prefix = False
    if like:
        proto.normalizer_spec.CopyFrom(sentencepiece_model_pb2.ModelProto.FromString(like.read_bytes()).normalizer_spec)
    for text, score, kind in [("<unk>", 0, 2), *pieces]:
        proto.pieces.add(piece=text, score=score, type=kind)
    path.write_bytes(proto.SerializeToString())
    return path


def test_of_equal_scores_the_leftmost_pair_is_joined(tmp_path):
    source = written(tmp_path / "sp.model", "bpe", [(text, 0, 1) for text in ("a", "b", "c", "bc", "ab")])
    ours = lexigraft.load(source)
    assert ours.encode("abc").tokens == processor(source).encode("abc", out_type=str) == ["ab", "c"]
    with pytest.warns(LexigraftWarning, match="2 merges share a rank"):
        ours.save(tmp_path / "tokenizer.json")
    lexigraft.export(lexigraft.load(tmp_path / "tokenizer.json"), tmp_path / "out.model")
    assert processor(tmp_path / "out.model").encode("abc", out_type=str) == ["ab", "c"]


@pytest.mark.parametrize("pieces", [["ab", "cd"], ["aa", "aaa", "aaaa"]])
def test_equal_scores_that_change_nothing_are_saved_without_a_warning(tmp_path, pieces):
    source = written(tmp_path / "sp.model", "bpe", [(text, 0, 1) for text in (*"abcd", *pieces)])
    lexigraft.load(source).save(tmp_path / "tokenizer.json")
    text = "abcdcdab" + "b".join("a" * size for size in range(12))
    assert reference(lexigraft.load(source)).encode(text).ids == processor(source).encode(text)


@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
def test_no_rule_touches_a_user_defined_symbol(tmp_path, texts, model_type):
    source = trained(tmp_path, texts, model_type, user_defined_symbols=["\n", "▁▁"])
    assert lexigraft.load(source).encode("a\nb").tokens[-2:] == ["\n", "b"]
    for text in ("a\nb", "a\r\n", "a▁▁▁b", "\ufdd0\ue001"):
        assert lexigraft.load(source).encode(text).ids == processor(source).encode(text)


def test_a_piece_that_only_ignore_merges_would_produce_is_warned_of(tmp_path):
    pieces = [("a", -1, 1), ("aaa", -2, 1), ("<x>", 0, 4)]
    with pytest.warns(LexigraftWarning, match='no merge builds "aaa"'):
        lexigraft.load(written(tmp_path / "sp.model", "bpe", pieces))


TIED = [("▁", -1.3, 1), ("x", -4.1, 1), ("-", -6.1, 1), ("--", -9.7, 1), ("z", -9.9, 1), ("zz", -777.7, 1)]
TIED_TEXTS = [f"{start}{'x ' * size}---" for size in range(40) for start in ("", "? ")]


def test_in_unigram_the_words_before_a_tie_settle_it_and_a_save_warns_of_that(tmp_path, assert_sentencepiece_ids):
    ours = lexigraft.load(source := written(tmp_path / "sp.model", "unigram", TIED))
    assert {row.tokens[-1] for row in ours.encode_batch(TIED_TEXTS)} == {"-", "--"}
    with pytest.warns(LexigraftWarning, match="settles ties between splits as SentencePiece does"):
        ours.save(tmp_path / "tokenizer.json")
    for tokenizer in (ours, lexigraft.load(tmp_path / "tokenizer.json")):
        assert_sentencepiece_ids(tokenizer, source, TIED_TEXTS)
    # transformers hands SentencePiece the text between two special tokens, so the sum starts again there.
    assert {row.tokens[-1] for row in ours.encode_batch([f"{text}<unk>---" for text in TIED_TEXTS])} == {
        ours.encode("---").tokens[-1]
    }
    portable = lexigraft.load(source, single_precision=False)
    portable.save(tmp_path / "portable.json")
    assert [row.ids for row in portable.encode_batch(TIED_TEXTS)] == [
        row.ids for row in reference(portable).encode_batch(TIED_TEXTS)
    ]


def test_a_folder_settles_ties_as_transformers_does_unless_it_is_to_follow_its_file(tmp_path, assert_sentencepiece_ids):
    source = written(tmp_path / "tokenizer.model", "unigram", TIED)
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')
    ours = lexigraft.load(tmp_path)
    assert [row.ids for row in ours.encode_batch(TIED_TEXTS)] == [
        row.ids for row in reference(ours).encode_batch(TIED_TEXTS)
    ]
    assert_sentencepiece_ids(lexigraft.load(tmp_path, pipeline="file"), source, TIED_TEXTS)


def test_unknown_text_scores_as_in_sentencepiece_once_the_lowest_piece_is_pruned(tmp_path, assert_sentencepiece_ids):
    ours = lexigraft.load(written(tmp_path / "sp.model", "unigram", TIED))
    ours = lexigraft.prune(ours.with_tokens([AddedToken("<new>", special=True)], place="front"), ["x --"], remove=1)
    assert ours.token_to_id("zz") is None
    lexigraft.export(ours, tmp_path / "out.model")
    assert_sentencepiece_ids(ours, tmp_path / "out.model", TIED_TEXTS)


def test_in_unigram_a_symbol_competes_by_score(tmp_path):
    pieces = [("a", -9, 1), ("b", -9, 1), ("c", -9, 1), ("abc", -1, 1), ("ab", -50, 4)]
    ours = lexigraft.load(source := written(tmp_path / "sp.model", "unigram", pieces))
    assert ours.encode("abcab").tokens == processor(source).encode("abcab", out_type=str) == ["abc", "ab"]


@pytest.mark.parametrize(
    ("symbols", "message"),
    [
        ([f"ﬁ{number}>" for number in range(95)], "only 90 normalization rules and user-defined symbols"),
        (["\n\t", "\t\n"], "overlap in a text"),
        (["a  b"], "runs of spaces are shortened"),
    ],
)
def test_symbols_that_cannot_be_matched_exactly_are_warned_of(tmp_path, texts, symbols, message):
    pieces = [("a", -1, 1), *((symbol, 0, 4) for symbol in symbols)]
    source = written(tmp_path / "out.model", "unigram", pieces, like=trained(tmp_path, texts, "bpe"))
    with pytest.warns(LexigraftWarning, match=message):
        lexigraft.load(source)


@pytest.mark.parametrize("name", ["tokenizer.model.v3", "tokenizer.model.v7m1", "spiece", "sp.bin"])
def test_a_model_loads_under_other_names(tmp_path, texts, name):
    expected = lexigraft.load(source := trained(tmp_path, texts, "bpe"))
    assert lexigraft.load(source.rename(tmp_path / name)) == expected
