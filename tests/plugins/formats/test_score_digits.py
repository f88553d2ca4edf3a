"""The last bit of a Unigram score settles ties, and the JSON parser of `tokenizers` can miss it."""

import json
import random
import struct

import pytest
import tokenizers

from lexigraft import AddedToken, LexigraftWarning, Tokenizer
from lexigraft_text.normalizers import Lowercase
from lexigraft_text.pre_tokenizers import Metaspace
from lexigraft_unigram import Unigram

# "ab" ties with "a" "b". `tokenizers` reads its score one step too low from a file, and then it loses.
PIECES = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), ("▁", 0.0), ("a", -2.0), ("b", -0.012292861938476562)]
PIECES.append(("ab", -2.0122928619384766))
WHOLE, APART = [3, 6], [3, 4, 5]


def ids(tokenizer):
    return tokenizer.encode("ab", add_special_tokens=False).ids


def from_file(folder):
    return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


@pytest.fixture
def folder(tmp_path):
    special = [AddedToken(piece, special=True) for piece, _ in PIECES[:3]]
    tokenizer = Tokenizer(Unigram(PIECES, unk_id=2), pre_tokenizer=Metaspace())
    tokenizer.with_tokens(special).save(tmp_path / "tokenizer.json")
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "T5Tokenizer", "extra_ids": 0}')
    return tmp_path


def test_a_file_is_read_and_saved_as_tokenizers_reads_it(folder, tmp_path_factory):
    for ours in Tokenizer.from_file(folder / "tokenizer.json"), Tokenizer.from_pretrained(folder, pipeline="file"):
        ours.save_pretrained(saved := tmp_path_factory.mktemp("saved"))
        assert ids(ours) == ids(from_file(folder)) == ids(from_file(saved)) == APART


def test_a_folder_is_read_as_its_class_reads_it_and_saved_so_that_all_agree(folder):
    ours = Tokenizer.from_pretrained(folder)
    ours.save_pretrained(folder / "saved")
    assert ids(ours) == ids(from_file(folder / "saved")) == WHOLE
    assert Tokenizer.from_file(folder / "saved/tokenizer.json").model == ours.model
    assert json.loads(ours.to_str())["model"]["vocab"] == list(map(list, PIECES))


@pytest.mark.slow
def test_auto_tokenizer_settles_the_tie_as_before_even_if_the_class_is_replaced(folder):
    transformers = pytest.importorskip("transformers", minversion="5")
    ours = Tokenizer.from_pretrained(folder)
    ours.save_pretrained(folder / "same")
    with pytest.warns(LexigraftWarning, match="names PreTrainedTokenizerFast instead"):
        ours.replace(normalizer=Lowercase()).save_pretrained(folder / "replaced")
    for each in folder, folder / "same", folder / "replaced":
        assert transformers.AutoTokenizer.from_pretrained(each).encode("ab", add_special_tokens=False) == WHOLE


def test_tokenizers_reads_nearly_all_exact_scores_back():
    rng = random.Random(0)
    scores = [struct.unpack("f", struct.pack("f", -(10 ** rng.uniform(-3, 3))))[0] for _ in range(2000)]
    model = Unigram([(str(at), score) for at, score in enumerate(scores)])

    def misread(model):
        saved = Tokenizer(model).to_str()
        assert [score for _, score in json.loads(saved)["model"]["vocab"]] == scores
        theirs = json.loads(tokenizers.Tokenizer.from_str(saved).to_str())["model"]["vocab"]
        return sum(read != score for (_, read), score in zip(theirs, scores, strict=True))

    assert misread(model) > 100
    assert misread(model.with_exact_scores()) < 20
