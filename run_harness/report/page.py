"""Writes a page on which pictures side by side step through their frames together."""

import base64
import dataclasses
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image


@dataclasses.dataclass(frozen=True)
class Section:
    """A row of panels under one slider.

    Attributes:
        heading: Above the panels.
        text: Says what they show.
        panels: The uint8 frames of each, by caption. A panel with one frame stands still.
        steps: The label of each frame.
        seconds: For which each frame shows while the section plays.
        photographic: Stores the frames with some loss, in a tenth of the room.
        warnings: Stand out under the text.
    """

    heading: str
    text: str
    panels: Mapping[str, Sequence[np.ndarray] | np.ndarray]
    steps: Sequence[str] = ()
    seconds: float = 0.12
    photographic: bool = False
    warnings: Sequence[str] = ()


def write_page(path: Path, title: str, origin: object, sections: Sequence[Section]) -> None:
    """Writes one file that needs no other. All text is escaped."""
    fill_template(path, "run_harness.report", title=title, origin=origin, sections=sections)


def fill_template(path: Path, package: str, **values: object) -> None:
    """Writes a package's `page.html`, in which the filter `data_url` embeds a picture."""
    environment = jinja2.Environment(loader=jinja2.PackageLoader(package, "."), autoescape=True)
    environment.filters["data_url"] = data_url
    path.write_text(environment.get_template("page.html").render(values), "utf-8", "replace")


def data_url(pixels: np.ndarray, photographic: bool = True) -> str:
    """Embeds a uint8 picture, with some loss if it is `photographic`."""
    buffer, kind = io.BytesIO(), "webp" if photographic else "png"
    options = {"quality": 75, "method": 0} if photographic else {}
    Image.fromarray(pixels).save(buffer, kind, **options)
    return f"data:image/{kind};base64," + base64.b64encode(buffer.getvalue()).decode()
