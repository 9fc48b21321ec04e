"""The error for mistakes that a user can mend."""

import contextlib
import difflib
import errno
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

Value = TypeVar("Value")

_NO_ROOM = "Make room on the disk"
_WRITE_REMEDIES = {
    errno.ENOSPC: _NO_ROOM,
    errno.EDQUOT: _NO_ROOM,
    errno.EFBIG: "Raise the limit on a file's size (ulimit -f), or use another disk",
    errno.EACCES: "Name a place that you may write to",
    errno.EPERM: "Name a place that you may write to",
    errno.EROFS: "Name a place that you may write to",
    errno.EEXIST: "Move the file that stands where a folder must be",
    errno.ENOTDIR: "Move the file that stands where a folder must be",
    errno.ENOLCK: "Name a place on a disk that has file locks",
    errno.ENAMETOOLONG: "Give it a shorter name",
}
# As TensorFlow, XLA, C++, Python's threads and the dynamic loader put it.
_NO_MEMORY = re.compile(
    r"OOM when|[Oo]ut of memory|MemoryError|bad_alloc|[Cc]annot allocate memory|[Ff]ailed to "
    r"allocate|Unable to allocate|can't start new thread|failed to map segment"
)


class UserError(ValueError):
    """A bad file, flag or argument. The message names it, the cause and the remedy."""


class WriteError(UserError, OSError):
    """An output could not be written, through no fault of the input."""


class Incomplete(UserError):
    """A command wrote its results, but skipped some inputs or knows that its result is wrong."""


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
    except PermissionError:
        raise UserError(f"{source} may not be read. Check its permissions.") from None
    except IsADirectoryError:
        raise UserError(f"{source} is a folder, not {kind}. Name a file.") from None
    except Exception as error:
        cause = first_line(error)
        if is_out_of_memory(error):
            raise UserError(
                f"{source} cannot be read as {kind} in the memory that is free ({cause}). "
                "Free some, or use a smaller file."
            ) from error
        if isinstance(error, KeyError):
            cause = f"{cause} is missing"
        raise UserError(
            f"{source} cannot be read as {kind} ({cause}). Replace it with an intact copy."
        ) from error


@contextlib.contextmanager
def writing(output: str | Path, staging: Path | None = None) -> Iterator[None]:
    """Blames `output` for a write that fails inside the block.

    Args:
        output: What the user called it.
        staging: Its temporary path, which no message should name. If it is given, the block may
            read too, and an error about any other file passes.
    """
    try:
        yield
    except UserError as error:
        if staging:
            error.args = (str(error).replace(str(staging), str(output)),)
        raise
    except Exception as error:
        named = getattr(error, "filename", None)
        if is_out_of_memory(error) or (staging and named and staging.name not in str(named)):
            raise
        # TensorFlow and HDF5 have error types of their own, which quote the system's words.
        number = next((n for n in _WRITE_REMEDIES if os.strerror(n) in str(error)), None)
        if number is None and not isinstance(error, OSError):
            raise
        cause = os.strerror(number) if number else getattr(error, "strerror", "")
        remedy = _WRITE_REMEDIES[number] if number else "Check the room on the disk and ulimit -f"
        failure = WriteError(
            f"{output} could not be written ({cause or first_line(error)}). {remedy}, and run "
            "the command again."
        )
        failure.errno = number
        raise failure from error


@contextlib.contextmanager
def user_errors_of_graphs() -> Iterator[None]:
    """Raises again a `UserError` of which TensorFlow has kept only the text."""
    try:
        yield
    except Exception as error:
        message = getattr(error, "message", "")
        if asserted := re.search(r"\[UserError: (.*)\]", message):  # `tf.Assert` escapes quotes.
            raise UserError(re.sub(r"\\(.)", r"\1", asserted[1])) from None
        if raised := re.search(r"UserError: (.*)", message):
            raise UserError(raised[1]) from None
        raise


def is_out_of_memory(error: BaseException) -> bool:
    """Tells whether a library's error means that an allocation failed."""
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
