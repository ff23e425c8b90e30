"""A ps that is short of memory, busy with other work, or being stopped."""

import os
import signal
import threading
import time

import numpy as np
import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf

import programs_eager as eager
from cluster import Cluster
from programs_common import config, graph

pytestmark = pytest.mark.beyond_stock("these use tensord's flags or its promises on memory")
JOBS = {"ps": 1, "worker": 1}


def test_a_waiting_dequeue_that_meets_the_memory_limit_fails_only_its_step():
    with Cluster({"worker": 1}, flags=["--max_memory_mb=300"]) as cluster, graph():
        queue = tf.FIFOQueue(100, [tf.string], shapes=[[]])
        text = tf.Variable("x" * (10 << 20))
        enqueue, dequeue = (
            queue.enqueue(text.read_value()),
            tf.strings.length(queue.dequeue_many(50)),
        )
        sess = tf.Session(cluster.target("worker"), config=config())
        sess.run(text.initializer)
        outcome = []

        def take():
            try:
                outcome.append(sess.run(dequeue).sum())
            except tf.errors.OpError as error:
                outcome.append(type(error))

        taker = threading.Thread(target=take, daemon=True)
        taker.start()
        time.sleep(0.5)
        for _ in range(50):
            try:
                sess.run(enqueue, options=tf.RunOptions(timeout_in_ms=5000))
            except tf.errors.OpError:
                break
        taker.join(20)
        assert cluster.alive("worker"), cluster.log("worker")[-300:]
        assert outcome in ([50 * (10 << 20)], [tf.errors.ResourceExhaustedError])


@pytest.mark.parametrize("layout, workers, mib", [("all", 8, 64), ("ps", 4, 80)])
def test_workers_that_send_more_than_the_ps_can_hold_take_turns(layout, workers, mib):
    jobs = {"ps": 1, "worker": workers}
    with Cluster(jobs, layout, ["--max_memory_mb=300"]) as cluster, graph():
        with tf.device("/job:ps"):
            total = tf.Variable(0.0)
        steps = []
        for task in range(workers):
            with tf.device("/job:worker/task:%d" % task):
                gradient = tf.fill([mib << 18], tf.cast(total >= 0, tf.float32))
            with tf.device("/job:ps"):
                steps.append(total.assign_add(tf.reduce_min(gradient)).op)
        with tf.Session(cluster.target("ps"), config=config()) as sess:
            sess.run(total.initializer)
            for _ in range(3):
                sess.run(steps)
            assert sess.run(total) == 3 * workers


def test_fetching_a_large_variable_needs_no_copy_of_it_on_the_ps():
    with Cluster(JOBS) as cluster, graph():
        with tf.device("/job:ps"):
            table = tf.Variable(tf.ones([64 << 20]))
            value = table.read_value()
        with tf.Session(cluster.target("worker"), config=config()) as sess:
            sess.run(table.initializer)
            before = cluster.memory_mib("ps", field="VmHWM")
            assert sess.run(value).sum(dtype=np.float64) == 64 << 20
            assert cluster.memory_mib("ps", field="VmHWM") < before + 64


def test_reading_a_table_whole_fails_no_sparse_update():
    """There is no room for a second copy of the table."""
    with Cluster(JOBS, flags=["--max_memory_mb=400"]) as cluster, graph():
        with tf.device("/job:ps"):
            table = tf.Variable(tf.zeros([4 << 20, 16]))
            update, norm = tf.scatter_add(table, [0], tf.ones([1, 16])).op, tf.nn.l2_loss(table)
            row = tf.gather(table, 0)
        with tf.Session(cluster.target("worker"), config=config()) as sess:
            sess.run(table.initializer)
            reader = threading.Thread(
                target=lambda: [sess.run(norm) for _ in range(40)], daemon=True
            )
            reader.start()
            updates = 0
            while reader.is_alive():
                sess.run(update)
                updates += 1
            assert sess.run(row).tolist() == [updates] * 16


@pytest.mark.parametrize(
    "optimizer, slots", [(tf.train.AdagradOptimizer, 1), (tf.train.FtrlOptimizer, 2)]
)
def test_a_ps_holds_its_model_once(optimizer, slots):
    """A slot starts as one repeated number, which must not stay beside it as a whole tensor."""
    with Cluster(JOBS) as cluster, graph():
        with tf.device("/job:ps"):
            table = tf.get_variable(
                "table", [2 << 20, 32], initializer=tf.random_uniform_initializer()
            )
        with tf.device("/job:worker"):
            train = optimizer(0.1).minimize(tf.reduce_sum(tf.nn.embedding_lookup(table, [1, 5])))
        idle = cluster.memory_mib("ps")
        with tf.Session(cluster.target("worker"), config=config()) as sess:
            sess.run(tf.global_variables_initializer())
            for _ in range(3):
                sess.run(train)
            assert cluster.memory_mib("ps", field="VmHWM") - idle < 1.1 * 256 * (1 + slots)


def stopped_while_idle(spec, pid):
    eager.connect(spec)
    with tf2.device(eager.WORKER % 0):
        assert (tf2.constant(1.0) + 1).numpy() == 2
    os.kill(pid, signal.SIGTERM)
    for _ in range(300):
        with open("/proc/%d/stat" % pid) as stat:
            if stat.read().rpartition(")")[2].split()[0] == "Z":
                return True
        time.sleep(0.05)
    return False


def test_an_idle_task_with_an_eager_context_does_not_wait_out_its_drain():
    with Cluster({"worker": 1}, flags=["--drain_seconds=60"]) as cluster:
        assert eager.run(stopped_while_idle, cluster, cluster.pid("worker"))


def many_passing_variables(spec, pid):
    def resident():
        with open("/proc/%d/statm" % pid) as statm:
            return int(statm.read().split()[1]) / 256

    eager.connect(spec)
    sizes = []
    with tf2.device(eager.WORKER % 0):
        for batch in range(3):
            for index in range(2000):
                handle = tf2.raw_ops.VarHandleOp(
                    dtype=tf2.float32,
                    shape=[],
                    shared_name="passing",
                    debug_name="v%d_%d" % (batch, index),
                )
            del handle
            (tf2.constant(1.0) + 1).numpy()
            sizes.append(resident())
    return sizes


def test_eager_ops_that_differ_only_in_a_name_do_not_pile_up():
    with Cluster({"worker": 1}) as cluster:
        sizes = eager.run(many_passing_variables, cluster, cluster.pid("worker"))
    assert sizes[2] - sizes[1] < 5, sizes
