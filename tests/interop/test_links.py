"""What passes between two tensord tasks takes their link, which costs no thread."""

import concurrent.futures
import os
import socket

import numpy as np
import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf

from cluster import Cluster
from faults_support import PS, WORKER
from identity import member_flags
from launch_support import HEALTH, SERVING, call, new_address, wait_for
from programs_eager import connect, run_alone

JOBS = {"ps": 1, "worker": 1}
FLOATS_IN_128_MIB = 32 << 20


@pytest.fixture(params=["plain", "tls"])
def flags(request, tmp_path):
    return member_flags(tmp_path) if request.param == "tls" else []


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default():
        yield


def count(cluster, job, folder, index=0):
    return len(os.listdir(f"/proc/{cluster.pid(job, index)}/{folder}"))


def peak_growth(cluster, job, action, index=0):
    before = cluster.memory_mib(job, index)
    action()
    return cluster.memory_mib(job, index, "VmHWM") - before


def test_a_large_feed_is_received_straight_into_its_tensor(flags):
    with tf.device(PS):
        values = tf.placeholder(tf.float32)
        largest = tf.reduce_max(values)
    feed = np.arange(FLOATS_IN_128_MIB, dtype=np.float32)
    with Cluster(JOBS, "all", flags) as cluster, tf.Session(cluster.target("worker")) as session:

        def run():
            assert session.run(largest, {values: feed}) == feed[-1]

        assert peak_growth(cluster, "ps", run) < 128 * 1.25


@pytest.mark.parametrize("master", ["worker", "ps"])
def test_a_large_fetch_is_sent_straight_from_its_variable(flags, master):
    with tf.device(PS):
        table = tf.Variable(tf.ones([FLOATS_IN_128_MIB]), use_resource=True)
    with Cluster(JOBS, "all", flags) as cluster, tf.Session(cluster.target(master)) as session:
        session.run(table.initializer)

        def run():
            assert session.run(table).all()

        assert peak_growth(cluster, "ps", run) < 32


def test_strings_of_every_size_cross_both_ways(flags):
    texts = [b"", b"\0\xff", b"x" * 127, b"y" * 128, b"z" * (5 << 20)]
    texts += [b"%d" % i for i in range(200_000)]
    with tf.device(WORKER):
        fed = tf.placeholder(tf.string)
        sent = tf.strings.join([fed, "a"])
    with tf.device(PS):
        returned = tf.strings.join([sent, "b"])
    with Cluster(JOBS, "all", flags) as cluster, tf.Session(cluster.target("worker")) as session:
        for size in (0, 4, len(texts)):
            values = np.array(texts[:size], object)
            assert session.run(returned, {fed: values}).tolist() == [x + b"ab" for x in values]


def copy_between_tasks(as_input):
    """How much the sender's peak grows, in MiB."""
    with Cluster(JOBS, "all") as cluster:
        connect(cluster.spec)
        with tf2.device(PS):
            values = tf2.random.uniform([FLOATS_IN_128_MIB], 2, 2)
            assert tf2.size(values) == FLOATS_IN_128_MIB

        def run():
            with tf2.device(WORKER):
                reduce = tf2.function(tf2.reduce_max) if as_input else tf2.reduce_max
                assert reduce(values) == 2

        return peak_growth(cluster, "ps", run)


@pytest.mark.parametrize("as_input", [False, True], ids=["op", "function"])
def test_an_eager_tensor_is_copied_straight_from_its_handle(as_input):
    assert run_alone(copy_between_tasks, as_input) < 32


def test_threads_do_not_grow_with_peers_and_links_go_only_where_steps_do(flags):
    num_workers = 40
    with tf.device(PS):
        total = tf.Variable(0, use_resource=True)
    steps = []
    for index in range(num_workers):
        with tf.device(f"/job:worker/task:{index}"):
            steps.append(total.assign_add(tf.random.uniform([], 1, 2, tf.int32), read_value=False))
    with Cluster({"ps": 1, "worker": num_workers}, "all", flags) as cluster:
        threads, files = count(cluster, "ps", "task"), count(cluster, "worker", "fd")
        sessions = [tf.Session(cluster.target("worker", i)) for i in range(num_workers)]
        sessions[0].run(total.initializer)
        with concurrent.futures.ThreadPoolExecutor(num_workers) as pool:
            list(pool.map(lambda one, step: [one.run(step) for _ in range(20)], sessions, steps))
        assert sessions[0].run(total) == 20 * num_workers
        assert count(cluster, "ps", "task") < threads + 2 * len(os.sched_getaffinity(0)) + 20
        # A connection to each task and from each worker, the client's, and one link.
        assert count(cluster, "worker", "fd") <= files + 2 * num_workers + 3
        for session in sessions:
            session.close()


def test_callers_that_say_nothing_cannot_use_up_the_descriptors(servers):
    address = new_address()
    server = servers.start("--cluster_spec=ps|" + address, launcher=["prlimit", "--nofile=200:200"])
    for _ in range(400):
        servers.enter_context(socket.create_connection(address.split(":")))
    assert call(address, HEALTH) == SERVING
    wait_for(lambda: "whose callers have not been admitted" in server.log())
