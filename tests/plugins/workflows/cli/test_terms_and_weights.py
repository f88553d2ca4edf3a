import json
from pathlib import Path

import pytest

from commands import as_reference, command, succeed, write


def run(step):
    steps = [step, {"type": "save", "path": "step.json"}]
    return succeed("run", write("p.json", {"tokenizer": "base.json", "steps": steps}))


def test_add_says_that_a_token_will_cut_words():
    for result in (succeed("add", "base.json", "br", "-o", "o.json"), run({"type": "add", "tokens": ["br"]})):
        assert '"br" in "brown"' in result.err
        assert "single_word" in result.err
        assert "fold" in result.err


@pytest.mark.parametrize("tokens", [["br", "--single-word"], ["br", "--fold"], ["<br>"], ["日本"]])
def test_add_is_silent_about_tokens_that_cut_no_word(tokens):
    assert "inside longer words" not in succeed("add", "base.json", *tokens, "-o", "o.json").err


def test_terms_are_folded_or_else_added_as_whole_words():
    write("terms.csv", "\ufeffid;term\r\n1;rebane\r\n2; red fox \r\n3;X-ray\r\n4;rebane\r\n5;<eos>\r\n6;\r\n")
    result = succeed("add", "base.json", "--terms", "terms.csv", "--field", "term", "-o", "out.json")
    assert result.out.splitlines() == [
        'folded: 1 ("rebane")',
        'added as whole words: 2 ("red fox", "X-ray")',
        'already one token: 1 ("<eos>")',
    ]
    old, new = as_reference("base.json"), as_reference("out.json")
    assert new.encode("red fox,X-ray rebane").tokens == ["red fox", ",", "X-ray", "Ġrebane"]
    assert "red fox" not in new.encode("tired foxes").tokens
    assert old.get_vocab().items() < new.get_vocab().items()
    assert run({"type": "add", "terms": {"paths": "terms.csv", "field": "term"}}).out == result.out
    assert Path("step.json").read_bytes() == Path("out.json").read_bytes()


def test_files_to_keep_may_have_other_fields_than_the_corpus():
    write("pairs.jsonl", '{"q": "meri on vaikne", "a": "rebane jookseb"}\n' * 3)
    write("kept.jsonl", '{"id": 1, "text": "meri on vaikne"}\n')
    fields = ["--field", "q", "--field", "a"]
    succeed("extend", "base.json", "pairs.jsonl", *fields, "--keep", "kept.jsonl", "--new-tokens", 3, "-o", "o.json")
    old, new = as_reference("base.json"), as_reference("o.json")
    assert new.encode("meri on vaikne").ids == old.encode("meri on vaikne").ids
    assert len(new.encode("rebane jookseb").ids) < len(old.encode("rebane jookseb").ids)
    assert "no field" in command("add", "base.json", "--terms", "kept.jsonl", "--field", "term", "-o", "o.json").err


@pytest.mark.parametrize(
    ("line", "step"),
    [
        ("train --vocab-size 290", {"type": "train", "trainer": {"vocab_size": 290}}),
        ("extend --new-tokens 9", {"type": "extend", "new_tokens": 9}),
        ("prune --remove 9", {"type": "prune", "remove": 9}),
    ],
)
def test_a_weight_is_like_repeating_the_text(line, step):
    name, *options = line.split()
    write("often.txt", Path("estonian.txt").read_text(encoding="utf-8") * 5)
    start = [name, "base.json", *options, "english.txt"]
    succeed(*start, "often.txt", "-o", "repeated.json")
    succeed(*start, "estonian.txt", "--weight", "estonian.txt=5", "-o", "weighted.json")
    succeed("count", "base.json", "estonian.txt", "-o", "n.json")
    succeed(*start, "--counts", "n.json", "--weight", "./n.json=5", "-o", "counted.json")
    run(step | {"corpus": ["english.txt", {"paths": "estonian.txt", "weight": 5}]})
    assert len({Path(f"{each}.json").read_bytes() for each in ("repeated", "weighted", "counted", "step")}) == 1


def test_count_multiplies_texts_and_counts():
    succeed("count", "base.json", write("a.txt", "a\na\na\na\n"), "--weight", "a.txt=2.5", "-o", "n.json")
    run({"type": "count", "counts": {"path": "n.json", "weight": 0.5}, "path": "half.json"})
    assert [json.loads(Path(name).read_bytes())["counts"] for name in ("n.json", "half.json")] == [
        {"a": 10, "Ċ": 10},
        {"a": 5, "Ċ": 5},
    ]


@pytest.mark.parametrize("weight", ["english.txt", "english.txt=0", "english.txt=nan", "estonian.txt=2"])
def test_a_bad_weight_is_a_mistake(weight):
    assert command("count", "base.json", "english.txt", "--weight", weight, "-o", "n.json").code == 2
