"""Does one thing after another to a cluster, and after each waits until all work goes on."""

import contextlib
import math
import os
import random
import signal
import time

import tensorflow.compat.v1 as tf

from faults_support import Mailbox, start_client
from hosted_cluster import LASTING, PEER_TIMEOUT
from ledger import Fault

HUNG_SECONDS = 180
ROUNDS_PER_STOCK_KILL = 8  # Its start takes seconds of CPU time.


def await_each(workloads, condition, what):
    deadline = time.monotonic() + HUNG_SECONDS
    while True:
        for each in workloads:
            assert not each.failure, f"{each.name} failed:\n{each.failure}"
        late = [each.name for each in workloads if not condition(each)]
        if not late:
            return
        assert time.monotonic() < deadline, f"{late} did not {what}"
        time.sleep(0.1)


class Saboteur:
    def __init__(self, cluster, workloads, seed):
        self._cluster, self._workloads, self._network = cluster, workloads, cluster.network
        self._random = random.Random(f"{seed} {cluster.name}")
        self._rounds = 0

    def play_round(self):
        """Each kind of fault once, in a random order."""
        self._rounds += 1
        kinds = [self._restart_ps, self._kill_ps, self._end_worker, self._freeze_worker]
        kinds += [self._kill_client, self._partition, self._lose_packets, self._cut_connections]
        self._random.shuffle(kinds)
        self._await_progress()
        for kind in kinds:
            time.sleep(self._random.uniform(0, 1))
            kind()

    def _await_progress(self):
        now = time.monotonic()
        await_each(self._workloads, lambda each: each.has_worked_since(now), "go on")

    @contextlib.contextmanager
    def _fault(self, kind, victim):
        fault = Fault(kind, victim, time.monotonic())
        self._cluster.faults.append(fault)
        print(time.strftime("%X"), self._cluster.name, kind, *victim, flush=True)
        yield fault
        self._await_progress()
        fault.ended = time.monotonic()

    def _outage(self):
        """On either side of the time after which the peers give up."""
        time.sleep(self._random.uniform(0.2, 2) * PEER_TIMEOUT)

    def _remote_task(self):
        task = self._random.choice([t for t, at in self._cluster.hosts.items() if at != "client"])
        return task, self._cluster.hosts[task]

    def _restart_ps(self):
        with self._fault("ps restarted", ("ps", 1)):
            self._cluster.restart(1, pause=self._random.uniform(0, 0.5))
            assert self._cluster.origin(1) == "handover"

    def _kill_ps(self):
        with contextlib.ExitStack() as stack, self._cluster.snapshot_needed:
            saved = time.monotonic()
            self._cluster.await_snapshot(1)
            fault = stack.enter_context(self._fault("ps killed", ("ps", 1)))
            fault.undone = saved, math.inf
            self._cluster.stop(1, how=signal.SIGKILL)
            fault.undone = saved, time.monotonic()
            time.sleep(self._random.uniform(0, 0.5))
            self._cluster.start("ps", 1)
            assert self._cluster.origin(1) == "snapshot"

    def _end_worker(self):
        workers = [task for task in self._cluster.own_tasks() if task[0] == "worker"]
        task = self._random.choice([task for task in workers if task not in LASTING])
        how = self._random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
        if self._cluster.stock and self._rounds % ROUNDS_PER_STOCK_KILL == 2:
            task, how = min(self._cluster.stock), signal.SIGKILL
        with self._fault("worker ended", task):
            self._cluster.processes[task].send_signal(how)
            assert self._cluster.processes[task].wait(HUNG_SECONDS) == -how
            time.sleep(self._random.uniform(0, 1))
            self._cluster.start(*task)

    def _freeze_worker(self):
        task = "worker", self._random.randrange(len(self._cluster.spec["worker"]))
        with self._fault("worker frozen", task):
            os.kill(self._cluster.pid(*task), signal.SIGSTOP)
            self._outage()
            os.kill(self._cluster.pid(*task), signal.SIGCONT)

    def _kill_client(self):
        """Its step waits on the ps, and must be gone by the next rest."""
        cluster = self._cluster
        with self._fault("client killed", ("worker", 0)), tf.Graph().as_default():
            mailbox = Mailbox("dying")
            with tf.Session(cluster.target("worker")) as session:
                client = start_client(cluster.address("worker"), mailbox.take)
                kills = sum(fault.kind == "client killed" for fault in cluster.faults)
                mailbox.await_takers(session, kills, HUNG_SECONDS)
                client.kill()
                client.wait()

    def _partition(self):
        task, host = self._remote_task()
        with self._fault("partition", task):
            for hook in self._random.choice([["input"], ["output"], ["input", "output"]]):
                self._network.drop(host, hook=hook)
            self._outage()
            self._network.heal(host)

    def _lose_packets(self):
        task, host = self._remote_task()
        with self._fault("packet loss", task):
            self._network.drop(host, "numgen random mod 100 < %d" % self._random.randint(2, 10))
            time.sleep(self._random.uniform(1, 3))
            self._network.heal(host)

    def _cut_connections(self):
        task, host = self._remote_task()
        with self._fault("connections cut", task):
            self._network.drop(host, "meta l4proto tcp", verdict="reject with tcp reset")
            time.sleep(self._random.uniform(0.2, 1))
            self._network.heal(host)
