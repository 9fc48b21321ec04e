import keras
import numpy as np
import pytest

from run_harness.training.adam import Adam
from run_harness.training.muon import Muon, SphericalMuon


def stepped(optimizer, gradient):
    variable = keras.Variable(np.zeros_like(gradient))
    optimizer.apply([gradient], [variable])
    return variable.numpy()


@pytest.mark.parametrize("shape", [(3, 3, 4, 12), (10, 40)])
def test_a_kernel_steps_along_the_orthogonal_factor_of_its_gradient(shape):
    gradient = np.float32(
        np.random.default_rng(0).normal(size=shape) * np.geomspace(1, 30, shape[-1])
    )
    step = stepped(Muon(learning_rate=1.0), gradient).reshape(-1, shape[-1])
    left, _, right = np.linalg.svd(gradient.reshape(step.shape), full_matrices=False)
    inner = -left.T @ step @ right.T / (0.2 * max(step.shape) ** 0.5)
    np.testing.assert_allclose(inner, 0.92 * np.eye(len(inner)), atol=0.3)


def test_a_gradient_of_rank_one_stays_so():
    left, right = np.random.default_rng(0).normal(size=(2, 300)).astype(np.float32)
    step = stepped(Muon(learning_rate=1.0), np.outer(left, right[:100])) / (0.2 * 300**0.5)
    largest, second = np.linalg.svd(step, compute_uv=False)[:2]
    assert 0.6 < largest < 1.3 and second < 0.01


def test_a_bias_is_left_to_adam():
    gradient = np.linspace(-1, 2, 20, dtype=np.float32)
    np.testing.assert_array_equal(stepped(Muon(), gradient), stepped(Adam(), gradient))


def test_spherical_muon_turns_a_regularized_kernel_by_an_angle_that_its_size_does_not_change():
    start, gradient = np.random.default_rng(0).normal(size=(2, 24, 12)).astype(np.float32)
    ends = []
    for size in (0.01, 3.0):
        kernel = keras.Variable(size * start)
        kernel.regularizer = keras.regularizers.L2()
        SphericalMuon(learning_rate=0.01).apply([gradient], [kernel])
        ends.append(kernel.numpy() / size)
    np.testing.assert_allclose(ends[0], ends[1], atol=1e-4)
    assert np.linalg.norm(ends[0]) == pytest.approx(np.linalg.norm(start))
    assert np.sum((ends[0] - start) * gradient) < -1


def test_each_variable_has_its_own_factor_on_the_rate():
    variables, optimizer = [keras.Variable(np.zeros(2, "float32")) for _ in range(2)], Adam(1.0)
    optimizer.rate_factors = (1.0, 0.25)
    optimizer.apply([np.ones(2, "float32")] * 2, variables)
    np.testing.assert_allclose([each.numpy()[0] for each in variables], [-1, -0.25], rtol=1e-4)
