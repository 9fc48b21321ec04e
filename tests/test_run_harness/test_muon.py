import keras
import numpy as np
import pytest

from run_harness.adam import Adam
from run_harness.muon import Muon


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
