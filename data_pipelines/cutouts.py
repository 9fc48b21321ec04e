"""How a cut-out object is shown to a model: the same in training, and for a user's photo."""

import numpy as np
from numpy.typing import ArrayLike

from data_pipelines.shapes.shape import SPAN

BRIGHTEST = 238  # No object is whiter, so that each has an outline against white.
MARGIN = 1.04  # The least ratio of the picture's side to the outline's.


def side_for(outline: ArrayLike, span: float = SPAN) -> float:
    """The side of the square picture that frames an outline of this width and height.

    The outline's diagonal stands in for the shape's, which is 1 and covers `span` of the side.
    """
    return float(max(np.linalg.norm(outline) / span, MARGIN * np.max(outline)))
