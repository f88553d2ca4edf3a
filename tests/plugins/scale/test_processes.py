import os

import pytest

import lexigraft
from lexigraft_scale import ProcessExecutor
from support import run_python

pytestmark = pytest.mark.slow

SCRIPT = """
import os, re, sys, time
import lexigraft
from lexigraft_bpe import BPE
from lexigraft_scale import ProcessExecutor

class Words:
    def split(self, text):
        open(os.path.join(FOLDER, str(os.getpid())), "w").close()
        while len(os.listdir(FOLDER)) < 2:
            time.sleep(0.01)
        return [found.span() for found in re.finditer(r"\\w+", text)]

corpus = lexigraft.Corpus(FOLDER + ".txt", unit="line")
tokenizer = lexigraft.Tokenizer(BPE(), pre_tokenizer=Words())
print(dict(lexigraft.count_words(tokenizer, corpus, executor=ProcessExecutor(2))))
"""


def test_a_stage_of_a_script_with_no_main_guard_counts_one_file_in_several_processes(tmp_path):
    (tmp_path / "pids").mkdir()
    (tmp_path / "pids.txt").write_text(("sun set sun " * 100 + "\n") * 300)
    (tmp_path / "script.py").write_text(f"FOLDER = {str(tmp_path / 'pids')!r}\n{SCRIPT}")
    done = run_python(f"import runpy; runpy.run_path({str(tmp_path / 'script.py')!r}, run_name='__main__')")
    assert done.stdout.strip() in ("{'sun': 60000, 'set': 30000}", "{'set': 30000, 'sun': 60000}")
    assert len(os.listdir(tmp_path / "pids")) == 3  # the caller cuts one text too, to name the pipeline


def test_an_error_in_a_worker_reaches_the_caller_and_so_does_its_death():
    with pytest.raises(lexigraft.MissingFileError, match="nowhere"):
        ProcessExecutor(1).map_reduce(lexigraft.load, ["nowhere.json"], list, id)
    with pytest.raises(lexigraft.LexigraftError, match="a worker process died"):
        ProcessExecutor(1).map_reduce(os._exit, [1], list, id)
