"""Files of version "2.0", and our files in the library that writes them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import lexigraft
from lexigraft import AddedToken, FileError, Tokenizer
from lexigraft_bpe import BpeTrainer
from lexigraft_unigram import UnigramTrainer
from support import TOKENIZERS, reference, tokenizer_path

HERE = Path(__file__).parent
SAMPLES = [
    ("byte_level", "baaa!\nb!", [6, 3, 0, 4, 5, 1, 8, 5]),
    ("byte_level", "aaa<end>b", [2, 3, 0, 8, 6, 8, 5]),
    ("metaspace", "a1 a<unk>a", [3, 4, 3, 0, 2, 1]),
    ("word_piece", "a" * 150 + " b", [1, *[2] * 149, 0]),
]


def sample(name):
    return HERE / "samples" / f"{name}.json"


@pytest.fixture(scope="session")
def tokenizers_1(request, tmp_path_factory):
    """Gives the ids of texts under files, and the folder where it saved each again. It needs a process of its own."""
    cache = getattr(request.config, "cache", None)
    home = (cache.mkdir if cache else tmp_path_factory.mktemp)(f"tokenizers-1.0.0-{sys.implementation.cache_tag}")
    if not (home / "installed").exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade", "--only-binary=:all:"]
        done = subprocess.run([*install, "--target", home, "tokenizers==1.0.0"], capture_output=True, text=True)
        if done.returncode:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"cannot install tokenizers 1.0: {done.stderr}")
        (home / "installed").touch()

    def run(paths, texts):
        folder = tmp_path_factory.mktemp("version-two")
        done = subprocess.run(
            [sys.executable, HERE / "run_tokenizers_1.py"],
            input=json.dumps({"paths": list(map(str, paths)), "texts": texts, "folder": str(folder)}),
            env=os.environ | {"PYTHONPATH": str(home)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), folder

    return run


@pytest.mark.parametrize(("name", "text", "ids"), SAMPLES)
def test_a_sample_has_its_ids_here_and_in_the_reference_once_saved(name, text, ids):
    ours = Tokenizer.from_file(sample(name))
    assert ours.encode(text).ids == reference(ours).encode(text).ids == ids


@pytest.mark.parametrize(("name", "text", "ids"), SAMPLES)
def test_the_samples_ids_are_those_of_tokenizers_1(tokenizers_1, name, text, ids):
    assert tokenizers_1([sample(name)], [text])[0] == [[ids]]


def test_roles_truncation_type_ids_and_decoding_are_migrated():
    ours = Tokenizer.from_file(sample("byte_level"))
    assert (ours.roles, ours.truncation.max_length) == ({"eos": "<end>"}, 9)
    assert ours.encode("b", "b").type_ids == [0, 0, 1]
    assert ours.decode([6, 3]) == " baa"


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize("name", TOKENIZERS)
def test_a_shared_tokenizer_saved_by_tokenizers_1_has_the_references_ids(tokenizers_1, documents, name):
    path = tokenizers_1([tokenizer_path(name)], [])[1] / f"{name}.json"
    assert json.loads(path.read_bytes())["version"] == "2.0"
    ours, theirs = Tokenizer.from_file(path), reference(name)
    texts = [
        *documents,
        (documents[0], documents[1]),
        *(f"a {token.content}b" for token in list(ours.added_tokens.values())[:5]),
    ]
    for mine, expected in zip(ours.encode_batch(texts), theirs.encode_batch(texts), strict=True):
        assert (mine.ids, mine.type_ids) == (expected.ids, expected.type_ids)
    assert ours.decode(expected.ids) == theirs.decode(expected.ids)


def test_tokenizers_1_gives_our_ids_to_what_we_save_and_we_to_what_it_saves(
    tokenizers_1, tmp_path, small_gpt2, small_bert, texts, foreign_texts, probes
):
    llama = lexigraft.train(Tokenizer.preset("llama3"), texts, BpeTrainer(vocab_size=300, show_progress=False))
    pieces = lexigraft.train(
        Tokenizer.preset("sentencepiece"), texts, UnigramTrainer(vocab_size=320, show_progress=False)
    )
    cases = []
    for trained in (small_gpt2, small_bert, llama, pieces):
        extended = lexigraft.extend(trained.with_tokens(["<last>"]), foreign_texts, new_tokens=20)
        placed = trained.with_tokens(["<first>"], place="front")
        placed = placed.with_tokens([AddedToken("<pin>", id=placed.id_limit + 50)]).with_tokens(["<last>"])
        cases += [trained, extended, placed.with_roles(mask="<pin>")]
    paths = [tmp_path / f"{at}.json" for at in range(len(cases))]
    for tokenizer, path in zip(cases, paths, strict=True):
        tokenizer.save(path)
    probes = [*probes, "<first>so <pin> set<last>"]
    results, folder = tokenizers_1(paths, probes)
    for tokenizer, path, theirs in zip(cases, paths, results, strict=True):
        back = Tokenizer.from_file(folder / path.name)
        assert [e.ids for e in tokenizer.encode_batch(probes)] == theirs == [e.ids for e in back.encode_batch(probes)]
        assert back.roles == tokenizer.roles


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"piece_normaliser": None}, 'did you mean "piece_normalizer"'),
        ({"piece_normalizer": {"type": "Frobnicate"}}, "piece_normalizer.type: Invalid value 'Frobnicate'"),
        ({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "a"}}}, "pre_tokenizer.pattern.Regex: Expected"),
        (
            {"pre_tokenizer": {"type": "Split", "pattern": {"Regex": {"pattern": "(?m)^", "syntax": "fancy_regex"}}}},
            r"pre_tokenizer.pattern: the flags \(\?m\)",
        ),
        (
            {"post_processor": {"type": "TemplateProcessing", "single": [{"ids": [99]}], "pair": []}},
            r"post_processor.single\[0\]: no token has the id 99",
        ),
        (
            {
                "piece_normalizer": {
                    "type": "Metaspace",
                    "replacement": "_",
                    "prepend": "never",
                    "whitespace_match": "any_unicode",
                }
            },
            "any_unicode",
        ),
    ],
)
def test_what_cannot_be_migrated_is_named(change, message):
    with pytest.raises(FileError, match=message):
        Tokenizer.from_str(json.dumps(json.loads(sample("byte_level").read_bytes()) | change))
