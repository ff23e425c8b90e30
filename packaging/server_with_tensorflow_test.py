"""The installed `tensord.Server`, given TensorFlow's own objects and used by a stock client."""

import subprocess
import sys

import pytest
import tensorflow.compat.v1 as tf

from cluster import reserve_port
from training import assert_trains

pytestmark = pytest.mark.filterwarnings("error:These have no effect")


def address():
    return f"127.0.0.1:{reserve_port()}"


def server_def(job="worker", index=0, **fields):
    cluster = tf.train.ClusterSpec({"worker": {3: "127.0.0.1:0"}}).as_cluster_def()
    return tf.train.ServerDef(cluster=cluster, job_name=job, task_index=index, **fields)


def devices(server):
    with tf.Session(server.target, tf.Graph()) as session:
        return sorted(device.name for device in session.list_devices())


def test_does_not_import_tensorflow_even_where_it_could(site_packages):
    program = (
        "import sys, tensord; tensord.Server.create_local_server().stop();"
        "assert not {'tensorflow', 'google.protobuf', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=site_packages, check=True)


def test_a_stock_client_trains_on_a_sparse_cluster(tensord):
    cluster = tf.train.ClusterSpec({"ps": [address()], "worker": {5: address()}})
    with (
        tensord.Server(cluster, "ps", 0),
        tensord.Server(cluster, job_name="worker", task_index=5, protocol="grpc") as worker,
    ):
        assert_trains(worker.target, "/job:ps/task:0", "/job:worker/task:5")


@pytest.mark.parametrize(
    "arguments",
    [
        [server_def().cluster],
        [tf.train.ClusterSpec(server_def().cluster)],
        [server_def(index=3, protocol="grpc")],
        [server_def("other", 7, protocol="other"), "worker", 3, "grpc"],
    ],
    ids=["cluster_def", "cluster_spec", "server_def", "overridden_server_def"],
)
def test_takes_each_form_of_cluster(tensord, arguments):
    with tensord.Server(*arguments) as server:
        assert devices(server) == ["/job:worker/replica:0/task:3/device:CPU:0"]


def test_config_is_merged_over_the_server_defs_and_reaches_each_session(tensord):
    base = tf.ConfigProto(device_count={"CPU": 5}, operation_timeout_in_ms=50)
    config = tf.ConfigProto(device_count={"CPU": 2, "GPU": 0}, allow_soft_placement=True)
    with tensord.Server(server_def(index=3, default_session_config=base), config=config) as server:
        assert len(devices(server)) == 2
        with tf.Graph().as_default(), tf.device("/gpu:0"), tf.Session(server.target) as session:
            with pytest.raises(tf.errors.DeadlineExceededError, match="50 ms"):
                session.run(tf.FIFOQueue(1, tf.float32).dequeue())


def test_a_server_def_may_name_a_replica(tensord):
    replicas = [address(), address()]
    cluster = tf.train.ClusterSpec({"ps": [",".join(replicas)]}).as_cluster_def()
    first, second, third = (
        tf.train.ServerDef(cluster=cluster, job_name="ps", replica=each) for each in range(3)
    )
    with tensord.Server(first), tensord.Server(second) as server:
        assert server.target == "grpc://" + replicas[1]
        assert devices(server) == [f"/job:ps/replica:{each}/task:0/device:CPU:0" for each in "01"]
    with pytest.raises(ValueError, match="replica must be one of"):
        tensord.Server(third)


def test_settings_without_effect_are_named_in_a_warning(tensord):
    config = tf.ConfigProto(device_count={"GPU": 1}, gpu_options={"allow_growth": True})
    named = r"config.device_count\['GPU'\], config.gpu_options$"
    with pytest.warns(UserWarning, match=named) as caught:
        server = tensord.Server(server_def(index=3), config=config)
    assert caught[0].filename == __file__
    with server:
        assert len(devices(server)) == 1


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"port": 1}, ValueError, "not on port 1"),
        ({"default_session_config": {"use_per_session_threads": True}}, ValueError, "use_per_"),
        ({"default_session_config": {"device_count": {"CPU": 0}}}, RuntimeError, "want 1 to 1024"),
    ],
)
def test_settings_that_cannot_work_are_refused(tensord, fields, error, message):
    with pytest.raises(error, match=message):
        tensord.Server(server_def(index=3, **fields))
