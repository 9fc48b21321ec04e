"""Writes the photos and cameras that were used, as nerfstudio and a second run read them."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from data_pipelines import images
from data_pipelines.cameras import distortions
from data_pipelines.cameras.lenses import Lens
from data_pipelines.captures.capture import Capture, View
from run_harness.storage import files
from scene_objects import threads


def write(folder: Path, capture: Capture, are_ours: bool = False) -> None:
    """Writes `transforms.json` and `images/`.

    The photos are encoded again, so that a result that is passed on does not say where they were
    taken. If they `are_ours`, from an earlier result, they are copied.
    """
    (folder / "images").mkdir()
    has_usable = any(view.entry.usable or view.entry.ignored for view in capture)
    if has_usable:
        (folder / "usable").mkdir()

    def frame(view: View) -> dict[str, Any]:
        lens = view.lens if _model(view.lens) else view.lens.pinhole()
        if are_ours:
            file = f"images/{view.path.name}"
            shutil.copyfile(view.path, folder / file)
        else:
            file = _write_photo(folder, view, lens)
        entry = {"file_path": file, "transform_matrix": [*view.pose.tolist(), [0, 0, 0, 1]]}
        if has_usable:  # nerfstudio wants a mask for every picture, or for none.
            usable = view.usable()
            usable = np.ones((lens.height, lens.width), bool) if usable is None else usable
            pixels = view.lens.redraw(images.to_bytes(usable), lens, labels=True)
            entry["mask_path"] = f"usable/{view.name}.png"
            images.write(folder / f"usable/{view.name}.png", pixels)
        intrinsics = dict(zip(("fl_x", "fl_y", "cx", "cy"), lens.intrinsics, strict=True))
        return {**entry, "w": lens.width, "h": lens.height, **intrinsics, **_model(lens)}

    frames = threads.each(frame, capture.views)
    files.write_json(
        folder / "transforms.json", {"camera_model": frames[0]["camera_model"], "frames": frames}
    )


def _write_photo(folder: Path, view: View, lens: Lens) -> str:
    pixels, exif = view.lens.redraw(view.pixels(), lens), Image.Exif()
    if view.quarter_turns:
        exif[ExifTags.Base.Orientation] = view.orientation
    file = f"images/{view.name}.{'png' if pixels.shape[-1] == 4 else 'jpg'}"
    Image.fromarray(pixels).save(folder / file, quality=95, compress_level=1, exif=exif)
    return file


def _model(lens: Lens) -> dict[str, Any]:
    """The lens in nerfstudio's terms, or nothing if it has no such model."""
    given = lens.distortion
    if lens.is_pinhole:
        return {"camera_model": "OPENCV"}
    if given == distortions.Panorama():
        return {"camera_model": "EQUIRECTANGULAR"}
    if isinstance(given, distortions.Radial) and len(given.coefficients) <= 4:
        terms = {f"k{number}": term for number, term in enumerate(given.coefficients, 1)}
        if given == distortions.brown(given.coefficients, given.tangential):
            p1, p2 = given.tangential
            return {"camera_model": "OPENCV", **terms, "p1": p1, "p2": p2}
        if given == distortions.fisheye(given.coefficients):
            return {"camera_model": "OPENCV_FISHEYE", **terms}
    return {}
