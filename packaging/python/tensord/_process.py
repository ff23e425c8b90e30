"""A server process that cannot outlive this one."""

from __future__ import annotations

import collections
import contextlib
import os
import re
import socket
import subprocess
import sys
import threading
import time
from concurrent import futures

from tensord import _callbacks, _launch

_STARTED = re.compile(rb"Started server with target: (\S+).*")
_STOPPING = re.compile(rb"\] Stopping$")
_STOP_SECONDS = 10
_OWN_SIGNAL_SECONDS = 0.5
_LINES_IN_AN_ERROR = 10

_running: set[ServerProcess] = set()


def say(text: str) -> None:
    _write_log(f"tensord: {text}\n".encode())


def _write_log(line: bytes) -> None:
    # Not sys.stderr: a daemon thread that holds its lock aborts the interpreter's exit.
    with contextlib.suppress(OSError):
        os.write(2, line)


def drain_all() -> None:
    """Waits until each server of this process has finished its running steps, and ended."""
    servers = [server for server in list(_running) if server._parent == os.getpid()]
    # Slurm and systemd signal every process of a job, and a second signal would end the drain.
    deadline = time.monotonic() + _OWN_SIGNAL_SECONDS
    for server in servers:
        server._is_expected_to_end = True
        if server._is_vital or not server._draining.wait(deadline - time.monotonic()):
            server._popen.terminate()
    for server in servers:
        server._ended.wait()


class ServerProcess:
    """Copies the server's log to this process's standard error. Thread-safe."""

    def __init__(self, flags: list[str], is_vital: bool = False) -> None:
        """Returns once the server listens. Raises RuntimeError, with its message, if it cannot.

        A vital server acts as a part of this process, like stock's. It leaves it to this process
        what a signal to the whole job means, and if it dies, so does this process.
        """
        self._parent = os.getpid()
        self._is_vital = is_vital
        self._keeps_state = any(flag.startswith("--state_dir") for flag in flags)
        self._is_expected_to_end = False
        self._spawned: futures.Future[None] = futures.Future()
        self._target: futures.Future[str] = futures.Future()
        self._failure: str | None = None
        self._stopping = False
        self._draining = threading.Event()
        self._ended = threading.Event()
        flags = [*flags, "--stopped_by_parent"] if is_vital else flags
        threading.Thread(target=self._supervise, args=[flags], name="tensord", daemon=True).start()
        self._spawned.result()
        try:
            self.target = self._target.result()
        except BaseException:
            self.stop()
            raise

    def join(self) -> None:
        if os.getpid() != self._parent:
            raise RuntimeError("Only the process that started a tensord task can join it.")
        self._ended.wait()
        if self._failure:
            raise RuntimeError(self._failure)

    def stop(self) -> None:
        if os.getpid() != self._parent:  # A forked child that leaves a `with` block.
            return
        self._stopping = True
        self._popen.terminate()
        if not self._ended.wait(None if self._keeps_state else _STOP_SECONDS):
            self._popen.kill()
            self._ended.wait()

    def _supervise(self, flags: list[str]) -> None:
        """Linux kills the server when the thread that spawned it ends, so this one outlasts it."""
        try:
            popen = self._spawn(flags)
        except Exception as error:
            self._spawned.set_exception(error)
            return
        self._popen = popen
        _running.add(self)
        self._spawned.set_result(None)
        with popen:
            last_lines = self._relay_log(popen)
        status = popen.returncode
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        report = f"The task {how}. Its log ends:\n{last_lines}"
        if not self._target.done():
            self._target.set_exception(RuntimeError(report))
        elif status != 0 and not self._stopping:
            self._failure = report
            if self._is_vital and not self._is_expected_to_end:
                # Its sessions would wait for it for ever, and no scheduler would restart it.
                say(f"the task {how}, so the program ends too")
                os._exit(128 - status if status < 0 else status)
        _running.discard(self)
        self._ended.set()

    def _spawn(self, flags: list[str]) -> subprocess.Popen[bytes]:
        ours, theirs = socket.socketpair()
        with theirs:
            _callbacks.serve(ours)  # Until the other end is closed.
            theirs.setblocking(True)  # In spite of socket.setdefaulttimeout.
            launch = [sys.executable, "-S", _launch.__file__, str(self._parent)]
            return subprocess.Popen(
                [*launch, *flags, f"--python_fd={theirs.fileno()}"],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the program, which may carry on.
            )

    def _relay_log(self, popen: subprocess.Popen[bytes]) -> str:
        """Returns the last lines, once the server has closed its log."""
        assert popen.stderr
        last_lines: collections.deque[bytes] = collections.deque(maxlen=_LINES_IN_AN_ERROR)
        for line in popen.stderr:
            last_lines.append(line)
            started = None if self._target.done() else _STARTED.search(line)
            # Among a program's output, this is the line that says whose server it is.
            _write_log(b"tensord: %s\n" % started[0] if started else line)
            if started:
                self._target.set_result(started[1].decode())
            if _STOPPING.search(line):
                self._draining.set()
        return b"".join(last_lines).decode(errors="replace").rstrip()
