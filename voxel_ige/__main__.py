"""The `voxel-ige` command."""

import sys

from run_harness import cli

COMMANDS = {
    name: f"voxel_ige.scripts.{name}"
    for name in ("train", "evaluate", "reconstruct", "export", "models", "demo")
}


def main() -> int:
    return cli.main("voxel-ige", COMMANDS)


if __name__ == "__main__":
    sys.exit(main())
