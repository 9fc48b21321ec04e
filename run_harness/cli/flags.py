"""Declares and parses a command's absl flags. Scripts reach these through `cli`."""

import dataclasses
import re
import typing
from typing import Any

from absl import flags as absl_flags

Flags = absl_flags.FlagValues


def setting(default: Any, help: str, compare: bool = True) -> Any:
    """Declares a dataclass field that `define_settings` turns into a flag.

    A model's setting that changes no result need not be compared when a run resumes.
    """
    return dataclasses.field(default=default, compare=compare, metadata={"help": help})


def fields_of(settings: type) -> dict[str, tuple[dataclasses.Field, Any]]:
    """The fields of a dataclass and of its subclasses, with their types."""
    hints = typing.get_type_hints(settings)
    fields = {field.name: (field, hints[field.name]) for field in dataclasses.fields(settings)}
    subclasses: list[type] = settings.__subclasses__()
    for subclass in subclasses:
        fields = {**fields, **fields_of(subclass)}
    return fields


def define_settings(flags: Flags, settings: type) -> None:
    """Declares a flag for each `setting` of a dataclass, and of the dataclasses in it."""
    for name, (field, hint) in fields_of(settings).items():
        if dataclasses.is_dataclass(hint):
            define_settings(flags, typing.cast(type, hint))
        elif "help" in field.metadata:
            kind = (typing.get_args(hint) or [hint])[0]
            is_list = typing.get_origin(hint) is tuple
            define(flags, name, _ListParser(kind) if is_list else kind, field.metadata["help"])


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
