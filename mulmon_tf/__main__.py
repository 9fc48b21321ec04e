"""The `mulmon` command."""

import sys

from run_harness import cli

COMMANDS = {
    name.removesuffix("_checkpoint"): f"mulmon_tf.scripts.{name}"
    for name in (
        "train",
        "evaluate",
        "infer",
        "sample",
        "study",
        "import_checkpoint",
        "export",
        "demo",
    )
}


def main() -> int:
    return cli.main("mulmon", COMMANDS)


if __name__ == "__main__":
    sys.exit(main())
