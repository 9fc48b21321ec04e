"""How a user says which object of a photo is meant."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from run_harness.errors import require


@dataclasses.dataclass(frozen=True)
class Prompt:
    """A point on an object, a box round it, or both. It is false if it has neither.

    Attributes:
        point: x and y, from the top left of the photo as it is displayed.
        box: Left, top, right and bottom.
    """

    point: Sequence[float] = ()
    box: Sequence[float] = ()

    def __post_init__(self) -> None:
        require(len(self.point) in (0, 2), "--point must be two numbers, as in --point=640,480.")
        is_box = len(self.box) == 4 and np.less(self.box[:2], self.box[2:]).all()
        require(is_box or not len(self.box), "--box must be four numbers: left,top,right,bottom.")

    def __bool__(self) -> bool:
        return bool(len(self.point) or len(self.box))

    def __str__(self) -> str:
        given = {name: values for name, values in vars(self).items() if len(values)}
        return " ".join(f"--{name}={','.join(f'{x:g}' for x in given[name])}" for name in given)

    def relative(self, width: int, height: int) -> Self:
        """The same in fractions of a photo's size. An error continues a sentence about it."""
        point, box = (np.reshape(each, (-1, 2)) / [width, height] for each in vars(self).values())
        require(
            ((np.r_[point, box] >= 0) & (np.r_[point, box] <= 1)).all(),
            f"is {width}×{height}, so {self} lies outside it. Count pixels from its top left.",
        )
        return dataclasses.replace(self, point=point.ravel().tolist(), box=box.ravel().tolist())
