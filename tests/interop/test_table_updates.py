"""Optimizers that are written as arithmetic on a whole table, with a sparse gradient.

The rewrites must fire, and leave the values and the errors of the graph as it was written.
"""

import dataclasses
import importlib

import numpy as np
import pytest
import tensorflow as tf

from cluster import Cluster
from op_compare import sample, stock_session
from programs_eager import coordinate, run, run_alone

v1 = tf.compat.v1
PS, WORKER = "/job:ps/task:0", "/job:worker/task:0"
# The rows straddle the strips of a pass.
ROWS, WIDTH = 3000, 12
TABLE = sample(np.float32, ROWS, WIDTH)
BATCHES = [[7, 2999, 7, 0, 10, 11, 7], [11, 5, 1500, 10, 0, 0, 42], [7, 8, 9, 10, 11, 12, 13]]
FUSED, ROWS_READ = "_UpdateTables", "_ReadDivisorRows"


@pytest.fixture(scope="module")
def tasks():
    with Cluster({"ps": 1, "worker": 1}) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default(), tf.device(WORKER):
        yield


@dataclasses.dataclass
class Trace:
    """Of the last step that succeeded."""

    ran: set  # The ops.
    tables_made: set  # The ops, other than reads, that gave a tensor as large as a table.
    tables_read: int


def trace_of(metadata):
    ops = {node.name: node.op for part in metadata.partition_graphs for node in part.node}
    nodes = [node for device in metadata.step_stats.dev_stats for node in device.node_stats]
    large = [
        ops.get(node.node_name)
        for node in nodes
        for output in node.output
        if [dim.size for dim in output.tensor_description.shape.dim] == [ROWS, WIDTH]
    ]
    reads = [op for op in large if op in ("ReadVariableOp", ROWS_READ)]
    ran = {ops.get(node.node_name) for node in nodes}
    return Trace(ran, set(large) - set(reads), len(reads))


def outcomes(session, steps, **options):
    results = []
    for fetches, feeds in steps:
        try:
            results.append(tf.nest.flatten(session.run(fetches, feeds, **options)))
        except tf.errors.OpError as error:
            results.append(type(error))
    return results


def on_stock(steps):
    """In this process, and with no rewrite."""
    definition = v1.get_default_graph().as_graph_def()
    for nodes in definition.node, *(f.node_def for f in definition.library.function):
        for node in nodes:
            node.ClearField("device")
    by_name = [
        (tf.nest.map_structure(lambda x: x.name, fetches), {x.name: feeds[x] for x in feeds})
        for fetches, feeds in steps
    ]
    with tf.Graph().as_default():
        tf.import_graph_def(definition, name="")
        with stock_session() as session:
            return outcomes(session, by_name)


def compare(tasks, steps, initializes=True):
    """Runs the steps here and on stock, and compares them and the variables that they leave."""
    first = [(v1.global_variables_initializer(), {})] * initializes
    last = [([variable.read_value() for variable in v1.global_variables()], {})]
    metadata = v1.RunMetadata()
    options = v1.RunOptions(trace_level=v1.RunOptions.FULL_TRACE, output_partition_graphs=True)
    config = v1.ConfigProto(isolate_session_state=True, operation_timeout_in_ms=60_000)
    with v1.Session(tasks.target("worker"), config=config) as session:
        ours = outcomes(session, first + steps[:-1])
        ours += outcomes(session, steps[-1:], options=options, run_metadata=metadata)
        ours += outcomes(session, last)
    stock = on_stock(first + steps + last)
    for step, (got, wanted) in enumerate(zip(ours, stock, strict=True)):
        if isinstance(got, type) or isinstance(wanted, type):
            assert got == wanted, step
            continue
        for a, b in zip(got, wanted, strict=True):
            if b is not None:
                np.testing.assert_allclose(a, b, rtol=2e-4, atol=1e-6, err_msg=str(step))
                zeros = np.asarray((a == 0) & (b == 0))
                assert np.array_equal(np.signbit(a) & zeros, np.signbit(b) & zeros), step
    return trace_of(metadata), stock


def keras_step(package, name, **options):
    """As under the strategy: the variables and their updates are on the ps."""
    keras = importlib.import_module(package)
    base = getattr(keras.optimizers, name)

    class OnPs(base):
        def update_step(self, *arguments):
            with tf.device(PS):
                super().update_step(*arguments)

        def _apply_weight_decay(self, variables):
            with tf.device(PS):
                super()._apply_weight_decay(variables)

    with tf.device(PS):
        table = keras.layers.Embedding(
            ROWS, WIDTH, embeddings_initializer=lambda shape, dtype: tf.constant(TABLE)
        )
        table.build([None])
        optimizer = OnPs(0.1, **options)
        optimizer.build(table.trainable_variables)

    @tf.function(autograph=False)
    def train(ids, scale):
        with tf.GradientTape() as tape:
            loss = scale * tf.reduce_sum(tf.square(table(ids) - 1))
        variables = table.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss

    ids, scale = v1.placeholder(tf.int32, [None]), v1.placeholder(tf.float32, [])
    loss = train(ids, scale)
    return lambda batch, factor=1.0: (loss, {ids: batch, scale: factor})


# Each with the private ops that do its work.
OPTIMIZERS = [
    ("keras", "SGD", {}, set()),
    ("keras", "SGD", {"momentum": 0.9, "nesterov": True}, {FUSED}),
    ("keras", "Adagrad", {}, {ROWS_READ}),
    ("keras", "Adagrad", {"epsilon": 0.0, "clipnorm": 1.0}, {ROWS_READ}),
    ("keras", "Adagrad", {"weight_decay": 0.1}, {FUSED, ROWS_READ}),
    ("keras", "Adagrad", {"global_clipnorm": 1.0}, {FUSED, "_RenumberSegments"}),
    ("keras", "Adam", {}, {FUSED}),
    ("keras", "AdamW", {"amsgrad": True, "global_clipnorm": 1.0}, {FUSED}),
    ("keras", "RMSprop", {"momentum": 0.5}, {FUSED, ROWS_READ}),
    ("keras", "Ftrl", {"l1_regularization_strength": 0.01}, {FUSED}),
    ("keras", "Adamax", {}, {FUSED}),
    ("keras", "Lion", {}, {FUSED}),
    ("tf_keras", "SGD", {"momentum": 0.9}, {FUSED}),
    ("tf_keras", "AdamW", {"global_clipnorm": 1.0}, {FUSED}),
    ("tf_keras", "RMSprop", {}, {FUSED}),
    ("tf_keras", "Ftrl", {"l1_regularization_strength": 0.01}, {FUSED}),
]


@pytest.mark.parametrize("package, name, options, private_ops", OPTIMIZERS, ids=str)
def test_no_table_is_sent_or_computed(tasks, package, name, options, private_ops):
    step = keras_step(package, name, **options)
    trace, _ = compare(tasks, [step(batch) for batch in BATCHES])
    assert tasks.is_stock("worker") or "ResourceGather" in trace.ran
    if tasks.layout == "all":
        assert private_ops <= trace.ran
        assert (trace.tables_made, trace.tables_read) == (set(), 0)


@pytest.mark.parametrize("name, options", [("Adam", {}), ("Adagrad", {"global_clipnorm": 1.0})])
def test_bad_ids_fail_the_step_and_change_nothing(tasks, name, options):
    step = keras_step("keras", name, **options)
    # Nothing orders the count of steps against the failure.
    (count,) = [variable for variable in v1.global_variables() if variable.dtype.is_integer]
    steps = [step([1, -2]), step([3, ROWS]), (count.assign(1).op, {}), step([]), step([1, 1])]
    _, stock = compare(tasks, steps)
    assert stock[2] is tf.errors.InvalidArgumentError


@pytest.mark.parametrize("clipping", [{}, {"global_clipnorm": 1.0}], ids=str)
def test_a_zero_divisor_reaches_the_rows_without_a_gradient(tasks, clipping):
    step = keras_step("keras", "Adagrad", epsilon=0.0, initial_accumulator_value=0.0, **clipping)
    _, stock = compare(tasks, [step([1, 2]), step([2, 3])])
    assert any(np.isnan(value[100]).all() for value in stock[-1] if np.ndim(value) == 2)


@pytest.mark.parametrize("clipping", [{}, {"global_clipnorm": 1.0}], ids=str)
@pytest.mark.parametrize("change", ["gradient", "scatter", "assignment"])
def test_a_nan_that_comes_later_is_noticed(tasks, clipping, change):
    step = keras_step("keras", "Adagrad", **clipping)
    (slot,) = [variable for variable in v1.global_variables() if "accumulator" in variable.name]
    row = tf.IndexedSlices(tf.fill([1, WIDTH], -1.0), tf.constant([100]))
    spoil = {
        "gradient": step([100], np.nan),
        "scatter": (slot.scatter_update(row).op, {}),
        "assignment": (slot.assign(tf.where(TABLE > 3.99, np.nan, 1.0)).op, {}),
    }[change]
    _, stock = compare(tasks, [step([1, 2]), spoil, step([2, 3]), step([4, 5])])
    assert sum(np.isnan(value).any() for value in stock[-1]) >= 1


def ps_variable(value):
    with tf.device(PS):
        return tf.Variable(tf.constant(value), shape=tf.TensorShape(None))


class Gradient:
    """A sparse one that is made dense on the worker."""

    def __init__(self, dtype=np.float32):
        self.dtype = dtype
        self.ids, self.count = v1.placeholder(tf.int64), v1.placeholder(tf.int32)
        self.rows, self.factor = v1.placeholder(dtype), v1.placeholder(dtype)
        self.dense = tf.math.unsorted_segment_sum(self.rows, self.ids, self.count) * self.factor

    def feeds(self, ids, factor=0.5, count=ROWS, width=WIDTH):
        rows = sample(self.dtype, *np.shape(ids), width)
        return {self.ids: ids, self.rows: rows, self.count: count, self.factor: factor}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("update", ["assign_add", "assign_sub"])
@pytest.mark.parametrize("start", [-0.0, 0.0, np.inf])
def test_rows_without_a_gradient_get_their_signs_of_zero(tasks, dtype, update, start):
    table, gradient = ps_variable(TABLE.astype(dtype)), Gradient(dtype)
    fed = v1.placeholder(dtype)  # A stock master would drop the sign of a constant zero.
    reset = table.assign(fed, read_value=False), {fed: np.full((ROWS, WIDTH), start)}
    step = getattr(table, update)(gradient.dense, read_value=False)
    value, steps = table.read_value(), []
    for factor in -0.5, 0.5, 0.0, np.inf:
        steps += [reset, (step, gradient.feeds([3, 9, 3], factor)), (value, {})]
    compare(tasks, steps)


def test_what_the_fused_node_declines_runs_node_by_node(tasks):
    table, slot, gradient = ps_variable(TABLE), ps_variable(np.abs(TABLE)), Gradient()
    with tf.device(PS):
        with tf.control_dependencies([slot.assign_add(tf.square(gradient.dense)).op]):
            step = table.assign_sub(gradient.dense / tf.sqrt(slot + 0.5), read_value=False)
    feeds = [
        gradient.feeds([1, ROWS]),
        gradient.feeds([1, 2], count=ROWS + 1),
        gradient.feeds([1, 2], width=WIDTH + 1),
        gradient.feeds([1, -1, 2]),
        gradient.feeds([[1, 2], [2, 3]]),
        gradient.feeds([1, 2], factor=np.arange(WIDTH)),
        gradient.feeds([1, 2], factor=TABLE),
        gradient.feeds(np.arange(2 * ROWS) % ROWS),
        gradient.feeds(np.arange(400) % 300),
        gradient.feeds([5, 5]),
    ]
    trace, stock = compare(tasks, [(step, each) for each in feeds])
    assert [outcome is tf.errors.InvalidArgumentError for outcome in stock[1:5]] == [1, 1, 1, 0]
    assert tasks.layout != "all" or (FUSED in trace.ran and not trace.tables_made)


def test_tables_may_take_each_others_values(tasks):
    a, b, gradient = ps_variable(TABLE), ps_variable(-2 * TABLE), Gradient()
    with tf.device(PS):
        old_a, old_b = a.read_value(), b.read_value()
        with tf.control_dependencies([old_a, old_b]):
            swap = [a.assign(old_b + gradient.dense).op, b.assign(old_a).op]
    compare(tasks, [(swap, gradient.feeds([4, 5]))] * 3)


def test_updates_may_be_in_branches_and_loops_and_follow_each_other(tasks):
    table, slot = ps_variable(TABLE), ps_variable(np.zeros_like(TABLE))

    def step(ids):
        rows = tf.gather(tf.convert_to_tensor(table), ids)
        with tf.device(PS):
            slot.assign(0.5 * slot + tf.math.unsorted_segment_sum(rows, ids, ROWS))
            table.assign_sub(0.1 * slot)
        return tf.cast(tf.abs(rows[:, 0]) * 100, tf.int32)

    @tf.function(autograph=False)
    def train(ids, turns):
        ids = step(step(ids))
        ids = tf.cond(turns > 1, lambda: step(ids), lambda: ids)
        loop = [0, ids]
        return tf.while_loop(
            lambda i, _: i < turns, lambda i, x: [i + 1, tf.reshape(step(x), [3])], loop
        )[1]

    turns = v1.placeholder(tf.int32, [])
    result = train(tf.constant([1, 2, 1]), turns)
    compare(tasks, [(result, {turns: count}) for count in (0, 1, 3)])


def test_a_gather_keeps_its_place_among_branches_and_updates(tasks):
    table, index = ps_variable(TABLE), v1.placeholder(tf.int32, [])

    @tf.function(autograph=False)
    def in_branch(index):
        value = table.read_value()
        table.assign_add(tf.ones_like(TABLE))
        return tf.cond(index < ROWS, lambda: tf.gather(value, index), lambda: tf.zeros(WIDTH))

    @tf.function(autograph=False)
    def indices_from_update():
        value = table.read_value()
        later = table.assign_add(tf.ones_like(TABLE))
        return tf.gather(value, tf.cast(tf.abs(later[0]), tf.int32))

    guarded = in_branch(index)
    steps = [(indices_from_update(), {}), (guarded, {index: ROWS}), (guarded, {index: 5})]
    trace, _ = compare(tasks, steps)
    assert tasks.is_stock("worker") or "ResourceGather" in trace.ran


def test_a_gather_from_a_missing_variable_fails_as_its_read_does(tasks):
    if tasks.is_stock("ps"):
        pytest.skip("stock's ResourceGather gives NOT_FOUND")
    rows = tf.gather(ps_variable(TABLE).read_value(), [1])
    _, stock = compare(tasks, [(rows, {})], initializes=False)
    assert stock[0] is tf.errors.FailedPreconditionError


def test_the_norm_of_a_dense_gradient_needs_only_its_rows(tasks):
    gradient = Gradient()
    dense = tf.math.unsorted_segment_sum(gradient.rows, gradient.ids, gradient.count)
    sums = [tf.nn.l2_loss(dense), tf.reduce_sum(dense * dense, 0)]
    batches = [[1, ROWS], np.zeros(0, int), [[1, -5], [1, 2]], [9, 4, 9]]
    trace, _ = compare(tasks, [(sums, gradient.feeds(ids)) for ids in batches])
    assert tasks.is_stock("worker") or not trace.tables_made


LARGE_ROWS = 1 << 20
LARGE_MIB = LARGE_ROWS * 16 * 4 >> 20


def train_large_table(spec):
    """Gives the losses, which are stock's own if there is no `spec`."""
    import keras

    strategy, coordinator = coordinate(spec) if spec else (tf.distribute.get_strategy(), None)
    losses = []
    with strategy.scope():
        table = keras.layers.Embedding(LARGE_ROWS if spec else 10, 16, "zeros")
        table.build([None])
        optimizers = [keras.optimizers.Adagrad(0.1), keras.optimizers.Adam(global_clipnorm=1.0)]
        for optimizer in optimizers:
            optimizer.build(table.trainable_variables)

    def train():
        for optimizer in optimizers:
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.square(table(tf.constant([1, 7, 1])) - 1))
            variables = table.trainable_variables
            optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss

    step = tf.function(lambda: strategy.run(train))
    for _ in range(3):
        losses.append(float(coordinator.schedule(step).fetch() if spec else step()))
    return losses


@pytest.mark.beyond_stock("it copies the table")
def test_under_the_strategy_no_task_holds_a_table_twice():
    with Cluster({"ps": 1, "worker": 1}) as cluster:
        idle = {job: cluster.memory_mib(job) for job in ("ps", "worker")}
        losses = run(train_large_table, cluster)
        growth = {job: cluster.memory_mib(job, field="VmHWM") - idle[job] for job in idle}
    np.testing.assert_allclose(losses, run_alone(train_large_table, None), rtol=1e-5)
    assert growth["worker"] < LARGE_MIB / 2
    assert growth["ps"] < 4.5 * LARGE_MIB
