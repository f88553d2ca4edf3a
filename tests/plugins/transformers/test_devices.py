"""`calibrate` and `adapt` keep every tensor on its device. The GPUs are emulated."""

import string

import pytest

import lexigraft
import lexigraft_transformers
from adapt_support import SEEN, base_model, new_tokenizer, old_tokenizer
from graft_support import TEXTS

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def torch(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lexigraft_transformers.calibration.output_rows._FEWEST_STEPS", 10)
    for name, value in {"_PASSAGES": 4, "_TASK_PASSAGES": 20, "_STEPS": 4, "_COPIED_BYTES": 30}.items():
        monkeypatch.setattr(f"lexigraft_transformers.adaptation.measuring.{name}", value)
    return pytest.importorskip("torch")


def gpus():
    from emulated_gpus import emulated_gpus

    return emulated_gpus()


def calibrate(model, name, **options):
    old, new = old_tokenizer(name), new_tokenizer(name)
    return lexigraft_transformers.calibrate(model, old, new, SEEN[:80], tokens=600, show_progress=False, **options)


def grafted(model, name):
    return lexigraft_transformers.graft_model(model, old_tokenizer(name), new_tokenizer(name))


def on_two_gpus(model, second):
    """With the hooks of accelerate, as its dispatch_model sets them."""
    hooks = pytest.importorskip("accelerate.hooks")
    model.to("cuda:0")
    for name in second:
        hooks.add_hook_to_module(model.get_submodule(name).to("cuda:1"), hooks.AlignDevicesHook("cuda:1"))
    return hooks.add_hook_to_module(model, hooks.AlignDevicesHook(io_same_device=True))


def test_the_emulation_has_the_rules_of_cuda(torch):
    with gpus():
        cpu, first, second = (torch.arange(3, device=name) for name in ("cpu", "cuda", "cuda:1"))
        for mistake in (
            lambda: first + cpu,
            lambda: first[1:] + second[1:],
            lambda: cpu * first.sum(),
            lambda: cpu[first],
            lambda: first.index_select(0, cpu),
            lambda: torch.stack([first.sum(), cpu.sum()]),
        ):
            with pytest.raises(RuntimeError, match="same device"):
                mistake()
        with pytest.raises(TypeError, match="on the CPU"):
            first.numpy()
        assert (second[cpu] * cpu.sum()).device == torch.device("cuda:1")
        assert (first.to(second) + second).cpu().numpy().tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    ("name", "second"),
    [
        ("tied", []),
        ("untied", ["model.layers.1", "model.norm", "lm_head"]),
        ("head with a bias", ["lm_head"]),
        ("masked", []),
        ("tagger", ["bert.encoder.layer.1", "classifier"]),
        ("encoder", []),
    ],
)
def test_each_kind_of_model_is_calibrated_in_bfloat16_on_its_gpus(torch, name, second):
    model = base_model(name).bfloat16()
    with gpus():
        model = grafted(on_two_gpus(model, second) if second else model.to("cuda:1"), name)
        places = [(each.device, each.dtype) for each in model.parameters()]
        report = calibrate(model, name, keep=TEXTS[:4])
        assert [(each.device, each.dtype) for each in model.parameters()] == places
        assert {str(device) for device, _ in places} == ({"cuda:0", "cuda:1"} if second else {"cuda:1"})
    assert report.after < report.before
    assert not report.skipped


def test_a_run_on_two_gpus_goes_on_from_its_checkpoint_to_the_same_rows(torch, monkeypatch):
    from lexigraft_transformers.calibration import progress

    def save_and_stop(self, name, value, save=progress.Checkpoint.save):
        save(self, name, value)
        if name == "whole-model" and value[0] == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(progress, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr("lexigraft_transformers.calibration.costs.MOST_TRAINED_ROWS", 25)
    models = [base_model("untied") for _ in range(2)]
    with gpus():
        whole, resumed = (grafted(on_two_gpus(model, ["lm_head"]), "untied") for model in models)
        calibrate(whole, "untied")
        monkeypatch.setattr(progress.Checkpoint, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            calibrate(resumed, "untied", checkpoint="progress")
        calibrate(resumed, "untied", checkpoint="progress")
        assert all(map(torch.equal, whole.parameters(), resumed.parameters()))


def test_the_backward_pass_holds_no_offloaded_weight_on_the_gpu(torch):
    from lexigraft_transformers.calibration.running import Runner

    model = base_model("head with a bias")
    with gpus():
        pytest.importorskip("accelerate").cpu_offload(model.to("cuda").model.layers[1], torch.device("cuda:0"))
        with Runner(model).frozen():
            squares = torch.ones(3, device="cuda", requires_grad=True).square()
    device, _ = squares.grad_fn._raw_saved_self.data  # as save_on_cpu packs a tensor
    assert isinstance(device, torch.device)


def test_a_spread_model_leaves_room_on_each_gpu_to_train(monkeypatch):
    from lexigraft_transformers.adaptation import loading

    free = {0: 24 * 10**9, 1: 1000, "cpu": 10**9}
    monkeypatch.setattr(pytest.importorskip("accelerate.utils"), "get_max_memory", lambda: free)
    assert loading._room_for_weights(7 * 10**9) == {0: 17 * 10**9, 1: 0, "cpu": 10**9}


def another_tokenizer():
    preset = lexigraft.Tokenizer.preset("sentencepiece")
    return lexigraft.retrain(preset, [*SEEN, *TEXTS, string.printable], vocab_size=460)


@pytest.mark.parametrize(("name", "tune"), [("tied", False), ("tagger", False), ("untied", True)])
def test_adapt_runs_on_a_gpu_and_saves_what_it_trained(torch, monkeypatch, capsys, name, tune):
    from safetensors.torch import load_file

    options = {"new_tokens": 30}
    if tune:
        pytest.importorskip("peft")
        monkeypatch.setattr("lexigraft_transformers.calibration.costs.MOST_TRAINED_ROWS", 40)
        options = {"tokenizer": another_tokenizer(), "tune": True}
    base_model(name).half().save_pretrained("base")
    old_tokenizer(name).save_pretrained("base")
    models = []

    def spy(job):
        models.append(job.model)
        return lexigraft.default_registry().get("calibrator", "distill")(job)

    with gpus():
        report = lexigraft_transformers.adapt("base", SEEN, "new", tokens=600, device="cuda:1", method=spy, **options)
    assert "on cuda:1" in capsys.readouterr().err
    assert models[0].dtype == torch.bfloat16
    assert report.calibration.after < report.calibration.before
    old, new, trained = load_file("base/model.safetensors"), load_file("new/model.safetensors"), models[0].state_dict()
    assert all(tensor.dtype == torch.float16 for tensor in new.values())
    atol = 1e-3 if tune else 1e-6  # the change is added to the stored weights, and not to those rounded to bfloat16
    assert all(torch.allclose(new[key].float(), trained[key].float(), rtol=0.01, atol=atol) for key in new)
    assert tune != all(new[key][: len(tensor)].equal(tensor) for key, tensor in old.items())
