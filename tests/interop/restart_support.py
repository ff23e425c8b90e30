"""A cluster whose ps tasks keep their state, and steps that count how often they have run."""

import contextlib
import pathlib
import re
import signal
import threading
import time
import urllib.request

import tensorflow.compat.v1 as tf
from tensorflow.python.ops import data_flow_ops, sparse_ops

import wire
from cluster import Cluster
from faults_support import SOON
from launch_support import wait_for

PS, WORKER = "/job:ps/task:%d", "/job:worker/task:%d"
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Restartable(Cluster):
    def __init__(self, folder, *flags, ps=1, workers=1, layout="all"):
        self.state_dir = pathlib.Path(folder, "state")
        flags = [f"--state_dir={self.state_dir}", "--http_port=0", *flags]
        super().__init__({"ps": ps, "worker": workers}, layout, flags)
        self._lives = {}

    def _spawn(self, job, index):
        super()._spawn(job, index)
        self._lives[job, index] = self._lives.get((job, index), 0) + 1

    def _wait_until_listening(self, job, index):
        """A ps has its port long before it serves."""
        if self.is_stock(job):
            return super()._wait_until_listening(job, index)

        def starts():
            return self.log(job, index).count("Started server")

        before = self._lives[job, index] - 1
        wait_for(lambda: starts() > before or not self.alive(job, index))
        assert self.alive(job, index), self.log(job, index)

    def stop(self, *indices, how=signal.SIGTERM):
        """Signals these ps tasks at once, and waits until they have ended."""
        processes = [self.processes["ps", index] for index in indices]
        for process in processes:
            process.send_signal(how)
        for index, process in zip(indices, processes):
            assert process.wait(2 * SOON) == -how, self.log("ps", index)
            del self.processes["ps", index]

    def restart(self, *indices, how=signal.SIGTERM, pause=0.0):
        self.stop(*indices, how=how)
        time.sleep(pause)
        for index in indices:
            self.start("ps", index)

    def folder(self, index=0):
        return self.state_dir / f"ps-{index}"

    def files(self, pattern="*", index=0):
        return sorted(self.folder(index).glob(pattern))

    def await_snapshot(self, index=0):
        """Returns once the ps has a snapshot that began after this call."""
        before = self.metrics("ps", index)["tensord_snapshots_total"]
        wait_for(lambda: self.metrics("ps", index)["tensord_snapshots_total"] >= before + 2)

    def incarnation(self, index=0):
        with wire.Task(self.address("ps", index)) as task:
            return task.worker.GetStatus().device_attributes[0].incarnation

    def page(self, job, index=0, path=""):
        url = re.findall(r"Status page: (\S+)", self.log(job, index))[-1]
        with HTTP.open(url + path, timeout=SOON) as response:
            return response.read().decode()

    def metrics(self, job, index=0):
        rows = self.page(job, index, "metrics").splitlines()
        samples = (row.rpartition(" ") for row in rows if not row.startswith("#"))
        return {name: float(value) for name, _, value in samples}

    def origin(self, index=0):
        return re.search(r'origin="(\w+)"', self.page("ps", index, "metrics"))[1]

    def session(self, task=0, shared=True):
        config = tf.ConfigProto(isolate_session_state=not shared, operation_timeout_in_ms=60_000)
        return tf.Session(self.target("worker", task), config=config)


def on_ps(index, value, name, **options):
    with tf.device(PS % index):
        return tf.Variable(value, name=name, **{"use_resource": True, **options})


def counting_step(counters, worker=0):
    """Adds 1 to each. That comes from all of them by way of the worker, and goes from ps to ps."""
    with tf.device(WORKER % worker):
        one = tf.cast(tf.add_n([tf.identity(count) for count in counters]) >= 0, tf.int64)
    updates = []
    for count in counters:
        with tf.device(count.device):
            updates.append(count.assign_add(one))
            one = tf.cast(updates[-1] > 0, tf.int64)
    return tf.group(updates)


def counters(num_ps):
    return [on_ps(index, tf.constant(0, tf.int64), f"count{index}") for index in range(num_ps)]


def everything(shared_name, size=700_000):
    """Ops that fill one resource of each kind on a ps, and fetches that read them out."""

    def name(kind):
        return kind if shared_name else None

    with tf.device(PS % 0):
        variables = [
            tf.Variable(tf.range(float(size)), use_resource=True),
            tf.Variable([[True, False]], use_resource=False),
            tf.Variable(tf.as_string(tf.range(size // 10)), use_resource=True),
            tf.Variable(tf.zeros([0, 3]), use_resource=False),
        ]
        unset = tf.Variable(1.0, use_resource=False, collections=[])
        static = tf.raw_ops.HashTableV2(
            key_dtype=tf.string, value_dtype=tf.int32, shared_name=name("static") or ""
        )
        mutable = tf.raw_ops.MutableHashTableOfTensorsV2(
            key_dtype=tf.int64,
            value_dtype=tf.float32,
            value_shape=[2],
            shared_name=name("map") or "",
        )
        dense = tf.raw_ops.MutableDenseHashTableV2(
            empty_key="",
            deleted_key="gone",
            value_dtype=tf.int32,
            initial_num_buckets=8,
            shared_name=name("dense") or "",
        )
        fifo = tf.FIFOQueue(9, [tf.int32, tf.string], [(), ()], shared_name=name("fifo"))
        ranked = tf.PriorityQueue(9, [tf.string], [()], shared_name=name("ranked"))
        shuffled = tf.RandomShuffleQueue(99, 0, tf.int32, (), seed=3, shared_name=name("shuffled"))
        area = data_flow_ops.StagingArea([tf.float32], shared_name=name("area"))
        mean = tf.ConditionalAccumulator(tf.float32, [2], shared_name=name("mean"))
        sparse = tf.SparseConditionalAccumulator(tf.float32, [9, 1], shared_name=name("sparse"))
        numbers = tf.data.Dataset.range(9).shuffle(4, seed=1)
        iterator = tf.data.make_initializable_iterator(numbers, name("iterator"))
        reader = tf.raw_ops.IdentityReaderV2(shared_name=name("reader") or "")
        units = tf.FIFOQueue(9, tf.string, (), shared_name=name("units"))
        stored = sparse_ops._add_sparse_to_tensors_map(tf.sparse.eye(2), shared_name=name("stored"))
        key = tf.constant([7], tf.int64)
        fill = [
            [
                tf.variables_initializer(variables),
                tf.raw_ops.LookupTableImportV2(table_handle=static, keys=["a"], values=[5]),
            ],
            tf.raw_ops.LookupTableInsertV2(table_handle=mutable, keys=key, values=[[1.0, 2.0]]),
            tf.raw_ops.LookupTableInsertV2(table_handle=dense, keys=["x", "y"], values=[3, 4]),
            tf.raw_ops.LookupTableRemoveV2(table_handle=dense, keys=["y"]),
            fifo.enqueue_many([[1, 2], ["one", "two"]]),
            fifo.close(),
            ranked.enqueue_many([tf.constant([3, 1, 2], tf.int64), ["c", "a", "b"]]),
            shuffled.enqueue_many([tf.range(20)]),
            shuffled.dequeue_many(5),
            area.put([tf.constant([1.5])]),
            mean.set_global_step(4),
            mean.apply_grad([1.0, 2.0], 4),
            mean.apply_grad([3.0, 6.0], 4),
            sparse.apply_grad([1, 5], [[2.0], [4.0]], [9, 1]),
            sparse.apply_grad([5], [[8.0]], [9, 1]),
            iterator.initializer,
            iterator.get_next(),
            units.enqueue("unit"),
            tf.raw_ops.ReaderReadV2(reader_handle=reader, queue_handle=units.queue_ref),
            stored,
        ]
        with tf.control_dependencies([mean.apply_grad([9.0, 9.0], 3)]):  # It is stale.
            taken = mean.take_grad(2)
        reads = [
            variables,
            tf.is_variable_initialized(unset),
            tf.raw_ops.LookupTableFindV2(table_handle=static, keys=["a", "b"], default_value=-1),
            tf.raw_ops.LookupTableFindV2(table_handle=mutable, keys=key, default_value=[0.0, 0.0]),
            tf.raw_ops.LookupTableFindV2(table_handle=dense, keys=["x", "y"], default_value=-1),
            [fifo.dequeue_many(2), fifo.is_closed()],
            ranked.dequeue_many(3),
            shuffled.dequeue_many(15),
            area.get(),
            taken,
            sparse.take_grad(2)[:2],
            iterator.get_next(),
            tf.raw_ops.ReaderNumRecordsProducedV2(reader_handle=reader),
            sparse_ops._take_many_sparse_from_tensors_map(stored.op, [0]).indices,
        ]
    return fill, reads


class Trainers(contextlib.AbstractContextManager):
    """Calls each function again and again, on a thread of its own. None may fail."""

    def __init__(self, functions):
        self._done = []
        self._errors = []
        self._stop = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=[each], daemon=True) for each in functions
        ]
        for thread in self._threads:
            thread.start()

    def _repeat(self, function):
        try:
            while not self._stop.is_set():
                function()
                self._done.append(None)
        except Exception as error:
            self._errors.append(error)

    @property
    def steps(self):
        return len(self._done)

    def count_steps(self):
        assert not self._errors, str(self._errors[0])
        return self.steps

    def await_steps(self, more=10):
        wanted = self.steps + more
        wait_for(lambda: self.count_steps() >= wanted)

    def __exit__(self, kind, *_):
        self._stop.set()
        if kind is None:
            for thread in self._threads:
                thread.join(2 * SOON)
            assert not self._errors, str(self._errors[0])
            assert not any(thread.is_alive() for thread in self._threads)
