"""Corrects a result: merges, drops, splits or adds objects, or sets a size or a mass.

  scene-objects edit RESULT --out=DIR [--merge=1,2] [--drop=3] [--split=1] [--add=PHOTO:X,Y]
                                      [--size=OBJECT:METRES] [--mass=OBJECT:KG]

RESULT's index.html shows the numbers and the pixels. All flags but --size may be repeated.
"""

from collections.abc import Callable
from typing import TypeVar

import scene_objects
from run_harness import cli
from run_harness.errors import UserError, require
from run_harness.storage import files
from scene_objects.editing.requests import Edits

USES_TENSORFLOW = False

Value = TypeVar("Value")


def define(flags: cli.Flags) -> None:
    cli.define(flags, "out", str, "A new folder for the corrected result.", required=True)
    cli.define(flags, "merge", list, "Objects that are really one, as in 1,2.", [])
    cli.define(flags, "drop", list, "Objects to leave out, as in 3 or 3,4.", [])
    cli.define(flags, "split", list, "An object to cut in two, where two things meet.", [])
    cli.define(flags, "add", list, "A pixel of a missed object, as in IMG_12:640,480.", [])
    cli.define(flags, "size", list, "An object's longest side, which scales the whole scene.", [])
    cli.define(flags, "mass", list, "An object's mass in kilograms, as in 1:0.3.", [])
    cli.define(flags, "capture", str, "The photos, if RESULT is too old to have an images folder.")


def check(flags: cli.Flags, result: str) -> None:
    files.require_vacant(flags.out)
    files.require_present(result, flags.capture)
    _edits(flags)


def _edits(flags: cli.Flags) -> Edits:
    def parsed(flag: str, parse: Callable[[str], Value], example: str) -> list[Value]:
        values = []
        for text in getattr(flags, flag):
            try:
                values.append(parse(text))
            except ValueError:
                raise UserError(f"--{flag}={text} must be like --{flag}={example}.") from None
        return values

    sizes, masses = parsed("size", _measure, "1:0.12"), parsed("mass", _measure, "1:0.3")
    require(len(sizes) < 2, "One --size sets the scale of the whole scene. Give only one.")
    require(len(dict(masses)) == len(masses), "--mass names an object twice. Name it once.")
    return Edits(
        merge=parsed("merge", _numbers, "1,2"),
        drop=[number for each in parsed("drop", _numbers, "3") for number in each],
        split=[number for each in parsed("split", _numbers, "1") for number in each],
        add=parsed("add", _click, "IMG_12:640,480"),
        size=sizes[0] if sizes else None,
        mass=dict(masses),
    )


def _number(text: str) -> int:
    return int(text.strip().removeprefix("object_"))


def _numbers(text: str) -> list[int]:
    return [_number(each) for each in text.split(",")]


def _click(text: str) -> tuple[str, float, float]:
    photo, place = text.rsplit(":", 1)
    x, y = map(float, place.split(","))
    return photo, x, y


def _measure(text: str) -> tuple[int, float]:
    number, value = text.split(":")
    return _number(number), float(value)


def run(flags: cli.Flags, result: str) -> None:
    scene_objects.edit(result, flags.out, _edits(flags), flags.capture)
    cli.announce(flags.out, "index.html")
