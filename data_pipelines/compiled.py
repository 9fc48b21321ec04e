"""Compiles numerical loops with numba."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache


def kernel(**njit_options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Like `numba.njit(cache=True)`, but compiles anew when the disk cannot keep the result."""

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(**njit_options)(function)
        with contextlib.suppress(RuntimeError):  # numba found no folder that it may write in.
            compiled._cache = _OptionalCache(function)
        return compiled

    return decorate


class _OptionalCache(FunctionCache):
    """numba's own cache fails the call on a full disk, and on a damaged cache file."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling fails with any type.
            self._forget()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except Exception:  # The index is written first, and may now name an older build's code.
            self._forget()

    def _forget(self) -> None:
        with contextlib.suppress(OSError):
            self.flush()
