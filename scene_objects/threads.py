"""Spreads work that releases the interpreter's lock over the cores."""

import concurrent.futures
from collections.abc import Callable, Iterable
from typing import TypeVar

import numba

Item = TypeVar("Item")
Answer = TypeVar("Answer")

COUNT = min(numba.config.NUMBA_NUM_THREADS, 8)


def each(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """Like `map`. After an error or an interrupt, no more items are begun."""
    pool = concurrent.futures.ThreadPoolExecutor(COUNT)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def shares(length: int) -> list[slice]:
    """Divides a length into one run for each thread."""
    return [slice(length * n // COUNT, length * (n + 1) // COUNT) for n in range(COUNT)]
