"""The `mulmon` command."""

import sys

from run_harness import cli

_SCRIPTS = "train evaluate infer sample study import_checkpoint export demo"
COMMANDS = cli.commands("mulmon_tf", _SCRIPTS)


def main() -> int:
    return cli.main("mulmon", COMMANDS)


if __name__ == "__main__":
    sys.exit(main())
