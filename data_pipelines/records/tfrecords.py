"""TFRecord files of `tf.train.Example`, read in any order.

Training picks each example from the seed and the step alone, which takes random access;
`tf.data.TFRecordDataset` only reads from the start.
"""

import array
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np

from run_harness.errors import UserError, reading

# Each feature is a list of byte strings, or an array of floats.
Features = Mapping[str, Any]

_HEADER = struct.Struct("<QI")  # The record's length, and a checksum of that.
_FOOTER = struct.Struct("<I")  # A checksum of the record.


def write(path: Path, examples: Iterable[Features]) -> None:
    """Writes one file."""
    import tensorflow as tf

    with tf.io.TFRecordWriter(str(path)) as writer:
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

    def __init__(self, paths: Sequence[Path], limit: int | None = None) -> None:
        """Finds the records, or the first `limit` of them, and refuses a truncated file."""
        self._paths = list(paths)
        self._offsets = array.array("q")
        self.counts: list[int] = []
        for path in self._paths:
            if limit is not None and len(self._offsets) >= limit:
                break
            offsets = list(_offsets(path))
            self._offsets.extend(offsets)
            self.counts.append(len(offsets))
        self._ends = np.cumsum(self.counts)
        self._offsets = self._offsets[:limit]

    def __len__(self) -> int:
        return len(self._offsets)

    def name(self, index: int) -> str:
        """Says where a record is, for messages."""
        file = self._file(index)
        return f"Record {index - self._ends[file] + self.counts[file] + 1} of {self._paths[file]}"

    def __getitem__(self, index: int) -> Features:
        offset, path = self._offsets[index], self._paths[self._file(index)]
        with reading(path, "a TFRecord file"), path.open("rb") as file:
            file.seek(offset)
            length, _ = _HEADER.unpack(file.read(_HEADER.size))
            record = file.read(length)
            (checksum,) = _FOOTER.unpack(file.read(_FOOTER.size))
        if checksum != _checksum(record):
            raise _damaged(self.name(index), "corrupt")
        return parse(record, self.name(index))

    def _file(self, index: int) -> int:
        return int(np.searchsorted(self._ends, index, side="right"))


def _offsets(path: Path) -> Iterator[int]:
    with reading(path, "a TFRecord file"), path.open("rb", buffering=0) as file:
        size, offset = path.stat().st_size, 0
        while offset < size:
            file.seek(offset)
            header = file.read(_HEADER.size)
            if len(header) < _HEADER.size:
                raise _damaged(path, "truncated")
            length, checksum = _HEADER.unpack(header)
            if checksum != _checksum(header[:8]):
                raise _damaged(path, "corrupt, or not an uncompressed TFRecord file")
            yield offset
            offset += _HEADER.size + length + _FOOTER.size
        if offset > size:
            raise _damaged(path, "truncated")


def _checksum(data: bytes) -> int:
    """TFRecord's masked CRC-32C."""
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _damaged(name: object, cause: str) -> UserError:
    return UserError(f"{name} is {cause}. Download or build that file again.")
