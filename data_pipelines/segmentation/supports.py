"""Parts an object from the sheet, plate or plinth that it stands on."""

import dataclasses

import numpy as np
from scipy import ndimage
from skimage import morphology

from data_pipelines.segmentation import regions, sam


@dataclasses.dataclass(frozen=True)
class SupportConfig:
    """When a mask shows one thing that stands on another.

    Attributes:
        prompts: Single points, spread over the mask.
        least_iou: SAM's predicted IoU for the thing, and for the support without it.
        areas: The least and greatest share of the whole mask that the thing covers.
        least_convexity: The share of the support's convex hull that it or the thing covers.
        least_solidity: The share of its own convex hull that the thing covers, unlike a handle.
        most_width: Of the thing, as a share of the support's.
        most_aspect: The support's height over its width.
        most_belonging: The same for a mask round both, from any point on the thing. It is higher
            for a part, such as a lid or a pocket.
    """

    prompts: int = 8
    least_iou: float = 0.4
    areas: tuple[float, float] = (0.08, 0.75)
    least_convexity: float = 0.95
    least_solidity: float = 0.7
    most_width: float = 0.85
    most_aspect: float = 1.0
    most_belonging: float = 0.25


def thing_on(
    embedding: sam.Embedding, whole: np.ndarray, config: SupportConfig = SupportConfig()
) -> np.ndarray | None:
    """The logits of the largest thing that stands on the rest of a mask, if there is one.

    The embedding takes its prompts in fractions of the picture.
    """
    middle = np.argwhere(whole).mean(0)
    column = np.flatnonzero(whole[:, round(middle[1])])
    rows = np.quantile(column if len(column) else middle[:1], [0.15, 0.3, 0.45, 0.6])
    axis = (np.c_[np.full(4, middle[1]), rows] + 0.5) / len(whole)
    points = np.r_[axis, regions.spread_points(whole, config.prompts - 4)]
    answers = sam.segment(embedding, points[:, None])
    masks, cells = answers.logits > 0, tuple((points[:, ::-1] * len(whole)).astype(int).T)

    def predicted_ious(region: np.ndarray, without: np.ndarray, where: np.ndarray) -> list[float]:
        """From each point in `where`, that of the best mask of a region."""
        covers = (masks & region).sum((2, 3)) > 0.7 * region.sum()
        leaves = (masks & without).sum((2, 3)) <= 0.4 * without.sum()
        return (answers.ious * (covers & leaves)).max(1)[where[cells]].tolist() or [0.0]

    def is_separate(thing: np.ndarray) -> bool:
        together = predicted_ious(whole, np.zeros_like(whole), thing)
        support = predicted_ious(whole & ~thing, thing, whole & ~regions.grown(thing, 1))
        return (
            max(together) < config.most_belonging and float(np.median(support)) > config.least_iou
        )

    candidates = map(regions.without_specks, masks[answers.ious > config.least_iou])
    things = [m for m in candidates if stands_on_the_rest(m, whole, config) and is_separate(m)]
    if not things:
        return None
    # A single point gives a rough mask, so it is asked for again.
    thing = max(things, key=np.sum)
    inside, box = regions.spread_points(thing, 3), regions.box(regions.grown(thing, 1))
    return sam.segment(embedding, [inside], boxes=[box]).logits[0, 0]


def stands_on_the_rest(
    thing: np.ndarray, whole: np.ndarray, config: SupportConfig = SupportConfig()
) -> bool:
    """Whether the rest of a mask is a wide, convex region round a thing's foot."""
    share, least, most = (thing & whole).sum() / whole.sum(), *config.areas
    if not least < share < most or (thing & whole).sum() < 0.9 * thing.sum():
        return False
    rest = regions.without_specks(ndimage.binary_opening(whole & ~thing, np.ones((2, 2))))
    if not rest.any():
        return False
    hull = morphology.convex_hull_image(rest, offset_coordinates=False)
    (left, top, right, bottom), own = regions.box(rest), regions.box(thing)
    return bool(
        (whole & hull).sum() > config.least_convexity * hull.sum()
        and thing.sum() > config.least_solidity * morphology.convex_hull_image(thing).sum()
        and own[2] - own[0] < config.most_width * (right - left)
        and bottom - top < config.most_aspect * (right - left)
        and top < own[3] < bottom
    )
