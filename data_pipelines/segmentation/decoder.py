"""SAM 2.1's prompt encoder and mask decoder."""

import numpy as np
import tensorflow as tf
from jaxtyping import Float, Int

from data_pipelines.segmentation.encoder import Features
from data_pipelines.segmentation.layers import (
    Frozen,
    Linear,
    Normalization,
    Published,
    attend,
    gelu,
)

_NUM_MASKS, _NUM_HEADS = 4, 8
_EPSILON = 1e-5


class Attention(Frozen):
    """Attention with its four projections."""

    def __init__(self, weights: Published) -> None:
        super().__init__()
        self.query, self.key, self.value, self.last = (
            Linear.of(weights / f"{name}_proj") for name in "qkvo"
        )

    def call(self, queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        projected = self.query(queries), self.key(keys), self.value(values)
        return self.last(attend(*projected, _NUM_HEADS))


class Perceptron(Frozen):
    """Linear layers with ReLUs between them."""

    def __init__(self, weights: Published, depth: int = 3) -> None:
        super().__init__()
        names = ["proj_in", *(f"layers.{number}" for number in range(depth - 2)), "proj_out"]
        self.linears = [Linear.of(weights / name) for name in names]

    def call(self, x: tf.Tensor) -> tf.Tensor:
        for layer in self.linears[:-1]:
            x = tf.nn.relu(layer(x))
        return self.linears[-1](x)


class TwoWayBlock(Frozen):
    """The tokens attend to each other and to the picture's cells, and the cells to the tokens."""

    def __init__(self, weights: Published, is_first: bool) -> None:
        super().__init__()
        self._is_first = is_first
        self.within, self.to_cells, self.to_tokens = (
            Attention(weights / name)
            for name in ("self_attn", "cross_attn_token_to_image", "cross_attn_image_to_token")
        )
        self.perceptron = Perceptron(weights / "mlp", 2)
        self.norms = [Normalization(weights / f"layer_norm{n}", _EPSILON) for n in (1, 2, 3, 4)]

    def call(
        self, tokens: tf.Tensor, cells: tf.Tensor, prompt: tf.Tensor, grid: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """`prompt` and `grid` are the position codes of the tokens and of the cells."""
        if self._is_first:
            tokens = self.within(tokens, tokens, tokens)
        else:
            tokens += self.within(tokens + prompt, tokens + prompt, tokens)
        tokens, placed = self.norms[0](tokens), cells + grid
        tokens = self.norms[1](tokens + self.to_cells(tokens + prompt, placed, cells))
        tokens = self.norms[2](tokens + self.perceptron(tokens))
        return tokens, self.norms[3](cells + self.to_tokens(placed, tokens + prompt, tokens))


class Doubling(Frozen):
    """A transposed 2×2 convolution of stride 2."""

    def __init__(self, weights: Published) -> None:
        super().__init__()
        kernel = weights["weight"].transpose(2, 3, 1, 0)
        self.linear = Linear(kernel.reshape(-1, kernel.shape[-1]), np.tile(weights["bias"], 4))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.depth_to_space(self.linear(x), 2)


class PromptEncoder(Frozen):
    """For each prompt: the tokens that will hold the answers, its points, and one of padding."""

    def __init__(self, weights: Published) -> None:
        super().__init__()
        own, names = weights / "prompt_encoder", ("obj_score_token", "iou_token", "mask_tokens")
        self.frequencies = self.hold(own["shared_embedding.positional_embedding"])
        self.kinds = self.hold(np.r_[own["not_a_point_embed.weight"], own["point_embed.weight"]])
        self.answers = self.hold(np.vstack([weights[f"mask_decoder.{n}.weight"] for n in names]))

    def call(self, points: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        labels = tf.pad(labels, [[0, 0], [0, 1]], constant_values=-1)
        places = _fourier(tf.pad(points, [[0, 0], [0, 1], [0, 0]]), self.frequencies)
        asked = tf.where(labels[..., None] < 0, 0.0, places) + tf.gather(self.kinds, labels + 1)
        return tf.concat([tf.tile(self.answers[None], [tf.shape(asked)[0], 1, 1]), asked], 1)


class Decoder(Frozen):
    """Answers each prompt with four masks, and the IoU that it predicts for each."""

    def __init__(self, weights: Published) -> None:
        super().__init__()
        own, transformer = weights / "mask_decoder", weights / "mask_decoder.transformer"
        self.prompts = PromptEncoder(weights)
        self.frequencies = self.hold(weights["shared_image_embedding.positional_embedding"])
        self.no_mask = self.hold(weights["prompt_encoder.no_mask_embed.weight"])
        self.blocks = [TwoWayBlock(transformer / "layers" / n, n == 0) for n in (0, 1)]
        self.last = Attention(transformer / "final_attn_token_to_image")
        self.last_norm = Normalization(transformer / "layer_norm_final_attn", _EPSILON)
        self.doublings = [Doubling(own / f"upscale_conv{number}") for number in (1, 2)]
        self.doubled_norm = Normalization(own / "upscale_layer_norm")
        heads = own / "output_hypernetworks_mlps"
        self.mask_heads = [Perceptron(heads / number) for number in range(_NUM_MASKS)]
        self.iou_head = Perceptron(own / "iou_prediction_head")

    def call(
        self,
        features: Features,
        points: Float[tf.Tensor, "prompts points 2"],
        labels: Int[tf.Tensor, "prompts points"],
    ) -> tuple[Float[tf.Tensor, "prompts 4 side side"], Float[tf.Tensor, "prompts 4"]]:
        """The points are x and y from 0 to 1. A label is SAM's own, with -1 for padding."""
        side, width = features.coarse.shape[1:]
        centres = (tf.range(side, dtype=tf.float32) + 0.5) / side
        places = tf.reshape(tf.stack(tf.meshgrid(centres, centres), -1), [-1, 2])
        grid, prompt = _fourier(places, self.frequencies), self.prompts(points, labels)
        tokens, cells = prompt, tf.reshape(features.coarse, [1, -1, width]) + self.no_mask
        for block in self.blocks:
            tokens, cells = block(tokens, cells, prompt, grid)
        tokens = self.last_norm(tokens + self.last(tokens + prompt, cells + grid, cells))

        x = self.doublings[0](tf.reshape(cells, [-1, side, side, width]))
        x = gelu(self.doubled_norm(x + features.middle))
        x = gelu(self.doublings[1](x) + features.fine)
        filters = tf.stack([head(tokens[:, 2 + n]) for n, head in enumerate(self.mask_heads)], 1)
        return tf.einsum("pmc,pyxc->pmyx", filters, x), tf.sigmoid(self.iou_head(tokens[:, 1]))


def _fourier(points: tf.Tensor, frequencies: tf.Tensor) -> tf.Tensor:
    angles = 2 * np.pi * tf.einsum("...i,ij->...j", 2 * points - 1, frequencies)
    return tf.concat([tf.sin(angles), tf.cos(angles)], -1)
