"""What a restart of a ps costs a job, and what its snapshots do. The state is on a tmpfs."""

import concurrent.futures
import mmap
import os
import signal
import statistics
import tempfile
import time

import numpy as np
import tensorflow.compat.v1 as tf

import workloads
from cluster import Cluster
from files import GIB_ROWS
from report import Report
from timing import JOBS, isolated_session
from workloads import WORKER

TMPFS = "/dev/shm"
PIECE = 1 << 20
RESTARTS = 3
SNAPSHOT_SECONDS, PERIODS = 10, 3
TURN_SECONDS = 0.25
BATCHES = 2000


def bare_seconds(folder: str, size: int) -> float:
    """To write that many bytes to a file, and to read them into fresh memory with huge pages."""
    source = np.ones(size, np.uint8).data
    with tempfile.TemporaryFile(dir=folder) as file:
        started = time.perf_counter()
        for at in range(0, size, PIECE):
            os.write(file.fileno(), source[at : at + PIECE])
        os.fsync(file.fileno())
        written = time.perf_counter() - started
        del source
        started = time.perf_counter()
        with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as target, memoryview(target) as view:
            target.madvise(mmap.MADV_HUGEPAGE)
            for at in range(0, size, PIECE):
                os.preadv(file.fileno(), [view[at : at + PIECE]], at)
            return written + time.perf_counter() - started


def replace_ps(cluster: Cluster) -> None:
    process = cluster.processes.pop(("ps", 0))
    process.send_signal(signal.SIGTERM)
    process.wait()
    cluster.start("ps")


def restart_pause(report: Report) -> None:
    """The longest step while a ps with two tables of 1 GiB is replaced."""
    with (
        tf.Graph().as_default(),
        tempfile.TemporaryDirectory(dir=TMPFS) as folder,
        Cluster(JOBS, "all", [f"--state_dir={folder}"]) as cluster,
        concurrent.futures.ThreadPoolExecutor(1) as operator,
    ):
        tables = [workloads.ps_variable(GIB_ROWS, 64) for _ in range(2)]
        with tf.device(WORKER):
            ids = tf.random.uniform([512], maxval=GIB_ROWS, dtype=tf.int64)
            rows = [tf.nn.embedding_lookup(table, ids) for table in tables]
            train = tf.train.GradientDescentOptimizer(0.1).minimize(tf.nn.l2_loss(tf.add_n(rows)))
        pauses, bare = [], []
        with isolated_session(cluster) as session:
            session.run(tf.global_variables_initializer())
            for _ in range(RESTARTS):
                bare.append(bare_seconds(folder, 2 << 30))
                session.run(train)
                ends, replacing = [time.perf_counter()], operator.submit(replace_ps, cluster)
                while not replacing.done():
                    session.run(train)
                    ends.append(time.perf_counter())
                replacing.result()
                pauses.append(max(np.diff(ends)))
                while any(name.endswith(".part") for name in os.listdir(folder + "/ps-0")):
                    time.sleep(0.05)  # The successor deletes them.
    pause, floor = statistics.median(pauses), statistics.median(bare)
    report.at_most(f"pause, {pause:.2f} s, over bare {floor:.2f} s", pause / floor, 1.5)


def snapshots(report: Report) -> None:
    """The click model with snapshots, in turns with the same without.

    The ps is stopped in the other's turns, so its period is twice as long by the clock.
    """
    with (
        tf.Graph().as_default(),
        tempfile.TemporaryDirectory(dir=TMPFS) as folder,
        Cluster(JOBS, "all") as plain,
        Cluster(
            JOBS, "all", [f"--state_dir={folder}", f"--snapshot_seconds={2 * SNAPSHOT_SECONDS}"]
        ) as keeping,
        isolated_session(plain) as plain_session,
        isolated_session(keeping) as keeping_session,
    ):
        with tf.device(WORKER):
            train, feeds = workloads.sparse_training()
        ((ids, first),) = feeds.items()
        # Other ids in each step, so that the snapshots have much to write.
        batches = np.random.default_rng(1).zipf(1.2, (BATCHES, *first.shape)) % 100_000
        sessions, steps = {plain: plain_session, keeping: keeping_session}, {plain: 0, keeping: 0}
        for session in sessions.values():
            session.run(tf.global_variables_initializer())
            session.run(train, feeds)
        runs = {cluster: each.make_callable(train, [ids]) for cluster, each in sessions.items()}
        for cluster in [plain, keeping] * round(PERIODS * SNAPSHOT_SECONDS / TURN_SECONDS):
            keeping.processes["ps", 0].send_signal(
                signal.SIGCONT if cluster is keeping else signal.SIGSTOP
            )
            end = time.perf_counter() + TURN_SECONDS
            while time.perf_counter() < end:
                runs[cluster](batches[steps[cluster] % BATCHES])
                steps[cluster] += 1
        report.at_most("steps lost to snapshots", 1 - steps[keeping] / steps[plain], 0.05)
        without, with_them = (cluster.memory_mib("ps", field="VmHWM") for cluster in steps)
        report.at_most("  ps peak over that without", with_them / without, 1.15)
