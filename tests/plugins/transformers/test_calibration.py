"""`calibrate` makes the rows of new tokens better, and changes nothing else."""

import warnings

import pytest

import copy_support
import lexigraft
import lexigraft_transformers
from adapt_support import (
    MODELS,
    SEEN,
    UNSEEN,
    base_model,
    bits_per_byte,
    grafted_model,
    new_tokenizer,
    old_tokenizer,
)
from graft_support import TEXTS, special, tiny_values
from lexigraft import FileError, InvalidValueError, LexigraftWarning
from lexigraft.plugin import hookimpl
from lexigraft_transformers.calibration.costs import ModelSize, default_tokens
from lexigraft_transformers.correspondence import embedding_map

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def torch():
    pytest.importorskip("transformers")
    return pytest.importorskip("torch")


def calibrate(model, name, texts=SEEN, **options):
    options = {"tokens": 1500, "show_progress": False} | options
    return lexigraft_transformers.calibrate(model, old_tokenizer(name), new_tokenizer(name), texts, **options)


def weights(model):
    return {name: tensor.clone() for name, tensor in model.state_dict().items()}


def changed(before, model):
    return [name for name, tensor in model.state_dict().items() if not tensor.equal(before[name])]


def cost(model, tokenizer, texts):
    return bits_per_byte(model, lambda text: tokenizer.encode(text).ids, texts)


@pytest.mark.parametrize("name", ["tied", "untied"])
def test_it_wins_back_most_of_what_the_graft_lost_and_spares_the_old_language(name):
    base, model, old, new = base_model(name), grafted_model(name), old_tokenizer(name), new_tokenizer(name)
    original, with_the_mean = cost(base, old, UNSEEN), cost(model, new, UNSEEN)
    calibrate(model, name, tokens=6000)
    assert with_the_mean > 1.2 * original
    assert cost(model, new, UNSEEN) - original < 0.3 * (with_the_mean - original)
    assert cost(model, new, TEXTS[:30]) < 1.05 * cost(base, old, TEXTS[:30])


@pytest.mark.parametrize("name", MODELS)
def test_each_kind_of_model_gains_and_only_its_new_rows_change(name):
    model, kept = grafted_model(name), old_tokenizer(name).id_limit
    before, head = weights(model), model.get_output_embeddings()
    was_tied = head is not None and head.weight is model.get_input_embeddings().weight
    report = calibrate(model, name, tokens=3000 if model.config.is_encoder_decoder else 1500)

    assert report.after < report.before
    assert changed(before, model)
    for key in changed(before, model):
        axis = before[key].shape.index(kept + 40)
        assert model.state_dict()[key].narrow(axis, 0, kept).equal(before[key].narrow(axis, 0, kept))
    assert was_tied == (head is not None and head.weight is model.get_input_embeddings().weight)


def test_exercises_teach_a_model_to_copy_the_new_tokens(monkeypatch):
    old = copy_support.by_characters()
    new = lexigraft.extend(old, copy_support.SEEN, 30)

    def share_after_calibration():
        model = lexigraft_transformers.graft_model(copy_support.copying_model(), old, new)
        lexigraft_transformers.calibrate(model, old, new, copy_support.SEEN, tokens=30_000, show_progress=False)
        return copy_support.copied_share(model, lambda text: new.encode(text).ids)

    assert copy_support.copied_share(copy_support.copying_model(), lambda text: old.encode(text).ids) > 0.95
    with_exercises = share_after_calibration()
    monkeypatch.setattr("lexigraft_transformers.calibration.repeats._STRANGE_SHARES", ())
    assert with_exercises > max(0.9, share_after_calibration() + 0.1)


def test_a_price_on_steps_makes_old_spellings_rarer(torch, monkeypatch):
    old, new = old_tokenizer("tied"), new_tokenizer("tied")
    parts = embedding_map(old, new)

    def odds_of_the_first_parts():
        model, first, whole = grafted_model("tied"), 0, 0
        calibrate(model, "tied", tokens=3000)
        for ids in (new.encode(text).ids for text in UNSEEN):
            with torch.no_grad():
                predicted = model(torch.tensor([ids])).logits[0].softmax(1)
            for row, label in zip(predicted, ids[1:], strict=False):
                if len(parts[label]) > 1:
                    first, whole = first + row[parts[label][0]], whole + row[label]
        return first / whole

    priced = odds_of_the_first_parts()
    monkeypatch.setattr("lexigraft_transformers.calibration.output_rows._COST_OF_A_STEP", 0)
    assert priced < 0.95 * odds_of_the_first_parts()


def test_a_tagger_gives_more_of_its_old_labels(torch):
    def labels(model, tokenizer):
        found = []
        for encoding in map(tokenizer.encode, UNSEEN):
            firsts = [encoding.word_ids.index(word) for word in dict.fromkeys(encoding.word_ids[1:-1])]
            with torch.no_grad():
                found.append(model(torch.tensor([encoding.ids])).logits[0, firsts].argmax(1))
        return torch.cat(found)

    base, model, new = base_model("tagger"), grafted_model("tagger"), new_tokenizer("tagger")
    for each in (base, model):  # in a random model, positions would decide the labels
        each.bert.embeddings.position_embeddings.weight.data.zero_()
    wanted = labels(base, old_tokenizer("tagger"))
    before = (labels(model, new) != wanted).sum()
    calibrate(model, "tagger", tokens=8000)
    assert (labels(model, new) != wanted).sum() < 0.7 * before


@pytest.mark.parametrize("mode", ["cls", "mean", "max", "weightedmean", "lasttoken"])
def test_an_encoder_answers_through_its_own_pooling(torch, tmp_path, mode):
    library = pytest.importorskip("sentence_transformers")
    from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer

    from lexigraft_transformers.calibration.answers import stored_pooling
    from lexigraft_transformers.calibration.running import Runner
    from lexigraft_transformers.calibration.tasks import Task

    base_model("encoder").save_pretrained(tmp_path / "plain")
    old_tokenizer("encoder").save_pretrained(tmp_path / "plain")
    modules = [Transformer(str(tmp_path / "plain")), Pooling(32, mode), Dense(32, 8), Normalize()]
    (encoder := library.SentenceTransformer(modules=modules, device="cpu")).save(str(tmp_path / "saved"))
    wanted = encoder.encode(UNSEEN[:3], convert_to_tensor=True)
    for runner in (Runner(encoder), Runner(base_model("encoder"), stored_pooling(tmp_path / "saved"))):
        examples = list(map(Task(runner.model, runner.kind, old_tokenizer("encoder")).example, UNSEEN[:3]))
        assert torch.allclose(torch.cat(runner.answer(examples)), wanted, atol=1e-5)
    with Runner(encoder).frozen():
        assert not any(parameter.requires_grad for parameter in encoder.parameters())


def with_lora(model, **options):
    peft = pytest.importorskip("peft")
    return peft.get_peft_model(model, peft.LoraConfig(target_modules=["q_proj"], init_lora_weights=False, **options))


def offloaded(model, names):
    accelerate = pytest.importorskip("accelerate")
    for name in names:
        accelerate.cpu_offload(model.get_submodule(name), execution_device="cpu")
    return model


def with_stop_strings(model):
    model.generation_config.stop_strings = ["\n"]
    return model


@pytest.mark.parametrize(
    "wrap",
    [
        with_lora,
        lambda model: with_lora(model, modules_to_save=["embed_tokens", "lm_head"]),
        lambda model: pytest.importorskip("torch").compile(model, backend="eager"),
        lambda model: offloaded(model, ["lm_head", "model.layers.1"]),
        with_stop_strings,
    ],
    ids=["lora", "saved modules", "compiled", "offloaded", "stop strings"],
)
def test_a_wrapped_or_spread_model_gains_as_its_user_runs_it(wrap):
    model, new = wrap(grafted_model("untied")), new_tokenizer("untied")
    before = cost(model, new, UNSEEN[:10])
    assert not calibrate(model, "untied").skipped
    assert cost(model, new, UNSEEN[:10]) < 0.9 * before


@pytest.mark.parametrize("name", ["PaliGemmaForConditionalGeneration", "Gemma3nForCausalLM"])
def test_an_unusual_model_runs_every_stage_and_never_sees_its_labels(torch, name):
    from lexigraft_transformers.calibration.running import Runner
    from lexigraft_transformers.calibration.tasks import Example

    old = old_tokenizer("tied").with_tokens(special("<pad>", "<control>")).with_roles(pad="<pad>")
    new, model_class = lexigraft.extend(old, SEEN, 40), getattr(pytest.importorskip("transformers"), name)
    values = tiny_values(model_class.config_class().to_dict(), old, 2)
    if "vision_config" in values:  # deeper than the text model
        values["vision_config"] |= {"num_hidden_layers": 9}
    else:
        values |= {"num_kv_shared_layers": 0}
    torch.manual_seed(0)
    model = model_class(model_class.config_class.from_dict(values)).eval()
    lexigraft_transformers.graft_model(model, old, new, verify=False)
    first, second = (Runner(model).run([Example([3, 4, last], [], [], [4, 5, 6], [], 0)]).logits for last in (5, 6))
    assert torch.allclose(first[:2], second[:2], atol=1e-6)
    with warnings.catch_warnings():  # a random model has little to gain
        warnings.filterwarnings("ignore", "calibration did not improve")
        assert not lexigraft_transformers.calibrate(model, old, new, SEEN, tokens=600, show_progress=False).skipped


def test_a_bias_that_is_added_after_the_head_is_trained_with_it(torch):
    model = grafted_model("denoiser")
    model.final_logits_bias += torch.linspace(-3, 3, model.final_logits_bias.shape[1])
    before = weights(model)
    assert not calibrate(model, "denoiser", tokens=3000).skipped
    assert "final_logits_bias" in changed(before, model)


def test_the_report_says_if_no_gradient_reaches_the_inputs():
    model = grafted_model("untied")
    model.model.embed_tokens.register_forward_hook(lambda module, inputs, rows: rows.detach())
    assert "input rows learned nothing" in str(calibrate(model, "untied"))


def test_tokens_beyond_those_that_are_trained_do_not_intrude(torch, monkeypatch):
    monkeypatch.setattr("lexigraft_transformers.calibration.costs.MOST_TRAINED_ROWS", 40)
    old = old_tokenizer("tied")
    new = new_tokenizer("tied").with_tokens(
        [f"{first} {last}{at}" for first in ("the", "an") for last in ("so", "in") for at in range(100)]
    )
    model = lexigraft_transformers.graft_model(base_model("tied"), old, new)

    def share_of_the_unmet():
        with torch.no_grad():
            return max(
                float(model(torch.tensor([new.encode(text).ids])).logits.softmax(2)[0, :, 370:].sum(1).mean())
                for text in UNSEEN
            )

    model.lm_head.weight.data[370:] = model.lm_head.weight.data[old.token_to_id("Ġ")]
    assert share_of_the_unmet() > 0.2
    lexigraft_transformers.calibrate(model, old, new, SEEN, tokens=3000, show_progress=False)
    assert share_of_the_unmet() < 0.02


def test_an_encoder_comes_closer_to_its_old_embeddings(torch):
    def embed(model, tokenizer):
        with torch.no_grad():
            return torch.stack([model(torch.tensor([tokenizer.encode(text).ids]))[0][0].mean(0) for text in UNSEEN])

    wanted, model = embed(base_model("encoder"), old_tokenizer("encoder")), grafted_model("encoder")
    before = 1 - torch.cosine_similarity(embed(model, new_tokenizer("encoder")), wanted).mean()
    calibrate(model, "encoder", tokens=4000)
    assert 1 - torch.cosine_similarity(embed(model, new_tokenizer("encoder")), wanted).mean() < before / 2


def test_a_small_model_gets_more_tokens_by_default(torch):
    from transformers import LlamaConfig, LlamaForCausalLM

    def default(layers):
        sizes = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9, "num_key_value_heads": 3}
        with torch.device("meta"):
            config = LlamaConfig(vocab_size=10_000, num_hidden_layers=layers, tie_word_embeddings=True, **sizes)
            return default_tokens(ModelSize.of(LlamaForCausalLM(config)))

    assert default(1) == 600_000
    assert 275_000 < default(10) < 285_000  # 41 million weights
    assert default(40) == default(400) == 85_000


def test_ids_may_have_moved():
    old, model = old_tokenizer("tied"), base_model("tied")
    new = lexigraft.extend(lexigraft.prune(old, SEEN, 30), SEEN, 40)
    before = cost(lexigraft_transformers.graft_model(model, old, new), new, UNSEEN)
    lexigraft_transformers.calibrate(model, old, new, iter(SEEN + TEXTS[:20]), tokens=2000, show_progress=False)
    assert cost(model, new, UNSEEN) < 0.9 * before


def test_a_head_that_cannot_be_repeated_on_stored_states_learns_from_the_text():
    model, new = grafted_model("untied"), new_tokenizer("untied")
    model.lm_head.register_forward_hook(lambda module, inputs, logits: logits.clamp(min=0) ** 1.5)
    before = weights(model), cost(model, new, UNSEEN)
    assert "not a plain linear layer" in str(calibrate(model, "untied"))
    assert changed(before[0], model) == ["model.embed_tokens.weight", "lm_head.weight"]
    assert cost(model, new, UNSEEN) < before[1]


@pytest.mark.parametrize("dtype", ["bfloat16", "float64"])
def test_the_model_keeps_its_precision_and_its_flags(torch, dtype):
    model = grafted_model("tied").to(getattr(torch, dtype)).train()
    model.model.norm.requires_grad_(False)
    flags, state = [each.requires_grad for each in model.parameters()], torch.get_rng_state()
    with torch.no_grad():
        report = calibrate(model, "tied", tokens=800)
    assert report.after < report.before
    assert {each.dtype for each in model.parameters()} == {getattr(torch, dtype)}
    assert [each.requires_grad for each in model.parameters()] == flags
    assert all(each.grad is None for each in model.parameters())
    assert model.training
    assert torch.get_rng_state().equal(state)


def test_the_seed_decides_the_rows_and_the_order_of_the_texts_does_not():
    first, second, third = (grafted_model("tied") for _ in range(3))
    calibrate(first, "tied", tokens=600)
    calibrate(second, "tied", SEEN[::-1], tokens=600)
    calibrate(third, "tied", tokens=600, seed=1)
    assert not changed(weights(first), second)
    assert changed(weights(first), third)


def stop_after(model, calls):
    """Interrupt the model at its nth run. Returns the list of its runs."""
    runs = []

    def count(module, inputs):
        runs.append(None)
        if len(runs) == calls:
            raise KeyboardInterrupt

    model.model.layers[0].register_forward_pre_hook(count)
    return runs


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_an_interrupted_run_changes_nothing_and_goes_on_to_the_same_rows(tmp_path, monkeypatch, share):
    monkeypatch.setattr("lexigraft_transformers.calibration.progress.SECONDS_BETWEEN_SAVES", 0)
    whole, stopped, resumed = (grafted_model("tied") for _ in range(3))
    all_runs = stop_after(whole, 0)
    calibrate(whole, "tied")
    stop_after(stopped, int(share * len(all_runs)))
    with pytest.raises(KeyboardInterrupt):
        calibrate(stopped, "tied", checkpoint=tmp_path / "progress")
    assert not changed(weights(resumed), stopped)

    later_runs = stop_after(resumed, 0)
    calibrate(resumed, "tied", checkpoint=tmp_path / "progress")
    assert not changed(weights(whole), resumed)
    assert len(later_runs) < (1.25 - share) * len(all_runs)
    assert not (tmp_path / "progress").exists()


def test_the_checkpoint_of_another_job_is_left_alone_and_a_damaged_one_is_named(tmp_path):
    stop_after(model := grafted_model("tied"), 70)
    with pytest.raises(KeyboardInterrupt):
        calibrate(model, "tied", checkpoint=tmp_path)
    files = sorted(tmp_path.iterdir())
    for path in files:
        path.write_bytes(b"cut")
    calibrate(grafted_model("tied"), "tied", checkpoint=tmp_path, tokens=1200)
    assert sorted(tmp_path.iterdir()) == files
    with pytest.raises(FileError, match=r"before\.pt: this checkpoint is damaged"):
        calibrate(grafted_model("tied"), "tied", checkpoint=tmp_path)


@pytest.mark.parametrize("factor", [30, float("nan")])
def test_rows_that_are_worse_on_held_out_text_are_not_kept(factor):
    model = grafted_model("tied")
    before = weights(model)
    with pytest.warns(LexigraftWarning, match="did not improve"):
        report = calibrate(model, "tied", method=lambda job: {k: v * factor for k, v in job.rows.read().items()})
    assert report.after == report.before
    assert not changed(before, model)


def test_a_full_disk_is_named(tmp_path, monkeypatch):
    def refuse(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", refuse)
    with pytest.raises(FileError, match=r"started\.pt.*no space left"):
        calibrate(grafted_model("tied"), "tied", checkpoint=tmp_path)


def test_a_changed_config_starts_afresh(tmp_path, capsys):
    stop_after(stopped := grafted_model("tied"), 90)
    with pytest.raises(KeyboardInterrupt):
        calibrate(stopped, "tied", checkpoint=tmp_path)
    fresh, resumed = grafted_model("tied"), grafted_model("tied")
    for model in (fresh, resumed):
        model.config.rms_norm_eps = model.model.norm.variance_epsilon = 0.1
    calibrate(fresh, "tied")
    calibrate(resumed, "tied", checkpoint=tmp_path, show_progress=True)
    assert not changed(weights(fresh), resumed)
    assert "starting afresh" in capsys.readouterr().err


def test_a_plugin_offers_a_method(torch):
    def next_token(job):
        values = {name: rows.requires_grad_() for name, rows in job.rows.read().items()}
        optimizer = torch.optim.Adam(values.values(), lr=0.02)
        for pair in job.passages[:30]:
            outputs = job.run([pair.new], values)
            torch.nn.functional.cross_entropy(outputs.logits, outputs.labels).backward()
            optimizer.step()
            optimizer.zero_grad()
        return values

    class Plugin:
        @hookimpl
        def lexigraft_calibrators(self):
            return {"next-token": next_token}

    model, old = grafted_model("untied"), old_tokenizer("untied")
    new = lexigraft.Tokenizer.from_str(new_tokenizer("untied").to_str(), registry=lexigraft.Registry([Plugin()]))
    new, before = new.with_roles(**old.roles), weights(model)
    report = lexigraft_transformers.calibrate(model, old, new, SEEN, tokens=500, method="next-token")
    assert report.after < report.before
    assert changed(before, model) == ["model.embed_tokens.weight", "lm_head.weight"]


def test_with_no_new_token_there_is_nothing_to_do():
    model, old = base_model("tied"), old_tokenizer("tied")
    assert str(lexigraft_transformers.calibrate(model, old, old, SEEN)) == "no rows were trained"
    assert not changed(weights(base_model("tied")), model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"texts": "one text"}, "not one str"),
        ({"texts": {"word": 3}}, "a mapping"),
        ({"texts": ["fine", b"bytes"]}, "text 1.* bytes"),
        ({"texts": []}, "new tokens occur in 0 of the 0 passages"),
        ({"texts": ["the", "sun"]}, "new tokens occur in 0 of the 2 passages"),
        ({"tokens": -1}, "tokens"),
        ({"method": "distil"}, "unknown calibrator"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(lexigraft.LexigraftError, match=message):
        calibrate(grafted_model("tied"), "tied", **options)


def test_a_model_that_was_not_grafted_is_refused():
    with pytest.raises(InvalidValueError, match="after graft_model"):
        calibrate(base_model("tied"), "tied")
