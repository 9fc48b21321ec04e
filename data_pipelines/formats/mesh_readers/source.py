"""A mesh file, and the files that it names."""

import contextlib
import dataclasses
import os
import unicodedata
from pathlib import Path

import webencodings

from run_harness.errors import UserError, require
from run_harness.storage import files


@dataclasses.dataclass(frozen=True)
class Source:
    """A file to read.

    Attributes:
        path: Where it is.
        root: What it may refer to lies under this.
        max_faces: The most triangles that it may stand for.
        content: Its bytes.
    """

    path: Path
    root: Path
    max_faces: int
    content: bytes = dataclasses.field(repr=False)

    def sibling(self, path: Path) -> "Source":
        """Opens a file that this one names."""
        return dataclasses.replace(self, path=path, content=path.read_bytes())

    def locate(self, name: str) -> Path:
        """Where a name leads, whether or not a file is there. Refuses one outside the root."""
        relative = os.path.join(self.path.parent.absolute(), name.replace("\\", "/"))
        return files.inside(self.root, relative, self.path)

    def find(self, *spellings: str) -> Path | None:
        """Finds a file at the named path, or else at some end of that path, as after a move."""
        steps = [name.replace("\\", "/").split("/") for name in spellings]
        ends = ["/".join(each[start:]) for each in steps for start in range(1, len(each))]
        for relative in dict.fromkeys([*spellings, *ends]):
            with contextlib.suppress(UserError, OSError):
                path = _as_spelled_on_disk(self.locate(relative))
                if path.is_file():
                    return path
        return None

    def limit_faces(self, count: int) -> None:
        """Refuses a number of triangles past the limit."""
        require(
            count <= self.max_faces,
            f"{self.path} has more than {self.max_faces:,} faces. Simplify it.",
        )


def utf8(content: bytes) -> bytes:
    """Text as UTF-8 with no byte-order mark. Bytes of another code page, in names, stay."""
    text, _ = webencodings.decode(content, "utf-8", "surrogateescape")
    return text.encode(errors="surrogateescape")


def _as_spelled_on_disk(path: Path) -> Path:
    """Windows and macOS ignore case and how accents are composed, so their files may too."""
    if path.exists():
        return path
    folder = _as_spelled_on_disk(path.parent)
    wanted = _folded(path.name)
    return folder / min((n for n in os.listdir(folder) if _folded(n) == wanted), default=path.name)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
