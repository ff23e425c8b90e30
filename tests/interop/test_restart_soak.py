"""Restarts and kills ps tasks at random while a job counts, and checks the counts.

ALL_RESTARTS runs every kind of job, with several seeds and many more events.
"""

import contextlib
import functools
import os
import random
import select
import signal
import socket
import socketserver
import ssl
import threading
import time

import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf

import programs_eager as eager
from faults_support import Background
from identity import Identity
from launch_support import wait_for
from programs_common import graph
from restart_support import Restartable, Trainers, counters, counting_step

IS_WHOLE = "ALL_RESTARTS" in os.environ
SEEDS, EVENTS = (range(3), 40) if IS_WHOLE else (range(1), 5)
NUM_PS, NUM_WORKERS = 3, 2
TLS_RECORD = b"\x16"


class Operator:
    """Keeps the books: by how much each ps may be behind the number of steps, and any ahead."""

    def __init__(self, cluster, seed, count_steps, steps_at_once):
        self._cluster, self._random = cluster, random.Random(seed)
        self._count_steps, self._steps_at_once = count_steps, steps_at_once
        self.behind, self.ahead = [0] * NUM_PS, 0

    def run(self, kills):
        for event in range(EVENTS):
            self._await_progress()
            time.sleep(self._random.uniform(0, 0.05))
            indices = self._random.sample(range(NUM_PS), self._random.choice([1, 1, 2, 3]))
            pause = self._random.choice([0, 0, 0.1])
            if kills and (event == 1 or self._random.random() < 0.4):
                # The first ps is never killed, so it loses nothing.
                self._kill([index for index in indices if index] or [1], pause)
            else:
                self._cluster.restart(*indices, pause=pause)

    def _await_progress(self):
        wanted = self._count_steps() + 2 * self._steps_at_once
        wait_for(lambda: self._count_steps() >= wanted)

    def _kill(self, indices, pause):
        saved = self._count_steps()
        for index in indices:
            self._cluster.await_snapshot(index)
        self._cluster.stop(*indices, how=signal.SIGKILL)
        time.sleep(pause)
        for index in indices:
            self.behind[index] += self._count_steps() - saved + self._steps_at_once
            self.ahead += self._steps_at_once
        for index in indices:
            self._cluster.start("ps", index)

    def check(self, steps, totals):
        for total, behind in zip(totals, self.behind, strict=True):
            assert steps - behind <= total <= steps + self.ahead, (steps, totals, vars(self))


def soak_cluster(folder, member, kills):
    flags = (member.flags() if member else []) + (["--snapshot_seconds=0.03"] if kills else [])
    return Restartable(folder, *flags, ps=NUM_PS, workers=NUM_WORKERS)


def new_member(folder, tls):
    return Identity(folder / "member", Identity(folder / "authority")) if tls else None


def cases(*sample):
    every = [(tls, kills) for tls in (False, True) for kills in (False, True)]
    return pytest.mark.parametrize("tls, kills", every if IS_WHOLE else sample)


@pytest.mark.parametrize("seed", SEEDS)
@cases((True, False), (True, True))
def test_sessions(tmp_path, tls, kills, seed):
    with (
        soak_cluster(tmp_path, new_member(tmp_path, tls), kills) as cluster,
        graph(),
        contextlib.ExitStack() as stack,
    ):
        counts = counters(NUM_PS)
        sessions = [stack.enter_context(cluster.session(task)) for task in range(NUM_WORKERS)]
        sessions[0].run(tf.global_variables_initializer())
        runs = [
            functools.partial(sess.run, counting_step(order, task))
            for task, sess in enumerate(sessions)
            for order in (counts, counts[::-1])
        ]
        with Trainers(runs) as trainers:
            operator = Operator(cluster, seed, trainers.count_steps, len(runs))
            operator.run(kills)
        operator.check(trainers.steps, sessions[0].run(counts))


class TlsProxy(socketserver.ThreadingTCPServer):
    """A coordinator has no TLS. The tasks, which are told its addresses, bring their own."""

    daemon_threads = True

    def __init__(self, address, member):
        super().__init__(("127.0.0.1", 0), None)
        host, port = address.split(":")
        self._target = host, int(port)
        self._tls = ssl.create_default_context(cafile=member.ca)
        self._tls.load_cert_chain(member.cert, member.key)
        self._tls.set_alpn_protocols(["h2"])
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, caller, _):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            task = stack.enter_context(socket.create_connection(self._target))
            for end in (caller, task):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if caller.recv(1, socket.MSG_PEEK) != TLS_RECORD:
                task = stack.enter_context(self._tls.wrap_socket(task, server_hostname="localhost"))
            other = {caller: task, task: caller}
            while True:
                for source in select.select(list(other), [], [])[0]:
                    source.setblocking(False)
                    try:
                        data = source.recv(1 << 16)
                    except ssl.SSLWantReadError:
                        continue
                    finally:
                        source.setblocking(True)
                    if not data:
                        return
                    other[source].sendall(data)


def count_under_the_strategy(spec, folder):
    """The size of the file "steps" is how many have ended."""
    strategy, coordinator = eager.coordinate(spec)
    with strategy.scope():
        counts = [tf2.Variable(0, dtype=tf2.int64) for _ in range(NUM_PS)]

    @tf2.function
    def step():
        one = tf2.cast(tf2.add_n(counts) >= 0, tf2.int64)
        for count in counts:
            count.assign_add(one)

    with open(folder + "/steps", "ab", buffering=0) as steps:
        while not os.path.exists(folder + "/stop"):
            for _ in range(NUM_WORKERS):
                coordinator.schedule(step)
            coordinator.join()
            steps.write(b"." * NUM_WORKERS)
    return [int(count) for count in counts]


@pytest.mark.parametrize("seed", SEEDS)
@cases((False, True))
def test_the_strategy(tmp_path, tls, kills, seed):
    member, steps = new_member(tmp_path, tls), tmp_path / "steps"
    steps.touch()
    with soak_cluster(tmp_path, member, kills) as cluster, contextlib.ExitStack() as stack:

        def reach(address):
            if not member:
                return address
            proxy = stack.enter_context(TlsProxy(address, member))
            stack.callback(proxy.shutdown)
            return "%s:%d" % proxy.server_address

        spec = {job: [reach(each) for each in tasks] for job, tasks in cluster.spec.items()}
        operator = Operator(cluster, seed, lambda: steps.stat().st_size, NUM_WORKERS)

        def operate():
            try:
                operator.run(kills)
            finally:
                (tmp_path / "stop").touch()

        operating = Background(operate)
        totals = eager.run_alone(count_under_the_strategy, spec, str(tmp_path))
        operating.result()
    operator.check(steps.stat().st_size, totals)
