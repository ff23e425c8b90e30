"""Embedding tables that grow: 2 million keys of width 16 under Adagrad, and 8,192 ids a step."""

import concurrent.futures
import contextlib
import functools
import statistics
import tempfile
import time
from collections.abc import Callable

import numpy as np
import tensorflow.compat.v1 as tf

from cluster import Cluster
from report import Report
from tensord import embedding
from timing import JOBS, Runner, assert_same, isolated_session, seconds_of, take_turns
from workloads import PS, WORKER

KEYS, WIDTH, BATCH = 2_000_000, 16, 8192
KEY_BYTES = 8 + 2 * 4 * WIDTH


class Model:
    """In a graph of its own. `train` takes random keys, and `add` those from `first` on."""

    def __init__(self, keys: int, grows: bool = True) -> None:
        self.keys, self.graph = keys, tf.Graph()
        with self.graph.as_default(), tf.device(WORKER):
            tf.set_random_seed(1)
            if grows:
                table = embedding.Table(WIDTH, embedding.Adagrad(0.1), "items", [PS])
                self.size = table.size()
            else:
                with tf.device(PS):
                    variable = tf.Variable(tf.zeros([keys, WIDTH]), use_resource=True)
            optimizer = embedding.wrap(tf.train.AdagradOptimizer(0.1))

            def step(numbers: tf.Tensor) -> tf.Tensor:
                ids = numbers * 1_000_000_007
                rows = table(ids) if grows else tf.nn.embedding_lookup(variable, ids % keys)
                loss = tf.nn.l2_loss(rows - 1)
                with tf.control_dependencies([optimizer.minimize(loss)]):
                    return tf.identity(loss)

            self.first = tf.placeholder(tf.int64, [])
            self.add = step(tf.range(self.first, tf.minimum(self.first + BATCH, keys)))
            self.train = step(tf.random.uniform([BATCH], maxval=keys, dtype=tf.int64))
            self.initializer = tf.global_variables_initializer()
            self.saver = tf.train.Saver(sharded=True)

    def fill(self, session: tf.Session) -> list[float]:
        """The seconds of each step."""
        add = session.make_callable(self.add, [self.first])
        seconds = [seconds_of(functools.partial(add, at)) for at in range(0, self.keys, BATCH)]
        np.testing.assert_equal(session.run(self.size), self.keys)
        return seconds


def growing_table(report: Report) -> None:
    """The ps's CPU time for a step, beside stock's with a hashed table and a growing one."""
    with Cluster(JOBS, "stock") as stock, Cluster(JOBS, "all") as ours:
        runners = []
        for cluster, grows in ((stock, False), (stock, True), (ours, True)):
            model = Model(KEYS, grows)
            with model.graph.as_default():
                runners.append(Runner(cluster, (model.train, {})))
            if grows:
                model.fill(runners[-1].session)
        assert_same([runner.values for runner in runners[1:]], "growing_table")
        take_turns(runners)
        hashed, bodies, native = runners
        report.compare("growing table, ps CPU", "ms", [hashed.ps_cpu_ms, native.ps_cpu_ms], 3)
        report.compare("  step", "ms", [hashed.step_ms, native.step_ms])
        report.compare("  ps CPU, if stock's grows too", "ms", [bodies.ps_cpu_ms, native.ps_cpu_ms])
        report.compare("  step, if stock's grows too", "ms", [bodies.step_ms, native.step_ms])
        for runner in runners:
            runner.session.close()


def meanwhile(slow: Callable[[], object], step: Callable[[], object]) -> None:
    with concurrent.futures.ThreadPoolExecutor(1) as background:
        running = background.submit(slow)
        while not running.done():
            step()
        running.result()


def measure_growth(report: Report, keys: int) -> list[float]:
    """The seconds to fill, save and restore a table."""
    model = Model(keys)
    with contextlib.ExitStack() as cleanup:
        prefix = cleanup.enter_context(tempfile.TemporaryDirectory()) + "/model"
        cluster = cleanup.enter_context(Cluster(JOBS, "all"))
        cleanup.enter_context(model.graph.as_default())
        session = cleanup.enter_context(isolated_session(cluster))
        save = functools.partial(model.saver.save, session, prefix, write_meta_graph=False)
        restore = functools.partial(model.saver.restore, session, prefix)
        session.run(model.initializer)
        save()  # So that each graph has been built.
        session.run([model.add], {model.first: 0})
        session.run(model.train)
        restore()
        idle = cluster.memory_mib("ps")
        # A virtual machine stops now and then while it gives the last run's memory to its host.
        time.sleep(10)

        steps = model.fill(session)
        seconds = [sum(steps), seconds_of(save), seconds_of(restore)]
        meanwhile(save, lambda: session.run(model.train))
        np.testing.assert_equal(session.run(model.size), keys)
        peak = (cluster.memory_mib("ps", field="VmHWM") - idle) * 2**20
    report.at_most(f"{keys:,} keys: peak over {KEY_BYTES} B each", peak / keys / KEY_BYTES, 1.35)
    stall = max(steps[1:]) - statistics.median(steps)
    report.at_most("  longest stall in growing, ms", stall * 1e3, 10)
    print("  fill %.2f s, save %.2f s, restore %.2f s" % tuple(seconds))
    return seconds


def table_growth(report: Report) -> None:
    """Memory, through a restore and a save during training, and the cost of ten times the keys."""
    # The median of three, since one pass over the smaller table is too short to time well.
    turns = [[measure_growth(report, keys) for keys in (KEYS, 10 * KEYS)] for _ in range(3)]
    small, large = np.median(turns, 0)
    for name, before, after in zip(("fill", "save", "restore"), small, large):
        report.at_most(f"  ten times the keys, {name}", after / before, 12)
