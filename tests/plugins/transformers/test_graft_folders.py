"""Grafting a folder where neither torch nor transformers is installed."""

import json
import math
import sys

import numpy as np
import pytest

import lexigraft
from commands import command, succeed, write
from graft_support import FOREIGN_TEXTS, TEXTS, small_gpt2, special
from lexigraft import AddedToken, FileError, LexigraftWarning, Tokenizer
from lexigraft_transformers import graft, graft_checkpoint
from support import reference, run_python

SIZE = 332
ROWS = np.arange(SIZE * 2, dtype=np.float32).reshape(SIZE, 2)
CONFIG = {"architectures": ["LlamaForCausalLM"], "vocab_size": SIZE, "bos_token_id": 0, "eos_token_id": 330}


@pytest.fixture(autouse=True)
def _no_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setitem(sys.modules, "transformers", None)


@pytest.fixture(scope="module")
def old():
    return small_gpt2().with_tokens(special("<stop>", "<image>")).with_roles(eos="<stop>")


@pytest.fixture(scope="module")
def new(old):
    return lexigraft.extend(lexigraft.prune(old, TEXTS, remove=10), FOREIGN_TEXTS, new_tokens=20)


def header_of(shapes, dtype="F32", width=4):
    header, size = {}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [size, size := size + width * math.prod(shape)]}
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text, size


def save(folder, tokenizer, config=CONFIG, **tensors):
    tensors = {name.replace("__", "."): values for name, values in tensors.items()} or {"embed_tokens.weight": ROWS}
    write(folder / "config.json", config)
    if tokenizer is not None:  # before the weights, which it need not fit
        tokenizer.save_pretrained(folder)
    header, _ = header_of({name: values.shape for name, values in tensors.items()})
    (folder / "model.safetensors").write_bytes(header + b"".join(values.tobytes() for values in tensors.values()))
    return folder


def tensors_in(folder):
    data = (folder / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.frombuffer(data[start:][slice(*entry["data_offsets"])], np.float32).reshape(entry["shape"])
        for name, entry in json.loads(data[8:start]).items()
    }


def document(folder, name="config"):
    return json.loads((folder / f"{name}.json").read_text())


def test_the_command_grafts_a_lone_tokenizer_json_and_keeps_the_chat_template_and_roles(tmp_path, old, new):
    source = save(tmp_path / "old", old.replace(settings={"chat_template": "{{ m }}<stop>", "model_max_length": 99}))
    write(tmp_path / "new.json", reference(lexigraft.rename(new, {"<image>": "<picture>"})).to_str())
    out = succeed("graft", source, tmp_path / "new.json", "-o", tmp_path / "new").out
    saved = Tokenizer.from_pretrained(tmp_path / "new")
    assert (saved.settings["chat_template"], saved.settings["model_max_length"]) == ("{{ m }}<stop>", 99)
    assert saved.roles["eos"] == "<stop>"
    assert document(tmp_path / "new") == CONFIG | {"vocab_size": 342, "eos_token_id": 320}
    assert '"embed_tokens.weight": [332, 2] to [342, 2]' in out
    assert "Not checked:\n  the ids from AutoTokenizer, since transformers is not installed" in out
    assert "\n  that the tensors fit the architecture, which needs torch" in out


def test_a_pipeline_grafts_its_tokenizer_and_finds_a_mistake_before_it_starts(tmp_path, old):
    save(tmp_path / "old", old)
    steps = [{"type": "add", "tokens": ["sun set"]}, {"type": "graft", "model": "old", "output": "new"}]
    write(tmp_path / "wrong.json", {"tokenizer": "old", "steps": [steps[0], steps[1] | {"initializer": "frist"}]})
    assert 'did you mean "first"' in command("run", tmp_path / "wrong.json").err
    succeed("run", write(tmp_path / "job.json", {"tokenizer": "old", "steps": steps}))
    assert tensors_in(tmp_path / "new")["embed_tokens.weight"].shape == (333, 2)


def test_files_are_carried_over_rewritten_or_left_out_and_named(tmp_path, old, new):
    source = save(tmp_path / "old", old)
    carried = ["LICENSE", "2_Dense/config.json", "2_Dense/model.safetensors"]
    stale = ["model.onnx", "onnx/model.onnx", "onnx/config.json", "pytorch_model.bin", "tokenizer.model", "a.gguf"]
    for name in [*carried, *stale, "vocab.json", "merges.txt", ".git/HEAD"]:
        write(source / name, name)
    write(source / "modules.json", [{"path": "", "type": "a.Transformer"}, {"path": "2_Dense", "type": "a.Dense"}])
    write(source / "processor_config.json", {"image_token_id": 331, "size": 331})
    with pytest.warns(LexigraftWarning, match='left out.*"onnx"'):
        report = graft_checkpoint(source, old, new, source / "new")
    target = source / "new"
    assert report.left_out == ["a.gguf", "model.onnx", "onnx", "pytorch_model.bin", "tokenizer.model"]
    assert [(target / name).read_text() for name in carried] == carried
    assert not any((target / name).exists() for name in [*stale, ".git"])
    assert document(target, "vocab") == new.get_vocab()
    assert (target / "merges.txt").read_text("utf-8").splitlines()[-1] == " ".join(list(new.model.merges)[-1])
    assert document(target, "processor_config") == {"image_token_id": 321, "size": 331}


def test_the_transformer_of_a_sentence_model_may_be_in_a_subfolder(tmp_path, old, new):
    save(tmp_path / "old" / "0_Transformer", old)
    write(tmp_path / "old" / "modules.json", [{"path": "0_Transformer", "type": "models.Transformer"}])
    graft(tmp_path / "old", new, tmp_path / "new")
    assert document(tmp_path / "new" / "0_Transformer")["vocab_size"] == new.id_limit
    assert (tmp_path / "new" / "modules.json").is_file()


def test_a_tokenizer_that_is_not_the_models_own_is_refused(tmp_path, old):
    smaller = lexigraft.prune(small_gpt2(), TEXTS, remove=30)
    with pytest.raises(FileError, match=r"the old tokenizer is not this model's, which has 3. tokens"):
        graft_checkpoint(
            save(tmp_path / "old", old, CONFIG | {"eos_token_id": 0}),
            smaller,
            smaller.with_tokens(["x y"]),
            tmp_path / "new",
        )
    with pytest.raises(FileError, match="it has 300 ids, and eos_token_id is 330"):
        graft_checkpoint(save(tmp_path / "bare", None), smaller, smaller, tmp_path / "new")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bare", "old"]


def test_a_folder_whose_tokenizer_was_overwritten_is_grafted_from_the_old_one(tmp_path, old, new):
    source = save(tmp_path / "old", None)
    write(source / "tokenizer.json", new.to_str())
    with pytest.raises(FileError, match="needs a row for each of the 342 ids"):
        graft(source, new, tmp_path / "new")
    assert graft_checkpoint(source, old, new, tmp_path / "new").tokenizer == new


def test_tokens_that_were_added_to_the_folder_with_no_row_get_one(tmp_path, old):
    longer = old.with_tokens(["!#", *special("<pad>")]).with_roles(pad="<pad>")
    graft(save(tmp_path / "old", longer), longer, tmp_path / "new")
    rows = tensors_in(tmp_path / "new")["embed_tokens.weight"]
    assert rows[SIZE:].tolist() == [ROWS[old.encode("!#").ids].mean(0).tolist(), ROWS.mean(0).tolist()]
    assert document(tmp_path / "new", "generation_config")["suppress_tokens"] == [SIZE + 1]


def test_freed_ids_are_suppressed_until_they_get_a_token_again(tmp_path, old):
    pruned = lexigraft.prune(old, TEXTS, remove=3, keep_ids=True)
    freed = sorted(set(range(SIZE)) - set(pruned.get_vocab().values()))
    source = save(tmp_path / "a", old, CONFIG | {"top_k": 7}, wte__weight=ROWS, lm_head__bias=np.ones(SIZE, np.float32))
    graft(source, pruned, tmp_path / "b")
    settings = {"bos_token_id": 0, "eos_token_id": 330, "top_k": 7, "suppress_tokens": freed}
    assert document(tmp_path / "b", "generation_config") == settings
    assert np.flatnonzero(tensors_in(tmp_path / "b")["lm_head.bias"] < -1000).tolist() == freed
    graft(tmp_path / "b", pruned.with_tokens([AddedToken("a b", id=freed[0])]), tmp_path / "c")
    assert document(tmp_path / "c", "generation_config")["suppress_tokens"] == freed[1:]
    assert tensors_in(tmp_path / "c")["lm_head.bias"][freed[0]] == 1


def test_input_and_output_rows_start_in_their_own_ways(tmp_path, old):
    untied = CONFIG | {"tie_word_embeddings": False}
    source = save(tmp_path / "old", old, untied, embed_tokens__weight=ROWS, lm_head__weight=ROWS)
    graft(source, old.with_tokens(["!#"]), tmp_path / "new", initializer="position", output_initializer="first")
    first, last = ROWS[old.token_to_id("!")], ROWS[old.token_to_id("#")]
    grafted = tensors_in(tmp_path / "new")
    np.testing.assert_allclose(grafted["embed_tokens.weight"][-1], (first + 2 * last) / 3)
    assert grafted["lm_head.weight"][-1].tolist() == first.tolist()
    with pytest.warns(LexigraftWarning, match="output_initializer affects only a bias"):
        graft(save(tmp_path / "tied", old), old, tmp_path / "other", output_initializer="first")


def test_a_tied_head_that_is_stored_twice_stays_equal(tmp_path, old, new):
    source = save(tmp_path / "old", old, embed_tokens__weight=ROWS, lm_head__weight=ROWS)
    graft(source, new, tmp_path / "new", initializer="position")
    np.testing.assert_array_equal(*tensors_in(tmp_path / "new").values())


def test_another_vocabulary_of_the_model_is_left_alone(tmp_path, old, new):
    sound = {"vocab_size": SIZE, "eos_token_id": 330}
    config = {"text_config": {"vocab_size": SIZE, "eos_token_id": 330}, "audio_config": sound, "audio_token_id": 331}
    source = save(tmp_path / "old", old, config, embed_tokens__weight=ROWS, audio_tower__embed__weight=ROWS)
    graft(source, new, tmp_path / "new")
    text = {"vocab_size": 342, "eos_token_id": 320}
    assert document(tmp_path / "new") == {"text_config": text, "audio_config": sound, "audio_token_id": 321}
    assert [len(values) for values in tensors_in(tmp_path / "new").values()] == [342, SIZE]


def test_a_config_that_leaves_its_size_to_a_default_gets_one(tmp_path, old, new):
    graft(save(tmp_path / "old", old, {"text_config": {}}), new, tmp_path / "new")
    assert document(tmp_path / "new")["text_config"]["vocab_size"] == new.id_limit


def test_rows_with_a_meaning_and_no_token_stay_after_the_control_tokens(tmp_path, old, new):
    """Early Whisper tokenizers have no tokens for the times."""
    rows = np.arange((SIZE + 5) * 2, dtype=np.float32).reshape(-1, 2)
    source = save(tmp_path / "old", old, CONFIG | {"vocab_size": SIZE + 5}, embed_tokens__weight=rows)
    write(source / "generation_config.json", {"no_timestamps_token_id": 331, "forced_decoder_ids": [[1, 333]]})
    saved = graft(source, new, tmp_path / "new", pad_to_multiple_of=8).tokenizer
    assert (saved.token_to_id("<stop>"), saved.token_to_id("<image>")) == (345, 346)
    assert tensors_in(tmp_path / "new")["embed_tokens.weight"][345:].tolist() == rows[330:].tolist()
    settings = {"no_timestamps_token_id": 346, "forced_decoder_ids": [[1, 348]], "suppress_tokens": [*range(340, 345)]}
    assert document(tmp_path / "new", "generation_config") == settings
    assert reference(Tokenizer.from_pretrained(tmp_path / "new")).encode(FOREIGN_TEXTS[0]).tokens == (
        new.encode(FOREIGN_TEXTS[0]).tokens
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", "{", "config.json: invalid JSON"),
        ("config.json", "[]", "config.json: it must hold a JSON object"),
        ("config.json", CONFIG | {"hidden_size": SIZE}, "hidden_size equals vocab_size"),
        ("generation_config.json", {"bad_words_ids": 5}, "bad_words_ids"),
        ("model.safetensors", "version https://git-lfs", "not a whole safetensors file"),
    ],
)
def test_a_damaged_file_is_named_and_nothing_is_written(tmp_path, old, new, name, content, message):
    write(save(tmp_path / "old", old) / name, content)
    with pytest.raises(FileError, match=message):
        graft_checkpoint(tmp_path / "old", old, new, tmp_path / "new")
    assert [path.name for path in tmp_path.iterdir()] == ["old"]


def test_quantized_embeddings_and_a_check_that_cannot_run_are_refused(tmp_path, old, new):
    source = save(tmp_path / "old", old)
    assert "pip install torch transformers" in command("graft", source, source, "-o", tmp_path / "new", "--verify").err
    header, size = header_of({"embed_tokens.weight": (SIZE, 2)}, "I8", 1)
    (source / "model.safetensors").write_bytes(header + bytes(size))
    with pytest.raises(FileError, match="holds I8; quantized"):
        graft(source, new, tmp_path / "new")


@pytest.mark.slow
def test_shards_are_grafted_within_twice_the_size_of_the_largest_table(tmp_path, old, new):
    vocabulary, width = old.with_tokens([f"<{number}>" for number in range(8000 - SIZE)]), 4096
    source = save(tmp_path / "old", vocabulary, CONFIG | {"vocab_size": 8000})
    (source / "model.safetensors").unlink()
    names = ["embed_tokens.weight", "layers.0.weight", "lm_head.weight"]
    for name in names:
        header, size = header_of({name: (8000, width)}, "BF16", 2)
        with open(source / f"{name}.safetensors", "wb") as file:
            file.write(header)
            file.truncate(len(header) + size)
    write(source / "model.safetensors.index.json", {"weight_map": {name: f"{name}.safetensors" for name in names}})
    vocabulary.with_tokens([f"a b {number}" for number in range(500)]).save(tmp_path / "new.json")
    done = run_python(
        """
        import sys, tracemalloc
        sys.modules["torch"] = sys.modules["transformers"] = None
        import lexigraft, numpy
        from lexigraft_transformers import graft
        tracemalloc.start()
        graft("old", lexigraft.load("new.json"), "new")
        print(tracemalloc.get_traced_memory()[1])
        """,
        cwd=tmp_path,
    )
    assert 0 < int(done.stdout or 0) < 2 * size, done.stderr
    assert document(tmp_path / "new", "model.safetensors.index")["metadata"]["total_size"] == 2 * width * 25_000
