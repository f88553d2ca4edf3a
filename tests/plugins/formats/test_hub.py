"""Hub ids, through the hub's own client, against a server on this machine that answers as the hub does."""

import hashlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants

import lexigraft
from commands import succeed
from lexigraft import FileError, Tokenizer
from lexigraft_formats import model_folder
from lexigraft_transformers import graft

COMMITS = {"main": "a" * 40, "v1": "b" * 40}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        status, headers, body = self.answer(path.removeprefix("/api/models").split("/")[1:])
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def answer(self, parts):
        self.server.requests.append(self.path)
        _, model, action, revision, *name = [*parts, "revision", "main"] if len(parts) == 2 else parts
        commit = COMMITS.get(revision, revision)
        if model == "expired":
            return 401, {"X-Error-Message": "Invalid credentials in Authorization header"}, b""
        if model == "forbidden":
            return 403, {}, b""
        if model not in ("open", "gated"):
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        if commit not in self.server.files:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        files = self.server.files[commit]
        tags = {path: hashlib.sha1(data).hexdigest() for path, data in files.items()}
        if action == "revision":
            siblings = [{"rfilename": path} for path in files]
            return (
                200,
                {},
                json.dumps({"id": f"me/{model}", "sha": self.server.named or commit, "siblings": siblings}).encode(),
            )
        if action == "tree":
            tree = [{"type": "file", "path": path, "size": len(files[path]), "oid": tags[path]} for path in files]
            return 200, {}, json.dumps(tree).encode()
        if model == "gated":
            return 401, {"X-Error-Code": "GatedRepo"}, b""
        if "/".join(name) not in files:
            return 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}, b""
        return 200, {"X-Repo-Commit": commit, "ETag": tags["/".join(name)]}, files["/".join(name)]

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch, small_gpt2):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    main = {"tokenizer.json": small_gpt2.to_str().encode(), "chat_template.jinja": b"hi", "model.safetensors": b"big"}
    server.files = {COMMITS["main"]: main, COMMITS["v1"]: {"vocab.txt": b"[UNK]\nsun\n", "inner/vocab.txt": b"[UNK]\n"}}
    server.requests, server.named = [], None
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.chdir(tmp_path)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    yield server
    server.shutdown()
    thread.join()
    server.server_close()


def test_only_the_tokenizers_files_are_fetched_and_quietly(hub, small_gpt2, capfd):
    assert lexigraft.load("me/open") == small_gpt2.replace(settings={"chat_template": "hi"})
    assert not any("safetensors" in request for request in hub.requests)
    assert capfd.readouterr() == ("", "")


def test_a_mirror_that_names_a_newer_commit_than_it_holds_gives_the_one_that_it_holds(hub, small_gpt2, capfd):
    hub.named = "c" * 40
    hub.files[COMMITS["main"]]["config.json"] = b"{}"
    assert lexigraft.load("me/open").get_vocab() == small_gpt2.get_vocab()
    assert capfd.readouterr() == ("", "")
    assert (model_folder("me/open").path / "model.safetensors").read_bytes() == b"big"


def test_a_revision_and_a_subfolder_choose_the_files(hub):
    assert Tokenizer.from_pretrained("me/open", revision="v1").get_vocab() == {"[UNK]": 0, "sun": 1}
    assert Tokenizer.from_pretrained("me/open", revision="v1", subfolder="inner").get_vocab() == {"[UNK]": 0}


@pytest.mark.parametrize("revision", ["main", "v1"])
def test_offline_the_cache_serves_what_was_fetched_before(hub, monkeypatch, revision):
    with pytest.raises(FileNotFoundError, match=r"not in the hub's cache.*offline"):
        Tokenizer.from_pretrained("me/open", revision=revision, local_files_only=True)
    online = Tokenizer.from_pretrained("me/open", revision=revision)
    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert Tokenizer.from_pretrained("me/open", revision=revision) == online
    assert not hub.requests


@pytest.mark.parametrize("find", [Tokenizer.from_pretrained, model_folder])
@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("me/absent", {}, "no such file or folder, and the hub has no such model.*hf auth login"),
        ("me/gated", {}, "it is gated.*hf auth login"),
        ("me/expired", {}, "hf auth login"),
        ("me/forbidden", {}, "hf auth login"),
        ("me/open", {"revision": "v9"}, 'no revision "v9"'),
        ("me/open", {"subfolder": "nowhere"}, 'it has no (tokenizer.json|subfolder "nowhere")'),
    ],
)
def test_the_hubs_refusals_are_explained(hub, find, name, options, message):
    with pytest.raises(FileError, match=f"{name}.*{message}"):
        find(name, **options)


def test_an_empty_subfolder_is_the_top_as_in_transformers(hub, tmp_path):
    assert Tokenizer.from_pretrained("me/open", subfolder="") == lexigraft.load("me/open", subfolder="")
    assert model_folder(tmp_path, subfolder="").path == tmp_path


def test_only_the_subfolder_of_a_model_is_fetched_and_only_in_safetensors(hub):
    names = ("config.json", "model.safetensors", "adapter_model.safetensors", "pytorch_model.bin", "onnx/model.onnx")
    hub.files[COMMITS["v1"]] = {prefix + name: name.encode() for name in names for prefix in ("", "a/b[1]/")}
    found = model_folder("me/open", revision="v1", subfolder="a/b[1]/")
    assert {path.name for path in found.path.iterdir()} == set(names[:3])
    assert [path.name for path in found.path.parents[1].iterdir()] == ["a"]
    assert (str(found), found.not_fetched) == ("me/open", ("onnx", "pytorch_model.bin"))
    assert model_folder(found) is found


PIPELINE = """
tokenizer = {load = "me/open", options = {revision = "v1", subfolder = "inner"}}
steps = [{type = "add", tokens = ["<new>"]}, {type = "graft", output = "out"}]
"""


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_graft_takes_a_revision_and_a_subfolder(hub, small_gpt2, tmp_path, in_pipeline):
    rows = small_gpt2.id_limit
    header = json.dumps({"wte.weight": {"dtype": "F32", "shape": [rows, 2], "data_offsets": [0, 8 * rows]}}).encode()
    hub.files[COMMITS["v1"]] = {
        "inner/config.json": json.dumps({"vocab_size": rows, "summary": "second"}).encode(),
        "inner/tokenizer.json": small_gpt2.to_str().encode(),
        "inner/model.safetensors": len(header).to_bytes(8, "little") + header + bytes(8 * rows),
    }
    if in_pipeline:
        (tmp_path / "run.toml").write_text(PIPELINE)
        succeed("run", "run.toml")
    else:
        graft("me/open", small_gpt2.with_tokens(["<new>"]), "out", revision="v1", subfolder="inner")
    config = json.loads((tmp_path / "out" / "config.json").read_text())
    assert (config["vocab_size"], config["summary"]) == (rows + 1, "second")


@pytest.mark.parametrize("name", ["./runs/tokeniser", "runs/tokeniser/", "runs/tokenizer.json"])
def test_a_mistyped_path_is_not_sent_to_the_hub(hub, tmp_path, name):
    (tmp_path / "runs" / "tokenizer").mkdir(parents=True)
    with pytest.raises(FileNotFoundError, match=r'no such file or folder \(did you mean ".*runs/tokenizer"\?\)$'):
        Tokenizer.from_pretrained(name)
    assert not hub.requests


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(FileError, match="pip install huggingface-hub"):
        Tokenizer.from_pretrained("me/open")
