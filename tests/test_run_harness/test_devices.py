import shutil
import sys
import types

import keras
import numpy as np
import pytest
import tensorflow as tf
import toy_job

from run_harness import cli
from run_harness.training import devices
from run_harness.training.adam import Adam


def test_a_run_logs_its_device_and_precision(tmp_path, caplog):
    caplog.set_level("INFO")
    toy_job.train(tmp_path, steps=1)
    assert f"Training on {devices.description()}, in float32." in caplog.text


@pytest.mark.parametrize(("driver", "visible", "warns"), [(1, "0", 1), (1, "-1", 0), (0, "0", 0)])
def test_a_gpu_that_cannot_be_used_is_reported(driver, visible, warns, monkeypatch, caplog):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [])
    monkeypatch.setattr(shutil, "which", lambda name: "/bin/nvidia-smi" * driver)
    monkeypatch.setattr(devices, "_NVIDIA_GPUS", devices.Path("missing"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert devices.description() == "the CPU"
    assert ("tensorflow[and-cuda]" in caplog.text) == warns


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        (
            tf.errors.ResourceExhaustedError(None, None, "OOM when allocating on GPU_0_bfc"),
            "--micro_batch_size=1",
        ),
        (ModuleNotFoundError(name="mitsuba"), "needs the module mitsuba"),
    ],
)
def test_what_a_machine_lacks_ends_with_a_remedy(error, remedy, monkeypatch, capsys):
    def run(flags):
        raise error

    monkeypatch.setitem(
        sys.modules, "failing", types.SimpleNamespace(define=toy_job.define, run=run)
    )
    monkeypatch.setattr(cli, "_log_to_stderr", lambda: None)
    assert cli.main("toy", {"train": "failing"}, ["train"]) == 2
    assert remedy in capsys.readouterr().err


def test_adam_is_that_of_keras():
    found = []
    for optimizer in (keras.optimizers.Adam(0.1), Adam(0.1)):
        weight = keras.Variable(np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4))
        for _ in range(5):
            optimizer.apply([tf.sin(3 * weight.value)], [weight])
        found.append([each.numpy() for each in (weight, *optimizer.variables)])
    for theirs, ours in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5)
