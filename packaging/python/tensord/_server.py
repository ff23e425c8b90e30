"""The stand-in for `tf.distribute.Server`."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterable
from typing import Any

from tensord._process import ServerProcess
from tensord._sigterm import draining_on_sigterm
from tensord._task import allow_from_flags, check_flags, describe_task


class Server:
    """One task of a cluster, in a child process. Thread-safe.

    The task runs until `stop`, the end of a `with` block, or the end of this process, however that
    comes. Dropping the object does not stop it, and nothing that a forked child does to it can.
    Its `tf.py_func` and kin run in this process.
    """

    def __init__(
        self,
        server_or_cluster_def: Any,
        job_name: str | None = None,
        task_index: int | None = None,
        protocol: str | None = None,
        config: Any = None,
        start: bool = True,
        *,
        allow_from: str | Iterable[object] | None = None,
        state_dir: str | os.PathLike[str] | None = None,
        snapshot_seconds: float | None = None,
        flags: Iterable[str] = (),
    ) -> None:
        """Takes the arguments of `tf.distribute.Server`.

        Args:
          server_or_cluster_def: A ClusterSpec, a ClusterDef, a ServerDef (whose fields the other
            arguments override), or a dict that gives each job a list of "host:port" addresses or a
            dict of them by task index. Port 0 picks a free one.
          job_name: May be left out if there is only one job.
          task_index: May be left out if the job has only one task.
          protocol: Only "grpc".
          config: A ConfigProto: the task's devices and threads, and the base of each session's
            config. Fields that have no effect on tensord are named in a warning.
          start: Whether to call `start` now.
          allow_from: Whom to admit besides the cluster's hosts and this host's own user and root:
            addresses, CIDR ranges, host names, "localhost" for every local user, or "any".
            TENSORD_ALLOW_FROM adds more.
          state_dir: Where a ps that is stopped leaves its state, so that the job goes on with the
            next Server of the same task. Give it to every task.
          snapshot_seconds: How often a ps also writes its state, in case it is killed.
          flags: More flags of the `tensord` command, such as ["--http_port=8080"].

        Raises:
          TypeError, ValueError: The arguments do not describe a task.
          RuntimeError: As `start`.
        """
        self._task = describe_task(server_or_cluster_def, job_name, task_index, protocol, config)
        self._flags = self._task.flags + allow_from_flags(allow_from)
        if state_dir is not None:
            self._flags.append(f"--state_dir={os.fsdecode(state_dir)}")
        if snapshot_seconds is not None:
            self._flags.append(f"--snapshot_seconds={snapshot_seconds}")
        self._flags += check_flags(flags)
        if self._task.ineffective:
            settings = ", ".join(self._task.ineffective)
            warnings.warn(f"These have no effect on a tensord task: {settings}", stacklevel=2)
        self._starting = threading.Lock()
        self._process: ServerProcess | None = None
        self._stopped = False
        if start:
            self.start()

    @staticmethod
    def create_local_server(config: Any = None, start: bool = True) -> Server:
        """A cluster of one task, in the job "localhost", on a free port."""
        return Server({"localhost": ["localhost:0"]}, config=config, start=start)

    @property
    def target(self) -> str:
        """What a session connects to: "grpc://host:port"."""
        if self._process:
            return self._process.target
        if self._task.address.endswith(":0"):
            raise RuntimeError("A task on port 0 has no target until it is started.")
        return f"grpc://{self._task.address}"

    def start(self) -> None:
        """Returns once the task listens. Does nothing if it has been started already.

        Raises:
          RuntimeError: It has been stopped, or it cannot start; the text has the server's message.
        """
        with self._starting:
            if self._stopped:
                raise RuntimeError("This server has been stopped; make a new one.")
            if not self._process:
                self._process = ServerProcess(self._flags)

    def join(self) -> None:
        """Waits until the task has ended, if it was started.

        If this is the main thread and the program does not handle SIGTERM, that signal drains the
        process's tasks before it ends the process.

        Raises:
          RuntimeError: It crashed, or something other than `stop` told it to end.
        """
        if self._process:
            with draining_on_sigterm():
                self._process.join()

    def stop(self) -> None:
        """Fails the task's running steps, and returns once its port is free. May be repeated.

        With `state_dir` a ps leaves its state and steps to its successor, however long it takes.
        """
        with self._starting:
            self._stopped = True
        if self._process:
            self._process.stop()

    def __enter__(self) -> Server:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
