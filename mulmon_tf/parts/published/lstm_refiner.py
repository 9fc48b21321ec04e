"""The published refinement network f_Φ, Table 3, and its 17 inputs, which are IODINE's."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from mulmon_tf import variants
from mulmon_tf.parts.interfaces import Evidence, Refined, softmax_over_slots
from mulmon_tf.parts.published.broadcast_decoder import coordinates
from mulmon_tf.parts.stacks import Perceptron, scaled_glorot
from run_harness.errors import require


def _normalized(maps: tf.Tensor) -> tf.Tensor:
    """Layer norm over one slot's whole map, cut from the gradient."""
    mean, variance = tf.nn.moments(tf.stop_gradient(maps), [2, 3, 4], keepdims=True)
    return tf.stop_gradient((maps - mean) / (tf.sqrt(variance) + 1e-5))


def _leave_one_out(evidence: Evidence) -> tf.Tensor:
    """Each pixel's likelihood without the slot."""
    masks = evidence.decoded.masks
    shares = masks * tf.exp(evidence.fit.slots)
    return (tf.reduce_sum(shares, 1, keepdims=True) - shares) / (1 - masks + 1e-5)


def _coordinates(evidence: Evidence) -> tf.Tensor:
    return tf.constant(coordinates(evidence.image.shape[-1]).transpose(2, 0, 1)[::-1])[None, None]


IMAGE_INPUTS: dict[str, Callable[[Evidence], tf.Tensor]] = {
    "image": lambda evidence: evidence.image[:, None],
    "colors": lambda evidence: evidence.decoded.colors,
    "masks": lambda evidence: evidence.decoded.masks,
    "mask_logits": lambda evidence: evidence.decoded.logits,
    "color_gradient": lambda evidence: _normalized(evidence.color_gradient),
    "mask_gradient": lambda evidence: _normalized(evidence.mask_gradient),
    "mask_posterior": lambda evidence: softmax_over_slots(evidence.fit.slots),
    "likelihood": lambda evidence: _normalized(tf.exp(evidence.fit.pixels)),
    "leave_one_out_likelihood": lambda evidence: _normalized(_leave_one_out(evidence)),
    "coordinates": _coordinates,
}


def image_inputs(evidence: Evidence) -> tf.Tensor:
    """Stacks `IMAGE_INPUTS`: [batch, slots, height, width, 17]."""
    everywhere = tf.zeros_like(evidence.decoded.masks)
    maps = [everywhere + compute(evidence) for compute in IMAGE_INPUTS.values()]
    return tf.transpose(tf.concat(maps, 2), [0, 1, 3, 4, 2])


def vector_inputs(evidence: Evidence) -> tf.Tensor:
    """λ, and its gradient after a layer norm: [batch, slots, 4 z_dims]."""
    gradient = evidence.belief_gradient
    size = gradient.shape[-1]
    mean, variance = tf.nn.moments(gradient, [-1], keepdims=True)
    normalized = (gradient - mean) / (tf.sqrt(variance * size / (size - 1)) + 1e-5)
    return tf.concat([evidence.belief, normalized], -1)


class LstmCell(keras.layers.Layer):
    """An LSTM cell with PyTorch's two biases, so that the authors' weights map one to one."""

    def __init__(self, size: int) -> None:
        super().__init__(dtype="float32")
        self.from_input = keras.layers.Dense(4 * size, dtype="float32")
        self.from_hidden = keras.layers.Dense(4 * size, dtype="float32")

    def call(self, inputs: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor) -> Any:
        gates = self.from_input(inputs) + self.from_hidden(hidden)
        admit, keep, content, emit = tf.split(gates, 4, axis=-1)
        cell = tf.sigmoid(keep) * cell + tf.sigmoid(admit) * tf.tanh(content)
        return tf.sigmoid(emit) * tf.tanh(cell), cell


class LstmRefiner(keras.layers.Layer):
    """λ + f_Φ(a). Its memory starts afresh at each view.

    Args:
        latent_size: z_dims.
        image_size: Side of the pictures.
        stride: Of the four unpadded convolutions: 1 in Table 3, and 2 in the authors' code.
    """

    def __init__(
        self,
        latent_size: int,
        image_size: int,
        stride: int,
        sizes: Mapping[str, int] = variants.paper.sizes,
    ) -> None:
        super().__init__(autocast=False)
        least = 1 + 2 * sum(stride**layer for layer in range(4))
        require(
            image_size >= least,
            f"A refiner of stride {stride} needs pictures of {least} pixels or more, not "
            f"{image_size}. Raise --image_size, or lower --refiner_stride.",
        )
        self.convolutions = [
            keras.layers.Conv2D(factor * sizes["refiner"], 3, stride, activation="relu")
            for factor in (1, 1, 2, 2)
        ]
        self._memory_size = sizes["memory"]
        self.encoder = Perceptron([2 * self._memory_size, self._memory_size])
        self.lstm = LstmCell(self._memory_size)
        # At stride 1 the encoder is so wide that one step of Adam saturates the LSTM. A head of the
        # usual size would then push the log variances the same way at every inner step.
        start = scaled_glorot(0.01 if stride == 1 else 1.0)
        self.head = keras.layers.Dense(2 * latent_size, kernel_initializer=start, dtype="float32")

    def blank_memory(self, belief: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        blank = tf.tile(tf.zeros_like(tf.reshape(belief[..., 0], [-1, 1])), [1, self._memory_size])
        return blank, blank

    def call(self, evidence: Evidence, memory: Any = None) -> Refined:
        maps, vectors = image_inputs(evidence), vector_inputs(evidence)
        maps = tf.reshape(maps, [-1, *maps.shape[2:]])
        for convolution in self.convolutions:
            maps = convolution(maps)
        code = self.encoder(tf.reshape(maps, [-1, maps.shape[1:].num_elements()]))
        inputs = [tf.reshape(vectors, [-1, vectors.shape[-1]]), tf.cast(code, tf.float32)]
        memory = memory or self.blank_memory(evidence.belief)
        hidden, cell = self.lstm(tf.concat(inputs, -1), *memory)
        change = tf.reshape(self.head(hidden), [-1, *evidence.belief.shape[1:]])
        return Refined(evidence.belief + change, (hidden, cell))
