import subprocess
import sys
from itertools import permutations

import numpy as np
import pytest

import lexigraft
from lexigraft import AddedToken, InvalidValueError, Tokenizer, Truncation, embedding_map, graft_embeddings
from lexigraft.plugin import hookimpl
from lexigraft_bpe import BPE
from lexigraft_text import decoders
from lexigraft_text.pre_tokenizers import BertPreTokenizer, ByteLevel, Metaspace, WhitespaceSplit
from lexigraft_transformers.correspondence import Correspondence
from lexigraft_unigram import Unigram
from lexigraft_wordpiece import WordPiece
from support import SHARED, corpus, reference, shared_tokenizer

torch = pytest.importorskip("torch")


def numbered(*tokens):
    return {token: at for at, token in enumerate(tokens)}


def bpe(*merges):
    vocab = numbered("a", "b", "c", *(left + right for left, right in merges))
    return Tokenizer(BPE(vocab, list(merges)), pre_tokenizer=WhitespaceSplit())


def word_piece(*tokens):
    model = WordPiece(numbered("[UNK]", *tokens), unk_token="[UNK]")
    return Tokenizer(model, pre_tokenizer=BertPreTokenizer(), decoder=decoders.WordPiece())


def named_map(old, new):
    return {new.id_to_token(at): list(map(old.id_to_token, ids)) for at, ids in enumerate(embedding_map(old, new))}


OLD = bpe(("a", "b"))
NEW = bpe(("a", "b"), ("ab", "c"), ("abc", "a")).with_tokens([AddedToken("c ab", id=7)])


def test_kept_tokens_have_their_id_new_ones_their_parts_and_gaps_nothing():
    assert embedding_map(OLD, NEW) == [[0], [1], [2], [3], [3, 2], [3, 2, 0], [], [2, 3]]


def test_the_old_tokenizers_truncation_cuts_no_parts_off():
    assert embedding_map(OLD.replace(truncation=Truncation(max_length=1)), NEW)[7] == [2, 3]


def test_tokens_whose_ids_moved_are_found_by_name():
    assert embedding_map(OLD, OLD.with_tokens(["cc"], place="front")) == [[2, 2], [0], [1], [2], [3]]


def test_an_id_that_pruning_freed_is_not_taken_for_a_rename():
    assert embedding_map(OLD, bpe(("b", "c")))[3] == [1, 2]
    assert embedding_map(OLD, bpe().with_tokens([AddedToken("cc", id=3)]))[3] == [2, 2]


def test_renamed_tokens_keep_their_rows():
    old = word_piece("a", "b", "[unused0]").with_tokens(["<r0>"])
    assert embedding_map(old, lexigraft.rename(old, {"[unused0]": "ab", "<r0>": "<tool>"})) == [[0], [1], [2], [3], [4]]


def test_a_renamed_token_keeps_its_row_when_ids_then_move():
    old = bpe(("a", "b"), ("b", "c")).with_tokens(["<r0>", "<r1>"])
    new = lexigraft.prune(lexigraft.rename(old, {"<r1>": "<tool>"}), ["ab ab"], remove=1)
    assert embedding_map(old, new) == [[0], [1], [2], [3], [5], [6]]


def test_a_rename_is_followed_through_other_renames_a_swap_and_a_name_that_is_used_again():
    old = lexigraft.rename(OLD.with_tokens(["<r0>", "<r1>"]), {"<r0>": "<a>"})
    swapped = lexigraft.rename(old, {"<a>": "<r1>", "<r1>": "<a>"})
    assert embedding_map(old, swapped)[4:] == [[4], [5]]
    assert embedding_map(swapped, swapped)[4:] == [[4], [5]]
    again = lexigraft.rename(lexigraft.rename(old, {"<a>": "<b>"}), {"<b>": "<c>"}).with_tokens(["cc"], place="front")
    assert named_map(old, again)["<c>"] == ["<a>"]


def test_a_rename_is_not_guessed_from_the_order_of_added_tokens():
    old = bpe(("a", "b"), ("b", "c")).with_tokens(["<r0>"])
    assert named_map(old, OLD.with_tokens(["cc"]).with_tokens(["bb"], place="front"))["cc"] == ["c", "c"]
    assert named_map(old, bpe(("b", "c")).with_tokens(["cc"]))["cc"] == ["c", "c"]


def test_a_file_that_was_renamed_with_no_record_keeps_its_rows():
    old = OLD.with_tokens(["<r0>", "<r1>"])
    assert embedding_map(old, Tokenizer.from_str(old.to_str().replace("<r0>", "<tool>")))[4:] == [[4], [5]]


@pytest.mark.parametrize(
    ("initializer", "row"),
    [
        ("mean", 8),
        ("first", 16),
        ("position", (16 + 2 * 8 + 4 * 0) / 7),
        ("length", (2 * 16 + 8 + 0) / 4),
        (lambda parts, side: [part.strip() == b"c" for part in parts], 8),
    ],
)
def test_an_initializer_weighs_the_parts(initializer, row):
    assert NEW.id_to_token(5) == "abca"
    assert graft_embeddings(np.array([0, 4, 8, 16.0]), OLD, NEW, initializer=initializer)[5] == pytest.approx(row)


def test_a_plugin_offers_an_initializer():
    class Plugin:
        @hookimpl
        def lexigraft_initializers(self):
            return {"second": lambda parts, side: [at == 1 for at in range(len(parts))]}

    new = NEW.replace(registry=lexigraft.Registry([Plugin()]))
    assert graft_embeddings(np.array([0, 4, 8, 16.0]), OLD, new, initializer="second")[7] == 16


def test_the_rest_of_a_word_is_spelled_as_the_rest_of_a_word():
    old, new = word_piece("a", "##a", "##b"), word_piece("a", "##a", "##b", "##ab", "ab")
    assert embedding_map(old, new)[4:] == [[2, 3], [1, 3]]


def test_the_end_token_keeps_the_row_of_an_old_token_with_several_roles():
    old = word_piece("sun").with_tokens(["[END]"]).with_roles(bos="[END]", eos="[END]")
    new = word_piece("set", "sun").with_tokens(["<s>", "</s>"]).with_roles(bos="<s>", eos="</s>")
    tokens = Correspondence(old, new)
    assert tokens.moved[old.token_to_id("[END]")] == new.token_to_id("</s>")
    assert tokens.parts[new.token_to_id("<s>")] == [old.token_to_id("[END]")]


def test_another_pipeline_is_matched_by_text_and_by_role():
    old = word_piece("sun", "##set", "set", "##s").with_tokens(["[END]"]).with_roles(eos="[END]")
    pieces = [(piece, -1.0) for piece in ("<unk>", "▁sun", "set", "▁set", "▁sunsets", "sets")]
    new = Tokenizer(Unigram(pieces, unk_id=0), pre_tokenizer=Metaspace(), decoder=decoders.Metaspace())
    assert named_map(old, new.with_tokens(["</s>"]).with_roles(eos="</s>")) == {
        "<unk>": ["[UNK]"],
        "▁sun": ["sun"],
        "set": ["##set"],
        "▁set": ["set"],
        "▁sunsets": ["sun", "##set", "##s"],
        "sets": ["##set", "##s"],
        "</s>": ["[END]"],
    }


def marked_in_four_ways():
    """Each has a token for the word "ab", and one for "b" inside a word."""
    ends = BPE(numbered("a", "b", "b</w>", "ab</w>"), [("a", "b</w>")], end_of_word_suffix="</w>")
    pieces = [(piece, -1.0) for piece in ("<unk>", "b", "▁ab", "a")]
    return {
        "Ġab": Tokenizer(BPE(numbered("Ġ", "a", "b", "Ġa", "Ġab"), [("Ġ", "a"), ("Ġa", "b")]), None, ByteLevel()),
        "▁ab": Tokenizer(Unigram(pieces, unk_id=0), pre_tokenizer=Metaspace()),
        "ab": word_piece("b", "##b", "ab"),
        "ab</w>": Tokenizer(ends, pre_tokenizer=WhitespaceSplit()),
    }


@pytest.mark.parametrize(("before", "after"), list(permutations(["Ġab", "▁ab", "ab", "ab</w>"], 2)))
def test_tokens_with_the_same_bytes_are_kept_however_they_are_written(before, after):
    old, new = marked_in_four_ways()[before], marked_in_four_ways()[after]
    kept = {new.id_to_token(at): old.id_to_token(old_id) for at, old_id in Correspondence(old, new).kept.items()}
    assert kept[after] == before
    assert kept["##b" if after == "ab" else "b"] == ("##b" if before == "ab" else "b")


@pytest.mark.shared
def test_the_marker_of_a_words_end_is_not_spelled_as_text():
    gpt2, clip = shared_tokenizer("gpt2"), lexigraft.load(SHARED / "wild/clip/tokenizer.json")
    found = named_map(gpt2, clip)
    assert [found[token] for token in ("the</w>", "the", ".</w>")] == [["Ġthe"], ["the"], ["."]]
    words = [token for token in found if token.endswith("</w>") and token.isascii()]
    assert len(words) > 30_000
    assert [word for word in words if "".join(found[word]).lstrip("Ġ") != word.removesuffix("</w>")] == []


@pytest.mark.shared
@pytest.mark.slow
def test_real_tokenizers_of_different_kinds_are_matched_by_text():
    found = named_map(shared_tokenizer("gpt2"), shared_tokenizer("mistral"))
    assert [found[token] for token in ("▁the", "ing", "<0xC3>", "</s>")] == [
        ["Ġthe"],
        ["ing"],
        ["Ã"],
        ["<|endoftext|>"],
    ]
    assert found["▁für"] == reference("gpt2").encode(" für").tokens


@pytest.mark.shared
@pytest.mark.parametrize("name", ["gpt2", "mistral", "bert", "t5"])
def test_the_parts_of_an_extensions_tokens_decode_to_their_text(name):
    old = shared_tokenizer(name)
    new = lexigraft.extend(old, corpus("estonian")[:20], new_tokens=100, min_frequency=1)
    parts, before, after = embedding_map(old, new), reference(name), reference(new)
    assert parts[: old.id_limit] == [[token_id] for token_id in range(old.id_limit)]
    context, unknown = before.encode("a", add_special_tokens=False).ids, old.token_to_id(old.roles.get("unk", ""))
    spelled = [token_id for token_id in range(old.id_limit, new.id_limit) if unknown not in parts[token_id]]
    assert len(spelled) > 50
    for token_id in spelled:
        assert before.decode(context + parts[token_id]) == after.decode([*context, token_id])


@pytest.mark.parametrize(
    "convert",
    [
        *(lambda rows, dtype=dtype: np.array(rows, dtype) for dtype in (np.float16, np.float32, np.float64)),
        *(lambda rows, dtype=dtype: torch.tensor(rows, dtype=dtype) for dtype in (torch.bfloat16, torch.float64)),
        lambda rows: torch.nn.Parameter(torch.tensor(rows, dtype=torch.float32)),
    ],
)
def test_rows_are_copied_or_averaged_and_keep_their_dtype(convert):
    rows = [[0, 1], [4, 1], [8, 1], [16, 1]]
    matrix = convert(rows)
    grafted = graft_embeddings(matrix, OLD, NEW)
    assert grafted.tolist() == [*rows, [12, 1], [8, 1], [7, 1], [12, 1]]
    assert grafted.dtype == matrix.dtype
    grafted[0] = 9
    assert matrix.tolist() == rows


def test_half_precision_does_not_overflow():
    for bias in (np.full(4, 60000, np.float16), torch.full((4,), 60000, dtype=torch.float16)):
        assert graft_embeddings(bias, OLD, NEW).tolist() == [60000] * 8


def test_the_device_is_kept():
    assert graft_embeddings(torch.empty(4, 2, device="meta"), OLD, NEW).device.type == "meta"


def test_spare_rows_are_used_up_before_the_matrix_grows_and_never_averaged():
    padded = np.array([0, 4, 8, 16, 99, 99, 99, 99, 99, 99.0])
    assert graft_embeddings(padded, OLD, NEW).tolist() == [0, 4, 8, 16, 12, 8, 7, 12, 99, 99]
    assert graft_embeddings(padded[:6], OLD, NEW).tolist() == [0, 4, 8, 16, 12, 8, 7, 12]
    assert graft_embeddings(padded, OLD, bpe()).tolist() == [0, 4, 8]
    assert graft_embeddings(padded[:6], OLD, NEW, pad_to_multiple_of=5).tolist()[7:] == [12, 7, 7]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((np.zeros(4), NEW, OLD), {}, "needs a row for each of the 8 ids"),
        ((np.zeros(4, np.int8), OLD, NEW), {}, "int8"),
        (([0.0] * 4, OLD, NEW), {}, "numpy array or a torch tensor"),
        ((np.zeros(4), "old.json", NEW), {}, "old must be"),
        ((np.zeros(4), OLD, NEW), {"pad_to_multiple_of": 0}, "pad_to_multiple_of"),
        ((np.zeros(4), OLD, NEW), {"initializer": "maen"}, 'did you mean "mean"'),
        ((np.zeros(4), OLD, NEW), {"initializer": lambda parts, side: [1]}, "a weight for each"),
    ],
)
def test_mistakes_are_named(arguments, options, message):
    with pytest.raises(InvalidValueError, match=message):
        graft_embeddings(*arguments, **options)


def test_torch_is_not_imported():
    code = "import sys, lexigraft, lexigraft_transformers as t; lexigraft.graft_embeddings, t.graft"
    assert (
        subprocess.check_output([sys.executable, "-c", f"{code}; print('torch' in sys.modules)"], text=True)
        == "False\n"
    )
