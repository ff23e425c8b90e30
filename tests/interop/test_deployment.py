"""TF_CONFIG, health checking and reflection."""

import json
import signal
import socket

import grpc
import pytest
import tensorflow.compat.v1 as tf
from google.protobuf import descriptor_pb2, empty_pb2, unknown_fields, wrappers_pb2

from cluster import START_SECONDS, reserve_port
from launch_support import (
    CHANNEL_OPTIONS,
    GET_STATUS,
    HEALTH,
    NOT_SERVING,
    SERVING,
    assert_trains,
    call,
    failure_to_start,
    new_address,
)


def tf_config(cluster, job, index=0):
    task = {"type": job, "index": index}
    return json.dumps({"cluster": cluster, "task": task, "environment": "cloud"})


def test_tf_config_starts_a_cluster_that_no_proxy_diverts(servers):
    ps, worker = new_address("localhost"), new_address()
    cluster = {"ps": {"3": f" {ps} "}, "worker": [worker], "evaluator": [new_address()]}
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        proxies = {"http_proxy": url, "https_proxy": url, "grpc_proxy": url, "no_proxy": ""}
        servers.start(TF_CONFIG=tf_config(cluster, "ps", 3), **proxies)
        servers.start("--cpu_devices=2", TF_CONFIG=tf_config(cluster, "worker"), **proxies)
        assert_trains(worker, "/job:ps/task:3")
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_an_evaluator_waits_only_for_the_jobs_that_its_graph_names(servers):
    cluster = {job: [new_address()] for job in ["ps", "worker", "evaluator"]}
    target = "grpc://" + cluster["evaluator"][0]
    config = tf.ConfigProto(operation_timeout_in_ms=START_SECONDS * 1000)
    servers.start(TF_CONFIG=tf_config(cluster, "evaluator"))
    with tf.Graph().as_default(), tf.Session(target, config=config) as session:
        assert session.run(tf.constant(1)) == 1
    servers.start(TF_CONFIG=tf_config(cluster, "ps"))
    with tf.Graph().as_default(), tf.Session(target, config=config) as session:
        with tf.device("/job:ps"):
            table = tf.Variable([1.0, 2.0, 3.0])
        with tf.device("/job:evaluator"):
            rows = tf.nn.embedding_lookup(table, tf.random.uniform([2], 1, 2, tf.int32))
        session.run(table.initializer)
        assert session.run(rows).tolist() == [2, 2]


@pytest.mark.parametrize("propagated", [False, True])
def test_a_task_may_have_replicas(servers, propagated):
    first, second, worker = new_address(), new_address(), new_address()
    spec = f"--cluster_spec=ps|{first} + {second},worker|{worker}"
    for flags in [["--job_name=ps"], ["--job_name=ps", "--replica=1"], ["--job_name=worker"]]:
        servers.start(spec, *flags)
    jobs = tf.train.ClusterSpec({"ps": [f"{first},{second}"], "worker": [worker]})
    config = tf.ConfigProto(cluster_def=jobs.as_cluster_def() if propagated else None)
    with tf.Graph().as_default(), tf.Session("grpc://" + worker, config=config) as session:
        variables = []
        for replica in range(2):
            with tf.device(f"/job:ps/replica:{replica}/task:0"):
                variables.append(
                    tf.Variable(sum(tf.identity(v.initial_value) for v in variables) + 1)
                )
        session.run(tf.global_variables_initializer())
        assert session.run(variables) == [1, 2]


@pytest.mark.parametrize(
    ("value", "starts"), [("True", True), ("1", True), ("0", False), ("maybe", False)]
)
def test_a_held_port_is_shared_only_if_the_launcher_says_so(servers, value, starts):
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        held.bind(("127.0.0.1", 0))
        address = "%s:%d" % held.getsockname()
        if starts:
            servers.start("--cluster_spec=ps|" + address, TF_GRPC_REUSE_PORT=value)
            assert call(address, HEALTH) == SERVING
        else:
            error = failure_to_start("--cluster_spec=ps|" + address, TF_GRPC_REUSE_PORT=value)
            assert "already in use" in error


def test_tf_config_takes_ipv6(servers):
    try:
        cluster = {job: [f"[::1]:{reserve_port('[::1]')}"] for job in ["ps", "worker"]}
    except OSError:
        pytest.skip("this machine has no IPv6")
    for job in cluster:
        servers.start(TF_CONFIG=tf_config(cluster, job))
    assert_trains(cluster["worker"][0])


def test_cluster_flags_override_tf_config(servers, tmp_path):
    (tmp_path / "flags").write_text("--cluster_spec=mine|127.0.0.1:0\n")
    for flag in ["--cluster_spec=mine|127.0.0.1:0", f"--flagfile={tmp_path / 'flags'}"]:
        assert "/job:mine/" in servers.start(flag, TF_CONFIG="not JSON").log()


def test_a_mistake_in_tf_config_is_shown():
    error = failure_to_start(TF_CONFIG=tf_config({"ps": ["127.0.0.1:0", "oops"]}, "ps"))
    assert "TF_CONFIG: cluster.ps[1]: " in error and '"oops"' in error


def fields(message, number):
    """The values of one length-delimited field. The test environment has no reflection.proto."""
    found = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
    return [field.data for field in found if field.field_number == number]


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_lists_and_describes_every_service(servers, version):
    address = new_address()
    servers.start("--cluster_spec=ps|" + address)
    with grpc.insecure_channel(address, CHANNEL_OPTIONS) as channel:
        path = f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"

        def ask(number, text):
            value = wrappers_pb2.BytesValue(value=text).SerializeToString()
            request = bytes([number << 3 | 2]) + value[1:]
            return next(channel.stream_stream(path)(iter([request]), timeout=START_SECONDS))

        methods = set()
        for service in fields(fields(ask(7, b"*"), 6)[0], 1):  # list_services
            (name,) = fields(service, 1)
            (files,) = fields(ask(4, name), 4)  # file_containing_symbol
            file = descriptor_pb2.FileDescriptorProto.FromString(fields(files, 1)[0])
            methods |= {f"/{name.decode()}/{method.name}" for method in file.service[0].method}
    assert {HEALTH, GET_STATUS, "/tensorflow.MasterService/RunStep"} <= methods


def test_a_health_watch_hears_of_sigterm(servers):
    address = new_address()
    server = servers.start("--cluster_spec=ps|" + address)
    with grpc.insecure_channel(address, CHANNEL_OPTIONS) as channel:
        watch = channel.unary_stream("/grpc.health.v1.Health/Watch")
        abandoned, states = (watch(b"", timeout=START_SECONDS) for _ in range(2))
        assert next(abandoned) == next(states) == SERVING
        abandoned.cancel()
        server.terminate()
        assert server.wait(START_SECONDS) == -signal.SIGTERM
        with pytest.raises(grpc.RpcError):
            assert set(states) <= {NOT_SERVING}


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_a_client_may_compress_its_requests(servers, algorithm):
    address = new_address()
    servers.start("--cluster_spec=ps|" + address)
    config = tf.ConfigProto(rpc_options={"compression_algorithm": algorithm})
    with tf.Graph().as_default(), tf.Session("grpc://" + address, config=config) as session:
        fed = tf.placeholder(tf.float32, [None])
        assert session.run(tf.reduce_sum(fed), {fed: [1] * 300_000}) == 300_000
