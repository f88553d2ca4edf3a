"""Made-up corpora, and ways to watch, measure and kill a job that reads them."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest

_WATCH = """
import os, signal, sys
import lexigraft_readers.parts
lexigraft_readers.parts.GROUP_BYTES = 0

def watch(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".txt") and "corpus" in str(arguments[0]):
        if (name := os.path.basename(arguments[0])) == %r:
            os.kill(os.getpid(), signal.SIGKILL)
        print(name, flush=True)

sys.addaudithook(watch)
"""
# ru_maxrss would start from the peak of the process that forked this one.
_PEAK = "\nprint(next(line for line in open('/proc/self/status') if line.startswith('VmHWM')).split()[1])\n"


def zipf_lines(count):
    """Lines of ten words: a few common ones, and a long tail of rare ones."""
    generator = random.Random(0)
    return [" ".join(f"wä{int(generator.paretovariate(0.25)) % 10**9}" for _ in range(10)) for _ in range(count)]


def write_files(folder, lines, count):
    """The lines in order, in 0.txt, 1.txt and so on."""
    folder.mkdir(exist_ok=True)
    for number in range(count):
        share = lines[number * len(lines) // count : (number + 1) * len(lines) // count]
        (folder / f"{number}.txt").write_text("".join(f"{line}\n" for line in share), "utf-8", newline="")
    return folder


def rewrite_in_disguise(path, text):
    """New content of the same size, under the old time of modification."""
    before = path.stat()
    time.sleep(0.02)  # file systems keep time in ticks
    path.write_text(text, "utf-8", newline="")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def _run(program, status=0):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stderr
    return done.stdout.split()


def files_read(program, kill_at=None):
    """The corpus files that a program opens. It gets SIGKILL as it opens the one named `kill_at`."""
    return _run(_WATCH % kill_at + program, -signal.SIGKILL if kill_at else 0)


def peak_memory(setup, work):
    """The peak bytes of a new process after `setup`, and after `work`."""
    if sys.platform != "linux":
        pytest.skip("reads /proc")
    return [int(kilobytes) * 1024 for kilobytes in _run(setup + _PEAK + work + _PEAK)]
