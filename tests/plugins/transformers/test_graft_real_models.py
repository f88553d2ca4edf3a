"""Published models, grafted and then used as their users would."""

import shutil
import subprocess
import wave

import numpy as np
import pytest

import lexigraft
from commands import succeed
from lexigraft import Tokenizer
from lexigraft_transformers import graft
from support import corpus

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
pytestmark = [pytest.mark.hub, pytest.mark.shared, pytest.mark.slow]


def test_minilm_gives_the_same_embeddings_in_sentence_transformers(tmp_path):
    load = pytest.importorskip("sentence_transformers").SentenceTransformer
    name, estonian = "sentence-transformers/all-MiniLM-L6-v2", corpus("estonian")[:60]
    old = Tokenizer.from_pretrained(name)
    new = lexigraft.extend(old, estonian, new_tokens=500, min_frequency=1)
    new.save(tmp_path / "new.json")
    out = succeed("graft", name, tmp_path / "new.json", "-o", tmp_path / "new", "--verify").out
    assert "the tensors fit BertModel" in out
    assert "the same last_hidden_state" in out

    texts = ["The sun sets over the old house.", "A man is eating food. " * 60]
    assert [each.ids for each in new.encode_batch(texts)] == [each.ids for each in old.encode_batch(texts)]
    grafted = load(str(tmp_path / "new"))
    np.testing.assert_array_equal(grafted.encode(texts), load(name).encode(texts))
    assert max(grafted.tokenizer(estonian[0])["input_ids"]) >= old.id_limit
    assert np.linalg.norm(grafted.encode(estonian[0])) == pytest.approx(1)
    assert len((tmp_path / "new" / "vocab.txt").read_text("utf-8").splitlines()) == new.id_limit


def spoken(text, path):
    """At the 16,000 samples a second that Whisper takes."""
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", path, text], check=True)
    with wave.open(str(path)) as file:
        samples, rate = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768, file.getframerate()
    return np.interp(np.arange(0, len(samples), rate / 16000), np.arange(len(samples)), samples).astype(np.float32)


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_whisper_gives_the_same_transcript_and_times_and_decodes_new_tokens_as_text(tmp_path):
    name = "openai/whisper-tiny"
    old = Tokenizer.from_pretrained(name)
    new = lexigraft.extend(old, corpus("estonian")[:200], new_tokens=1000, min_frequency=1)
    report = graft(name, new, tmp_path / "new", verify=True)
    assert report.new_ids == list(range(50257, 51257))
    assert report.tokenizer.token_to_id("<|notimestamps|>") == old.token_to_id("<|notimestamps|>") + 1000

    sound = spoken("The sun is shining today. We will go for a walk in the park.", tmp_path / "speech.wav")
    results = []
    for model in (name, str(tmp_path / "new")):
        pipeline = transformers.pipeline("automatic-speech-recognition", model=model)
        options = {"language": "en", "num_beams": 1, "max_new_tokens": 40}
        results.append(pipeline(sound, return_timestamps=True, generate_kwargs=options))
    assert "sun" in results[0]["text"]
    assert results[1] == results[0]

    text = " Sisestage dokumendi nimi"
    ids = pipeline.tokenizer(text, add_special_tokens=False)["input_ids"]
    assert set(ids) & set(report.new_ids)
    start = pipeline.model.generation_config.no_timestamps_token_id + 1
    decoded = pipeline.postprocess([{"tokens": torch.tensor([[start, *ids, start + 50]])}], return_timestamps=True)
    assert decoded["chunks"] == [{"timestamp": (0.0, 1.0), "text": text}]


@pytest.mark.filterwarnings("ignore:.*GPT2Tokenizer")
def test_smollm2_generates_no_id_that_pruning_freed(tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    old = Tokenizer.from_pretrained(name, pipeline="file")
    new = lexigraft.prune(old, corpus("english")[:50], remove=20_000, keep_ids=True)
    graft(name, new, tmp_path / "new")
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "new", dtype="float32")
    prompt = torch.tensor([new.encode("The name of the").ids])
    output = model.generate(prompt, max_new_tokens=2, output_scores=True, return_dict_in_generate=True)
    possible = torch.cat(output.scores).softmax(-1).sum(0).nonzero()[:, 0].tolist()
    assert len(possible) > 20_000
    assert set(possible) <= set(new.get_vocab().values())
