"""A slow network on loopback. It has a process of its own, away from the client's interpreter."""

import contextlib
import multiprocessing
import queue
import socket
import threading
import time

READ_BYTES = 1 << 20


class Relay:
    """Joins each key of `routes` to its value, `delay` seconds late each way."""

    def __init__(self, routes: dict[str, str]) -> None:
        context = multiprocessing.get_context("fork")
        self.delay = context.RawValue("d", 0)
        self.num_messages = context.RawValue("q", 0)  # Those that come together count as one.
        listeners = {socket.create_server(_pair(near)): far for near, far in routes.items()}
        self._process = context.Process(target=self._serve, args=[listeners], daemon=True)
        self._process.start()
        for listener in listeners:
            listener.close()

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _serve(self, listeners: dict[socket.socket, str]) -> None:
        for route in listeners.items():
            threading.Thread(target=self._accept, args=route).start()
        threading.Event().wait()

    def _accept(self, listener: socket.socket, address: str) -> None:
        while True:
            near, _ = listener.accept()
            with contextlib.suppress(OSError):
                far = socket.create_connection(_pair(address))
                for source, sink in (near, far), (far, near):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    under_way: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
                    threading.Thread(target=self._read, args=[source, under_way]).start()
                    threading.Thread(target=self._write, args=[under_way, sink]).start()

    def _read(
        self, source: socket.socket, under_way: queue.SimpleQueue[tuple[float, bytes]]
    ) -> None:
        buffer = memoryview(bytearray(READ_BYTES))
        with contextlib.suppress(OSError):
            while count := source.recv_into(buffer):
                self.num_messages.value += 1
                under_way.put((time.perf_counter() + self.delay.value, bytes(buffer[:count])))
        under_way.put((0, b""))

    @staticmethod
    def _write(under_way: queue.SimpleQueue[tuple[float, bytes]], sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            for due, data in iter(under_way.get, (0, b"")):
                if (early := due - time.perf_counter()) > 0:
                    time.sleep(early)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


def _pair(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host, int(port)
