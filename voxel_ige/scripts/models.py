"""Lists the trained models in the package, with their cards.

  voxel-ige models [NAME]

Other commands take one with --model=NAME.
"""

import dataclasses
import textwrap

from run_harness import cli
from run_harness.errors import choose
from voxel_ige import shipped

USES_TENSORFLOW = False


def define(flags: cli.Flags) -> None:
    pass


def run(flags: cli.Flags, name: str = "") -> None:
    for model in [choose("model", name, shipped.MODELS)] if name else shipped.MODELS.values():
        print(model.name + " (the default)" * (model.name == shipped.DEFAULT))
        for field, text in list(dataclasses.asdict(model).items())[1:]:
            label = f"  {field.replace('_', ' ').capitalize():<12}"
            for line in textwrap.wrap(text, 100, initial_indent=label, subsequent_indent=" " * 14):
                print(line)
