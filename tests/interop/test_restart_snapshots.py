"""A ps with --snapshot_seconds that is killed."""

import functools
import resource
import signal
import threading

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from faults_support import Background
from launch_support import wait_for
from programs_common import graph, replica
from restart_support import PS, WORKER, Restartable, Trainers, counters, counting_step, on_ps

KILL = signal.SIGKILL
MIB = 1 << 20


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snapshots")
    with Restartable(folder, "--snapshot_seconds=0.05", ps=2) as running:
        yield running


@pytest.fixture
def job(shared_cluster):
    with graph():
        yield shared_cluster


def test_a_later_snapshot_has_only_what_has_changed(job):
    table = on_ps(0, tf.zeros([MIB // 4, 8]), "table")
    rows = tf.placeholder(tf.int32, [None])
    update = tf.scatter_add(table, rows, 1.0).op
    with job.session(shared=False) as sess:
        sess.run(table.initializer)
        job.await_snapshot()
        whole = job.metrics("ps")["tensord_snapshot_bytes_total"]
        for row in (3, 70_000, MIB // 4 - 1):
            sess.run(update, {rows: [row, 5]})
            job.await_snapshot()
        assert whole > 8 * MIB and job.metrics("ps")["tensord_snapshot_bytes_total"] < whole + 9000
        job.restart(0, how=KILL)
        changed = sess.run(table)[:, 0]
    assert {row: changed[row] for row in changed.nonzero()[0]} == {
        3: 1,
        5: 3,
        70_000: 1,
        MIB // 4 - 1: 1,
    }


def test_a_kill_is_hidden_from_the_steps_that_it_cuts_short(job):
    counts = counters(2)
    step = counting_step(counts)
    with job.session(shared=False) as sess:
        sess.run(tf.global_variables_initializer())
        with Trainers([functools.partial(sess.run, step)] * 3) as trainers:
            trainers.await_steps()
            saved = trainers.steps
            job.await_snapshot(1)
            job.stop(1, how=KILL)
            at_risk = trainers.steps - saved + 3
            job.start("ps", 1)
            trainers.await_steps()
        survivor, killed = sess.run(counts)
    assert trainers.steps <= survivor <= trainers.steps + 3
    assert trainers.steps - at_risk <= killed <= trainers.steps + 3


def test_a_step_that_waits_for_what_the_killed_ps_had_yet_to_send_is_run_again(job):
    count = on_ps(0, 5, "count")
    with tf.device(PS % 0):
        read = count + 1
    with tf.device(PS % 1):
        gate = tf.FIFOQueue(9, tf.int32, ())
    with tf.device(WORKER % 0):
        step = read + gate.dequeue()
    with job.session(shared=False) as sess:
        sess.run(count.initializer)
        waiting = Background(sess.run, step)
        job.await_snapshot(1)
        job.restart(1, how=KILL)
        sess.run(gate.enqueue(10))
        assert waiting.result() == 16


def test_the_successor_has_the_sessions_since_and_says_what_is_lost(tmp_path):
    """A handover is a snapshot too, and the next is an hour away."""
    with Restartable(tmp_path, "--snapshot_seconds=3600") as cluster, graph():
        count, newer = on_ps(0, 1, "count"), on_ps(0, 1, "newer")
        add = count.assign_add(1)
        with cluster.session() as first:
            first.run(count.initializer)
            cluster.restart(0)
            first.run([add, newer.initializer])
            with cluster.session() as second:
                assert second.run(add) == 3
                for _ in range(2):
                    cluster.restart(0, how=KILL)
                    assert second.run(add) == 2
                with pytest.raises(tf.errors.AbortedError, match="gone back to a snapshot"):
                    second.run(newer)
        assert cluster.origin() == "snapshot"
        assert cluster.metrics("ps")["tensord_state_lost_seconds"] > 0
        assert "was killed, and its updates of the last" in cluster.log("ps")


@pytest.mark.parametrize("sharded", [True, False])
def test_no_ps_goes_back_to_before_a_checkpoint_was_restored(tmp_path, sharded):
    with Restartable(tmp_path, "--snapshot_seconds=3600", ps=2) as cluster, graph():
        counts = counters(2)
        with tf.device(WORKER % 0):
            saver = tf.train.Saver(sharded=sharded)
        with cluster.session() as sess:
            sess.run(tf.global_variables_initializer())
            path = saver.save(sess, str(tmp_path / "model"), write_meta_graph=False)
            cluster.restart(1)
            assert cluster.files("*.manifest", 1)
            saver.restore(sess, path)
            cluster.restart(1, how=KILL)
            with pytest.raises((tf.errors.AbortedError, tf.errors.UnavailableError)):
                sess.run(counts)
            assert cluster.origin(1) == "nothing"


def test_a_full_disk_leaves_the_last_snapshot_whole(job):
    table = on_ps(0, tf.zeros([MIB]), "table")
    with job.session(shared=False) as sess:
        sess.run(table.initializer)
        job.await_snapshot()
        resource.prlimit(job.pid("ps"), resource.RLIMIT_FSIZE, (MIB, MIB))
        sess.run(table.assign_add(tf.ones([MIB])).op)
        wait_for(lambda: job.metrics("ps")["tensord_snapshot_failures_total"] > 0)
        job.restart(0)  # Nor can it write its handover.
        assert not sess.run(table).any()
    assert "Cannot leave the task's state" in job.log("ps") and job.origin() == "snapshot"


def test_a_job_that_has_ended_leaves_no_snapshot(job):
    count = on_ps(0, 1, "left_behind")
    with job.session() as sess:
        sess.run(count.initializer)
        job.await_snapshot()
    assert [path.suffix for path in job.files()] == [".claim"]
    job.restart(0, how=KILL)
    with job.session() as sess:
        assert not sess.run(tf.is_variable_initialized(count))


def train_in_sync(cluster, task, ready, until):
    """As one of two replicas, with no spare token: to lose one would stop them both."""
    with replica(cluster, task, scope="sync"):
        step = tf.train.get_or_create_global_step()
        weights = [tf.get_variable(name, initializer=0.0) for name in "ab"]
        optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1), 2, 2)
        update = optimizer.minimize(-tf.add_n(weights), step)
        functions = [update]
        with cluster.session(task) as sess:
            if task == 0:
                sess.run(tf.global_variables_initializer())
                sess.run(optimizer.chief_init_op)
                functions.append(optimizer.get_chief_queue_runner().enqueue_ops[0])
            ready.wait()
            sess.run(optimizer.local_step_init_op)

            def repeat(op):
                while True:
                    sess.run(op)

            loops = [Background(repeat, op) for op in functions]
            until(lambda: sess.run([step, weights]))
            assert not any(loop.done() for loop in loops), [str(loop.error()) for loop in loops]
            ready.wait()


def test_sync_replicas_are_brought_back_in_step(tmp_path):
    finished = threading.Event()

    def kill_each_ps(read):
        def await_rounds():
            step, _ = read()
            wait_for(lambda: read()[0] >= step + 20)

        for turn, victims in enumerate([(0,), (1,), (0, 1), (1,), (0, 1)]):
            await_rounds()
            _, weights = read()
            for index in victims:
                cluster.await_snapshot(index)
            if turn == 4:  # The last successor takes no snapshots.
                cluster.flags.append("--snapshot_seconds=0")
            cluster.restart(*victims, how=KILL)
            await_rounds()
            assert min(np.subtract(read()[1], weights)) >= 15
        finished.set()

    ready = threading.Barrier(2, timeout=120)
    with Restartable(tmp_path, "--snapshot_seconds=0.2", ps=2, workers=2) as cluster:
        chief = Background(train_in_sync, cluster, 0, ready, kill_each_ps)
        other = Background(train_in_sync, cluster, 1, ready, lambda _: finished.wait(120))
        chief.result(120)
        other.result()


def test_under_a_stock_chief_sync_replicas_begin_again(tmp_path):
    with Restartable(tmp_path, "--snapshot_seconds=0.05", layout="ps") as job, replica(job):
        weight = tf.get_variable("weight", initializer=0.0)
        optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1), 1, 1)
        update = optimizer.minimize(-weight, tf.train.get_or_create_global_step())
        with job.session() as sess:
            sess.run(tf.global_variables_initializer())
            sess.run(optimizer.chief_init_op)
            sync = Background(sess.run, optimizer.get_chief_queue_runner().enqueue_ops[0])
            sess.run(update)
            sync.result()
            job.await_snapshot()
            job.restart(0, how=KILL)
            wait_for(
                lambda: isinstance(Background(sess.run, update).error(), tf.errors.AbortedError)
            )
        with job.session() as sess:
            assert sess.run(weight) == 1
