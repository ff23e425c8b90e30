"""Inlining, lowering, optimization and partitioning never change what a program computes.

Each seed gives a random program of nested branches, loops, calls and variable updates, scattered
over the tasks. Python evaluates the same program for the expected values.
"""

import random

import pytest
import tensorflow.compat.v1 as tf

from protocol_support import (
    PATIENCE,
    PS0,
    PS1,
    WORKER0,
    WORKER1,
    control_flow,
    counter,
    graph,  # noqa: F401 (fixture)
    session,
    unique,
)

DEVICES = [PS0, PS1, WORKER0, WORKER1, None]
MODULUS = 1009
PROGRAMS_PER_TEST = 6
CONFIGS = {
    "default": {},
    "unoptimized": {
        "graph_options": {
            "optimizer_options": {"opt_level": "L0"},
            "rewrite_options": {"dependency_optimization": "OFF"},
        }
    },
    "scheduled": {"graph_options": {"enable_recv_scheduling": True}},
}


def program(rng, depth):
    """A tree of (kind, device, number, children). A leaf picks one of the values in scope."""
    kinds = ["mix", "mix", "relay", "count", "cond", "case", "loop", "call"]
    kind = rng.choice(kinds if depth else ["value", "value", "constant"])
    arity = {"value": 0, "constant": 0, "relay": 1, "count": 1, "cond": 3, "case": 3}.get(kind, 2)
    children = [program(rng, rng.randrange(max(depth - 2, 0), depth)) for _ in range(arity)]
    return kind, rng.choice(DEVICES), rng.randrange(100), children


def evaluate(tree, scope, counts):
    kind, _, number, children = tree

    def child(index, *more):
        return evaluate(children[index], scope + list(more), counts)

    if kind == "value":
        return scope[-1 - number % len(scope)]
    if kind == "constant":
        return number
    first = child(0)
    if kind == "mix":
        return (first * number + child(1)) % MODULUS
    if kind == "count":
        counts[number % len(counts)] += first
    if kind in ("cond", "case"):
        return child(1 + first % 2)
    if kind == "call":
        return child(1, first)
    if kind == "loop":
        for turn in range(first % 3):
            first = child(1, turn, first)
    return first


def build(tree, scope, counts):
    kind, device, number, children = tree

    def child(index, *more):
        return build(children[index], scope + list(more), counts)

    if kind == "value":
        return scope[-1 - number % len(scope)]
    with tf.device(device):
        if kind == "constant":
            return tf.constant(number)
        first = child(0)
        if kind == "mix":
            return (first * number + child(1)) % MODULUS
        if kind == "relay":
            return tf.identity(first)
        if kind == "count":
            update = counts[number % len(counts)].assign_add(first, read_value=False)
            with tf.control_dependencies([update]):
                return tf.identity(first)

        # Each result depends on the input too, so that no update is left unneeded.
        def needing_first(value):
            with tf.control_dependencies([first]):
                return tf.identity(value)

        if kind == "cond":
            return tf.cond(tf.equal(first % 2, 0), lambda: child(1), lambda: child(2))
        if kind == "case":
            return tf.switch_case(first % 2, [lambda: child(1), lambda: child(2)])
        if kind == "call":
            return needing_first(tf.function(lambda x: child(1, x), autograph=False)(first))

        def body(turn, value):
            result = child(1, turn, value)
            with tf.control_dependencies([value]):
                return turn + 1, tf.identity(result)

        turns = first % 3
        return tf.while_loop(lambda turn, _: turn < turns, body, [0, first])[1]


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("version", [1, 2])
def test_random_programs_match_python(cluster, version, config):
    rng = random.Random("%d %s" % (version, config))
    trees = [program(rng, 4) for _ in range(PROGRAMS_PER_TEST)]
    counts = [counter(device)[0] for device in (PS0, PS1)]
    x = tf.placeholder(tf.int32, [])
    with control_flow(version):
        results = [tf.identity(build(tree, [x], counts)) for tree in trees]
    options = tf.RunOptions(timeout_in_ms=PATIENCE * 1000)
    with session(cluster, **CONFIGS[config]) as client:
        for tree, result in zip(trees, results):
            for value in range(4):
                client.run([count.initializer for count in counts])
                totals = [0, 0]
                assert client.run(result, {x: value}, options) == evaluate(tree, [value], totals)
                assert client.run(counts) == totals


def test_remote_read_of_a_reference_follows_its_control_inputs(cluster):
    with tf.device(PS0):
        variable = tf.Variable(0, use_resource=False)
    x = tf.placeholder(tf.int32, [])
    with tf.device(WORKER1), tf.control_dependencies([variable.assign(x * x)]):
        seen = tf.negative(variable.op.outputs[0])
    with session(cluster) as client:
        client.run(variable.initializer)
        assert [client.run(seen, {x: value}) for value in range(1, 9)] == [
            -value * value for value in range(1, 9)
        ]


@pytest.mark.parametrize("version", [1, 2])
def test_gradient_of_a_loop_that_reads_remote_variables(cluster, version):
    with tf.device(PS0):
        weight = tf.Variable(1.5, use_resource=True)
    turns = tf.placeholder(tf.int32, [])

    def body(turn, value):
        with tf.device(PS1):
            return turn + 1, tf.cond(turn > 0, lambda: value * weight, lambda: value + weight)

    with control_flow(version), tf.device(WORKER1):
        result = tf.while_loop(lambda turn, _: turn < turns, body, [0, 1.0])[1]
        (gradient,) = tf.gradients(result, weight)
    with session(cluster) as client:
        client.run(weight.initializer)
        # (1 + w) * w**2 has the derivative 2w + 3w**2.
        assert client.run([result, gradient], {turns: 3}) == [5.625, 9.75]


@pytest.mark.beyond_stock("also sends constants and control edges")
def test_training_step_sends_each_variable_and_gradient_once(cluster):
    with tf.device(PS0):
        weights = [tf.Variable(tf.ones([4]), use_resource=True) for _ in range(20)]
    with tf.device(WORKER0):
        loss = tf.add_n([tf.nn.l2_loss(weight) for weight in weights])
        with tf.control_dependencies([tf.train.GradientDescentOptimizer(0.1).minimize(loss)]):
            step = tf.identity(loss)
    metadata = tf.RunMetadata()
    with session(cluster) as client:
        client.run([weight.initializer for weight in weights])
        client.run(step, options=tf.RunOptions(output_partition_graphs=True), run_metadata=metadata)
    sends = [
        node
        for partition in metadata.partition_graphs
        for node in partition.node
        if node.op == "_Send" and not node.attr["client_terminated"].b
    ]
    assert len(sends) == 2 * len(weights)


def sparse_training(tables, ids):
    with tf.device(WORKER0):
        loss = tf.add_n([tf.reduce_sum(tf.nn.embedding_lookup(table, ids)) for table in tables])
        return tf.train.MomentumOptimizer(1.0, 0.0).minimize(loss)


def zero_tables(use_resource=True):
    tables = []
    for device in PS0, PS0, PS1:
        with tf.device(device):
            tables.append(tf.Variable(tf.zeros([4, 1]), name=unique(), use_resource=use_resource))
    return tables


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("turns", [None, 0, 3])
def test_sparse_update_counts_each_use_of_a_row(cluster, use_resource, turns):
    tables = zero_tables(use_resource)
    ids = tf.placeholder(tf.int64, [None])

    def body(turn):
        with tf.control_dependencies([sparse_training(tables, ids)]):
            return turn + 1

    with control_flow(1), tf.device(WORKER0):
        if turns is None:
            step = sparse_training(tables, ids)
        else:
            step = tf.while_loop(lambda turn: turn < turns, body, [0], parallel_iterations=1)
    with session(cluster) as client:
        client.run(tf.global_variables_initializer())
        for batch in [3, 1, 3, 3], [], [0, 1]:
            client.run(step, {ids: batch})
        updates = 1 if turns is None else turns
        for table in client.run(tables):
            assert table[:, 0].tolist() == [-updates * uses for uses in (1, 2, 0, 3)]


@pytest.mark.beyond_stock("sends a row for each use, and sums them on the ps")
def test_worker_sums_the_duplicate_rows_of_a_sparse_gradient(cluster):
    ids = tf.placeholder(tf.int64, [None])
    step = sparse_training(zero_tables(), ids)
    options, metadata = tf.RunOptions(output_partition_graphs=True), tf.RunMetadata()
    with session(cluster) as client:
        client.run(tf.global_variables_initializer())
        client.run(step, {ids: [1, 1]}, options, metadata)
    jobs = {
        tf.DeviceSpec.from_string(node.device).job
        for partition in metadata.partition_graphs
        for node in partition.node
        if node.op in ("Unique", "UnsortedSegmentSum")
    }
    assert jobs == {"worker"}
