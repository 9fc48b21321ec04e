"""Lists the trained models in the package, with their cards.

  voxel-ige models [NAME]

Other commands take one with --model=NAME.
"""

from run_harness import cli
from run_harness.errors import choose
from voxel_ige.runs import MODELS

USES_TENSORFLOW = False


def define(flags: cli.Flags) -> None:
    pass


def run(flags: cli.Flags, name: str = "") -> None:
    for each in [name] if name else MODELS:
        card = choose("model", each, MODELS).card()
        print(f"{each} (the default)" if each == next(iter(MODELS)) else each, card, sep="\n")
