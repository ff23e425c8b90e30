"""Restarts of a ps with the installed wheel: `Server`, the launcher and the session creator."""

import importlib
import signal
import subprocess
import sys

import pytest
import tensorflow.compat.v1 as tf

from cluster import Cluster, reserve_port

_PS_PROGRAM = """
import sys, tensorflow as tf
server = tf.distribute.Server({"ps": [sys.argv[1]], "worker": [sys.argv[2]]}, "ps", 0)
print("serving", flush=True)
server.join()
"""


def test_a_server_goes_on_from_one_that_the_launcher_ran(tensord, site_packages, tmp_path):
    spec = {job: [f"127.0.0.1:{reserve_port()}"] for job in ("ps", "worker")}
    launcher = [sys.executable, "-m", "tensord.run", f"--state_dir={tmp_path}", "-c", _PS_PROGRAM]
    command = [*launcher, *spec["ps"], *spec["worker"]]
    with (
        tf.Graph().as_default(),
        tensord.Server(spec, "worker", state_dir=tmp_path) as worker,
        subprocess.Popen(command, cwd=site_packages, stdout=subprocess.PIPE) as first,
        tf.Session(worker.target) as session,
    ):
        try:
            with tf.device("/job:ps/task:0"):
                count = tf.Variable(1)
            assert first.stdout.readline() == b"serving\n"
            session.run(count.initializer)
        finally:
            first.terminate()
        assert first.wait() == -signal.SIGTERM
        with tensord.Server(spec, "ps", state_dir=tmp_path, snapshot_seconds=60):
            assert session.run(count.assign_add(1)) == 2
        with tensord.Server(spec, "ps", state_dir=str(tmp_path)):
            assert session.run(count) == 2
            session.close()


@pytest.mark.parametrize("resource", [True, False], ids=["resource", "ref"])
@pytest.mark.parametrize("has_checkpoint", [True, False], ids=["restored", "initialized"])
def test_only_the_task_that_lost_its_variables_goes_back(
    tensord, tmp_path, has_checkpoint, resource
):
    recovery = importlib.import_module("tensord.recovery")
    with Cluster({"ps": 3, "worker": 1}, "all") as cluster, tf.Graph().as_default():
        counts = []
        for index in range(2):
            with tf.device(f"/job:ps/task:{index}"):
                counts.append(tf.Variable(0, use_resource=resource))
        with tf.device("/job:ps/task:2"):  # A task with no variable to show that it has restarted.
            table = tf.lookup.experimental.MutableHashTable(tf.int32, tf.int32, -1, name="table")
        step = [count.assign_add(1) for count in counts]
        step.append(table.insert(0, step[0]))
        totals, saver = [*counts, table.lookup(0)], tf.train.Saver(sharded=True)
        creator = recovery.ChiefSessionCreator(
            tf.train.Scaffold(saver=saver), cluster.target("worker"), checkpoint_dir=str(tmp_path)
        )
        with tf.train.MonitoredSession(creator) as session:
            session.run(step)
            if has_checkpoint:
                session.run_step_fn(
                    lambda step_context: saver.save(
                        step_context.session, str(tmp_path / "model"), write_meta_graph=False
                    )
                )
            session.run(step)
            for index in (1, 2):
                cluster.kill("ps", index)
                cluster.start("ps", index)
            assert session.run(totals) == ([2, 1, 1] if has_checkpoint else [2, 0, -1])
