"""The rewrites of embedding lookups fire, and change neither values nor errors.

Stock TensorFlow runs each graph in this process, with its devices cleared, for what is expected.
"""

import collections
import contextlib
import re

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from programs_eager import coordinate, failure_of, parts, run, whole
from protocol_support import (
    PS0,
    PS1,
    WORKER0,
    WORKER1,
    control_flow,
    graph,  # noqa: F401 (fixture)
    session,
)

ROWS, WIDTH = 103, 6  # The shards differ in size.
SHARDINGS = {"whole": [PS0], "together": [PS0] * 3, "apart": [PS0, PS1, PS0, PS1]}


class Bags:
    """A SparseTensor of ids, and one of weights, to be fed."""

    def __init__(self, dtype=tf.int64):
        self.places = tf.placeholder(tf.int64, [None, 2])
        self.shape = tf.placeholder(tf.int64, [2])
        self.ids = tf.SparseTensor(self.places, tf.placeholder(dtype, [None]), self.shape)
        self.weights = tf.SparseTensor(self.places, tf.placeholder(tf.float32, [None]), self.shape)

    def feeds(self, rows):
        places = [(i, j) for i, row in enumerate(rows) for j in range(len(row))]
        return {
            self.places: np.reshape(places, [-1, 2]),
            self.shape: [len(rows), max(map(len, rows), default=0)],
            self.ids.values: [each for row in rows for each in row],
            self.weights.values: 0.5 + np.arange(len(places)) % 3,
        }


def batches():
    rng = np.random.default_rng(0)
    many = [rng.integers(ROWS, size=size).tolist() for size in (30, 0, 25, 1, 0, 0, 40, 0)]
    single = [[each] for each in rng.integers(9, size=20)]
    # With four shards, one ps has sums to make and the other has not.
    lopsided = [list(range(0, 50, 2))] + [[1]] * 9
    return [many, single, lopsided, [[], []], [], [[ROWS - 1]]]


def make_table(sharding="whole", use_resource=True, row_shape=(WIDTH,)):
    devices, shards = SHARDINGS[sharding], []
    for device, ids in zip(devices, np.array_split(np.arange(ROWS), len(devices))):
        values = np.random.default_rng(ids[0]).standard_normal([len(ids), *row_shape])
        with tf.device(device):
            shards.append(tf.Variable(values, dtype=tf.float32, use_resource=use_resource))
    return shards


def train(result, optimizer=None):
    optimizer = optimizer or tf.train.AdagradOptimizer(0.5)
    with tf.control_dependencies([optimizer.minimize(tf.reduce_sum(tf.sin(result)))]):
        return tf.identity(result)


class Comparison:
    """The default graph on the cluster, and in stock."""

    def __init__(self, ours, stock):
        self.ours, self.stock = ours, stock
        self.metadata = tf.RunMetadata()
        self._variables = [each.value().name for each in tf.global_variables()]
        initializer = tf.global_variables_initializer()
        definition = tf.get_default_graph().as_graph_def()
        bodies = [function.node_def for function in definition.library.function]
        for node in (node for nodes in [definition.node, *bodies] for node in nodes):
            node.device = ""
        with stock.graph.as_default():
            tf.import_graph_def(definition, name="")
        for client in ours, stock:
            client.run(initializer.name)

    def step(self, fetch, feeds):
        """Also compares the variables afterwards."""
        named = {tensor.name: value for tensor, value in feeds.items()}
        options, self.metadata = tf.RunOptions(output_partition_graphs=True), tf.RunMetadata()
        got = [self.ours.run(fetch, feeds, options, self.metadata), *self.ours.run(self._variables)]
        wanted = [self.stock.run(fetch.name, named), *self.stock.run(self._variables)]
        for ours, stock in zip(got, wanted):
            np.testing.assert_allclose(ours, stock, rtol=2e-4, atol=2e-4, strict=True)

    def fails(self, fetch, feeds, text):
        named = {tensor.name: value for tensor, value in feeds.items()}
        for client in self.stock, self.ours:
            with pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(text)) as raised:
                client.run(fetch.name, named)
        return raised.value

    def nodes_on(self, job):
        nodes = (node for part in self.metadata.partition_graphs for node in part.node)
        return [node for node in nodes if node.device.startswith("/job:" + job)]

    def ops_on(self, job):
        return collections.Counter(node.op for node in self.nodes_on(job))

    def received_by(self, job, dtype):
        receives = [node.attr for node in self.nodes_on(job) if node.op == "_Recv"]
        types = [attr["tensor_type"].type for attr in receives if not attr["client_terminated"].b]
        return types.count(dtype.as_datatype_enum)


@contextlib.contextmanager
def compared(cluster):
    plain = tf.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})
    with (
        session(cluster, isolate_session_state=True) as ours,
        contextlib.closing(tf.Session(graph=tf.Graph(), config=plain)) as stock,
    ):
        yield Comparison(ours, stock)


def assert_pooled(cluster, comparison, sharding, spreads=True):
    num_ps = len(set(SHARDINGS[sharding]))
    worker, ps = comparison.ops_on("worker"), comparison.ops_on("ps")
    assert (worker["_PlanPooling"], worker["_SumRows"]) == (1, 1 + spreads)
    assert not worker["ParallelDynamicStitch"]
    assert comparison.received_by("worker", tf.float32) == num_ps
    if cluster.is_stock("ps"):
        assert ps["SparseSegmentSum"] + ps["SegmentSum"] == num_ps
    else:
        assert ps["_SumTableRows"] == num_ps
        assert ps["_SumRows"] + ps["_SpreadRows"] == num_ps * spreads
        assert not ps["ResourceGather"] + ps["GatherV2"] + ps["Gather"]


@pytest.mark.parametrize(
    "sharding, strategy, combiner, is_weighted, use_resource, is_safe",
    [
        ("whole", "mod", "sum", False, True, False),
        ("whole", "mod", "sqrtn", False, False, True),
        ("whole", "mod", "mean", True, True, True),
        ("together", "mod", "mean", False, True, False),
        ("together", "div", "sqrtn", True, False, False),
        ("apart", "mod", "sum", True, True, False),
        ("apart", "div", "mean", False, True, True),
        ("apart", "mod", "sqrtn", False, False, False),
    ],
)
def test_a_lookup_is_pooled_where_its_rows_are(
    cluster, sharding, strategy, combiner, is_weighted, use_resource, is_safe
):
    table, bags = make_table(sharding, use_resource), Bags()
    lookup = tf.nn.safe_embedding_lookup_sparse if is_safe else tf.nn.embedding_lookup_sparse
    with tf.device(WORKER0):
        weights = bags.weights if is_weighted else None
        step = train(
            lookup(table, bags.ids, weights, combiner=combiner, partition_strategy=strategy)
        )
    with compared(cluster) as comparison:
        for rows in batches():
            comparison.step(step, bags.feeds(rows))
        assert_pooled(cluster, comparison, sharding)
        if not cluster.is_stock("ps"):
            assert comparison.ops_on("ps")["_SparseApplyPicked"] == (
                0 if is_weighted else len(table)
            )
        # The ids are searched for duplicates once, and cross once.
        assert comparison.ops_on("worker")["Unique"] + comparison.ops_on("ps")["Unique"] == 1
        assert comparison.received_by("ps", tf.int64) == len(table)


@pytest.mark.parametrize("optimizer", ["GradientDescent", "Adam", "Ftrl"])
def test_other_optimizers_and_types(cluster, optimizer):
    table, bags = make_table("apart", row_shape=(2, 3)), Bags(tf.int32)
    with tf.device(WORKER0):
        result = tf.nn.embedding_lookup_sparse(table, bags.ids, bags.weights, combiner="sum")
        step = train(result, getattr(tf.train, optimizer + "Optimizer")(0.1))
    with compared(cluster) as comparison:
        for rows in batches()[:3]:
            comparison.step(step, bags.feeds(rows))
        assert comparison.ops_on("worker")["_SumRows"] == 2


@pytest.mark.parametrize("use_resource", [True, False])
@pytest.mark.parametrize(
    "make_optimizer",
    [
        lambda: tf.train.MomentumOptimizer(0.1, 0.5, use_nesterov=True),
        lambda: tf.train.FtrlOptimizer(0.1, l2_shrinkage_regularization_strength=0.1),
        lambda: tf.train.AdagradDAOptimizer(0.1, tf.constant(3, tf.int64)),
        lambda: tf.train.RMSPropOptimizer(0.1, centered=True),
    ],
    ids=["momentum", "ftrl", "adagrad_da", "rmsprop"],
)
def test_an_optimizer_reads_the_gradients_of_groups_in_place(cluster, make_optimizer, use_resource):
    table, bags = make_table("apart", use_resource, row_shape=(2, 3)), Bags(tf.int32)
    with tf.device(WORKER0):
        step = train(tf.nn.embedding_lookup_sparse(table, bags.ids, None), make_optimizer())
    with compared(cluster) as comparison:
        for rows in batches():
            comparison.step(step, bags.feeds(rows))
        picked = comparison.ops_on("ps")["_SparseApplyPicked"]
        assert picked == (0 if cluster.is_stock("ps") else len(table))


@pytest.mark.parametrize("is_weighted, default_id", [(False, None), (True, None), (True, 7)])
def test_a_safe_lookup_is_shortened(cluster, is_weighted, default_id):
    table, bags = make_table(), Bags()
    with tf.device(WORKER0):
        weights = bags.weights.with_values(bags.weights.values - 1) if is_weighted else None
        step = train(
            tf.nn.safe_embedding_lookup_sparse(table, bags.ids, weights, "mean", default_id)
        )
    with compared(cluster) as comparison:
        for rows in [*batches(), [[-1, 3, -5], [-1], [], [2, 2, -1]]]:
            comparison.step(step, bags.feeds(rows))
        ops = comparison.ops_on("worker")
        assert ops["_KeepRows"] >= 2 and ops["_CheckRowCount"] == 1
        assert ops["_ClearRows"] == (2 if default_id is None else 0)
        assert not ops["SparseReshape"] + ops["Where"] + ops["Select"] + ops["ZerosLike"]
        beyond = bags.feeds([[1], [2]]) | {bags.shape: [1, 1]}
        comparison.fails(step, beyond, ", 0) is invalid: 1 ")


def test_feature_columns(cluster):
    bags = Bags()
    ids = tf.feature_column.categorical_column_with_identity("ids", ROWS)
    weighted = tf.feature_column.weighted_categorical_column(ids, "weights")
    columns = [
        tf.feature_column.embedding_column(column, WIDTH, initializer=tf.ones_initializer())
        for column in (ids, weighted)
    ]
    with (
        tf.device(tf.train.replica_device_setter(2, worker_device=WORKER0)),
        tf.variable_scope("model", partitioner=tf.fixed_size_partitioner(2)),
    ):
        features = {"ids": bags.ids, "weights": bags.weights}
        step = train(tf.feature_column.input_layer(features, columns))
    with compared(cluster) as comparison:
        for rows in batches()[:3]:
            comparison.step(step, bags.feeds(rows))
        assert comparison.ops_on("worker")["_SumRows"] == 4


@pytest.mark.parametrize("sharding, is_weighted", [("whole", True), ("apart", False)])
def test_a_function_with_a_loop(cluster, sharding, is_weighted):
    table, bags = make_table(sharding), Bags()

    @tf.function(autograph=False)
    def steps(ids, weights):
        def body(turn, total):
            with tf.GradientTape() as tape:
                result = tf.nn.embedding_lookup_sparse(table, ids, weights, combiner="mean")
                loss = tf.reduce_sum(tf.sin(result))
            for shard, gradient in zip(table, tape.gradient(loss, table)):
                with tf.device(shard.device):
                    shard.scatter_sub(gradient)
            return turn + 1, total + loss

        return tf.while_loop(lambda turn, _: turn < 2, body, [0, 0.0])[1]

    with control_flow(2), tf.device(WORKER0):
        step = steps(bags.ids, bags.weights if is_weighted else None)
    with compared(cluster) as comparison:
        for rows in batches():
            comparison.step(step, bags.feeds(rows))
        assert comparison.ops_on("worker")["_SumRows"] == 2


def test_a_gradient_that_the_worker_reads_is_not_spread_on_the_ps(cluster):
    table, bags = make_table("apart"), Bags()
    with tf.device(WORKER0):
        result = tf.nn.embedding_lookup_sparse(table, bags.ids, bags.weights, combiner="mean")
        gradients, _ = tf.clip_by_global_norm(tf.gradients(tf.sin(result), table), 1)
        update = tf.train.AdagradOptimizer(0.5).apply_gradients(zip(gradients, table))
        with tf.control_dependencies([update]):
            step = tf.identity(result)
    with compared(cluster) as comparison:
        for rows in batches():
            comparison.step(step, bags.feeds(rows))
        assert_pooled(cluster, comparison, "apart", spreads=False)


@pytest.mark.parametrize("reason", ["trained weights", "max_norm", "narrow", "other task"])
def test_a_lookup_stays_as_it_is(cluster, reason):
    table, bags = make_table("together", row_shape=(1 if reason == "narrow" else WIDTH,)), Bags()
    with tf.device(WORKER1 if reason == "other task" else WORKER0):
        scale = tf.Variable(2.0, trainable=reason == "trained weights", use_resource=True)
        weights = bags.weights.with_values(bags.weights.values * scale)
        max_norm = 1 if reason == "max_norm" else None
        step = train(tf.nn.embedding_lookup_sparse(table, bags.ids, weights, max_norm=max_norm))
    with compared(cluster) as comparison:
        comparison.step(step, bags.feeds(batches()[0]))
        assert not comparison.ops_on("worker")["_PlanPooling"]


@pytest.mark.parametrize(
    "sharding, strategy", [("whole", "mod"), ("apart", "mod"), ("apart", "div")]
)
def test_a_pooled_lookup_fails_as_in_stock(cluster, sharding, strategy):
    table, bags = make_table(sharding), Bags()
    with tf.device(WORKER0):
        step = train(tf.nn.embedding_lookup_sparse(table, bags.ids, None, strategy))
    texts = {
        ("whole", "mod"): ["indices[2] = 1000 is not in [0, 103)", "indices[2] = -4 is not in"],
        ("apart", "mod"): ["indices[1] = 250 is not in [0, 26)", "indices[1] = -1 is not in"],
        ("apart", "div"): ["partitions[2] = 39 is not in [0, 4)", "partitions[2] = -1 is not in"],
    }
    with compared(cluster) as comparison:
        for bad, text in zip([1000, -4], texts[sharding, strategy]):
            error = comparison.fails(step, bags.feeds([[4, 4, 5, bad]]), text)
            assert "embedding_lookup" in error.message
        feeds = bags.feeds([[1], [2], [3]])
        comparison.fails(step, feeds | {bags.places: [[0, 0], [2, 0], [1, 0]]}, "")
        comparison.fails(step, feeds | {bags.places: [[-3, 0], [-2, 0], [-1, 0]]}, "must be >= 0")
        comparison.step(step, feeds)  # No failed step has changed a row.
        assert_pooled(cluster, comparison, sharding)


@pytest.mark.parametrize("sharding, use_resource", [("whole", False), ("apart", True)])
def test_a_plain_lookup_fetches_each_row_once(cluster, sharding, use_resource):
    table, ids = make_table(sharding, use_resource), tf.placeholder(tf.int64, [None, 4])
    with tf.device(WORKER0):
        step = train(tf.nn.embedding_lookup(table, ids))
    repeated = np.random.default_rng(0).integers(12, size=[100, 4])
    with compared(cluster) as comparison:
        mostly_distinct = np.insert(np.arange(96), [5, 5, 60, 96], [2, 0, 59, 95]).reshape(-1, 4)
        for batch in repeated, np.tile(repeated, [2, 1]), mostly_distinct, repeated[:0]:
            comparison.step(step, {ids: batch})
        assert comparison.ops_on("worker")["_ExpandRows"] == len(table)
        assert not comparison.ops_on("worker")["Unique"]
        if sharding == "whole":
            repeated[70, 1] = ROWS
            comparison.fails(step, {ids: repeated}, "indices[70,1] = 103 is not in [0, 103)")


class Model:
    """Two pooled lookups and a plain one. Under a strategy, the first table is sharded."""

    def __init__(self, strategy=None):
        values = np.random.default_rng(0).standard_normal([ROWS, WIDTH]).astype(np.float32)
        with strategy.scope() if strategy else contextlib.nullcontext():
            self.tables = [tf.compat.v2.Variable(values)]
        for device in PS0, PS1:
            with tf.device(device if strategy else None):
                self.tables.append(tf.compat.v2.Variable(values[:50]))

    def train(self, rows, plain_ids=(1, 2) * 50, is_whole=True):
        bags = tf.ragged.constant(rows, tf.int64).to_sparse()
        places = bags.indices[: None if is_whole else tf.random.uniform([], 8, 9, tf.int32)]
        # Only one lookup gets these, so that only one op can fail.
        checked = tf.SparseTensor(places, bags.values, bags.dense_shape)
        weights = bags.with_values(tf.cast(bags.values % 3 + 1, tf.float32))
        variables = [shard for table in self.tables for shard in parts(table)]
        with tf.GradientTape() as tape:
            results = [
                tf.nn.embedding_lookup_sparse(parts(self.tables[0]), checked, None, "div"),
                tf.nn.embedding_lookup_sparse(
                    self.tables[1], bags.with_values(bags.values % 50), weights
                ),
                tf.nn.embedding_lookup(self.tables[2], plain_ids),
            ]
            loss = tf.add_n([tf.reduce_sum(tf.sin(result)) for result in results])
        for variable, gradient in zip(variables, tape.gradient(loss, variables)):
            # As an optimizer does.
            distinct, positions = tf.unique(gradient.indices)
            sums = tf.unsorted_segment_sum(gradient.values, positions, tf.shape(distinct)[0])
            variable.scatter_sub(tf.IndexedSlices(sums, distinct))


def train_under_the_strategy(spec):
    rows, stock = batches()[0], Model()
    for _ in range(2):
        stock.train(rows)
    expected = [table.numpy() for table in stock.tables]

    strategy, coordinator = coordinate(spec, shards=3)
    model = Model(strategy)

    def step(**changes):
        return tf.function(lambda: model.train(rows, **changes), autograph=False)

    good = step()
    for _ in range(2):
        assert failure_of(coordinator, good) == (None, "")
    got = [whole(table) for table in model.tables]
    bad = [step(plain_ids=(1, 2) * 50 + (50,)), step(is_whole=False)]
    return got, expected, [failure_of(coordinator, each)[1] for each in bad]


def test_functions_under_the_strategy(cluster):
    got, expected, errors = run(train_under_the_strategy, cluster)
    for ours, stock in zip(got, expected, strict=True):
        np.testing.assert_allclose(ours, stock, rtol=2e-4, atol=2e-4)
    assert "indices[100] = 50 is not in [0, 50)" in errors[0]
    # A function shows no partitions, but only a plan words this error so.
    assert "Want indices and segment_ids of one length" in errors[1]
