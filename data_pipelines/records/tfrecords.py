"""TFRecord files of `tf.train.Example`, and the index of offsets by which any record is read.

Training picks each example from the seed and the step alone, and reads it with `GraphReader`.
"""

import array
import gzip
import itertools
import os
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, cast

import google_crc32c
import numpy as np

from run_harness.errors import UserError, reading

# Each feature is a list of byte strings, or an array of floats.
Features = Mapping[str, Any]

_HEADER = struct.Struct("<QI")  # The record's length, and a checksum of that.
_FOOTER = struct.Struct("<I")  # A checksum of the record.
_REPLACE = "Download or copy that file again."


def write(path: Path, examples: Iterable[Features]) -> None:
    """Writes one file."""
    import tensorflow as tf

    with tf.io.TFRecordWriter(os.fsencode(path)) as writer:
        for features in examples:
            example = tf.train.Example()
            for name, values in features.items():
                feature = example.features.feature[name]
                if isinstance(values, np.ndarray):
                    feature.float_list.value.extend(values.ravel().tolist())
                else:
                    feature.bytes_list.value.extend(values)
            writer.write(example.SerializeToString(deterministic=True))


def parse(record: bytes, name: object) -> Features:
    """Unpacks a serialized example."""
    import tensorflow as tf

    with reading(name, "a tf.train.Example"):
        example = tf.train.Example.FromString(record)
    return {
        key: feature.bytes_list.value or np.array(feature.float_list.value, np.float32)
        for key, feature in example.features.feature.items()
    }


class RecordFiles:
    """The records of some files as one sequence. It keeps eight bytes for each in memory."""

    def __init__(
        self,
        paths: Sequence[Path],
        limit: int | None = None,
        compressed: bool = False,
        remedy: str = _REPLACE,
    ) -> None:
        """Finds the records, or the first `limit` of them. Damage is refused with the `remedy`."""
        self.paths, self.remedy = list(paths), remedy
        self._seekable = list(map(_seekable_gzip, paths)) if compressed else None
        self.offsets = array.array("q")
        self.counts: list[int] = []
        for path in self.paths:
            if limit is not None and len(self.offsets) >= limit:
                break
            # A compressed file is too slow to read to its end for nothing.
            most = limit if compressed else None
            offsets = list(itertools.islice(_offsets(path, compressed, remedy), most))
            self.offsets.extend(offsets)
            self.counts.append(len(offsets))
        self._ends = np.cumsum(self.counts)
        self.offsets = self.offsets[:limit]

    def __len__(self) -> int:
        return len(self.offsets)

    def name(self, index: int) -> str:
        """Says where a record is, for messages."""
        file = self._file(index)
        return f"Record {index - self._ends[file] + self.counts[file] + 1} of {self.paths[file]}"

    def __getitem__(self, index: int) -> Features:
        index = range(len(self))[index]
        return parse(self.serialized(index), self.name(index))

    def serialized(self, index: int) -> bytes:
        """A record's bytes, once they have passed their checksum."""
        offset, number = self.offsets[index], self._file(index)
        with reading(self.paths[number], "a TFRecord file"):
            length, _ = _HEADER.unpack(self._read(number, offset, _HEADER.size))
            rest = self._read(number, offset + _HEADER.size, length + _FOOTER.size)
            record, (checksum,) = rest[:length], _FOOTER.unpack(rest[length:])
        if checksum != _checksum(record):
            raise UserError(f"{self.name(index)} is corrupt. {self.remedy}")
        return record

    def _file(self, index: int) -> int:
        return int(np.searchsorted(self._ends, index, side="right"))

    def _read(self, number: int, offset: int, count: int) -> bytes:
        if self._seekable:
            return self._seekable[number].pread(count, offset)
        with self.paths[number].open("rb") as file:
            file.seek(offset)
            return file.read(count)


def _seekable_gzip(path: Path) -> Any:
    import indexed_gzip

    with reading(path, "a GZIP file"):
        return indexed_gzip.IndexedGzipFile(str(path), spacing=2**22, buffer_size=2**16)


def _offsets(path: Path, compressed: bool, remedy: str) -> Iterator[int]:
    def damaged(cause: str) -> UserError:
        return UserError(f"{path} is {cause}. {remedy}")

    with (
        reading(path, "a GZIP TFRecord file" if compressed else "a TFRecord file"),
        cast(BinaryIO, gzip.open(path) if compressed else path.open("rb", buffering=0)) as file,
    ):
        while header := file.read(_HEADER.size):
            if len(header) < _HEADER.size:
                raise damaged("truncated")
            length, checksum = _HEADER.unpack(header)
            if checksum != _checksum(header[:8]):
                raise damaged("corrupt, or not an uncompressed TFRecord file")
            end = file.seek(length, 1)
            if len(file.read(_FOOTER.size)) < _FOOTER.size:
                raise damaged("truncated")
            yield end - length - _HEADER.size


def _checksum(data: bytes) -> int:
    """TFRecord's masked CRC-32C."""
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
