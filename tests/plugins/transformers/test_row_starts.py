"""Untrained rows, and rows that start from other text or from a donor. The models are arrays, and need no torch."""

import json
import sys
from functools import cache

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import lexigraft
from commands import command, succeed, write
from graft_support import FOREIGN_TEXTS, small_gpt2, special
from lexigraft import FileError, InvalidValueError
from lexigraft_transformers import graft, untrained_tokens

WIDTH = 48
INPUT, OUTPUT = "model.embed_tokens.weight", "lm_head.weight"
RESERVED = ["<|start|>", "<|stop|>", "<|spare_1|>", "<|spare_2|>"]
TEMPLATE = "{% for m in messages %}<|start|>{{ m.content }}<|stop|>{% endfor %}"


@pytest.fixture(autouse=True)
def _no_torch(monkeypatch):
    for library in ("torch", "transformers"):
        monkeypatch.setitem(sys.modules, library, None)


@cache
def tokenizer():
    return small_gpt2().with_tokens(special(*RESERVED))


def ids(*tokens):
    return [tokenizer().token_to_id(token) for token in tokens]


def unseen():
    """The reserved tokens, the bytes that UTF-8 never has, and the last token of text."""
    return [*RESERVED, *map(chr, range(0xF5, 0x100)), tokenizer().id_to_token(329)]


def random(rows, seed, width=WIDTH):
    return np.random.default_rng(seed).normal(size=(rows, width)).astype(np.float32)


def save(folder, tensors, of=None):
    of = of or tokenizer()
    of.save_pretrained(folder)
    config = {"architectures": ["LlamaForCausalLM"], "vocab_size": of.id_limit, "eos_token_id": 0}
    write(folder / "config.json", config | {"tie_word_embeddings": OUTPUT not in tensors})
    save_file(tensors, folder / "model.safetensors")
    return folder


def weights(kind):
    """Random rows for the tokens that were trained, and for the others what a way of training leaves."""
    size, never = tokenizer().id_limit, ids(*unseen())
    inputs, outputs, noise, pushed = random(size, 0), random(size, 1), random(len(never), 2), random(1, 3)
    inputs[never], outputs[never] = {
        "zero": (0, 0),
        "tied": (pushed + 0.05 * noise, 0),
        "small start": (0.2 * noise, 0.2 * noise[::-1]),
        "start half as long": (0.4 * noise, 0.4 * noise[::-1]),
        "start as long as any": (noise, pushed + 0.05 * noise[::-1]),
        "mean": (inputs.mean(0), outputs.mean(0)),
    }[kind]
    return {INPUT: inputs} if kind == "tied" else {INPUT: inputs, OUTPUT: outputs}


KINDS = ["zero", "tied", "small start", "start half as long", "start as long as any", "mean"]


def grafted(tmp_path, tensors, new, of=None, **options):
    report = graft(save(tmp_path / "base", tensors, of), new, tmp_path / "new", **options)
    return load_file(tmp_path / "new/model.safetensors"), report


def changed_rows(before, after):
    return np.flatnonzero((before != after[: len(before)]).any(1)).tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_exactly_the_untrained_tokens_are_found(tmp_path, kind):
    assert sorted(untrained_tokens(save(tmp_path, weights(kind)))) == sorted(unseen())


@pytest.mark.parametrize("width", [2, 8, 16, 64])
def test_rows_that_are_all_alike_in_kind_are_not_untrained(tmp_path, width):
    assert untrained_tokens(save(tmp_path, {INPUT: random(334, 0, width), OUTPUT: random(334, 1, width)})) == []


def test_the_surest_come_first(tmp_path):
    tensors = weights("tied")
    tensors[INPUT][300] = 0.9 * tensors[INPUT][329] + 0.1 * tensors[INPUT][300]
    assert untrained_tokens(save(tmp_path, tensors))[-1] == tokenizer().id_to_token(300)


def test_a_token_that_is_read_and_never_written_is_trained(tmp_path):
    tensors = weights("start as long as any")
    tensors[INPUT][ids(*unseen()[1:])] *= 0.1
    assert sorted(untrained_tokens(save(tmp_path, tensors))) == sorted(unseen()[1:])


def test_copies_of_a_trained_row_are_trained(tmp_path):
    rows = random(334, 0)
    rows[ids(*RESERVED)] = rows[0]
    assert untrained_tokens(save(tmp_path, {INPUT: rows})) == []


def test_check_names_untrained_tokens_and_those_that_chats_need(tmp_path):
    save(tmp_path, weights("zero"), tokenizer().replace(settings={"chat_template": TEMPLATE}))
    notes = json.loads(command("check", tmp_path, "--json").out)["notes"]
    everything, needed = (note["tokens"] for note in notes if note["kind"] == "untrained")
    assert sorted(everything) == sorted(unseen())
    assert needed == ["<|start|>", "<|stop|>"]


def test_no_new_row_is_made_of_an_untrained_one(tmp_path):
    word = tokenizer().decode([329])
    new = tokenizer().with_tokens([f"{word}!"])
    assert lexigraft.embedding_map(tokenizer(), new)[-1] == [329, *ids("!")]
    results = []
    for scale in (1, -1):
        tensors = weights("small start")
        tensors[INPUT][329] *= scale
        results.append(grafted(tmp_path / str(scale), tensors, new)[0][INPUT][-1])
    assert np.array_equal(*results)
    assert not np.allclose(results[0], tensors[INPUT][ids("!")[0]])  # smaller tokens stand in for it


def test_the_mean_row_stands_in_for_an_untrained_byte(tmp_path):
    before = weights("zero")
    before[INPUT][ids("ĉ")] = 0
    after, _ = grafted(tmp_path, before, tokenizer().with_tokens(["\n\t"]))
    mean = before[INPUT][before[INPUT].any(1)].mean(0)
    assert np.allclose(after[INPUT][-1], (before[INPUT][ids("Ċ")[0]] + mean) / 2, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("use", ["rename", "new template", "old template"])
def test_a_reserved_token_that_gets_a_use_gets_a_row_and_no_other_row_changes(tmp_path, kind, use):
    chat = tokenizer().replace(settings={"chat_template": TEMPLATE})
    new = lexigraft.rename(tokenizer(), {"<|start|>": "<|user|>", "<|stop|>": "<|eot|>"}) if use == "rename" else chat
    before = weights(kind)
    after, report = grafted(tmp_path, before, new, chat if use == "old template" else None)
    assert report.new_ids == json.loads((tmp_path / "new/new_token_ids.json").read_text()) == [330, 331]
    assert "2 tokens had no trained row" in str(report)
    for name, rows in after.items():
        assert changed_rows(before[name], rows) == [330, 331]
        assert np.linalg.norm([rows[330], rows[331], rows[330] - rows[331]], axis=1).min() > 0.1 * WIDTH**0.5


def test_a_marker_that_tuning_moved_a_little_keeps_its_row(tmp_path):
    chat, before = tokenizer().replace(settings={"chat_template": TEMPLATE}), weights("tied")
    before[INPUT][330] += 0.02 * random(1, 4)[0]  # no more than the noise
    before[INPUT][331] += 0.2 * random(1, 5)[0]
    after, _ = grafted(tmp_path, before, chat, chat)
    assert changed_rows(before[INPUT], after[INPUT]) == []
    assert "<|stop|>" not in untrained_tokens(tmp_path / "base")


def test_a_new_end_token_starts_as_the_old_one(tmp_path):
    before = weights("zero")
    after, _ = grafted(
        tmp_path, before, lexigraft.rename(tokenizer(), {"<|stop|>": "<|eot|>"}).with_roles(eos="<|eot|>")
    )
    assert np.array_equal(after[OUTPUT][331], before[OUTPUT][0])


def test_like_starts_new_and_renamed_tokens_from_other_text(tmp_path):
    before = {INPUT: random(334, 0), OUTPUT: random(334, 1)}
    new = lexigraft.rename(tokenizer(), {"<|stop|>": "<|eot|>"}).with_tokens(special("<|ask|>"))
    new.save(tmp_path / "new.json")
    like = ["--like", "<|eot|>", "<|endoftext|>", "--like", "<|ask|>", "Q:"]
    succeed("graft", save(tmp_path / "base", before), tmp_path / "new.json", *like, "-o", tmp_path / "new")
    for name, rows in load_file(tmp_path / "new/model.safetensors").items():
        assert changed_rows(before[name], rows) == [331]
        assert np.array_equal(rows[331], before[name][0])
        assert np.allclose(rows[334], before[name][ids("Q", ":")].mean(0))


@pytest.mark.parametrize(
    ("like", "message"),
    [
        ({"<|stp|>": "a"}, "is not a token of the new tokenizer"),
        ({"<|stop|>": ""}, "no rows that spell"),
        ({"<|stop|>": "<|start|>"}, "never trained"),
    ],
)
def test_like_refuses_what_gives_no_row(tmp_path, like, message):
    with pytest.raises(InvalidValueError, match=message):
        grafted(tmp_path, weights("zero"), tokenizer(), like=like)
    assert not (tmp_path / "new").exists()


def test_a_donor_of_another_width_gives_the_rows_that_the_model_would_have(tmp_path):
    """Both models are linear images of the same meanings, so the right rows are known."""
    known = lexigraft.extend(tokenizer(), FOREIGN_TEXTS, new_tokens=20)
    meanings = {name: random(354, seed, 12) for seed, name in enumerate((INPUT, OUTPUT))}
    right = {name: rows @ random(12, 5) + 1 for name, rows in meanings.items()}
    donor = save(tmp_path / "donor", {name: rows @ random(12, 6, 20) for name, rows in meanings.items()}, known)
    before, new = {name: rows[:334] for name, rows in right.items()}, known.with_tokens(["Q:"])
    new.save(tmp_path / "new.json")
    succeed("graft", save(tmp_path / "base", before), tmp_path / "new.json", "--donor", donor, "-o", tmp_path / "new")
    for name, rows in load_file(tmp_path / "new/model.safetensors").items():
        assert changed_rows(before[name], rows) == []
        assert np.allclose(rows[334:354], right[name][334:], atol=0.05)
        assert np.allclose(rows[354], before[name][ids("Q", ":")].mean(0), atol=1e-5)  # the donor lacks it


def test_a_donor_gives_no_row_that_it_has_not_trained(tmp_path):
    donor, before = save(tmp_path / "donor", weights("zero")), {INPUT: random(330, 7)}
    _, report = grafted(tmp_path, before, tokenizer(), small_gpt2(), donor=donor)
    assert "none started from the donor" in str(report)
    with pytest.raises(FileError, match=r"no config\.json"):
        graft(tmp_path / "base", tokenizer(), tmp_path / "other", donor=tmp_path)


@pytest.mark.hub
@pytest.mark.slow
def test_the_known_untrained_tokens_of_gpt2_are_found_and_no_common_word():
    found = untrained_tokens("distilbert/distilgpt2")
    assert {"InstoreAndOnline", "rawdownload", "embedreportprint", "ĠTheNitrome", "ĠexternalToEVA"} <= {*found}
    gpt2 = lexigraft.load("distilbert/distilgpt2")
    assert len(found) < 100
    assert not [token for token in found if 256 <= gpt2.token_to_id(token) < 9000]  # merges come by their frequency
