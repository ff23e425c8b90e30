"""Answers a task's calls of Python functions. lib/kernels/python/ is the other end."""

from __future__ import annotations

import atexit
import contextlib
import os
import socket
import struct
import threading
import time

from tensord import _py_func

_HEADER = struct.Struct("<QQ")  # The call's id, and the size of the rest.
_SIZE = struct.Struct("<Q")
_LARGE_REPLY = 1 << 18  # Not worth a copy to send it in one call.
_MAX_THREADS = 1024  # Further calls wait their turn.
_MAX_IDLE_THREADS = 32
_EXIT_SECONDS = 2

_serving: set[_Callbacks] = set()


def serve(connection: socket.socket) -> None:
    """Returns at once, and closes `connection` when the task has hung up."""
    _Callbacks(connection)


@atexit.register
def _finish() -> None:
    """Python soon stops these threads. The task must not wait for them, as to close a generator.

    One that is stopped on its way out of TensorFlow aborts the process, so they get time to end.
    """
    ours = [each for each in list(_serving) if each.parent == os.getpid()]
    for each in ours:
        each.hang_up()
    deadline = time.monotonic() + _EXIT_SECONDS
    for each in ours:
        each.ended.wait(deadline - time.monotonic())


class _Callbacks:
    """The thread that reads a call runs it, while another waits for the next in its place."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(True)  # In spite of socket.setdefaulttimeout.
        self.parent = os.getpid()
        self.ended = threading.Event()
        self._connection = connection
        self._functions = _py_func.Functions()
        self._reading = threading.Lock()
        self._writing = threading.Lock()
        self._counting = threading.Lock()
        self._threads = self._idle_threads = 0
        with self._counting:
            self._add_thread()
            _serving.add(self)

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def _add_thread(self) -> None:
        threading.Thread(target=self._work, name="tensord-py_func", daemon=True).start()
        self._threads += 1
        self._idle_threads += 1

    def _work(self) -> None:
        try:
            while self._answer_one():
                pass
        except (EOFError, OSError):
            pass  # One end has hung up.
        except BaseException:
            self.hang_up()  # Or the task would wait for this reply for ever.
            raise
        finally:
            with self._counting:
                self._threads -= 1
                is_last = not self._threads
            if is_last:
                self._connection.close()
                self._functions.close()  # It enters TensorFlow, so the exit must wait for it too.
                _serving.discard(self)
                self.ended.set()

    def _answer_one(self) -> bool:
        """Returns whether the thread is needed for another."""
        with self._reading:
            call, request = self._receive()
        with self._counting:
            self._idle_threads -= 1
            if not self._idle_threads and self._threads < _MAX_THREADS:
                with contextlib.suppress(RuntimeError):  # The system has no more.
                    self._add_thread()
        reply = self._functions.call(request)
        # Before the reply, which may bring the next call at once.
        with self._counting:
            is_needed = self._idle_threads < _MAX_IDLE_THREADS
            self._idle_threads += is_needed
        self._send(call, reply)
        return is_needed

    def _receive(self) -> tuple[int, list[memoryview]]:
        call, size = _HEADER.unpack(self._read(_HEADER.size))
        rest, parts = self._read(size), []
        while rest:
            end = _SIZE.size + _SIZE.unpack_from(rest)[0]
            parts.append(rest[_SIZE.size : end])
            rest = rest[end:]
        return call, parts

    def _read(self, size: int) -> memoryview:
        whole = rest = memoryview(bytearray(size))
        while rest:
            count = self._connection.recv_into(rest, 0, socket.MSG_WAITALL)
            if not count:
                raise EOFError
            rest = rest[count:]
        return whole

    def _send(self, call: int, parts: list[bytes | memoryview]) -> None:
        pieces = [piece for part in parts for piece in (_SIZE.pack(len(part)), part)]
        size = sum(map(len, pieces))
        pieces.insert(0, _HEADER.pack(call, size))
        with self._writing:
            for piece in [b"".join(pieces)] if size < _LARGE_REPLY else pieces:
                self._connection.sendall(piece, socket.MSG_NOSIGNAL)
