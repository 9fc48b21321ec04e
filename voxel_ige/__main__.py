"""The `voxel-ige` command."""

import sys

from run_harness import cli

_SCRIPTS = "train ladder evaluate reconstruct export models demo"
COMMANDS = cli.commands("voxel_ige", _SCRIPTS)


def main() -> int:
    return cli.main("voxel-ige", COMMANDS)


if __name__ == "__main__":
    sys.exit(main())
