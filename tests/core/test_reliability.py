"""Threads, forks, interrupts, limits, and other people's exceptions."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import lexigraft
from small import TEXTS, trained
from support import run_python


@pytest.mark.kernel
@pytest.mark.parametrize("style", ["gpt2", "bert", "sentencepiece"])
def test_eight_threads_get_the_single_threaded_results(style):
    def work(tok, number):
        texts = [f"{text} {number * n} s{'e' * n}a" for n, text in enumerate(TEXTS * 20)] * 4
        batch = tok.encode_batch(texts)
        rows = [tok.encode(text).ids for text in texts[:200]]
        return batch.flat_ids.tolist(), batch.flat_offsets.tolist(), rows, tok.decode_batch(rows)

    expected = [work(trained(style), number) for number in range(8)]
    shared = trained(style).replace()  # so that they also race to compile it
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, [shared] * 8, range(8))) == expected


@pytest.mark.posix
def test_a_fork_during_threaded_use_does_not_hang():
    done = run_python(
        """
        import faulthandler, os, signal, threading, warnings
        from small import TEXTS, trained
        warnings.simplefilter("ignore")
        tok, texts, stop = trained("gpt2"), TEXTS * 500, threading.Event()
        expected = tok.encode_batch(texts).flat_ids.tolist()
        def busy():
            while not stop.is_set():
                fresh = tok.replace()
                fresh.decode(fresh.encode_batch(texts)[0].ids)
                tok.encode_batch(texts)
        threads = [threading.Thread(target=busy) for _ in range(3)]
        for thread in threads:
            thread.start()
        statuses = []
        for _ in range(25):
            if (child := os.fork()) == 0:
                faulthandler.register(signal.SIGALRM, chain=True)  # a child that hangs says where
                signal.alarm(20)
                same = all(t.encode_batch(texts).flat_ids.tolist() == expected for t in (tok, tok.replace()))
                os._exit(0 if same and tok.replace().decode(expected[:1]) else 1)
            statuses.append(os.waitpid(child, 0)[1])
            if statuses[-1]:
                break
        stop.set()
        print(set(statuses))
        """
    )
    assert done.stdout.strip() == "{0}", done.stderr


FORK_INSIDE_AN_IMPORT = """
    import faulthandler, os, signal, sys, threading, time, warnings
    warnings.simplefilter("ignore")
    begun, forking, forked = threading.Event(), threading.Event(), threading.Event()
    def start():
        thread.start()
        assert begun.wait(60)
    if {late}:
        os.register_at_fork(before=start)  # this runs after the hooks that are registered later
    import lexigraft
    os.register_at_fork(before=forking.set)
    lexigraft.base.forks.PATIENCE = {patience}

    def stop_in_the_module(frame, event, argument):
        if frame.f_globals.get("__name__") == "lexigraft_wordpiece.model" and not begun.is_set():
            begun.set()
            {pause}
    def use():
        return lexigraft.Tokenizer.from_str({document!r}).encode("sea").ids
    thread = threading.Thread(target=lambda: (sys.setprofile(stop_in_the_module), use()))
    if not {late}:
        start()
    if (child := os.fork()) == 0:
        faulthandler.register(signal.SIGALRM, chain=True)
        signal.alarm(20)
        print(hasattr(sys.modules.get("lexigraft_wordpiece.model"), "WordPiece"), use(), flush=True)
        os._exit(0)
    forked.set()
    os.waitpid(child, 0)
"""


@pytest.mark.posix
@pytest.mark.parametrize(
    ("late", "patience", "pause", "finished"),
    [
        pytest.param(False, 60, "forking.wait(), time.sleep(0.05)", True, id="the fork waits"),
        pytest.param(False, 0.01, "forked.wait()", False, id="the import waits for the fork"),
        pytest.param(True, 60, "forked.wait()", False, id="the import begins at the last moment"),
    ],
)
def test_a_child_works_when_another_thread_was_in_a_first_use(late, patience, pause, finished):
    document = '{"model": {"type": "WordPiece", "unk_token": "?", "vocab": {"?": 0, "sea": 1}}}'
    done = run_python(FORK_INSIDE_AN_IMPORT.format(late=late, patience=patience, pause=pause, document=document))
    assert done.stdout == f"{finished} [1]\n", done.stderr


@pytest.mark.posix
def test_a_fork_leaves_the_programs_own_imports_alone(tmp_path):
    # The whole program runs inside an import, so a fork that waited for it would outlast the test's time limit.
    (tmp_path / "program.py").write_text(
        "import os, sys, threading, lexigraft\n"
        "lexigraft.base.forks.PATIENCE = 1000\n"
        "def fork():\n"
        "    if (child := os.fork()) == 0:\n"
        "        os._exit(7 if 'program' in sys.modules else 1)\n"
        "    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))\n"
        "thread = threading.Thread(target=fork)\n"
        "thread.start(), thread.join()\n"
    )
    done = run_python(f"import sys; sys.path.append({str(tmp_path)!r}); import program")
    assert done.stdout == "7\n", done.stderr


def test_no_class_that_loads_or_runs_a_tokenizer_has_the_lock_of_cached_property():
    # Python 3.11 holds that lock while it computes. attrs replaces the property in a slotted class.
    done = run_python(
        """
        import functools, gc, importlib, pkgutil
        for name in ["", "_bpe", "_formats", "_text", "_unigram", "_wordpiece"]:
            package = importlib.import_module("lexigraft" + name)
            for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
                if not module.name.endswith(("__main__", "run_converter")):
                    importlib.import_module(module.name)
        gc.collect()
        ours = [c for c in gc.get_objects() if isinstance(c, type) and str(c.__module__).startswith("lexigraft")]
        print([c for c in ours if any(isinstance(v, functools.cached_property) for v in vars(c).values())])
        """
    )
    assert done.stdout == "[]\n", done.stderr


@pytest.mark.parametrize(
    "work",
    [
        "tok.encode_batch([text] * 100_000)",
        "tok.encode_batch([text[:90_000]] * 3_000_000)",
        "lexigraft.retrain(tok, [text] * 100_000, vocab_size=1000)",
    ],
)
def test_ctrl_c_stops_native_work(work):
    # Left alone, each of these runs for many minutes, and the test's time limit ends it.
    done = run_python(
        f"""
        import signal, threading, lexigraft
        from small import trained
        tok = trained("bert")
        text = "\\0" * 3_000_000 + " sea"
        tok.encode("sea")
        threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
        try:
            {work}
        except KeyboardInterrupt:
            print("stopped", tok.encode("sea").tokens[1])
        """,
        timeout=30,
    )
    assert done.stdout == "stopped sea\n", done.stderr


class Boom(Exception):
    pass


@pytest.mark.kernel
@pytest.mark.parametrize("stage", ["normalizer", "pre_tokenizer", "model"])
def test_an_exception_in_a_plugin_reaches_the_caller_intact(stage):
    error = Boom("mine")

    def fragile(result):
        def method(self, text):
            if "zzz" in text:
                raise error
            return result(text)

        return method

    members = {
        "normalizer": {"normalize": fragile(str)},
        "pre_tokenizer": {"split": fragile(lambda text: [(0, len(text))])},
        "model": {"tokenize": fragile(lambda word: []), "vocab": {"<|endoftext|>": 0}},
    }
    tok = trained("gpt2").replace(**{stage: type("Fragile", (), members[stage])()})
    for call in lambda: tok.encode("zzz"), lambda: tok.encode_batch([*TEXTS * 300, "zzz", *TEXTS * 300]):
        with pytest.raises(Boom) as caught:
            call()
        assert caught.value is error
    tok.encode_batch(TEXTS * 300)


def test_an_exception_in_the_users_iterator_reaches_the_caller_intact():
    def texts():
        yield from TEXTS
        raise error

    error = OSError("mine")
    for call in lexigraft.retrain, lambda tok, texts: lexigraft.extend(tok, texts, 5), lexigraft.Tokenizer.encode_batch:
        with pytest.raises(OSError, match="mine") as caught:
            call(trained("gpt2"), texts())
        assert caught.value is error


@pytest.mark.posix
@pytest.mark.parametrize("pure", ["0", "1"])
@pytest.mark.parametrize(
    "change",
    [
        "normalizer=normalizers.Replace('a', 'a' * 60_000)",
        "normalizer=normalizers.Sequence([normalizers.Replace('a', 'aaaa')] * 30)",
        "pre_tokenizer=pre_tokenizers.Sequence([pre_tokenizers.ByteLevel()] * 40)",
    ],
)
def test_runaway_expansion_is_refused_under_a_cap_on_memory(change, pure):
    done = run_python(
        f"""
        import os, resource
        os.environ["LEXIGRAFT_PURE"] = "{pure}"
        from lexigraft_text import normalizers, pre_tokenizers
        from small import trained
        tok = trained("gpt2").replace({change})
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        tok.encode("aé " * {100_000 if pure == "0" else 1000})
        """
    )
    assert "more than 64 times longer, which is the limit" in done.stderr


@pytest.mark.posix
def test_the_largest_id_needs_little_memory():
    done = run_python(
        """
        import resource, lexigraft
        from small import trained
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        tok = trained("gpt2").with_tokens([lexigraft.AddedToken("<x>", id=2**24 - 1)])
        print(tok.decode(lexigraft.Tokenizer.from_str(tok.to_str()).encode("<x>").ids))
        """
    )
    assert done.stdout == "<x>\n", done.stderr
