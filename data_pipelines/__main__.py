"""The `data-pipelines` command."""

import sys

from run_harness import cli

COMMANDS = cli.commands("data_pipelines", "scenes shapes voxelize convert inspect")


def main() -> int:
    return cli.main("data-pipelines", COMMANDS)


if __name__ == "__main__":
    sys.exit(main())
