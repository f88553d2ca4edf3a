import json
import shutil

import pytest
import sentencepiece

import lexigraft
from lexigraft import AddedToken, FileError, LexigraftWarning, Tokenizer
from lexigraft_text.normalizers import NFC, BertNormalizer
from lexigraft_wordpiece import WordPiece
from support import TOKENIZERS, shared_tokenizer

AutoTokenizer = pytest.importorskip("transformers").AutoTokenizer

ROLES = ("unk", "bos", "eos", "pad", "cls", "sep", "mask")
TEMPLATE = "{% for m in messages %}<|start|>{{ m.content }}{{ eos_token }}{% endfor %}"
CHAT = [{"role": "user", "content": "sunset"}]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def assert_same(ours, theirs, texts):
    assert [e.ids for e in ours.encode_batch(texts)] == theirs(texts)["input_ids"]
    pair, their_pair = ours.encode(texts[0], texts[1]), theirs(texts[0], texts[1], return_token_type_ids=True)
    assert (pair.ids, pair.type_ids) == (their_pair["input_ids"], their_pair["token_type_ids"])
    assert ours.roles == {role: token for role in ROLES if (token := getattr(theirs, f"{role}_token"))}
    assert ours.get_vocab() == theirs.get_vocab()


def saved(tokenizer, folder):
    tokenizer.save_pretrained(folder)
    return AutoTokenizer.from_pretrained(folder)


@pytest.fixture
def chat_folder(tmp_path, small_gpt2):
    special = [AddedToken(token, special=True) for token in ("<|start|>", "<|image|>", "<|end|>")]
    small_gpt2.with_tokens(special).save(tmp_path / "chat" / "tokenizer.json")
    config = {
        "tokenizer_class": "GPT2Tokenizer",
        "eos_token": {"__type": "AddedToken", "content": "<|end|>"},
        "unk_token": None,
        "image_token": "<|image|>",
        "additional_special_tokens": ["<|start|>"],
        "model_max_length": 77,
        "padding_side": "left",
        "vocab_size": 333,
        "vocab_file": "/elsewhere/vocab.json",
        "own_key": {"nested": [1]},
        "chat_template": TEMPLATE,
    }
    return write(tmp_path / "chat", {"tokenizer_config.json": config})


def test_a_trained_bert_has_its_five_roles_and_its_type_ids(tmp_path, small_bert, probes):
    theirs = saved(small_bert, tmp_path)
    assert_same(small_bert, theirs, probes)
    assert set(small_bert.roles) == {"unk", "pad", "cls", "sep", "mask"}
    assert "token_type_ids" in theirs("a", "b")
    assert Tokenizer.from_pretrained(tmp_path) == small_bert


def test_a_language_model_is_not_given_type_ids(tmp_path, small_gpt2):
    assert "token_type_ids" not in saved(small_gpt2, tmp_path)("a", "b")
    assert Tokenizer.from_pretrained(tmp_path) == small_gpt2


def test_front_pinned_and_many_word_tokens_keep_their_ids(tmp_path, small_bert, probes):
    ours = small_bert.with_tokens(["<first>"], place="front").with_tokens(
        ["star wars: vi", AddedToken("<far>", id=300)]
    )
    assert_same(ours, saved(ours, tmp_path), [*probes, "<first> Star Wars: VI <far>"])


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize("name", TOKENIZERS)
def test_transformers_loads_each_shared_tokenizer_with_our_ids(tmp_path, documents, name):
    assert_same(shared_tokenizer(name), saved(shared_tokenizer(name), tmp_path), documents[::4])


@pytest.mark.parametrize(
    "change",
    [
        lambda t, texts: t,
        lambda t, texts: lexigraft.extend(t, texts, new_tokens=10),
        lambda t, texts: lexigraft.prune(t, texts, remove=10),
        lambda t, texts: lexigraft.retrain(t, texts, vocab_size=290),
        lambda t, texts: t.with_tokens(["<first>"], place="front"),
    ],
)
def test_roles_and_settings_carry_through_a_change(tmp_path, chat_folder, foreign_texts, probes, change):
    ours = change(Tokenizer.from_pretrained(chat_folder), foreign_texts)
    theirs = saved(ours, tmp_path / "out")
    assert_same(ours, theirs, [*probes, "<|start|>a<|image|><|end|>"])
    assert (theirs.eos_token, theirs.unk_token, theirs.bos_token) == ("<|end|>", None, "<|endoftext|>")
    assert (theirs.model_max_length, theirs.padding_side) == (77, "left")
    assert theirs.image_token_id == ours.token_to_id("<|image|>")
    assert theirs.apply_chat_template(CHAT, tokenize=False) == "<|start|>sunset<|end|>"
    config = json.loads((tmp_path / "out" / "tokenizer_config.json").read_text())
    assert (config["own_key"], config["vocab_size"], config.get("vocab_file")) == ({"nested": [1]}, len(theirs), None)


def test_settings_follow_a_rename(tmp_path, chat_folder):
    names = {"<|start|>": "<|user|>", "<|image|>": "<|photo|>", "<|end|>": "<|stop|>"}
    theirs = saved(lexigraft.rename(Tokenizer.from_pretrained(chat_folder), names), tmp_path / "out")
    assert theirs.apply_chat_template(CHAT, tokenize=False) == "<|user|>sunset<|stop|>"
    assert (theirs.image_token, theirs.extra_special_tokens, len(theirs)) == ("<|photo|>", ["<|user|>"], 333)


def test_a_setting_cannot_bring_back_a_token_that_is_gone(tmp_path, small_gpt2):
    ours = small_gpt2.replace(settings={"extra_special_tokens": ["<gone>"], "image_token": "<gone>"})
    assert saved(ours, tmp_path).get_vocab() == small_gpt2.get_vocab()


def test_settings_about_the_pipeline_follow_it(tmp_path, small_bert):
    ours = small_bert.replace(settings={"do_lower_case": True}, normalizer=BertNormalizer(lowercase=False))
    ours.save_pretrained(tmp_path)
    assert json.loads((tmp_path / "tokenizer_config.json").read_text())["do_lower_case"] is False


def test_template_files_overrule_the_key_and_keep_their_names(tmp_path, chat_folder):
    write(chat_folder, {"chat_template.jinja": "plain\r\nline", "additional_chat_templates/tools.jinja": "tools"})
    expected = AutoTokenizer.from_pretrained(chat_folder).chat_template
    assert saved(Tokenizer.from_pretrained(chat_folder), tmp_path / "out").chat_template == expected
    assert expected == {"default": "plain\nline", "tools": "tools"}


@pytest.mark.parametrize(
    "settings", [{"chat_template": None}, {"chat_template": "new"}, {"chat_template": {"default": "a", "rag": "b"}}]
)
def test_an_earlier_save_does_not_overrule_a_new_one(chat_folder, small_bert, probes, settings):
    stale = {
        "chat_template.jinja": "old",
        "additional_chat_templates/tools.jinja": "old",
        "special_tokens_map.json": {"bos_token": "<old>"},
        "added_tokens.json": {"<old>": 120},
    }
    write(chat_folder, stale)
    theirs = saved(small_bert.replace(settings=settings), chat_folder)
    assert_same(small_bert, theirs, probes)
    assert theirs.chat_template == settings.get("chat_template")


def test_a_config_that_forces_another_pipeline_is_warned_of(tmp_path, small_gpt2, probes):
    write(tmp_path, {"config.json": {"model_type": "qwen2"}})
    with pytest.warns(LexigraftWarning, match="Qwen2Tokenizer"):
        theirs = saved(small_gpt2, tmp_path)
    assert theirs("e\u0301")["input_ids"] != small_gpt2.encode("e\u0301").ids

    lexigraft.export(small_gpt2, tmp_path / "plain" / "vocab.json")
    like_qwen = lexigraft.load(tmp_path / "plain" / "vocab.json", pattern="qwen2").replace(normalizer=NFC())
    assert saved(like_qwen, tmp_path)(probes)["input_ids"] == [e.ids for e in like_qwen.encode_batch(probes)]


def test_a_config_that_only_suggests_a_class_changes_nothing(tmp_path, small_bert, probes):
    ours = small_bert.replace(normalizer=NFC())
    assert_same(ours, saved(ours, write(tmp_path, {"config.json": {"model_type": "bert"}})), probes)


def test_a_role_that_transformers_would_match_differently_is_warned_of(tmp_path):
    with pytest.warns(LexigraftWarning, match=r"transformers will match .*UNK"):
        Tokenizer(WordPiece({"[UNK]": 0}, unk_token="[UNK]")).save_pretrained(tmp_path)


@pytest.mark.parametrize(
    "files",
    [
        {"config.json": {"model_type": "bert"}},
        {"tokenizer_config.json": {"tokenizer_class": "BertTokenizer", "do_lower_case": False}},
        {
            "tokenizer_config.json": {"tokenizer_class": "BertTokenizerFast"},
            "special_tokens_map.json": {"mask_token": {"content": "<hole>", "lstrip": True}, "bos_token": "<go>"},
            "added_tokens.json": {"<hole>": 121, "sunrise": 120},
        },
        {
            "tokenizer_config.json": {
                "tokenizer_class": "BertTokenizer",
                "added_tokens_decoder": {"120": {"content": "sunrise", "single_word": True, "normalized": False}},
            },
            "added_tokens.json": {"<ignored>": 120},
        },
    ],
)
@pytest.mark.parametrize("file", ["vocab.txt", "tokenizer.json"])
def test_a_bert_folder_reads_as_in_transformers(tmp_path, small_bert, probes, files, file):
    lexigraft.export(small_bert, tmp_path / file)
    write(tmp_path, files)
    probes = [*probes, "Sunrise sunrises <hole> <go> [MASK] <ignored>"]
    assert_same(Tokenizer.from_pretrained(tmp_path), AutoTokenizer.from_pretrained(tmp_path), probes)


@pytest.mark.parametrize(
    "config",
    [
        {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True},
        {"tokenizer_class": "GPT2Tokenizer", "add_bos_token": True},
        {"tokenizer_class": "Qwen2Tokenizer", "bos_token": None},
        {"tokenizer_class": "RobertaTokenizer"},
    ],
)
def test_a_folder_with_merges_reads_as_in_transformers(tmp_path, small_gpt2, probes, config):
    names = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"] if "Roberta" in config["tokenizer_class"] else []
    tokenizer = small_gpt2.with_tokens([AddedToken(name, special=True) for name in names])
    lexigraft.export(tokenizer, tmp_path / "vocab.json")
    write(tmp_path, {"tokenizer_config.json": config})
    assert_same(Tokenizer.from_pretrained(tmp_path), AutoTokenizer.from_pretrained(tmp_path), [*probes, "e\u0301"])


def test_a_llama_folder_has_sentencepieces_ids_and_the_defaults_of_its_class(tmp_path, texts):
    options = {"model_type": "bpe", "vocab_size": 60, "minloglevel": 3, "num_threads": 1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_prefix=tmp_path / "tokenizer", **options
    )
    write(tmp_path, {"tokenizer_config.json": {"tokenizer_class": "LlamaTokenizer"}})
    with pytest.warns(LexigraftWarning, match="LlamaTokenizer .* normalizer none in the place of Precompiled"):
        ours = Tokenizer.from_pretrained(tmp_path)
    theirs = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "tokenizer.model"))
    assert ours.encode(texts[0]).ids == theirs.encode(texts[0], add_bos=True)
    assert ours.settings["padding_side"] == "left"


def test_a_class_whose_code_is_unknown_is_warned_of(tmp_path, small_bert):
    lexigraft.export(small_bert, tmp_path / "vocab.txt")
    with pytest.warns(LexigraftWarning, match="BertJapaneseTokenizer"):
        lexigraft.load(write(tmp_path, {"tokenizer_config.json": {"tokenizer_class": "BertJapaneseTokenizer"}}))


def test_a_class_that_comes_with_the_folder_is_warned_of(chat_folder):
    config = {"tokenizer_class": "OwnTokenizer", "auto_map": {"AutoTokenizer": ["own.OwnTokenizer", None]}}
    with pytest.warns(LexigraftWarning, match="OwnTokenizer .* code of its own"):
        Tokenizer.from_pretrained(write(chat_folder, {"tokenizer_config.json": config}))


def test_a_config_saved_by_an_editor_or_by_python_is_read(chat_folder):
    clean, path = Tokenizer.from_pretrained(chat_folder), chat_folder / "tokenizer_config.json"
    path.write_text(path.read_text(), encoding="utf-16")
    write(chat_folder, {"config.json": {"time_step_limit": [0.0, float("inf")]}})
    assert Tokenizer.from_pretrained(chat_folder) == clean


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('{"eos_token": ', "line 1, column 15: Input data was truncated"),
        ({"eos_token": 7}, "eos_token: Expected"),
        ({"added_tokens_decoder": {"400": {}}}, "added_tokens_decoder.*content"),
        ({"added_tokens_decoder": {"4000000000": {"content": "x!"}}}, "limit"),
    ],
)
def test_a_bad_config_is_named(chat_folder, config, message):
    with pytest.raises(FileError, match=f"tokenizer_config.json: .*{message}"):
        Tokenizer.from_pretrained(write(chat_folder, {"tokenizer_config.json": config}))


def test_a_folder_without_a_tokenizer_and_a_file_in_a_folders_place_are_named(tmp_path, small_bert):
    with pytest.raises(FileNotFoundError, match=r"it has no tokenizer\.json"):
        Tokenizer.from_pretrained(tmp_path)
    small_bert.save(tmp_path / "file")
    with pytest.raises(FileError, match="it is a file"):
        Tokenizer.from_pretrained(tmp_path / "file")
    with pytest.raises(FileError, match="not a folder"):
        small_bert.save_pretrained(tmp_path / "file")


@pytest.mark.hub
@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "distilbert/distilgpt2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "dslim/bert-base-NER",
        "FacebookAI/roberta-base",
        "google-t5/t5-small",
    ],
)
def test_a_hub_model_reads_as_in_transformers_and_survives_a_save(tmp_path, probes, name):
    ours, theirs = Tokenizer.from_pretrained(name, pipeline="class"), AutoTokenizer.from_pretrained(name)
    assert_same(ours, theirs, probes)
    again = saved(ours, tmp_path)
    assert_same(ours, again, probes)
    for setting in ("chat_template", "model_max_length", "model_input_names", "padding_side"):
        assert getattr(again, setting) == getattr(theirs, setting)


@pytest.mark.hub
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "file"),
    [("google-t5/t5-small", "spiece.model"), ("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model")],
)
def test_a_sentencepiece_folder_is_numbered_as_its_class_does(tmp_path, texts, name, file):
    from huggingface_hub import hf_hub_download

    for needed in (file, "config.json"):
        shutil.copy(hf_hub_download(name, needed), tmp_path)
    assert_same(Tokenizer.from_pretrained(tmp_path), AutoTokenizer.from_pretrained(name), texts[:20])
