"""Adapters that PEFT has saved, grafted, and loaded again with PEFT."""

import json
import shutil

import pytest

import lexigraft
from commands import succeed
from graft_support import FOREIGN_TEXTS, TEXTS, small_gpt2, special
from lexigraft import FileError, InvalidValueError
from lexigraft_transformers import adapt, graft, graft_model
from manual.examples import examples_in, todays_pages

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
peft = pytest.importorskip("peft")

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")

OLD = small_gpt2().with_tokens(special("<|user|>"))
NEW = lexigraft.extend(lexigraft.prune(OLD, TEXTS, remove=10), FOREIGN_TEXTS, new_tokens=25)
KEPT = [token for token in OLD.get_vocab() if NEW.token_to_id(token) is not None]
TRAINED = [330, 5, OLD.token_to_id(KEPT[-9])]
ADAPTERS = {
    "attention": {},
    "embeddings": {"target_modules": ["q_proj", "embed_tokens", "lm_head"]},
    "whole tables": {"modules_to_save": ["embed_tokens", "lm_head"]},
    "tokens": {"trainable_token_indices": TRAINED},
    "tokens of two tables": {"trainable_token_indices": {"embed_tokens": TRAINED, "lm_head": TRAINED[:2]}},
}


def save_model(folder, tied=False, seed=0):
    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=331, bos_token_id=0, eos_token_id=0, tie_word_embeddings=tied, **sizes)
    OLD.save_pretrained(folder)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A model and its graft, untied and tied."""
    found = {}
    for tied in (False, True):
        folder = tmp_path_factory.mktemp("models")
        graft(save_model(folder / "base", tied), NEW, folder / "adapted")
        found[tied] = folder / "base", folder / "adapted"
    return found


def load(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder)


def train(model, folder, config=None, **options):
    """Save an adapter in which every trainable value has moved."""
    options = {"target_modules": ["q_proj"], "task_type": "CAUSAL_LM", "r": 4} | options
    model = peft.get_peft_model(model, config or peft.LoraConfig(**options))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += parameter.requires_grad * 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return model


def logits(model, tokenizer, tokens=KEPT):
    ids = [tokenizer.token_to_id(token) for token in tokens]
    with torch.no_grad():
        return model.eval()(input_ids=torch.tensor([ids])).logits[0][:, ids]


def assert_same(before, after):
    torch.testing.assert_close(logits(after, NEW), logits(before, OLD), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("kind", "tied"), [*((kind, False) for kind in ADAPTERS), *((kind, True) for kind in [*ADAPTERS][1:4])]
)
def test_an_adapter_computes_on_the_adapted_model_what_it_did_on_its_base(tmp_path, models, kind, tied):
    base, adapted = models[tied]
    before = train(load(base), tmp_path / "lora", **ADAPTERS[kind])
    assert not torch.allclose(logits(before, OLD), logits(load(base), OLD), atol=1e-4)
    report = graft(tmp_path / "lora", adapted, tmp_path / "moved")
    assert "the same outputs" in report.checked[0]
    assert_same(before, peft.AutoPeftModelForCausalLM.from_pretrained(tmp_path / "moved"))


@pytest.mark.parametrize("kind", ADAPTERS)
def test_an_adapter_beside_the_weights_stays_with_them(tmp_path, models, kind):
    base = shutil.copytree(models[False][0], tmp_path / "base")
    before = train(load(base), base, **ADAPTERS[kind])
    report = graft(base, NEW, tmp_path / "new")
    assert report.left_out == []
    assert_same(before, peft.AutoPeftModelForCausalLM.from_pretrained(tmp_path / "new"))
    if kind != "tokens of two tables":
        assert_same(load(base), load(tmp_path / "new"))


@pytest.mark.slow
def test_adapt_keeps_an_adapter_beside_the_weights(tmp_path, models):
    base = shutil.copytree(models[False][0], tmp_path / "base")
    before = train(load(base), base)
    adapt(base, FOREIGN_TEXTS, tmp_path / "new", 10, tokens=300, show_progress=False)
    new = lexigraft.load(tmp_path / "new")
    torch.testing.assert_close(logits(load(tmp_path / "new"), new), logits(before, OLD), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("tied", [False, True])
def test_the_manuals_fine_tuning_trains_the_new_rows_and_no_others(tmp_path, models, monkeypatch, tied):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(models[tied][1], "grafted")
    (tmp_path / "estonian.txt").write_text("\n".join(FOREIGN_TEXTS), "utf-8")
    (code,) = (code for _, code in examples_in(todays_pages()["docs/how-to/fine-tune.md"]) if "LoraConfig" in code)
    exec(code, page := {})
    before, after = load("grafted"), load("tuned")
    for table in ("get_input_embeddings", "get_output_embeddings"):
        moved = (getattr(before, table)().weight != getattr(after, table)().weight).any(1).nonzero().flatten().tolist()
        assert set() < set(moved) <= set(page["new_ids"])
    torch.testing.assert_close(logits(after, NEW, NEW.get_vocab()), logits(page["model"], NEW, NEW.get_vocab()))


def test_a_model_in_memory_gets_the_rows_that_its_folder_gets(tmp_path, models):
    model, base = load(models[False][0]).to(torch.bfloat16), shutil.copytree(models[False][0], tmp_path / "base")
    for table in (model.get_input_embeddings(), model.lm_head):
        table.weight.data[330] = 0
    model.save_pretrained(base)
    new = lexigraft.rename(NEW, {"<|user|>": "<|human|>"}).with_tokens(["<|eot|>"])
    options = {"like": {"<|eot|>": "<|endoftext|>"}, "donor": models[True][1]}
    graft(base, new, tmp_path / "new", verify=True, **options)
    graft_model(model, OLD, new, **options)
    assert model.lm_head.weight[new.token_to_id("<|human|>")].any()
    torch.testing.assert_close(load(tmp_path / "new").state_dict(), model.state_dict())


def test_a_new_token_keeps_the_row_of_the_adapted_model_with_the_change_of_its_parts(tmp_path, models):
    base, adapted = models[False][0], shutil.copytree(models[False][1], tmp_path / "adapted")
    new_ids, calibrated = json.loads((adapted / "new_token_ids.json").read_text()), load(adapted)
    calibrated.lm_head.weight.data[new_ids] += 1
    calibrated.save_pretrained(adapted)
    lora = peft.get_peft_model(load(base), peft.LoraConfig(target_modules=["q_proj"], modules_to_save=["lm_head"]))
    lora.base_model.model.lm_head.modules_to_save.default.weight.data += 2
    lora.save_pretrained(tmp_path / "lora")
    succeed("graft", tmp_path / "lora", adapted, "-o", tmp_path / "moved")
    head = peft.PeftModel.from_pretrained(load(adapted), tmp_path / "moved").merge_and_unload().lm_head.weight
    torch.testing.assert_close(head[new_ids], calibrated.lm_head.weight[new_ids] + 2)


def test_tokens_and_a_template_of_the_adapters_own_come_with_it(tmp_path, models):
    base, adapted = models[False]
    own = OLD.with_tokens(special("<|tool|>")).replace(settings={"chat_template": "<|tool|>{{ messages[0].content }}"})
    model = load(base)
    model.resize_token_embeddings(332, mean_resizing=False)
    before = train(model, tmp_path / "lora", trainable_token_indices=[331])
    with pytest.raises(FileError, match="save the tokenizer that it was trained with"):
        graft(tmp_path / "lora", adapted, tmp_path / "moved")
    own.save_pretrained(tmp_path / "lora")
    assert "the same outputs" in graft(tmp_path / "lora", adapted, tmp_path / "moved").checked[0]
    after, moved = peft.AutoPeftModelForCausalLM.from_pretrained(tmp_path / "moved"), lexigraft.load(tmp_path / "moved")
    tokens = ["<|tool|>", *KEPT]
    torch.testing.assert_close(logits(after, moved, tokens), logits(before, own, tokens), atol=1e-5, rtol=1e-4)
    assert moved.settings["chat_template"].startswith("<|tool|>")


@pytest.mark.parametrize("kind", ["classifier", "only tokens", "prompt"])
def test_other_kinds_of_adapter_are_carried_and_proved(tmp_path, models, kind):
    base, adapted = models[False]
    model, config = load(base), peft.TrainableTokensConfig(token_indices=TRAINED, task_type="CAUSAL_LM")
    if kind == "classifier":
        model = transformers.AutoModelForSequenceClassification.from_pretrained(base, num_labels=3)
        config = peft.LoraConfig(target_modules=["q_proj", "embed_tokens"], task_type="SEQ_CLS")
    elif kind == "prompt":
        config = peft.PromptTuningConfig(num_virtual_tokens=3, task_type="CAUSAL_LM")
    train(model, tmp_path / "lora", config)
    assert "the same outputs" in graft(tmp_path / "lora", adapted, tmp_path / "moved", verify=True).checked[0]


def test_the_proof_refuses_an_adapter_whose_ids_did_not_follow(tmp_path, models, monkeypatch):
    train(load(models[False][0]), tmp_path / "lora", **ADAPTERS["tokens"])
    monkeypatch.setattr(
        "lexigraft_transformers.grafting.adapters._moved", lambda ids, _: {at: place for place, at in enumerate(ids)}
    )
    with pytest.raises(FileError, match="its outputs would differ"):
        graft(tmp_path / "lora", models[False][1], tmp_path / "moved")
    assert not (tmp_path / "moved").exists()


def test_the_report_says_if_the_model_was_tuned_or_the_base_is_gone(tmp_path, models):
    base, adapted = (shutil.copytree(folder, tmp_path / folder.name) for folder in models[False])
    train(load(base), tmp_path / "lora")
    tuned = load(adapted)
    tuned.model.layers[0].mlp.up_proj.weight.data *= 1.2
    tuned.save_pretrained(adapted)
    assert "NOT the same" in graft(tmp_path / "lora", adapted, tmp_path / "tuned").checked[0]
    shutil.rmtree(base)
    with pytest.raises(FileError, match="set base_model_name_or_path"):
        graft(tmp_path / "lora", adapted, tmp_path / "moved")
    OLD.save_pretrained(tmp_path / "lora")
    assert "base model cannot be read" in graft(tmp_path / "lora", adapted, tmp_path / "moved").not_checked[0]


def test_what_cannot_be_carried_is_refused(tmp_path, models):
    base, adapted = models[False]
    train(load(base), tmp_path / "lora")
    train(load(base), tmp_path / "dora", target_modules=["embed_tokens"], use_dora=True)
    with pytest.raises(FileError, match="does not come from"):
        graft(tmp_path / "lora", save_model(tmp_path / "stranger", seed=1), tmp_path / "moved")
    with pytest.raises(InvalidValueError, match="give the adapted model"):
        graft(tmp_path / "lora", NEW, tmp_path / "moved")
    with pytest.raises(FileError, match="merge the adapter"):
        graft(tmp_path / "dora", adapted, tmp_path / "moved")
    assert not (tmp_path / "moved").exists()
