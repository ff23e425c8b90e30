"""The status page and the metrics of tasks that a ClusterCoordinator drives."""

import gc
import os
import re
import threading
import time
import urllib.request

import pytest
import tensorflow as tf

from cluster import Cluster
from programs_eager import PS, WORKER, coordinate, failure_of, run


def read_page(address, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return direct.open(address + path, timeout=10).read().decode()


def watch_a_job(spec, worker_page, ps_page, pipe):
    strategy, coordinator = coordinate(spec)
    with strategy.scope():
        table = tf.Variable(tf.zeros([1000, 8]), name="user_table")
    step = tf.function(lambda: table.scatter_add(tf.IndexedSlices(tf.ones([1, 8]), [0]))[0, 0])
    for _ in range(20):
        coordinator.schedule(step)
    coordinator.join()
    failure_of(coordinator, tf.function(lambda: tf.debugging.check_numerics(table[1] / 0, "loss")))
    seen = {"trained": read_page(worker_page, "metrics"), "ps": read_page(ps_page, "")}

    os.mkfifo(pipe)  # Input that does not come.
    coordinator.schedule(
        tf.function(lambda: tf.data.TFRecordDataset(pipe).reduce(0, lambda n, _: n + 1))
    )
    time.sleep(3)
    seen["stuck"] = read_page(worker_page, "metrics")
    seen["worker"], seen["idle ps"] = read_page(worker_page, ""), read_page(ps_page, "metrics")
    threading.Thread(target=lambda: open(pipe, "w").close(), daemon=True).start()
    failure_of(coordinator, step)

    with tf.device(PS % 0):
        dropped = tf.Variable(0.0, name="short_lived")

    @tf.function(input_signature=[tf.TensorSpec([], tf.resource)])
    def add(handle):
        tf.raw_ops.AssignAddVariableOp(resource=handle, value=1.0)
        return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)

    with tf.device(WORKER % 0):
        assert add(dropped.handle).numpy() == 1
    seen["before drop"] = read_page(ps_page, "")
    del dropped
    gc.collect()
    table.numpy()  # Follows the release on the ps's stream.
    seen["after drop"] = read_page(ps_page, "")
    return seen


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    with Cluster({"ps": 1, "worker": 1}, "all", flags=["--http_port=0"]) as cluster:
        pages = [re.search(r"http://\S+", cluster.log(job)).group() for job in ("worker", "ps")]
        return run(watch_a_job, cluster, *pages, str(tmp_path_factory.mktemp("input") / "pipe"))


def samples(metrics, pattern):
    return [float(value) for value in re.findall(r"^%s (\S+)$" % pattern, metrics, re.M)]


def test_a_worker_counts_the_functions_that_it_ran(watched):
    assert sum(samples(watched["trained"], r'tensord_steps_total{.*code="OK"}')) >= 20


def test_the_metric_to_alert_on_shows_a_worker_that_waits_for_input(watched):
    assert max(samples(watched["stuck"], r"tensord_oldest_running_step_seconds{.*}")) > 1


def test_the_status_page_names_variables_as_the_program_did(watched):
    assert "user_table" in watched["ps"]


def test_a_function_counts_in_both_roles_with_its_outcome(watched):
    for role in "master", "worker":
        steps = r'tensord_steps_total{role="%s",code="%%s"}' % role
        assert samples(watched["trained"], steps % "OK")[0] >= 20
        assert samples(watched["trained"], steps % "INVALID_ARGUMENT") == [1]


def test_the_stuck_function_is_named_on_its_worker_and_the_ps_is_not_blamed(watched):
    assert re.search(
        r"in session <code>eager_\d+</code><br>for <code>__inference_", watched["worker"]
    )
    assert samples(watched["idle ps"], r"tensord_oldest_running_step_seconds{.*}") == [0, 0]


def test_a_variables_name_has_nothing_added(watched):
    assert "<code>user_table</code>" in watched["ps"]


def test_a_compiled_function_keeps_no_dropped_variable(watched):
    assert "short_lived" in watched["before drop"]
    assert "short_lived" not in watched["after drop"]
