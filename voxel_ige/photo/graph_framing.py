"""What `masks` and `framing` do to a cut-out, in TensorFlow's own operations, for an export."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_pipelines import cutouts
from data_pipelines.geometry import frustum
from data_pipelines.shapes.shape import IMAGE_SIZE
from voxel_ige.photo import framing, masks

_LABELLED_SIDE = 256  # Connected components are found at about this size.
_ORIENTATION_TAG = 0x0112
_NO_MASK = (
    "The picture has neither an alpha channel nor a plain background, and an export has no "
    "segmenter. Send a cut-out, or a framed picture of 128 by 128 pixels."
)


class Framed(NamedTuple):
    """The model's uint8 input, the object's alpha in it, and whether it was centred and scaled."""

    shown: tf.Tensor
    alpha: tf.Tensor
    is_reframed: tf.Tensor


def exif_orientation(contents: tf.Tensor) -> tf.Tensor:
    """The orientation in a JPEG's or a PNG's EXIF block, from 1 to 8. Without one it is 1."""

    def in_block(marker: bytes, order: bytes, weights: np.ndarray) -> tf.Tensor:
        pieces = tf.strings.split(contents, marker + order, maxsplit=1)
        rest = tf.strings.reduce_join(pieces[1:])  # It starts at byte 4 of the TIFF header.
        block = tf.cast(tf.io.decode_raw(rest, tf.uint8, fixed_length=2**16), tf.int64)

        def number(offsets: tf.Tensor | int, size: int) -> tf.Tensor:
            places = tf.cast(offsets, tf.int64)[..., None] - 4 + np.arange(size)
            digits = tf.gather(block, tf.clip_by_value(places, 0, 2**16 - 1))
            return tf.reduce_sum(digits * 256 ** np.argsort(weights[:size]), -1)

        directory = number(4, 4)
        entries = directory + 2 + 12 * tf.range(number(directory, 2))
        is_orientation = number(entries, 2) == _ORIENTATION_TAG
        return tf.boolean_mask(number(entries + 8, 2), is_orientation)

    orders = {b"II*\0": np.arange(4), b"MM\0*": -np.arange(4)}
    values = [in_block(m, *order) for m in (b"Exif\0\0", b"eXIf") for order in orders.items()]
    orientation = tf.concat([*values, [1]], 0)[0]
    return tf.cast(tf.where((orientation >= 1) & (orientation <= 8), orientation, 1), tf.int32)


def upright(picture: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """Applies an EXIF orientation."""
    picture = tf.cond(orientation > 4, lambda: tf.transpose(picture, [1, 0, 2]), lambda: picture)
    flips = tf.constant([[False, False], [False, True], [True, True], [True, False]])
    return tf.reverse(picture, tf.where(flips[(orientation - 1) % 4])[:, 0])


def frame(picture: tf.Tensor, span: float, shown_size: int, keeps_any_size: bool) -> Framed:
    """Frames an object with alpha or on a plain background, as `reconstruct` does by default.

    Args:
        picture: RGBA floats in 0..255.
        span: The fraction of the picture's side that a length of 1 covers at the origin.
        shown_size: The side of the framed picture.
        keeps_any_size: Whether a picture that is framed already stays, also if it is not 128².
    """
    colors, alpha = picture[..., :3], picture[..., 3]
    size, flat = tf.cast(tf.shape(alpha), tf.float32), _over_white(colors, alpha[..., None] / 255)
    has_alpha = _share(alpha < tf.reduce_max(alpha) / 2) > 0.005
    differs, is_plain, is_crisp = _against_plain(flat)
    has_mask, is_small = has_alpha | is_plain, tf.reduce_all(size == IMAGE_SIZE)
    alpha = tf.where(has_alpha, alpha, tf.cast(differs | ~is_plain, tf.float32))
    alpha = _without_strays(alpha / tf.reduce_max(alpha))
    colors = tf.where(has_alpha, colors, flat)

    low, high = (tf.cast(each, tf.float32) for each in _bounds(alpha > 0))
    outline, middle = high - low, (low + high) / 2
    diagonal, (least, most) = tf.norm(outline / size) / span, framing.USUAL_DIAGONALS
    is_framed = (size[0] == size[1]) & (least <= diagonal) & (diagonal <= most)
    is_framed &= tf.reduce_max(tf.abs(middle / size - 0.5)) <= framing.USUAL_OFFSET * span
    is_usable = has_alpha | is_small | (is_plain & (is_crisp | is_framed))
    tf.debugging.Assert(is_usable, [_NO_MASK])
    stays = ~has_mask | (is_framed & (is_small | keeps_any_size))

    side = tf.maximum(tf.norm(outline) / span, cutouts.MARGIN * tf.reduce_max(outline))
    scale = shown_size / tf.where(stays, size, side)
    shift = shown_size / 2 - scale * tf.where(stays, size / 2, middle)
    premultiplied = tf.concat([colors, tf.ones_like(colors[..., :1])], -1) * alpha[..., None]
    # Samples beyond the edge would repeat it, so the picture gets a clear margin.
    margin = tf.cast(1 / scale[0], tf.int32) + 2
    small = tf.raw_ops.ScaleAndTranslate(
        images=tf.pad(premultiplied, [[margin, margin], [margin, margin], [0, 0]])[None],
        size=[shown_size] * 2,
        scale=scale,
        translation=shift - scale * tf.cast(margin, tf.float32),
        kernel_type="triangle",
    )[0]
    colors, alpha = tf.math.divide_no_nan(small[..., :3], small[..., 3:]), small[..., 3:]
    is_white = tf.reduce_min(colors, -1) > cutouts.BRIGHTEST
    is_dimmed = _share(tf.boolean_mask(is_white, alpha[..., 0] > 0.5)) > 0.25
    colors = tf.minimum(colors * tf.where(is_dimmed, framing.DIMMED, 1.0), cutouts.BRIGHTEST)

    is_on_white = has_alpha | (tf.reduce_min(flat[0, 0]) > cutouts.BRIGHTEST)
    is_untouched = ~has_mask | (stays & is_on_white & ~is_dimmed)
    untouched = tf.image.resize(flat, [shown_size] * 2, "bicubic", antialias=True)
    shown = tf.where(is_untouched, untouched, _over_white(colors, alpha))
    return Framed(tf.saturate_cast(shown + 0.5, tf.uint8), alpha[..., 0], ~stays)


def bounding_cube(
    logits: tf.Tensor, alpha: tf.Tensor, camera: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The centre and the diagonal of a shape's bounding box, which framing can only guess.

    As in `outlines.fitted`, each column inside the outline has a cell, and none outside it.
    """
    size = logits.shape[0]
    is_inside = tf.image.resize(alpha[..., None], [size, size], "area") > 0.3
    is_full = (logits > 0) | (logits == tf.reduce_max(logits, -1, keepdims=True))
    points = frustum.centres(tf.where(is_full & is_inside), camera, size)
    low, high = tf.reduce_min(points, 0), tf.reduce_max(points, 0)
    is_known = tf.shape(points)[0] > 1
    return tf.where(is_known, (low + high) / 2, 0.0), tf.where(is_known, tf.norm(high - low), 1.0)


def _bounds(mask: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The first index of a 2D mask that is true along each axis, and one past the last."""
    places = [tf.where(tf.reduce_any(mask, axis)) for axis in (1, 0)]
    return tf.stack([*map(tf.reduce_min, places)]), tf.stack([*map(tf.reduce_max, places)]) + 1


def _over_white(colors: tf.Tensor, alpha: tf.Tensor) -> tf.Tensor:
    return colors * alpha + 255 * (1 - alpha)


def _share(mask: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.cast(mask, tf.float32))


def _dilated(values: tf.Tensor, side: tf.Tensor | int) -> tf.Tensor:
    """The maximum over each square of a side."""
    maps = values[None, ..., None]
    for window in ([1, side, 1, 1], [1, 1, side, 1]):
        maps = tf.raw_ops.MaxPoolV2(input=maps, ksize=window, strides=[1] * 4, padding="SAME")
    return maps[0, ..., 0]


def _against_plain(picture: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """What differs from the border, whether that has one colour, and whether edges are crisp."""
    border = tf.concat([picture[0], picture[-1], picture[:, 0], picture[:, -1]], 0)
    backdrop = tf.sort(border, 0)[tf.shape(border)[0] // 2]
    difference = tf.reduce_max(tf.abs(picture - backdrop), -1)
    differs = difference > masks.PLAIN
    is_plain = _share(tf.reduce_max(tf.abs(border - backdrop), -1) <= masks.PLAIN) >= 0.9
    is_faint = (difference > 3) & (difference < 4 * masks.PLAIN)
    faint = 1 - _dilated(tf.cast(~is_faint, tf.float32), 3)
    is_crisp = tf.reduce_mean(faint) < 0.02 * _share(differs)
    return differs, is_plain & tf.reduce_any(differs), is_crisp


def _without_strays(alpha: tf.Tensor) -> tf.Tensor:
    """Keeps the large connected components, and the small ones that lie close to those."""
    alpha, shape = tf.where(alpha > 1 / 15, alpha, 0.0), tf.shape(alpha)
    block = (tf.reduce_max(shape) - 1) // _LABELLED_SIDE + 1
    padded = tf.pad(alpha, tf.stack([[0, 0], -shape % block], 1))
    rows, columns = tf.unstack(tf.shape(padded) // block)
    coarse = tf.reduce_sum(tf.reshape(padded, [rows, block, columns, block]), [1, 3])
    inside, count = tf.sign(coarse), rows * columns + 1

    def spread(labels: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return _dilated(labels, 3) * inside, labels

    start = inside * tf.reshape(tf.range(1, count, dtype=tf.float32), [rows, columns])
    labels = tf.while_loop(lambda new, old: tf.reduce_any(new != old), spread, (start, 0 * start))[
        0
    ]
    labels = tf.cast(labels, tf.int32)
    areas = tf.math.unsorted_segment_sum(coarse, labels, count)
    large = tf.cast(tf.gather(areas >= 0.05 * tf.reduce_max(areas), labels), tf.float32)
    reach = 0.04 * tf.norm([tf.reduce_sum(tf.reduce_max(large, axis)) for axis in (0, 1)])
    beside = _dilated(large, 2 * tf.cast(reach, tf.int32) + 3)
    is_near = tf.math.unsorted_segment_max(beside, labels, count) > 0
    kept = tf.gather(is_near & (areas >= 0.002 * tf.reduce_max(areas)), labels)
    kept = tf.repeat(tf.repeat(kept, block, 0), block, 1)[: shape[0], : shape[1]]
    return tf.ensure_shape(tf.where(kept, alpha, 0.0), [None, None])
