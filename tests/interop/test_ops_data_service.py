"""Reading from a dispatcher and workers of stock's tf.data service, which run in this process."""

import collections
import contextlib
import os
import threading

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.data.experimental.ops import compression_ops, data_service_ops
from tensorflow.python.data.experimental.ops.distributed_save_op import distributed_save
from tensorflow.python.data.experimental.service import server_lib
from tensorflow.python.data.ops import dataset_ops

from cluster import reserve_port
from faults_support import eventually
from op_compare import graph, on_device, sample, stock_session
from programs_common import drain
from test_ops_data import Dataset, failing, fails_at, table

Policy = data_service_ops.ShardingPolicy

pytestmark = pytest.mark.filterwarnings("ignore:To make it possible to preserve tf.data options")


class Service:
    def __init__(self, num_workers=1, **config):
        ports = [reserve_port() for _ in range(num_workers)]
        if config.pop("is_static", False):
            config["worker_addresses"] = [f"127.0.0.1:{port}" for port in ports]
        self.address = f"127.0.0.1:{reserve_port()}"
        self.target = "grpc://" + self.address
        self.config = server_lib.DispatcherConfig(int(self.address.split(":")[1]), **config)
        self.dispatcher = server_lib.DispatchServer(self.config)
        self.workers = {}
        for port in ports:
            self.add_worker(port)

    def add_worker(self, port=None):
        port = port or reserve_port()
        config = server_lib.WorkerConfig(
            self.address, "127.0.0.1:%port%", port, heartbeat_interval_ms=50
        )
        self.workers[port] = server_lib.WorkerServer(config)
        return port

    def stop_worker(self, port):
        self.workers.pop(port)._stop()

    def restart_dispatcher(self):
        self.dispatcher._stop()
        self.dispatcher = server_lib.DispatchServer(self.config)

    def close(self):
        for port in list(self.workers):
            self.stop_worker(port)
        self.dispatcher._stop()

    def distribute(self, dataset, policy=Policy.OFF, **options):
        options.setdefault("task_refresh_interval_hint_ms", 20)
        return dataset.apply(data_service_ops._distribute(policy, self.target, **options))


@pytest.fixture(scope="module")
def one():
    with contextlib.closing(Service()) as service:
        yield service


@pytest.fixture(scope="module")
def three():
    with contextlib.closing(Service(3, is_static=True)) as service:
        yield service


@pytest.fixture
def sess(compare):
    with tf.Graph().as_default(), compare.session() as session:
        yield session


def start(sess, dataset):
    iterator = tf.data.make_initializable_iterator(dataset)
    sess.run(iterator.initializer)
    return iterator.get_next()


def read_until(sess, element, condition):
    seen = []
    while not condition(seen):
        seen.append(sess.run(element))
        assert len(seen) < 1e6
    return seen


def mixed():
    columns = sample(np.float16, 3, 2), sample(tf.string, 3, 2), sample(bool, 3, 0)
    ragged = tf.ragged.constant([[[1], []], [], [[2, 3]]])
    return Dataset.from_tensor_slices((*columns, ragged))


def test_compressed_elements(compare):
    def round_trip(element, spec=None):
        spec = spec or tf.nest.map_structure(tf.type_spec_from_value, element)
        return compression_ops.uncompress(compression_ops.compress(element), spec)

    tensors = sample(np.int8, 0, 2), sample(tf.string, 2, 2), sample(np.complex64, 3), b""
    compare(
        [
            graph("tensors", lambda _: round_trip(tensors)),
            graph("variant", lambda _: round_trip(tf.ragged.constant([[1], []])).values),
            graph("type", lambda _: round_trip(1, tf.TensorSpec([], tf.string))).failing(),
            graph("count", lambda _: round_trip((1, 2), tf.TensorSpec([], tf.int32))).failing(),
        ]
    )


def test_one_worker_gives_the_elements_in_order(compare, one):
    def by_id(dataset_id, **options):
        spec = Dataset.range(1).element_spec
        return data_service_ops.from_dataset_id(Policy.OFF, one.target, dataset_id, spec, **options)

    def registered(**options):
        return data_service_ops.register_dataset(one.target, Dataset.range(3), **options)

    def bad_cache(count, **options):
        def build(_):
            options["cross_trainer_cache"] = data_service_ops.CrossTrainerCache("trainer")
            dataset = one.distribute(Dataset.range(2).repeat(count), **options)
            return dataset.take(1).get_single_element()

        return graph(f"cache {count} {options}", build).failing()

    compare(
        table(
            count=7,
            compressed=lambda: one.distribute(mixed()),
            plain=lambda: one.distribute(mixed(), compression=None),
            dynamic=lambda: one.distribute(Dataset.range(9).batch(2), Policy.DYNAMIC),
            endless=lambda: one.distribute(Dataset.range(2).repeat(), max_outstanding_requests=1),
            empty=lambda: one.distribute(Dataset.range(0)),
            epochs=lambda: one.distribute(Dataset.range(2)).repeat(),
            by_id=lambda: by_id(registered(compression="SNAPPY")),
            named=lambda: by_id(registered(dataset_id="three")),
        )
        + failing(
            count=1,
            bad_element=lambda: one.distribute(fails_at(Dataset.range(2), 0)),
            unknown_id=lambda: by_id("unknown"),
            no_requests=lambda: by_id(registered(), max_outstanding_requests=0),
            bad_targets=lambda: by_id(registered(), target_workers="SOME"),
        )
        + [bad_cache(-1), bad_cache(1, job_name="finite")]
    )


@pytest.mark.parametrize("policy", Policy, ids=lambda policy: policy.name)
def test_sharding_policies(sess, three, tmp_path, policy):
    paths = [str(tmp_path / str(number)) for number in range(4)]
    for number, path in enumerate(paths):
        with open(path, "w") as file:
            file.writelines(f"{number}{line}\n" for line in range(5))
    dataset = tf.data.TextLineDataset(paths)
    lines = drain(sess, start(sess, dataset))
    if policy == Policy.HINT:
        dataset = dataset.shard(tf.data.experimental.SHARD_HINT, tf.data.experimental.SHARD_HINT)
    found = drain(sess, start(sess, three.distribute(dataset, policy)))
    assert sorted(found) == sorted(lines * (3 if policy == Policy.OFF else 1))


def test_a_named_job_is_shared_with_a_stock_reader_epoch_by_epoch(sess, three):
    dataset = three.distribute(Dataset.range(200), Policy.DYNAMIC, job_name="shared").repeat(2)
    with stock_session() as stock:
        readers = {each: start(each, dataset) for each in (sess, stock)}
        found = [each.run(element) for _ in range(20) for each, element in readers.items()]
        for each, element in readers.items():
            found += drain(each, element)
    assert sorted(found) == sorted([*range(200)] * 2)


def test_trainers_each_get_all_of_a_cross_trainer_cache(sess, one):
    for trainer in ("first", "second"):
        cache = data_service_ops.CrossTrainerCache(trainer)
        dataset = one.distribute(Dataset.counter(), job_name="cached", cross_trainer_cache=cache)
        element = start(sess, dataset)
        assert [sess.run(element) for _ in range(5)] == [0, 1, 2, 3, 4]


def test_a_graph_that_stock_has_written_reads_from_the_service(sess, one):
    dataset = one.distribute(Dataset.range(3))
    with stock_session() as stock:
        written = stock.run(dataset._as_serialized_graph())
    variant = tf.raw_ops.DatasetFromGraph(graph_def=written)
    read = dataset_ops._VariantDataset(variant, dataset.element_spec)
    assert drain(sess, start(sess, read)) == [0, 1, 2]


def test_coordinated_reads_keep_step_while_workers_come_and_go(sess):
    """Each worker counts from zero, so in a step the consumers get neighbours of one worker."""
    with contextlib.closing(Service(2)) as service:
        options = {"job_name": "coordinated", "num_consumers": 3}
        consumers = [
            service.distribute(Dataset.counter(), consumer_index=index, **options)
            for index in range(3)
        ]
        step = [start(sess, consumer) for consumer in consumers]
        steps = [sess.run(step) for _ in range(6)]
        assert [first for first, _, _ in steps] == [0, 0, 3, 3, 6, 6]
        late = service.add_worker()
        steps += read_until(sess, step, lambda seen: [0, 1, 2] in seen)
        service.stop_worker(late)
        steps += [sess.run(step) for _ in range(12)]
        assert all(values == [values[0], values[0] + 1, values[0] + 2] for values in steps)
        sess.close()


def test_workers_may_come_late_restart_and_go(sess):
    with contextlib.closing(Service(0)) as service:
        element = start(sess, service.distribute(Dataset.counter()))
        with pytest.raises(tf.errors.DeadlineExceededError):
            sess.run(element, options=tf.RunOptions(timeout_in_ms=100))
        port = service.add_worker()
        assert [sess.run(element) for _ in range(5)] == [0, 1, 2, 3, 4]
        service.stop_worker(port)
        service.add_worker(port)
        read_until(sess, element, lambda seen: 0 in seen)
        service.stop_worker(port)
        service.add_worker()
        read_until(sess, element, lambda seen: 0 in seen and seen[-1] == 50)
        sess.close()


@pytest.mark.parametrize("has_journal", [True, False])
def test_a_dispatcher_may_restart_if_it_has_a_journal(sess, tmp_path, has_journal):
    config = {"work_dir": str(tmp_path), "fault_tolerant_mode": has_journal}
    with contextlib.closing(Service(**config)) as service:
        element = start(sess, service.distribute(Dataset.range(50 if has_journal else 1 << 60)))
        assert sess.run(element) == 0
        service.restart_dispatcher()
        if has_journal:
            assert drain(sess, element) == [*range(1, 50)]
        else:
            with pytest.raises(tf.errors.NotFoundError):
                read_until(sess, element, lambda _: False)
        sess.close()


def test_a_wait_for_the_dispatcher_ends_with_its_step(sess):
    nobody = f"grpc://127.0.0.1:{reserve_port()}"
    with pytest.raises(tf.errors.DeadlineExceededError):
        registered = data_service_ops.register_dataset(nobody, Dataset.range(1))
        sess.run(registered, options=tf.RunOptions(timeout_in_ms=100))


def test_many_steps_read_one_iterator_and_it_leaves_no_socket(sess, compare, three):
    def num_sockets():
        folder = f"/proc/{compare.cluster.pid('worker')}/fd"
        return len(os.listdir(folder))

    sess.run(tf.no_op())
    before, found = num_sockets(), collections.deque()
    element = start(sess, three.distribute(Dataset.range(300), Policy.DYNAMIC))
    threads = [
        threading.Thread(target=lambda: found.extend(drain(sess, element))) for _ in range(8)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(found) == [*range(300)]
    assert eventually(lambda: num_sockets() <= before)


def test_local_reads_are_refused_with_what_to_do(sess, one):
    with pytest.raises(tf.errors.InvalidArgumentError, match='pass target_workers="ANY"'):
        start(sess, one.distribute(Dataset.range(1), target_workers="LOCAL"))


def test_the_service_saves_a_dataset_that_is_then_loaded(compare, tmp_path):
    paths = []

    def save(*_):
        paths.append(str(tmp_path / f"saved {len(paths)}"))
        return distributed_save(Dataset.range(9), paths[-1], service.address)

    with contextlib.closing(Service(work_dir=str(tmp_path), fault_tolerant_mode=True)) as service:
        compare(on_device("save", save))
        for path in paths:  # They may not be done yet.
            with tf.Graph().as_default(), compare.session() as sess:
                assert sorted(drain(sess, start(sess, Dataset.load(path)))) == [*range(9)]
    compare(table(count=10, load=lambda: Dataset.load(paths[-1])))
