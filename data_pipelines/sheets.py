"""Lays pictures out in labelled rows."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps, font_manager
from PIL import Image, ImageDraw, ImageFont

from data_pipelines import images

_GAP, _LINE = 3, 20
_INK = (40, 40, 40)
_LABEL_COLORS = np.array(
    [(0.15, 0.15, 0.17), *np.array(colormaps["tab20"](np.r_[0:14:2, 16:20:2, 1:20:2]))[:, :3]]
)


def color_labels(labels: np.ndarray) -> np.ndarray:
    """Gives each integer its own colour, and 0 a dark one."""
    wrapped = np.where(labels > 0, 1 + (labels.astype(int) - 1) % (len(_LABEL_COLORS) - 1), 0)
    return images.to_bytes(_LABEL_COLORS[wrapped])


def color_values(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Colours a range of numbers from black through red to yellow."""
    return images.to_bytes(colormaps["inferno"]((values - low) / (high - low))[..., :3])


def enlarged(picture: np.ndarray, side: int) -> np.ndarray:
    """Scales a square picture to side², over white, keeping its pixels crisp if it grows."""
    picture = images.flatten(images.to_bytes(picture))
    return images.resize(picture, side, labels=side > len(picture))


def sheet(
    rows: Mapping[str, Sequence[np.ndarray | None] | np.ndarray],
    columns: Sequence[str] = (),
    title: str = "",
    side: int = 128,
) -> np.ndarray:
    """Returns one uint8 picture of labelled rows of square pictures; None leaves a gap."""
    typeface = font_manager.findfont("DejaVu Sans")
    font = ImageFont.truetype(typeface, 13, layout_engine=ImageFont.Layout.BASIC)
    left = int(max(map(font.getlength, "\n".join(rows).split("\n")))) + 4 * _GAP
    top = _GAP + _LINE * (bool(title) + bool(columns))
    pitch = side + _GAP
    width = max(left + pitch * max(map(len, rows.values())), int(font.getlength(title)) + 4 * _GAP)
    canvas = Image.new("RGB", (width, top + pitch * len(rows)), "white")
    pen = ImageDraw.Draw(canvas)
    pen.text((2 * _GAP, _GAP), title, _INK, font)
    for column, label in enumerate(columns):
        pen.text((left + column * pitch + side / 2, top - _LINE / 2), label, _INK, font, "mm")
    for row, (label, pictures) in enumerate(rows.items()):
        pen.text((2 * _GAP, top + row * pitch + side / 2), label, _INK, font, "lm")
        for column, picture in enumerate(pictures):
            if picture is not None:
                place = (left + column * pitch, top + row * pitch)
                canvas.paste(Image.fromarray(enlarged(picture, side)), place)
    return np.asarray(canvas)
