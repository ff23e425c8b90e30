"""Variables, optimizers and queues, compared with stock TensorFlow."""

import itertools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.framework import op_def_registry

from op_compare import op, sample, steps

raw = tf.raw_ops
BFLOAT16 = tf.bfloat16.as_numpy_dtype
KINDS = ["ref", "resource"]


class Variable:
    """A variable of either kind, about whose shape the client knows nothing."""

    def __init__(self, kind, feed, value):
        self.is_ref, self.dtype = kind == "ref", tf.as_dtype(value.dtype)
        name = tf.get_default_graph().unique_name("v")
        attrs = {"dtype": self.dtype, "shape": tf.TensorShape(None), "shared_name": name}
        if self.is_ref:
            self.input = raw.VariableV2(**attrs)
            self.init = raw.Assign(ref=self.input, value=feed(value), validate_shape=False).op
        else:
            self.input = raw.VarHandleOp(**attrs)
            self.init = raw.AssignVariableOp(resource=self.input, value=feed(value))

    def read(self):
        if self.is_ref:
            return tf.identity(self.input)
        return raw.ReadVariableOp(resource=self.input, dtype=self.dtype)

    def apply(self, ref_op, resource_op, *inputs, **attrs):
        return call(ref_op if self.is_ref else resource_op, self.input, *inputs, **attrs)


def call(name, *inputs, **attrs):
    names = [arg.name for arg in op_def_registry.get(name).input_arg]
    return getattr(raw, name)(**dict(zip(names, inputs, strict=True)), **attrs)


def updates(name, kind, rows):
    """Each row is an initial value, a ref op, its resource twin, and their other inputs."""

    def build(feed):
        variables = [Variable(kind, feed, row[0]) for row in rows]
        changes = [v.apply(*row[1:3], *map(feed, row[3:])) for v, row in zip(variables, rows)]
        return [[v.init for v in variables], *changes, [v.read() for v in variables]]

    return steps(f"{kind} {name}", build)


def scatter(suffix, value, *inputs):
    return (value, "Scatter" + suffix, "ResourceScatter" + suffix, *inputs)


def assign(suffix, value, operand):
    return (value, "Assign" + suffix, f"Assign{suffix}VariableOp", operand)


@pytest.mark.parametrize("kind", KINDS)
def test_assignments(compare, kind):
    types = [
        np.float32,
        np.float64,
        np.float16,
        BFLOAT16,
        np.int32,
        np.int64,
        np.int8,
        np.complex64,
    ]
    rows = [
        assign(suffix, sample(t, *shape), sample(t, *shape, seed=1))
        for t, (suffix, shape) in itertools.product(types, [("Add", (3, 7)), ("Sub", ())])
    ]
    rows += [
        assign("Add", sample(np.float32, n), sample(np.float32, n, seed=1)) for n in (0, 300_001)
    ]
    rows += [assign("", sample(t, 2), sample(t, 2, seed=1)) for t in (object, bool, np.uint16)]
    wrong_shape = [
        assign(suffix, sample(np.float32, 3), sample(np.float32, 1)) for suffix in ("", "Add")
    ]
    compare([updates("assign", kind, rows), updates("wrong shape", kind, wrong_shape).failing()])


@pytest.mark.parametrize("kind", KINDS)
def test_scatters(compare, kind):
    rows = []
    for suffix, t in itertools.product(
        ["Update", "Add", "Sub", "Mul", "Div", "Min", "Max"], [np.float32, np.int64]
    ):
        table = sample(t, 5, 19, low=-99, high=99)
        rows.append(scatter(suffix, table, [[4, 0], [4, 1]], sample(t, 2, 2, 19, low=1)))
        rows.append(scatter(suffix, table, np.array([3], np.int64), sample(t, low=2)))
    table = sample(np.float32, 4, 3, 2)
    for suffix in ("NdUpdate", "NdAdd", "NdSub", "NdMin", "NdMax"):
        rows.append(scatter(suffix, table, [[3, 1], [0, 2]], sample(np.float32, 2, 2)))
    rows.append(scatter("NdAdd", table, [[1], [1]], sample(np.float32, 2, 3, 2)))
    rows.append(scatter("Add", table, np.zeros(0, np.int32), sample(np.float32, 0, 3, 2)))
    rows.append(scatter("Update", sample(object, 3), 1, sample(object, seed=1)))
    rows.append(
        (
            table,
            "StridedSliceAssign",
            "ResourceStridedSliceAssign",
            [3],
            [0],
            [-2],
            sample(np.float32, 2, 3, 2),
        )
    )
    bad = [
        scatter("Add", table, [4], sample(np.float32, 1, 3, 2)),
        scatter("Update", table, [-1], sample(np.float32, 1, 3, 2)),
        scatter("Sub", table, [0, 1], sample(np.float32, 3, 3, 2)),
        scatter("NdAdd", table, [[0, 3]], sample(np.float32, 1, 2)),
    ]
    compare(
        [updates("scatter", kind, rows), updates("bad scatter", kind, bad).failing()], rtol=1e-6
    )


def test_scatters_of_flags_and_strings(compare):
    flags, changes = np.array([True, True, False, False]), np.array([True, False, True, False])
    each = [[0], [1], [2], [3]]
    rows = [scatter(suffix, flags, each, changes) for suffix in ("NdAdd", "NdSub")]
    cases = [updates("flags", "resource", rows)]
    cases.append(op("ScatterNd", indices=[[2], [0], [2]], updates=["a", "b", "c"], shape=[4]))
    compare(cases)


def test_reads_of_a_resource_variable(compare):
    def build(feed):
        v = Variable("resource", feed, sample(np.float32, 2, 5, 3))
        source = {"resource": v.input, "dtype": tf.float32}
        return [
            raw.VarIsInitializedOp(resource=v.input),
            v.read(),
            raw.DisableCopyOnRead(resource=v.input),
            raw.ResourceGather(indices=feed(0), **source),
            raw.AssignAddVariableOp(resource=v.input, value=feed(1.0)),
            raw.VariableShape(input=v.input),
            v.init,
            raw.VarIsInitializedOp(resource=v.input),
            raw.VariableShape(input=v.input, out_type=tf.int64),
            raw.ResourceGather(indices=feed([[1], [0]]), **source),
            raw.ResourceGather(indices=feed([[4, 0], [1, 1]]), batch_dims=1, **source),
            raw.ResourceGather(indices=feed([2]), **source),
            raw.ResourceGatherNd(indices=feed([[1, 4]]), **source),
            raw.DestroyResourceOp(resource=v.input),
            raw.DestroyResourceOp(resource=v.input, ignore_lookup_error=False),
            v.read(),
        ]

    compare(steps("reads", build).failing())


def test_life_of_a_ref_variable(compare):
    def build(feed):
        v = raw.VariableV2(shape=[2], dtype=tf.float32)
        temporary = raw.TemporaryVariable(shape=[2], dtype=tf.float32, var_name="t")
        total = raw.AssignAdd(ref=raw.Assign(ref=temporary, value=v), value=v)
        return [
            raw.IsVariableInitialized(ref=v),
            v + 1,
            raw.AssignAdd(ref=v, value=feed([1.0, 2.0])),
            raw.Assign(ref=v, value=feed([1.0])),
            raw.Assign(ref=v, value=feed([1.0, 2.0])),
            raw.IsVariableInitialized(ref=v),
            raw.DestroyTemporaryVariable(ref=total, var_name="t"),
        ]

    compare(steps("life", build).failing())


@pytest.mark.parametrize("kind", KINDS)
def test_count_up_to(compare, kind):
    def build(feed):
        v = Variable(kind, feed, np.int64(1))
        attrs = {"limit": 3} if v.is_ref else {"limit": 3, "T": tf.int64}
        return [v.init, *[v.apply("CountUpTo", "ResourceCountUpTo", **attrs)] * 3, v.read()]

    compare(steps("count", build).failing())


def test_critical_section_excludes_parallel_updates(compare):
    def build(_):
        section, v = tf.CriticalSection(), tf.Variable(0.0, use_resource=True)
        increments = [section.execute(lambda: v.assign(v + 1)) for _ in range(4)]
        return [v.initializer, *[tf.group(increments)] * 2, v.read_value()]

    compare(steps("critical section", build))


SCALARS = {
    "alpha": 0.3, "lr": 0.3, "momentum": 0.8, "rho": 0.7, "epsilon": 4.0, "beta1": 0.8,
    "beta2": 0.9, "beta1_power": 0.5, "beta2_power": 0.6, "l1": 0.4, "l2": 0.2, "l2_shrinkage": 0.1,
    "lr_power": -0.5, "global_step": 3, "logbase": 0.7, "sign_decay": 0.9, "beta": 0.6,
}  # fmt: skip
# Each rule runs plain, and with each of these changes to its attrs and scalars.
RULES = {
    "Adadelta": [],
    "Adagrad": [{"update_slots": False}],
    "AdagradV2": [],
    "AdagradDA": [{"l1": 0}],
    "Adam": [{"use_nesterov": True}],
    "AdamWithAmsgrad": [],
    "AdaMax": [],
    "AddSign": [],
    "CenteredRMSProp": [],
    "Ftrl": [{"lr_power": -0.3}, {"multiply_linear_by_lr": True}],
    "FtrlV2": [{"lr_power": 0, "multiply_linear_by_lr": True}],
    "GradientDescent": [],
    "KerasMomentum": [{"use_nesterov": True}],
    "Momentum": [{"use_nesterov": True}],
    "PowerSign": [],
    "ProximalAdagrad": [{"l1": 0}],
    "ProximalGradientDescent": [{"l1": 0}],
    "RMSProp": [],
}


def optimizer(name, feed, dtype, shape, **changes):
    """Returns the variables and the op that updates them."""
    variables, inputs = [], []
    indices = [3, 0, 3] if np.prod(shape) < 100 else [3, 0, 1]  # Stock's shards race on repeats.
    for arg in op_def_registry.get(name).input_arg:
        if arg.is_ref or arg.type == tf.resource.as_datatype_enum:
            value = sample(dtype, *shape, low=0.5 if variables else -2, high=2, seed=len(variables))
            variables.append(Variable("ref" if arg.is_ref else "resource", feed, value))
            inputs.append(variables[-1].input)
        elif arg.name == "indices":
            inputs.append(feed(changes.pop("indices", indices)))
        elif arg.name in ("grad", "delta"):
            rows = len(indices) if "Sparse" in name else shape[0]
            inputs.append(
                feed(changes.pop("grad", sample(dtype, rows, *shape[1:], low=-1, high=1)))
            )
        else:
            value = changes.pop(arg.name, SCALARS[arg.name])
            inputs.append(feed(np.array(value, np.int64 if arg.type else dtype)))
    return variables, call(name, *inputs, **changes)


def training(label, rows):
    def build(feed):
        built = [optimizer(name, feed, *rest, **changes) for name, *rest, changes in rows]
        variables = [v for group, _ in built for v in group]
        train = [update for _, update in built]
        return [[v.init for v in variables], train, train, [v.read() for v in variables]]

    return steps(label, build)


def forms(rule):
    names = [
        form + rule for form in ("Apply", "ResourceApply", "SparseApply", "ResourceSparseApply")
    ]
    return [name for name in names if op_def_registry.get(name)]


def test_optimizers(compare):
    compare(
        [
            training(
                f"{rule} {changes}", [(name, np.float32, (5, 19), changes) for name in forms(rule)]
            )
            for rule, variants in RULES.items()
            for changes in [{}, *variants]
        ],
        rtol=2e-5,
        atol=2e-6,
    )


def test_optimizers_on_other_types_and_sizes(compare):
    def rows(dtype, shape, rules):
        return [(forms(rule)[-1], dtype, shape, {}) for rule in rules]

    common = ["Adam", "Adagrad", "Momentum"]
    unordered = [*common, "Adadelta", "AdagradV2", "GradientDescent", "KerasMomentum", "RMSProp"]
    unordered += ["CenteredRMSProp"]
    compare(
        [
            training("double", rows(np.float64, (4,), RULES)).within(1e-12, 1e-13),
            training("half", rows(np.float16, (4, 3), common)).within(1e-2, 1e-2),
            training("bfloat16", rows(BFLOAT16, (4, 3), common)).within(5e-2, 5e-2),
            training("complex64", rows(np.complex64, (4, 3), unordered)).within(1e-4, 1e-5),
            training("complex128", rows(np.complex128, (4,), unordered)).within(1e-12, 1e-13),
            training("large", rows(np.float32, (4, 50_001), common)).within(2e-5, 2e-6),
        ]
    )


def test_optimizers_refuse_bad_input(compare):
    cases = [
        ("ResourceApplyAdam", {"grad": sample(np.float32, 5)}),
        ("ApplyMomentum", {"lr": [1, 2]}),
        ("SparseApplyFtrl", {"lr": 0}),
        ("ResourceSparseApplyFtrl", {"lr_power": 1}),
        ("SparseApplyProximalAdagrad", {"l1": -1}),
        ("SparseApplyAdagrad", {"indices": [4, 0, 1]}),
        ("ResourceSparseApplyMomentum", {"indices": [1]}),
    ]
    compare(
        training(name, [(name, np.float32, (4,), changes)]).failing() for name, changes in cases
    )


def test_fifo_queue(compare):
    def build(feed):
        queue = tf.FIFOQueue(5, [tf.int32, tf.string], shapes=[[2], []])
        one = queue.enqueue([feed([1, 2]), feed("a")])
        return [
            one,
            queue.enqueue_many([feed(sample(np.int32, 4, 2)), feed(list("bcde"))]),
            queue.enqueue([feed([1]), feed("a")]),
            queue.enqueue_many([feed([[1, 2]]), feed(["a", "b"])]),
            [queue.size(), queue.is_closed()],
            queue.dequeue(),
            queue.dequeue_many(2),
            queue.dequeue_many(0),
            queue.dequeue_many(feed(-1)),
            queue.close(),
            one,
            queue.close(),
            queue.close(cancel_pending_enqueues=True),
            queue.dequeue_many(3),
            queue.dequeue_up_to(3),
            queue.dequeue_up_to(3),
            queue.dequeue(),
            [queue.size(), queue.is_closed()],
        ]

    compare(steps("fifo", build).failing())


def test_queue_passes_more_than_its_capacity_within_a_step(compare):
    def build(feed):
        queue = tf.FIFOQueue(2, tf.int32, shapes=[[]])
        return [[queue.enqueue_many([feed(list(range(9)))]), queue.dequeue_many(8)], queue.size()]

    compare(steps("through", build))


def test_padding_queue(compare):
    def build(feed):
        queue = tf.PaddingFIFOQueue(9, [tf.float32, tf.string], shapes=[[None, 2, None], [None]])
        shapes = [(1, 2, 3), (3, 2, 1), (0, 2, 4)]
        puts = [
            queue.enqueue([feed(sample(np.float32, *s)), feed(sample(object, s[2]))])
            for s in shapes
        ]
        return [*puts, queue.dequeue_many(0), queue.dequeue_many(3), puts[1], queue.dequeue()]

    compare(steps("padding", build))


def test_seeded_shuffle_queue_has_stocks_order(compare):
    def build(feed):
        queue = tf.RandomShuffleQueue(50, 5, tf.int32, shapes=[[]], seed=7)
        fill, take = queue.enqueue_many([feed(list(range(20)))]), queue.dequeue_many(7)
        return [fill, take, queue.dequeue(), take, queue.close(), take, queue.dequeue_up_to(9)]

    compare(steps("shuffle", build).failing())


def test_shared_queues_must_agree(compare):
    def build(feed):
        def size(*arguments):
            return tf.FIFOQueue(*arguments, shared_name="shared").size()

        shapeless = tf.FIFOQueue(1, tf.int32).dequeue_many(feed(1))
        return [
            size(3, tf.int32),
            size(3, tf.int32),
            size(4, tf.int32),
            size(3, tf.int64),
            shapeless,
        ]

    compare(steps("shared", build).failing())
