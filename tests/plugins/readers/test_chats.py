"""Chats and records of several fields, in the layouts and the files in which people store them."""

import csv
import io
import json
import pickle
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lexigraft
from lexigraft import Corpus, FileError, InvalidTypeError
from lexigraft_readers import Chat, running_text
from small import trained


def turn(role, content, **others):
    return {"role": role, "content": content, **others}


PLAIN = [turn("system", "Be brief."), turn("user", "Où est la mer ?"), turn("assistant", "À l'ouest.")]
TOOL = {"name": "weather", "parameters": {"type": "object"}}
CALL = {"type": "function", "function": {"name": "weather", "arguments": {"city": "Brest", "days": 2}}}
CALLING = [turn("user", "Rain?"), turn("assistant", "", tool_calls=[CALL]), turn("tool", '{"sky": "grey"}')]
ARGUMENTS = json.dumps(CALL["function"]["arguments"])
SHAREGPT = [{"from": "human", "value": PLAIN[1]["content"]}, {"from": "gpt", "value": PLAIN[2]["content"]}]
IMAGE = {"type": "image_url", "image_url": {"url": "data:AAAA"}}
LAYOUTS = {
    "messages": ({"id": "7", "messages": PLAIN}, PLAIN),
    "any name": ({"id": "7", "dialog": PLAIN}, PLAIN),
    "as a string": ({"id": "7", "messages": json.dumps(PLAIN)}, PLAIN),
    "sharegpt": ({"system": "Be brief.", "conversations": SHAREGPT}, PLAIN),
    "parts": ({"messages": [turn(m["role"], [IMAGE, {"type": "text", "text": m["content"]}]) for m in PLAIN]}, PLAIN),
    "pair": ({"prompt": PLAIN[1]["content"], "completion": PLAIN[2]["content"]}, PLAIN[1:]),
    "pair of chats": ({"prompt": PLAIN[:2], "completion": PLAIN[2:]}, PLAIN),
    "calls": (
        {
            "tools": [{"type": "function", "function": TOOL}],
            "messages": [
                CALLING[0],
                turn("assistant", None, tool_calls=[{"function": {"name": "weather", "arguments": ARGUMENTS}}]),
                CALLING[2],
            ],
        },
        CALLING,
    ),
    "sharegpt calls": (
        {
            "tools": json.dumps([TOOL]),
            "conversations": [
                {"from": "human", "value": "Rain?"},
                {"from": "function_call", "value": json.dumps(CALL["function"])},
                {"from": "observation", "value": '{"sky": "grey"}'},
            ],
        },
        CALLING,
    ),
    "calls in parts": (
        {
            "tools": [TOOL],
            "messages": [
                turn("user", [{"type": "text", "text": "Rain?"}]),
                turn("assistant", [{"type": "tool_use", "name": "weather", "input": json.loads(ARGUMENTS)}]),
                turn("user", [{"type": "tool_result", "content": '{"sky": "grey"}'}]),
            ],
        },
        CALLING,
    ),
}


def save(path, records):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    elif path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([records[0], *map(dict.values, records)])
    else:
        lines = "\r\n".join(map(json.dumps, records))
        path.write_text(json.dumps(records, indent=1) if path.suffix == ".json" else lines, "utf-8-sig", newline="")
    return path


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".parquet"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_chat_is_read_with_no_option(tmp_path, layout, suffix):
    record, messages = LAYOUTS[layout]
    first, second = Corpus(save(tmp_path / f"a{suffix}", [record, record]))
    for chat in (first, pickle.loads(pickle.dumps(second))):
        assert isinstance(chat, Chat)
        assert chat.messages == messages
        assert chat.tools == ([{"type": "function", "function": TOOL}] if messages is CALLING else None)
        assert chat == ("Rain?\nBrest\ngrey" if messages is CALLING else "\n".join(m["content"] for m in messages))


def test_bare_lists_of_messages_and_mixed_files_are_read(tmp_path):
    assert [chat.messages for chat in Corpus(save(tmp_path / "a.jsonl", [PLAIN, PLAIN[1:]]))] == [PLAIN, PLAIN[1:]]
    assert [chat.messages for chat in Corpus(save(tmp_path / "a.json", PLAIN))] == [PLAIN]
    assert [chat.messages for chat in Corpus(save(tmp_path / "a.json", [PLAIN, PLAIN]))] == [PLAIN, PLAIN]
    assert list(Corpus(save(tmp_path / "a.jsonl", [{"text": "a"}, {"messages": PLAIN[:1]}]))) == ["a", "Be brief."]


@pytest.mark.parametrize("options", [{}, {"memory_budget": "64MB"}])
def test_tokens_are_learned_from_the_contents_alone(tmp_path, options):
    corpus = Corpus(save(tmp_path / "a.jsonl", [LAYOUTS["sharegpt"][0], LAYOUTS["calls"][0]]))
    said = [*(message["content"] for message in PLAIN), "Rain?", "Brest", "grey"]
    assert lexigraft.count_words(trained("llama3"), corpus, **options) == lexigraft.count_words(trained("llama3"), said)


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".parquet", ".csv", ""])
def test_no_field_is_dropped(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", [{"Q": f"q{n}", "hint": "", "id": "x", "a": f"a{n}"} for n in range(2)])
    chats = list(Corpus(path, field=["q", "hint", "a"]))
    assert [chat.messages for chat in chats] == [[turn("user", f"q{n}"), turn("assistant", f"a{n}")] for n in range(2)]
    with pytest.raises(FileError, match='no field "answer"'):
        list(Corpus(path, field=["q", "answer"]))


def test_several_fields_come_from_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(b'{"q": "a", "r": "b"}\n' * 2))))
    assert list(Corpus("-", field=["q", "r"])) == ["a\nb", "a\nb"]


def test_files_beside_a_corpus_may_have_other_fields_and_formats(tmp_path):
    (tmp_path / "d.txt").write_text("four")
    records = {
        "a.jsonl": {"id": 1, "text": "one"},
        "b.csv": {"id": 1, "text": "two"},
        "c.json": {"id": 1, "q": "three"},
    }
    files = [*(save(tmp_path / name, [record]) for name, record in records.items()), tmp_path / "d.txt"]
    assert list(Corpus.beside(files, field=["q", "r"], format="jsonl")) == ["one", "two", "three", "four"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ([PLAIN[0], {"content": "x"}], "message 2 has no role"),
        ([PLAIN[0], {"role": "user", "body": "x"}], "message 2 has no content"),
        ([PLAIN[0], "x"], "message 2 is not an object"),
        ([turn("user", 5)], "neither a string nor a list of parts"),
        ([turn("user", "\ud800")], "lone surrogate"),
        (None, "is null"),
    ],
)
def test_a_bad_chat_is_named_or_skipped(tmp_path, bad, cause):
    path = save(tmp_path / "a.jsonl", [{"messages": PLAIN[:1]}, {"messages": bad}])
    with pytest.raises(FileError, match=f"a.jsonl: line 2: .*{cause}"):
        list(Corpus(path))
    assert list(Corpus(path, errors="skip")) == ["Be brief."]


def test_rows_and_lists_of_messages_become_documents():
    documents = running_text(["plain", PLAIN, {"text": "row", "id": 1}, *(record for record, _ in LAYOUTS.values())])
    expected = ["plain", PLAIN, "row", *(messages for _, messages in LAYOUTS.values())]
    for _ in range(2):
        assert [getattr(document, "messages", document) for document in documents] == expected
    with pytest.raises(InvalidTypeError, match='text 1: the record has no field "text"'):
        list(running_text(["a", {"id": 1, "body": "b"}]))
