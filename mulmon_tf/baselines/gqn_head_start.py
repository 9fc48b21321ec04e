"""First weights from which GQN learns in minutes. No layer or loss changes.

What a view says of another is a product of its picture and both viewpoints. From Glorot's weights
all three factors are faint, so the network rests at the mean of the views that it saw.
"""

import keras
import numpy as np

from mulmon_tf.baselines.gqn_networks import Draw, Tower

_GATES = (2, 2, 0, 2)  # How far the query's viewpoint shifts each; the third is the content.


def apply(tower: Tower, draw: Draw, color: np.ndarray, viewpoints: np.ndarray) -> None:
    """Reshapes random weights, given the data's median colour and a sample of its viewpoints."""
    for layer in (*tower.skips, *tower.narrow, *tower.wide):
        layer.kernel.assign(2**0.5 * layer.kernel)
    tower.stem.kernel.assign(4 * tower.stem.kernel)
    tower.stem.bias.assign(-color @ tower.stem.kernel.numpy().sum((0, 1)))
    tower.head.kernel.assign(0.6 * tower.head.kernel)
    first, gates = tower.head.filters, draw.generator.gates
    for layer in (tower.skips[1], tower.narrow[1]):
        _switch(layer, first, viewpoints, np.ones(layer.filters))
    _switch(gates, first, viewpoints, np.repeat(_GATES, gates.filters // len(_GATES)))


def _switch(
    layer: keras.layers.Conv2D, first: int, viewpoints: np.ndarray, spreads: np.ndarray
) -> None:
    """The viewpoint, whose channels begin at `first`, shifts each output by about its spread."""
    kernel, count = layer.kernel.numpy(), viewpoints.shape[1]
    shifts = np.array(keras.initializers.RandomNormal(stddev=1)((count, layer.filters)))
    shifts *= spreads / (np.sqrt(viewpoints.var(0).sum()) or 1)
    channels, middle = slice(first, first + count), len(kernel) // 2
    kernel[:, :, channels] = 0
    kernel[middle, middle, channels] = shifts
    layer.kernel.assign(kernel)
    layer.bias.assign(-viewpoints.mean(0) @ shifts)
