"""Makes a request to stop unwind a command, so that it removes what it has half written."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

_STOPS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_RETRY_SECONDS = 0.1


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Raises `KeyboardInterrupt` on SIGTERM and SIGHUP as on Ctrl-C, unless they are ignored."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    usual_hook = sys.unraisablehook

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if not isinstance(sys.exception(), KeyboardInterrupt):  # A repeat must not cut the tidying.
            raise KeyboardInterrupt

    def retry(lost: Any) -> None:
        """Python drops what is raised in a finalizer, or in a callback from a compiler."""
        if received and lost.exc_type is KeyboardInterrupt:
            timer = threading.Timer(_RETRY_SECONDS, signal.raise_signal, received[-1:])
            timer.daemon = True
            timer.start()
        else:
            usual_hook(lost)

    defaults = (signal.SIG_DFL, signal.default_int_handler)
    previous = {n: signal.signal(n, interrupt) for n in _STOPS if signal.getsignal(n) in defaults}
    sys.unraisablehook = retry
    try:
        yield
    except Exception as error:
        if received:  # Some libraries turn the interruption into an error of their own.
            raise KeyboardInterrupt from error
        raise
    finally:
        sys.unraisablehook = usual_hook
        for number, handler in previous.items():
            signal.signal(number, handler)
