"""A session creator for a TensorFlow 1 chief that leaves the intact ps tasks alone.

creator = recovery.ChiefSessionCreator(master=server.target, checkpoint_dir=folder)
with tf.compat.v1.train.MonitoredSession(creator, hooks) as session:
    ...
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Tuple

import tensorflow.compat.v1 as tf

_Task = Tuple[str, int]


def _task_of(device: str) -> _Task:
    parts = tf.DeviceSpec.from_string(device)
    return parts.job or "", parts.task or 0


def _assignments(group: Any) -> Iterator[Any]:
    """The ops that `tf.group` has put together, to any depth."""
    op = getattr(group, "op", group)
    if op.type != "NoOp":
        yield op
        return
    for member in op.control_inputs:
        yield from _assignments(member)


def _task_changed_by(op: Any) -> _Task:
    """An assignment need not have a device of its own, but its variable or table has."""
    for tensor in op.inputs:
        if tensor.dtype == tf.resource or tensor.dtype != tensor.dtype.base_dtype:
            return _task_of(tensor.device)
    return _task_of(op.device)


class ChiefSessionCreator(tf.train.SessionCreator):
    """Takes the arguments of `tf.compat.v1.train.ChiefSessionCreator`, and begins as that does.

    After an error, that one restores the checkpoint over every task, or initializes them all again.
    This one does so only for the tasks that have lost their variables or are new incarnations.
    `Scaffold.init_fn` runs again only if all of them are.
    """

    def __init__(
        self,
        scaffold: Any = None,
        master: str = "",
        config: Any = None,
        checkpoint_dir: str | None = None,
        checkpoint_filename_with_path: str | None = None,
    ) -> None:
        self._scaffold = scaffold or tf.train.Scaffold()
        self._master, self._config = master, config
        self._folder, self._checkpoint = checkpoint_dir, checkpoint_filename_with_path
        self._stock = tf.train.ChiefSessionCreator(
            self._scaffold, master, config, checkpoint_dir, checkpoint_filename_with_path
        )
        self._graph: Any = None
        self._uninitialized: Any = None
        self._incarnations: dict[_Task, int] = {}  # As of the last session that was ready.

    def create_session(self) -> Any:
        if self._graph is None:
            self._graph = tf.get_default_graph()
            if not self._graph.finalized:
                self._uninitialized = tf.report_uninitialized_variables(tf.global_variables())
        session = self._recover() if self._incarnations else self._stock.create_session()
        self._incarnations = self._incarnations_in(session)
        return session

    @staticmethod
    def _incarnations_in(session: Any) -> dict[_Task, int]:
        devices = sorted(session.list_devices(), key=lambda device: device.name, reverse=True)
        return {_task_of(device.name): device.incarnation for device in devices}

    def _recover(self) -> Any:
        scaffold = self._scaffold
        feeds = getattr(scaffold, "local_init_feed_dict", None)  # Older TensorFlows have none.
        manager = tf.train.SessionManager(
            scaffold.local_init_op,
            scaffold.ready_op,
            scaffold.ready_for_local_init_op,
            self._graph,
            **({"local_init_feed_dict": feeds} if feeds else {}),
        )
        return manager.prepare_session(self._master, config=self._config, init_fn=self._refill)

    def _find_lost(self, session: Any) -> set[_Task]:
        report = self._scaffold.ready_op if self._uninitialized is None else self._uninitialized
        missing = {name.decode() for name in session.run(report)}
        variables = self._graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES)
        lost = {_task_of(each.device) for each in variables if each.op.name in missing}
        now = self._incarnations_in(session)
        return lost | {task for task in now if now[task] != self._incarnations.get(task)}

    def _refill(self, session: Any) -> None:
        lost, scaffold = self._find_lost(session), self._scaffold
        path = self._checkpoint or (self._folder and tf.train.latest_checkpoint(self._folder))
        if path:
            names = scaffold.saver.saver_def
            whole = self._graph.as_graph_element(names.restore_op_name)
            feeds = {names.filename_tensor_name: path}
        else:
            whole, feeds = scaffold.init_op, scaffold.init_feed_dict
        every = list(_assignments(whole))
        needed = [op for op in every if _task_changed_by(op) in lost]
        tf.logging.warning(
            "%s %d of %d variables and tables, on %s.",
            f"Restoring from {path}" if path else "Initializing",
            len(needed),
            len(every),
            ", ".join("/job:%s/task:%d" % task for task in sorted(lost)) or "no task",
        )
        if needed:
            session.run(needed, feeds)
        if not path and scaffold.init_fn and len(needed) == len(every):
            scaffold.init_fn(session)
