"""Lets a program that only waits for its task end as the server binary does."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Iterator

from tensord._process import drain_all


class _Terminated(BaseException):
    pass


def _die(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
    os._exit(128 + signal.SIGTERM)  # The kernel has no default action for PID 1.


def _interrupt(*_: object) -> None:
    signal.signal(signal.SIGTERM, _die)
    raise _Terminated


@contextlib.contextmanager
def draining_on_sigterm() -> Iterator[None]:
    """Only for a wait in Python: a handler would not run until a call into TensorFlow returned."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    try:
        signal.signal(signal.SIGTERM, _interrupt)
        yield
    except _Terminated:
        try:
            drain_all()
        finally:
            _die()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
