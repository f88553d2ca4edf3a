"""Reading and writing GGUF files, with the gguf package as the other party."""

import json
import os
import struct
import sys
import tracemalloc

import numpy as np
import pytest

import lexigraft
from commands import command, succeed
from lexigraft import AddedToken, FileError, InvalidValueError, LexigraftError, Tokenizer
from lexigraft_formats.byte_level import PATTERNS
from lexigraft_formats.gguf.pre_tokenizers import PRES
from small import TEXTS, trained

gguf = pytest.importorskip("gguf")

SAMPLE = "she sells 12345 sea shells,\n\n and  päike's meri"
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}
TINY = {
    "model": "gpt2",
    "pre": "gpt-2",
    "tokens": ["a", "b", "ab", "<s>"],
    "token_type": [1, 1, 1, 3],
    "merges": ["a b"],
}


def ids(tokenizer, text=SAMPLE):
    return list(tokenizer.encode(text).ids)


def changed(style, model=(), **parts):
    document = json.loads(trained(style).to_str()) | parts
    document["model"].update(model)
    return Tokenizer.from_str(json.dumps(document))


def split_by(*patterns):
    splits = [{"type": "Split", "pattern": {"Regex": one}, "behavior": "Isolated", "invert": False} for one in patterns]
    return {"type": "Sequence", "pretokenizers": [*splits, BYTE_LEVEL]}


def stored(path, key):
    return gguf.GGUFReader(path).fields[f"tokenizer.{key}"].contents()


def made(path, keys=TINY, weights=0, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_array("general.nested", [[1, 2], [3]])
    for key, value in keys.items():
        if value is not None:
            writer.add_key_value(f"tokenizer.ggml.{key}", value, gguf.GGUFValueType.get_type(value))
    for at in range(weights):
        writer.add_tensor(f"weight{at}", np.zeros((64, 64), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "vocabulary.gguf"


@pytest.mark.parametrize(("style", "pre"), [("gpt2", "gpt-2"), ("llama3", "llama-bpe")])
def test_a_tokenizer_comes_back_with_its_ids_roles_and_templates(path, style, pre):
    templates = {"default": "{{ messages }}", "tool_use": "{{ tools }}"}
    ours = trained(style).with_tokens(["sea shells", "päike"]).replace(settings={"chat_template": templates})
    lexigraft.export(ours, path)
    assert stored(path, "ggml.pre") == pre
    assert stored(path, "ggml.token_type")[-3:] == [1, 4, 4]
    assert stored(path, "chat_template.tool_use") == "{{ tools }}"
    back = lexigraft.load(path)
    assert (ids(back), back.get_vocab(), back.roles) == (ids(ours), ours.get_vocab(), ours.roles)
    assert back.settings["chat_template"] == templates
    assert back.decode(ids(back)) == SAMPLE


def test_word_piece_marks_the_starts_of_words(path):
    with pytest.warns(UserWarning, match="Korean"):
        lexigraft.export(ours := trained("bert"), path)
    tokens = stored(path, "ggml.tokens")
    assert [tokens[ours.token_to_id(token)] for token in ("[CLS]", "s", "##e")] == ["[CLS]", "▁s", "e"]
    back = lexigraft.load(path)
    assert (ids(back), back.get_vocab(), back.roles) == (ids(ours), ours.get_vocab(), ours.roles)


def test_scores_decide_the_merges_of_a_llama_file(path):
    tokens = ["<unk>", "<s>", "</s>", "▁", "a", "b", "▁a", "ab", "<tag>", "[PAD9]"]
    keys = {"model": "llama", "tokens": tokens, "token_type": [2, 3, 3, 1, 1, 1, 1, 1, 4, 5]}
    tokenizer = lexigraft.load(made(path, keys | {"scores": [0.0] * 6 + [-2.0, -1.0, 0.0, 0.0]}))
    assert tokenizer.encode("ab<tag>a").tokens == ["<s>", "▁", "ab", "<tag>", "▁a"]
    assert tokenizer.id_limit == 9


def test_a_t5_file_is_unigram_and_ends_each_text(path):
    keys = {"model": "t5", "tokens": ["<pad>", "</s>", "<unk>", "▁", "a", "▁a"], "token_type": [3, 3, 2, 1, 1, 1]}
    keys |= {"scores": [0.0, 0.0, 0.0, -1.0, -1.0, -1.5], "add_space_prefix": True, "remove_extra_whitespaces": True}
    assert ids(lexigraft.load(made(path, keys)), "a   aa?") == [5, 5, 4, 2, 1]


@pytest.mark.parametrize("pre", PRES, ids=lambda pre: pre.name)
@pytest.mark.filterwarnings("ignore:.*may give other ids", "ignore:.*ids may differ")
def test_each_pre_tokenizer_that_is_read_can_be_written_again(path, pre):
    tokenizer = lexigraft.load(made(path, TINY | {"pre": pre.name, "add_bos_token": False}))
    lexigraft.export(tokenizer, path, lossy=bool(pre.wrong_for))
    assert lexigraft.load(path).pre_tokenizer == tokenizer.pre_tokenizer


@pytest.mark.parametrize(
    ("patterns", "ignore_merges", "pre"),
    [
        ([PATTERNS["cl100k"]], False, "dbrx"),
        ([PATTERNS["qwen2"]], True, "qwen2"),  # no token depends on ignore_merges
        ([PATTERNS["qwen2"].replace(r"\p{N}|", r"\p{N}{1}|").removesuffix("+")], False, "qwen2"),
        ([r"\p{N}", PATTERNS["gpt2"]], False, "smollm"),
    ],
)
def test_the_pipeline_chooses_the_pre_tokenizer(path, patterns, ignore_merges, pre):
    lexigraft.export(changed("gpt2", {"ignore_merges": ignore_merges}, pre_tokenizer=split_by(*patterns)), path)
    assert stored(path, "ggml.pre") == pre


def with_entry(token, **parts):
    vocab = trained("gpt2").get_vocab()
    return changed("gpt2", {"vocab": vocab | {token: len(vocab)}, "ignore_merges": True}, **parts)


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: changed("gpt2", pre_tokenizer=split_by("[a-z]+")), r"Split by '\[a-z\]\+' \+ ByteLevel"),
        (lambda: with_entry("ofĠthe", pre_tokenizer=split_by(".+")), "tokens across words, such as .ofĠthe"),
        (lambda: with_entry("Ġzebra"), "ignore_merges=True, which decides whether .Ġzebra"),
        (lambda: changed("gpt2", normalizer={"type": "Lowercase"}), "the normalizer Lowercase"),
        (lambda: changed("gpt2", {"dropout": 0.1}), "dropout"),
        (lambda: changed("gpt2", {"merges": []}), "without merges"),
        (lambda: changed("gpt2", pre_tokenizer=BYTE_LEVEL | {"use_regex": True, "add_prefix_space": True}), "add_pre"),
        (lambda: trained("gpt2").with_tokens([AddedToken("sea", single_word=True)]), "single_word on .sea"),
        (lambda: trained("sentencepiece"), "the normalizer NFKC, or byte_fallback with a Unigram model"),
        (lambda: changed("bert", normalizer=None), "WordPiece with the normalizer None"),
    ],
)
def test_what_llama_cpp_lacks_is_refused_by_name(path, make, named):
    with pytest.raises(InvalidValueError, match=named):
        lexigraft.export(make(), path)
    assert not path.exists()


def test_a_rare_difference_and_an_accepted_loss_are_warned_of(path):
    with pytest.warns(UserWarning, match="not in Unicode's form NFC"):
        lexigraft.export(changed("gpt2", normalizer={"type": "NFC"}), path)
    with pytest.warns(UserWarning, match="without the normalizer NFKC"):
        lexigraft.export(changed("gpt2", normalizer={"type": "NFKC"}), path, lossy=True)


def test_an_id_without_a_token_gets_a_placeholder_and_comes_back_as_a_gap(path):
    ours = lexigraft.prune(trained("gpt2").with_tokens(["<end>"]), TEXTS, remove=5, keep_ids=True)
    lexigraft.export(ours, path)
    assert stored(path, "ggml.token_type").count(gguf.TokenType.UNUSED) == 5
    assert lexigraft.load(path).get_vocab() == ours.get_vocab()


def like_gemma(merges=("▁ ▁", "▁▁ ▁", "a b", "▁ ab"), added=()):
    """With the Split at spaces that transformers gives Gemma, which never matches."""
    tokens = ["<unk>", "<s>", *(f"<0x{byte:02X}>" for byte in range(256)), *"▁abthe"]
    tokens += [merge.replace(" ", "") for merge in merges]
    model = {"type": "BPE", "vocab": {token: at for at, token in enumerate(tokens)}, "merges": merges}
    document = {
        "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        "pre_tokenizer": {
            "type": "Split",
            "pattern": {"String": " "},
            "behavior": "MergedWithPrevious",
            "invert": False,
        },
        "model": model | {"unk_token": "<unk>", "byte_fallback": True},
    }
    tokenizer = Tokenizer.from_str(json.dumps(document)).with_roles(bos="<s>")
    return tokenizer.with_tokens([AddedToken(token, normalized=False) for token in added])


@pytest.mark.filterwarnings("ignore:.*may give other ids")
@pytest.mark.parametrize(
    ("merges", "written", "kind"),
    [(["▁ ▁", "▁▁ ▁", "▁ t"], ["  ", "   "], 4), (["▁ t", "▁ ▁", "▁▁ ▁"], ["▁▁", "▁▁▁"], 1)],
)
def test_added_runs_of_spaces_are_found_and_printed_as_spaces(path, merges, written, kind):
    lexigraft.export(ours := like_gemma(merges, added=["▁▁", "▁▁▁"]), path)
    tokens, types = stored(path, "ggml.tokens"), stored(path, "ggml.token_type")
    assert [(tokens[at], types[at]) for at in map(ours.token_to_id, ["▁▁", "▁▁▁"])] == [(run, kind) for run in written]
    assert ids(lexigraft.load(path), "a  the   the") == ids(ours, "a  the   the")


@pytest.mark.filterwarnings("ignore:.*may give other ids")
@pytest.mark.parametrize(("merges", "model"), [(["a b", "▁ ab"], "llama"), (["a b", "▁ a", "▁a b"], "gemma4")])
def test_merges_are_listed_only_where_scores_cannot_express_them(path, merges, model):
    lexigraft.export(ours := like_gemma(merges), path)
    assert stored(path, "ggml.model") == model
    assert list(lexigraft.load(path).encode("a ab", add_special_tokens=False).ids) == ids(ours, "a ab")


def test_a_token_with_a_nul_is_left_out(path):
    with pytest.warns(UserWarning, match="NUL"):
        lexigraft.export(trained("gpt2").with_tokens(["a\0b", "sea shells"]), path)
    assert stored(path, "ggml.token_type")[-2:] == [5, 4]


def test_a_role_does_not_make_an_ordinary_token_special(path):
    tokenizer = lexigraft.load(made(path, TINY | {"padding_token_id": 0, "bos_token_id": 3, "add_bos_token": True}))
    assert (ids(tokenizer, "ab"), dict(tokenizer.roles)) == ([3, 2], {"bos": "<s>"})


def test_a_file_is_known_by_its_content_in_either_byte_order(tmp_path):
    assert ids(lexigraft.load(made(tmp_path / "sha256-1f", endianess=gguf.GGUFEndian.BIG)), "aba") == [2, 0]


def test_the_option_pattern_stands_in_for_a_missing_or_unknown_name(path):
    with pytest.warns(UserWarning, match="does not say how text is cut"):
        lexigraft.load(made(path, TINY | {"pre": None}))
    assert ids(lexigraft.load(made(path, TINY | {"pre": "new"}), pattern="[ab]"), "ab") == [0, 1]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"model": None}, "holds no tokenizer"),
        ({"model": "rwkv"}, "model is .rwkv"),
        ({"pre": "new"}, "pre is .new.*option pattern"),
        ({"tokens": [1, 2]}, "tokens must be a list"),
        ({"tokens": ["a", "b", "ab", "a"]}, "more than once"),
        ({"token_type": [1]}, "1 values for 4 tokens"),
        ({"merges": ["ab"]}, "not two tokens"),
        ({"merges": ["b a"]}, "ba"),
        ({"add_bos_token": True, "bos_token_id": 9}, "bos_token_id must be the id"),
        ({"add_bos_token": "yes"}, "add_bos_token must be of the type bool"),
    ],
)
def test_wrong_metadata_is_named(path, keys, cause):
    with pytest.raises(FileError, match=f"vocabulary.gguf: .*{cause}"):
        lexigraft.load(made(path, TINY | keys))


def test_a_cut_anywhere_in_the_metadata_is_an_error(path):
    data = made(path).read_bytes().rstrip(b"\0")
    for length in reversed(range(len(data))):
        os.truncate(path, length)
        with pytest.raises(FileError, match=r"cut short|not a GGUF file"):
            lexigraft.load(path, format="gguf")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_damaged_byte_gives_a_tokenizer_or_our_own_error(path):
    data, errors = made(path).read_bytes(), 0
    for at in range(len(data)):
        with path.open("r+b") as file:
            file.write(data[:at] + b"\xff")
        try:
            lexigraft.load(path, format="gguf")
        except FileError:
            errors += 1
    assert errors > len(data) / 2


def test_a_cut_in_the_weights_is_warned_of(path):
    path.write_bytes(made(path, weights=3).read_bytes()[:20_000])
    with pytest.warns(UserWarning, match="cut short within its weights"):
        assert lexigraft.load(path).id_limit == 4


@pytest.mark.skipif(sys.platform == "win32", reason="needs a sparse file")
def test_a_huge_file_is_not_read_into_memory_even_if_a_length_says_so(path):
    lexigraft.load(made(path, weights=1))
    with path.open("r+b", buffering=0) as file:
        file.truncate(8 << 30)
        tracemalloc.start()
        try:
            assert lexigraft.load(path).id_limit == 4
            file.seek(24)
            file.write(struct.pack("<Q", 7 << 30))
            with pytest.raises(FileError, match="name of key 1 goes on past the limit"):
                lexigraft.load(path)
            assert tracemalloc.get_traced_memory()[1] < 20 << 20
        finally:
            tracemalloc.stop()


def test_a_vocabulary_never_replaces_a_model(path):
    before = made(path, weights=1).read_bytes()
    with pytest.raises(InvalidValueError, match="holds a model's weights"):
        lexigraft.export(trained("gpt2"), path)
    assert path.read_bytes() == before


def test_only_writing_needs_the_extra(path, monkeypatch):
    made(path)
    monkeypatch.setitem(sys.modules, "gguf", None)
    succeed("convert", path, "-o", path.with_suffix(".json"))
    with pytest.raises(LexigraftError, match="pip install gguf"):
        lexigraft.export(trained("gpt2"), path)


def test_to_gguf_says_what_is_missing_and_keeps_the_old_file_if_the_converter_fails(tmp_path, path):
    trained("gpt2").save_pretrained(model := tmp_path / "model")
    arguments = ["to-gguf", model, "-o", path, "--converter", tmp_path]
    assert "this is not convert_hf_to_gguf.py" in command(*arguments).err
    (tmp_path / "convert_hf_to_gguf.py").write_text("import a_missing_package")
    assert "no config.json" in command(*arguments).err
    (model / "config.json").write_text("{}")
    path.write_bytes(b"old")
    result = command(*arguments)
    assert result.code
    assert "No module named 'a_missing_package'" in result.err
    assert (path.read_bytes(), len(list(tmp_path.iterdir()))) == (b"old", 3)
