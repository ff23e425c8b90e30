"""A two-task cluster to mistreat, and ways to wait for it that cannot hang pytest."""

import collections
import contextlib
import itertools
import os
import re
import resource
import signal
import socket
import subprocess
import sys
import threading
import time

import grpc
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from google.protobuf import text_format

import wire
from cluster import START_SECONDS, Cluster, reserve_port

PS = "/job:ps/replica:0/task:0/device:CPU:0"
WORKER = "/job:worker/replica:0/task:0/device:CPU:0"
MIB = 1 << 20
# How long something that should be immediate may take on a busy machine.
SOON = 30
# MonitoredTrainingSession starts a new session after these, and gives up after any other error.
RECOVERABLE = (tf.errors.UnavailableError, tf.errors.AbortedError)
KEPT = np.arange(1000, dtype=np.float32)

Rejection = collections.namedtuple("Rejection", "code message")
_CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}
# The client adds the op's Python stack to a message, and that would satisfy almost any search.
_PYTHON_STACK = re.compile(r'^ +File ".*\n', re.MULTILINE)
_scope_numbers = itertools.count()

# A client process that makes one RunStep call, read from its standard input.
_STEP_CLIENT = """
import sys, grpc
channel = grpc.insecure_channel(sys.argv[1], options=[("grpc.enable_http_proxy", 0)])
channel.unary_unary("/tensorflow.MasterService/RunStep")(sys.stdin.buffer.read(), timeout=300)
"""


class Background:
    """Runs a function on a daemon thread, so that a call which hangs only fails its test."""

    def __init__(self, function, *args, **kwargs):
        self._value = self._error = None
        # The default graph is per thread, and a Saver needs one.
        self._graph = tf.Graph() if tf.executing_eagerly() else tf.get_default_graph()
        self._thread = threading.Thread(
            target=self._run, args=(function, args, kwargs), daemon=True
        )
        self._thread.start()

    def _run(self, function, args, kwargs):
        try:
            with self._graph.as_default():
                self._value = function(*args, **kwargs)
        except Exception as error:
            self._error = error

    def done(self, seconds=0):
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def error(self, seconds=SOON):
        """What the function raised, or None."""
        if not self.done(seconds):
            pytest.fail("no answer after %d s" % seconds)
        return self._error

    def result(self, seconds=SOON):
        if self.error(seconds) is not None:
            raise self._error
        return self._value


def soon(function, *args, **kwargs):
    return Background(function, *args, **kwargs).result()


def eventually(condition, seconds=SOON):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def timeout(seconds):
    return tf.RunOptions(timeout_in_ms=int(seconds * 1000))


def variable(value, device=PS, use_resource=True, name="v"):
    with tf.device(device):
        return tf.Variable(value, use_resource=use_resource, name=name)


def graph_def(text):
    return text_format.Parse(text, tf.GraphDef(versions={"producer": tf.GRAPH_DEF_VERSION}))


def start_client(address, fetch, popen=subprocess.Popen):
    """A process that runs `fetch` in a new session, and never closes that."""
    with wire.Task(address) as task:
        graph = fetch.graph.as_graph_def()
        handle = task.master.CreateSession(graph_def=graph, timeout=START_SECONDS).session_handle
    request = wire.pb.RunStepRequest(session_handle=handle, fetch=[fetch.name])
    client = popen([sys.executable, "-c", _STEP_CLIENT, address], stdin=subprocess.PIPE)
    with client.stdin as pipe:
        pipe.write(request.SerializeToString())
    return client


class Mailbox:
    """A queue, by default on the ps, whose `take` blocks a step on both tasks until `put`."""

    def __init__(self, name=None, taker=WORKER, device=PS):
        with tf.device(device):
            self.name = name or tf.get_default_graph().unique_name("mailbox")
            self.queue = tf.FIFOQueue(10000, tf.int32, shapes=[()], shared_name=self.name)
            self.put = self.queue.enqueue(7)
            self.size = self.queue.size()
            arrivals = tf.FIFOQueue(
                10000, tf.int32, shapes=[()], shared_name=self.name + "_arrivals"
            )
            self._arrived = arrivals.size()
            with tf.control_dependencies([arrivals.enqueue(1)]):
                taken = self.queue.dequeue()
        with tf.device(taker):
            self.take = tf.negative(tf.negative(taken))

    def await_takers(self, session, count=1, seconds=SOON):
        """Returns once `count` runs of `take` have got as far as the queue."""
        assert eventually(lambda: soon(session.run, self._arrived) >= count, seconds), (
            "steps did not start"
        )
        time.sleep(0.5)


class Rig(Cluster):
    """One ps and one worker. A task must set SO_REUSEADDR to listen on the port reserved for it."""

    def __init__(self, hosts=("127.0.0.1", "127.0.0.1"), **options):
        super().__init__({"ps": 1, "worker": 1}, **options)
        self._cleanup = contextlib.ExitStack()
        self._sessions = []
        for job, host in zip(("ps", "worker"), hosts):
            self.spec[job] = ["%s:%d" % (host, reserve_port(host))]

    def __exit__(self, *_):
        for task, process in self.processes.items():
            if process.poll() is None:
                process.send_signal(signal.SIGCONT)
            else:
                print(
                    "%s ended with status %d:\n%s"
                    % (task[0], process.poll(), self.log(*task)[-2000:])
                )
        self.close_sessions()
        super().__exit__()
        self._cleanup.close()

    def _wait_until_listening(self, job, index):
        def settled():
            with contextlib.suppress(OSError), self.connect(job):
                return True
            return not self.alive(job)

        if not eventually(settled, START_SECONDS) or not self.alive(job):
            raise RuntimeError("%s did not start:\n%s" % (job, self.log(job)))

    def connect(self, job):
        host, _, port = self.address(job).rpartition(":")
        return socket.create_connection((host.strip("[]"), int(port)), timeout=5)

    def signal(self, job, number):
        self.processes[job, 0].send_signal(number)
        if number == signal.SIGSTOP:  # Until one thread has taken it, the others still run.
            os.waitid(os.P_PID, self.pid(job), os.WSTOPPED | os.WNOWAIT)

    def restart(self, job):
        self.kill(job)
        self.start(job)

    def start_duplicate(self, job):
        """Runs a task's command line a second time. Its output comes on `stdout`."""
        command = self.processes[job, 0].args
        return self._popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def start_client(self, fetch):
        """Runs `fetch` from a client process of its own, which the caller can kill or freeze."""
        return start_client(self.address("worker"), fetch, self._popen)

    def _popen(self, command, **options):
        process = self._cleanup.enter_context(subprocess.Popen(command, **options))
        self._cleanup.callback(process.kill)
        return process

    def session(self, job="worker", **config):
        """A session on the default graph, closed when the test ends."""
        session = tf.Session(self.target(job), config=tf.ConfigProto(**config))
        self._sessions.append(session)
        return session

    def initialized_session(self):
        session = self.session()
        soon(session.run, tf.global_variables_initializer())
        return session

    def close_sessions(self):
        closing = [Background(session.close) for session in self._sessions]
        eventually(lambda: all(call.done() for call in closing), 5)
        self._sessions = []

    def run_raw(self, graph, fetch, feeds=None, seconds=SOON):
        """One step in a session of its own, without the checks of the Python client."""
        feed = [{"name": name, "tensor": tensor} for name, tensor in (feeds or {}).items()]
        with wire.Task(self.address("worker")) as task:
            handle = task.master.CreateSession(graph_def=graph, timeout=seconds).session_handle
            try:
                reply = task.master.RunStep(
                    session_handle=handle, feed=feed, fetch=[fetch], timeout=seconds
                )
            finally:
                with contextlib.suppress(grpc.RpcError):
                    task.master.CloseSession(session_handle=handle, timeout=5)
        return tf.make_ndarray(reply.tensor[0].tensor)

    @contextlib.contextmanager
    def limit(self, job, kind, value):
        """Lowers one of a running task's resource limits for the length of the block."""
        process = self.processes[job, 0]
        before = resource.prlimit(process.pid, kind)
        resource.prlimit(process.pid, kind, (value, before[1]))
        try:
            yield
        finally:
            if process.poll() is None:
                resource.prlimit(process.pid, kind, before)

    @contextlib.contextmanager
    def memory_cap(self, extra_mib=2048):
        """Lets each task map only `extra_mib` more. A failure in the block kills the tasks."""
        with contextlib.ExitStack() as limits:
            for job in self.spec:
                cap = int(self.memory_mib(job, field="VmData") + extra_mib) * MIB
                limits.enter_context(self.limit(job, resource.RLIMIT_DATA, cap))
            try:
                yield
            except BaseException:
                for job in filter(self.alive, self.spec):
                    self.kill(job)
                raise

    def growth_mib(self, action, count, warm_up, seconds=360):
        """The hungrier task's growth over `count` calls of `action(i)`, after `warm_up` calls."""

        def measure():
            for i in range(warm_up):
                action(i)
            before = {job: self.memory_mib(job) for job, _ in self.processes}
            for i in range(warm_up, warm_up + count):
                action(i)
            time.sleep(1)
            return {job: round(self.memory_mib(job) - before[job], 1) for job in before}

        growth = Background(measure).result(seconds)
        print("growth in MiB over %d calls: %s" % (count, growth))
        return max(growth.values())

    def total_cpu_seconds(self):
        return sum(self.cpu_seconds(job) for job in self.spec)

    def is_idle(self):
        before = self.total_cpu_seconds()
        time.sleep(2)
        return self.total_cpu_seconds() - before < 0.1

    def open_files(self, job):
        return len(os.listdir("/proc/%d/fd" % self.pid(job)))

    def _use_kept_variable(self, initialize):
        with tf.Graph().as_default():
            kept = variable(KEPT, name="kept")
            with tf.device(WORKER):
                doubled = kept * 2
            session = self.session()
        if initialize:
            soon(session.run, kept.initializer)
        np.testing.assert_array_equal(soon(session.run, doubled), KEPT * 2)

    def store_kept_variable(self):
        self._use_kept_variable(initialize=True)

    def assert_unharmed(self):
        """Both tasks are up, and a new session sees the variable stored before the test."""
        time.sleep(0.2)
        ended = {
            job: process.poll() for (job, _), process in self.processes.items() if process.poll()
        }
        assert not ended, "exit status of tasks that died: %s" % ended
        self._use_kept_variable(initialize=False)

    def rejection(self, function, *args, **kwargs):
        """The error of a call that must fail and do no harm, from a Session or from raw gRPC."""
        call = Background(function, *args, **kwargs)
        eventually(lambda: call.done(0.1) or not all(map(self.alive, self.spec)), 2 * SOON)
        self.assert_unharmed()
        error = call.error(1)
        if isinstance(error, grpc.RpcError):
            rejection = Rejection(error.code().name, error.details())
        else:
            assert isinstance(error, tf.errors.OpError), (
                "expected an error from the server, got %r" % error
            )
            rejection = Rejection(
                _CODE_NAMES[error.error_code], _PYTHON_STACK.sub("", error.message)
            )
        print(rejection)
        return rejection


@contextlib.contextmanager
def _test_graph():
    """Variables and queues outlive sessions, so each test names its own apart."""
    with tf.Graph().as_default(), tf.name_scope("test%d" % next(_scope_numbers)):
        yield


@pytest.fixture
def rig():
    """A new cluster and default graph, for a test that kills tasks or measures their memory."""
    with Rig() as running, _test_graph():
        running.store_kept_variable()
        yield running


@pytest.fixture(scope="module")
def rig_in_use():
    in_use = []
    yield in_use
    for running in in_use:
        running.__exit__()


@pytest.fixture
def shared_rig(request, rig_in_use):
    """Like `rig`, but the cluster serves test after test until one of them fails."""
    if not rig_in_use:
        rig_in_use.append(Rig().__enter__())
        rig_in_use[0].store_kept_variable()
    failures = request.session.testsfailed
    with _test_graph():
        yield rig_in_use[0]
    if request.session.testsfailed > failures:
        rig_in_use.pop().__exit__()
    else:
        rig_in_use[0].close_sessions()
