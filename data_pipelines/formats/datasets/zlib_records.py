"""A TFRecord file that is one ZLIB stream, read in any order."""

import bisect
import dataclasses
import struct
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from data_pipelines.records import tfrecords
from run_harness.errors import reading, require

_KIND = "a ZLIB TFRecord file"
_HEADER = struct.Struct("<QI")  # A record's length, and a checksum. Another follows the record.
_LONGEST = 2**30
_SPACING = 2**24  # Unpacked bytes between bookmarks, each of which takes about 50 kB.


@dataclasses.dataclass
class _Bookmark:
    """The place before a record, with the state that it takes to unpack from there."""

    index: int = 0
    offset: int = 0
    unpacker: Any = dataclasses.field(default_factory=zlib.decompressobj)

    def copy(self) -> "_Bookmark":
        return dataclasses.replace(self, unpacker=self.unpacker.copy())

    def next_record(self, file: BinaryIO) -> bytes | None:
        """Reads a record and moves past it. At the end it returns None."""
        header = self._take(file, _HEADER.size)
        if not header and self.unpacker.eof:
            return None
        truncated = f"{file.name} is truncated or corrupt. Download that file again."
        require(len(header) == _HEADER.size, truncated)
        length, _ = _HEADER.unpack(header)
        require(length < _LONGEST, truncated)
        rest = self._take(file, length + 4)
        require(len(rest) == length + 4, truncated)
        self.index += 1
        return rest[:length]

    def _take(self, file: BinaryIO, count: int) -> bytes:
        taken = bytearray()
        while len(taken) < count and not self.unpacker.eof:
            file.seek(self.offset)
            packed = file.read(2**14)
            taken += (unpacked := self.unpacker.decompress(packed, count - len(taken)))
            self.offset += len(packed) - len(self.unpacker.unconsumed_tail)
            if not packed and not unpacked:
                break
        return bytes(taken)


class ZlibRecords:
    """Like `RecordFiles`. Opening reads the file through once, which checks ZLIB's checksum."""

    def __init__(self, path: Path, limit: int | None = None) -> None:
        self._path, place, unpacked = path, _Bookmark(), 0
        self._bookmarks = [place.copy()]
        with reading(path, _KIND), path.open("rb") as file:
            while place.index != limit and (record := place.next_record(file)) is not None:
                unpacked += len(record)
                if unpacked >= _SPACING * len(self._bookmarks):
                    self._bookmarks.append(place.copy())
        self._count = place.index

    def __len__(self) -> int:
        return self._count

    def name(self, index: int) -> str:
        """Says where a record is, for messages."""
        return f"Record {index + 1} of {self._path}"

    def __getitem__(self, index: int) -> tfrecords.Features:
        index = range(len(self))[index]
        nearest = bisect.bisect(self._bookmarks, index, key=lambda bookmark: bookmark.index) - 1
        place = self._bookmarks[nearest].copy()
        with reading(self._path, _KIND), self._path.open("rb") as file:
            for _ in range(place.index, index + 1):
                record = place.next_record(file)
        return tfrecords.parse(record or b"", self.name(index))
