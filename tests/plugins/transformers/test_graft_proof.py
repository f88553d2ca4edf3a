"""A graft is proved on text, through what its users load. The expected values come from those libraries."""

import json
import sys
import warnings

import attrs
import numpy as np
import pytest
from safetensors.numpy import save_file

import lexigraft
from commands import write
from graft_support import FOREIGN_TEXTS, TEXTS, small_gpt2, special, tiny_values
from lexigraft import FileError, LexigraftWarning, Tokenizer
from lexigraft.plugin import hookimpl
from lexigraft_text.post_processors import TemplateProcessing
from lexigraft_text.pre_tokenizers import Digits, Sequence
from lexigraft_transformers import adapt, graft
from lexigraft_transformers.grafting.model_classes import class_and_config
from lexigraft_transformers.grafting.tokenizers import own_tokenizer
from tokenizer_class_support import CORPUS, changed, rows_of, sentencepiece_model, with_weights, word_pieces

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:builtin type [Ss]wig")]

TEMPLATE = (
    "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
CHAT = [{"role": "user", "content": "the sun"}]
auto = transformers.AutoTokenizer.from_pretrained


def base(folder, tokenizer, tokenizer_class=None, **config):
    """A published folder names its class whether or not that gives the file's ids."""
    tokenizer.save_pretrained(folder)
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    write(
        folder / "tokenizer_config.json", settings | ({"tokenizer_class": tokenizer_class} if tokenizer_class else {})
    )
    return with_weights(folder, tokenizer.id_limit, **config)


def document(folder, name="config"):
    return json.loads((folder / f"{name}.json").read_text())


def chat_model():
    markers = special("<|user|>", "<|assistant|>", "<|end|>", "<|stop|>", "<|unused|>")
    return small_gpt2().with_tokens(markers).with_roles(eos="<|end|>").replace(settings={"chat_template": TEMPLATE})


def other_models(tmp_path):
    """A tokenizer of another kind, which starts each text with "<s>"."""
    (tmp_path / "other.model").write_bytes(sentencepiece_model("bpe"))
    return lexigraft.load(tmp_path / "other.model", add_bos=True)


def build(name, tokenizer, **changes):
    cls = getattr(transformers, name)
    torch.manual_seed(0)
    values = tiny_values(cls.config_class().to_dict(), tokenizer.with_roles(eos=tokenizer.id_to_token(0)), 1)
    return cls(cls.config_class.from_dict(values | changes)).eval()


@pytest.mark.parametrize("has_transformers", [True, False])
def test_where_class_and_file_disagree_the_class_is_followed_and_it_is_said(tmp_path, monkeypatch, has_transformers):
    old = lexigraft.extend(small_gpt2(), ["a  b   c  "] * 9, new_tokens=2)
    old = old.replace(pre_tokenizer=Sequence([Digits(individual_digits=True), old.pre_tokenizer]))
    source, text = base(tmp_path / "old", old, "GPT2Tokenizer"), "the   12"
    before, new = auto(source)(text)["input_ids"], changed(source, tmp_path / "new.json")
    assert before != old.encode(text).ids
    with monkeypatch.context() as patch:
        if not has_transformers:
            patch.setitem(sys.modules, "transformers", None)
        assert own_tokenizer(source, old.registry).encode(text).ids == before
        report = graft(source, lexigraft.extend(old.replace(settings={}), FOREIGN_TEXTS, 9), tmp_path / "new")
        graft(source, new, tmp_path / "pruned")
    after = auto(tmp_path / "new")
    assert (type(after).__name__, after(text)["input_ids"]) == ("GPT2Tokenizer", before)
    assert Tokenizer.from_pretrained(tmp_path / "new").encode(text).ids == before
    assert [line[:10] for line in report.changed if "GPT2Tokenizer" in line] == ["tokenizer:"]
    assert any("AutoTokenizer" in line for line in report.checked) == has_transformers


@pytest.mark.parametrize("has_transformers", [True, False])
def test_tokens_that_a_forced_class_would_never_give_are_refused(tmp_path, monkeypatch, has_transformers):
    source = base(tmp_path / "old", small_gpt2(), "Qwen2Tokenizer", model_type="qwen2")
    own = own_tokenizer(source, small_gpt2().registry)
    if not has_transformers:
        monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(FileError, match="other ids"):
        graft(source, lexigraft.extend(own, TEXTS, 8, superwords=4), tmp_path / "new")
    assert [path.name for path in tmp_path.iterdir()] == ["old"]


def test_adapt_refuses_superwords_for_a_forced_class_before_it_reads_the_corpus(tmp_path):
    def unread():
        yield pytest.fail("the corpus was read")

    source = base(tmp_path / "old", small_gpt2(), "Qwen2Tokenizer", model_type="qwen2")
    with pytest.raises(FileError, match="Qwen2Tokenizer, which gives other ids"):
        adapt(source, unread(), tmp_path / "new", 8, superwords=4)


def test_without_transformers_a_class_that_has_code_of_its_own_is_refused(tmp_path, monkeypatch):
    source = base(tmp_path / "old", word_pieces(), "BertJapaneseTokenizer")
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(FileError, match=r"cannot vouch.*BertJapaneseTokenizer.*transformers is not installed"):
        graft(source, word_pieces(), tmp_path / "new")


def test_a_class_that_came_with_the_model_is_refused_and_not_run(tmp_path):
    source = base(tmp_path / "old", small_gpt2(), "OwnTokenizer", model_type="llama")
    write(source / "own.py", "raise SystemExit")
    own = {"auto_map": {"AutoTokenizer": ["own.OwnTokenizer", None]}}
    write(source / "tokenizer_config.json", document(source, "tokenizer_config") | own)
    with pytest.raises(FileError, match="OwnTokenizer is code that came with the model"):
        graft(source, small_gpt2(), tmp_path / "new")


def test_a_chat_model_takes_its_template_markers_and_stops_to_another_tokenizer(tmp_path):
    old, other = chat_model(), other_models(tmp_path)
    source = base(tmp_path / "old", old, eos_token_id=332)
    write(source / "generation_config.json", {"eos_token_id": [332, 333]})
    report = graft(source, other.replace(settings={"chat_template": "[INST]"}), target := tmp_path / "new")
    before, after = auto(source), auto(target)
    assert other.get_vocab().items() < after.get_vocab().items()
    assert "<|unused|>" not in after.get_vocab()
    ids = after.apply_chat_template(CHAT, add_generation_prompt=True)["input_ids"]
    assert rows_of(target, [ids[0], *ids[-2:]]) == before.convert_tokens_to_ids(
        ["<|user|>", "<|end|>", "<|assistant|>"]
    )
    assert rows_of(target, document(target, "generation_config")["eos_token_id"]) == [332, 333]
    assert (after.eos_token, document(target)["eos_token_id"]) == ("<|end|>", ids[-2])
    assert after("the")["input_ids"] == other.encode("the", add_special_tokens=False).ids
    assert any("the same 3 chats" in line for line in report.checked)


def test_a_token_that_only_has_a_role_becomes_the_one_with_that_role_and_has_no_twin(tmp_path):
    other = other_models(tmp_path)
    old = small_gpt2().with_roles(**dict.fromkeys(["bos", "eos", "unk"], "<|endoftext|>"))
    graft(base(tmp_path / "old", old, bos_token_id=0, eos_token_id=0), other, target := tmp_path / "new")
    after, end = auto(target), other.token_to_id("</s>")
    assert after.get_vocab() == other.get_vocab()
    assert [after.eos_token_id, document(target)["eos_token_id"], document(target)["bos_token_id"]] == [end] * 3
    assert [at for at, row in enumerate(rows_of(target, range(other.id_limit))) if row == 0] == [end]


def test_an_encoder_keeps_the_tokens_around_its_texts_under_another_tokenizer(tmp_path):
    old = word_pieces()
    graft(base(tmp_path / "old", old), small_gpt2(), target := tmp_path / "new")
    inputs = auto(target)("a", "b")
    assert rows_of(target, inputs["input_ids"][::2]) == [old.token_to_id(name) for name in ("[CLS]", "[SEP]", "[SEP]")]
    assert inputs["token_type_ids"] == [0, 0, 0, 1, 1]


def test_a_frame_that_the_user_changed_stays(tmp_path):
    new = small_gpt2().replace(post_processor=TemplateProcessing("<|endoftext|> $A"))
    report = graft(base(tmp_path / "old", small_gpt2()), new, tmp_path / "new")
    assert auto(tmp_path / "new")("a")["input_ids"][0] == 0
    assert any("tokens around a text" in line for line in report.not_checked)


def test_a_rename_reaches_the_processor_its_template_and_the_stop_strings(tmp_path):
    image = pytest.importorskip("PIL.Image").new("RGB", (8, 8))
    old = small_gpt2().with_tokens(special("<img>", "<turn>"))
    source = base(tmp_path / "old", old, image_token_index=330)
    template = "{% for m in messages %}<img>{{ m.content[1].text }}<turn>{% endfor %}"
    processor = {"processor_class": "LlavaProcessor", "image_token": "<img>", "patch_size": 112}
    write(source / "processor_config.json", processor)
    write(source / "preprocessor_config.json", {"image_processor_type": "CLIPImageProcessor"})
    write(source / "chat_template.json", {"chat_template": template})
    write(source / "generation_config.json", {"stop_strings": ["<turn>", "\n<turn>"]})
    lexigraft.rename(old, {"<img>": "<picture>", "<turn>": "<end's>"}).save(tmp_path / "new.json")
    report = graft(source, lexigraft.load(tmp_path / "new.json"), target := tmp_path / "new")

    def ids(folder):
        processor = transformers.AutoProcessor.from_pretrained(folder)
        chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "the"}]}]
        return processor(text=processor.apply_chat_template(chat), images=image)["input_ids"][0]

    assert ids(target) == ids(source) == [330] * 4 + [*old.encode("the").ids, 331]
    assert document(target, "generation_config") == {"stop_strings": ["<end's>", "\n<end's>"]}
    assert any("LlavaProcessor" in line and "a chat with an image" in line for line in report.checked)


def test_a_rename_that_a_processors_code_cannot_follow_is_refused(tmp_path):
    pytest.importorskip("PIL")
    old = small_gpt2().with_tokens(special("<image>"))
    source = base(tmp_path / "old", old)
    write(source / "processor_config.json", {"processor_class": "LlavaProcessor", "patch_size": 112})
    write(source / "preprocessor_config.json", {"image_processor_type": "CLIPImageProcessor"})
    with pytest.raises(FileError, match="LlavaProcessor would not give the same rows"):
        graft(source, lexigraft.rename(old, {"<image>": "<picture>"}), tmp_path / "new")


def test_a_rename_that_the_template_cannot_follow_is_refused(tmp_path):
    new = lexigraft.rename(chat_model().replace(settings={}), {"<|user|>": "<|human|>"})
    with pytest.raises(FileError, match="chat template does not follow"):
        graft(base(tmp_path / "old", chat_model()), new, tmp_path / "new")


def test_a_sparse_encoder_gets_a_dimension_for_each_new_token(tmp_path):
    sparse = pytest.importorskip("sentence_transformers").SparseEncoder
    old = word_pieces()
    old.save_pretrained(tmp_path / "bert")
    build("BertForMaskedLM", old).save_pretrained(tmp_path / "bert")
    model = sparse(str(tmp_path / "bert"), device="cpu")
    before = model.encode(["the"]).to_dense()
    model.save_pretrained(str(tmp_path / "old"), create_model_card=False)
    new = lexigraft.extend(old, FOREIGN_TEXTS, new_tokens=7)
    report = graft(tmp_path / "old", new, tmp_path / "new", verify=True)
    grafted = sparse(str(tmp_path / "new"), device="cpu")
    assert grafted.get_embedding_dimension() == new.id_limit
    torch.testing.assert_close(grafted.encode(["the"]).to_dense()[:, : old.id_limit], before)
    assert any(line.startswith("SparseEncoder gives the same") for line in report.checked)
    assert any(line.startswith("the same logits") and "a text of" in line for line in report.checked)


@pytest.mark.parametrize(
    "head",
    [
        {"qweight": np.zeros((32, 50), np.int32), "scales": np.ones((1, 400), np.float16)},
        {"weight": np.zeros((6400, 1), np.uint8), "weight.absmax": np.ones(200, np.float32)},
        {"weight_packed": np.zeros((400, 4), np.int32), "weight_scale": np.ones((400, 1), np.float16)},
    ],
)
def test_a_packed_table_is_refused(tmp_path, head):
    source = with_weights(base(tmp_path / "old", small_gpt2()), 400)
    tensors = {f"lm_head.{name}": values for name, values in head.items()}
    save_file(tensors | {"embed_tokens.weight": np.ones((400, 32), np.float16)}, source / "model.safetensors")
    with pytest.raises(FileError, match=r"lm_head.*quantized"):
        graft(source, lexigraft.extend(small_gpt2(), CORPUS + FOREIGN_TEXTS, 80), tmp_path / "new")


@attrs.frozen
class Shouting:
    def normalize(self, text):
        return text.upper()

    @hookimpl
    def lexigraft_normalizers(self):
        return {"Shouting": Shouting}


def test_a_plugins_stage_is_named_in_a_save_and_refused_in_a_graft(tmp_path):
    new = small_gpt2().replace(registry=lexigraft.Registry([Shouting()]), normalizer=Shouting())
    with pytest.warns(LexigraftWarning, match="transformers will not load it.*Shouting"):
        new.save_pretrained(tmp_path / "alone")
    with pytest.raises(FileError, match=r"transformers will not load it.*Shouting"):
        graft(base(tmp_path / "old", small_gpt2()), new, tmp_path / "new")


@pytest.mark.parametrize(
    ("saved", "stated", "changes"),
    [
        ("LlamaForCausalLM", None, {}),
        ("LlamaForCausalLM", ["LLaMAForCausalLM"], {"tie_word_embeddings": True}),
        ("LlamaForCausalLM", ["LlamaModel"], {"tie_word_embeddings": True}),
        ("LlamaForCausalLM", ["LlamaForSequenceClassification"], {}),
        ("LlamaForCausalLM", ["MistralForCausalLM"], {}),
        ("LlamaForSequenceClassification", ["LlamaForCausalLM"], {}),
        ("LlamaModel", ["LlamaModel"], {"tie_word_embeddings": True}),
        ("GPT2LMHeadModel", None, {}),
        ("GPTNeoXForCausalLM", None, {}),
        ("BertModel", None, {}),
        ("BertForMaskedLM", None, {}),
        ("BertLMHeadModel", None, {"is_decoder": True}),
        ("BertForTokenClassification", None, {}),
        ("BartForConditionalGeneration", None, {}),
        ("T5ForConditionalGeneration", None, {}),
        ("T5EncoderModel", ["T5EncoderModel"], {}),
    ],
)
def test_the_class_of_a_model_is_the_one_that_its_tensors_were_saved_from(tmp_path, saved, stated, changes):
    with warnings.catch_warnings(action="ignore"):
        build(saved, small_gpt2(), **changes).save_pretrained(tmp_path)
    write(tmp_path / "config.json", document(tmp_path) | {"architectures": stated})
    assert class_and_config(tmp_path)[0].__name__ == saved
