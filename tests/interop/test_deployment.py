"""TF_CONFIG, health checking, reflection, and the files in deploy/."""

import json
import os
import pathlib
import re
import socket
import subprocess
import sys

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
    Identity,
    assert_trains,
    call,
    failure_to_start,
    new_address,
)

DEPLOY = pathlib.Path(__file__).parents[2] / "deploy"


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


def test_the_tfjob_starts_and_passes_its_probe(servers):
    manifest = (DEPLOY / "kubernetes/tfjob.yaml").read_text()
    (command,) = re.findall(r"command: (\[.*\])", manifest)
    assert len(set(re.findall(r"(?:port|containerPort): (\d+)", manifest))) == 1
    cluster = {"ps": [new_address(), new_address()], "worker": [new_address()]}
    for job, index in [("ps", 0), ("ps", 1), ("worker", 0)]:
        servers.start(*json.loads(command)[1:], TF_CONFIG=tf_config(cluster, job, index))
        assert call(cluster[job][index], HEALTH) == SERVING
    assert_trains(cluster["worker"][0], "/job:ps/task:1")


def test_the_statefulsets_train_over_tls(servers, tmp_path):
    manifest = (DEPLOY / "kubernetes/statefulsets.yaml").read_text()
    secret = Identity(tmp_path / "secret", Identity(tmp_path / "authority"))
    spec = re.search(r'CLUSTER_SPEC: "(.*)"', manifest)[1]
    pods = {}
    for document in manifest.split("kind: StatefulSet")[1:]:
        name, service, replicas = (
            re.search(key + r": (\w+)", document)[1] for key in ["name", "serviceName", "replicas"]
        )
        for index in range(int(replicas)):
            pods[name, index] = new_address(), re.findall(r'- "(--.*?)"', document)
            spec = spec.replace(f"{name}-{index}.{service}:2222", pods[name, index][0])
    assert spec.count("127.0.0.1") == spec.count(":") == len(pods) == 4
    for (_, index), (_, arguments) in pods.items():
        line = "\n".join(arguments).replace("/etc/tensord", str(secret.folder))
        line = line.replace("$(CLUSTER_SPEC)", spec).replace("$(POD_INDEX)", str(index))
        servers.start(*line.splitlines())
    assert_trains(pods["worker", 0][0], "/job:ps/task:1")


# Lists the devices of the whole cluster, so every task must be up.
SLURM_PROGRAM = """
import grpc, json, os, sys
channel = grpc.insecure_channel(os.environ["TENSORD_TARGET"][7:], [("grpc.enable_http_proxy", 0)])
list_devices = channel.unary_unary("/tensorflow.MasterService/ListDevices")
index = json.loads(os.environ["TF_CONFIG"])["task"]["index"]
open(f"{sys.argv[1]}/{index}", "wb").write(list_devices(b"", timeout=100, wait_for_ready=True))
"""


@pytest.fixture
def sbatch(tmp_path):
    """Runs the script on three loopback addresses. It returns only once all servers have gone."""
    mocks = {
        "scontrol": "printf '127.0.0.%d\\n' 1 2 3",
        "srun": 'while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"',
    }
    for name, body in mocks.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    def run(*program, **environment):
        environment |= {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "SLURM_JOB_NODELIST": "node[1-3]",
            "TENSORD_PORT": str(reserve_port("0.0.0.0")),
        }
        command = ["bash", DEPLOY / "slurm/train.sbatch", *program]
        return subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, check=False
        )

    return run


def test_the_slurm_script_runs_a_program_beside_each_worker(sbatch, tmp_path):
    result = sbatch(sys.executable, "-c", SLURM_PROGRAM, tmp_path)
    assert result.returncode == 0, result.stderr
    for index in "01":
        tasks = set(re.findall(rb"/job:(\w+)/replica:0/task:(\d)", (tmp_path / index).read_bytes()))
        assert tasks == {(b"ps", b"0"), (b"worker", b"0"), (b"worker", b"1")}


def test_the_slurm_job_fails_with_a_program_or_a_server(sbatch):
    assert sbatch("sh", "-c", "exit 7").returncode == 7
    assert sbatch("sleep", "infinity", TENSORD_FLAGS="--cpu_devices=0").returncode == 1
    assert "PS_TASKS (3)" in sbatch("true", PS_TASKS="3").stderr


def test_a_health_watch_hears_of_sigterm(servers):
    address = new_address()
    server = servers.start("--cluster_spec=ps|" + address)
    with grpc.insecure_channel(address, CHANNEL_OPTIONS) as channel:
        watch = channel.unary_stream("/grpc.health.v1.Health/Watch")
        abandoned, states = (watch(b"", timeout=START_SECONDS) for _ in range(2))
        assert next(abandoned) == next(states) == SERVING
        abandoned.cancel()
        server.terminate()
        assert server.wait(START_SECONDS) == 0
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
