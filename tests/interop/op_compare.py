"""Differential op tests: each case runs in stock TensorFlow, in this process, and on one task.

The two must agree on types, shapes and values (NaN equals NaN), or on the error code. A test takes
the `compare` fixture and gives it a table; every case that differs is named in the failure.

    def test_add(compare):
        compare(op("AddV2", x=sample(t, 2, 3), y=sample(t, 3)) for t in (np.float32, np.int64))

    def test_tanh(compare):
        compare([op("Tanh", x=sample(np.float32, n)) for n in (0, 1, 17)], rtol=1e-6, atol=1e-7)

    def test_bad_shapes(compare):
        compare([op("MatMul", a=sample(np.float32, 2, 3), b=sample(np.float32, 2, 3)).failing()])

`op` takes the keywords of tf.raw_ops. Inputs are fed through placeholders of unknown shape, so
nothing is folded away or refused by the client. Python floats are fed as float32, ints as int32.
For more than one op, write a function that builds the graph, where `feed(value)` is such a
placeholder. `graph` fetches what it returns in one step. `steps` runs each item of the list that
it returns as a step, in order, in a session with state of its own:

    def test_assign_add(compare):
        def build(feed):
            v = tf.Variable(feed([1.0, 2.0]), validate_shape=False)
            return [v.initializer, v.assign_add(feed([3.0, 4.0])), v.read_value()]

        compare([steps("assign_add", build)])

So that a slip in a table cannot pass as "both fail", stock must succeed unless the case is marked
`.failing()` (some step must fail) or `.maybe_failing()`. A case costs a few milliseconds. If stock
itself crashes, `pytest -s` shows on which.

test_registry.py fails for an op that no case reaches. A step reaches the ops that its fetches need,
function bodies included; if it fails, only the op that stock blames.
"""

import dataclasses
import itertools
import zlib
from collections.abc import Callable

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf import error_codes_pb2
from tensorflow.python.framework import op_def_library, op_def_registry

from needed_ops import needed_ops

# A session costs more than a case, and stock's cost of a first step grows with the graph.
CASES_PER_GRAPH = 25
STEP_TIMEOUT_MS = 60_000
MAX_REPORTED = 15
NUM_DEVICES = 2  # A collective needs more than one.


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    build: Callable  # From `feed` to a list with the fetches of each step.
    stateful: bool = False
    names_device: bool = False  # `build` also takes the attributes of the device.
    fails: bool | None = False
    tolerance: tuple[float, float] | None = None

    def failing(self):
        return dataclasses.replace(self, fails=True)

    def maybe_failing(self):
        return dataclasses.replace(self, fails=None)

    def within(self, rtol, atol=0.0):
        """Overrides the table's tolerance, which applies to floating and complex outputs."""
        return dataclasses.replace(self, tolerance=(rtol, atol))


def op(op_name, /, **arguments):
    """One raw op. An input that is a list of tensors takes a list of values."""
    inputs = {arg.name: arg for arg in op_def_registry.get(op_name).input_arg}

    def argument(feed, key, value):
        arg = inputs.get(key)
        if arg is None:
            return value
        if arg.number_attr or arg.type_list_attr:
            return [feed(each, arg.type) for each in value]
        return feed(value, arg.type)

    def build(feed):
        fed = {key: argument(feed, key, value) for key, value in arguments.items()}
        return getattr(tf.raw_ops, op_name)(**fed)

    described = ", ".join(f"{key}={_describe(value)}" for key, value in arguments.items())
    return graph(f"{op_name}({described})", build)


def node(op_name, /, *inputs, **attrs):
    """Adds an op that tf.raw_ops hides, and returns its outputs, or the op if it has none."""
    signature = {attr.name: attr for attr in op_def_registry.get(op_name).attr}
    values = {
        key: op_def_library.value_to_attr_value(value, signature[key].type, key)
        for key, value in attrs.items()
    }
    name = op_name.lstrip("_")
    operation = tf.get_default_graph().create_op(op_name, list(inputs), name=name, attrs=values)
    return operation.outputs or operation


def graph(name, build):
    return Case(name, lambda feed: [build(feed)])


def steps(name, build):
    return Case(name, build, stateful=True)


def on_device(name, build):
    """For nodes that name their device, which differs between the two: `build(feed, device)`."""
    return Case(name, lambda *both: [build(*both)], stateful=True, names_device=True)


def sample(dtype, *shape, low=-4, high=4, seed=0):
    """Uniform values in [low, high) that depend on the arguments alone. `dtype` may be a DType."""
    dtype = tf.as_dtype(dtype)
    random = np.random.default_rng(zlib.crc32(repr((dtype.name, shape, seed)).encode()))
    values = random.uniform(max(low, 0) if dtype.is_unsigned else low, high, shape)
    if dtype.is_complex:
        values = values + 1j * random.uniform(low, high, shape)
    elif dtype.is_bool:
        values = values < (low + high) / 2
    elif dtype.is_integer:
        values = np.floor(values)
    elif dtype == tf.string:
        values = np.asarray(values).astype("S12")
    return np.asarray(values).astype(dtype.as_numpy_dtype)


def _describe(value):
    if isinstance(value, np.ndarray | np.generic):
        values = f"={value.tolist()}" if 0 < value.size <= 6 else ""
        return f"{value.dtype}{list(value.shape)}{values}"
    if isinstance(value, list | tuple):
        return "[%s%s]" % (", ".join(map(_describe, value[:8])), ", ..." * (len(value) > 8))
    return "%.60r" % (value,)


def _as_array(value, fixed_type):
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    if fixed_type:
        return np.array(value, tf.as_dtype(fixed_type).as_numpy_dtype)
    array = np.array(value)
    python_types = {"f": np.float32, "i": np.int32, "S": object, "U": object}
    return np.array(value, python_types.get(array.dtype.kind, array.dtype))


def _build(case, *device):
    """Adds the case to the default graph. Returns its steps and its feeds."""
    feeds = {}

    def feed(value, dtype=None):
        array = _as_array(value, dtype)
        placeholder = tf.placeholder(tf.as_dtype(array.dtype))
        feeds[placeholder] = array
        return placeholder

    try:
        return case.build(feed, *device), feeds
    except Exception as error:
        error.add_note(f"while building {case.name}")
        raise


def _run(session, fetches, feeds):
    # Stock shares a fed array that happens to be aligned, and a few ops write to their input.
    copies = {placeholder: array.copy() for placeholder, array in feeds.items()}
    try:
        return session.run(fetches, copies)
    except tf.errors.OpError as error:
        return error


def _failed(outcome):
    return isinstance(outcome, tf.errors.OpError)


def _summary(outcome):
    if not _failed(outcome):
        return "no error"
    cause = outcome.message.partition("Original stack trace")[0].strip().splitlines()[-2:]
    return "%s (%.300s)" % (error_codes_pb2.Code.Name(outcome.error_code), " ".join(cause))


def _value_difference(ours, stock, rtol, atol):
    if stock is None:  # An operation, run for its effect.
        return None
    ours, stock = (np.array(x, object if isinstance(x, bytes) else None) for x in (ours, stock))
    if (ours.dtype, ours.shape) != (stock.dtype, stock.shape):
        return f"got {ours.dtype}{list(ours.shape)}, stock has {stock.dtype}{list(stock.shape)}"
    dtype = tf.as_dtype(stock.dtype)
    if dtype.is_floating or dtype.is_complex:
        wide = np.complex128 if dtype.is_complex else np.float64
        with np.errstate(all="ignore"):
            same = np.isclose(ours.astype(wide), stock.astype(wide), rtol, atol, equal_nan=True)
    else:
        same = ours == stock
    if np.all(same):
        return None
    wrong = np.argwhere(np.logical_not(same))
    at = tuple(wrong[0].tolist())
    return f"{len(wrong)} of {stock.size} differ; at {at} got {ours[at]!r}, stock {stock[at]!r}"


def _step_difference(ours, stock, rtol, atol):
    if _failed(ours) or _failed(stock):
        if _failed(ours) and _failed(stock) and ours.error_code == stock.error_code:
            return None
        return f"got {_summary(ours)}, stock has {_summary(stock)}"
    outputs = zip(tf.nest.flatten(ours), tf.nest.flatten(stock), strict=True)
    for index, pair in enumerate(outputs):
        if difference := _value_difference(*pair, rtol, atol):
            return f"output {index}: {difference}"
    return None


def stock_session():
    """Unoptimized, and placing only what a step needs, so that one case cannot fail another."""
    config = tf.ConfigProto(operation_timeout_in_ms=STEP_TIMEOUT_MS)
    config.device_count["CPU"] = NUM_DEVICES
    config.graph_options.place_pruned_graph = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.Session(config=config)


class Comparer:
    """What the `compare` fixture yields. `cluster` has one task, in the job "worker"."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.ops_reached = set()

    def __call__(self, cases, rtol=0.0, atol=0.0):
        __tracebackhide__ = True
        cases = [cases] if isinstance(cases, Case) else list(cases)
        assert cases, "the table is empty"
        batches = [[case] for case in cases if case.stateful]
        batches += itertools.batched((c for c in cases if not c.stateful), CASES_PER_GRAPH)
        problems = [line for batch in batches for line in self._check(batch, (rtol, atol))]
        if problems:
            heading = f"{len(problems)} of {len(cases)} cases differ from stock:"
            pytest.fail("\n".join([heading, *problems[:MAX_REPORTED]]))

    def session(self):
        """A session of the task on the default graph, with state of its own."""
        config = tf.ConfigProto(isolate_session_state=True, operation_timeout_in_ms=STEP_TIMEOUT_MS)
        return tf.Session(self.cluster.target("worker"), config=config)

    def _check(self, cases, tolerance):
        with tf.Graph().as_default():
            built = [None if case.names_device else _build(case) for case in cases]
            with self.session() as ours, stock_session() as stock:
                for case, common in zip(cases, built):
                    print(case.name, flush=True)
                    fetches, feeds = common or _build(case, stock.list_devices()[0])
                    expected = [_run(stock, step, feeds) for step in fetches]
                    fetches, feeds = common or _build(case, ours.list_devices()[0])
                    actual = [_run(ours, step, feeds) for step in fetches]
                    self._fail_if_dead(case, actual)
                    self._note_ops(fetches, feeds, expected)
                    if problem := _problem(case, actual, expected, case.tolerance or tolerance):
                        yield f"{case.name}\n    {problem}"

    def alone(self, case):
        """The result or error of a one-step case on the task, for inputs that stock dies of."""
        with tf.Graph().as_default():
            (fetches,), feeds = _build(case)
            with self.session() as session:
                outcome = _run(session, fetches, feeds)
        self._fail_if_dead(case, [outcome])
        return outcome

    def on_stock(self, case):
        """As `alone`, but on stock."""
        with tf.Graph().as_default(), stock_session() as stock:
            (fetches,), feeds = _build(case)
            return _run(stock, fetches, feeds)

    def where_stock_fails(self, case):
        """As `alone`, for a case of an op that stock cannot run at all. It counts as reached."""
        with tf.Graph().as_default(), stock_session() as stock:
            (fetches,), feeds = _build(case)
            assert _failed(_run(stock, fetches, feeds)), f"stock runs {case.name}, so compare it"
            self.ops_reached |= needed_ops(fetches, feeds)
        outcome = self.alone(case)
        assert not _failed(outcome), _summary(outcome)
        return outcome

    def _note_ops(self, fetches, feeds, outcomes):
        succeeded = [step for step, outcome in zip(fetches, outcomes) if not _failed(outcome)]
        self.ops_reached |= needed_ops(succeeded, feeds)
        self.ops_reached |= {error.op.type for error in filter(_failed, outcomes) if error.op}

    def _fail_if_dead(self, case, outcomes):
        if any(isinstance(outcome, tf.errors.UnavailableError) for outcome in outcomes):
            log = self.cluster.log("worker")[-3000:]
            self.cluster.kill("worker")
            self.cluster.start("worker")
            pytest.fail(f"lost the task during {case.name}\n{log}")


def _problem(case, actual, expected, tolerance):
    error = next(filter(_failed, expected), None)
    if case.fails is not None and case.fails != (error is not None):
        return f"the case is {'' if case.fails else 'not '}marked failing; stock: {_summary(error)}"
    for index, pair in enumerate(zip(actual, expected)):
        if difference := _step_difference(*pair, *tolerance):
            return f"step {index}: {difference}" if case.stateful else difference
    return None
