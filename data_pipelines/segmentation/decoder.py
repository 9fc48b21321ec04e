"""SAM 2.1's prompt encoder and mask decoder."""

import functools

import numpy as np

from data_pipelines.segmentation.encoder import Features
from data_pipelines.segmentation.layers import Layer, attend, dense, gelu, normalize

# What a prompt's point stands for.
PADDING, OUTSIDE, INSIDE, TOP_LEFT, BOTTOM_RIGHT = range(-1, 4)
NUM_MASKS = 4

_NUM_HEADS = 8
_EPSILON = 1e-5


def decode(
    network: Layer, features: Features, points: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns [prompts, 4, side, side] logits, and the [prompts, 4] IoUs predicted for them.

    Args:
        network: From `weights.load`.
        features: The picture's.
        points: [prompts, points, 2], as (x, y) from 0 to 1.
        labels: [prompts, points], what each point stands for.
    """
    decoder, side = network / "mask_decoder", len(features.coarse)
    cells = features.coarse.reshape(1, side**2, -1) + network["prompt_encoder.no_mask_embed.weight"]
    prompt = _tokens(network, points, labels)
    tokens, cells = _transform(decoder / "transformer", prompt, cells, _grid(network, side))

    x = _double(decoder / "upscale_conv1", cells.reshape(len(points), side, side, -1))
    x = gelu(normalize(decoder / "upscale_layer_norm", x + features.middle))
    x = gelu(_double(decoder / "upscale_conv2", x) + features.fine)
    heads = decoder / "output_hypernetworks_mlps"
    filters = np.stack([_head(heads / i, tokens[:, 2 + i]) for i in range(NUM_MASKS)], 1)
    logits = filters @ x.reshape(len(x), -1, x.shape[-1]).swapaxes(1, 2)
    ious = 0.5 + 0.5 * np.tanh(_head(decoder / "iou_prediction_head", tokens[:, 1]) / 2)
    return logits.reshape(len(x), NUM_MASKS, *x.shape[1:3]), ious


def _tokens(network: Layer, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each prompt: the tokens that will hold the answers, its points, and one of padding."""
    encoder = network / "prompt_encoder"
    labels = np.pad(labels, [(0, 0), (0, 1)], constant_values=PADDING)
    places = _fourier(encoder / "shared_embedding", np.pad(points, [(0, 0), (0, 1), (0, 0)]))
    asked = places + encoder["point_embed.weight"][labels]
    asked[labels == PADDING] = encoder["not_a_point_embed.weight"]
    names = ("obj_score_token", "iou_token", "mask_tokens")
    answers = np.concatenate([network[f"mask_decoder.{name}.weight"] for name in names])
    return np.concatenate([np.tile(answers, (len(asked), 1, 1)), asked], 1)


@functools.lru_cache(maxsize=2)
def _grid(network: Layer, side: int) -> np.ndarray:
    """The code of each cell's centre."""
    centres = (np.arange(side) + 0.5) / side
    points = np.stack(np.meshgrid(centres, centres), -1).reshape(-1, 2)
    return _fourier(network / "shared_image_embedding", points)


def _fourier(layer: Layer, points: np.ndarray) -> np.ndarray:
    angles = 2 * np.pi * (2 * points - 1) @ layer["positional_embedding"]
    return np.concatenate([np.sin(angles), np.cos(angles)], -1, dtype=np.float32)


def _transform(
    transformer: Layer, prompt: np.ndarray, cells: np.ndarray, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The two-way transformer: tokens read the picture's cells, and the cells read them back."""
    tokens = prompt
    for index in range(2):
        layer = transformer / "layers" / index
        if index == 0:
            tokens = _attention(layer / "self_attn", tokens, tokens, tokens)
        else:
            asking = tokens + prompt
            tokens = tokens + _attention(layer / "self_attn", asking, asking, tokens)
        tokens = normalize(layer / "layer_norm1", tokens, _EPSILON)

        placed = cells + grid
        read = _attention(layer / "cross_attn_token_to_image", tokens + prompt, placed, cells)
        tokens = normalize(layer / "layer_norm2", tokens + read, _EPSILON)
        mixed = dense(layer / "mlp.proj_out", dense(layer / "mlp.proj_in", tokens).clip(0))
        tokens = normalize(layer / "layer_norm3", tokens + mixed, _EPSILON)
        read = _attention(layer / "cross_attn_image_to_token", placed, tokens + prompt, tokens)
        cells = normalize(layer / "layer_norm4", cells + read, _EPSILON)

    last = transformer / "final_attn_token_to_image"
    read = _attention(last, tokens + prompt, cells + grid, cells)
    return normalize(transformer / "layer_norm_final_attn", tokens + read, _EPSILON), cells


def _attention(layer: Layer, asking: np.ndarray, asked: np.ndarray, told: np.ndarray) -> np.ndarray:
    queries, keys = dense(layer / "q_proj", asking), dense(layer / "k_proj", asked)
    return dense(layer / "o_proj", attend(queries, keys, dense(layer / "v_proj", told), _NUM_HEADS))


def _double(layer: Layer, x: np.ndarray) -> np.ndarray:
    """A transposed 2×2 convolution of stride 2, on [prompts, side, side, channels]."""
    count, side, _, width = x.shape
    y = x.reshape(-1, width) @ layer["weight"].transpose(0, 2, 3, 1).reshape(width, -1)
    y = y.reshape(count, side, side, 2, -1).swapaxes(2, 3).reshape(count, 2 * side, 2 * side, -1)
    y += layer["bias"]
    return y


def _head(layer: Layer, x: np.ndarray) -> np.ndarray:
    x = dense(layer / "layers.0", dense(layer / "proj_in", x).clip(0)).clip(0)
    return dense(layer / "proj_out", x)
