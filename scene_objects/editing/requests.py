"""The corrections that a user may ask for."""

import collections
import dataclasses
import math
from collections.abc import Mapping, Sequence

from run_harness.errors import require


@dataclasses.dataclass(frozen=True)
class Edits:
    """Corrections to a result. Objects are named by their numbers in that result, from 1.

    Attributes:
        merge: Groups of objects, each of which becomes one.
        drop: Objects to leave out.
        split: Objects to cut in two.
        add: A photo's name, and the x and y of a missed object in it, as the photo is displayed.
        size: An object and its longest side in metres, which sets the size of the whole scene.
        mass: Kilograms, by object.
    """

    merge: Sequence[Sequence[int]] = ()
    drop: Sequence[int] = ()
    split: Sequence[int] = ()
    add: Sequence[tuple[str, float, float]] = ()
    size: tuple[int, float] | None = None
    mass: Mapping[int, float] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        require(
            all(len(group) > 1 for group in self.merge), "--merge needs two objects, as in 1,2."
        )
        for number, count in collections.Counter(self._reshaped).items():
            require(
                count == 1,
                f"Object {number} is named twice in --merge, --drop and --split. Name it once, and "
                "edit the new result again if you need to.",
            )
        for flag, values in self._measures.items():
            for number, value in values.items():
                require(0 < value < math.inf, f"--{flag}={number}:{value:g} must be above 0.")
                require(
                    number not in self.split and (flag == "size" or number not in self.drop),
                    f"--{flag} names object {number}, which is dropped or split. Name another.",
                )
        require(
            not self.size or 1e-3 <= self.size[1] <= 100,
            "--size is in metres, from 0.001 to 100. For 12 cm, write 0.12.",
        )
        for group in self.merge:
            require(
                len(self.mass.keys() & group) < 2, "Give merged objects one --mass, their total."
            )

    @property
    def _reshaped(self) -> list[int]:
        return [*(number for group in self.merge for number in group), *self.drop, *self.split]

    @property
    def _measures(self) -> dict[str, Mapping[int, float]]:
        return {"size": dict([self.size] if self.size else []), "mass": self.mass}

    def require_among(self, count: int) -> None:
        """Refuses a number that a result of so many objects does not have."""
        for number in [*self._reshaped, *self._measures["size"], *self.mass]:
            require(
                1 <= number <= count,
                f"There is no object {number}: the result has {count}. See its index.html.",
            )
