"""Pictures of one still scene with their cameras, in the frame and unit that they came in."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from data_pipelines import images
from data_pipelines.cameras.lenses import Lens
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.captures import layers
from data_pipelines.formats import mask_files
from data_pipelines.formats.camera_files.posed_picture import PosedPicture
from run_harness.errors import UserError, require

_LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class View:
    """One picture of a capture. Nothing is decoded until it is asked for, and nothing is kept.

    Every array has the size of `lens`, which is that of the stored pixels: EXIF's orientation is
    not applied. The exception is a camera that describes the turned picture; see `upright`.

    Attributes:
        name: The file's name without its ending, with more of its path if it takes that to be
            unique in the capture.
        folder: What the entry's files are relative to.
        entry: What the camera file says.
        content: The picture's file, if it is not on disk, as a video's frame is not.
    """

    name: str
    folder: Path
    entry: PosedPicture
    content: bytes | None = dataclasses.field(default=None, repr=False)

    @property
    def path(self) -> Path:
        return self.folder / self.entry.file

    @property
    def pose(self) -> np.ndarray:
        """[3, 4], camera to world. The columns are right, up, back and position."""
        return self.entry.pose

    @property
    def orientation(self) -> int:
        """The EXIF orientation, from 1 to 8."""
        return self._header[2]

    @property
    def upright(self) -> bool:
        """Whether the camera, and so every array, is that of the picture as EXIF turns it.

        So it is in `viewpoints.csv`, and where only the turned picture has the stated shape.
        """
        height, width, orientation = self._header
        is_turned = orientation > 4 and not self._fits(height, width) and self._fits(width, height)
        return orientation > 1 and (self.entry.upright or is_turned)

    @property
    def quarter_turns(self) -> int:
        """How often `np.rot90` must turn an array of this view to stand it as EXIF says."""
        return 0 if self.upright else {8: 1, 3: 2, 6: 3}.get(self.orientation, 0)

    @functools.cached_property
    def lens(self) -> Lens:
        """Maps between the pixels and rays in the camera's own axes."""
        height, width, orientation = self._header
        if self.upright and orientation > 4:
            height, width = width, height
        require(
            self._fits(height, width) or not self._fits(width, height),
            f"{self.path} is {width}×{height}, and lies on its side against the size in "
            f"{self.entry.named_by}. Use the pictures that the cameras were found from.",
        )
        rows, columns = self.entry.calibration.size or (height, width)
        require(
            self._fits(height, width),
            f"{self.path} is {width}×{height}, and {self.entry.named_by} states {columns:g}×"
            f"{rows:g}, so it was cropped or stretched. Use the whole picture, or state its own "
            "size and intrinsics.",
        )
        stated = self.entry.calibration
        lens = stated.lens(height, width, self.entry.reduction)
        cx, cy = lens.intrinsics[2:]
        is_centred = max(abs(cx / width - 0.5), abs(cy / height - 0.5)) < (
            0.5 if stated.size else 0.1
        )
        require(
            is_centred or not stated.must_be_centred,
            f"{self.path} is {width}×{height}, and its principal point of {cx:.0f}, {cy:.0f} is "
            "far from the middle, as if for another size. State in the calibration the width and "
            "height that it is for.",
        )
        return lens

    @property
    def has_mask(self) -> bool:
        return bool(self.entry.mask or self.entry.object_masks)

    @property
    def has_depth(self) -> bool:
        return bool(self.entry.depth)

    def pixels(self) -> np.ndarray:
        """[height, width, 3] uint8, or RGBA if the picture has transparency."""
        return images.read(self.content or self.path, self.path, self.upright)

    def mask(self) -> np.ndarray | None:
        """[height, width] int32 object ids, alike in all views, with 0 for the background."""
        if self.entry.mask:
            return self._layer(self.entry.mask, mask_files.object_ids).astype(np.int32)
        if not self.entry.object_masks:
            return None
        mask = np.zeros((self.lens.height, self.lens.width), np.int32)
        for number, file in self.entry.object_masks:
            mask[self._layer(file, layers.is_covered) > 0] = number
        return mask

    def usable(self) -> np.ndarray | None:
        """[height, width] booleans, false where a mask says to ignore the picture."""
        kept = self._layer(self.entry.usable, layers.is_covered) > 0 if self.entry.usable else None
        if not self.entry.ignored:
            return kept
        others = self._layer(self.entry.ignored, layers.is_covered) == 0
        return others if kept is None else kept & others

    def depth(self) -> np.ndarray | None:
        """[height, width] float32 along the optical axis, in the pose's unit. 0 is unknown."""
        if not self.entry.depth:
            return None
        depth = self._layer(self.entry.depth, layers.read_depth) * np.float32(
            self.entry.depth_scale
        )
        if self.entry.confidence:
            depth *= self._layer(self.entry.confidence, layers.read_depth) > 0
        return depth

    def square(self, size: int, alpha: bool = True) -> tuple[np.ndarray, Cameras]:
        """The central square at size² as a pinhole would have taken it, and that camera.

        Args:
            size: Its side.
            alpha: Keeps transparency. Otherwise the picture is laid over white.
        """
        pixels = self.pixels() if alpha else images.flatten(self.pixels())
        return self._squared(pixels, size, False), self._square_lens(size).camera(self.pose)

    def square_mask(self, size: int) -> np.ndarray | None:
        """The mask of `square`."""
        mask = self.mask()
        return None if mask is None else self._squared(mask, size, True)

    def _square_lens(self, size: int) -> Lens:
        box = images.central_square(self.lens.height, self.lens.width)
        return self.lens.resized(size, size, box).pinhole()

    def _squared(self, picture: np.ndarray, size: int, labels: bool) -> np.ndarray:
        if self.lens.is_pinhole:
            return images.resize(picture, size, labels)
        return self.lens.redraw(picture, self._square_lens(size), labels)

    @functools.cached_property
    def _header(self) -> tuple[int, int, int]:
        return images.size(self.content or self.path, self.path)

    def _fits(self, height: int, width: int) -> bool:
        """Tells whether this is the stated size at some scale, give or take rounding."""
        rows, columns = self.entry.calibration.size or (height, width)
        return abs(height * columns - width * rows) <= rows + columns

    def _layer(self, file: str, read: Callable[[Path], np.ndarray]) -> np.ndarray:
        """Lays a mask or depth map on the picture. It may be of the stored or the shown pixels."""
        path, height, width = self.folder / file, self.lens.height, self.lens.width
        layer = read(path)  # As a viewer shows it.
        layouts = [layer]
        if self.orientation > 1:
            turned = images.oriented(layer, self.orientation, inverse=not self.upright)
            if path.suffix.lower() == ".npy" or images.size(path)[2] == 1:
                layouts.append(turned)
            elif not self.upright:
                layouts = [turned]
        fitting = [
            layers.resized(each, height, width)
            for each in layouts
            if each.size and abs(each.shape[0] / each.shape[1] - height / width) < 0.02
        ]
        require(
            fitting,
            f"{path} is {layer.shape[1]}×{layer.shape[0]}, and its picture {width}×{height}. "
            "Give it that shape.",
        )
        if len(fitting) == 1 or read is layers.read_depth:
            return fitting[0]
        return layers.best_aligned(fitting[0], fitting[1], self.pixels())


@dataclasses.dataclass(frozen=True)
class Capture:
    """The views of one scene. Iterate over it, or index it.

    Attributes:
        name: That of its folder or video.
        format: "viewpoints.csv", "transforms.json", "colmap", "bop", "polycam", "stray", "llff",
            "idr", "tum", "photos" or "video".
        views: Those that have a picture and a camera.
        left_out: For each other picture, why: it is missing, say, or could not be placed.
        points: [N, 3] sparse points in the frame of the poses, if COLMAP found the cameras.
        cameras_were_estimated: Whether we found the cameras, so that their frame means nothing.
        seconds_to_locate: How long that took.
        metres_per_unit: The unit of the poses and depths, if the format defines one.
    """

    name: str
    format: str
    views: Sequence[View]
    left_out: Mapping[str, str]
    points: np.ndarray | None = dataclasses.field(default=None, repr=False, compare=False)
    cameras_were_estimated: bool = False
    seconds_to_locate: float = dataclasses.field(default=0.0, compare=False)
    metres_per_unit: float | None = None

    def __len__(self) -> int:
        return len(self.views)

    def __iter__(self) -> Iterator[View]:
        return iter(self.views)

    def __getitem__(self, index: int) -> View:
        return self.views[index]

    def unreadable(self) -> dict[str, str]:
        """The cause for each view, by name, whose picture is empty, cut short or no picture."""
        causes = {}
        for view in self:
            try:
                images.verify(view.content or view.path, view.path)
            except UserError as error:
                causes[view.name] = str(error)
        return causes


def gather(
    source: Path,
    kind: str,
    folder: Path,
    entries: Sequence[PosedPicture],
    left_out: Mapping[str, str],
    contents: Mapping[str, bytes] | None = None,
) -> Capture:
    """Makes a capture of entries whose files are known to exist, and warns of those left out."""
    for reason in dict.fromkeys(left_out.values()):
        names = [name for name, why in left_out.items() if why == reason]
        share = f"{len(names)} of {len(entries) + len(left_out)}"
        shown = ", ".join(names[:20]) + (f" and {len(names) - 20} more" if names[20:] else "")
        _LOG.warning("%s: skipped %s pictures (%s): %s.", source, share, reason, shown)
    views = [
        View(name, folder, entry, (contents or {}).get(entry.file))
        for name, entry in zip(_unique_names(entries), entries, strict=True)
    ]
    return Capture(source.absolute().name, kind, views, left_out)


def _unique_names(entries: Sequence[PosedPicture]) -> list[str]:
    """Names that differ even where a file system ignores letter case."""
    paths = [PurePosixPath(entry.file) for entry in entries]
    for names in ([p.stem for p in paths], ["_".join([*p.parts[:-1], p.stem]) for p in paths]):
        if len(set(map(str.casefold, names))) == len(names):
            return names
    return [f"{number}_{path.stem}" for number, path in enumerate(paths)]
