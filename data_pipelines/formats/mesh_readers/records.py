"""Packed records of numbers and lists, as PLY and binary OFF files hold them."""

import array
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_pipelines.formats.mesh_readers import ragged

_CUT_SHORT = "it holds less than its header promises"


class Field(NamedTuple):
    """One number in each record, or with `size_type` a list that follows its own length."""

    name: str
    type: np.dtype
    size_type: np.dtype | None = None


class Records(NamedTuple):
    """Records by field.

    Attributes:
        values: Each field's numbers, with lists laid end to end.
        sizes: The length of each list, for the fields that are lists.
    """

    values: dict[str, np.ndarray]
    sizes: dict[str, np.ndarray]


def read(data: bytes, offset: int, count: int, fields: Sequence[Field]) -> tuple[Records, int]:
    """Reads records that follow one another, and tells where they end."""
    least = sum((field.size_type or field.type).itemsize for field in fields)
    if count < 0 or offset + count * least > len(data):
        raise ValueError(_CUT_SHORT)
    if not count * least:
        return gather(data, np.zeros(0, np.int64), fields)[0], offset
    starts = _even_starts(data, offset, count, fields)
    if starts is None:
        starts = _walked_starts(data, offset, count, fields)
    records, ends = gather(data, starts, fields)
    return records, int(ends[-1])


def gather(data: bytes, starts: np.ndarray, fields: Sequence[Field]) -> tuple[Records, np.ndarray]:
    """Reads the records that start at the given bytes, and tells where each ends."""
    records, places = Records({}, {}), starts
    for name, kind, size_type in fields:
        if size_type is None:
            records.values[name] = _numbers_at(data, places, kind)
            places = places + kind.itemsize
            continue
        stated = _numbers_at(data, places, size_type)
        sizes = stated.astype(np.int64)
        if ((sizes != stated) | (sizes < 0)).any():
            raise ValueError("a list's length is no count")
        if sizes.sum(dtype=float) * kind.itemsize > len(data):
            raise ValueError(_CUT_SHORT)
        places = places + size_type.itemsize
        records.values[name] = _numbers_at(data, ragged.ranges(places, sizes, kind.itemsize), kind)
        records.sizes[name] = sizes
        places = places + sizes * kind.itemsize
    return records, places


def _numbers_at(data: bytes, places: np.ndarray, kind: np.dtype) -> np.ndarray:
    at_any_byte = np.ndarray(max(len(data) - kind.itemsize + 1, 0), kind, data, strides=1)
    if len(places) and places.max() >= len(at_any_byte):
        raise ValueError(_CUT_SHORT)
    return at_any_byte[places]


def _even_starts(
    data: bytes, offset: int, count: int, fields: Sequence[Field]
) -> np.ndarray | None:
    """Where the records start, if every list is as long as in the first of them."""
    first, (end,) = gather(data, np.array([offset]), fields)
    if offset + count * int(end - offset) > len(data):
        return None
    places = starts = offset + (end - offset) * np.arange(count)
    for name, kind, size_type in fields:
        if size_type is not None:
            if (_numbers_at(data, places, size_type) != first.sizes[name]).any():
                return None
            places = places + size_type.itemsize
        places = places + kind.itemsize * len(first.values[name])
    return starts


def _walked_starts(data: bytes, offset: int, count: int, fields: Sequence[Field]) -> np.ndarray:
    """Where the records start, found by stepping from each list's length to the next."""
    steps, fixed = [], 0
    for _, kind, size_type in fields:
        if size_type is None:
            fixed += kind.itemsize
            continue
        order = ">" if size_type.str.startswith(">") else "<"
        code = {"i8": "q", "u8": "Q"}.get(size_type.str[1:], size_type.char)
        length = struct.Struct(order + code)
        steps.append((fixed, length.unpack_from, length.size, kind.itemsize))
        fixed = 0
    starts = array.array("q")
    try:
        for _ in range(count):
            starts.append(offset)
            for before, unpack, width, item in steps:
                # A length that is no count is refused when the records are gathered.
                offset += before + width + item * abs(int(unpack(data, offset + before)[0]))
            offset += fixed
    except (struct.error, OverflowError):
        raise ValueError(_CUT_SHORT) from None
    return np.asarray(starts)
