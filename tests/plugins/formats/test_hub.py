"""Hub ids, through the hub's own client, against a server on this machine that answers as the hub does."""

import hashlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from huggingface_hub import constants

import lexigraft
from lexigraft import FileError, Tokenizer
from lexigraft_transformers.grafting.folders import model_folder

COMMITS = {"main": "a" * 40, "v1": "b" * 40}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        status, headers, body = self.answer(urlsplit(self.path).path.removeprefix("/api/models").split("/")[1:])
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
            return 403, {"X-Error-Code": "GatedRepo"}, b""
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
    assert (model_folder("me/open")[0] / "model.safetensors").read_bytes() == b"big"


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


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("me/absent", {}, "no such file or folder, and the hub has no such model"),
        ("me/gated", {}, "it is gated"),
        ("me/open", {"revision": "v9"}, 'no revision "v9"'),
        ("me/open", {"subfolder": "nowhere"}, "it has no tokenizer.json"),
    ],
)
def test_the_hubs_refusals_are_explained(hub, name, options, message):
    with pytest.raises(FileError, match=f"{name}.*{message}"):
        Tokenizer.from_pretrained(name, **options)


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
