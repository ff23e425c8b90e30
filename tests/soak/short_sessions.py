"""A client that makes and drops sessions and graphs, and ends some of their steps badly."""

import time

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from faults_support import Background, timeout
from restart_support import PS, WORKER
from workload import Workload

SESSIONS_PER_GRAPH = 12


class Program:
    """A graph with names, shapes and functions that no earlier one had."""

    def __init__(self, name, size, worker):
        self.size = size
        with tf.Graph().as_default() as self.graph, tf.name_scope(name), tf.device(worker):
            variables = []
            for ps in range(2):
                with tf.device(PS % ps):
                    variables.append(tf.Variable(tf.range(size) + ps, use_resource=True))
            self.initialize = tf.global_variables_initializer()

            @tf.function(autograph=False)
            def tripled(values):
                def add(i, total):
                    return i + 1, total + values

                return tf.while_loop(lambda i, _: i < 3, add, [0, tf.zeros([size], tf.int32)])[1]

            self.total = tripled(variables[0] + variables[1])
            numbers = tf.data.Dataset.range(size).shuffle(size).batch(size).repeat().prefetch(1)
            self.shuffled = tf.data.make_one_shot_iterator(numbers).get_next()
            with tf.device(PS % 0):
                self.out_of_range = variables[0].sparse_read(tf.reduce_max(self.total) + 1)
                never, started = (tf.FIFOQueue(9, tf.int32, ()) for _ in range(2))
                with tf.control_dependencies([started.enqueue(1)]):
                    taken = never.dequeue()
                self.started = started.size()
            self.blocked = taken + self.total


def expect(kind, function, *args, **kwargs):
    """An error of a fault passes through."""
    with pytest.raises(tf.errors.OpError) as raised:
        function(*args, **kwargs)
    if not isinstance(raised.value, kind):
        raise raised.value


class ShortSessions(Workload):
    PACE = 0.4

    def __init__(self, cluster, workers, seed):
        super().__init__(f"short sessions {workers[0]}", cluster, workers, seed)
        self._program = None

    def step(self):
        if not self._program or self.random.randrange(SESSIONS_PER_GRAPH) == 0:
            self.tally["graphs"] += 1
            name, size = f"graph{self.tally['graphs']}", self.random.randrange(10, 5000)
            self._program = Program(name, size, WORKER % self.workers[-1])
        program = self._program
        with self.new_session(program.graph, isolated=True) as session:
            session.run(program.initialize)
            total, shuffled = session.run([program.total, program.shuffled])
            np.testing.assert_array_equal(total, 6 * np.arange(program.size) + 3)
            np.testing.assert_array_equal(np.sort(shuffled), np.arange(program.size))
            self.random.choice([self._fail, self._time_out, self._cancel])(session, program)
            self.tally["steps failed on purpose"] += 1

    def _fail(self, session, program):
        expect(tf.errors.InvalidArgumentError, session.run, program.out_of_range)

    def _time_out(self, session, program):
        options = timeout(self.random.uniform(0.002, 0.05))
        expect(tf.errors.DeadlineExceededError, session.run, program.blocked, options=options)

    def _cancel(self, session, program):
        blocked = Background(session.run, program.blocked)
        while not session.run(program.started) and not blocked.done():
            time.sleep(0.02)
        session.close()
        expect(tf.errors.CancelledError, blocked.result, 120)
