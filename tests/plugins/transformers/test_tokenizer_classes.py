"""Every tokenizer class of transformers is grafted rightly, or refused with the reason. The manual gives the counts."""

import json
import warnings

import pytest

from effort import sampled
from graft_support import small_gpt2
from lexigraft import FileError
from lexigraft_transformers import graft
from lexigraft_transformers.grafting.loaders import read_as_class
from support import ROOT
from tokenizer_class_support import UNSEEN, changed, rows_of, with_weights, write_vocabulary_files

transformers = pytest.importorskip("transformers")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*(sacremoses|builtin type [Ss]wig)")]

NOT_FOR_A_FOLDER = {"Auto", "PreTrained", "Basic", "Character", "Mecab", "Wordpiece", "Rag", "Pop2Piano"}
CLASSES = sorted({name[:-9] for name in dir(transformers) if name.endswith("Tokenizer")} - NOT_FOR_A_FOLDER)
TRANSLATORS = ["M2M100", "MBart", "MBart50", "Marian", "Nllb"]
ALWAYS = ["Camembert", "XLMRoberta", "BertJapanese", *TRANSLATORS]
REFUSED = {"Esmc", "MLuke", "RoFormer"}
"""They are built on tokenizers, but with a fixed vocabulary or with code of their own."""


def auto(folder, **options):
    with warnings.catch_warnings(action="ignore"):
        return transformers.AutoTokenizer.from_pretrained(folder, **options)


def ids(tokenizer, text):
    name = type(tokenizer).__name__
    if name.startswith(("Layout", "Udop")):
        return tokenizer([text], boxes=[[0, 0, 1, 1]], add_special_tokens=False)["input_ids"]
    if name.startswith("Markup"):
        return tokenizer([text], xpaths=["/html"], add_special_tokens=False)["input_ids"]
    return tokenizer(text)["input_ids"]


def is_refused(name):
    cls = getattr(transformers, f"{name}Tokenizer")
    return name in REFUSED or not (issubclass(cls, transformers.TokenizersBackend) or name in TRANSLATORS)


def size_of(tokenizer):
    return max([*tokenizer.get_vocab().values(), *getattr(tokenizer, "lang_code_to_id", {}).values()]) + 1


def check_graft(source, target):
    before, report = auto(source), graft(source, changed(source, target.with_suffix(".json")), target)
    after, ours, same = auto(target), report.tokenizer, 0
    assert type(after) is type(before) or (type(before).__name__[:-9] not in ALWAYS and "instead" in str(report))
    assert size_of(after) <= json.loads((target / "config.json").read_text())["vocab_size"]
    read, doubts = read_as_class(source, ours.registry)  # all that a graft can go by without transformers
    framed = not hasattr(after, "pad_token_label")
    for text in [*UNSEEN, *UNSEEN[0].split(), *UNSEEN[1].split()]:
        old_ids, new_ids = ids(before, text), ids(after, text)
        assert new_ids == ours.encode(text, add_special_tokens=framed, padding=None).ids
        assert doubts or old_ids == read.encode(text, add_special_tokens=framed, padding=None).ids
        if before.convert_ids_to_tokens(old_ids) == after.convert_ids_to_tokens(new_ids):
            assert rows_of(target, new_ids) == old_ids
            same += 1
    assert same >= 15
    assert {at for text in UNSEEN for at in ids(after, text)} & set(report.new_ids)
    return before, after


@pytest.mark.parametrize("name", sorted({*ALWAYS, *sampled(CLASSES, 16)}))
def test_a_class_is_grafted_rightly_or_refused_with_the_reason(tmp_path, name):
    cls = getattr(transformers, f"{name}Tokenizer")
    with warnings.catch_warnings(action="ignore"):
        source = write_vocabulary_files(tmp_path / "files", cls)
    if is_refused(name):
        if name not in ("Esmc", "MLuke"):  # without it, the refusal may be for the lack of files alone
            (source / "tokenizer.json").write_text(small_gpt2().to_str(), "utf-8")
        with pytest.raises(FileError, match=f"class {name}Tokenizer"):
            graft(with_weights(source, 1000), small_gpt2(), tmp_path / "new")
        assert not (tmp_path / "new").exists()
        return
    auto(source).save_pretrained(saved := tmp_path / "saved")
    for folder in (source, saved):
        check_graft(with_weights(folder, size_of(auto(folder))), tmp_path / f"from-{folder.name}")


@pytest.mark.parametrize(
    ("name", "source", "target"),
    [
        ("M2M100", "fr", "et"),
        ("MBart", "fr_XX", "et_EE"),
        ("MBart50", "fr_XX", "et_EE"),
        ("Nllb", "fra_Latn", "est_Latn"),
    ],
)
def test_a_translators_languages_can_still_be_chosen(tmp_path, name, source, target):
    listed = {"additional_special_tokens": ["eng_Latn", source, target]} if name == "Nllb" else {}
    folder = write_vocabulary_files(tmp_path / "old", getattr(transformers, f"{name}Tokenizer"), **listed)
    with_weights(folder, size_of(auto(folder)) + 8)
    graft(folder, changed(folder, tmp_path / "new.json"), tmp_path / "new")
    before, after = (auto(each, src_lang=source, tgt_lang=target) for each in (folder, tmp_path / "new"))
    old, new = (each("the", text_target="an") for each in (before, after))
    assert before.unk_token_id not in [*old["input_ids"], *old["labels"]]
    assert [rows_of(tmp_path / "new", new[key]) for key in ("input_ids", "labels")] == [old["input_ids"], old["labels"]]
    assert after.decode(after(UNSEEN[12])["input_ids"], skip_special_tokens=True) == UNSEEN[12]


def test_the_manual_gives_the_counts_of_the_sweep():
    page, refused = (ROOT / "docs/how-to/graft-embeddings.md").read_text("utf-8"), sum(map(is_refused, CLASSES))
    assert f"take {len(CLASSES)} tokenizer classes of transformers {transformers.__version__}" in page
    assert f"{len(CLASSES) - refused} are grafted rightly, {refused} are refused" in page
