import json

import numpy as np
import pytest
import toy_job

import mulmon_tf
from run_harness import UserError
from run_harness.config import TrainingConfig


def test_the_schedule_follows_the_clock_under_minutes():
    by_steps = TrainingConfig(steps=1000, warmup_steps=9, learning_rate=1.0)
    by_clock = TrainingConfig(steps=1000, warmup_steps=9, learning_rate=1.0, minutes=2)
    assert by_steps.rate(0, 0) == pytest.approx(0.1)
    assert by_clock.rate(77, 60) == by_steps.rate(500, 1) == pytest.approx(0.505)
    assert by_clock.rate(77, 120) == pytest.approx(0.01)


def test_minutes_count_across_resumes(tmp_path):
    first = toy_job.train(tmp_path, minutes=0.05)
    assert first.seconds >= 3
    assert toy_job.train(tmp_path, minutes=0.05) == first


def test_a_step_that_is_not_finite_changes_nothing(tmp_path):
    toy_job.train(tmp_path / "clean", steps=3)
    assert toy_job.train(tmp_path / "poisoned", steps=5, poisoned=(3, 4)).skipped == 2
    np.testing.assert_equal(
        toy_job.weights(tmp_path / "poisoned")[1], toy_job.weights(tmp_path / "clean")[1]
    )
    assert np.abs(toy_job.weights(tmp_path / "clean")[1][2]).max() > 0.01  # The moving mean moved.
    with pytest.raises(UserError, match="last good weights, of step 3"):
        toy_job.train(tmp_path / "hopeless", steps=50, poisoned=tuple(range(3, 50)))
    np.testing.assert_equal(
        toy_job.weights(tmp_path / "hopeless")[1], toy_job.weights(tmp_path / "clean")[1]
    )


def test_a_ruinous_update_is_taken_back_so_that_a_lower_rate_goes_on(tmp_path):
    toy_job.train(tmp_path, steps=2)
    good = toy_job.weights(tmp_path)[1]
    with pytest.raises(UserError, match="lower --learning_rate"):
        toy_job.train(tmp_path, steps=50, learning_rate=1e30, checkpoint_every=1)
    np.testing.assert_equal(toy_job.weights(tmp_path)[1], good)
    assert toy_job.train(tmp_path, steps=6, learning_rate=1e30).skipped == 2  # Too few to stop it.
    np.testing.assert_equal(toy_job.weights(tmp_path)[1], good)
    assert toy_job.train(tmp_path, steps=9).skipped == 2


def test_a_failing_job_keeps_what_it_has_learned(tmp_path, monkeypatch):
    def run_out(*_):
        raise MemoryError

    monkeypatch.setattr(toy_job.loop.Monitor, "report", run_out)
    with pytest.raises(MemoryError):
        toy_job.train(tmp_path, validate_every=4)
    assert toy_job.weights(tmp_path)[0].step == 4


def test_an_older_checkpoint_stands_in_for_a_damaged_one(tmp_path, caplog):
    toy_job.train(tmp_path, steps=10, checkpoint_every=5)
    unbroken, newest = toy_job.weights(tmp_path)[1], max((tmp_path / "checkpoints").iterdir())
    newest.write_bytes(newest.read_bytes()[:5000])
    assert toy_job.weights(tmp_path)[0].step == 5
    assert f"{newest} is damaged" in caplog.text
    toy_job.train(tmp_path, steps=6)
    assert [path.name[11:] for path in sorted(newest.parent.iterdir())] == [
        "05.weights.h5",
        "06.weights.h5",
        "10.weights.h5.damaged",
    ]
    toy_job.train(tmp_path, steps=10)
    np.testing.assert_equal(toy_job.weights(tmp_path)[1], unbroken)


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_checkpoint_is_named(tmp_path, damage):
    toy_job.train(tmp_path, steps=1)
    (path,) = (tmp_path / "checkpoints").iterdir()
    content = bytearray(path.read_bytes())
    content[content.index(toy_job.weights(tmp_path)[1][4].tobytes()) + 5] ^= 1
    path.write_bytes(content[: 5000 if damage == "cut" else None])
    with pytest.raises(UserError, match=path.name):
        toy_job.train(tmp_path)


def test_a_newer_format_and_an_uneven_batch_are_refused(tmp_path):
    with pytest.raises(UserError, match="multiple"):
        toy_job.train(tmp_path, micro_batch_size=3)
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(UserError, match="Upgrade"):
        toy_job.train(tmp_path)


@pytest.mark.slow
def test_soap_resumes_with_its_axes(tmp_path):
    settings = {"optimizer": "soap", "schedule": "constant"}
    toy_job.train(tmp_path / "a", steps=24, **settings)
    for steps in (9, 24):
        toy_job.train(tmp_path / "b", steps=steps, **settings)
    np.testing.assert_equal(toy_job.weights(tmp_path / "b")[1], toy_job.weights(tmp_path / "a")[1])


def test_a_resumed_mulmon_run_equals_an_unbroken_one(scenes, tmp_path):
    unbroken = mulmon_tf.train(scenes, tmp_path / "a", "tiny", steps=4, validation_examples=0)
    mulmon_tf.train(scenes, tmp_path / "b", "tiny", steps=2, validation_examples=0)
    resumed = mulmon_tf.train(scenes, tmp_path / "b", steps=4)
    np.testing.assert_equal(resumed.get_weights(), unbroken.get_weights())
