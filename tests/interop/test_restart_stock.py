"""What stock masters and workers see of a ps that restarts: the table in docs/restarts.md."""

import functools
import os
import signal
import socket
import time

import pytest
import tensorflow.compat.v1 as tf

import programs_eager as eager
from faults_support import Background, Mailbox
from launch_support import wait_for
from programs_common import graph
from restart_support import Restartable, Trainers, counters, counting_step
from test_restarts import count_until_told

whole = pytest.mark.skipif("ALL_RESTARTS" not in os.environ, reason="tools/slow_tests.sh runs it")


def count_through(cluster, restart):
    counts = counters(2)
    step = counting_step(counts)
    with cluster.session() as sess:
        sess.run(tf.global_variables_initializer())
        mailbox = Mailbox()
        waiting = Background(sess.run, mailbox.take)
        mailbox.await_takers(sess)
        with Trainers([functools.partial(sess.run, step)] * 2) as trainers:
            for index in (0, 1, 1):
                trainers.await_steps()
                restart(index)
            trainers.await_steps()
        sess.run(mailbox.put)
        assert waiting.result() == 7
        assert sess.run(counts) == [trainers.steps] * 2


def test_a_successor_on_the_same_host_gives_no_error(tmp_path):
    with Restartable(tmp_path, ps=2, layout="ps") as cluster, graph():
        count_through(cluster, functools.partial(cluster.restart, pause=0.2))


def stop_for_long(cluster, index):
    """Until its port is refused, as it is at once where a successor is on another host."""
    cluster.stop(index)
    host, port = cluster.address("ps", index).split(":")

    def is_refused():
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) != 0

    while not is_refused():
        time.sleep(0.5)
    time.sleep(0.5)


@whole
def test_a_refused_port_gives_no_error_without_fail_fast(tmp_path, monkeypatch):
    monkeypatch.setenv("GRPC_FAIL_FAST", "false")
    with Restartable(tmp_path, ps=2, layout="ps") as cluster, graph():

        def restart(index):
            stop_for_long(cluster, index) if index == 0 else cluster.stop(index)
            cluster.start("ps", index)

        count_through(cluster, restart)


@whole
def test_after_an_error_the_same_session_goes_on(tmp_path):
    with Restartable(tmp_path, "--snapshot_seconds=0.1", layout="ps") as cluster, graph():
        (count,) = counters(1)
        with cluster.session() as sess:
            sess.run(count.initializer)
            sess.run(count.assign_add(5))
            assert sess.run(count) == 5  # Stock never retries a graph that it failed to register.
            cluster.await_snapshot()
            cluster.stop(0, how=signal.SIGKILL)
            with pytest.raises(tf.errors.UnavailableError):
                sess.run(count)
            cluster.start("ps")
            wait_for(lambda: Background(sess.run, count).error() is None)
            assert sess.run(count) == 5


@whole
def test_a_coordinator_of_stock_workers_counts_each_step_once(tmp_path):
    with Restartable(tmp_path, ps=2, workers=2, layout="ps") as cluster:

        def operate():
            try:
                wait_for((tmp_path / "training").exists)
                for index in (0, 1, 0):
                    time.sleep(0.3)
                    cluster.restart(index, pause=0.5)
            finally:
                (tmp_path / "stop").touch()

        operator = Background(operate)
        steps, totals = eager.run(count_until_told, cluster, str(tmp_path))
        operator.result()
    assert totals == [steps, steps]
