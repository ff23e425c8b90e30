"""A ps that is stopped and started again, with --state_dir."""

import os
import signal
import threading
import time

import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf

import programs_eager as eager
from cluster import Cluster
from programs_common import config, graph, replica

pytestmark = pytest.mark.beyond_stock("loses a ps's variables with its process")
JOBS = {"ps": 2, "worker": 2}


def restart(cluster, index, how=signal.SIGTERM, pause=1.0):
    cluster.processes["ps", index].send_signal(how)
    cluster.processes.pop(("ps", index)).wait(60)
    time.sleep(pause)
    cluster.start("ps", index)


def counters():
    """One on each ps, and a table. A step adds 1 to all three, by way of its worker."""
    found = [tf.get_variable("count%d" % index, initializer=0.0) for index in range(2)]
    table = tf.get_variable("table", initializer=tf.zeros([1 << 20, 4]))
    one = tf.cast(found[0] + found[1] >= 0, tf.float32)
    step = [count.assign_add(one) for count in found] + [
        tf.scatter_add(table, [5], one * tf.ones([1, 4]))
    ]
    return tf.group(step), found + [tf.gather(table, 5)[0]]


def test_no_client_notices_a_planned_restart_and_each_step_counts_once(tmp_path):
    with Cluster(JOBS, flags=["--state_dir=%s" % tmp_path]) as cluster:
        clients = []
        for task in range(2):
            with replica(cluster, task):
                step, totals = counters()
                sess = tf.Session(cluster.target("worker", task), config=config(shared=True))
                if task == 0:
                    sess.run(tf.global_variables_initializer())
                clients.append((sess, step))
        stop, steps, errors = threading.Event(), [], []

        def train(sess, step):
            try:
                while not stop.is_set():
                    steps.append(sess.run(step))
            except tf.errors.OpError as error:
                errors.append(error)

        threads = [threading.Thread(target=train, args=client, daemon=True) for client in clients]
        for thread in threads:
            thread.start()
        for index in (0, 1, 0, 1):
            time.sleep(0.5)
            restart(cluster, index)
        before = len(steps)
        time.sleep(3)
        stop.set()
        for thread in threads:
            thread.join(60)
        counted = errors or sess.run(totals)
        for sess, _ in clients:
            sess.close()
        assert counted == [len(steps)] * 3 and len(steps) > before


def count_until_told(spec, folder):
    strategy, coordinator = eager.coordinate(spec)
    with strategy.scope():
        found = [tf2.Variable(0, dtype=tf2.int64) for _ in range(2)]
    step, steps = tf2.function(lambda: [count.assign_add(1) for count in found]), 0
    while not os.path.exists(folder + "/stop"):
        for _ in range(20):
            coordinator.schedule(step)
        coordinator.join()
        steps += 20
        open(folder + "/training", "w").close()
    return steps, [int(count) for count in found]


def test_no_coordinator_notices_a_planned_restart(tmp_path):
    with Cluster(JOBS, flags=["--state_dir=%s/state" % tmp_path]) as cluster:

        def operate():
            try:
                while not (tmp_path / "training").exists():
                    time.sleep(0.1)
                for index in (0, 1, 0, 1):
                    time.sleep(0.5)
                    restart(cluster, index)
            finally:
                (tmp_path / "stop").touch()

        threading.Thread(target=operate, daemon=True).start()
        steps, totals = eager.run(count_until_told, cluster, str(tmp_path))
    assert totals == [steps, steps]


def test_after_a_kill_only_that_ps_goes_back_and_only_to_its_snapshot(tmp_path):
    with (
        Cluster(JOBS, flags=["--state_dir=%s" % tmp_path, "--snapshot_seconds=1"]) as cluster,
        replica(cluster),
    ):
        step, totals = counters()
        with tf.train.MonitoredTrainingSession(
            cluster.target("worker"), config=config(shared=True)
        ) as sess:
            for _ in range(100):
                sess.run(step)
            time.sleep(5)
            for _ in range(10):
                sess.run(step)
            restart(cluster, 1, signal.SIGKILL)
            survivor, killed, _ = sess.run(totals)
        assert survivor == 110 and 100 <= killed <= 110


def test_a_new_job_does_not_inherit_the_state_of_one_that_has_ended(tmp_path):
    with Cluster({"ps": 1}, flags=["--state_dir=%s" % tmp_path]) as cluster, graph():
        weight = tf.get_variable("weight", initializer=1.0)
        with tf.Session(cluster.target("ps"), config=config(shared=True)) as sess:
            sess.run(weight.initializer)
        restart(cluster, 0, pause=0)
        with tf.Session(cluster.target("ps"), config=config(shared=True)) as sess:
            assert not sess.run(tf.is_variable_initialized(weight))
