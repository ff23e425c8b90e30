"""The manifests' pods train, outlast the loss of a ps, and end."""

import contextlib
import os
import pathlib
import re
import signal
import subprocess
import sys

import pytest

from images import DEPLOY
from tfjob_operator import Operator

pytestmark = pytest.mark.timeout(900)

USER = 65532
TERMINATED = 128 + signal.SIGTERM


class Training:
    """One manifest, applied after the commands of docs/kubernetes.md."""

    script = "train.py"
    saved_name = "count_{}"

    def __init__(self, node, folder):
        self.node, self.namespace = node, node.namespace
        self.data = node.claims / self.claim
        self.data.mkdir(0o755)
        page = (DEPLOY.parent / "docs/kubernetes.md").read_text()
        blocks = re.findall(r"^```sh\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)
        plane = self.namespace.plane
        plane.kubectl("config", "set-context", "--current", "--namespace", self.namespace.name)
        path = f"{sys.prefix}/bin:{plane.environment['PATH']}"
        for wanted in ("PersistentVolumeClaim", "create secret"):
            (block,) = (each for each in blocks if wanted in each)
            script = block.replace("tensord-data", self.claim)
            environment = plane.environment | {"PATH": path}
            subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, check=True)

    def start(self):
        manifest = (DEPLOY / "kubernetes" / self.manifest).read_text()
        self.namespace.apply(manifest.replace("train.py", self.script))

    def steps(self, trainer):
        with contextlib.suppress(FileNotFoundError):
            return int((self.data / f"{trainer}.steps").read_text())
        return 0

    def await_progress(self):
        def has_reached(goals):
            failed = [
                pod.name for pod in self.node.pods if 1 in pod.exit_codes().get(self.program, [])
            ]
            assert not failed
            return all(self.steps(name) >= goal for name, goal in goals.items())

        goals = {name: self.steps(name) + 20 for name in self.trainers}
        self.node.wait_for(lambda: has_reached(goals))

    def await_end(self):
        """Returns the job's outcome, once none of its pods runs or is about to."""
        outcome = self.node.wait_for(self.outcome)
        self.node.wait_for(lambda: all(pod.has_ended for pod in self.node.pods))
        phases = {pod["status"]["phase"] for pod in self.namespace.items("pods")}
        assert phases <= {"Succeeded", "Failed"}
        return outcome

    def finish(self):
        """Returns how many steps each ps has lost, by the checkpoint."""
        (self.data / "stop").touch()
        assert self.await_end() == "Succeeded"
        from tensorflow.python.training import py_checkpoint_reader

        saved = py_checkpoint_reader.NewCheckpointReader(str(self.data / "model/last"))
        taken = sum(int((self.data / f"{name}.done").read_text()) for name in self.trainers)
        return [
            taken - saved.get_tensor(self.saved_name.format(task)) for task in range(len(self.ps))
        ]


class PlainJob(Training):
    manifest, claim = "job.yaml", "tensord-data"
    server, program = "tensord", "program"
    chief, worker, ps = "train-0", "train-1", ["train-2", "train-3"]
    trainers = ["worker-0", "worker-1"]

    def outcome(self):
        conditions = self.namespace.call("GET", "jobs/train")["status"].get("conditions", [])
        ends = {"Complete": "Succeeded", "Failed": "Failed"}
        return next((ends[each["type"]] for each in conditions if each["type"] in ends), None)


class TfJob(Training):
    manifest, claim = "tfjob.yaml", "train-data"
    server = program = "tensorflow"
    chief, worker, ps = "train-chief-0", "train-worker-1", ["train-ps-0", "train-ps-1"]
    trainers = ["chief-0", "worker-0", "worker-1"]

    def start(self):
        super().start()
        self.operator = Operator(self.namespace)
        self.node.repeat(self.operator.reconcile)

    def outcome(self):
        return self.operator.outcome


class StrategyJob(TfJob):
    trainers = ["chief-0"]
    script = "train_strategy.py"
    saved_name = "count_{}/.ATTRIBUTES/VARIABLE_VALUE"


@pytest.fixture(params=[PlainJob, TfJob])
def job(request, node, tmp_path):
    return request.param(node, tmp_path)


def test_a_job_waits_for_a_late_ps_saves_a_checkpoint_and_ends(job, node):
    late = job.ps[-1]
    node.unschedulable.add(late)
    job.start()
    node.wait_for(lambda: any(name.startswith(late + ".") for name in set(node.dns.missed)))
    node.unschedulable.clear()
    job.await_progress()
    for pod in node.pods:
        for container in pod.containers().values():
            status = pathlib.Path(f"/proc/{container.pid}/status").read_text()
            assert re.findall(r"^[UG]id:\s+(\d+)", status, re.MULTILINE) == [str(USER)] * 2
    assert job.finish() == [0, 0]

    assert {path.stat().st_uid for path in (job.data / "model").iterdir()} == {USER}
    assert len(list(job.data.glob("model/last.data-*"))) == len(job.ps)
    assert not list(job.data.glob("state/*/*.manifest"))
    # Each container ran once, and none had to be killed.
    assert len(node.pods) == len(job.trainers) + len(job.ps)
    for pod in node.pods:
        for container, codes in pod.exit_codes().items():
            is_chief = (pod.hostname, container) == (job.chief, job.program)
            assert codes == [0 if is_chief else TERMINATED], (pod.name, container)


def test_evicted_ps_tasks_come_back_elsewhere_and_lose_no_update(job, node):
    node.dns.cache_seconds = 30  # As the CoreDNS that kubeadm sets up.
    job.start()
    job.await_progress()
    for names in (job.ps[:1], job.ps):
        evicted = [node.latest(name) for name in names]
        for pod in evicted:
            job.namespace.evict(pod.name)
        for pod in evicted:
            node.wait_for(lambda pod=pod: pod.has_ended and node.latest(pod.hostname) is not pod)
            assert pod.exit_codes()[job.server] == [TERMINATED]
        job.await_progress()
        for pod in evicted:
            successor = node.latest(pod.hostname)
            assert successor.address != pod.address
            assert "predecessor handed over" in successor.log(job.server)
        # A new pod's fsGroup has not opened up the other ps's folder.
        assert [path.stat().st_mode & 0o777 for path in job.data.glob("state/*")] == [0o700] * 2
    assert job.finish() == [0, 0]


def test_a_killed_ps_resumes_from_its_snapshot(job, node):
    job.start()
    job.await_progress()

    def snapshots():
        return set(job.data.glob("state/ps-0/*.manifest"))

    # The second from now was certainly begun after these steps.
    kept = sum(map(job.steps, job.trainers))
    for _ in range(2):
        before = snapshots()
        node.wait_for(lambda before=before: snapshots() - before)
    pod = node.latest(job.ps[0])
    pod.containers()[job.server].kill()
    node.wait_for(lambda: "Resumed from the snapshot" in pod.log(job.server))
    at_risk = sum(map(job.steps, job.trainers)) - kept
    job.await_progress()
    first, second = job.finish()
    # A step that was cut short may count twice.
    twice = len(job.trainers)
    assert -twice <= first <= at_risk + twice and -twice <= second <= 0


def test_an_evicted_worker_is_replaced(job, node):
    job.start()
    job.await_progress()
    pod = node.latest(job.worker)
    job.namespace.evict(pod.name)
    node.wait_for(lambda: pod.has_ended)
    assert all(codes == [TERMINATED] for codes in pod.exit_codes().values())
    before = job.steps("worker-1")
    os.remove(job.data / "worker-1.steps")
    job.await_progress()
    # Its last step may have counted without its knowledge.
    assert all(lost in (-before, -before - 1) for lost in job.finish())


def test_a_program_that_keeps_failing_fails_the_job_and_leaves_no_server(job, node):
    (job.data / "fail").touch()
    job.start()
    assert job.await_end() == "Failed"
    chiefs = [pod for pod in node.pods if pod.hostname == job.chief]
    assert [code for pod in chiefs for code in pod.exit_codes()[job.program]][:4] == [1] * 4
    assert all(node.latest(name).exit_codes()[job.server] == [TERMINATED] for name in job.ps)


def test_a_tfjob_runs_the_strategy_through_an_eviction(node, tmp_path):
    node.dns.cache_seconds = 30
    job = StrategyJob(node, tmp_path)
    job.start()
    job.await_progress()
    pod = node.latest(job.ps[0])
    job.namespace.evict(pod.name)
    node.wait_for(lambda: pod.has_ended)
    job.await_progress()
    assert "predecessor handed over" in node.latest(pod.hostname).log(job.server)
    assert job.finish() == [0, 0]
