"""Command dispatch: `PROGRAM COMMAND [ARGUMENTS] [--flags]`.

A command is a module in its package's `scripts/`. Its docstring is its help, `define(flags)`
declares its absl flags, and `run(flags, *arguments)` does the work. It imports TensorFlow inside
`run`, so that `--help` answers at once, and sets `USES_TENSORFLOW = False` if it never does, or
calls `import_tensorflow` itself. It may have a `check`, with the arguments of `run`, that refuses
wrong paths and flags before that import.
"""

import contextlib
import gc
import importlib
import inspect
import json
import logging
import os
import platform
import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from absl import flags as absl_flags

from run_harness.cli import signals
from run_harness.cli.flags import (
    Flags,
    define as define,
    define_settings as define_settings,
    given_settings as given_settings,
    list_of as list_of,
    setting as setting,
)
from run_harness.errors import (
    Incomplete,
    UserError,
    choose,
    is_out_of_memory,
    require,
    unknown,
    writing,
)

_LOGGERS = ("run_harness", "data_pipelines", "mulmon_tf", "voxel_ige", "scene_objects")
# What to suggest when memory runs out, by the flag that a command must have for it.
_SAVES_MEMORY = {
    "micro_batch_size": "--micro_batch_size=1",
    "recompute": "--recompute",
    "workers": "--workers=1",
    "num_slots": "a lower --num_slots",
    "resolution": "a lower --resolution",
    "size": "a lower --size",
}


def commands(package: str, scripts: str) -> dict[str, str]:
    """The modules of a package's commands. A command is the first word of its script's name."""
    return {name.partition("_")[0]: f"{package}.scripts.{name}" for name in scripts.split()}


def main(program: str, commands: Mapping[str, str], argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns the exit status.

    Args:
        program: The console script's name.
        commands: The module of each command.
        argv: What follows the program's name. Defaults to the process's own.
    """
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        if not words or words[0] in ("-h", "--help", "help"):
            print(_overview(program, commands))
            return 0 if words else 2
        with signals.interruptible():
            module = importlib.import_module(choose("command", words[0], commands))
            _run(module, f"{program} {words[0]}".strip(), words[1:])
    except (UserError, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
        return 3 if isinstance(error, Incomplete) else 2
    except KeyboardInterrupt:
        print(f"{program}: interrupted.", file=sys.stderr)
        return 130
    return 0


def script(name: str) -> int:
    """Runs the program's own main module as a command, and returns the exit status."""
    return main(name, {"": "__main__"}, ["", *sys.argv[1:]])


def _overview(program: str, commands: Mapping[str, str]) -> str:
    lines = [f"Usage: {program} COMMAND [--help]", ""]
    for name, module in commands.items():
        summary = (importlib.import_module(module).__doc__ or "").splitlines()[0]
        lines.append(f"  {name:<12} {summary}")
    return "\n".join(lines)


def _run(script: ModuleType, name: str, words: list[str]) -> None:
    flags = Flags()
    script.define(flags)
    if "--help" in words or "-h" in words:
        print(f"{script.__doc__}\nFlags (--flagfile=FILE reads more, one on each line):")
        print(flags.get_help(include_special_flags=False).partition(":\n")[2])
        return
    try:
        arguments = flags([name, *_with_flag_files(flags, words)])[1:]
    except absl_flags.UnrecognizedFlagError as error:
        raise unknown("flag", f"--{error.flagname}", (f"--{flag}" for flag in flags)) from None
    except absl_flags.Error as error:
        raise UserError(f"{' '.join(str(error).split())} See '{name} --help'.") from None
    try:
        inspect.signature(script.run).bind(flags, *arguments)
    except TypeError as error:
        raise UserError(f"{error} (got {arguments}). See '{name} --help'.") from None
    _log_to_stderr()
    try:
        if hasattr(script, "check"):
            script.check(flags, *arguments)
        if getattr(script, "USES_TENSORFLOW", True):
            import_tensorflow()
        script.run(flags, *arguments)
    except ModuleNotFoundError as error:
        raise UserError(
            f"This needs the module {error.name}, which a small install leaves out. In the "
            "checkout, run: pip install ."
        ) from error
    except Exception as error:
        if isinstance(error, UserError) or not is_out_of_memory(error):
            raise
        ways = [advice for flag, advice in _SAVES_MEMORY.items() if flag in flags]
        remedy = f"try {' or '.join(ways)}" if ways else "give it a smaller input"
        raise UserError(f"The command ran out of memory. Free some, or {remedy}.") from error


def _with_flag_files(flags: Flags, words: list[str]) -> list[str]:
    """absl keeps a file's byte-order mark, and would take quotes for part of a value."""
    try:
        lines = [line.removeprefix("\ufeff") for line in flags.read_flags_from_files(words)]
    except UnicodeError:
        raise UserError("The --flagfile is not UTF-8 text. Save it as that.") from None
    added = set(lines) - set(words)
    for line in added:
        require(not re.search("=[\"']", line), f"A flag file has {line}. Leave out the quotes.")
    return [line for line in lines if line not in added or line.lstrip()[:1] not in ("", "#")]


def _log_to_stderr() -> None:
    warned: set[str] = set()

    def is_news(record: logging.LogRecord) -> bool:
        """A command gives each warning once."""
        message = record.getMessage()
        repeats = message in warned
        if record.levelno == logging.WARNING:
            warned.add(message)
        return not repeats

    handler = logging.StreamHandler()
    handler.addFilter(is_news)
    for name in _LOGGERS:
        logger = logging.getLogger(name)
        logger.handlers = [handler]
        logger.setLevel(logging.INFO)
        logger.propagate = False


def import_tensorflow(onednn: bool = False, serial: bool = False) -> None:
    """Hides the start-up lines that no log level silences, unless the user has set a level.

    Args:
        onednn: Use oneDNN also on the x86-64 CPUs without AVX-512, where TensorFlow would not.
            There it doubles the speed of a convolution's gradients, but convolves a batch of one
            some hundred times slower.
        serial: Share no operation among threads, which costs a small one more than it saves.
    """
    if "tensorflow" in sys.modules:
        return
    if onednn and platform.machine() == "x86_64":
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    with contextlib.ExitStack() as stack:
        if is_quiet := "TF_CPP_MIN_LOG_LEVEL" not in os.environ:
            os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
            stack.enter_context(_silenced())
        # Keras imports these if it can, for parts of itself that no command uses.
        for name in {"sklearn", "matplotlib", "pandas", "scipy.signal"} - sys.modules.keys():
            sys.modules[name] = None  # type: ignore[assignment]
            stack.callback(sys.modules.pop, name)
        gc.set_threshold(100_000)  # Importing and tracing make many objects that last.
        tensorflow = importlib.import_module("tensorflow")
        importlib.import_module("keras").config.disable_traceback_filtering()
        tensorflow.debugging.disable_traceback_filtering()
        if serial:
            tensorflow.config.threading.set_intra_op_parallelism_threads(1)
        tensorflow.config.list_physical_devices()
        gc.freeze()
    if is_quiet:
        tensorflow.get_logger().setLevel(logging.ERROR)


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as sink, warnings.catch_warnings(action="ignore"):
            os.dup2(sink.fileno(), 2)
            yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def print_json(content: Mapping[str, Any]) -> None:
    """Prints a command's result: the only thing on its standard output."""
    with writing("The standard output"):
        try:
            print(json.dumps(content, indent=2, allow_nan=False), flush=True)
        except OSError:
            with open(os.devnull, "w") as sink:  # Or Python tries the same text again as it exits.
                os.dup2(sink.fileno(), sys.stdout.fileno())
            raise


def announce(*path: str | Path) -> None:
    """Tells the user where a result is."""
    print(f"Wrote {Path(*path)}", file=sys.stderr)
