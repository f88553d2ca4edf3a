import json
import warnings

import pytest

import lexigraft
from commands import base_json
from small import trained
from support import SHARED, TOKENIZERS, shared_tokenizer


def findings(change, **roles):
    document = json.loads(base_json())
    change(document)
    with warnings.catch_warnings(action="ignore"):
        tokenizer = lexigraft.Tokenizer.from_str(json.dumps(document))
    return lexigraft.check(tokenizer.with_roles(**roles) if roles else tokenizer)


def kinds_and_tokens(found):
    return [(finding.kind, finding.tokens) for finding in found]


def entries(**ids):
    return lambda document: document["model"]["vocab"].update(ids)


def test_a_sound_tokenizer_has_no_findings():
    found = findings(entries())
    assert (found.ok, found.faults, found.notes) == (True, (), ())


def test_a_shared_id_is_a_fault():
    found = findings(entries(zebra=1))
    assert not found.ok
    assert ("shared id", ("!", "zebra")) in kinds_and_tokens(found.faults)


def test_a_word_without_a_merge_is_a_fault_and_a_placeholder_is_a_note():
    found = findings(entries(Ġzebra=300, spare0001=301))
    assert kinds_and_tokens(found.faults) == [("unreachable", ("Ġzebra",))]
    assert kinds_and_tokens(found.notes) == [("unreachable", ("spare0001",))]


def test_a_merge_that_can_never_apply_is_a_fault():
    def change(document):
        document["model"]["vocab"].update(XY=300, YZ=301, XYZ=302)
        document["model"]["merges"] += [["X", "Y"], ["Y", "Z"], ["X", "YZ"]]

    assert kinds_and_tokens(findings(change).faults) == [("unreachable", ("XYZ",))]


def test_the_models_own_problems_are_faults():
    (fault,) = findings(lambda document: document["model"].update(unk_token="<unk>")).faults
    assert fault.kind == "model"
    assert '"<unk>"' in fault.message


def test_fixed_ids_must_be_those_of_the_vocabulary():
    def change(document):
        document["post_processor"] = {"type": "BertProcessing", "cls": ["<eos>", 0], "sep": ["<eos>", 5]}
        document["padding"] = {"strategy": "BatchLongest", "direction": "Right", "pad_to_multiple_of": None}
        document["padding"] |= {"pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]"}

    assert [(fault.kind, fault.message) for fault in findings(change).faults] == [
        ("post-processor", 'it gives "<eos>" the id 5, but its id in the vocabulary is 0'),
        ("padding", 'it gives "[PAD]" the id 0, but that token is not in the vocabulary'),
    ]


def test_a_role_must_be_the_token_that_the_pipeline_uses():
    found = findings(lambda document: document["model"].update(unk_token="<eos>"), unk="?")
    assert [fault.message for fault in found.faults] == ['the unk token is "?", but the model uses "<eos>"']


def with_entries(tokenizer, tokens, merges=()):
    document = json.loads(tokenizer.to_str())
    document["model"]["vocab"].update({token: tokenizer.id_limit + at for at, token in enumerate(tokens)})
    if merges:
        document["model"]["merges"] += merges
    return lexigraft.Tokenizer.from_str(json.dumps(document))


@pytest.mark.parametrize(
    ("style", "tokens", "merges"),
    [
        ("gpt2", ("д", "а", "да"), [["д", "а"]]),  # letters where bytes belong
        ("gpt2", ("X,",), [["X", ","]]),  # the pre-tokenizer cuts it
        ("bert", ("Ġsea", "##Ã¤", "Sea"), []),  # the normalizer changes them
        ("bert", ("sea-shell", "##s."), []),
    ],
)
def test_tokens_that_no_word_can_hold_are_a_fault(style, tokens, merges):
    assert kinds_and_tokens(lexigraft.check(with_entries(trained(style), tokens, merges)).faults) == [
        ("unreachable", tokens)
    ]


def test_tokens_that_need_a_neighbour_or_are_part_of_a_character_are_reachable():
    merges = [["'", "l"], ["¸", "Ń"], ["X", "Ã"], ["Ċ", "Ċ"]]
    assert lexigraft.check(with_entries(trained("gpt2"), map("".join, merges), merges)) == lexigraft.Findings()
    assert lexigraft.check(with_entries(trained("bert"), ["##жук", "##12"])).ok


def test_placeholders_single_characters_and_strays_are_notes():
    sound = [f"word{letter}" for letter in "abcdefgh"]
    found = lexigraft.check(with_entries(trained("bert"), ["Stray", *sound, "[unused0]", "##中"]))
    assert found.ok
    assert {"Stray", "[unused0]", "##中"} <= {token for note in found.notes for token in note.tokens}


def model_folder(folder, config, rows=None):
    (folder / "config.json").write_text(json.dumps(config))
    if rows:
        tensor = {"dtype": "U8", "shape": [rows, 1], "data_offsets": [0, rows]}
        header = json.dumps({"__metadata__": {}, "model.embed_tokens.weight": tensor}).encode()
        (folder / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes(rows))
    return folder


@pytest.mark.parametrize(
    ("config", "rows", "cause"),
    [
        ({"vocab_size": 300, "limit": float("inf")}, 300, None),
        ({"vocab_size": 320}, 328, None),
        ({}, None, None),
        ({"vocab_size": 298}, None, "vocab_size 298, and the tokenizer has ids below 300, so the model has no row for"),
        ({"text_config": {"vocab_size": 298}}, None, "no row for"),
        ({}, 298, '"model.embed_tokens.weight" in model.safetensors has 298 rows'),
        ({"vocab_size": 300}, 298, "config.json has vocab_size 300, but"),
        ({"vocab_size": 500}, 500, "200 rows have no token"),
        ({"vocab_size": "many"}, None, "config.json: vocab_size"),
    ],
)
def test_a_tokenizer_must_fit_the_model_beside_it(tmp_path, config, rows, cause):
    found = lexigraft.check(lexigraft.Tokenizer.from_str(base_json()), folder=model_folder(tmp_path, config, rows))
    assert cause in found.faults[0].message if cause else found == lexigraft.Findings()


def test_damaged_weights_are_a_fault_and_another_end_token_is_a_note(tmp_path):
    tokenizer = lexigraft.Tokenizer.from_str(base_json()).with_roles(eos="<eos>")
    found = lexigraft.check(tokenizer, folder=model_folder(tmp_path, {"eos_token_id": [7, 8]}))
    assert (found.ok, kinds_and_tokens(found.notes)) == (True, [("weights", ("<eos>",))])
    (tmp_path / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    assert "not a whole safetensors file" in lexigraft.check(tokenizer, folder=tmp_path).faults[0].message


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lexigraft.LexigraftWarning")
@pytest.mark.parametrize("name", ["clip", "phi3", "whisper3", "superbpe"])
def test_published_folders_have_no_faults(name):
    folder = SHARED / "wild" / name
    assert lexigraft.check(lexigraft.load(folder), folder=folder).faults == ()


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize("name", TOKENIZERS)
def test_real_tokenizers_have_no_faults(name):
    assert lexigraft.check(shared_tokenizer(name)).faults == ()
