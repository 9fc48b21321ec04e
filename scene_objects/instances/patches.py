"""The surface in small cubes, which are the units that clustering groups."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Int
from scipy import sparse, spatial

from scene_objects.instances.surface import Surface

Owners = Int[np.ndarray, " point"]


class Patches:
    """The cubes that hold points, each with the group that it is in so far.

    Args:
        surface: The points.
        side: Of a cube, in the surface's voxels.
        reach: Cubes that are at most so many sides apart are adjacent.
    """

    def __init__(self, surface: Surface, side: float, reach: float) -> None:
        cubes = np.floor(surface.points / surface.spacing / side).astype(int)
        self.cubes, self.of_point = np.unique(cubes, axis=0, return_inverse=True)
        self.edges = spatial.KDTree(self.cubes).query_pairs(reach, output_type="ndarray")
        self.groups, shape = np.arange(len(self.cubes)), (len(self.cubes),) * 2
        one_way = sparse.csr_array((np.ones(len(self.edges)), tuple(self.edges.T)), shape)
        self.adjacency = one_way + one_way.T

    @functools.cached_property
    def columns(self) -> sparse.csr_array:
        """[patch, column]: the vertical column of cubes that each patch is in."""
        numbers = np.unique(self.cubes[:, :2], axis=0, return_inverse=True)[1]
        return sparse.eye_array(numbers.max() + 1, format="csr")[numbers]

    def members(self) -> sparse.csr_array:
        """[group, patch]."""
        count = len(self.groups)
        return sparse.csr_array((np.ones(count), (self.groups, np.arange(count))), (count, count))

    def merge(self, group: int, into: int) -> None:
        self.groups[self.groups == group] = into

    def owners(self, fewest: int) -> Owners:
        """Numbers the groups of at least so many patches from 1, the largest first."""
        sizes = np.bincount(self.groups)
        ranks = 1 + np.argsort(np.argsort(-sizes, kind="stable"))
        return (ranks * (sizes >= fewest))[self.groups][self.of_point]


class Coverage(NamedTuple):
    """[patch, mask]: the pixels of each patch in each mask; and [mask, view]: each one's view."""

    pixels: sparse.csr_array
    views: np.ndarray

    @classmethod
    def of(
        cls, patches: Patches, points: Sequence[np.ndarray], masks: Sequence[np.ndarray]
    ) -> Self:
        """Takes each view's map of points, and its [mask, row, column] masks."""
        blocks = []
        for own_points, own_masks in zip(points, masks, strict=True):
            shown = own_points[own_points >= 0]
            columns, pixels = np.nonzero(own_masks[:, own_points >= 0])
            entries = np.ones(len(pixels)), (patches.of_point[shown[pixels]], columns)
            blocks.append(sparse.csr_array(entries, (len(patches.cubes), len(own_masks))))
        views = np.eye(len(masks)).repeat([len(each) for each in masks], 0)
        return cls(sparse.hstack(blocks, "csr"), views)
