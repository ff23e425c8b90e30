"""Checkpoints and input in a bucket, beside a bare parallel transfer to the same server."""

import collections
import concurrent.futures
import contextlib
import os
import statistics
import tempfile
import threading
import unittest.mock
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow.compat.v1 as tf

import workloads
from cluster import Cluster, reserve_port
from object_store import Client, ObjectStore
from relay import Relay
from report import Report
from timing import JOBS, isolated_session, seconds_of

SIZE = 1 << 30
PART = 8 << 20
RECORD = 4096
CONNECTIONS = 16
ROUNDS = 3
ROUND_TRIPS_MS = 0, 20


class BareTransfer:
    """Moves SIZE bytes in parts, from one buffer and into a few, and checks nothing."""

    def __init__(self, address: str, part: bytes) -> None:
        self._address = address
        self._part = part
        self._of_thread = threading.local()
        self._threads = concurrent.futures.ThreadPoolExecutor(
            CONNECTIONS, initializer=self._connect
        )
        self._client = Client(address)

    def close(self) -> None:
        self._threads.shutdown()

    def upload(self, path: str) -> None:
        def send(client: Client, query: dict[str, object], _: str) -> str:
            response = client.send("PUT", path, query, self._part)
            response.read()
            return response.headers["ETag"]

        self._assemble(path, send)

    def copy(self, source: str, path: str) -> None:
        def send(client: Client, query: dict[str, object], span: str) -> str:
            headers = {"x-amz-copy-source": source, "x-amz-copy-source-range": span}
            return _field(client.send("PUT", path, query, headers=headers).read(), "ETag")

        self._assemble(path, send)

    def download(self, path: str) -> None:
        def receive(index: int) -> None:
            response = self._of_thread.client.send("GET", path, headers={"Range": _span(index)})
            response.readinto(self._of_thread.buffer)

        list(self._threads.map(receive, range(SIZE // PART)))

    def _connect(self) -> None:
        self._of_thread.client = Client(self._address)
        self._of_thread.buffer = bytearray(PART)

    def _assemble(self, path: str, send: Callable[[Client, dict[str, object], str], str]) -> None:
        begun = self._client.send("POST", path, {"uploads": ""}).read()
        upload: dict[str, object] = {"uploadId": _field(begun, "UploadId")}

        def add(index: int) -> str:
            etag = send(self._of_thread.client, upload | {"partNumber": index + 1}, _span(index))
            return f"<Part><ETag>{etag}</ETag><PartNumber>{index + 1}</PartNumber></Part>"

        parts = "".join(self._threads.map(add, range(SIZE // PART)))
        body = f"<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>"
        self._client.send("POST", path, upload, body.encode()).read()


def _span(index: int) -> str:
    return f"bytes={index * PART}-{(index + 1) * PART - 1}"


def _field(xml: bytes, name: str) -> str:
    return xml.decode().partition(f"<{name}>")[2].partition(f"</{name}>")[0]


def part_of_records() -> bytes:
    """PART bytes of a TFRecord file, which the store cannot compress."""
    random = np.random.default_rng(0)
    with tempfile.NamedTemporaryFile() as file:
        with tf.io.TFRecordWriter(file.name) as records:
            for _ in range(PART // RECORD):
                records.write(random.bytes(RECORD - 16))
        return file.read()


@contextlib.contextmanager
def rig(round_trip_ms: int) -> Iterator[tuple[Cluster, BareTransfer]]:
    """A new store each time, since it keeps the bytes of what is deleted."""
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(ObjectStore())
        address = store.address
        if round_trip_ms:
            address = f"127.0.0.1:{reserve_port()}"
            relay = stack.enter_context(contextlib.closing(Relay({address: store.address})))
            relay.delay.value = round_trip_ms / 2e3
        environment = store.environment(AWS_ENDPOINT_URL="http://" + address)
        with unittest.mock.patch.dict(os.environ, environment, clear=True):
            cluster = stack.enter_context(Cluster(JOBS, "all"))
        with contextlib.closing(BareTransfer(address, part_of_records())) as bare:
            yield cluster, bare


def measure(cluster: Cluster, bare: BareTransfer) -> dict[str, float]:
    """Seconds, and the MiB that a save adds to the ps."""
    table = workloads.ps_variable(SIZE // 256, 64)
    sample = tf.gather(table, [0, SIZE // 256 - 1])
    with tf.device(workloads.WORKER):
        batches = tf.data.TFRecordDataset("s3://data/records").batch(512)
        count = batches.reduce(0, lambda total, batch: total + tf.size(batch))
    with tf.device(table.device):
        whole, sharded = tf.train.Saver(), tf.train.Saver(sharded=True)

    session = isolated_session(cluster)

    # The client has no s3:// of its own here, so it runs the savers' ops itself.
    def run(saver: tf.train.Saver, name: str, op: str) -> None:
        session.run(op, {saver.saver_def.filename_tensor_name: "s3://data/" + name})

    writes = {
        "upload": lambda: bare.upload("data/records"),
        "save": lambda: run(whole, "whole", whole.saver_def.save_tensor_name),
        "copy": lambda: bare.copy("data/records", "data/copy"),
        "sharded": lambda: run(sharded, "sharded", sharded.saver_def.save_tensor_name),
    }
    reads = {
        "download": lambda: bare.download("data/records"),
        "restore": lambda: run(whole, "whole", whole.saver_def.restore_op_name),
        "records": lambda: np.testing.assert_equal(session.run(count), SIZE // RECORD),
    }
    with session:
        session.run(table.initializer)
        saved = session.run(sample)
        before = cluster.memory_mib("ps")
        figures = {name: seconds_of(action) for name, action in writes.items()}
        figures["buffers"] = cluster.memory_mib("ps", field="VmHWM") - before
        # In turns, since the server is slow for whichever reads first.
        turns = [{name: seconds_of(action) for name, action in reads.items()} for _ in range(3)]
        np.testing.assert_array_equal(session.run(sample), saved)
    return figures | {name: statistics.median(turn[name] for turn in turns) for name in reads}


def buckets(report: Report) -> None:
    """Each figure is our speed over that of the bare transfer."""
    for round_trip_ms in ROUND_TRIPS_MS:
        rounds = collections.defaultdict(list)
        for _ in range(ROUNDS):
            with tf.Graph().as_default(), rig(round_trip_ms) as (cluster, bare):
                for name, value in measure(cluster, bare).items():
                    rounds[name].append(value)
        took = {name: statistics.median(values) for name, values in rounds.items()}
        print(
            f"s3://, {round_trip_ms} ms:", *(f"{name} {value:.2f}" for name, value in took.items())
        )
        for name, share in {
            "save": took["upload"] / took["save"],
            "sharded save": took["upload"] / took["sharded"],
            "sharded save, to upload and copy": (took["upload"] + took["copy"]) / took["sharded"],
            "restore": took["download"] / took["restore"],
            "TFRecords": took["download"] / took["records"],
        }.items():
            report.at_least("  " + name, share, 0.8)
        report.at_most("  MiB of buffers for a save", max(rounds["buffers"]), 256)
