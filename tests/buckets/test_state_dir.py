"""A ps that keeps its state in a bucket."""

import signal

import tensorflow.compat.v1 as tf

from bucket_support import MIB, cluster_with, session_on, wait_until


def replace_ps(cluster, how):
    process = cluster.processes.pop(("ps", 0))
    process.send_signal(how)
    process.wait()
    cluster.start("ps")


def test_a_job_goes_on_through_a_restart_and_a_kill(store, folder, url):
    with tf.device("/job:ps/task:0"):
        table = tf.Variable(tf.zeros([MIB]), use_resource=True)
    add = tf.reduce_min(table.assign_add(tf.ones([MIB])))

    def manifests():
        return {name for name in store.client.names(folder) if name.endswith(".manifest")}

    flags = [f"--state_dir={url}", "--snapshot_seconds=0.2"]
    with cluster_with(store.environment(), {"ps": 1, "worker": 1}, flags=flags) as cluster:
        with session_on(cluster) as session:
            session.run(table.initializer)
            assert session.run(add) == 1
            replace_ps(cluster, signal.SIGTERM)
            assert session.run(add) == 2
            for _ in range(2):  # The first may have begun before the step.
                known = manifests()
                wait_until(lambda known=known: manifests() - known)
            replace_ps(cluster, signal.SIGKILL)
            assert session.run(add) == 3
        assert "handed over" in cluster.log("ps") and "was killed" in cluster.log("ps")
        wait_until(lambda: not manifests())
    assert store.client.unfinished_uploads(store.bucket) == []
