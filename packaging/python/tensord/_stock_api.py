"""Takes the place of the C API behind `tf.distribute.Server`.

The class stays TensorFlow's, so every alias and subclass of it is served, however it was imported.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any

from tensord._process import ServerProcess, say
from tensord._sigterm import draining_on_sigterm
from tensord._task import Task, describe_task

# They never connect. Like stock's server they keep gRPC's library running, which would otherwise
# stop and start its threads whenever the collector frees the program's last session.
_idle_sessions: list[Any] = []


class ServerApi:
    def __init__(self, stock: Any, flags: list[str], on_server: Callable[[], None]) -> None:
        """`flags` are read as each server starts. `on_server` is called for stock's too."""
        self._stock = stock
        self._flags = flags
        self._on_server = on_server

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stock, name)

    def TF_NewServer(self, serialized: bytes) -> Any:
        tf = sys.modules["tensorflow"].compat.v1
        definition = tf.train.ServerDef.FromString(serialized)
        self._on_server()
        try:
            task = describe_task(definition, None, None, None, None)
        except ValueError as error:
            reason = str(error)  # Stock serves it, or raises what the program expects.
        else:
            if not _would_use_a_gpu(tf, definition):
                return _Server(task, self._flags, tf)
            reason = "It has a GPU, which tensord would not use."
        name = f"/job:{definition.job_name}/task:{definition.task_index}"
        say(f"Leaving {name} on stock TensorFlow. {reason}")
        return self._stock.TF_NewServer(serialized)

    def TF_ServerStart(self, server: Any) -> None:
        if isinstance(server, _Server):
            server.start()
        else:
            self._stock.TF_ServerStart(server)

    def TF_ServerJoin(self, server: Any) -> None:
        if isinstance(server, _Server):
            server.join()
        else:
            self._stock.TF_ServerJoin(server)

    def TF_ServerTarget(self, server: Any) -> str:
        if isinstance(server, _Server):
            return server.target()
        return self._stock.TF_ServerTarget(server)

    def TF_ServerStop(self, server: Any) -> None:
        """Called when the program drops the object, which a running server outlives."""
        if not isinstance(server, _Server):
            self._stock.TF_ServerStop(server)


def _would_use_a_gpu(tf: Any, definition: Any) -> bool:
    if definition.job_name == "ps":
        return False
    if definition.default_session_config.device_count.get("GPU") == 0:
        return False
    return bool(tf.config.experimental.list_physical_devices("GPU"))


class _Server:
    def __init__(self, task: Task, flags: list[str], tf: Any) -> None:
        self._task = task
        self._flags = flags
        self._tf = tf
        self._starting = threading.Lock()
        self._process: ServerProcess | None = None

    def start(self) -> ServerProcess:
        with self._starting:
            if not self._process:
                self._process = self._spawn()
                tf = self._tf
                _idle_sessions.append(
                    tf.Session(self._process.target, tf.Graph(), tf.ConfigProto())
                )
            return self._process

    def _spawn(self) -> ServerProcess:
        try:
            return ServerProcess(self._task.flags + self._flags, is_vital=True)
        except RuntimeError as error:
            # As stock does if the port is taken, for programs that then try another.
            message = f"Could not start gRPC server. {error}"
            raise self._tf.errors.UnknownError(None, None, message) from None

    def join(self) -> None:
        if self._process:
            with draining_on_sigterm():
                self._process.join()

    def target(self) -> str:
        # Stock's server has its port before it is started.
        if self._process or self._task.address.endswith(":0"):
            return self.start().target
        return f"grpc://{self._task.address}"
