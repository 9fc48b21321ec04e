"""Makes a rendering look like a photograph that has been cut out."""

import functools
import string
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy import ndimage

from data_pipelines import cutouts, images
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.generators.categories.choices import Choices
from data_pipelines.rendering import shading
from data_pipelines.rendering.shading import GBuffer

_PRINT_SIDE, _PRINTS = 128, 600
_SKY_LAMPS = 5


def painted(
    surface: GBuffer, random: np.random.Generator, printed: float, pictures: Sequence[Path] = ()
) -> np.ndarray:
    """The surface's colours, varied, and with the chance `printed` under a label or a picture."""
    saturation = random.uniform(0.4, 1.3)
    mixing = saturation * random.permutation(np.eye(3)) + (1 - saturation) / 3
    colors = surface.colors @ (mixing * random.uniform(0.7, 1.2)).astype(np.float32)
    if random.random() < printed:
        if pictures and random.random() < 0.35:
            label = _picture(pictures[int(random.integers(len(pictures)))])
        else:
            label = packaging(int(random.integers(_PRINTS)))
        ink = _wrapped(label, surface, random, random.uniform(0.7, 2.2))[:, random.permutation(3)]
        ink = ink / np.float32(255)
        if random.random() < 0.4:  # A band or a patch, and not the whole.
            along = surface.points[:, random.choice([2, 2, 2, 0, 1])] - random.normal(0, 0.07)
            ink = np.where((np.abs(along) < random.uniform(0.08, 0.3))[:, None], ink, colors)
        colors += random.choice([1, 1, random.uniform(0.2, 1)]) * (ink - colors)
    if random.random() < 0.6:
        grain = _wrapped(_grain(int(random.integers(64))), surface, random, random.uniform(0.5, 3))
        colors *= 1 + random.uniform(0.01, 0.14) * grain
    # A camera's exposure lifts what is dark.
    colors = np.clip(colors, 0.02, 1)
    return colors * np.float32(colors[::7].max() ** -random.uniform(0, 0.8))


def decorated(surface: GBuffer, random: np.random.Generator, repeats: float) -> np.ndarray:
    """Like `painted`, but a point has the same colour from every side, as a capture needs."""
    label, share = packaging(int(random.integers(_PRINTS))), random.choice([0.1, 0.5, 0.9])
    ink = _wrapped(label, surface, random, repeats) / np.float32(255)
    grain = _wrapped(_grain(int(random.integers(64))), surface, random, repeats)
    return np.clip((surface.colors + share * (ink - surface.colors)) * (1 + 0.05 * grain), 0, 1)


def lit(
    surface: GBuffer,
    colors: np.ndarray,
    grid: np.ndarray,
    camera: Cameras,
    random: np.random.Generator,
) -> np.ndarray:
    """Returns uint8 RGBA under a random sky and lamp. The shape's world `grid` casts shadows."""
    back = camera.pose[:, 2]
    directions = random.normal(0.45 * back + [0, 0, 0.7], 0.6, (1 + _SKY_LAMPS, 3))
    directions[1] = back + random.normal(0, 0.3, 3)
    directions = (directions / np.linalg.norm(directions, axis=1, keepdims=True)).astype(np.float32)
    strengths = np.r_[random.uniform(0, 1) ** 2 * 1.5, random.uniform(0.05, 0.35, _SKY_LAMPS)]
    lamps = strengths[:, None] * np.exp(random.normal(0, 0.06, (len(strengths), 3)))
    reached = shading.irradiance(surface.points, surface.normals, grid, directions)
    light = reached @ lamps.astype(np.float32) + np.float32(random.uniform(0.05, 0.7))
    # The floor keeps light from what is near it, and no room is lit evenly.
    heights = surface.points[:, 2:] - surface.points[:, 2].min()
    light *= 1 - random.uniform(0, 0.5) * np.exp(heights / -random.uniform(0.02, 0.15))
    light *= np.exp(surface.points @ random.normal(0, 0.35, (3, 1)).astype(np.float32))
    light *= random.uniform(0.7, 1.2) / np.quantile(light[::7], 0.9)
    # A light tent or an overcast sky leaves next to no shading.
    contrast = random.uniform(0.05, 0.4) if random.random() < 0.25 else random.uniform(0.4, 0.8)
    shaded = colors * light ** np.float32(contrast)
    if random.random() < 0.5:
        halfway = (directions[0] + back) / (np.linalg.norm(directions[0] + back) + 1e-9)
        facing = np.clip(surface.normals @ halfway.astype(np.float32), 0.5, 1)
        highlight = facing ** np.float32(random.choice([8, 20, 60])) * (reached[:, 0] > 0)
        shaded += random.uniform(0.05, 0.6) * highlight[:, None]
    picture = np.zeros((*surface.mask.shape, 4), np.uint8)
    picture[surface.mask] = images.to_bytes(np.c_[shaded, np.ones(len(shaded), np.float32)])
    return picture


def developed(
    picture: np.ndarray, size: int, random: np.random.Generator, hidden: float = 0.0
) -> np.ndarray:
    """Shrinks RGBA to a size, with a ragged mask and noise.

    With the chance `hidden`, something in front hides a part of the object.
    """
    dice, image = Choices(random), Image.fromarray(picture)
    side = image.width
    if dice.chance(0.2):  # The mask takes in some of the background.
        wobble = _grain(dice.count(0, 63))[: side // 8, : side // 8, 0]
        edge = np.asarray(image.getchannel("A").filter(ImageFilter.BoxBlur(1.5)))
        level = np.asarray(Image.fromarray(wobble).resize(image.size, Image.Resampling.BILINEAR))
        alpha = Image.fromarray(edge > np.clip(dice(70, 150) + 45 * level, 10, 245))
        behind = Image.new("RGBA", image.size, (*images.to_bytes(dice.color() * dice(0.3, 1)), 255))
        image = Image.alpha_composite(behind, image)
        image.putalpha(alpha.convert("L"))
    if dice.chance(hidden):
        x, y, reach = side * dice(0.1, 0.9), side * dice(0.65, 0.95), side * dice(0.08, 0.2)
        ImageDraw.Draw(image).ellipse(
            (x - reach, y - reach, x + reach, y + 2 * reach), (0, 0, 0, 0)
        )
    image = image.resize((size, size), Image.Resampling.BILINEAR)
    pixels = np.array(image)
    colors = pixels[..., :3].astype(np.float32)
    colors += dice.scale(0.5, 6) * random.standard_normal((size, size, 1), np.float32)
    pixels[..., :3] = np.clip(colors, 0, cutouts.BRIGHTEST)
    return pixels


def _wrapped(
    picture: np.ndarray, surface: GBuffer, random: np.random.Generator, repeats: float
) -> np.ndarray:
    """Projects a square picture onto the surface along each axis, as onto the sides of a box."""
    side, axis = len(picture), np.abs(surface.normals).argmax(1)
    x, y, z = surface.points.T * np.float32(repeats * side)
    offsets = random.integers(side, 4 * side, (2, 3))
    rows = np.where(axis == 2, x, -z).astype(np.int32) + offsets[0, axis]
    columns = np.where(axis == 1, x, y).astype(np.int32) + offsets[1, axis]
    return picture.reshape(side**2, -1).take(rows % side * side + columns % side, 0)


@functools.lru_cache(maxsize=1024)
def _picture(path: Path) -> np.ndarray:
    return images.resize(images.flatten(images.read(path)), _PRINT_SIDE)


@functools.cache
def _grain(number: int) -> np.ndarray:
    """Noise that tiles, with a deviation of 1: fur, weave, wood or stains."""
    random = np.random.default_rng([1, number])
    widths = np.exp(random.uniform(np.log(0.4), np.log(8), 2))
    noise = ndimage.gaussian_filter(random.normal(size=(_PRINT_SIDE,) * 2), widths, mode="wrap")
    return (noise / noise.std()).astype(np.float32)[..., None]


@functools.cache
def packaging(number: int) -> np.ndarray:
    """Packaging: panels, spots, stripes and lettering, on a plain ground."""
    dice = Choices(np.random.default_rng([2, number]))
    palette = [dice.main, dice.second, dice.trim, dice.dark, np.full(3, 0.95), dice.color()]
    inks = [tuple(images.to_bytes(color).tolist()) for color in palette]
    image = Image.new("RGB", (2 * _PRINT_SIDE,) * 2, inks[0])
    pen, side = ImageDraw.Draw(image), image.width
    count = int(dice.scale(4, 70))
    for order in range(count):
        x, y, ink = dice(-0.1, 0.9) * side, dice(-0.1, 0.9) * side, dice.pick(*inks)
        width, height = (side * dice.scale(0.05, 0.7) / (1 + order / 12) for _ in range(2))
        kind = dice.pick("panel", "spot", "stripe", "words", "words")
        if kind == "words":
            letters = [dice.pick(*string.ascii_letters, *" " * 9) for _ in range(dice.count(4, 14))]
            size = int(dice.scale(9, 55))
            lines = ["".join(np.roll(letters, line)) for line in range(1 if size > 18 else 4)]
            font = ImageFont.load_default(size)
            pen.text((x, y), "\n".join(lines), ink, font, stroke_width=size // 22)
        elif kind == "stripe":
            pen.line(
                (0, y, side, y + dice.pick(0, 0, dice(-1, 1)) * side), ink, int(height / 4) + 1
            )
        else:
            (pen.rectangle if kind == "panel" else pen.ellipse)((x, y, x + width, y + height), ink)
    return np.asarray(image.reduce(2))
