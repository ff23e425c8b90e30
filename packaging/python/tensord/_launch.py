"""Replaces this process with the server binary.

As a script, `_launch.py PARENT_PID ARGUMENT...`, it first ties the process's life to its parent's.
That takes a call between fork and exec, where a parent with threads cannot safely run Python.
"""

import ctypes
import os
import signal
import sys

_BINARY = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "tensord")
_PR_SET_PDEATHSIG = 1


def main() -> None:
    """The `tensord` command."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(_BINARY, [_BINARY, *sys.argv[1:]])


def _die_with(parent: int) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)) != 0:
        sys.exit(f"tensord: cannot follow the parent process: {os.strerror(ctypes.get_errno())}")
    if os.getppid() != parent:  # It died too early for the signal.
        sys.exit(1)


if __name__ == "__main__":
    _die_with(int(sys.argv.pop(1)))
    # A scheduler sends these to every process of a job, but means them for the program.
    for warning in (signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(warning, signal.SIG_IGN)
    main()
