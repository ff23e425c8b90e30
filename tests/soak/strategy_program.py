"""A ClusterCoordinator that trains a Model, in a process of its own.

It holds Python's lock during some calls to tasks, so a fault there stops all its other threads.
"""

import collections
import gc

import tensorflow as tf
from tensorflow.python.distribute.coordinator import cluster_coordinator

import model
from programs_eager import coordinate

_program = None


def start(*arguments):
    global _program
    _program = Program(*arguments)


def call(method, *arguments):
    return getattr(_program, method)(*arguments)


class Program:
    def __init__(self, spec, folder, most_steps):
        strategy, self._coordinator = coordinate(spec)
        with strategy.scope():
            self._model = model.Model("strategy", most_steps)
        self._saves = tf.train.CheckpointManager(
            tf.train.Checkpoint(model=self._model), folder, max_to_keep=3
        )
        self._function = self._ids = None
        self._attempts, self._workers = collections.Counter(), set()
        self._watch_attempts()

    def _watch_attempts(self):
        """The coordinator runs a closure again after some errors, and has no way to say so."""
        execute = cluster_coordinator.Closure.execute_on

        def counted(closure, worker):
            if isinstance(closure, cluster_coordinator.ResourceClosure):
                return execute(closure, worker)
            self._attempts[int(closure._args[0])] += 1
            execute(closure, worker)
            self._workers.add(worker.worker_index)

        cluster_coordinator.Closure.execute_on = counted

    def take_attempts(self):
        """Since the last call: how often each step was sent, and which workers finished one."""
        taken = self._attempts, self._workers
        self._attempts, self._workers = collections.Counter(), set()
        return taken

    def replace_function(self):
        self._function = tf.function(
            lambda number, ids: self._model.train(number, next(ids)), autograph=False
        )

    def replace_dataset(self, start):
        dataset = self._coordinator.create_per_worker_dataset(lambda: model.fresh_ids(start))
        self._ids = iter(dataset)

    def train(self, numbers):
        try:
            for number in numbers:
                with tf.device("/job:chief"):
                    arguments = tf.constant(number), self._ids
                self._coordinator.schedule(self._function, arguments)
            self._coordinator.join()
        except cluster_coordinator.ClosureInputError as error:
            raise error.original_exception from None

    def save(self):
        return self._saves.save()

    def restore(self, path):
        self._saves.checkpoint.restore(path).assert_consumed()

    def read(self):
        return tf.nest.map_structure(lambda each: each.numpy(), self._model.read())

    def drop_garbage(self):
        """The tasks keep a function until it has been collected."""
        gc.collect()
