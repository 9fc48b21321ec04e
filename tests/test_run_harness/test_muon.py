import keras
import numpy as np
import pytest

from run_harness.muon import Muon


def stepped(optimizer, gradient):
    variable = keras.Variable(np.zeros_like(gradient))
    optimizer.apply([gradient], [variable])
    return variable.numpy()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("shape", [(3, 3, 4, 12), (10, 40)])
def test_a_kernel_steps_along_the_orthogonal_factor_of_its_gradient(shape, precision):
    gradient = np.float32(
        np.random.default_rng(0).normal(size=shape) * np.geomspace(1, 30, shape[-1])
    )
    step = stepped(Muon(precision, learning_rate=1.0), gradient).reshape(-1, shape[-1])
    left, _, right = np.linalg.svd(gradient.reshape(step.shape), full_matrices=False)
    inner = -left.T @ step @ right.T / (0.2 * max(step.shape) ** 0.5)
    np.testing.assert_allclose(inner, 0.92 * np.eye(len(inner)), atol=0.3)


def test_a_bias_is_left_to_adam():
    gradient = np.linspace(-1, 2, 20, dtype=np.float32)
    np.testing.assert_array_equal(
        stepped(Muon(), gradient), stepped(keras.optimizers.Adam(), gradient)
    )
