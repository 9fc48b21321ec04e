"""The error for mistakes that a user can mend."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

Value = TypeVar("Value")


class UserError(ValueError):
    """A bad file, flag or argument. The message names it, the cause and the remedy."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """Returns the error for a mistyped name, with the nearest right one."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    if nearest:
        return UserError(f"Unknown {kind} '{name}'. Did you mean '{nearest[0]}'?")
    if len(names) > 16:
        return UserError(f"Unknown {kind} '{name}'. --help lists them.")
    return UserError(f"Unknown {kind} '{name}'. Choose from: {', '.join(names)}.")


def choose(kind: str, name: str, options: Mapping[str, Value]) -> Value:
    """Looks up a name that a user typed."""
    if name not in options:
        raise unknown(kind, name, options)
    return options[name]


def require(condition: object, message: str) -> None:
    """Raises a `UserError` unless the condition holds."""
    if not condition:
        raise UserError(message)


@contextlib.contextmanager
def reading(source: object, kind: str) -> Iterator[None]:
    """Blames `source` for whatever a library's parser raises inside the block.

    Parsers fail on damaged bytes with every exception type there is, so keep the block to the
    parsing itself.
    """
    try:
        yield
    except UserError:
        raise
    except FileNotFoundError:
        raise UserError(f"{source} does not exist. Check the path.") from None
    except Exception as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        if isinstance(error, KeyError):
            cause = f"{cause} is missing"
        raise UserError(
            f"{source} cannot be read as {kind} ({cause}). Replace it with an intact copy."
        ) from error
