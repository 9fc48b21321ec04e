"""The `scene-objects` command."""

import sys

from run_harness import cli

COMMANDS = cli.commands("scene_objects", "extract edit evaluate table demo train")


def main() -> int:
    return cli.main("scene-objects", COMMANDS)


if __name__ == "__main__":
    sys.exit(main())
