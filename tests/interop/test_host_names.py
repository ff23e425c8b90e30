"""Names that only NSS knows, and that lead to the wrong task for a while."""

import shutil
import subprocess
from pathlib import Path

import pytest
import tensorflow.compat.v1 as tf

import wire
from cluster import reserve_port
from faults_support import Background
from identity import Identity
from launch_support import new_address, wait_for
from programs_eager import PS, WORKER

HOSTS = ["127.0.0.2", "127.0.0.3"]
WRONG_TASK = "but was started as /job:ps"


@pytest.fixture(scope="module")
def nss_module(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    module = tmp_path_factory.mktemp("nss") / "libnss_names.so.2"
    source = Path(__file__).parent / "testdata" / "nss_names.c"
    options = ["-shared", "-fPIC", "-Wl,-soname," + module.name]
    subprocess.run(["cc", *options, "-o", module, source], check=True)
    return module


class NamedCluster:
    """Two ps on one port of two hosts, and workers that each have their own view of the names."""

    def __init__(self, servers, nss_module, flags=()):
        self.servers, self.nss_module, self.flags = servers, nss_module, flags
        self.port = reserve_port("0.0.0.0")
        self.workers = [new_address(), new_address()]
        for index in range(2):
            self._start("ps", index, HOSTS)

    def _start(self, job, index, ps_hosts, **environment):
        ps = ";".join(f"{host}:{self.port}" for host in ps_hosts)
        spec = f"--cluster_spec=ps|{ps},worker|{';'.join(self.workers)}"
        task = f"--job_name={job}", f"--task_id={index}"
        return self.servers.start(spec, *task, *self.flags, **environment)

    def point(self, worker, hosts):
        folder = self.servers.folder / f"names-{worker}"
        folder.mkdir(exist_ok=True)
        for index, host in enumerate(hosts):
            (folder / f"ps{index}.test").write_text(host)
        return folder

    def start_worker(self, index, hosts):
        environment = {"LD_PRELOAD": self.nss_module, "NAMES_FOLDER": self.point(index, hosts)}
        return self._start("worker", index, ["ps0.test", "ps1.test"], **environment)

    def run(self):
        """Worker 0 is the master, and worker 1 receives from each ps."""
        with tf.Graph().as_default():
            parts = []
            for index in range(2):
                with tf.device(PS % index):
                    parts.append(tf.Variable(10**index))
            with tf.device(WORKER % 1):
                difference = parts[1] - parts[0]
            with tf.Session("grpc://" + self.workers[0]) as session:
                session.run(tf.global_variables_initializer())
                return session.run(difference)


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_names_may_be_known_only_to_nss_and_come_late(servers, nss_module, tmp_path, tls):
    names = "DNS:ps0.test,DNS:ps1.test,IP:127.0.0.1,IP:127.0.0.2,IP:127.0.0.3"
    member = Identity(tmp_path / "member", Identity(tmp_path / "authority"), names)
    cluster = NamedCluster(servers, nss_module, member.flags() if tls else ())
    cluster.start_worker(0, [])
    cluster.start_worker(1, HOSTS)
    step = Background(cluster.run)
    assert not step.done(1)
    cluster.point(0, HOSTS)
    assert step.result() == 9


@pytest.mark.parametrize("misled", [0, 1], ids=["master", "worker"])
def test_the_right_task_is_waited_for(servers, nss_module, misled):
    cluster = NamedCluster(servers, nss_module)
    process = cluster.start_worker(misled, HOSTS[::-1])
    cluster.start_worker(1 - misled, HOSTS)
    step = Background(cluster.run)
    wait_for(lambda: WRONG_TASK in process.log() or step.done())
    assert not step.done(), step.error()
    cluster.point(misled, HOSTS)
    assert step.result() == 9


def test_an_eager_context_waits_for_the_right_task(servers, nss_module):
    """Its operation has an input on ps 0, which the worker fetches without asking who is there."""
    cluster = NamedCluster(servers, nss_module)
    process = cluster.start_worker(0, HOSTS[::-1])
    jobs = {"ps": [f"ps{index}.test:{cluster.port}" for index in range(2)]}
    definition = tf.train.ClusterSpec({**jobs, "worker": cluster.workers}).as_cluster_def()
    five = {"op_id": 1, "tensors": [tf.make_tensor_proto(5)]}
    handle = {"op_id": 1, "device": PS % 0, "op_device": PS % 0, "dtype": "DT_INT32"}
    negate = {"id": -1, "name": "Neg", "device": WORKER % 0, "attrs": {"T": {"type": "DT_INT32"}}}
    negate["op_inputs"] = [{"remote_handle": handle}]
    with (
        wire.Task(f"{HOSTS[0]}:{cluster.port}") as ps,
        wire.Task(cluster.workers[0]) as worker,
    ):
        for task, job in (ps, "ps"), (worker, "worker"):
            task.eager.CreateContext(
                context_id=1, server_def={"cluster": definition, "job_name": job}
            )
        ps.eager.Enqueue(context_id=1, queue=[{"send_tensor": five}])
        call = Background(worker.eager.Enqueue, context_id=1, queue=[{"operation": negate}])
        wait_for(lambda: WRONG_TASK in process.log() or call.done())
        assert not call.done(), call.error()
        cluster.point(0, HOSTS)
        assert tf.make_ndarray(call.result().queue_response[0].tensor[0]) == -5
