"""Two clusters under faults, side by side. test_soak.py runs this in a namespace of its own.

A stock task or coordinator cannot speak TLS, so one cluster has TLS and the other has those.
A round is each kind of fault once, and then a rest in which the lasting tasks are measured.
"""

import argparse
import collections
import contextlib
import faulthandler
import os
import pathlib
import re
import sys
import tempfile
import time
import traceback
from concurrent import futures

import flatness
import ledger
from faults import HUNG_SECONDS, Saboteur, await_each
from faults_support import eventually
from hosted_cluster import LASTING, HostedCluster
from identity import Identity
from network_support import Network
from session_training import Checkpointer, Trainer
from short_sessions import ShortSessions
from strategy_training import Coordinator

REST_SECONDS = 12  # Spare threads and blocks are given up within two periods of 5 s.


def start_secured(network, folder):
    names = [f"DNS:tls-{task}.soak.test" for task in ("p0", "p1", "w0", "w1", "w2")]
    member = Identity(folder / "member", Identity(folder / "authority"), ",".join(names))
    masters = [("worker", 0), ("worker", 1)]  # A stock client must be on its master's host.
    return HostedCluster("tls", network, folder / "tls", *member.flags(), at_client=masters)


def start_plain(network, folder):
    invitation = "--allow_from=" + network.addresses["client"]
    return HostedCluster("plain", network, folder / "plain", invitation, stock=[("worker", 2)])


def session_work(cluster, seed, seconds):
    trainers = [
        Trainer(cluster, [0], seed, seconds),
        Trainer(cluster, [2] if cluster.stock else [1, 2], seed, seconds, session_steps=40),
    ]
    short = ShortSessions(cluster, [0, 1] if cluster.stock else [0, 2], seed)
    return [*trainers, Checkpointer(cluster, seed, trainers), short]


class Soak:
    def __init__(self, secured, plain, seed, seconds):
        self._work = {each: session_work(each, seed, seconds) for each in (secured, plain)}
        self._work[plain].append(Coordinator(plain, seed, seconds))
        self._workloads = [each for work in self._work.values() for each in work]
        self._saboteurs = [Saboteur(cluster, work, seed) for cluster, work in self._work.items()]
        self._pids = {(each, task): each.pid(*task) for each in self._work for task in LASTING}
        self._series = collections.defaultdict(lambda: collections.defaultdict(list))
        self._threads = futures.ThreadPoolExecutor(len(self._saboteurs))
        self.rounds = 0
        for each in self._workloads:
            each.start()

    def play_round(self):
        for each in self._workloads:
            each.resume()
        playing = [self._threads.submit(saboteur.play_round) for saboteur in self._saboteurs]
        for done in futures.as_completed(playing):  # Each of their waits has a limit.
            done.result()
        for each in self._workloads:
            each.rest()
        await_each(self._workloads, lambda each: each.is_resting.is_set(), "come to rest")
        self._await_no_steps()
        self.rounds += 1

    def _await_no_steps(self):
        def busy():
            tasks = [(each, task) for each in self._work for task in each.own_tasks()]
            return [(each.name, task) for each, task in tasks if each.running_steps(task)]

        assert eventually(lambda: not busy(), HUNG_SECONDS), f"steps are left on {busy()}"

    def measure(self):
        time.sleep(REST_SECONDS)
        for (cluster, task), pid in self._pids.items():
            assert cluster.pid(*task) == pid and cluster.alive(*task)
            name, usage = "%s %s %d" % (cluster.name, *task), cluster.usage(task)
            print(name, *(f"{value:.5g} {unit}" for unit, value in usage.items()), flush=True)
            for unit, value in usage.items():
                self._series[name][unit].append(value)

    def report_counts(self):
        tally = sum((each.tally for each in self._workloads), collections.Counter())
        for cluster, work in self._work.items():
            tally.update("faults: " + fault.kind for fault in cluster.faults)
            kills = [fault for fault in cluster.faults if fault.undone]
            for step in (step for each in work for step in getattr(each, "steps", [])):
                is_exact = all(ledger.bounds(step, ps, kills) == (1, 1) for ps in (0, 1))
                tally["steps counted " + ("exactly once" if is_exact else "within bounds")] += 1
        for name, count in sorted(tally.items()):
            print(f"{name:32}{count:8}")

    def report_growth(self):
        """Gives what has not stayed flat."""
        print(f"{'early -> late':16}", *(f"{unit:>16}" for unit in flatness.ALLOWANCES))
        grown = []
        for name, units in self._series.items():
            cells = ["%.1f -> %.1f" % flatness.early_and_late(units[unit]) for unit in units]
            print(f"{name:16}", *(f"{cell:>16}" for cell in cells))
            grown += [
                f"{name}: {unit}"
                for unit, allowance in flatness.ALLOWANCES.items()
                if not flatness.is_flat(units[unit], allowance)
            ]
        return grown


def print_evidence(clusters):
    """Where each client is, and each task's last words and status page."""
    faulthandler.dump_traceback(sys.stdout)
    for cluster in clusters:
        for task in cluster.hosts:
            print(f"--- {cluster.name} {task}", *cluster.log(*task).splitlines()[-12:], sep="\n")
            with contextlib.suppress(OSError, IndexError):  # It is down, or stock.
                body = cluster.page(*task).partition("</style>")[2]
                print(" ".join(re.sub("<[^>]*>", " ", body).split())[:1500], flush=True)


def run(options, stack):
    network, folder = Network(), pathlib.Path(tempfile.mkdtemp())
    clusters = [start(network, folder) for start in (start_secured, start_plain)]
    for cluster in clusters:
        stack.enter_context(cluster)
    judges_growth = options.rounds >= flatness.FEWEST_POINTS
    try:
        soak = Soak(*clusters, options.seed, options.limit)
        began = time.monotonic()
        while soak.rounds < options.rounds or time.monotonic() - began < options.seconds:
            soak.play_round()
            if judges_growth:
                soak.measure()
    except BaseException:
        print_evidence(clusters)
        raise
    seconds = time.monotonic() - began
    cpu = sum(os.times()[:4]) + sum(c.cpu_seconds(*task) for c in clusters for task in c.hosts)
    print(f"\nSeed {options.seed}: {soak.rounds} rounds in {seconds:.0f} s, {cpu:.0f} s of CPU")
    soak.report_counts()
    if judges_growth:
        grown = soak.report_growth()
        assert not grown, f"these have grown: {grown}"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True, help="at least")
    parser.add_argument("--rounds", type=int, required=True, help="at least")
    parser.add_argument("--limit", type=float, required=True, help="the most seconds it is given")
    status = 0
    try:
        with contextlib.ExitStack() as stack:
            run(parser.parse_args(), stack)
    except BaseException:
        traceback.print_exc(file=sys.stdout)
        status = 1
    sys.stdout.flush()
    os._exit(status)  # Stock's destructors wait for tasks that have gone.


if __name__ == "__main__":
    main()
