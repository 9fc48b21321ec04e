"""Command dispatch: `PROGRAM COMMAND [ARGUMENTS] [--flags]`.

A command is a module in its package's `scripts/`. Its docstring is its help, `define(flags)`
declares its absl flags, and `run(flags, *arguments)` does the work. It imports TensorFlow inside
`run`, so that `--help` answers at once, and sets `USES_TENSORFLOW = False` if it never does, or
calls `import_tensorflow` itself.
"""

import dataclasses
import importlib
import inspect
import json
import logging
import os
import platform
import re
import sys
import typing
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from absl import flags as absl_flags

from run_harness.errors import UserError, choose, reading, require, unknown

Flags = absl_flags.FlagValues

_LOGGERS = ("run_harness", "data_pipelines", "mulmon_tf", "voxel_ige")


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
        module = importlib.import_module(choose("command", words[0], commands))
        _run(module, f"{program} {words[0]}".strip(), words[1:])
    except (UserError, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
        return 2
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
        arguments = flags([name, *_expand_flag_files(words)])[1:]
    except absl_flags.UnrecognizedFlagError as error:
        raise unknown("flag", f"--{error.flagname}", (f"--{flag}" for flag in flags)) from None
    except absl_flags.Error as error:
        raise UserError(f"{' '.join(str(error).split())} See '{name} --help'.") from None
    try:
        inspect.signature(script.run).bind(flags, *arguments)
    except TypeError as error:
        raise UserError(f"{error} (got {arguments}). See '{name} --help'.") from None
    _log_to_stderr()
    if getattr(script, "USES_TENSORFLOW", True):
        import_tensorflow()
    script.run(flags, *arguments)


def _expand_flag_files(words: Sequence[str], parents: tuple[str, ...] = ()) -> Iterator[str]:
    """Expands `--flagfile`. absl's own expansion takes a byte-order mark for part of a flag."""
    remaining = iter(words)
    for word in remaining:
        flag, equals, path = word.partition("=")
        if flag != "--flagfile":
            yield word
            continue
        path = path if equals else next(remaining, "")
        require(path not in parents, f"{path} includes itself. Remove that --flagfile line.")
        with reading(path, "a UTF-8 flag file"):
            lines = [line.strip() for line in Path(path).read_text("utf-8-sig").splitlines()]
        lines = [line for line in lines if line and not line.startswith(("#", "//"))]
        yield from _expand_flag_files([_as_flag(line, path) for line in lines], (*parents, path))


def _as_flag(line: str, path: str) -> str:
    """Tidies a flag as people type it in a file: with spaces, quotes or capitals."""
    found = re.fullmatch(r"(--?\w+)(?:\s*[=\s]\s*([\"']?)(.*)\2)?", line)
    if not found or re.search(r"\s--\w", line):
        raise UserError(
            f"{path} has the line {line!r}. Write one --flag=value on each line, and start a "
            "comment with #."
        )
    return found[1].lower() + ("" if found[3] is None else f"={found[3]}")


def _log_to_stderr() -> None:
    for name in _LOGGERS:
        logger = logging.getLogger(name)
        logger.handlers = [logging.StreamHandler()]
        logger.setLevel(logging.INFO)
        logger.propagate = False


def import_tensorflow(onednn: bool = False) -> None:
    """Hides the start-up lines that no log level silences, unless the user has set a level.

    Args:
        onednn: Use oneDNN also on the x86-64 CPUs without AVX-512, where TensorFlow would not.
            There it doubles the speed of a convolution's gradients, but convolves a batch of one
            some hundred times slower.
    """
    if "tensorflow" in sys.modules:
        return
    if onednn and platform.machine() == "x86_64":
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if "TF_CPP_MIN_LOG_LEVEL" in os.environ:
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as sink, warnings.catch_warnings(action="ignore"):
            os.dup2(sink.fileno(), 2)
            tensorflow = importlib.import_module("tensorflow")
            tensorflow.config.list_physical_devices()
            tensorflow.get_logger().setLevel(logging.ERROR)
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def setting(default: Any, help: str) -> Any:
    """Declares a dataclass field that `define_settings` turns into a flag."""
    return dataclasses.field(default=default, metadata={"help": help})


def define_settings(flags: Flags, settings: type) -> None:
    """Declares a flag for each `setting` of a dataclass, and of the dataclasses in it."""
    hints = typing.get_type_hints(settings)
    for field in dataclasses.fields(settings):
        hint = hints[field.name]
        if dataclasses.is_dataclass(hint):
            define_settings(flags, typing.cast(type, hint))
        elif "help" in field.metadata:
            kind = (typing.get_args(hint) or [hint])[0]
            text = field.metadata["help"]
            if typing.get_origin(hint) is tuple:
                define(flags, field.name, _ListParser(kind), text)
            else:
                define(flags, field.name, kind, text)


def given_settings(flags: Flags, settings: type) -> dict[str, Any]:
    """Returns the flags of `define_settings` that the user gave."""
    names = Flags()
    define_settings(names, settings)
    return {name: flags[name].value for name in names if flags[name].present}


class _ListParser(absl_flags.ArgumentParser):
    """Parses values of one type, between commas or (beside decimal commas) semicolons."""

    def __init__(self, kind: type) -> None:
        self._kind = kind

    def parse(self, argument: Any) -> tuple[Any, ...]:
        items = argument.split(";" if ";" in argument else ",")
        return tuple(
            (_decimal if self._kind is float else self._kind)(each.strip()) for each in items
        )


class _FloatParser(absl_flags.FloatParser):
    def convert(self, argument: Any) -> float:
        return _decimal(str(argument))


def _decimal(text: str) -> float:
    """Takes a decimal comma, unless it might separate thousands."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError("write it without a thousands separator, or with a decimal point")
    return float(text.replace(",", "."))


def list_of(kind: type) -> absl_flags.ArgumentParser:
    """The `kind` for `define` of a comma-separated flag."""
    return _ListParser(kind)


def define(
    flags: Flags,
    name: str,
    kind: type | absl_flags.ArgumentParser,
    help: str,
    default: Any = None,
    required: bool = False,
) -> None:
    """Declares one flag on a command's own `FlagValues`. The kind `list` may be repeated."""
    if kind is bool:
        flag: absl_flags.Flag = absl_flags.BooleanFlag(name, default, help)
    elif kind is list:
        text = absl_flags.ArgumentParser[str](), absl_flags.ArgumentSerializer[str]()
        flag = absl_flags.MultiFlag(*text, name, default, help)
    else:
        parsers: dict[Any, absl_flags.ArgumentParser] = {
            str: absl_flags.ArgumentParser(),
            int: absl_flags.IntegerParser(lower_bound=0),
            float: _FloatParser(),
        }
        serializer = absl_flags.ArgumentSerializer[Any]()
        flag = absl_flags.Flag(
            parsers[kind] if isinstance(kind, type) else kind, serializer, name, default, help
        )
    absl_flags.DEFINE_flag(flag, flags, module_name=__name__, required=required)


def print_json(content: Mapping[str, Any]) -> None:
    """Prints a command's result: the only thing on its standard output."""
    print(json.dumps(content, indent=2, allow_nan=False))


def announce(*path: str | Path) -> None:
    """Tells the user where a result is."""
    print(f"Wrote {Path(*path)}", file=sys.stderr)
