"""Measures printed ArUco or AprilTag markers in a capture's unit."""

import collections
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage

from data_pipelines import images
from data_pipelines.captures.capture import Capture, View
from run_harness.errors import require
from scene_objects import threads

# Each ArUco dictionary of 50, 100 or 250 markers is the start of the one of 1000.
_DICTIONARIES = (
    *(f"DICT_{bits}X{bits}_1000" for bits in range(4, 8)),
    *(f"DICT_APRILTAG_{family}" for family in ("36h11", "36h10", "25h9", "16h5")),
    "DICT_ARUCO_ORIGINAL",
    "DICT_ARUCO_MIP_36h12",
)
_MOST_VIEWS = 32
_LONGEST_SIDE = 2048
_EDGE_WINDOW = 0.07  # In sides of the marker, on each side of an edge: less than its black border.
_MOST_MISS = 0.1  # In sides of the marker: how far a ray may pass from a corner.
_MOST_SKEW = 0.08  # The relative spread of a marker's sides and diagonals.
_LEAST_PARALLAX = np.radians(8)

# For each marker's dictionary and id, its [4, 2] corners in each view that shows it, by name.
Detections = Mapping[tuple[str, int], Mapping[str, np.ndarray]]


class Measurement(NamedTuple):
    """The median side of the markers of one dictionary, and how many were measured."""

    side: float
    dictionary: str
    markers: int


def detect(capture: Capture) -> Detections:
    """Looks for markers of every dictionary, and keeps those that two views show."""
    views = capture.views[:: -(-len(capture) // _MOST_VIEWS)]
    detections: dict[tuple[str, int], dict[str, np.ndarray]] = collections.defaultdict(dict)
    for view, markers in zip(views, threads.each(_markers_in, views), strict=True):
        for marker, corners in markers.items():
            detections[marker][view.name] = corners
    repeated = {marker: seen for marker, seen in detections.items() if len(seen) > 1}
    require(
        repeated,
        f"--marker_size was given, but no ArUco or AprilTag marker is legible in two photos of "
        f"{capture.name}. Leave it out, and set one known length with `edit --size`.",
    )
    return repeated


def _markers_in(view: View) -> dict[tuple[str, int], np.ndarray]:
    lens = view.lens.shrunk(_LONGEST_SIDE)
    grey = Image.fromarray(images.flatten(view.pixels())).convert("L")
    parameters = cv2.aruco.DetectorParameters()
    parameters.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    dictionaries = [cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, n)) for n in _DICTIONARIES]
    detector = cv2.aruco.ArucoDetector(dictionaries, parameters)
    pixels = np.asarray(grey.resize((lens.width, lens.height)))
    corners, ids, _, kinds = detector.detectMarkersMultiDict(pixels)
    if not len(corners):
        return {}
    names = [_DICTIONARIES[kind] for kind in map(int, np.ravel(kinds))]
    markers = list(zip(names, map(int, np.ravel(ids)), strict=True))
    zoom = np.divide([view.lens.width, view.lens.height], [lens.width, lens.height])
    # OpenCV has the first pixel's centre at 0. Copies of one marker cannot be told apart.
    return {
        marker: (_refined(np.reshape(quad, (4, 2)), pixels) + 0.5) * zoom
        for marker, quad in zip(markers, corners, strict=True)
        if markers.count(marker) == 1
    }


def _refined(corners: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Intersects lines that are fitted to a marker's edges, whose corners run clockwise.

    Blur rounds a corner, so the detector's own lie inside the square, but it moves no edge.
    """
    along, across = np.linspace(0.15, 0.85, 16), np.linspace(-1, 1, 13)
    for _ in range(3):
        lines = []
        for start, end in zip(corners, np.roll(corners, -1, 0), strict=True):
            outward = (end - start)[::-1] * [1, -1] / np.linalg.norm(end - start)
            reach = _EDGE_WINDOW * np.ptp(corners @ outward)
            points = start + along[:, None] * (end - start)
            places = points[:, None] + reach * across[:, None] * outward
            profiles = ndimage.map_coordinates(pixels, places.T[::-1], float, 1, "nearest")
            rises = np.diff(profiles, axis=0).clip(1e-3) ** 2
            offsets = reach * (across[1:] + across[:-1]) / 2 @ rises / rises.sum(0)
            points += offsets[:, None] * outward
            normal = np.linalg.svd(points - points.mean(0))[2][1]
            lines.append([*normal, -normal @ points.mean(0)])
        crossings = np.cross(np.roll(lines, 1, 0), lines)
        corners = crossings[:, :2] / crossings[:, 2:]
    return corners


def measure(capture: Capture, detections: Detections) -> Measurement | None:
    """Triangulates each marker, and takes the dictionary with the most consistent sightings."""
    views = {view.name: view for view in capture}
    sides, votes = collections.defaultdict(list), collections.Counter[str]()
    for (dictionary, _), sightings in detections.items():
        seen = [(views[name], corners) for name, corners in sightings.items() if name in views]
        eyes = np.array([view.pose[:, 3] for view, _ in seen])
        rays = np.array([view.lens.rays(corners) @ view.pose[:, :3].T for view, corners in seen])
        if len(seen) > 1 and (side := _side(eyes - eyes[0], rays)):
            sides[dictionary].append(side)
            votes[dictionary] += len(seen)
    if not votes:
        return None
    ((dictionary, _),) = votes.most_common(1)
    return Measurement(float(np.median(sides[dictionary])), dictionary, len(sides[dictionary]))


def _side(eyes: np.ndarray, rays: np.ndarray) -> float | None:
    """From [view, corner, 3] rays. The worst view is dropped until the others meet in a square."""
    while len(eyes) > 1 and (rays[:, 0] @ rays[:, 0].T).min() < np.cos(_LEAST_PARALLAX):
        across = np.eye(3) - rays[..., None] * rays[..., None, :]
        corners = np.linalg.solve(across.sum(0), np.einsum("vcij,vj->ci", across, eyes)[..., None])
        corners = corners[..., 0]
        lengths = np.linalg.norm(corners[[1, 2, 3, 0, 2, 3]] - corners[[0, 1, 2, 3, 0, 1]], axis=1)
        lengths[4:] /= np.sqrt(2)
        offsets = np.einsum("vcij,vcj->vci", across, corners - eyes[:, None])
        misses = np.linalg.norm(offsets, axis=-1).max(1)
        if misses.max() < _MOST_MISS * lengths.mean():
            return float(lengths.mean()) if lengths.std() < _MOST_SKEW * lengths.mean() else None
        eyes, rays = (np.delete(each, misses.argmax(), 0) for each in (eyes, rays))
    return None
