"""Words and numbers in a text file, found for all its lines at once."""

import codecs
import contextlib
import dataclasses
import os
import re
from pathlib import Path
from typing import Self

import numpy as np

from data_pipelines.formats.mesh_readers import ragged
from run_harness.errors import UserError

_SPACE = ord(" ")
_CONTROLS = bytes(code for code in range(_SPACE) if code != ord("\n"))
_CONTROLS_AS_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))
_NOT_A_NUMBER = re.compile(
    rb"(?<!\S)(?![-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)\s)\S+", re.IGNORECASE
)


class Text:
    """A file as words, numbered from 0. A comment runs from `#` to the end of its line.

    Attributes:
        content: The file, with a line feed before and after each line.
        characters: The same as an array, with spaces in place of all but words and line feeds.
        places: Where each word begins, and lastly where the text ends.
    """

    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        content = b"\n" + content + b"\n"
        self.content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        plain = self.content.translate(_CONTROLS_AS_SPACES)
        # Microsoft's C library prints what is not finite as 1.#QNAN, -1.#IND or -nan(ind).
        for spelling in (rb"1\.#(?:QNAN|SNAN|IND|INF)\S*", rb"nan\(\w*\)"):
            plain = re.sub(spelling, lambda match: b"nan".ljust(len(match[0])), plain)
        plain = re.sub(rb"#.*", _spaces, plain)
        plain = re.sub(rb"\\ *\n", _spaces, plain)  # A backslash continues the line.
        for invisible in (codecs.BOM_UTF8, "\N{NO-BREAK SPACE}".encode()):
            plain = plain.replace(invisible, b" " * len(invisible))
        self.characters = np.frombuffer(plain + b"\n", np.uint8)
        self.places = np.append(word_places(self.characters), len(self.characters))

    def __len__(self) -> int:
        return len(self.places) - 1

    def lines(self) -> "Rows":
        """The lines that have words."""
        edges = np.searchsorted(self.places, np.flatnonzero(self.characters == ord("\n")))
        counts = np.diff(edges)
        return Rows(self, edges[:-1], counts)[counts > 0]

    def matching(self, words: np.ndarray, keyword: bytes) -> np.ndarray:
        """The places in `words` of those that spell a lower-case keyword, in either case."""
        matches, places = np.arange(len(words)), self.places[np.minimum(words, len(self))]
        for offset, letter in enumerate(keyword):
            alike = self.characters.take(places + offset, mode="clip") | 0x20 == letter
            matches, places = matches[alike], places[alike]
        return matches[self.characters[places + len(keyword)] <= _SPACE]

    def error(self, place: int, problem: str) -> UserError:
        """The error for a problem at a place in the text."""
        line = self.content.count(b"\n", 0, place)
        return UserError(f"{self.path}, line {line}: {problem}")


@dataclasses.dataclass(frozen=True)
class Rows:
    """Runs of words in the order of the text, such as lines or some of their columns.

    Attributes:
        text: What they are part of.
        first: The number of each row's first word.
        counts: How many words each row has.
    """

    text: Text
    first: np.ndarray
    counts: np.ndarray

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return dataclasses.replace(self, first=self.first[rows], counts=self.counts[rows])

    def columns(self, start: int | np.ndarray, width: int | np.ndarray | None = None) -> Self:
        """Each row from its word `start` on, up to `width` words of it."""
        skipped = np.minimum(start, self.counts)
        counts = np.clip(self.counts - skipped, None, width)
        return dataclasses.replace(self, first=self.first + skipped, counts=counts)

    def since(self, word: int) -> Self:
        """What is left from one of the text's words on."""
        rest = self.columns(np.maximum(word - self.first, 0))
        return rest[rest.counts > 0]

    def after(self, keyword: bytes) -> Self:
        """The rest of the rows that begin with a keyword."""
        return self[self.text.matching(self.first, keyword)].columns(1)

    def names(self) -> list[str]:
        """Each line's rest as it was written: a name may have spaces and `#`."""
        content = self.text.content
        keywords = self.text.places[self.first - 1].tolist()
        lines = (content[place : content.index(b"\n", place)] for place in keywords)
        return [os.fsdecode(b"".join(line.strip().split(None, 1)[1:])) for line in lines]

    def characters(self) -> np.ndarray:
        """The rows' characters end to end. Each row that has words ends in white space."""
        if not len(self):
            return np.zeros(0, np.uint8)
        edges = self.text.places[np.column_stack([self.first, self.first + self.counts]).ravel()]
        is_kept = np.repeat(np.arange(len(edges) - 1) % 2 == 0, np.diff(edges))
        return self.text.characters[edges[0] : edges[-1]][is_kept]

    def contain(self, character: str) -> np.ndarray:
        """Tells which rows have a character."""
        hits = np.flatnonzero(self.characters() == ord(character))
        return np.diff(np.searchsorted(hits, np.cumsum(self._lengths())), prepend=0) > 0

    def numbers(self, separator: bytes = b" ") -> np.ndarray:
        """All the rows' numbers end to end: integers, if each is written as one."""
        written = self.characters().tobytes().replace(separator, b" ")
        count = len(word_places(np.frombuffer(written, np.uint8)))
        is_whole = not written.translate(None, b"0123456789+- \n")
        with contextlib.suppress(ValueError):
            numbers = np.fromstring(written.strip(), np.int64 if is_whole else float, sep=" ")
            if len(numbers) == count:
                return numbers
        word = _NOT_A_NUMBER.search(written)
        assert word
        row = np.searchsorted(np.cumsum(self._lengths()), word.start(), "right")
        remedy = "Write a decimal point, and no commas." if b"," in word[0] else "Repair that line."
        raise self.error(row, f"{word[0][:30].decode(errors='replace')!r} is no number. {remedy}")

    def table(self, width: int, padding: float | None = None) -> np.ndarray:
        """Each row's first numbers, as floats [rows, width]. Without padding, none may lack."""
        rows = self.columns(0, width)
        is_short = rows.counts < width
        numbers = rows.numbers().astype(float)
        if not is_short.any():
            return numbers.reshape(-1, width)
        if padding is None:
            row = is_short.argmax()
            raise self.error(row, f"{width} numbers belong here, and some lack. Repair that line.")
        table = np.full(len(self) * width, padding, float)
        table[ragged.ranges(width * np.arange(len(self)), rows.counts)] = numbers
        return table.reshape(-1, width)

    def error(self, row: int | np.integer, problem: str) -> UserError:
        """The error for a problem in a row, with the number of its line."""
        return self.text.error(self.text.places[self.first[row] - (self.counts[row] == 0)], problem)

    def _lengths(self) -> np.ndarray:
        return self.text.places[self.first + self.counts] - self.text.places[self.first]


def word_places(characters: np.ndarray) -> np.ndarray:
    """Where each word begins."""
    is_first = characters > _SPACE
    is_first[1:] &= characters[:-1] <= _SPACE
    return np.flatnonzero(is_first)


def blanked(content: bytes, end: int) -> bytes:
    """Clears a header that has been read, and keeps the lines' numbers."""
    return re.sub(rb"[^\r\n]", b" ", content[:end]) + content[end:]


def _spaces(match: re.Match[bytes]) -> bytes:
    return b" " * len(match[0])
