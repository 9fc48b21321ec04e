import keras
import numpy as np
import pytest

from run_harness.training.soap import Soap


def in_numpy(gradients, rate):
    """The method written out for one matrix, with each sum kept whole."""
    rows, columns = gradients[0].shape
    weights, square, axes = 0, np.zeros((rows, columns)), [np.eye(rows), np.eye(columns)]
    for step in range(1, len(gradients) + 1):
        ages, seen = np.arange(step)[::-1], gradients[:step]
        mean = np.average(seen, 0, 0.9**ages)
        left, right = axes
        square = 0.98 * square + 0.02 * (left.T @ seen[-1] @ right) ** 2
        along = left.T @ mean @ right / (np.sqrt(square / (1 - 0.98**step)) + 1e-8)
        weights -= rate * left @ along @ right.T
        if step < 4 or step % 20 == 0:
            for side, sums in enumerate(("t,tij,tkj->ik", "t,tji,tjk->ik")):
                if len(axes[side]) <= 600:
                    axes[side] = np.linalg.eigh(np.einsum(sums, 0.98**ages, seen, seen))[1]
            square = (axes[0].T @ left) ** 2 @ square @ (right.T @ axes[1]) ** 2
    return weights


@pytest.mark.parametrize("shape", [(3, 2, 6), (601, 3)])
def test_it_takes_the_steps_of_the_method(shape):
    gradients = np.random.default_rng(0).normal(size=(25, *shape)).astype(np.float32)
    variable, optimizer = keras.Variable(np.zeros(shape, np.float32)), Soap(learning_rate=0.1)
    for gradient in gradients:
        optimizer.apply([gradient], [variable])
    expected = in_numpy(np.float64(gradients.reshape(25, -1, shape[-1])), 0.1)
    np.testing.assert_allclose(variable.numpy().reshape(expected.shape), expected, atol=1e-3)
