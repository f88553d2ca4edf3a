"""Post-processors lay out and trim as the reference does, and follow their tokens."""

import json
import pickle
from contextlib import nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import processors

from lexigraft import AddedToken, FileError, InvalidValueError, Tokenizer, rename
from lexigraft_text import normalizers, pre_tokenizers
from lexigraft_text.post_processors import BertProcessing, ByteLevel, RobertaProcessing, Sequence, TemplateProcessing
from lexigraft_text.word_level import WordLevel
from support import pure, reference

TOKENS = ["<s>", "</s>", "ĠĠ", "Ġa", "aĠ", *pre_tokenizers.ByteLevel.alphabet()]
FILE = {
    "version": "1.0",
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True, "use_regex": False},
    "model": {
        "type": "BPE",
        "vocab": {token: at for at, token in enumerate(TOKENS)},
        "merges": [["Ġ", "Ġ"], ["Ġ", "a"], ["a", "Ġ"]],
    },
}
BOTH = {"sep": ["</s>", 1], "cls": ["<s>", 0]}
TEMPLATE = TemplateProcessing("<s> $A </s>", "<s> $B:2 </s> $A:1 </s>:3")


def load(post_processor=None):
    return Tokenizer.from_str(json.dumps(FILE | {"post_processor": post_processor}))


def with_processor(post_processor):
    return load().replace(post_processor=post_processor)


def columns(tokenizer, *texts, **options):
    encoding = tokenizer.encode(*texts, **options)
    return [getattr(encoding, name) for name in ("ids", "tokens", "type_ids", "offsets", "special_tokens_mask")]


@pytest.mark.parametrize("add_special_tokens", [True, False])
@pytest.mark.parametrize("texts", [["a b"], ["a b", " c"], ["", ""]])
@pytest.mark.parametrize(
    "post_processor",
    [
        BertProcessing("</s>", "<s>"),
        RobertaProcessing(("</s>", 1), ("<s>", 0)),
        ByteLevel(),
        TEMPLATE,
        TemplateProcessing(),
        TemplateProcessing("both $A $A:1", special_tokens=[{"id": "both", "ids": [0, 1], "tokens": ["<s>", "</s>"]}]),
        Sequence([ByteLevel(), TEMPLATE]),
        Sequence([BertProcessing("</s>", "<s>"), TemplateProcessing("$A:4 <s>")]),
    ],
    ids=lambda post_processor: type(post_processor).__name__,
)
def test_the_layout_is_the_references(post_processor, texts, add_special_tokens):
    ours = with_processor(post_processor)
    expected = columns(reference(ours), *texts, add_special_tokens=add_special_tokens)
    assert columns(ours, *texts, add_special_tokens=add_special_tokens) == expected
    assert Tokenizer.from_str(reference(ours).to_str()).post_processor == ours.post_processor
    assert pickle.loads(pickle.dumps(post_processor)) == post_processor


@pytest.mark.kernel
@given(
    st.builds(ByteLevel, st.booleans(), st.booleans()) | st.builds(RobertaProcessing, st.just("</s>"), st.just("<s>")),
    st.lists(st.sampled_from([" ", "  ", "a", "b", "\n", "é", "\u3000", "<m>"]), max_size=8).map("".join),
)
def test_offsets_are_trimmed_as_in_the_reference(post_processor, text):
    def build():
        return with_processor(post_processor).with_tokens([AddedToken("<m>", lstrip=True, rstrip=True)])

    with pure():
        in_python = build().encode(text, text).offsets
    theirs = reference(build()).encode(text, text)
    # The reference also skips a prefix space that is not in the text, and so loses the letter of "Ġa".
    expected = [
        (end - 1, end) if token == "Ġa" and start == end else (start, end)
        for token, (start, end) in zip(theirs.tokens, theirs.offsets, strict=True)
    ]
    assert build().encode(text, text).offsets == in_python == expected


@pytest.mark.parametrize("path", [nullcontext, pure])
@pytest.mark.parametrize(
    "post_processor", [ByteLevel(), ByteLevel(add_prefix_space=False), RobertaProcessing("</s>", "<s>")]
)
@pytest.mark.parametrize("word", ["dog", "a", "été", "中文", "😀"])
@pytest.mark.parametrize("before", ["", "<m>", "<m> ", "<m><m>"])
def test_a_span_covers_the_whole_word_after_an_added_token(before, word, post_processor, path):
    token = "Ġ" + normalizers.ByteLevel().normalize(word)
    model = WordLevel({"<unk>": 0, "<s>": 1, "</s>": 2, token: 3})
    with path():
        tokenizer = Tokenizer(model, pre_tokenizer=pre_tokenizers.ByteLevel(), post_processor=post_processor)
        encoding = tokenizer.with_tokens(["<m>"]).encode(before + word, add_special_tokens=False)
        assert (encoding.tokens[-1], encoding.offsets[-1]) == (token, (len(before), len(before + word)))


@pytest.mark.parametrize(
    "arguments",
    [
        {"single": "$"},
        {"single": "$3", "pair": "$a $b:7"},
        {"single": ["x:2", "$A:1"], "pair": ["$0", "x", "$B"], "special_tokens": [(5, "x"), ("y", 6)]},
        {"single": "x $A", "special_tokens": [{"id": "x", "ids": [1, 2], "tokens": ["a", "b"]}]},
    ],
)
def test_a_template_is_written_as_for_the_reference(arguments):
    expected = json.loads(processors.TemplateProcessing(**arguments).__getstate__())
    assert {"type": "TemplateProcessing", **TemplateProcessing(**arguments).to_fields()} == expected


@pytest.mark.parametrize(
    "saved",
    [
        BOTH,
        BOTH | {"trim_offsets": True, "add_prefix_space": False},
        BOTH | {"type": "RobertaProcessing"},
        {"type": "BertProcessing", "sep": ["</s>", 9], "cls": ["<s>", 8]},
        with_processor(TEMPLATE).post_processor.to_fields(),
    ],
    ids=["untyped Bert", "untyped Roberta", "Roberta without its flags", "ids of other tokens", "untyped template"],
)
def test_an_odd_file_gives_the_references_ids(saved):
    assert load(saved).encode("a", "b").ids == reference(FILE | {"post_processor": saved}).encode("a", "b").ids


@pytest.mark.parametrize(
    "post_processor", [TEMPLATE, BertProcessing("</s>", "<s>"), Sequence([ByteLevel(), Sequence([TEMPLATE])])]
)
def test_tokens_are_followed_when_they_move_or_are_renamed(post_processor):
    ours = with_processor(post_processor).with_tokens([AddedToken("<s>", special=True)])
    ours = rename(ours.with_tokens(["<first>"], place="front"), {"<s>": "<go>"})
    for tokenizer in ours, reference(ours):
        encoding = tokenizer.encode("")
        assert (encoding.tokens, encoding.ids) == (
            ["<go>", "</s>"],
            [ours.token_to_id("<go>"), ours.token_to_id("</s>")],
        )
    assert ours.to_str().count("<s>") == 1  # as the former name of "<go>"
    assert ours.former_names == {"<go>": ("<s>",)}


def test_a_token_without_an_id_is_named_when_it_is_needed():
    ours = with_processor(TemplateProcessing("[CLS] $A"))
    assert ours.encode("a", add_special_tokens=False).tokens == ["Ġa"]
    for use in ours.to_str, lambda: ours.encode("a"):
        with pytest.raises(InvalidValueError, match=r'"\[CLS\]", which has no id'):
            use()
    assert ours.with_tokens(["[CLS]"]).encode("").ids == [len(TOKENS)]


@pytest.mark.parametrize(
    ("single", "pair", "roles"),
    [
        ("x $A y", "x $A y $B y", {"cls": "x", "sep": "y"}),
        ("x $A y", "x $A y y $B y", {"cls": "x", "sep": "y"}),
        ("x $A y", "x $A y x $B y", {"bos": "x", "eos": "y"}),
        ("x $A", "x $A x $B", {"bos": "x"}),
        ("$A y", "$A y $B y", {"eos": "y"}),
        ("x z $A y", "x z $A $B y", {"eos": "y"}),
        ("$A y x", "$A y $B y x", {}),
        ("x $A y", None, {}),
    ],
)
def test_a_template_shows_only_the_roles_that_are_evident(single, pair, roles):
    assert TemplateProcessing(single, pair).roles == roles


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"single": "$C"}, "not a piece"),
        ({"single": "$A:9999999999"}, "not a piece"),
        ({"single": "$A $B"}, r"cannot have \$B"),
        ({"single": "[CLS] A"}, r"must have \$A"),
        ({"pair": "$A [SEP]"}, "both"),
        ({"single": 1}, "a template is a string"),
        ({"special_tokens": "[SEP]"}, "is a list"),
        ({"special_tokens": [("[SEP]", 4_000_000_000)]}, "limits"),
        ({"special_tokens": [("[SEP]", "1")]}, "is written"),
        ({"special_tokens": [{"id": "x", "ids": [1], "tokens": []}]}, "1 ids for 0 tokens"),
    ],
)
def test_a_bad_template_is_refused(arguments, message):
    with pytest.raises(InvalidValueError, match=message):
        TemplateProcessing(**arguments)


def test_a_bad_template_in_a_file_is_refused_with_the_place():
    with pytest.raises(FileError, match=r"post_processor\.pair: .*not a piece"):
        load({"type": "TemplateProcessing", "single": "$A", "pair": [{"Sequence": {"id": "C"}}], "special_tokens": {}})


def test_a_second_template_is_refused_with_the_remedy():
    with pytest.raises(InvalidValueError, match="join the two"):
        with_processor(Sequence([TEMPLATE, TEMPLATE])).encode("a")
