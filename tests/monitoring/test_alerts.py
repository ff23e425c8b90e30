"""deploy/prometheus/alerts.yaml against promtool, real tasks and a real Prometheus on loopback."""

import contextlib
import json
import os
import pathlib
import re
import resource
import shutil
import signal
import subprocess
import threading
import time
import urllib.parse

import pytest
import tensorflow.compat.v1 as tf

from cluster import reserve_port
from launch_support import wait_for
from restart_support import HTTP, Restartable, on_ps

DEPLOY = pathlib.Path(__file__).parents[2] / "deploy/prometheus"
RULES = (DEPLOY / "alerts.yaml").read_text()
MUST_FIRE = {
    ("TensordStepStuck", "stuck", "worker"),
    ("TensordStepStuck", "stuck", "ps"),
    ("TensordPeerDown", "down", "worker"),
    ("TensordMemoryNearLimit", "full", "ps"),
    ("TensordSnapshotOld", "old", "ps"),
    ("TensordSnapshotMissing", "never", "ps"),
}

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")


def promtool(*arguments, text=""):
    result = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


class Job(Restartable):
    """A ps and a worker with a session, which has made and read a variable."""

    def begin(self, cleanup):
        self.graph = tf.Graph()
        with self.graph.as_default():
            self.counter = on_ps(0, 0, "counter")
            self.sess = cleanup.enter_context(contextlib.closing(tf.Session(self.target("worker"))))
        self.sess.run(self.counter.initializer)
        self.sess.run(self.counter)
        return self

    def run_for_ever(self, op):
        def run():
            with contextlib.suppress(tf.errors.OpError):
                self.sess.run(op)

        threading.Thread(target=run, daemon=True).start()
        wait_for(lambda: self.metrics("worker")['tensord_running_steps{role="master"}'])

    def fill_disk(self):
        """There is room for the log, but not for the variable that this adds."""
        resource.prlimit(self.pid("ps"), resource.RLIMIT_FSIZE, (2**20, 2**20))
        with self.graph.as_default():
            self.sess.run(on_ps(0, tf.random.uniform([2**20]), "large").initializer)

    def fill_memory(self):
        with self.graph.as_default(), tf.device("/job:ps"):
            fill = tf.FIFOQueue(1000, tf.float32).enqueue(tf.random.uniform([2**18]))
        with pytest.raises(tf.errors.ResourceExhaustedError):
            for _ in range(1000):
                self.sess.run(fill)


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """Each is in the state that its name says."""
    with contextlib.ExitStack() as cleanup:

        def start(*flags):
            return cleanup.enter_context(Job(tmp_path_factory.mktemp("job"), *flags))

        snapshots = "--snapshot_seconds=1"
        jobs = {
            "healthy": start(snapshots).begin(cleanup),
            "idle": start(snapshots),
            "ended": start(snapshots).begin(cleanup),
            "without snapshots": start().begin(cleanup),
            "restarting": start("--restart_wait_seconds=3600").begin(cleanup),
            "stuck": start().begin(cleanup),
            "down": start().begin(cleanup),
            "full": start("--max_memory_mb=100").begin(cleanup),
            "old": start(snapshots).begin(cleanup),
            "never": start(snapshots),
        }
        jobs["ended"].await_snapshot()
        jobs["ended"].sess.close()
        jobs["ended"].kill("worker")
        jobs["restarting"].stop(0)
        jobs["restarting"].run_for_ever(jobs["restarting"].counter)
        with jobs["stuck"].graph.as_default(), tf.device("/job:ps"):
            jobs["stuck"].run_for_ever(tf.FIFOQueue(1, tf.int32).dequeue())
        jobs["down"].kill("ps")
        with pytest.raises(tf.errors.UnavailableError):
            jobs["down"].sess.run(jobs["down"].counter)
        jobs["full"].fill_memory()
        jobs["old"].await_snapshot()
        jobs["old"].fill_disk()
        # A file takes the place of its folder, so not even a first snapshot can be written.
        jobs["never"].folder().rename(jobs["never"].state_dir / "moved")
        jobs["never"].folder().touch()
        jobs["never"].begin(cleanup)
        yield jobs
        jobs["restarting"].start("ps")  # Closing its session would wait for it.


def pages(jobs):
    return [job.page(*task, "metrics") for job in jobs.values() for task in job.processes]


@needs_promtool
def test_the_rules_are_valid_and_pass_their_unit_tests():
    promtool("check", "rules", DEPLOY / "alerts.yaml")
    promtool("test", "rules", DEPLOY / "alerts_test.yaml")


@needs_promtool
def test_promtool_finds_no_fault_in_the_metrics(jobs):
    for page in pages(jobs):
        promtool("check", "metrics", text=page)


def test_tasks_serve_each_metric_and_label_that_a_rule_uses(jobs):
    samples = re.findall(r"^(\w+)(\{.*\})? ", "".join(pages(jobs)), re.MULTILINE)
    served = {name: set(re.findall(r'(\w+)="', labels)) for name, labels in samples}
    rules = RULES.split("- alert: ")[1:]
    assert {rule.split()[0] for rule in rules} == {alert for alert, _, _ in MUST_FIRE}
    for rule in rules:
        metrics = set(re.findall(r"\b(?:tensord|process)_\w+", rule))
        assert metrics and metrics <= served.keys()
        lists = re.findall(r"(?:without|ignoring) \((.*?)\)|\$labels\.(\w+)", rule)
        labels = set(re.findall(r"\w+", " ".join(map(" ".join, lists)))) - {"instance"}
        # A label that a rule does not expect would keep its series from being joined.
        assert labels == set().union(*(served[name] for name in metrics))


def test_a_peer_that_is_back_is_seen_without_a_step(tmp_path):
    with contextlib.ExitStack() as cleanup:
        job = cleanup.enter_context(Job(tmp_path)).begin(cleanup)
        series = 'tensord_peer_up{peer="/job:ps/replica:0/task:0"}'
        job.kill("ps")
        with pytest.raises(tf.errors.UnavailableError):
            job.sess.run(job.counter)
        assert job.metrics("worker")[series] == 0
        job.start("ps")
        wait_for(lambda: job.metrics("worker")[series] == 1)


def test_a_first_step_that_waits_for_its_registration_counts_as_running(tmp_path):
    with contextlib.ExitStack() as cleanup:
        job = cleanup.enter_context(Job(tmp_path)).begin(cleanup)
        os.kill(job.pid("ps"), signal.SIGSTOP)
        cleanup.callback(os.kill, job.pid("ps"), signal.SIGCONT)
        with job.graph.as_default():
            job.run_for_ever(job.counter + 1)
        assert "no answer from <code>/job:ps" in job.page("worker")


def test_the_memory_that_counts_leaves_out_mapped_files(jobs):
    full = jobs["full"].metrics("ps")
    assert 90 * 2**20 < full["tensord_memory_used_bytes"] < 102 * 2**20
    assert full["process_resident_memory_bytes"] > 110 * 2**20


def test_a_task_outlives_a_log_that_is_full(tmp_path):
    with contextlib.ExitStack() as cleanup:
        job = cleanup.enter_context(Job(tmp_path))
        resource.prlimit(job.pid("worker"), resource.RLIMIT_FSIZE, (0, 0))
        os.kill(job.pid("worker"), signal.SIGTERM)  # It logs that it is stopping.
        assert job.processes["worker", 0].wait(60) == -signal.SIGTERM


@pytest.fixture
def query(jobs, tmp_path):
    """Asks a Prometheus that scrapes the jobs' tasks. The rules' minutes become seconds."""
    rules = re.sub(r"for: \d+m", "for: 3s", RULES).replace("> 600", "> 8")
    (tmp_path / "alerts.yaml").write_text(rules)
    targets = [
        {
            "targets": re.findall(r"Status page: http://([^/\s]+)", job.log(*task)),
            "labels": {"state": state, "type": task[0]},
        }
        for state, job in jobs.items()
        for task in job.processes
    ]
    config = {
        "global": {"scrape_interval": "3s", "evaluation_interval": "3s"},
        "rule_files": ["alerts.yaml"],
        "scrape_configs": [{"job_name": "tensord", "static_configs": targets}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{reserve_port()}"
    command = [os.path.abspath(os.environ["PROMETHEUS"]), f"--web.listen-address={address}"]

    def ask(expression):
        url = f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"
        try:
            with HTTP.open(url, timeout=60) as response:
                return [each["metric"] for each in json.load(response)["data"]["result"]]
        except OSError:  # It is starting.
            assert prometheus.poll() is None
            return []

    with subprocess.Popen(command, cwd=tmp_path, env={}) as prometheus:
        try:
            yield ask
        finally:
            prometheus.kill()


@pytest.mark.timeout(600)
def test_prometheus_fires_for_the_tasks_in_trouble_and_for_no_other(query):
    def fired():
        alerts = query('last_over_time(ALERTS{alertstate="firing"}[1h])')
        return {(alert["alertname"], alert["state"], alert["type"]) for alert in alerts}

    deadline = time.monotonic() + 300
    while not fired() >= MUST_FIRE and time.monotonic() < deadline:
        time.sleep(0.5)
    assert query("max_over_time(up[1h]) == 0") == []
    # Its step began before the stuck one, so only the restart can have kept it from firing.
    assert query('last_over_time(tensord_peer_up{state="restarting"}[1h]) == 0')
    assert query('last_over_time(tensord_running_steps{state="restarting"}[1h]) > 0')
    assert fired() == MUST_FIRE
