import json
import warnings

import pytest

import lexigraft
from commands import base_json
from support import TOKENIZERS, shared_tokenizer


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


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize("name", TOKENIZERS)
def test_real_tokenizers_have_no_faults(name):
    assert lexigraft.check(shared_tokenizer(name)).faults == ()
