"""Each output has one writer, and a fault ends with a clear line and leaves nothing half done."""

import contextlib
import errno
import os
import resource
import signal
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import filelock
import numpy as np
import pytest
import toy_job

from run_harness import UserError, cli, errors
from run_harness.storage import files

WAITS = """
import sys, time
from run_harness import cli
from run_harness.storage import files
USES_TENSORFLOW = False
def define(flags): pass
def run(flags, kind, out):
    with getattr(files, kind)(out) as path:
        (path / "half" if path.is_dir() else path).write_text("half")
        print("writing", flush=True)
        time.sleep(120)
sys.exit(cli.script("waits"))
"""


@contextlib.contextmanager
def file_size_limit(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.fixture
def fail(command, monkeypatch):
    """Runs a function as a command, which must end with status 2 and those words."""

    def run(work, *words):
        script = types.SimpleNamespace(
            USES_TENSORFLOW=False,
            define=lambda flags: cli.define(flags, "workers", int, ""),
            run=lambda flags: work(),
        )
        monkeypatch.setitem(sys.modules, "data_pipelines.scripts.voxelize", script)
        command("data-pipelines", "voxelize", fails=words)

    return run


@pytest.mark.parametrize("kind", [files.new_folder, files.new_file])
def test_of_writers_that_start_together_exactly_one_gets_the_output(kind, tmp_path):
    def write(out, number):
        together.wait()
        with contextlib.suppress(UserError):
            with kind(out) as path:
                (path / f"{number}" if path.is_dir() else path).write_text(f"{number}")
            return number
        return None

    together = Barrier(4)
    for attempt in range(5):
        out = tmp_path / f"out [{attempt}]"
        with ThreadPoolExecutor(4) as pool:
            (winner,) = filter(None, pool.map(write, [out] * 4, range(1, 5)))
        assert [p.read_text() for p in (out.iterdir() if out.is_dir() else [out])] == [f"{winner}"]
    assert len(list(tmp_path.iterdir())) == 5


def test_jobs_share_a_folder_only_for_different_parts_of_the_same_work(tmp_path):
    with files.owned(tmp_path, "a", 0, 2), files.owned(tmp_path, "a", 1, 4):
        for rival in [("a", 0, 2), ("a", 2, 4), ("a", 1, 3), ("b", 3, 4), ()]:
            with pytest.raises(UserError, match="Another job"), files.owned(tmp_path, *rival):
                pass
    assert not list(tmp_path.iterdir())


def test_what_another_program_wrote_meanwhile_is_kept(tmp_path):
    theirs = tmp_path / "b.txt"
    with pytest.raises(UserError, match="overwritten"), files.new_folder(tmp_path) as folder:
        for path in (folder / "a.txt", folder / "b.txt", theirs):
            path.write_text(path.parent.name)
    assert [(p, p.read_text()) for p in tmp_path.iterdir()] == [(theirs, tmp_path.name)]
    theirs.unlink()
    with pytest.raises(UserError, match="overwritten"), files.new_file(theirs) as path:
        path.write_text("ours")
        theirs.write_text("theirs")
    assert theirs.read_text() == "theirs"


def test_a_disk_without_locks_is_refused(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    with pytest.raises(UserError, match="has file locks"), files.new_folder(tmp_path):
        pass
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("kind", ["new_folder", "new_file"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_nothing_in_the_way(start, tmp_path, kind, number):
    job = start("-c", WAITS, kind, tmp_path / "out")
    assert job.stdout.readline() == "writing\n"
    with pytest.raises(UserError, match="Another job"), getattr(files, kind)(tmp_path / "out"):
        pass
    job.send_signal(number)
    status = job.wait(60)
    if number == signal.SIGTERM:
        assert (status, os.listdir(tmp_path)) == (130, [])
    with getattr(files, kind)(tmp_path / "out") as path:
        path.touch()
    assert list(tmp_path.rglob("*")) == [tmp_path / "out"]


def test_a_stop_that_lands_in_a_finalizer_is_not_lost(start):
    script = """
import signal, time
from run_harness.cli import signals
class Litter:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
try:
    with signals.interruptible():
        Litter()
        for _ in range(1000):
            time.sleep(0.05)
except KeyboardInterrupt:
    print("stopped")
"""
    assert start("-c", script).communicate()[0] == "stopped\n"


@pytest.mark.parametrize("write", [Path.write_bytes, np.save], ids=["python", "numpy"])
@pytest.mark.parametrize("kind", [files.new_folder, files.new_file])
def test_a_failed_write_names_the_output(fail, tmp_path, kind, write):
    def work():
        with file_size_limit(1000), kind(tmp_path / "out.npy") as path:
            write(path / "a.npy" if path.is_dir() else path, np.zeros(100_000))

    fail(work, f"{tmp_path / 'out.npy'} could not be written")
    assert not list(tmp_path.iterdir())


def test_no_message_names_a_temporary_path(fail, tmp_path, monkeypatch):
    def nested():
        with file_size_limit(10), files.new_folder(tmp_path / "out") as folder:
            files.write_json(folder / "a.json", {"text": "long" * 10})

    def read_only():
        with files.new_folder(tmp_path):
            pass

    def refuse(path, *_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))

    fail(nested, f"{tmp_path / 'out/a.json'} could not be written", "ulimit -f")
    monkeypatch.setattr(os, "mkdir", refuse)
    fail(read_only, f"{tmp_path} could not be written (Read-only", "may write to")


def test_a_full_disk_under_tensorboard_is_named(fail, tmp_path):
    from run_harness.training.monitor import Monitor, Progress, Summary

    def work():
        monitor = Monitor(tmp_path, toy_job.Config(), Progress())
        with file_size_limit(100), contextlib.closing(monitor):
            monitor.report(1, Summary({"score": 1.0}, {}))

    fail(work, f"{tmp_path} could not be written (File too large)")


def test_an_input_that_fails_is_not_blamed_on_the_output(tmp_path):
    with pytest.raises(FileNotFoundError, match="input"), files.new_folder(tmp_path / "out"):
        (tmp_path / "input").read_text()


def test_running_out_of_memory_is_one_line_and_blames_no_file(fail):
    import tensorflow as tf

    def read():
        with errors.reading("a.png", "a picture"):
            np.empty(2**60, np.uint8)

    fail(lambda: np.empty(2**60, np.uint8), "ran out of memory", "--workers=1")
    fail(lambda: tf.zeros([2**30, 2**28]), "ran out of memory")
    fail(read, "a.png", "in the memory that is free")
