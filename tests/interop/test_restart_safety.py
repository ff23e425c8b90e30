"""No task resumes from a state that is not its own, not whole, or used already."""

import contextlib
import os
import pathlib
import re
import shutil
import signal
import stat
import struct
import subprocess
import sys

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import wire
from faults_support import SOON, Background
from launch_support import failure_to_start
from programs_common import graph
from protocol_support import Partition, WorkerSession, key, unpack
from restart_support import Restartable, everything, on_ps

FIXTURE = pathlib.Path(__file__).with_name("testdata") / "first_task_state"


@pytest.fixture
def job(tmp_path):
    """A ps that has left its state, and the session that is still open on the worker."""
    with Restartable(tmp_path) as cluster, graph():
        cluster.weight = on_ps(0, tf.ones([5000]), "weight")
        cluster.is_set = tf.is_variable_initialized(cluster.weight)
        cluster.client = cluster.session()
        cluster.client.run(cluster.weight.initializer)
        cluster.first_incarnation = cluster.incarnation()
        cluster.stop(0)
        yield cluster
        for task in ("ps", "worker"):  # Or the client would wait for it.
            if (task, 0) not in cluster.processes:
                cluster.start(task)
        with contextlib.suppress(tf.errors.AbortedError):  # A test has replaced its master.
            cluster.client.close()


def assert_refused(job, cause):
    assert re.search("Refusing the state .*" + cause, job.log("ps")), job.log("ps")
    assert job.incarnation() != job.first_incarnation and job.origin() == "refused"
    with pytest.raises(tf.errors.AbortedError):
        job.client.run(job.is_set)
    with job.session() as sess:
        assert not sess.run(job.is_set)


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def set_version(path):
    data = path.read_bytes()
    path.write_bytes(data[:8] + struct.pack("<I", 99) + data[12:])


DAMAGE = {
    "flipped_tensor": ("part", lambda path: flip(path, 9000), "part is damaged"),
    "short_part": ("part", lambda path: os.truncate(path, 100), "part is cut short"),
    "no_part": ("part", os.unlink, "part.*No such file"),
    "flipped_manifest": ("manifest", lambda path: flip(path, -1), "manifest is damaged"),
    "later_version": ("manifest", set_version, "unknown version 99"),
    "no_manifest": ("manifest", os.unlink, "cut short: it has no manifest"),
    "short_roster": ("roster", lambda path: os.truncate(path, 30), "roster is cut short"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_state_is_refused_whole(job, damage):
    kind, harm, cause = DAMAGE[damage]
    harm(max(job.files("*." + kind), key=os.path.getsize))
    job.start("ps")
    assert_refused(job, cause)


def test_the_state_of_another_cluster_is_refused(job):
    worker = job.spec["worker"]
    job.spec["worker"] = ["127.0.0.1:1"]
    job.start("ps")
    job.spec["worker"] = worker
    assert_refused(job, "another cluster")


def test_the_state_of_another_task_is_refused(job, servers):
    shutil.copytree(job.folder(0), job.folder(1))
    spec = f"ps|{job.address('ps')};127.0.0.1:0,worker|{job.address('worker')}"
    other = servers.start(*job.flags, "--cluster_spec=" + spec, "--job_name=ps", "--task_id=1")
    assert "left by another task, /job:ps/replica:0/task:0" in other.log()


def test_a_state_is_used_once(job):
    job.start("ps")
    assert job.client.run(job.is_set)
    job.restart(0, how=signal.SIGKILL)
    assert job.origin() == "nothing" and job.incarnation() != job.first_incarnation


def test_two_processes_cannot_both_resume(job, monkeypatch):
    monkeypatch.setenv("TF_GRPC_REUSE_PORT", "1")  # Or the port alone would keep one out.
    job.start("ps")
    second = Background(failure_to_start, *job.processes["ps", 0].args[1:])
    assert "--state_dir: Another process is running this task" in second.result()
    assert job.client.run(job.is_set)


def test_a_new_session_of_the_same_job_has_the_state(job):
    job.start("ps")
    with job.session() as sess:
        assert sess.run(job.is_set)


def test_a_new_job_does_not_inherit_from_one_that_was_torn_down(job):
    job.kill("worker")
    job.start("worker")
    job.start("ps")
    with job.session() as sess:
        assert not sess.run(job.is_set)
    assert "Dropping the resumed state" in job.log("ps")


_VANISHING_CLIENT = """
import sys, grpc
channel = grpc.insecure_channel(sys.argv[1], options=[("grpc.enable_http_proxy", 0)])
channel.unary_unary("/tensorflow.MasterService/CreateSession")(b"", timeout=60)
"""


def test_a_job_whose_client_has_gone_leaves_nothing(job):
    job.start("ps")
    job.client.close()
    subprocess.run([sys.executable, "-c", _VANISHING_CLIENT, job.address("worker")], check=True)
    assert job.metrics("ps")["tensord_sessions"] == 1
    job.stop(0)
    assert job.files() == []


def test_only_the_servers_user_can_read_the_files(job):
    assert stat.S_IMODE(job.folder().stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in job.files()} == {0o600}
    assert [path.name for path in job.state_dir.iterdir()] == ["ps-0"]


@pytest.mark.parametrize(
    "flags, error",
    [
        (["--snapshot_seconds=1"], "--snapshot_seconds: snapshots need --state_dir"),
        (["--state_dir=x", "--snapshot_seconds=-1"], "--snapshot_seconds: want 0, or"),
        (["--restart_wait_seconds=nan"], "--restart_wait_seconds: want 0 or more"),
        (["--state_dir=/dev/null"], "--state_dir: Cannot make the directory"),
    ],
)
def test_a_bad_flag_is_named(flags, error):
    assert error in failure_to_start("--cluster_spec=ps|127.0.0.1:0", *flags)


def start_alone(servers, state_dir):
    process = servers.start("--cluster_spec=ps|127.0.0.1:0", f"--state_dir={state_dir}")
    return process, re.search(r"target: grpc://(\S+)", process.log())[1]


def write_fixture(servers, state_dir):
    """Each release that changes the format adds a fixture. This made the first."""
    process, address = start_alone(servers, state_dir)
    session = WorkerSession(address)
    with graph() as built:
        fill, _ = everything(shared_name=True, size=2000)
        with tf.Session("grpc://" + address) as sess:
            for op in fill:
                sess.run(op)
        with tf.device(session.device.name):
            tokens = tf.FIFOQueue(1, tf.int32, (), shared_name="tokens")
            count = tf.Variable(1, name="count", use_resource=False)
            with tf.Session("grpc://" + address) as sess:
                sess.run(count.initializer)
            total = tf.assign_add(count, 10) + tokens.dequeue()
        partition = Partition(session.device)
        partition.graph_def = tf.graph_util.extract_sub_graph(built.as_graph_def(), [total.op.name])
    partition.fetch("total", total.name, tf.int32)
    request = wire.pb.RunGraphRequest(
        graph_handle=session.register(partition),
        step_id=1,
        recv_key=[key(session.device, session.device, "total")],
        **session.scope,
    )
    step = Background(session.worker.RunGraph, request)
    assert not step.done(1)
    process.terminate()
    process.wait(SOON)
    (state_dir / "waiting_step").write_bytes(request.SerializeToString())


def test_the_state_of_the_first_release_is_resumed(servers, tmp_path):
    if "WRITE_FIXTURE" in os.environ:
        write_fixture(servers, FIXTURE)
    shutil.copytree(FIXTURE, tmp_path / "state")
    _, address = start_alone(servers, tmp_path / "state")
    with wire.Task(address) as task, graph():
        fill, reads = everything(shared_name=True, size=2000)
        tokens = tf.FIFOQueue(1, tf.int32, (), shared_name="tokens")
        step = Background(task.worker.RunGraph, (FIXTURE / "waiting_step").read_bytes())
        assert not step.done(0.3)
        with tf.Session("grpc://" + address) as sess:
            sess.run(tokens.enqueue(100))
            resumed = sess.run(reads)
        assert list(unpack(step.result().recv).values()) == [111]
        with tf.Session(
            "grpc://" + address, config=tf.ConfigProto(isolate_session_state=True)
        ) as sess:
            for op in fill:
                sess.run(op)
            np.testing.assert_equal(tf.nest.flatten(resumed), tf.nest.flatten(sess.run(reads)))
