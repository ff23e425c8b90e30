"""A healthy task is not blamed for another's pause, nor for a slow kernel of its own."""

import os
import signal
import time

import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf

from cluster import Cluster
from faults_support import PS, WORKER, Background, Mailbox, Rig, eventually, soon, variable
from identity import member_flags
from programs_eager import coordinate, run_alone

TIMEOUT = 2
FLAGS = [f"--peer_timeout_seconds={TIMEOUT}"]


def pause(pid):
    os.kill(pid, signal.SIGSTOP)
    time.sleep(2 * TIMEOUT)
    os.kill(pid, signal.SIGCONT)


@pytest.fixture(params=["plain", "tls"])
def rig(request, tmp_path):
    flags = []
    if request.param == "tls":
        flags = member_flags(tmp_path)
    with Rig(layout="all", flags=FLAGS + flags) as running, tf.Graph().as_default():
        yield running


def test_a_master_that_wakes_says_that_its_ps_is_running(rig):
    mailbox = Mailbox()
    session = rig.session()
    step = Background(session.run, mailbox.take)
    mailbox.await_takers(session)
    pause(rig.pid("worker"))
    error = step.error()
    assert isinstance(error, tf.errors.UnavailableError), error
    assert "that task is running" in error.message
    soon(session.run, mailbox.put)
    assert soon(session.run, mailbox.take) == 7


def test_a_ps_that_has_died_is_not_said_to_be_running(rig):
    mailbox = Mailbox()
    session = rig.session()
    step = Background(session.run, mailbox.take)
    mailbox.await_takers(session)
    rig.signal("worker", signal.SIGSTOP)
    rig.restart("ps")
    rig.signal("worker", signal.SIGCONT)
    assert "may have stopped or restarted" in step.error().message


def test_a_pause_between_steps_fails_none():
    with Rig(layout="all", flags=FLAGS) as rig, tf.Graph().as_default():
        read = variable(1.0) + 1
        session = rig.initialized_session()
        assert soon(session.run, read) == 2
        rig.signal("worker", signal.SIGSTOP)
        time.sleep(2 * TIMEOUT)
        step = Background(session.run, read)
        assert not step.done(0.2)
        rig.signal("worker", signal.SIGCONT)
        assert step.result() == 2


def test_a_slow_run_of_a_quick_op_holds_back_neither_pings_nor_other_steps(rig):
    """The other step sees the slow one's first update, and not yet its second."""
    count = tf.placeholder(tf.int32, [1])
    phase = variable(0)
    with tf.device(PS):
        with tf.control_dependencies([phase.assign(1)]):
            sample = tf.raw_ops.RandomGamma(shape=count, alpha=0.5)[0]
        with tf.control_dependencies([sample]):
            ended = phase.assign(2)
    with tf.device(WORKER):
        slow, quick = ended + 0, phase.read_value() + 0
    session = rig.initialized_session()
    for _ in range(300):
        session.run(slow, {count: [1]})
    assert session.run(quick) == 2
    step = Background(session.run, slow, {count: [40_000_000]})
    assert eventually(lambda: soon(session.run, quick) == 1 or step.done())
    assert not step.done()
    assert step.result(150) == 2


def paused_under_the_strategy(layout, victim):
    """Gives the total of the closures, of which one waits on the ps throughout the pause."""
    os.environ["TF_COORDINATOR_IGNORE_TRANSIENT_PS_FAILURES"] = "0"
    with Cluster({"ps": 1, "worker": 1}, layout, FLAGS) as cluster:
        strategy, coordinator = coordinate(cluster.spec)
        with strategy.scope():
            has_begun, may_end, total = (tf2.Variable(0) for _ in range(3))

        @tf2.function
        def step():
            has_begun.assign(1)
            amount = tf2.constant(0)
            while amount == 0:
                amount = tf2.abs(may_end)
            total.assign_add(amount)

        coordinator.schedule(step)
        assert eventually(lambda: has_begun.numpy() == 1, 100)
        if victim == "worker":
            pause(cluster.pid("worker"))
        else:
            os.system(f"kill -STOP {os.getpid()}; sleep {2 * TIMEOUT}; kill -CONT {os.getpid()}")
        may_end.assign(1)
        coordinator.join()
        return int(total.numpy())


@pytest.mark.parametrize(
    ("layout", "victim"), [("all", "worker"), ("ps", "worker"), ("all", "coordinator")]
)
def test_the_coordinator_hears_of_no_lost_ps_after_a_pause(layout, victim):
    assert run_alone(paused_under_the_strategy, layout, victim) == 1
