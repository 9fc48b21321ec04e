"""Applies corrections to a stored result, and writes a new one."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy import spatial

from data_pipelines import images
from data_pipelines.assets import bodies
from data_pipelines.captures.capture import Capture
from data_pipelines.geometry.mesh import Part
from run_harness.errors import choose, require
from run_harness.storage import files
from scene_objects import pipeline
from scene_objects.editing import solids, stored
from scene_objects.editing.requests import Edits
from scene_objects.export import cameras, frames, outputs, textures
from scene_objects.result import Extraction, Scale, SceneObject

_LOG = logging.getLogger(__name__)


def edit(
    result: files.PathLike,
    out: files.PathLike,
    edits: Edits,
    capture: files.PathLike | None = None,
) -> Extraction:
    """Writes a corrected copy of a result. Objects that do not change keep their textures.

    Args:
        result: A folder that `extract` or `edit` wrote. It is left as it is.
        out: A new folder.
        edits: The corrections.
        capture: The photos, if the result is too old to hold them.
    """
    source = Path(result)
    with files.new_folder(out) as folder:
        before, about = stored.read(source, capture)
        edits.require_among(len(before.objects))
        require(
            len(before.capture) or not (edits.split or edits.add),
            f"{source} holds no photos, which this edit needs. Name them with --capture.",
        )
        after, origins = _edited(before, edits)
        if len(after.capture):
            cameras.write(folder, after.capture, are_ours=not capture)
            views = outputs.write_views(folder, after)
        else:
            views = _relabelled_views(source, folder, about, origins)
        density = about["settings"].get("density", bodies.DENSITY)
        outputs.write(folder, after, density, {"settings": about["settings"], **views})
    return after


def _edited(result: Extraction, edits: Edits) -> tuple[Extraction, list[list[int]]]:
    """Also returns the old numbers that each new object came from."""
    old = dict(enumerate(result.objects, 1))
    groups = {number: sorted(group) for group in edits.merge for number in group}
    kept, appended = [], list[tuple[SceneObject, list[int]]]()
    for number, one in old.items():
        group = groups.get(number, [number])
        if number in edits.drop or number != group[0]:
            continue
        if len(group) > 1:
            members = [old[each] for each in group]
            one = _reshaped(solids.merged([each.mesh for each in members]), members)
        elif number in edits.split:
            one, second = (_reshaped(half, [one]) for half in solids.halves(one.mesh))
            appended.append((second, group))
        mass = next((edits.mass[each] for each in group if each in edits.mass), one.mass)
        kept.append((dataclasses.replace(one, mass=mass), group))
    kept += appended
    for view, place in [_located(result.capture, *click) for click in edits.add]:
        existing = [one.mesh for one, _ in kept]
        kept.append((pipeline.object_at(result.capture, result.stage, view, place, existing), []))
    require(kept, "--drop leaves no object. Keep at least one.")

    objects, origins = [], [group for _, group in kept]
    for number, (one, group) in enumerate(kept, 1):
        objects.append(dataclasses.replace(one, name=f"object_{number:02}"))
        if group != [number] or number in edits.split:
            _LOG.info("Object %d comes from %s.", number, " and ".join(map(str, group)) or "--add")
    names = tuple(f"{each.name}: " for each in result.objects)
    warnings = [each for each in result.warnings if not each.startswith(names)]
    warnings += [f"{each.name}: {warning}" for each in objects for warning in each.warnings]
    result = dataclasses.replace(result, objects=objects, warnings=warnings)
    # A dropped object still hides others in the photos, unless --add has made it anew.
    hidden = [] if edits.add else [old[number].mesh for number in edits.drop]
    result = textures.textured(result, hidden)
    if edits.size:
        number, metres = edits.size
        measured = next((one for one, group in kept if number in group), old[number])
        metres_per_unit = float(metres / measured.box(result.stage.up)[1].max())
        description = f"The real size comes from one object's known length of {metres:g} m."
        result = frames.with_scale(result, Scale(metres_per_unit, "length", description))
    return result, origins


def _located(capture: Capture, photo: str, x: float, y: float) -> tuple[int, tuple[float, float]]:
    """The view, and the place in its stored pixels, of a pixel in a photo as it is displayed."""
    numbers = {view.name: number for number, view in enumerate(capture)}
    number = choose("photo", photo if photo in numbers else Path(photo).stem, numbers)
    lens, turns = capture[number].lens, capture[number].quarter_turns
    width, height = (lens.height, lens.width) if turns % 2 else (lens.width, lens.height)
    require(
        0 <= x < width and 0 <= y < height,
        f"--add={photo}:{x:g},{y:g} is outside that photo, which is {width}×{height}.",
    )
    x, y = x + 0.5, y + 0.5
    for _ in range(turns):
        x, y, width, height = height - y, x, height, width
    return number, (x, y)


def _reshaped(part: Part, sources: Sequence[SceneObject]) -> SceneObject:
    """A new mesh, with the colours, scores and any given mass of those that it was made of."""
    tree = spatial.KDTree(np.concatenate([each.mesh.vertices for each in sources]))
    colors = np.concatenate([each.colors for each in sources])[tree.query(part.vertices)[1]]
    volumes = [each.volume for each in sources]
    fit, seen = np.average([(each.fit, each.seen) for each in sources], 0, volumes).tolist()
    one = SceneObject("", part, colors, fit, seen, sources[int(np.argmax(volumes))].warnings)
    masses = [each.mass for each in sources if each.mass]
    share = 1 if len(sources) > 1 else one.volume / volumes[0]
    return dataclasses.replace(
        one, mass=share * sum(masses) if len(masses) == len(sources) else None
    )


def _relabelled_views(
    source: Path, folder: Path, about: Mapping[str, Any], origins: Sequence[Sequence[int]]
) -> dict[str, Any]:
    """Without the cameras' lenses nothing can be drawn, so the old masks and depths are adapted."""
    _LOG.warning("%s holds no photos. With --capture, the textures would be sharper.", source)
    numbers = np.zeros(256, np.uint8)
    for number, group in enumerate(origins, 1):
        numbers[list(group)] = number
    for name in ("masks", "depth"):
        (folder / name).mkdir()
    for path in files.children(source / "masks", [".png"]):
        mask, depth = map(images.read_labels, (path, source / "depth" / path.name))
        depth = np.where((mask > 0) & (numbers[mask] == 0), 0, depth).astype(np.uint16)
        Image.fromarray(numbers[mask]).save(folder / "masks" / path.name, compress_level=1)
        Image.fromarray(depth).save(folder / "depth" / path.name, compress_level=1)
    return {key: about[key] for key in ("depth_scale", "poses")}
