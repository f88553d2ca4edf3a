"""Corpus files as people save them give the clean file's documents, or an error that names the cause."""

import bz2
import csv
import gzip
import hashlib
import io
import json
import lzma
import os
import pickle
import subprocess
import sys
import tarfile
import threading
import zipfile
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import lexigraft
from effort import rounds
from lexigraft import Corpus, FileError, InvalidValueError, LexigraftWarning, Registry
from lexigraft.base import limits
from lexigraft.plugin import Reader, hookimpl
from lexigraft_readers import parts as file_parts
from lexigraft_readers import source
from lexigraft_scale import parts
from small import trained
from support import awkward_text

LINES = ["Hello world", 'Smørbrød, "quoted"; 中文', "  form\x0cfeed and\u2028separator ", "😀"]
DOCUMENTS = [*LINES, "two\nlines"]
COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstandard.compress}


def table(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **dialect).writerows(rows)
    return out.getvalue()


RECORDS = [{"id": number, "text": text} for number, text in enumerate(DOCUMENTS)]
ROWS = [("id", "text"), *enumerate(DOCUMENTS)]
CLEAN = {
    "a.txt": ("\n".join(LINES) + "\n", LINES),
    "a.jsonl": ("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS), DOCUMENTS),
    "a.json": (json.dumps(RECORDS, ensure_ascii=False, indent=1), DOCUMENTS),
    "a.csv": (table(ROWS), DOCUMENTS),
    "a.tsv": (table(ROWS, delimiter="\t"), DOCUMENTS),
}
SAVED = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "blank rows": lambda text: f"\n \n{text}\n\t\n\n".encode(),
    **{name: lambda text, pack=pack: pack(text.encode()) for name, pack in COMPRESSORS.items()},
}


@pytest.fixture
def read(tmp_path):
    def read(name, data, **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return list(Corpus(tmp_path / name, **options))

    return read


def parquet(columns, **options):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out, **options)
    return out.getvalue()


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("name", CLEAN)
def test_each_way_of_saving_gives_the_same_documents(read, name, way):
    text, documents = CLEAN[name]
    assert read(name, SAVED[way](text)) == documents


@pytest.mark.parametrize("size", [5, 7, 64])
@pytest.mark.parametrize("way", ["bom", "utf-16", "crlf", "cr"])
@pytest.mark.parametrize("name", CLEAN)
def test_documents_do_not_depend_on_where_reads_end(read, monkeypatch, name, way, size):
    monkeypatch.setattr(source, "_CHUNK", size)
    text, documents = CLEAN[name]
    assert read(name, SAVED[way](text)) == documents


@pytest.mark.parametrize("name", CLEAN)
def test_an_empty_file_has_no_documents(read, name):
    assert read(name, "") == read(name, "\ufeff\n") == []


def test_kept_newlines_join_to_the_file(read):
    assert read("a.txt", "a\r\n\r\nb\rc\x0cd\ne", keep_newlines=True) == ["a\r\n", "\r\n", "b\r", "c\x0cd\n", "e"]
    assert read("a.txt", "a\r\n\r\nb\r", unit="file", keep_newlines=True) == ["a\r\n\r\nb\r"]
    assert read("a.txt", "a\r\n\r\nb\r", unit="file") == ["a\n\nb\n"]
    assert read("a.csv", 'text\r\n"a\r\nb"\r\n', keep_newlines=True) == ["a\r\nb"]


@pytest.mark.parametrize(
    ("name", "data", "line", "replaced"),
    [
        ("a.txt", b"ok\r\n\r\nb\xe9d\r\nfine\r\n", 3, "b\ufffdd"),
        ("a.jsonl", b'{"text": "ok"}\n{"text": "b\xe9d"}\n{"text": "fine"}', 2, "b\ufffdd"),
        ("a.jsonl", rb'{"text": "ok"}' + b"\n" + rb'{"text": "b\ud800d"}' + b'\n"fine"', 2, "b\ufffdd"),
        ("a.json", b'[\n"ok",\n"b\xe9d",\n"fine"]', 3, "b\ufffdd"),
        ("a.csv", b'id,text\n1,ok\n2,"b\n\xe9d"\n3,fine\n', 4, "b\n\ufffdd"),
        ("a.txt", "ok\nb\ud800d\nfine".encode("utf-16", "surrogatepass"), 2, "b\ufffdd"),
    ],
)
def test_bad_characters_are_named_replaced_or_skipped(read, name, data, line, replaced):
    with pytest.raises(FileError, match=rf"{name}: line {line}: .*(not valid UTF|lone surrogate).*skip"):
        read(name, data)
    assert read(name, data, errors="replace") == ["ok", replaced, "fine"]
    assert read(name, data, errors="skip") == ["ok", "fine"]


def test_a_named_encoding_wins(read):
    assert read("a.txt", "café €\n".encode("cp1252"), encoding="cp1252") == ["café €"]
    assert read("a.txt", "ÿþab\n".encode("cp1252"), encoding="cp1252") == ["ÿþab"]
    assert read("a.txt", "café €\n".encode("utf-8-sig"), encoding="utf-8") == ["café €"]
    assert read("a.txt", "café €\n".encode("utf-16"), encoding="utf-16-le") == ["café €"]
    with pytest.raises(FileError, match="set encoding"):  # the name does not say which byte comes first
        read("a.txt", "café €\n".encode("utf-16-be"), encoding="utf-16")
    assert read("a.txt", "日本語\n".encode("shift_jis"), encoding="Shift-JIS") == ["日本語"]


def test_utf8_with_nul_characters_is_read_as_it_is(read):
    assert read("a.txt", "alpha\0gamma\0") == ["alpha\0gamma\0"]
    assert read("a.txt", "a\0b\0", encoding="utf-8") == ["a\0b\0"]


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("text", ["hé\n", "привет\nмир\n", "नमस्ते दुनिया"])
def test_utf16_with_no_mark_is_read_only_when_it_is_named(read, text, codec):
    with pytest.raises(FileError, match=r'a\.txt: .*set encoding to "utf-16-le"'):
        read("a.txt", text.encode(codec), errors="replace")
    assert read("a.txt", text.encode(codec), encoding=codec) == text.splitlines()


def test_an_encoding_is_never_guessed(read, tmp_path, monkeypatch):
    with pytest.raises(FileError, match="set encoding"):
        read("a.txt", "I\0like cats \0and dogs\0")
    assert read("a.txt", "I\0like cats \0and dogs\0", encoding="utf-8") == ["I\0like cats \0and dogs\0"]
    monkeypatch.setattr(file_parts, "RANGE_BYTES", 100)
    (tmp_path / "large.txt").write_bytes("some words\n".encode("utf-16-le") * 100)
    with pytest.raises(FileError, match="set encoding"):  # before any range is read as UTF-8
        next(parts.cut_into_parts(Corpus(tmp_path / "large.txt")))


def test_bad_bytes_of_a_named_encoding_are_named_or_skipped(read):
    data = "日本\n".encode("shift_jis") * 2 + b"b\xff\nok\n"
    with pytest.raises(FileError, match="line 3: byte 0xFF is not valid SHIFT_JIS"):
        read("a.txt", data, encoding="shift_jis")
    assert read("a.txt", data, encoding="shift_jis", errors="skip") == ["日本", "日本", "ok"]


@pytest.mark.parametrize("padding", [4, 200_000])
def test_xz_streams_may_have_padding(read, padding):
    first, *others = (lzma.compress(line) for line in (b"a\n", b"b\n" * 100_000, b"c\n"))
    zeros = bytes(padding)
    assert read("a.txt.xz", first + zeros + b"".join(others) + zeros) == ["a", *["b"] * 100_000, "c"]


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_whatever_follows_a_stream_must_be_a_whole_stream(read, suffix):
    good = COMPRESSORS[suffix](b"one line\n")
    for rest in (b"\xff" + good[1:], good[:12] + b"\xff" * 8 + good[20:-1], good[:3], b"plain text, appended\n"):
        with pytest.raises(FileError, match=r"the compressed data is (damaged|cut short)"):
            read(f"a.txt.{suffix}", good + rest)
    with pytest.raises(FileError, match="compressed twice"):
        read(f"a.txt.{suffix}.gz", gzip.compress(good), errors="replace")


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_archives_may_be_joined_but_not_cut_short_or_damaged(read, suffix):
    pack = COMPRESSORS[suffix]
    assert read(f"a.JSONL.{suffix}", pack(b'{"text": "a"}\n') + pack(b'{"text": "b"}\n')) == ["a", "b"]
    whole = pack(b"".join(b"line %d\n" % number for number in range(5000)))
    for end in (len(whole) // 2, len(whole) - 1):
        with pytest.raises(FileError, match=rf"a.txt.{suffix}: the compressed data is cut short"):
            read(f"a.txt.{suffix}", whole[:end])
    with pytest.raises(FileError, match="damaged"):
        read(f"a.txt.{suffix}", whole[:10] + b"\xff" * 20 + whole[30:])


def test_containers_are_not_read_as_text(read):
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("a.txt", "a")
    with tarfile.open(fileobj=tarred, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    for data, cause in [(zipped.getvalue(), "zip"), (tarred.getvalue(), "tar"), (parquet({"text": ["a"]}), "Parquet")]:
        with pytest.raises(FileError, match=f"this is .*{cause}"):
            read("data", data, errors="replace")


@pytest.mark.parametrize(
    "text",
    [
        '{"Text": "a"}\n{"TEXT": "b"}\n',
        '{"sentence": "a"}\n{"sentence": "b"}\n',
        '"a"\n"b"',
        '{"text": "a", "score": NaN}\n\ufeff{"text": "b"}\n',
        '{\n "text": "a"\n}\n{\n "text": "b"\n}\n',
        '[{"text": "a"}, {"text": "b"}]',
    ],
)
def test_json_layouts(read, text):
    assert read("a.jsonl", text) == read("a.json", text) == ["a", "b"]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ('{"text": "cut', "not valid JSON: Unterminated string"),
        ('{"text": null}', '"text" is null'),
        ('{"text": ["b"]}', '"text" is a list'),
        ('{"id": 1}', 'no field "text"'),
        ("5", "the record is a number"),
        ('{"text": "b", "deep": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_json_record_is_named_or_skipped(read, record, cause):
    text = f'{{"text": "a"}}\n\n{record}\n{{"text": "c"}}\n'
    with pytest.raises(FileError, match=f"a.jsonl: line 3: .*{cause}"):
        read("a.jsonl", text)
    assert read("a.jsonl", text, errors="skip") == ["a", "c"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('["a",\n"b"', "line 2: the array is never closed"),
        ('["a"]\n["b"]', "line 2: there is more"),
        ('[\n"a', "line 2"),
    ],
)
def test_a_broken_json_array_is_named(read, text, cause):
    with pytest.raises(FileError, match=cause):
        read("a.json", text)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsonl", '{"id": 1, "content": "a"}\n'),
        ("a.csv", "id,content\n1,a\n"),
        ("a.parquet", parquet({"id": [1], "content": ["a"]})),
    ],
    ids=["jsonl", "csv", "parquet"],
)
def test_a_missing_field_lists_the_fields_even_when_skipping(read, name, data):
    with pytest.raises(FileError, match=r'"text".*content'):
        read(name, data, errors="skip")
    assert read(name, data, field="Content") == ["a"]


@pytest.mark.parametrize(
    "text",
    [
        "id;Text\n1;a, b\n;\n2;c\n",
        'Survey, March 2024\n\nExported,2024-03-01\nid, TEXT \n1, "a, b"\n2, c\n',
        "Export;;\n;;\nid;text;\n1;a, b;\n2;c;\n",
        "sep=:\nid:text\n1:a, b\n2:c\n",
        'id,text\n1,"a, b"\n\ufeffid,text\n2,c\n',
        "text\na, b\nc\n",
        'text\n"a, b"\n\n"c"\n',
    ],
)
def test_tables_as_spreadsheets_save_them(read, text):
    assert read("a.csv", text) == ["a, b", "c"]


def test_a_value_is_not_taken_for_the_header(read):
    with pytest.raises(FileError, match=r'no header with a column "text".*"id", "kind", "body"'):
        read("a.csv", "id,kind,body\nx,text,hello\ny,image,cat\n")


def test_a_column_that_holds_the_word_text_loses_no_row(read):
    words = "word\nfirst\nsecond\ntext\nthird\n"
    with pytest.raises(FileError, match=r'line 4: .*lines 1 to 3 \("word", "first", "second"\).*set field to "word"'):
        read("a.csv", words)
    assert read("a.csv", words, field="word") == ["first", "second", "text", "third"]


@pytest.mark.parametrize(
    ("text", "lines"),
    [("word\ntext\nlast\n", "line 1 "), ("a\n\nb\ntext\nlast\n", "lines 1 to 3"), ("1,a\n2,text\n3,last\n", "line 1 ")],
)
def test_lines_above_the_header_that_could_be_rows_are_named(read, text, lines):
    with pytest.warns(LexigraftWarning, match=f"is taken for the header, so {lines}"):
        assert read("a.csv", text) == ["last"]


@pytest.mark.parametrize("layout", ["1\t{}\n", "{}\tx\n"])
def test_stray_quotes_do_not_join_the_rows_of_a_tsv(read, layout):
    rows = ["plain", '"It opens', "between", 'it ends"', "last"]
    with pytest.warns(LexigraftWarning, match="lines 3 to 5: each line is a whole row"):
        assert read("a.tsv", "".join(map(layout.format, ["text", *rows]))) == rows


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tsv", 'text\n"a\nb\nc"\n'),
        ("a.tsv", 'id\ttext\n1\t"a\n2\n3\tc"\n'),
        ("a.csv", 'id,text\n1,"a\n2,b\n3,c"\n'),
    ],
)
def test_quotes_that_may_have_joined_rows_are_named(read, name, text):
    with pytest.warns(LexigraftWarning, match="lines 2 to 4: quotes join these lines"):
        assert len(read(name, text)) == 1


def test_quotes_in_unquoted_tsv_are_text(read):
    rows = ['"Hello," she said', '"never closed', "plain", 'a 5" nail']
    assert read("a.tsv", "id\ttext\n" + "".join(f"1\t{row}\n" for row in rows)) == rows
    assert read("a.tsv", "\n".join(["text", *rows])) == rows


@pytest.mark.parametrize(
    ("row", "cause"),
    [("2,b, more", "3 cells and the header 2"), ("2", "ends before"), ('2,"b', "never closed"), ('2,"b"x', "doubled")],
)
def test_a_bad_row_is_named_or_skipped(read, row, cause):
    text = f'id,text\n1,"a\nb"\n{row}\n3,c\n'
    with pytest.raises(FileError, match=f"a.csv: line 4: .*{cause}"):
        read("a.csv", text)
    assert read("a.csv", text, errors="skip") == ["a\nb", "c"]


def test_huge_fields(read):
    text = "é word\n" * 200_000
    assert read("a.csv", table([("id", "text"), (1, text)])) == [text]
    assert read("a.json", json.dumps([{"text": text}] * 2)) == [text, text]


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_CHARS", 1000)
    with pytest.raises(FileError, match=r"line 2: .*limit of 1000"):
        read("a.txt", "a\n" + "b" * 2000)


@pytest.mark.parametrize(
    "kind",
    [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary(pa.int32(), pa.string())],
    ids=str,
)
def test_parquet_column_types(read, kind):
    assert (
        read("a.parquet", parquet({"id": range(5), "Text": pa.array(DOCUMENTS, kind)}, row_group_size=2)) == DOCUMENTS
    )


def test_bad_parquet_is_named(read):
    data = parquet({"text": [b"a", b"b", None, b"\xff"]}, row_group_size=2)
    with pytest.raises(FileError, match=r"a.parquet: row 3: .*null"):
        read("a.parquet", data)
    assert read("a.parquet", data, errors="skip") == ["a", "b"]
    with pytest.raises(FileError, match="cut short"):
        read("a.parquet", data[:-20])
    with pytest.raises(FileError, match="holds int64, not text"):
        read("a.parquet", parquet({"text": [1]}))


@settings(max_examples=rounds(40))
@given(st.lists(awkward_text.filter(str.strip), min_size=1, max_size=20), st.integers(1, 60))
def test_ranges_of_a_file_add_up_to_it(tmp_path_factory, documents, size):
    folder = tmp_path_factory.mktemp("ranges")
    (folder / "a.jsonl").write_bytes("\r\n".join(json.dumps({"Text": text}) for text in documents).encode("utf-8-sig"))
    (folder / "b.parquet").write_bytes(parquet({"text": documents}, row_group_size=2))
    (folder / "c.txt").write_bytes("\n".join(map(repr, documents)).encode())
    with mock.patch.object(file_parts, "RANGE_BYTES", size), mock.patch.object(file_parts, "GROUP_BYTES", 0):
        cut = list(parts.cut_into_parts(Corpus(folder)))
    texts = [text for part in cut for _, batch in part.batches(100) for text in batch]
    assert texts == [*documents, *documents, *map(repr, documents)]


def test_an_error_in_a_range_gives_the_line_of_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(file_parts, "RANGE_BYTES", 100)
    (tmp_path / "a.txt").write_bytes(b"line\r\n" * 99 + b"\xff\r\n")
    *others, last = parts.cut_into_parts(Corpus(tmp_path))
    assert len(others) == 5
    with pytest.raises(FileError, match="line 100: byte 0xFF"):
        list(last.batches(100))


def test_folders_and_globs_are_sorted_and_leave_out_hidden_files(tmp_path, monkeypatch):
    for name in ["b.txt", "a/z.txt", "a/[y].md", ".git/config", "a/.DS_Store"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    monkeypatch.chdir(tmp_path)
    corpus = Corpus(".")
    assert list(Corpus(["*.txt", "a/z*", "a/[y].md"])) == ["b.txt", "a/z.txt", "a/[y].md"]
    monkeypatch.chdir("a")
    assert list(corpus) == list(pickle.loads(pickle.dumps(corpus))) == ["a/[y].md", "a/z.txt", "b.txt"]


def test_a_parquet_folder_is_read_as_arrow_reads_it(tmp_path):
    pq.write_to_dataset(pa.table({"text": DOCUMENTS, "year": [1, 1, 2, 2, 3]}), tmp_path, partition_cols=["year"])
    (tmp_path / "_staging").mkdir()
    for name in ["_SUCCESS", "_committed_17", "year=1/_common_metadata", ".part.crc", "_staging/a.parquet"]:
        (tmp_path / name).write_bytes(parquet({"text": ["left over"]}) if "stag" in name else b"{}")
    assert list(Corpus(tmp_path)) == pq.read_table(tmp_path)["text"].to_pylist() == DOCUMENTS
    assert list(Corpus(tmp_path, format="parquet")) == list(Corpus(tmp_path / "y*" / "*", field="text")) == DOCUMENTS


def test_a_folder_keeps_its_text_and_loses_the_bookkeeping_of_data_tools(tmp_path):
    (tmp_path / "_temporary").mkdir()
    for name in ["_SUCCESS", "_temporary/part-0.txt", "_index.md", "__init__.py", "manifest.json"]:
        (tmp_path / name).write_text(f'"{name}"')
    assert list(Corpus(tmp_path)) == list(Corpus(tmp_path / "**")) == ['"__init__.py"', '"_index.md"', "manifest.json"]
    assert list(Corpus(tmp_path / "_temporary" / "*")) == ['"_temporary/part-0.txt"']


@pytest.mark.parametrize("inner", ["", "out"])
def test_our_own_shards_and_checkpoints_are_not_corpus(tmp_path, inner):
    (tmp_path / "a.txt").write_text("the sea\n")
    lexigraft.encode_to_shards(trained("gpt2"), Corpus(tmp_path), tmp_path / inner)
    lexigraft.count_words(trained("gpt2"), Corpus(tmp_path), checkpoint=tmp_path / inner)
    assert Corpus(tmp_path).files == Corpus(tmp_path / "**" / "*").files == [str(tmp_path / "a.txt")]


@pytest.mark.posix
def test_a_part_has_the_version_that_the_first_release_gave_it(tmp_path):
    (path := tmp_path / "a.csv").write_text("text\na\n")
    (part,) = parts.cut_into_parts(Corpus(path))
    status = path.stat()
    options = (str(path), "", None, "line", "strict", False, None, None, 0, None)
    stamp = f"Stamp(size=7, modified={status.st_mtime_ns}, changed={status.st_ctime_ns})"
    described = f"[('lexigraft.corpora.tables', 'CsvReader', {options!a}, {stamp})]"
    assert part.version() == hashlib.sha256(described.encode()).hexdigest()


def test_a_module_is_found_without_being_imported(tmp_path, monkeypatch):
    (tmp_path / "shy" / "inner").mkdir(parents=True)
    for name in ["__init__.py", "inner/__init__.py", "inner/leaf.py", "inner/data.bin"]:
        (tmp_path / "shy" / name).write_text(f"raise SystemExit({name!r})")
    monkeypatch.syspath_prepend(tmp_path)
    assert list(Corpus("python:shy.inner.leaf")) == ["raise SystemExit('inner/leaf.py')"]
    assert len(Corpus("python:shy").files) == 3
    assert Corpus("python:os").files == [os.__file__]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("corpos.txt", 'did you mean "corpus.txt"'),
        ("*.csv", "no files"),
        ("empty", "no files"),
        ("python:no.such", "no module"),
    ],
)
def test_a_missing_input_is_refused_at_once(tmp_path, monkeypatch, path, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus.txt").touch()
    (tmp_path / "empty").mkdir()
    with pytest.raises(FileNotFoundError, match=cause):
        Corpus(path)


@pytest.mark.parametrize(
    "options",
    [
        {"unit": "word"},
        {"errors": "ignore"},
        {"format": "jsnl"},
        {"encoding": "hex"},
        {"delimiter": "::"},
        {"field": 3},
    ],
    ids=str,
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(InvalidValueError, match=str(*options.values())):
        Corpus("-", **options)


def test_standard_input_may_be_compressed_and_is_read_once(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN["a.jsonl"][0].encode()))))
    corpus = Corpus("-", format="jsonl")
    assert list(corpus) == DOCUMENTS
    with pytest.raises(FileError, match="standard input: it can be read only once"):
        list(corpus)


def test_json_lines_under_no_known_name_are_read_as_such(read):
    assert read("part-0", '{"text": "a"}\n') == ["a"]
    assert read("part-0", '[\n {"body": "a", "id": 1}]', field="body") == ["a"]
    assert read("part-0", '{"text": "a"}\n', format="text") == ['{"text": "a"}']
    with pytest.raises(FileError, match=r'(?s)no field "text".*set format to "text"'):
        read("part-0", '{"a": 1, "b": 2}\n')
    with pytest.raises(FileError, match="set format"):
        read("part-0", "id,text\n", field="text")


def test_a_line_from_a_pipe_arrives_before_the_pipe_ends():
    program = "import lexigraft; print(next(iter(lexigraft.Corpus('-'))))"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(b"first\n")
        child.stdin.flush()
        assert child.wait(60) == 0
        assert child.stdout.read().splitlines() == [b"first"]


@pytest.mark.posix
def test_a_named_pipe_is_opened_only_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "a.jsonl")
    corpus = Corpus(pipe)
    threading.Thread(target=pipe.write_text, args=(CLEAN["a.jsonl"][0],), daemon=True).start()
    assert [text for part in parts.cut_into_parts(corpus) for text in part.texts] == DOCUMENTS


def test_a_plugin_adds_a_reader(read):
    class Fortunes:
        suffixes = (".fortunes", ".md")

        def read(self, source):
            return source.decode(b"".join(source.chunks())).split("\n%\n")

    class Plugin:
        @hookimpl
        def lexigraft_readers(self):
            return {"fortunes": Fortunes}

    assert isinstance(Fortunes(), Reader)
    data = gzip.compress(b"a\nb\n%\nc\xff\n%\nd")
    assert read("a.fortunes.gz", data, registry=Registry([Plugin()]), errors="skip") == ["a\nb", "d"]
    assert read("a.md", "a\nb", registry=Registry([Plugin()])) == ["a\nb"]


def test_a_delta_table_is_refused_since_it_may_hold_deleted_rows(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(FileError, match="this is a Delta table"):
        Corpus(tmp_path)
