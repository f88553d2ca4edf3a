"""A save that is stopped at any point leaves every file old or every file new."""

import errno
import itertools
import os
import shutil
import threading

import pytest

from lexigraft import FileError
from lexigraft_formats.file_set import replace_files

OLD = {"a": b"old a", "b": b"old b", "stale": b"old", "inner/stale": b"old", "weights": b"precious"}
CHANGE = {"a": b"new a", "b": b"new b", "c": b"new c", "stale": None, "inner/stale": None, "absent": None}
NEW = {"a": b"new a", "b": b"new b", "c": b"new c", "weights": b"precious"}
CALLS = ["replace", "symlink", "link", "unlink", "rmdir", "mkdir", "fsync"]


def contents(folder):
    return {name: (folder / name).read_bytes() for name in OLD | CHANGE if (folder / name).is_file()}


def is_tidy(folder):
    return not any(path.is_symlink() or path.name.startswith(".") for path in folder.rglob("*"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model" / "inner").mkdir(parents=True)
    for name, data in OLD.items():
        (tmp_path / "model" / name).write_bytes(data)
    return tmp_path / "model"


def before_each_call(patch, action):
    def watched(call):
        def run(*arguments, **keywords):
            action()
            return call(*arguments, **keywords)

        return run

    for name in CALLS:
        patch.setattr(os, name, watched(getattr(os, name)))


@pytest.mark.posix
def test_a_kill_at_any_point_leaves_one_whole_set_and_the_next_save_tidies_up(folder, tmp_path, monkeypatch):
    states, busy = [], threading.Lock()

    def photograph():
        if busy.acquire(blocking=False):
            states.append(shutil.copytree(folder, tmp_path / str(len(states)), symlinks=True))
            busy.release()

    with monkeypatch.context() as patch:
        before_each_call(patch, photograph)
        replace_files(folder, CHANGE)
    assert [found for found, _ in itertools.groupby(map(contents, [*states, folder]))] == [OLD, NEW]
    for state in states:
        replace_files(state, CHANGE)
        assert contents(state) == NEW
        assert is_tidy(state)


@pytest.mark.posix
def test_a_full_disk_at_any_point_leaves_one_whole_set(folder, tmp_path, monkeypatch):
    outcomes = []
    for failing in range(60):
        copy, calls = shutil.copytree(folder, tmp_path / str(failing)), itertools.count()

        def fill(calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            before_each_call(patch, fill)
            try:
                replace_files(copy, CHANGE)
            except FileError as error:
                outcomes.append((str(error), contents(copy)))
        assert contents(copy) in (OLD, NEW)
        assert contents(copy) == NEW or is_tidy(copy)
    assert any("no space left" in message and found == OLD for message, found in outcomes)


def test_a_file_system_without_links_still_gets_the_files(folder, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "symlink", refuse)
    replace_files(folder, CHANGE)
    assert contents(folder) == NEW
    assert is_tidy(folder)


@pytest.mark.posix
def test_a_file_that_another_folder_shares_through_a_link_is_not_overwritten(folder, tmp_path):
    (folder / "a").rename(tmp_path / "blob")
    (folder / "a").symlink_to("../blob")
    replace_files(folder, CHANGE)
    assert contents(folder) == NEW
    assert (tmp_path / "blob").read_bytes() == OLD["a"]


def test_saves_at_the_same_time_take_turns(folder):
    savers = [threading.Thread(target=replace_files, args=(folder, dict.fromkeys("ab", b"%d" % n))) for n in range(8)]
    for saver in savers:
        saver.start()
    for saver in savers:
        saver.join()
    assert (folder / "a").read_bytes() == (folder / "b").read_bytes()
    assert is_tidy(folder)
