"""The learned energy's data and training."""

import numpy as np
import pytest
import tensorflow as tf

from data_pipelines.geometry import solids
from scene_objects.completion import simulation
from scene_objects.completion.features import Grid
from scene_objects.completion.runs import RUNS


def test_a_grids_splines_reproduce_a_linear_function():
    grid = Grid(np.array([0, 1, -2.0]), np.array([1, 3, 1.0]))
    axes = [np.array([0.3, 0.5]), np.array([1.7]), np.array([-1, 0, 0.25])]
    values = grid.interpolate(grid.centres() @ [1, -2, 3], axes)
    expected = np.stack(np.meshgrid(*axes, indexing="ij"), -1) @ [1, -2, 3]
    np.testing.assert_allclose(values, expected, atol=1e-4)


def thickness_in_the_targets(half):
    wall = solids.box([-0.3, -half, -0.3], [0.3, half, 0.3])
    across = np.linspace(-0.25, 0.25, 501)[:, None] * [0, 1, 0]
    return 0.001 * np.sum(simulation._signed_distances(wall).at(across) > 0)


def test_only_a_wall_thinner_than_a_cell_is_thickened_in_the_targets():
    cell = 0.017  # Of the grid round the thin wall.
    assert cell < thickness_in_the_targets(0.002) < 2 * cell
    assert thickness_in_the_targets(0.2) == pytest.approx(0.4, abs=0.01)


def test_the_shipped_models_estimate_and_then_its_descent_improve_unseen_shapes():
    grids = np.concatenate([simulation.examples(77, number) for number in range(5)]) / np.float32(
        127
    )
    true, features = grids[..., -1], grids[..., :-1]
    assert np.mean(features[..., 3][true > 0.3] > 0) > 0.85  # In spite of the masks' errors.
    estimates = [features[..., 0], *RUNS.load().estimates(tf.constant(features))]
    errors = [np.abs(np.clip(each, -1, 1) - true).mean() for each in estimates]
    assert errors[0] > errors[1] > errors[-1]


@pytest.mark.slow
def test_training_goes_on_from_the_shipped_model(command, tmp_path):
    flags = "--shapes=1", "--steps=2", "--batch_size=2", "--validation_examples=1"
    command("scene-objects", "train", f"--run={tmp_path / 'run'}", "--init_from=completion", *flags)
    before, after = (RUNS.load(run).energy.get_weights()[0] for run in (None, tmp_path / "run"))
    assert 0 < np.abs(after - before).max() < 0.01
