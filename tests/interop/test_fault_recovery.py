"""Peers and clients that freeze, are cut off or leave, and tasks that stop. Time-outs are short."""

import contextlib
import os
import random
import select
import signal
import socket
import threading
import time

import grpc
import pytest
import tensorflow.compat.v1 as tf

import wire
from faults_support import PS, WORKER, Background, Mailbox, Rig, eventually, soon, variable
from launch_support import HEALTH, NOT_SERVING, SERVING, call

TIMEOUT = 3
PS_TASK = "/job:ps/replica:0/task:0"


@contextlib.contextmanager
def running(*flags, layout="all", **options):
    flags = [f"--peer_timeout_seconds={TIMEOUT}", *flags]
    with Rig(layout=layout, flags=flags, **options) as rig, tf.Graph().as_default():
        yield rig


@pytest.fixture
def rig():
    with running() as started:
        yield started


def blocked_step(session, mailbox):
    step = Background(session.run, mailbox.take)
    mailbox.await_takers(session)
    return step


def session_at(rig, job, mailbox):
    """It has met every task already, so it goes on when one that it does not use is lost."""
    session = rig.session(job)
    soon(session.run, mailbox.size)
    return session


def assert_step_is_cancelled(session, mailbox):
    """A dequeue that is still waiting would take the element."""
    time.sleep(2 * TIMEOUT + 1)
    soon(session.run, mailbox.put)
    assert soon(session.run, mailbox.size) == 1


def assert_ps_is_unavailable(error):
    assert isinstance(error, tf.errors.UnavailableError), error
    assert PS_TASK in error.message
    assert "has not answered for 3s (--peer_timeout_seconds)" in error.message


# Silence


@pytest.mark.parametrize("layout", ["all", "worker", "ps"])
def test_waits_and_pauses_are_borne_but_a_frozen_task_is_given_up(layout):
    """The task that freezes is the ps or, where that alone is tensord, the master."""
    with running(layout=layout) as rig:
        mailbox = Mailbox()
        session = rig.session()
        step = blocked_step(session, mailbox)
        assert not step.done(2 * TIMEOUT)
        for job in rig.spec:
            rig.signal(job, signal.SIGSTOP)
            time.sleep(TIMEOUT / 3)
            rig.signal(job, signal.SIGCONT)
            assert not step.done(TIMEOUT / 3)
        soon(session.run, mailbox.put)
        assert step.result() == 7

        mailbox = Mailbox()
        step = blocked_step(session, mailbox)
        if layout == "ps":
            bystander = session_at(rig, "ps", mailbox)
            rig.signal("worker", signal.SIGSTOP)
            assert_step_is_cancelled(bystander, mailbox)
        else:
            rig.signal("ps", signal.SIGSTOP)
            assert_ps_is_unavailable(step.error())
            rig.signal("ps", signal.SIGCONT)
            assert_step_is_cancelled(session, mailbox)


def test_a_task_that_was_paused_itself_blames_no_one(rig):
    """As when a whole machine is suspended."""
    mailbox = Mailbox()
    session = rig.session()
    step = blocked_step(session, mailbox)
    for job in rig.spec:
        rig.signal(job, signal.SIGSTOP)
    time.sleep(TIMEOUT + 1)
    for job in rig.spec:
        rig.signal(job, signal.SIGCONT)
    assert not step.done(1)
    soon(session.run, mailbox.put)
    assert step.result() == 7


def test_a_stock_task_whose_threads_are_all_busy_is_not_dead(rig):
    rig.kill("ps")
    server = tf.distribute.Server(rig.spec, "ps", 0)
    release = threading.Event()
    with tf.device(PS):
        waits = [tf.py_func(release.wait, [], tf.bool) for _ in range(4 * os.cpu_count())]
    step = Background(rig.session().run, waits)
    try:
        assert not step.done(2 * TIMEOUT)
        with wire.Task(server.target.removeprefix("grpc://")) as task:
            with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
                task.worker.GetStatus(timeout=0.5)
    finally:
        release.set()
    assert all(step.result())


def test_a_frozen_master_loses_its_steps(rig):
    mailbox = Mailbox()
    blocked_step(rig.session(), mailbox)
    bystander = session_at(rig, "ps", mailbox)
    rig.signal("worker", signal.SIGSTOP)
    assert_step_is_cancelled(bystander, mailbox)


def test_a_frozen_client_loses_its_step(rig):
    mailbox = Mailbox()
    session = rig.session()
    client = rig.start_client(mailbox.take)
    mailbox.await_takers(session)
    client.send_signal(signal.SIGSTOP)
    assert_step_is_cancelled(session, mailbox)


def test_a_client_that_leaves_loses_its_partial_run(rig):
    mailbox = Mailbox()
    with tf.device(WORKER):
        first = tf.constant(1)
    session = rig.session()
    with wire.Task(rig.address("worker")) as task:
        handle = task.master.CreateSession(graph_def=first.graph.as_graph_def()).session_handle
        run = task.master.PartialRunSetup(
            session_handle=handle, fetch=[first.name, mailbox.take.name]
        ).partial_run_handle
        task.master.RunStep(session_handle=handle, partial_run_handle=run, fetch=[first.name])
        mailbox.await_takers(session)
    assert_step_is_cancelled(session, mailbox)


class Relay(contextlib.ExitStack):
    """Forwards connections to an address, until `cut` makes the present ones drop all data."""

    def __init__(self, address):
        super().__init__()
        host, port = address.split(":")
        self._target = host, int(port)
        self._port = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.address = "127.0.0.1:%d" % self._port.getsockname()[1]
        self._routes = {}
        self._pairs, self.num_links = [], 0
        self._stop = threading.Event()
        self.callback(Background(self._serve).result)
        self.callback(self._stop.set)

    def cut(self):
        self._routes = {}

    def close_near_ends(self):
        """The far ends learn of it only when they next send."""
        self._routes = {far: near for near, far in self._pairs}
        for near, _ in self._pairs:
            with contextlib.suppress(OSError):  # It may have ended already.
                near.shutdown(socket.SHUT_RDWR)

    def _serve(self):
        with contextlib.ExitStack() as connections:
            while not self._stop.is_set():
                routes = self._routes
                for source in select.select([self._port, *routes], [], [], 0.1)[0]:
                    if source is self._port:
                        near = connections.enter_context(source.accept()[0])
                        far = connections.enter_context(socket.create_connection(self._target))
                        self._routes.update({near: far, far: near})
                        self._pairs.append((near, far))
                    elif source in self._routes:
                        self._forward(source, routes)

    def _forward(self, source, routes):
        with contextlib.suppress(OSError):
            if data := source.recv(1 << 16):
                routes[source].sendall(data)
                is_answer = any(source is far for _, far in self._pairs)
                self.num_links += is_answer and data.startswith(b"tensord link")
                return
        with contextlib.suppress(OSError):
            source.shutdown(socket.SHUT_RDWR)
        del routes[source]


@contextlib.contextmanager
def relay_to_ps(rig):
    """Restarts the worker, which then reaches the ps through the relay."""
    direct = rig.spec["ps"]
    with Relay(direct[0]) as relay:
        rig.spec["ps"] = [relay.address]
        rig.restart("worker")
        rig.spec["ps"] = direct
        yield relay


def test_a_link_that_only_its_other_end_has_closed_fails_no_later_step(rig):
    read = variable(1.0) + 1
    with tf.device(WORKER):
        drawn = tf.random.uniform([]) + 1
    with relay_to_ps(rig) as relay:
        session = rig.initialized_session()
        assert eventually(lambda: relay.num_links == 1)
        relay.close_near_ends()

        def is_linked_again():
            with contextlib.suppress(tf.errors.UnavailableError):
                soon(session.run, read)
            return relay.num_links == 2

        assert eventually(is_linked_again)
        assert soon(session.run, read) == 2
        assert soon(rig.session("ps").run, drawn) >= 1
        rig.close_sessions()


def test_a_peer_that_was_cut_off_is_dialled_afresh(rig):
    """As when its host vanishes and it restarts on another: the old connections never close."""
    read = variable(1.0) + 1
    with relay_to_ps(rig) as relay:
        session = rig.initialized_session()
        assert soon(session.run, read) == 2
        relay.cut()
        rig.restart("ps")
        step = Background(session.run, read)
        fresh = Background(rig.initialized_session)
        assert_ps_is_unavailable(step.error())
        assert soon(fresh.result().run, read) == 2
        assert isinstance(Background(session.run, read).error(), tf.errors.AbortedError)
        rig.close_sessions()


def test_reset_ends_a_blocked_step(rig):
    step = blocked_step(rig.session(), Mailbox())
    soon(tf.Session.reset, rig.target("worker"))
    assert isinstance(step.error(), tf.errors.CancelledError)


# Abandoned sessions


def error_code(method, **fields):
    try:
        method(**fields)
    except grpc.RpcError as error:
        return error.code().name
    return None


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_a_master_closes_the_oldest_abandoned_sessions_and_no_live_one(host):
    with running("--max_abandoned_sessions=2", hosts=(host, host)) as rig:
        kept = variable(5.0)
        live = rig.session(isolate_session_state=True)
        soon(live.run, kept.initializer)
        handles = []
        for _ in range(5):
            with wire.Task(rig.address("worker")) as task:
                handles.append(task.master.CreateSession(graph_def={}).session_handle)
        time.sleep(TIMEOUT + 1)
        with wire.Task(rig.address("worker")) as task:
            codes = [error_code(task.master.CloseSession, session_handle=each) for each in handles]
        assert codes == ["ABORTED"] * 3 + [None] * 2
        assert soon(live.run, kept) == 5


def test_a_worker_closes_the_oldest_abandoned_sessions_and_no_live_one():
    with running("--max_abandoned_sessions=2") as rig:
        isolated, shared = variable(5.0), variable(6.0)
        live = rig.session(isolate_session_state=True)
        soon(live.run, isolated.initializer)
        soon(rig.session().run, shared.initializer)
        handles = list("abcde")
        for handle in handles:
            with wire.Task(rig.address("ps")) as task:
                task.worker.CreateWorkerSession(session_handle=handle)
        time.sleep(TIMEOUT + 1)
        with wire.Task(rig.address("ps")) as task:
            codes = [
                error_code(
                    task.worker.RegisterGraph,
                    session_handle=handle,
                    create_worker_session_called=True,
                )
                for handle in handles
            ]
        assert codes == ["ABORTED"] * 3 + [None] * 2
        assert soon(live.run, isolated) == 5
        assert soon(rig.session().run, shared) == 6


# Stopping


@pytest.mark.parametrize("stopped", ["ps", "worker"])
def test_sigterm_refuses_new_steps_and_lets_a_running_one_finish(stopped):
    """The step waits at the other task, and then has the stopping one send 64 MiB."""
    here, there, other = (PS, WORKER, "worker") if stopped == "ps" else (WORKER, PS, "ps")
    with running("--drain_seconds=600") as rig:
        mailbox = Mailbox(taker=here, device=there)
        with tf.device(here):
            large = tf.fill([16 << 20], mailbox.take)
            quick = tf.random_uniform([])
        with tf.device(there):
            total = tf.reduce_sum(large)
        session = rig.session()
        bystander = session_at(rig, other, mailbox)
        step = Background(session.run, total)
        mailbox.await_takers(bystander)

        assert call(rig.address(stopped), HEALTH) == SERVING
        rig.signal(stopped, signal.SIGTERM)
        assert eventually(lambda: Background(session.run, quick).error() is not None)
        assert call(rig.address(stopped), HEALTH) == NOT_SERVING
        refusal = Background(session.run, quick).error()
        assert isinstance(refusal, tf.errors.UnavailableError)
        assert "shutting down" in refusal.message
        soon(bystander.run, mailbox.put)
        assert step.result() == 7 << 24
        assert rig.processes[stopped, 0].wait(30) == -signal.SIGTERM
        bystander.close()


def test_sigterm_fails_the_steps_that_outlast_the_drain():
    with running("--drain_seconds=0.5") as rig:
        step = blocked_step(rig.session(), Mailbox())
        rig.signal("ps", signal.SIGTERM)
        assert rig.processes["ps", 0].wait(30) == -signal.SIGTERM
        assert isinstance(step.error(), tf.errors.UnavailableError)
        assert "still running after 500ms (--drain_seconds)" in rig.log("ps")


# Soak


def test_training_ends_with_the_right_values_whatever_befalls_its_tasks(tmp_path):
    """Each step is a function of the checkpointed state, so one lost or repeated would show."""
    num_steps, modulus, timeout = 400, 1_000_003, 1
    dice = random.Random(7)
    faults = [
        (kind, job) for kind in ("kill", "term", "pause", "freeze") for job in ("ps", "worker")
    ]
    dice.shuffle(faults)
    with running(f"--peer_timeout_seconds={timeout}", "--drain_seconds=1") as rig:
        # The number of steps and a digest of them, which one update keeps consistent.
        state = variable(tf.constant([0, 1], tf.int64))
        with tf.device(PS):
            global_step = tf.train.get_or_create_global_step()
        with tf.device(WORKER):
            count, digest = tf.unstack(state.read_value())
            following = tf.stack([count + 1, (digest * 31 + count) % modulus])
        with tf.control_dependencies([global_step.assign(count + 1)]):
            train = state.assign(following)
        progress = [0]
        allowed = [0]  # Keeps the training from ending before the faults do.

        def run_training():
            with tf.train.MonitoredTrainingSession(
                rig.target("worker"),
                checkpoint_dir=str(tmp_path),
                save_checkpoint_steps=25,
                save_summaries_steps=0,
                log_step_count_steps=0,
            ) as session:
                while True:
                    progress[0], result = session.run(train)
                    if progress[0] == num_steps:
                        return result
                    eventually(lambda: progress[0] <= allowed[0], 120)
                    time.sleep(0.01)

        def inflict(kind, job):
            if kind in ("pause", "freeze"):
                rig.signal(job, signal.SIGSTOP)
                time.sleep(timeout * (0.3 if kind == "pause" else 2))
                rig.signal(job, signal.SIGCONT)
                return
            if kind == "term":
                rig.signal(job, signal.SIGTERM)
                assert rig.processes[job, 0].wait(30) == -signal.SIGTERM
            rig.restart(job)

        training = Background(run_training)
        for index, fault in enumerate(faults):
            due = 45 * index + dice.randrange(1, 20)
            allowed[0] = 45 * (index + 1)
            assert eventually(lambda due=due: progress[0] >= due or training.done(), 120)
            inflict(*fault)
        allowed[0] = num_steps

        expected = 1
        for step in range(num_steps):
            expected = (expected * 31 + step) % modulus
        assert training.result(120) == expected
