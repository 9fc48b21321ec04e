"""First weights from which the published networks learn in minutes. No layer or loss changes.

From Glorot's weights they sit on three plateaus in turn: the refiner ignores its inputs, the masks
ignore the coordinates, and the view transformer ignores the viewpoint.
"""

import keras
import numpy as np

from mulmon_tf.inference import Parts
from mulmon_tf.parts.beliefs import SharedPrior
from mulmon_tf.parts.published.broadcast_decoder import BroadcastDecoder, ViewTransformer
from mulmon_tf.parts.published.lstm_refiner import LstmRefiner
from mulmon_tf.parts.stacks import Perceptron

_STEP = 0.5  # Of a mean, against its normalised gradient.
_NARROWING = 2.0  # Of a log-variance, in each inner step.
_ADMITTED = 0.7  # The share of the gradient that the LSTM's content gate gets.
_RAMPS, _SLOPE = 0.6, 1.4  # Their share of the first channels, and their rise in a latent's unit.
_SLIDE = 0.3  # How far that unit moves the picture, whose coordinates are in -1..1.
_TURNING, _TURN = 0.7, 0.7  # The share of hidden units that the viewpoint shifts, and how far.


def apply(parts: Parts, color: np.ndarray, viewpoints: np.ndarray) -> None:
    """Reshapes random weights, given the data's median colour and a sample of its viewpoints."""
    assert isinstance(parts.prior, SharedPrior) and isinstance(parts.refiner, LstmRefiner)
    _descend(parts.refiner)
    _spread(parts.decoder, color)
    if parts.decoder.view_transformer:
        _turn(parts.decoder.view_transformer, viewpoints)
    if parts.prior.belief is not None:
        parts.prior.belief.assign(np.repeat([0, -1], parts.prior.belief.shape[0] // 2))


def _descend(refiner: LstmRefiner) -> None:
    """Some of the LSTM's units pass the gradient on, so the refiner starts as gradient descent."""
    inputs, head = refiner.lstm.from_input.kernel.numpy(), 0.1 * refiner.head.kernel.numpy()
    memory, size = head.shape[0], head.shape[1] // 2
    units = np.arange(min(memory, size))
    inputs[:, 2 * memory + units] = 0
    inputs[2 * size + units, 2 * memory + units] = _ADMITTED
    head[units, units] -= _STEP / (_ADMITTED / 4)  # Two gates, each half open, lie between.
    refiner.lstm.from_input.kernel.assign(inputs)
    refiner.head.kernel.assign(head)
    refiner.head.bias.assign(np.repeat([0, -_NARROWING], size))


def _spread(decoder: BroadcastDecoder, color: np.ndarray) -> None:
    """Masks start varied across the picture, and colours flat."""
    first, *middle, last = decoder.convolutions
    if decoder.view_transformer:
        gains = np.r_[np.ones(first.kernel.shape[2] - 2), 8, 8]
        first.kernel.assign(first.kernel.numpy() * gains[:, None])
    else:
        _slide(first)
    for layer in middle:
        layer.kernel.assign(layer.kernel * 2**0.5)
    last.kernel.assign(last.kernel.numpy() * [0.2, 0.2, 0.2, 4])
    last.bias.assign(np.r_[color, 0])


def _slide(layer: keras.layers.Conv2D) -> None:
    """The first two latents start by moving the picture, so a shape is learned for all places.

    Some channels are ramps over the coordinates less those latents. The others carry the rest.
    """
    kernel, count = layer.kernel.numpy(), round(_RAMPS * layer.filters)
    angles = 2.39996 * np.arange(count)
    slopes = _SLOPE * np.stack([np.cos(angles), np.sin(angles)]) / 9  # Over the nine taps.
    kernel[..., :count] *= 0.2
    kernel[:, :, [0, 1, -2, -1]] = 0
    kernel[:, :, :2, :count], kernel[:, :, -2:, :count] = -slopes, slopes / _SLIDE
    layer.kernel.assign(kernel)
    offsets = keras.initializers.RandomUniform(-_SLOPE, _SLOPE)((count,))
    layer.bias.assign(np.r_[offsets, np.ones(layer.filters - count)])


def _turn(transformer: ViewTransformer, viewpoints: np.ndarray) -> None:
    """The viewpoint switches hidden units on and off.

    Round a ring of cameras, a place in the picture is a product of a latent and the viewpoint, with
    no linear part whose gradient could lead there.
    """
    if transformer.encoder.dense:
        _pass_on(transformer.encoder, viewpoints)
    hidden, last = transformer.projector.dense
    codes = np.array(transformer.encoder(viewpoints))
    kernel, (count, width) = hidden.kernel.numpy(), (codes.shape[1], hidden.units)
    shifts = np.array(keras.initializers.RandomNormal(stddev=_TURN)((count, width)))
    shifts *= (np.arange(width) < _TURNING * width) / (np.sqrt(codes.var(0).sum()) or 1)
    kernel[-count:] = shifts
    hidden.kernel.assign(kernel)
    hidden.bias.assign(-codes.mean(0) @ shifts)
    last.kernel.assign(2 * last.kernel)


def _pass_on(encoder: Perceptron, viewpoints: np.ndarray) -> None:
    """Makes the viewpoint's code linear in it, by weights too large to be unlearned at once."""
    hidden, last = encoder.dense
    half, spread = hidden.units // 2, np.sqrt(viewpoints.var(0).sum()) or 1
    there = 4 * hidden.kernel.numpy()[:, :half] / spread
    back = np.linalg.pinv(there) @ np.eye(len(there), last.units) * (4 / spread)
    hidden.kernel.assign(np.c_[there, -there])
    hidden.bias.assign(-viewpoints.mean(0) @ np.c_[there, -there])
    last.kernel.assign(np.r_[back, -back])
