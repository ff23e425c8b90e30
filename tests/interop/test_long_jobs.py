"""What a job that runs for weeks meets: moving hosts, pauses, contention, size and full disks.

Each test asserts the right outcome. Those that make network namespaces or mount a tmpfs need root,
iproute2 and nftables, and are skipped without them. Their traffic stays within those namespaces.
"""

import base64
import contextlib
import functools
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback

import numpy as np
import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf

from cluster import STOCK_SERVER, Cluster, reserve_port
from network_support import Network, run_apart, shell

PS0, PS1, WORKER = "/job:ps/task:0", "/job:ps/task:1", "/job:worker/task:0"
MEMORY = "--max_memory_mb=1024"
PROGRAMS = {}
SESSIONS = []  # A stock client waits in the destructor of a session whose master has gone.


# Helpers.


def alone(namespace=False, seconds=170):
    """Runs the test in a process of its own, and if asked in a namespace with no route out."""

    def decorate(program):
        PROGRAMS[program.__name__] = program

        @functools.wraps(program)
        def test():
            command = [sys.executable, os.path.abspath(__file__), program.__name__]
            status, output = run_apart(command, namespace, seconds)
            if status != 0:
                pytest.fail(output[-2500:] or "it did not end", pytrace=False)

        return test

    return decorate


def session(target, graph=None, **config):
    SESSIONS.append(tf.Session(target, graph, tf.ConfigProto(**config)))
    return SESSIONS[-1]


def pool_of(threads):
    """The pool that a task has by default on a host with that many CPUs."""
    config = tf.ConfigProto(intra_op_parallelism_threads=threads)
    return "--session_config=" + base64.b64encode(config.SerializeToString()).decode()


class Background(threading.Thread):
    def __init__(self, work):
        super().__init__(daemon=True)
        self.work, self.value, self.error = work, None, None
        self.start()

    def run(self):
        try:
            self.value = self.work()
        except Exception as error:
            self.error = error

    def result(self, seconds=60):
        self.join(seconds)
        assert not self.is_alive(), "still waiting after %d s" % seconds
        if self.error:
            raise self.error
        return self.value


def eventually(work, seconds):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return work()
        except tf.errors.OpError as error:
            if time.monotonic() > deadline:
                raise AssertionError("after %d s, still: %s" % (seconds, error.message)) from None
            time.sleep(0.5)


class Hosts(Network):
    """Two ps and a worker, each on a host of its own and known by name. The caller is one more."""

    def __init__(self, mtu=1500, tls=False, peer_timeout=6, invited=True, beside_worker=False):
        """The caller is outside the cluster, unless `beside_worker`. It may be `invited`."""
        super().__init__(mtu)
        if invited:
            os.environ["TENSORD_ALLOW_FROM"] = self.addresses["client"]
        self.processes = {}
        self.flags = [MEMORY, "--peer_timeout_seconds=%d" % peer_timeout]
        if tls:
            new = "openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 1"
            shell(
                f"{new} -subj /CN=authority -keyout ca.key -out ca && {new} -subj /CN=tasks "
                "-keyout key -out cert -CA ca -CAkey ca.key -addext basicConstraints=CA:FALSE "
                "-addext subjectAltName=DNS:ps0,DNS:ps1,DNS:worker0",
                cwd=self.folder,
            )
            self.flags += [f"--tls_{name}={self.folder}/{name}" for name in ("cert", "key", "ca")]
        # A stock client cannot speak TLS, so then it shares the worker's host.
        homes = {"ps0": self.add("a"), "ps1": self.add("b")}
        homes["worker0"] = "client" if tls or beside_worker else self.add("c")
        self.point(**homes)
        for task, host in homes.items():
            self.start(task, host)
        self.target = "grpc://%s:2222" % self.names["worker0"]

    def start(self, task, host):
        command = [os.environ.get("TENSORD"), *self.flags]
        if os.environ.get("LAYOUT") == "stock":
            command = [sys.executable, STOCK_SERVER]
        command += ["--cluster_spec=ps|ps0:2222;ps1:2222,worker|worker0:2222"]
        command += ["--job_name=" + task[:-1], "--task_id=" + task[-1]]
        if host != "client":
            with_hosts = ["sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"']
            command = self.on(host).split() + with_hosts + [f"{self.folder}/{host}"] + command
        self.processes[task] = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        for _ in range(600):
            if ":2222 " in shell(self.on(host) + "ss -ltn"):
                return
            time.sleep(0.1)
        raise AssertionError(task + " did not start")

    def kill(self, task):
        self.processes[task].kill()
        self.processes.pop(task).wait()


class Chain:
    """A step that adds 1 on each ps, by way of the worker and from one ps to the other."""

    def __init__(self, size=20_000):
        with tf.device(PS0):
            self.a = tf.Variable(tf.zeros([size]), name="a", use_resource=True)
        with tf.device(PS1):
            self.b = tf.Variable(tf.zeros([size]), name="b", use_resource=True)
        with tf.device(WORKER):
            ones = tf.cast(self.a + self.b >= 0, tf.float32)
        with tf.device(PS0):
            passed_on = tf.sign(self.a.assign_add(ones))
        with tf.device(PS1):
            self.step = self.b.assign_add(passed_on).op
        self.init = tf.global_variables_initializer()

    def start(self, target):
        opened = session(target, self.a.graph, operation_timeout_in_ms=40_000)
        opened.run(self.init)
        opened.run(self.step)
        return opened

    def values(self, opened):
        return [np.unique(value).tolist() for value in opened.run([self.a, self.b])]


class Coordinated:
    """ParameterServerStrategy, with closures that are always under way on each worker."""

    def __init__(self, cluster):
        spec = tf2.train.ClusterSpec({**cluster.spec, "chief": ["127.0.0.1:%d" % reserve_port()]})
        resolver = tf2.distribute.cluster_resolver.SimpleClusterResolver(spec, rpc_layer="grpc")
        strategy = tf2.distribute.ParameterServerStrategy(resolver)
        self.coordinator = tf2.distribute.coordinator.ClusterCoordinator(strategy)
        with strategy.scope():
            weights = tf2.Variable(tf2.zeros([100]))

        @tf2.function
        def step():
            for _ in tf2.range(300):
                weights.assign_add(tf2.cos(weights))

        self.step, self.stopping = step, False
        self.run(4)
        self.training = Background(self.train)

    def run(self, count):
        for _ in range(count):
            self.coordinator.schedule(self.step)
        self.coordinator.join()

    def train(self):
        while not self.stopping:
            self.run(12)

    def finish(self):
        self.stopping = True
        self.training.result()


def uneven_rows(table):
    return np.flatnonzero(table.max(1) != table.min(1)).tolist()


@alone()
def test_coordinator_outlives_a_worker_that_pauses_now_and_then():
    """A coordinator gives up at the third report of a failed ps, so a pause must not be one."""
    with Cluster({"ps": 1, "worker": 2}, flags=[MEMORY, "--peer_timeout_seconds=3"]) as cluster:
        job = Coordinated(cluster)
        for _ in range(5):
            time.sleep(1.5)
            os.kill(cluster.pid("worker", 1), signal.SIGSTOP)
            time.sleep(4.5)
            os.kill(cluster.pid("worker", 1), signal.SIGCONT)
            if job.training.error:
                break
        job.finish()


@alone(namespace=True)
def test_worker_finds_ps_tasks_that_came_back_at_each_others_addresses():
    """The names follow 3 s late, as DNS does."""
    hosts, chain = Hosts(), Chain()
    old = chain.start(hosts.target)
    hosts.kill("ps0")
    hosts.kill("ps1")
    with pytest.raises(tf.errors.OpError):
        old.run(chain.step)
    hosts.start("ps0", "b")
    hosts.start("ps1", "a")
    time.sleep(3)
    hosts.point(ps0="b", ps1="a")
    eventually(lambda: chain.start(hosts.target), 20)


@alone()
def test_restore_of_a_large_table_tears_no_row():
    """It reads 1 MiB at a time, cut without regard to rows. These rows lie on the cuts."""
    rows, width = 60_000, 100
    cut = [(piece << 20) // (4 * width) for piece in range(1, 23)]
    with Cluster({"ps": 1}, flags=[MEMORY]) as cluster:
        table = tf.Variable(tf.zeros([rows, width]), use_resource=True)
        update = tf.scatter_add(table, cut, tf.ones([len(cut), width])).op
        watched, saver = tf.gather(table, cut), tf.train.Saver()
        opened = session(cluster.target("ps"))
        opened.run(table.initializer)
        path = saver.save(opened, tempfile.mkdtemp() + "/model", write_meta_graph=False)
        for _ in range(30):
            restoring = Background(lambda: saver.restore(opened, path))
            while restoring.is_alive():
                opened.run(update)
            restoring.result()
            torn = [cut[index] for index in uneven_rows(opened.run(watched))]
            assert not torn, "after the restore has ended, these rows are torn: %s" % torn


@alone()
def test_update_gets_its_turn_among_overlapping_gathers():
    with Cluster({"ps": 1}, flags=["--max_memory_mb=2000", pool_of(8)]) as cluster:
        table = tf.Variable(tf.zeros([200_000, 32]), use_resource=True)
        ids = tf.Variable(tf.random.uniform([400_000], 0, 200_000, tf.int32), use_resource=True)
        gather = tf.gather(table, ids).op
        update = tf.scatter_add(table, [1], tf.ones([1, 32])).op
        opened = session(cluster.target("ps"))
        for op in tf.global_variables_initializer(), gather, update:
            opened.run(op)
        end, gathers, most_overtaken = time.monotonic() + 8, [], 0

        def read():
            while time.monotonic() < end:
                gathers.append(opened.run(gather))

        readers = [Background(read) for _ in range(12)]
        while time.monotonic() < end:
            before = len(gathers)
            opened.run(update)
            most_overtaken = max(most_overtaken, len(gathers) - before)
        for reader in readers:
            reader.result()
        assert most_overtaken <= 4 * len(readers), "%d of %d gathers passed one update" % (
            most_overtaken,
            len(gathers),
        )


@alone()
def test_slow_run_of_a_usually_quick_op_is_not_taken_for_a_dead_task():
    """After the quick runs, it runs on the thread that read its call."""
    with Cluster({"ps": 1, "worker": 1}, flags=[MEMORY, "--peer_timeout_seconds=2"]) as cluster:
        count = tf.placeholder(tf.int32, [1])
        with tf.device(PS0):
            bias = tf.Variable(1.0, use_resource=True)
            sample = tf.raw_ops.RandomGamma(shape=count, alpha=0.5)[0]
        with tf.device(WORKER):
            result = sample + bias
        opened = session(cluster.target("worker"))
        opened.run(bias.initializer)
        for _ in range(300):
            opened.run(result, {count: [1]})
        opened.run(result, {count: [40_000_000]})


@alone(namespace=True)
def test_sharded_save_on_a_full_disk_leaves_no_shard_behind():
    disk = tempfile.mkdtemp()
    shell("mount --make-rprivate / && ip link set lo up && mount -t tmpfs -o size=12m none " + disk)
    with Cluster({"ps": 2, "worker": 1}, flags=[MEMORY]) as cluster:
        for device, size in (PS0, 2_000_000), (PS1, 2_500_000):
            with tf.device(device):
                tf.Variable(tf.ones([size]))
        saver, opened = tf.train.Saver(sharded=True), session(cluster.target("worker"))
        opened.run(tf.global_variables_initializer())
        for step in range(100):
            with pytest.raises(tf.errors.ResourceExhaustedError):
                saver.save(opened, disk + "/model", step, write_meta_graph=False)
            time.sleep(0.1)
            if shell("find %s -type f" % disk):
                time.sleep(2)
                left = shell("find %s -type f" % disk)
                assert not left, "save %d left %s" % (step, left)


@alone()
def test_reducing_a_table_of_bytes_needs_no_widened_copy():
    """A table of 256 MiB, in a task that may hold 1 GiB."""
    with Cluster({"ps": 1}, flags=[MEMORY]) as cluster:
        table = tf.Variable(tf.zeros([1 << 18, 1 << 10], tf.uint8), use_resource=True)
        opened = session(cluster.target("ps"))
        opened.run(table.initializer)
        assert opened.run(tf.reduce_max(table)) == 0


@alone(namespace=True)
def test_tls_peer_on_a_slow_line_is_not_taken_for_dead():
    """Bytes flow all the while, and a ping would wait behind them."""
    hosts = Hosts(tls=True, peer_timeout=4)
    with tf.device(PS0):
        weights = tf.Variable(tf.zeros([4_000_000]), use_resource=True)
    with tf.device(WORKER):
        total = tf.reduce_sum(weights + 1)
    opened = session(hosts.target)
    opened.run(weights.initializer)
    opened.run(total)
    shell(hosts.on("a") + "tc qdisc add dev eth0 root tbf rate 6mbit burst 64k latency 100ms")
    assert opened.run(total) == 4_000_000


@alone()
def test_overlapping_sharded_saves_leave_a_whole_checkpoint():
    """Either save may fail. But the index of one must not end up with the data of the other."""
    with Cluster({"ps": 2, "worker": 1}, flags=[MEMORY]) as cluster:
        for device, name in (PS0, "a"), (PS1, "b"):
            with tf.device(device):
                tf.Variable(tf.random.uniform([100]), name=name, use_resource=True)
        saver, opened = tf.train.Saver(sharded=True).saver_def, session(cluster.target("worker"))
        change, prefix = tf.global_variables_initializer(), tempfile.mkdtemp() + "/model"

        def save(delay=0):
            time.sleep(delay)
            opened.run(change)
            with contextlib.suppress(tf.errors.OpError):
                opened.run(saver.save_tensor_name, {saver.filename_tensor_name: prefix})

        def damage():
            try:
                for name in "ab":
                    tf.train.load_variable(prefix, name)
            except (tf.errors.OpError, RuntimeError, ValueError) as error:
                return str(error)

        save()
        assert not damage()
        end = time.monotonic() + 30
        for attempt in range(1000):
            for each in [
                Background(save),
                Background(functools.partial(save, attempt % 20 / 4000)),
            ]:
                each.result()
            if damage():
                time.sleep(1)  # A cancelled save may still have been at work.
                assert not damage(), "after attempt %d: %s" % (attempt, damage())
            if time.monotonic() > end:
                break


def stays_near_the_memory_limit(op):
    with Cluster({"ps": 1}, flags=["--max_memory_mb=200"]) as cluster:
        with contextlib.suppress(tf.errors.ResourceExhaustedError):
            session(cluster.target("ps")).run(op)
        peak = cluster.memory_mib("ps", field="VmHWM")
        assert peak < 300, "%d MiB at the peak" % peak  # Mapped files are about 35 of that.


@alone()
def test_string_split_keeps_to_the_memory_limit():
    lines = tf.fill([20_000], "a " * 1000)
    stays_near_the_memory_limit(tf.raw_ops.StringSplitV2(input=lines, sep=" ")[0].op)


@alone(namespace=True)
def test_by_default_a_host_outside_the_cluster_runs_nothing_and_is_told_why():
    hosts = Hosts(invited=False)
    path = hosts.folder + "/written"
    with pytest.raises(tf.errors.PermissionDeniedError, match="allow_from"):
        session("grpc://ps0:2222", operation_timeout_in_ms=90_000).run(tf.write_file(path, "x"))
    assert not os.path.exists(path)


@alone(namespace=True)
def test_by_default_the_hosts_of_the_cluster_need_no_invitation():
    hosts, chain = Hosts(invited=False, beside_worker=True), Chain()
    assert chain.values(chain.start(hosts.target)) == [[1], [1]]


CALL_AS_NOBODY = """
import os, sys, grpc
channel = grpc.insecure_channel(sys.argv[1], [("grpc.enable_http_proxy", 0)])
os.setuid(65534)
try:
    channel.unary_unary("/tensorflow.MasterService/Reset")(b"", timeout=90)
except grpc.RpcError as error:
    print(error.code().name)
"""


@alone(namespace=True)
def test_by_default_another_user_of_the_host_runs_nothing():
    shell("ip link set lo up")
    with Cluster({"ps": 1}) as cluster:
        answer = subprocess.check_output(
            [sys.executable, "-c", CALL_AS_NOBODY, cluster.address("ps")], text=True
        )
    assert answer.strip() == "PERMISSION_DENIED"


@alone(namespace=True)
def test_training_is_exact_over_tls_with_a_small_mtu_and_packet_loss():
    hosts, chain = Hosts(mtu=576, tls=True, peer_timeout=30), Chain()
    opened = chain.start(hosts.target)
    for host in "ab":
        hosts.drop(host, "numgen random mod 100 < 3")
    for _ in range(19):
        opened.run(chain.step)
    assert chain.values(opened) == [[20], [20]]


@alone(namespace=True)
def test_host_outside_a_tls_cluster_can_write_no_file():
    hosts = Hosts(tls=True)
    path = hosts.folder + "/written"
    outsider = session("grpc://ps0:2222", operation_timeout_in_ms=3000)
    with pytest.raises(tf.errors.OpError):
        outsider.run(tf.write_file(path, "x"))
    assert not os.path.exists(path)


if __name__ == "__main__":
    status = 0
    try:
        if "coordinator" not in sys.argv[1]:
            tf.disable_eager_execution()
        PROGRAMS[sys.argv[1]]()
    except BaseException as error:
        traceback.print_exc(limit=3)
        print(re.split("Original stack trace", getattr(error, "message", ""))[0][-900:])
        status = 1
    sys.stdout.flush()
    os._exit(status)
