"""A ps that keeps its state in a bucket."""

import tensorflow.compat.v1 as tf

from bucket_support import cluster_with, session_on


def test_a_ps_resumes_from_a_bucket(store, folder, url):
    with tf.device("/job:ps/task:0"):
        table = tf.Variable(tf.zeros([3 << 20]))  # More than one part of an upload.
        step = tf.reduce_min(table.assign_add(tf.ones_like(table)))
    jobs, flags = {"ps": 1, "worker": 1}, ["--state_dir=" + url]
    with (
        cluster_with(store.environment(), jobs, flags=flags) as cluster,
        session_on(cluster) as session,
    ):
        session.run(table.initializer)
        for count in (1, 2):
            assert session.run(step) == count
            cluster.processes["ps", 0].terminate()
            cluster.processes.pop(("ps", 0)).wait(60)
            assert store.client.names(folder) != []
            cluster.start("ps", 0)
        assert session.run(step) == 3
    assert store.client.unfinished_uploads(store.bucket) == []
