"""--http_port: the status page and the metrics of running tasks."""

import contextlib
import html
import http.client
import json
import os
import re
import shutil
import signal
import socket
import statistics
import subprocess
import threading

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from cluster import START_SECONDS, Cluster, reserve_port
from faults_support import PS, SOON, WORKER, Background, Mailbox, eventually, soon, variable

PS_TASK = "/job:ps/replica:0/task:0"
WORKER_TASK = "/job:worker/replica:0/task:0"


def spans_in(response):
    """The events with a duration, once each begin has found its end."""
    spans, begun = [], {}
    for event in json.load(response)["traceEvents"]:
        if event["ph"] == "b":
            assert begun.setdefault(event["id2"]["local"], event) is event
        elif event["ph"] == "e":
            start = begun.pop(event["id2"]["local"])
            assert all(start[key] == event[key] for key in ("name", "cat", "pid"))
            spans.append(start | {"dur": event["ts"] - start["ts"]})
        elif event["ph"] == "X":
            spans.append({"args": {}} | event)
    assert not begun and all(span["dur"] > 0 for span in spans)
    return spans


def names_in(spans):
    return {span["name"] for span in spans}


@contextlib.contextmanager
def repeating(session, *fetches):
    """Runs each in a loop of its own."""
    stop = threading.Event()

    def repeat(fetch):
        while not stop.is_set():
            session.run(fetch)

    loops = [Background(repeat, fetch) for fetch in fetches]
    try:
        yield
    finally:
        stop.set()
        for loop in loops:
            loop.result()


class Watched(Cluster):
    def __init__(self, flags=("--http_port=0",)):
        super().__init__({"ps": 1, "worker": 1}, "all", flags)

    def http_port(self, job):
        assert eventually(lambda: "Status page" in self.log(job))
        return int(re.findall(r"Status page: http://127\.0\.0\.1:(\d+)/", self.log(job))[-1])

    def connect(self, job):
        return socket.create_connection(("127.0.0.1", self.http_port(job)), timeout=SOON)

    def request(self, job, path, method="GET"):
        connection = http.client.HTTPConnection("127.0.0.1", self.http_port(job), timeout=SOON)
        with contextlib.closing(connection):
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def text(self, job):
        """The page as a person reads it."""
        page = re.sub(r"<(td|br|p|h2)\b.*?>", " ", self.request(job, "/")[1])
        return " ".join(html.unescape(re.sub(r"<.*?>", "", page)).split())

    def expect(self, job, phrase):
        assert eventually(lambda: phrase in self.text(job)), self.text(job)

    def metrics(self, job):
        rows = self.request(job, "/metrics")[1].splitlines()
        samples = (row.rpartition(" ") for row in rows if not row.startswith("#"))
        return {name: float(value) for name, _, value in samples}

    def start_trace(self, job, seconds):
        """The response comes once the recording has begun, and its body once that has ended."""
        connection = http.client.HTTPConnection("127.0.0.1", self.http_port(job), timeout=SOON)
        connection.request("GET", f"/trace?seconds={seconds}")
        response = connection.getresponse()
        assert response.status == 200
        return response

    def trace(self, job, seconds=0.3):
        return spans_in(self.start_trace(job, seconds))

    def listening_addresses(self, job):
        """As /proc spells them: 127.0.0.1 is 0100007F."""
        directory = "/proc/%d" % self.pid(job)
        own = set()
        for descriptor in os.listdir(directory + "/fd"):
            with contextlib.suppress(FileNotFoundError):
                own.add(os.readlink("%s/fd/%s" % (directory, descriptor)))
        rows = []
        for table in ("tcp", "tcp6"):
            with contextlib.suppress(FileNotFoundError), open(f"{directory}/net/{table}") as lines:
                rows += [line.split() for line in lines]
        return [
            row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own
        ]


@pytest.fixture
def tasks():
    with Watched() as running, tf.Graph().as_default():
        yield running


def test_a_blocked_dequeue_is_explained_on_both_tasks(tasks):
    mailbox = Mailbox("examples")
    with tf.Session(tasks.target("worker")) as session:
        step = Background(session.run, mailbox.take)
        tasks.expect("ps", "(QueueDequeueV2) is blocked on examples (FIFOQueueV2)")
        tasks.expect("worker", "the tensor fifo_queue_Dequeue has not come from " + PS_TASK)
        tasks.expect("worker", "it has not ended on " + PS_TASK)
        tasks.expect("worker", "for " + mailbox.take.name)
        tasks.expect("ps", WORKER_TASK + " Memory")  # The master of its one session.
        assert tasks.metrics("ps")['tensord_running_steps{role="worker"}'] == 1
        assert tasks.metrics("worker")['tensord_oldest_running_step_seconds{role="master"}'] > 0
        soon(session.run, mailbox.put)
        assert step.result() == 7
    for job in tasks.spec:
        tasks.expect(job, "No step is running here")


def test_an_accumulator_and_a_missing_feed_are_named(tasks):
    with tf.device(PS):
        take = tf.ConditionalAccumulator(tf.float32, (), shared_name="gradients").take_grad(2)
    with tf.device(WORKER):
        early, late = tf.placeholder(tf.int32, ()), tf.placeholder(tf.int32, (), name="late")
        first, second = -early, -late
    with tf.Session(tasks.target("worker")) as session:
        step = Background(session.run, take)
        session.partial_run(
            session.partial_run_setup([first, second], [early, late]), first, {early: 1}
        )
        tasks.expect("ps", "is blocked on gradients (")
        tasks.expect("worker", "the client has not fed late")
    assert step.error() is not None


def test_a_session_that_waits_for_a_task_names_it(tasks):
    tasks.kill("ps")
    with tf.Session(tasks.target("worker")) as session:
        step = Background(session.run, tf.constant(1))
        tasks.expect("worker", "no answer from %s. Has it started?" % PS_TASK)
        tasks.start("ps")
        assert step.result() == 1


def test_variables_are_listed_by_size_and_escaped_until_they_are_dropped(tasks):
    variable(np.zeros((256, 4), np.float32), name="small", use_resource=False)
    variable(np.zeros(1 << 17), name="large")
    with tf.device(PS):
        handle = tf.raw_ops.VarHandleOp(dtype=tf.int32, shape=(), shared_name="<script>")
        assign = tf.raw_ops.AssignVariableOp(resource=handle, value=1)
    with tf.Session(tasks.target("worker")) as session:
        session.run([tf.global_variables_initializer(), assign])
    tasks.expect("ps", "large double [131072] 1.0 MiB small float [256,4] 4.0 KiB <script> int32")
    assert "<script" not in tasks.request("ps", "/")[1]
    assert tasks.metrics("ps")["tensord_variable_bytes"] == (1 << 20) + 4096 + 4
    tf.Session.reset(tasks.target("worker"))
    assert eventually(lambda: tasks.metrics("ps")["tensord_variables"] == 0)


def test_steps_are_counted_by_outcome_while_the_page_is_read(tasks):
    counter = variable(0)
    increment = counter.assign_add(1)
    with tf.Session(tasks.target("worker")) as session:
        with pytest.raises(tf.errors.OpError):
            session.run(increment)
        session.run(counter.initializer)
        steps = Background(lambda: [session.run(increment) for _ in range(300)][-1])
        while not steps.done():
            assert all(tasks.request(job, "/")[0] == 200 for job in tasks.spec)
        assert steps.result() == 300
        for job, role in [("worker", "master"), ("ps", "worker")]:
            metrics = tasks.metrics(job)
            assert metrics['tensord_steps_total{role="%s",code="OK"}' % role] == 301
            assert metrics['tensord_step_duration_seconds_count{role="%s"}' % role] == 302
            assert metrics["tensord_sessions"] == 1
            assert metrics["process_resident_memory_bytes"] > 1 << 20
    if promtool := shutil.which("promtool"):
        text = tasks.request("worker", "/metrics")[1]
        subprocess.run([promtool, "check", "metrics"], input=text, text=True, check=True)


def test_a_trace_has_the_ops_and_the_waits_for_locks_and_peers(tasks):
    table = variable(np.zeros((1024, 1024), np.float32), name="table")
    with tf.device(PS):
        update = table.assign_add(tf.ones([1024, 1024]), name="update", read_value=False)
        row = table.sparse_read([3], name="row")
    with tf.device(WORKER):
        opaque = tf.function(
            lambda x: tf.matmul(x, x, True, name="inner"),
            experimental_attributes={"_noinline": True},
        )
        total = tf.reduce_sum(opaque(row))
    expected = {
        "ps": {"run a partition", "AssignAddVariableOp", "wait for the lock of table"},
        "worker": {
            "MatMul",
            "wait for tensors from " + PS_TASK,
            "wait for the partition on " + PS_TASK,
        },
    }
    seen = {job: [] for job in expected}

    def has_seen_all():
        for job, response in [(job, tasks.start_trace(job, 0.3)) for job in expected]:
            seen[job] += spans_in(response)
        steps = [{span["args"].get("step") for span in seen[job]} - {None} for job in seen]
        return all(expected[job] <= names_in(seen[job]) for job in seen) and set.intersection(
            *steps
        )

    with tf.Session(tasks.target("worker")) as session:
        session.run(table.initializer)
        with repeating(session, update, update, total, total):
            assert eventually(has_seen_all), {job: names_in(seen[job]) for job in seen}
    assert {span["args"]["node"] for span in seen["worker"] if span["name"] == "MatMul"} == {
        "inner"
    }
    assert any(name.startswith("run __inference_") for name in names_in(seen["worker"]))
    assert seen["ps"][0]["pid"] != seen["worker"][0]["pid"]
    ends = {}  # A viewer drops an op that overlaps another of its thread.
    for span in sorted(seen["ps"], key=lambda span: span["ts"]):
        if span["cat"] == "op":
            assert span["ts"] > ends.get(span["tid"], 0) - 0.01
            ends[span["tid"]] = span["ts"] + span["dur"]
    assert "<a href=trace>" in tasks.request("ps", "/")[1]


def test_a_chain_of_ops_is_fused_while_a_trace_is_recorded(tasks):
    start = variable(np.ones(1 << 21, np.float32))
    with tf.device(PS):
        total = tf.reduce_sum(tf.negative(tf.exp(start)))
    times = {"Exp": [], "Neg": []}

    def has_seen_enough():
        for span in tasks.trace("ps"):
            times.get(span["name"], []).append(span["dur"])
        return len(times["Neg"]) >= 9

    with tf.Session(tasks.target("worker")) as session:
        session.run(start.initializer)
        with repeating(session, total):
            assert eventually(has_seen_enough)
    # The last op of a fused chain does the work of all. Alone, Exp would be the slower.
    assert statistics.median(times["Exp"] or [0]) < statistics.median(times["Neg"]) / 10


def test_a_trace_shows_a_wait_that_began_before_it_or_outlasts_it(tasks):
    mailbox = Mailbox('ex"am\\ples')
    wait = 'wait in QueueDequeueV2 on ex"am\\ples'
    with tf.Session(tasks.target("worker")) as session:
        step = Background(session.run, mailbox.take)
        tasks.expect("ps", "is blocked on")
        tasks.expect("worker", "has not come from")
        assert names_in(tasks.trace("ps", 0.05)) == {"recording", "run a partition", wait}
        assert names_in(tasks.trace("worker", 0.05)) >= {
            "wait for tensors from " + PS_TASK,
            "wait for the partition on " + PS_TASK,
        }
        response = tasks.start_trace("ps", 0.5)
        soon(session.run, mailbox.put)
        assert step.result() == 7
        assert wait in names_in(spans_in(response))


def test_one_trace_is_recorded_at_a_time_and_holds_up_nothing(tasks):
    for query in ["seconds=0", "seconds=61", "seconds=nan", "seconds=", "second=1"]:
        assert tasks.request("ps", "/trace?" + query)[0] == 400
    assert tasks.request("ps", "/trace", "HEAD") == (200, "")
    with tasks.start_trace("ps", 60):
        assert tasks.request("ps", "/trace")[0] == 503
        assert tasks.request("ps", "/")[0] == 200
    assert eventually(lambda: tasks.request("ps", "/trace?seconds=0.01")[0] == 200)
    with tasks.start_trace("ps", 60):
        tasks.processes["ps", 0].send_signal(signal.SIGTERM)
        assert tasks.processes["ps", 0].wait(SOON) == -signal.SIGTERM


def test_it_is_read_only_and_survives_bad_requests(tasks):
    assert tasks.request("ps", "/", "POST")[0] == 405
    assert tasks.request("ps", "/missing")[0] == 404
    assert tasks.request("ps", "/metrics", "HEAD") == (200, "")
    with tasks.connect("ps") as connection:
        connection.sendall(b"nonsense\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 400"
    assert tasks.request("ps", "/")[0] == 200


def test_slow_clients_hold_up_neither_others_nor_the_exit(tasks):
    with contextlib.ExitStack() as connections:
        for _ in range(100):
            connections.enter_context(tasks.connect("ps")).sendall(b"GET / HT")
        assert tasks.request("ps", "/metrics")[0] == 200
        tasks.processes["ps", 0].send_signal(signal.SIGTERM)
        assert tasks.processes["ps", 0].wait(SOON) == -signal.SIGTERM


def test_it_is_off_by_default_and_on_loopback_for_a_loopback_task(tasks):
    tasks.http_port("ps")
    assert tasks.listening_addresses("ps") == ["0100007F"] * 2
    with Watched(flags=()) as plain:
        assert eventually(lambda: "Started server" in plain.log("ps"))
        assert plain.listening_addresses("ps") == ["0100007F"]


def test_a_port_in_use_is_named():
    port = reserve_port()
    command = [os.environ["TENSORD"], "--cluster_spec=ps|127.0.0.1:0", "--http_port=%d" % port]
    with socket.create_server(("127.0.0.1", port)):
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=START_SECONDS, check=False
        )
    assert result.returncode == 1
    assert "tensord: --http_port: Cannot listen on 127.0.0.1:%d" % port in result.stderr
    assert "already in use" in result.stderr
