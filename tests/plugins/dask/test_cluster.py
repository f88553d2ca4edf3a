"""A real scheduler and real workers, all on 127.0.0.1, give the bytes that one machine does."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

import lexigraft
from lexigraft import Corpus, FileError, InvalidValueError, LexigraftWarning, PluginError, Registry, Tokenizer
from lexigraft.plugin import Executor, hookimpl
from lexigraft_bpe import BpeTrainer
from lexigraft_readers import parts as file_parts
from lexigraft_readers.plain_text import TextReader
from lexigraft_scale import parts
from long_jobs import write_files, zipf_lines

distributed = pytest.importorskip("distributed")
from lexigraft_dask import ClusterError, DaskExecutor, reduction  # noqa: E402

pytestmark = pytest.mark.slow

LINES = zipf_lines(2000)
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, **environment):
        self.folder, self.processes = folder, []
        self.environment = os.environ | environment

    def start(self, *arguments, **environment):
        command = [sys.executable, "-m", "dask", *arguments, *LOCAL]
        with open(self.folder / f"{len(self.processes)}.log", "wb") as log:
            process = subprocess.Popen(command, cwd=self.folder, env=self.environment | environment, stderr=log)
        self.processes.append(process)

    def start_scheduler(self):
        file = self.folder / "scheduler.json"
        self.start("scheduler", "--port", "0", "--scheduler-file", str(file))
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start_workers(self, *names, **environment):
        for name in names:
            self.start("worker", self.address, "--name", name, "--nthreads", "1", "--no-nanny", **environment)
        with self.client() as client:
            wait_until(lambda: {w["name"] for w in client.scheduler_info(-1)["workers"].values()} >= set(names))

    def client(self):
        return distributed.Client(self.address, set_as_default=False)


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@contextmanager
def running(folder, **environment):
    cluster = Cluster(folder, **environment)
    try:
        cluster.start_scheduler()
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.start_workers("ann", "bob")
        yield cluster


@pytest.fixture
def executor(cluster):
    return DaskExecutor(scheduler=cluster.address)


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(file_parts, "RANGE_BYTES", 8000)
    monkeypatch.setattr(file_parts, "GROUP_BYTES", 0)
    monkeypatch.setattr(parts, "STREAM_CHARS", 20_000)
    return write_files(tmp_path / "corpus", LINES, 6)


def trained(texts, **options):
    return lexigraft.train(Tokenizer.preset("gpt2"), texts, BpeTrainer(vocab_size=400), **options)


@pytest.fixture(scope="module")
def tok():
    return trained(LINES)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def with_hook(folder, on_read):
    """A corpus whose reader first calls `on_read(source)` in the process that reads."""

    class Hooked(TextReader):
        def read(self, source):
            on_read(source)
            return super().read(source)

    class Plugin:
        @hookimpl
        def lexigraft_readers(self):
            return {"hooked": Hooked}

    return Corpus(folder, format="hooked", registry=Registry([Plugin()]))


def test_the_plugin_is_offered_without_importing_distributed():
    program = "import sys, lexigraft; lexigraft.default_registry().get('executor', 'dask'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "lexigraft_dask.executor" in modules
    assert not {"dask", "distributed"} & set(modules)
    assert isinstance(DaskExecutor("127.0.0.1:8786"), Executor)


@pytest.mark.parametrize(
    "options", [{"scheduler": None}, {"scheduler": ""}, {"scheduler": "127.0.0.1:1", "timeout": 0}], ids=str
)
def test_bad_options_are_refused(options):
    with pytest.raises(InvalidValueError):
        DaskExecutor(**options)


def test_training_extension_and_pruning_give_the_same_bytes(tok, executor, corpus):
    assert trained(Corpus(corpus), executor=executor).to_str() == tok.to_str()
    for change, options in [(lexigraft.extend, {"new_tokens": 20}), (lexigraft.prune, {"remove": 20})]:
        assert (
            change(tok, Corpus(corpus), executor=executor, **options).to_str() == change(tok, LINES, **options).to_str()
        )


def test_the_runs_of_a_study_go_to_the_workers(tok, cluster, corpus, tmp_path):
    tok.save(tmp_path / "base.json")
    steps = [{"type": "extend", "corpus": str(corpus), "new_tokens": "${n}"}, {"type": "save", "path": "${n}.json"}]
    (tmp_path / "s.json").write_text(json.dumps({"sweep": {"n": [5, 9]}, "tokenizer": "base.json", "steps": steps}))
    table = lexigraft.run(tmp_path / "s.json", {"executor.scheduler": cluster.address})
    assert [row.figures["tokenizer.vocab_size"] - tok.get_vocab_size() for row in table.rows] == [5, 9]
    assert lexigraft.load(tmp_path / "9.json") == lexigraft.extend(tok, Corpus(corpus), 9)
    assert {row.status for row in lexigraft.run(tmp_path / "s.json").rows} == {"unchanged"}


def test_workers_read_the_files_themselves_and_share_them(tok, executor, corpus, tmp_path):
    def sign(source):
        (tmp_path / f"{os.getpid()}.pid").touch()
        time.sleep(0.3)

    lexigraft.count_words(tok, with_hook(corpus, sign), executor=executor)
    readers = {int(path.stem) for path in tmp_path.glob("*.pid")}
    assert len(readers) == 2
    assert os.getpid() not in readers


@pytest.mark.usefixtures("corpus")
def test_an_iterable_goes_in_bounded_batches_through_a_given_client(tok, cluster, monkeypatch):
    monkeypatch.setattr(reduction, "_HELD_BYTES", 30_000)
    monkeypatch.setattr(reduction, "_PIECE_BYTES", 5000)
    with cluster.client() as client:
        assert trained(iter(LINES), executor=DaskExecutor(client)).to_str() == tok.to_str()
        wait_until(lambda: not any(client.has_what().values()))


def test_parts_are_taken_only_a_few_ahead_and_reduced_in_a_tree(executor):
    done = []

    def numbers():
        for number in range(40):
            assert number - len(done) <= 5
            yield number

    def combine(results):
        results = list(results)
        return sum(total for total, _ in results), 1 + max(depth for _, depth in results)

    total, depth = executor.map_reduce(lambda number: (2**32 + number, 0), numbers(), combine, done.append)
    assert (total, sorted(done)) == (40 * 2**32 + 780, list(range(40)))
    assert 3 <= depth <= 5


def test_a_budget_and_a_checkpoint_give_the_same_counts(tok, executor, corpus, tmp_path):
    with pytest.warns(LexigraftWarning, match="dropped"):
        here, there = (
            lexigraft.count_words(tok, Corpus(corpus), memory_budget="100kB", **options)
            for options in ({}, {"executor": executor, "checkpoint": tmp_path / "kept"})
        )
    assert (there, there.dropped_up_to) == (here, here.dropped_up_to)


def test_the_command_line_takes_a_scheduler_and_standard_input(tok, cluster, tmp_path):
    tok.save(tmp_path / "base.json")
    command = ["extend", "base.json", "-", "--new-tokens", "20", "--scheduler", cluster.address, "-o", "out.json"]
    subprocess.run(
        [sys.executable, "-m", "lexigraft", *command], input="\n".join(LINES).encode(), cwd=tmp_path, check=True
    )
    assert Tokenizer.from_file(tmp_path / "out.json").to_str() == lexigraft.extend(tok, LINES, new_tokens=20).to_str()


def test_errors_on_a_worker_reach_the_caller_and_name_it(tok, executor, corpus):
    with pytest.raises(ZeroDivisionError, match=r"Dask worker (ann|bob)"):
        lexigraft.count_words(tok, with_hook(corpus, lambda source: 1 / 0), executor=executor)
    (corpus / "9.txt").write_bytes(b"a\n\xff")
    with pytest.raises(FileError, match=r"9.txt: line 2: .*\(on the Dask worker (ann|bob) at"):
        lexigraft.count_words(tok, Corpus(corpus), executor=executor)


def test_a_failed_job_leaves_the_callers_client_open_and_no_task_behind(tok, cluster, corpus):
    (corpus / "9.txt").write_bytes(b"a\n\xff")
    with cluster.client() as client:
        for _ in range(5):
            with pytest.raises(FileError, match=r"9.txt: line 2"):
                lexigraft.count_words(tok, Corpus(corpus), executor=DaskExecutor(client))
        wait_until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
        assert client.submit(abs, -1).result() == 1


PLUGIN = """
import attrs
from lexigraft.plugin import hookimpl

@attrs.frozen
class Shout:
    def normalize(self, text):
        return text.upper()

@hookimpl
def lexigraft_normalizers():
    return {"Shout": Shout}
"""


def test_a_worker_that_lacks_a_plugin_is_named(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "shouting.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path / "site")
    import shouting

    tok = Tokenizer.preset("bert").replace(normalizer=shouting.Shout(), registry=Registry([shouting]))
    with running(tmp_path) as cluster:
        cluster.start_workers("equipped", PYTHONPATH=str(tmp_path / "site"))
        assert lexigraft.count_words(tok, ["a A"], executor=DaskExecutor(cluster.address)) == {"A": 2}
        cluster.start_workers("bare")
        with pytest.raises(PluginError, match=r"worker bare at tcp://127.0.0.1:\d+ lacks .*shouting"):
            lexigraft.count_words(tok, ["a A"], executor=DaskExecutor(cluster.address))


def test_a_worker_with_another_lexigraft_is_named(tok, tmp_path):
    metadata = tmp_path / "site/lexigraft-0.0.1.dist-info/METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text("Metadata-Version: 2.1\nName: lexigraft\nVersion: 0.0.1\n")
    with running(tmp_path) as cluster:
        cluster.start_workers("old", PYTHONPATH=str(tmp_path / "site"))
        with pytest.raises(PluginError, match=r"worker tcp://127.0.0.1:\d+ has lexigraft 0.0.1; install"):
            lexigraft.count_words(tok, ["a"], executor=DaskExecutor(cluster.address))


def dying_once(marker):
    def die(source):
        if source.name.endswith("4.txt"):
            try:
                marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

    return die


def test_a_worker_killed_midway_changes_no_byte(tok, corpus, tmp_path):
    # A worker that wants a dead one's result tries for this long, by default for 30 seconds.
    with running(tmp_path, DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="8s") as cluster:
        cluster.start_workers("ann", "bob", "cy")
        executor = DaskExecutor(cluster.address)
        assert trained(with_hook(corpus, dying_once(tmp_path / "first")), executor=executor).to_str() == tok.to_str()
        lexigraft.encode_to_shards(
            tok, with_hook(corpus, dying_once(tmp_path / "second")), tmp_path / "a", executor=executor
        )
        assert [process.poll() for process in cluster.processes].count(-signal.SIGKILL) == 2
    lexigraft.encode_to_shards(tok, with_hook(corpus, id), tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_a_cluster_that_cannot_finish_ends_with_the_reason(tok, corpus, tmp_path):
    with running(tmp_path, DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES="0") as cluster:
        executor = DaskExecutor(cluster.address, timeout=3)
        with pytest.raises(ClusterError, match="no workers for 3 seconds"):
            lexigraft.count_words(tok, ["a"], executor=executor)

        cluster.start_workers("ann", "bob")
        with pytest.raises(ClusterError, match=r"died .*worker (ann|bob)"):
            lexigraft.count_words(tok, with_hook(corpus, dying_once(tmp_path / "marker")), executor=executor)

        scheduler = cluster.processes[0].pid
        with pytest.raises(ClusterError, match="scheduler was lost"):
            lexigraft.count_words(
                tok, with_hook(corpus, lambda _: os.kill(scheduler, signal.SIGKILL)), executor=executor
            )


def test_a_scheduler_that_does_not_answer_is_named(tok):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and never listens
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(ClusterError, match=f"cannot reach a Dask scheduler at {address}"):
            lexigraft.count_words(tok, ["a"], executor=DaskExecutor(address, timeout=0.5))
