"""`calibrate` makes the rows of new tokens better, and changes nothing else."""

import pytest

import lexigraft
import lexigraft_transformers
from adapt_support import MODELS, SEEN, UNSEEN, base_model, bits_per_byte, grafted_model, new_tokenizer, old_tokenizer
from graft_support import TEXTS
from lexigraft import FileError, InvalidValueError, LexigraftWarning
from lexigraft.plugin import hookimpl
from lexigraft_transformers.calibration.calibrating import default_tokens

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
            return default_tokens(LlamaForCausalLM(config))

    assert default(1) == 500_000
    assert 150_000 < default(10) < 165_000  # 41 million weights
    assert default(40) == default(400) == 48_000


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
    calibrate(model, "untied")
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
    calibrate(grafted_model("tied"), "tied", checkpoint=tmp_path, tokens=500)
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
        ({"texts": ["fine", b"bytes"]}, "text 1 is bytes"),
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
