import json
import random
from itertools import accumulate
from pathlib import Path

import pytest

import lexigraft
from commands import as_reference, base_json, command, succeed, write
from lexigraft_transformers import plan
from lexigraft_transformers.calibration.costs import ModelSize
from lexigraft_transformers.planning.outline import outline_of
from support import run_python

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "vocab_size": 310,
    "hidden_size": 64,
    "intermediate_size": 100,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": False,
    "torch_dtype": "bfloat16",
}
LAYERS = 2 * (4 * 64 * 64 + 3 * 64 * 100)


def lines(count, seed, words=300):
    """Made-up words, of which a few are frequent and many are rare."""
    spelling, choosing = random.Random(0), random.Random(seed)
    known = ["".join(spelling.choices("kmpäöüvjie", k=6)) for _ in range(words)]
    weights = list(accumulate(1 / rank for rank in range(1, words + 1)))
    return [" ".join(choosing.choices(known, cum_weights=weights, k=20)) for _ in range(count)]


TEXTS = lines(400, 1)


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    """It has no weights."""
    monkeypatch.chdir(tmp_path)
    write("model/tokenizer.json", base_json())
    write("model/config.json", CONFIG)
    write("texts.txt", "\n".join(TEXTS))


def test_the_saving_is_that_of_extending_and_the_costs_follow_from_the_config():
    few, more = plan("model", TEXTS, sizes=[100, 8]).forecasts
    lexigraft.extend(lexigraft.load("model"), TEXTS, 100).save("extended.json")
    before, after = (
        sum(map(len, as_reference(file).encode_batch(lines(400, 2))))
        for file in ("model/tokenizer.json", "extended.json")
    )
    assert more.tokens_saved == pytest.approx(1 - after / before, abs=0.02)
    assert (few.new_tokens, few.rows, more.new_tokens, more.rows, more.memory) == (8, 0, 100, 90, 90 * 64 * 2 * 2)
    assert more.reading == pytest.approx(-more.tokens_saved)
    assert more.writing == pytest.approx((1 - more.tokens_saved) * (LAYERS + 400 * 64) / (LAYERS + 310 * 64) - 1)


def test_the_advice_has_no_token_with_too_few_examples():
    texts = lines(4000, 1, words=3000)
    report = plan("model", texts)
    with pytest.warns(lexigraft.LexigraftWarning, match="gave only"):
        trainable = lexigraft.extend(lexigraft.load("model"), texts, 5000, min_frequency=14).get_vocab_size() - 300
    last = report.forecasts[-1]
    assert report.fewest_examples == 14
    assert 0 < report.new_tokens <= last.new_tokens - last.too_rare < last.new_tokens
    assert last.new_tokens - last.too_rare == pytest.approx(trainable, rel=0.15)
    assert f"Add {report.new_tokens} tokens" in str(report)
    assert report.pruning.memory == report.pruning.new_tokens * 64 * 2 * 2 < 0


def test_a_tokenizer_that_already_suits_the_text_is_not_worth_adapting():
    with pytest.warns(lexigraft.LexigraftWarning, match="gave only"):
        lexigraft.extend(lexigraft.load("model"), lines(400, 3), 5000).save("model/tokenizer.json")
    report = plan("model", TEXTS)
    assert report.new_tokens == 0
    assert "not worth it" in str(report)


def test_an_encoder_has_no_cost_of_writing():
    write("model/config.json", CONFIG | {"architectures": ["LlamaForTokenClassification"]})
    report = plan("model", TEXTS, sizes=[50])
    assert (report.forecasts[0].writing, report.forecasts[0].memory) == (None, 40 * 64 * 2)
    assert "writing" not in str(report) + report.to_html()


def test_terms_are_ranked_by_the_tokens_that_they_save_and_stay_text():
    texts = [f"{line} zzz{' qqqq qqqq' * (at < 10)}" for at, line in enumerate(TEXTS)]
    report = plan("model", iter(texts), sizes=[10], terms=["<script>\x1b", "qqqq", "zzz"])
    # No merge of the tokenizer joins these letters, so each of them is a token, and so is the space.
    assert [(each.term, each.occurrences, each.tokens_saved) for each in report.terms] == [
        ("zzz", 400, 400 * 3),
        ("qqqq", 20, 20 * 4),
        ("<script>\x1b", 0, 0),
    ]
    assert "<script" not in report.to_html()
    assert "\x1b" not in str(report)


def test_the_command_prints_json_saves_a_page_and_imports_no_torch():
    arguments = ["plan", "model", "texts.txt", "--sizes", "20", "--sizes", "40", "--json", "-o", "plan.html"]
    done = run_python(
        f"import sys; from lexigraft_workflows.cli.program import main; main({arguments}); "
        "sys.exit(not {'torch', 'transformers'}.isdisjoint(sys.modules))"
    )
    assert done.returncode == 0, done.stderr
    assert [each["new_tokens"] for each in json.loads(done.stdout)["forecasts"]] == [20, 40]
    assert Path("plan.html").read_text("utf-8").count("<polyline") == 3


def test_a_pipeline_plans_for_the_model_that_its_tokenizer_came_from():
    steps = [{"type": "plan", "corpus": "texts.txt", "sizes": [30]}]
    assert "Add 30 tokens" in succeed("run", write("p.json", {"tokenizer": "model", "steps": steps})).out


def test_what_cannot_be_planned_is_named():
    assert "needs at least 4" in command("plan", "model", write("short.txt", "one line")).err
    assert "each of sizes" in command("plan", "model", "texts.txt", "--sizes", "0").err
    Path("model/config.json").unlink()
    assert "it has no config.json" in command("plan", "model", "texts.txt").err


@pytest.mark.slow
@pytest.mark.parametrize(
    "architecture",
    [
        *("LlamaForCausalLM", "GPT2LMHeadModel", "GPTNeoXForCausalLM", "Gemma2ForCausalLM", "Qwen3ForCausalLM"),
        *("Phi3ForCausalLM", "MixtralForCausalLM", "OPTForCausalLM", "FalconForCausalLM", "MambaForCausalLM"),
        *("BertForMaskedLM", "DistilBertForSequenceClassification", "ModernBertModel", "AlbertModel"),
        *("T5ForConditionalGeneration", "BartForConditionalGeneration"),
    ],
)
def test_the_sizes_from_a_config_are_those_of_the_model(architecture):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    model_class = getattr(transformers, architecture)
    config = model_class.config_class(architectures=[architecture])
    config.save_pretrained("model")
    with torch.device("meta"):
        real = ModelSize.of(model_class(config))
    size = outline_of(Path("model"), "model").size
    assert (size.vocabulary, size.width, size.tables) == (real.vocabulary, real.width, real.tables)
    assert (size.parameters, size.active) == pytest.approx((real.parameters, real.active), rel=0.03)
