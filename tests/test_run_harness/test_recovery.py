"""Real processes, real signals."""

import signal
import time

import numpy as np
import pytest
import toy_job

from data_pipelines import ShapeRecords
from run_harness import UserError


def wait_for(folder, pattern, process):
    while not list(folder.glob(pattern)):
        assert process.poll() is None
        time.sleep(0.02)


def assert_as_if_unbroken(run, tmp_path, steps):
    toy_job.train(run, steps=steps)
    toy_job.train(tmp_path / "unbroken", steps=steps)
    np.testing.assert_equal(toy_job.weights(run)[1], toy_job.weights(tmp_path / "unbroken")[1])


def test_a_kill_while_saving_loses_only_that_checkpoint_and_the_lock(start, tmp_path):
    run = tmp_path / "run [1]"
    job = start(toy_job.__file__, run, "--checkpoint_every=2", "--pause_saving=4")
    assert job.stdout.readline() == "half written\n"
    with pytest.raises(UserError, match="Another job"):
        toy_job.train(run)
    job.kill()
    job.wait()
    assert toy_job.weights(run)[0].step == 2
    assert_as_if_unbroken(run, tmp_path, 6)
    assert sorted(path.name[:13] for path in (run / "checkpoints").iterdir()) == [
        "step-00000002",
        "step-00000006",
    ]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_signal_saves_first(start, tmp_path, number):
    job = start(toy_job.__file__, tmp_path / "run", "--steps=1000000")
    wait_for(tmp_path, "run/config.json", job)
    job.send_signal(number)
    assert job.wait(60) == 130
    assert_as_if_unbroken(tmp_path / "run", tmp_path, toy_job.weights(tmp_path / "run")[0].step + 3)


def test_a_full_disk_leaves_the_last_checkpoint(start, tmp_path):
    toy_job.train(tmp_path / "run", steps=2)
    assert start(toy_job.__file__, tmp_path / "run", "--disk_bytes=60000").wait(120) == 2
    assert [path.name for path in (tmp_path / "run/checkpoints").iterdir()] == [
        "step-00000002.weights.h5"
    ]
    assert_as_if_unbroken(tmp_path / "run", tmp_path, 6)


@pytest.mark.slow
def test_a_killed_build_and_a_job_array_give_the_same_data(start, command, tmp_path):
    def flags(name):
        return (
            "shapes",
            f"--out={tmp_path / name}",
            "--train=160",
            "--validation=0",
            "--test=1",
            "--views=1",
            "--resolutions=8",
        )

    job = start("-m", "data_pipelines", *flags("killed"), "--workers=2")
    wait_for(tmp_path, "killed/train-00000.tfrecord", job)
    job.kill()
    job.communicate(timeout=60)  # Ends only once the workers have let go of the pipe.
    for last in ("test-00000.tfrecord", "dataset.json"):  # A quick build can outrun the kill.
        (tmp_path / "killed" / last).unlink(missing_ok=True)
    with pytest.raises(UserError, match="partly built"):
        ShapeRecords(tmp_path / "killed")
    command("data-pipelines", *flags("killed"), "--seed=1", fails="seed was 0, now 1")
    command("data-pipelines", *flags("killed"), "--workers=1")
    for index in (1, 0):
        assert not (tmp_path / "array/dataset.json").exists()
        command(
            "data-pipelines",
            *flags("array"),
            "--workers=1",
            f"--shard_index={index}",
            "--shard_count=2",
        )
    killed, array = (
        {p.name: p.read_bytes() for p in (tmp_path / n).iterdir() if p.is_file()}
        for n in ("killed", "array")
    )
    assert len(killed) == 6
    assert killed == array
