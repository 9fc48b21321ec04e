"""The files that `voxel-ige reconstruct` writes."""

import concurrent.futures
import dataclasses
import functools
import logging
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import threadpoolctl
from scipy.spatial.transform import Rotation

from data_pipelines import images
from data_pipelines.assets import bodies
from data_pipelines.formats import colored_meshes, grids, meshes
from data_pipelines.geometry import mesh as parts, surfaces
from data_pipelines.geometry.mesh import Part
from data_pipelines.segmentation.prompt import Prompt
from run_harness.errors import UserError
from run_harness.report import Section, write_page
from run_harness.storage import files
from voxel_ige.configs import MeshSettings, ViewSettings
from voxel_ige.model import IGENet
from voxel_ige.photo import inputs, reconstruction, report, texture_photos
from voxel_ige.photo.result import Reconstruction

_LOG = logging.getLogger(__name__)
_MOST_ON_A_PAGE = 24
_MOST_THREADS = 4


class _Written(NamedTuple):
    about: dict[str, Any]
    section: Section | None


def reconstruct_files(
    model: IGENet,
    pictures: Sequence[files.PathLike],
    out: files.PathLike,
    formats: Sequence[str] = ("obj", "npy"),
    view: ViewSettings | None = None,
    *,
    mask: files.PathLike | None = None,
    cameras: files.PathLike | None = None,
    mesh: MeshSettings | None = None,
    hull: bool = False,
    point: Sequence[float] = (),
    box: Sequence[float] = (),
) -> None:
    """Writes each picture's shape in some formats and its preview, and one page for all.

    A picture that cannot be used is skipped with a warning, unless none can.

    Args:
        model: A trained model.
        pictures: Files, or folders of them.
        out: A new folder.
        formats: Endings from `grids.SUFFIXES`.
        view: The camera, and the frame of the result.
        mask: A picture's mask, a folder of masks that are named as the pictures are, or "none".
        cameras: A camera file. The pictures, or by default all that it lists, then give one shape.
        mesh: Its size, origin and triangle budget.
        hull: Also writes convex pieces in each mesh format, and an asset for simulators.
        point: The x and y of a pixel of the object, which chooses it in a single photo.
        box: The left, top, right and bottom of a box round it, likewise.
    """
    view, mesh = view or ViewSettings(), mesh or MeshSettings()
    suffixes = list(dict.fromkeys("." + name.lower().lstrip(".") for name in formats))
    for suffix in suffixes:
        grids.require_suffix(suffix)
    if hull and not set(suffixes) & set(meshes.WRITTEN_SUFFIXES):
        raise UserError("--hull needs a mesh format among --formats, such as obj.")
    jobs: dict[str, tuple[str, Callable[[], Reconstruction]]] = {}
    paths = [] if cameras else inputs.find(pictures, mask)
    prompt = reconstruction.checked_prompt(point, box, len(paths) == 1 and not mask)
    if cameras:
        posed = inputs.PosedPhotos.find(cameras, pictures, mask)
        jobs["shape"] = posed.name, lambda: _posed(model, posed, view, mesh)
    else:
        given = [None] if prompt else inputs.masks_for(paths, mask)
        for path, name, own in zip(paths, _distinct_names(paths), given, strict=True):
            jobs[name] = path.name, functools.partial(_single, model, path, own, prompt, view, mesh)

    with files.new_folder(out) as folder:
        writer = _Writer(folder, suffixes, hull, str(model.origin), view, mesh)
        written, skipped = _run(jobs, writer)
        first, *others = (each.about["camera"] for each in written.values())
        about = {
            **model.origin.as_dict(),
            "camera": first if all(each == first for each in others) else None,
            **dataclasses.asdict(view),
            **dataclasses.asdict(mesh),
            "shapes": {name: each.about for name, each in written.items()},
            "skipped": skipped,
        }
        files.write_json(folder / "reconstruction.json", about)
        sections = [each.section for each in written.values() if each.section]
        sections += [Section("Skipped", "", {}, warnings=list(skipped.values()))] if skipped else []
        write_page(folder / "index.html", "Shapes from photos", model.origin, sections)


def _single(
    model: IGENet,
    path: Path,
    mask: files.PathLike | None,
    prompt: Prompt,
    view: ViewSettings,
    mesh: MeshSettings,
) -> Reconstruction:
    pixels, cutout = reconstruction.prepare(path, mask, prompt=prompt)
    return reconstruction.single(model, pixels, cutout, view, mesh)


def _posed(
    model: IGENet, posed: inputs.PosedPhotos, view: ViewSettings, mesh: MeshSettings
) -> Reconstruction:
    result = reconstruction.several(model, *posed.read(), view, mesh)
    workings = result.workings
    assert workings is not None
    pairs = zip(workings.photos, posed.views, strict=True)
    photos = [texture_photos.at_full_size(*pair, workings.solid.part) for pair in pairs]
    return dataclasses.replace(result, workings=dataclasses.replace(workings, photos=photos))


def _run(
    jobs: dict[str, tuple[str, Callable[[], Reconstruction]]], writer: "_Writer"
) -> tuple[dict[str, _Written], dict[str, str]]:
    """Returns what each job wrote, and why each of the others was skipped."""

    def attempt(number: int, name: str) -> _Written | UserError:
        label, make = jobs[name]
        try:
            result = make()
        except UserError as error:
            return error
        return writer.write(result, name, label, on_page=number < _MOST_ON_A_PAGE)

    written, skipped = {}, {}
    pool = concurrent.futures.ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    # Each photo has a core to itself, for which the matrix library's own threads would only fight.
    limits = threadpoolctl.threadpool_limits(1 if len(jobs) > 1 else None, "blas")
    try:
        outcomes = pool.map(attempt, range(len(jobs)), jobs)
        for name, outcome in zip(jobs, outcomes, strict=True):
            if isinstance(outcome, UserError):
                skipped[name] = str(outcome)
                if len(jobs) > 1:
                    _LOG.warning("Skipped: %s", outcome)
            else:
                written[name] = outcome
                _LOG.info("%s: %s.", outcome.about["picture"], outcome.about["summary"])
    finally:
        pool.shutdown(cancel_futures=True)
        limits.restore_original_limits()
    if not written:
        raise UserError(next(iter(skipped.values())))
    return written, skipped


@dataclasses.dataclass(frozen=True)
class _Writer:
    folder: Path
    suffixes: Sequence[str]
    hull: bool
    origin: str
    view: ViewSettings
    mesh: MeshSettings

    def write(self, result: Reconstruction, name: str, label: str, on_page: bool) -> _Written:
        part, workings = result.mesh, result.workings
        assert workings is not None
        texture = result.texture if {".obj", ".glb"} & set(self.suffixes) else None
        for suffix in self.suffixes:
            path = self.folder / f"{name}{suffix}"
            if suffix not in meshes.WRITTEN_SUFFIXES:
                grids.write(path, result.occupancy, self.origin)
            elif len(part.faces):
                colored_meshes.write(path, part, result.colors, self.origin, texture)
                if self.hull:
                    path = self.folder / f"{name}.hull{suffix}"
                    colored_meshes.write_parts(path, result.convex_pieces, self.origin)
            else:
                _LOG.warning("The model found nothing in %s, so it gets no %s.", label, suffix)
        sheet = report.preview(result, workings, self.origin)
        (self.folder / f"{name}.preview.png").write_bytes(images.encode_png(sheet))
        about = _about(result, label)
        if self.hull and len(part.faces):
            about["asset"] = self._write_asset(result, _portable(name))
        section = report.section(result, workings, label, about["summary"]) if on_page else None
        return _Written(about, section)

    def _write_asset(self, result: Reconstruction, name: str) -> dict[str, Any]:
        """Stands the mesh on the origin with z up, at its given size or else a nominal one."""
        assert result.workings and result.texture
        turn = surfaces.to_z_up(self.view.up)
        if result.angles is None:  # Posed photos keep their cameras' frame.
            turn = Rotation.align_vectors([0, 0, 1], result.workings.up)[0].as_matrix()
        low, high = parts.bounds([result.mesh.mapped(turn)])
        is_known = bool(self.mesh.size or self.mesh.height)
        scale = 1.0 if is_known else bodies.NOMINAL_SIZE / (high - low).max()
        foot = np.r_[(low + high)[:2] / 2, low[2]]

        def stood(part: Part) -> Part:
            return part.mapped(turn).moved(-foot).scaled(scale)

        shape, pieces = stood(result.mesh), [*map(stood, result.convex_pieces)]
        body = bodies.Body(name, shape, result.texture, pieces, bodies.DENSITY * shape.volume)
        body.write(self.folder / "assets" / name)
        return {
            "folder": f"assets/{name}",
            "size": (scale * (high - low)).tolist(),
            "size_source": "given" if is_known else "nominal",
            "mass": body.mass,
        }


def _portable(name: str) -> str:
    """A name that is safe in OBJ, XML and a file system."""
    return re.sub(r"[^\w.-]|^\.", "_", name)


def _about(result: Reconstruction, label: str) -> dict[str, Any]:
    sources = sorted({each.source for each in result.cutouts})
    elevation, fov = result.angles or (None, None)
    facts = [
        f"{len(result.cutouts)} views" if elevation is None else f"elevation {elevation:.0f}°",
        f"mask: {', '.join(sources)}",
        f"{len(result.mesh.faces):,} triangles",
        *result.notes,
    ]
    return {
        "picture": label,
        "summary": "; ".join(facts),
        "elevation": elevation,
        "fov": fov,
        "camera": result.camera.vectors().tolist(),
        "cube": result.cube,
        "masks": [each.source for each in result.cutouts],
        "warnings": list(
            dict.fromkeys(warning for each in result.cutouts for warning in each.warnings)
        ),
        "notes": result.notes,
    }


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    """Names under which no two pictures' files meet: not their hulls, nor their materials."""
    names, taken = [], set[str]()

    def folded(name: str) -> str:
        return _portable(name.casefold().removesuffix(".hull"))

    for path in paths:
        name, number = path.stem, 1
        while folded(name) in taken:
            number += 1
            name = f"{path.stem}-{number}"
        names.append(name)
        taken.add(folded(name))
    return names
