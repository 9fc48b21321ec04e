"""However a batch is divided, the update is that of one device."""

import json
import socket

import numpy as np
import one_update
import pytest
import tensorflow as tf
import toy_job


@pytest.fixture
def two_machines():
    """The TF_CONFIG of each, on loopback."""
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (one, two)]}
    return [
        json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        for index in range(2)
    ]


@pytest.mark.slow
def test_only_the_chief_writes_and_its_clock_stops_both(start, two_machines, tmp_path):
    flags = "--nonormalize", "--micro_batch_size=2", "--minutes=0.002", "--optimizer=muon"
    jobs = [start(toy_job.__file__, tmp_path / "two", *flags, TF_CONFIG=m) for m in two_machines]
    assert [job.wait(600) for job in jobs] == [0, 0]
    progress, weights = toy_job.weights(tmp_path / "two")
    assert progress.step > 0
    assert len(list((tmp_path / "two/tensorboard/train").iterdir())) == 1
    toy_job.train(tmp_path / "one", normalize=False, optimizer="muon", steps=progress.step)
    for together, alone in zip(weights, toy_job.weights(tmp_path / "one")[1], strict=True):
        np.testing.assert_allclose(together, alone, atol=1e-4)


@pytest.mark.slow
def test_micro_batches_on_two_devices_or_machines_make_the_update_of_one_batch(
    start, two_machines, scenes, shapes, tmp_path
):
    settings = [{}, *({"TF_CONFIG": machine} for machine in two_machines)]
    jobs = [
        start(one_update.__file__, scenes, shapes, tmp_path / f"{number}.npz", **environment)
        for number, environment in enumerate(settings)
    ]
    alone = one_update.updates(scenes, shapes, tf.distribute.get_strategy(), 0)
    for number, job in enumerate(jobs):
        assert job.wait(900) == 0
        shared = np.load(tmp_path / f"{number}.npz")
        for model in ("MulMON", "IGENet"):
            scalars, change = f"{model} scalars", f"{model} change"
            np.testing.assert_allclose(np.linalg.norm(alone[change]), 1, rtol=1e-2)
            np.testing.assert_allclose(shared[scalars], alone[scalars], rtol=1e-3)
            assert np.linalg.norm(shared[change] - alone[change]) < 2e-3
