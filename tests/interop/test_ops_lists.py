"""The kernels of lib/kernels/lists, against stock's."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import control_flow_util

from op_compare import graph, sample

raw = tf.raw_ops
CUBE = sample(np.float32, 3, 4, 5)
MATRIX = sample(np.float32, 2, 3)
FLOAT = {"element_dtype": tf.float32}


def table(good, bad):
    return [graph(f"good {i}", build) for i, build in enumerate(good)] + [
        graph(f"bad {i}", build).failing() for i, build in enumerate(bad)
    ]


def stacked(handle):
    return raw.TensorListStack(input_handle=handle, element_shape=-1, **FLOAT)


def reserved(feed, size, shape=-1, **items):
    """A list in which the argument `at2` sets item 2."""
    handle = raw.TensorListReserve(element_shape=feed(shape), num_elements=feed(size), **FLOAT)
    for key, item in items.items():
        handle = raw.TensorListSetItem(input_handle=handle, index=int(key[2:]), item=feed(item))
    return opaque(handle)


def opaque(handle):
    """Hides from the client what it has inferred, so that it is the kernels that check."""
    return raw.Unpack(value=raw.Pack(values=[handle]), num=1)[0]


def test_lists(compare):
    def push_and_pop(feed, limit=-1, pops=1):
        handle = raw.EmptyTensorList(element_shape=[-1, 3], max_num_elements=feed(limit), **FLOAT)
        for item in (MATRIX, sample(np.float32, 1, 3)):
            handle = raw.TensorListPushBack(input_handle=handle, tensor=feed(item))
        for _ in range(pops):
            handle, last = raw.TensorListPopBack(input_handle=handle, element_shape=-1, **FLOAT)
        shape = raw.TensorListElementShape(input_handle=handle, shape_type=tf.int64)
        return last, stacked(handle), raw.TensorListLength(input_handle=handle), shape

    def get(handle, index):
        return raw.TensorListGetItem(input_handle=handle, index=index, element_shape=-1, **FLOAT)

    def gather(handle, indices):
        return raw.TensorListGather(input_handle=handle, indices=indices, element_shape=-1, **FLOAT)

    def concat(handle, leading=()):
        leading = np.array(leading, np.int64)
        return raw.TensorListConcatV2(
            input_handle=handle, element_shape=-1, leading_dims=leading, **FLOAT
        )

    def split(feed, lengths):
        lengths = feed(lengths, tf.int64)
        return raw.TensorListSplit(tensor=feed(CUBE), element_shape=[-1, 4, 5], lengths=lengths)

    def scatter(feed, indices, size):
        return raw.TensorListScatterV2(
            tensor=feed(MATRIX), indices=feed(indices), element_shape=-1, num_elements=size
        )

    def scatter_into(feed):
        handle = reserved(feed, 2, at0=sample(np.float32, 3))
        return raw.TensorListScatterIntoExistingList(
            input_handle=handle, tensor=MATRIX, indices=[2, 1]
        )

    def scatter_v1(feed, indices):
        return raw.TensorListScatter(tensor=feed(MATRIX), indices=feed(indices), element_shape=-1)

    def from_tensor(feed, shape):
        return raw.TensorListFromTensor(tensor=feed(CUBE), element_shape=feed(shape))

    def resize(feed, size):
        return raw.TensorListResize(input_handle=from_tensor(feed, -1), size=feed(size))

    good = [
        push_and_pop,
        lambda feed: stacked(reserved(feed, 3, at1=MATRIX)),
        lambda feed: [stacked(reserved(feed, size, [2])) for size in (0, 2)],
        lambda feed: [get(reserved(feed, 3, at1=MATRIX), index) for index in (0, 1)],
        lambda feed: gather(from_tensor(feed, [4, -1]), [2, 0, 2]),
        lambda feed: [stacked(resize(feed, size)) for size in (1, 5)],
        lambda feed: concat(split(feed, [1, 0, 2])),
        lambda feed: concat(reserved(feed, 3, at0=MATRIX)),
        lambda feed: concat(reserved(feed, 3, at0=MATRIX, at2=sample(np.float32, 1, 3)), [2, 4, 1]),
        lambda feed: concat(reserved(feed, 0, [-1, 3])),
        lambda feed: [stacked(scatter(feed, [3, 1], size)) for size in (-1, 6)],
        lambda feed: stacked(scatter_into(feed)),
        lambda feed: stacked(scatter_v1(feed, [3, 1])),
        lambda feed: stacked(raw.ZerosLike(x=reserved(feed, 2, at1=MATRIX))),
        lambda feed: stacked(
            raw.AddN(
                inputs=[reserved(feed, 3, at1=MATRIX), reserved(feed, 3, at0=MATRIX, at1=MATRIX)]
            )
        ),
    ]
    bad = [
        lambda feed: push_and_pop(feed, limit=1),
        lambda feed: push_and_pop(feed, pops=3),
        lambda feed: stacked(reserved(feed, -1)),
        lambda feed: stacked(reserved(feed, 2)),
        lambda feed: stacked(reserved(feed, 0)),
        lambda feed: stacked(reserved(feed, 2, at0=MATRIX, at1=CUBE)),
        lambda feed: stacked(reserved(feed, 1, at1=MATRIX)),
        lambda feed: stacked(reserved(feed, 1, [2], at0=MATRIX)),
        lambda feed: get(reserved(feed, 1, [2]), 1),
        lambda feed: gather(reserved(feed, 1, [2]), [1]),
        lambda feed: stacked(from_tensor(feed, [5, 4])),
        lambda feed: concat(split(feed, [1, 1])),
        lambda feed: concat(reserved(feed, 1, at0=1.0)),
        lambda feed: stacked(scatter(feed, [3, 1], 2)),
        lambda feed: stacked(scatter(feed, [0, -1], -1)),
    ]
    compare(table(good, bad))


def test_batches_of_lists(compare):
    def pair(feed, shape=(3,)):
        return tf.stack([reserved(feed, 1, shape), reserved(feed, 2, shape, at1=MATRIX[0])])

    def push(feed, rows):
        return raw.TensorListPushBackBatch(input_handles=pair(feed), tensor=feed(rows))

    def join(a, b):
        return raw.TensorListConcatLists(input_a=a, input_b=b, **FLOAT)

    def contents(lists):
        return [stacked(each) for each in tf.unstack(lists, 2)]

    def concat(handle, shape=None):
        return raw.TensorListConcat(input_handle=handle, element_shape=shape, **FLOAT)

    def join_with_itself(feed):
        lists = pair(feed)
        return contents(join(lists, lists)) + contents(lists)

    good = [
        lambda feed: contents(push(feed, MATRIX)),
        lambda feed: contents(join(pair(feed), push(feed, MATRIX))),
        join_with_itself,
        lambda feed: concat(reserved(feed, 2, at0=MATRIX, at1=MATRIX[:1])),
        lambda feed: concat(reserved(feed, 0), [None, 3]),
    ]
    bad = [
        lambda feed: contents(push(feed, MATRIX[:1])),
        lambda feed: contents(push(feed, MATRIX[:, :2])),
        lambda feed: contents(push(feed, 1.0)),
        lambda feed: contents(join(pair(feed), pair(feed, [-1]))),
        lambda feed: concat(reserved(feed, 2)),
    ]
    compare(table(good, bad))


def test_stacks(compare):
    def stack(limit=-1, pops=1, closed=False):
        def build(feed):
            handle = raw.StackV2(max_size=feed(limit), elem_type=tf.float32)
            last = handle
            for value in (feed(MATRIX), feed(CUBE)):
                with tf.control_dependencies([last]):
                    last = raw.StackPushV2(handle=handle, elem=value)
            with tf.control_dependencies([last]):
                last = raw.StackCloseV2(handle=handle) if closed else last
            for _ in range(pops):
                with tf.control_dependencies([last]):
                    last = raw.StackPopV2(handle=handle, elem_type=tf.float32)
            return last

        return build

    good = [stack(), stack(limit=2, pops=2), stack(pops=0, closed=True)]
    compare(table(good, bad=[stack(limit=1), stack(pops=3), stack(closed=True)]))


class Array:
    """A TensorArray, about which the client checks nothing. A method that writes returns it."""

    def __init__(self, feed, size, dtype=tf.float32, **attrs):
        self.feed, self.dtype = feed, dtype
        self.handle, self.flow = raw.TensorArrayV3(size=feed(size), dtype=dtype, **attrs)
        self.handle = tf.placeholder_with_default(self.handle, None)

    def call(self, op, **arguments):
        return op(handle=self.handle, flow_in=self.flow, **arguments)

    def change(self, op, **inputs):
        self.flow = self.call(op, **{key: self.feed(value) for key, value in inputs.items()})
        return self

    def write(self, index, value):
        return self.change(raw.TensorArrayWriteV3, index=index, value=value)

    def scatter(self, indices, value):
        return self.change(raw.TensorArrayScatterV3, indices=indices, value=value)

    def split(self, lengths, value):
        return self.change(raw.TensorArraySplitV3, lengths=np.int64(lengths), value=value)

    def gradient(self, source="a", leading=None):
        if leading is None:
            self.handle, self.flow = self.call(raw.TensorArrayGradV3, source=source)
        else:
            shape = {"shape_to_prepend": self.feed(leading), "source": source}
            self.handle, self.flow = self.call(raw.TensorArrayGradWithShape, **shape)
        return self

    def after(self, effect):
        with tf.control_dependencies([effect]):
            self.flow = tf.identity(self.flow)
        return self

    def after_reading(self, index):
        return self.after(self.read(index))

    def closed(self):
        with tf.control_dependencies([self.flow]):
            return self.after(raw.TensorArrayCloseV3(handle=self.handle))

    def read(self, index, dtype=None):
        return self.call(raw.TensorArrayReadV3, index=self.feed(index), dtype=dtype or self.dtype)

    def gather(self, indices, **attrs):
        indices = self.feed(np.int32(indices))
        return self.call(raw.TensorArrayGatherV3, indices=indices, dtype=self.dtype, **attrs)

    def concat(self, **attrs):
        return self.call(raw.TensorArrayConcatV3, dtype=self.dtype, **attrs)

    def size(self):
        return self.call(raw.TensorArraySizeV3)


def test_tensor_arrays(compare):
    row, growing = MATRIX[0], {"dynamic_size": True}

    def round_trip(dtype):
        rows = sample(dtype, 3, 2)
        return lambda f: Array(f, 3, dtype).scatter([2, 0, 1], rows).gather([0, 2])

    good = [
        *map(round_trip, (tf.half, tf.bfloat16, tf.float64, tf.int64, tf.bool, tf.string)),
        lambda f: Array(f, 2).write(1, row).read(1),
        lambda f: Array(f, 2, element_shape=[2]).read(0),
        lambda f: Array(f, 2, identical_element_shapes=True).write(0, row).read(1),
        lambda f: Array(f, 2).write(0, row).gather([1, 0], element_shape=[3]),
        lambda f: Array(f, 1, clear_after_read=False).write(0, row).after_reading(0).read(0),
        lambda f: Array(f, 0, **growing).write(4, row).size(),
        lambda f: Array(f, 0, **growing).scatter([5, 1], MATRIX).size(),
        lambda f: Array(f, 0, **growing).split([1, 0, 2], CUBE).concat(),
        lambda f: Array(f, 0).gather([], element_shape=[2, 3]),
        lambda f: Array(f, 0).concat(element_shape_except0=[3]),
        lambda f: Array(f, 2).write(0, row).gradient().read(0),
        lambda f: Array(f, 2).write(0, row).gradient(leading=[2]).read(0),
        lambda f: Array(f, 1, element_shape=[3]).gradient().read(3),
        lambda f: Array(f, 1).write(0, row).gradient().write(0, row).write(0, 2 * row).read(0),
        lambda f: Array(f, 2).split([2, 1], CUBE).gradient().write(1, CUBE[:1]).concat(),
    ]
    bad = [
        lambda f: Array(f, -1).size(),
        lambda f: Array(f, [1, 2]).size(),
        lambda f: Array(f, 1).write(1, row).size(),
        lambda f: Array(f, 1, **growing).write(-1, row).size(),
        lambda f: Array(f, 1).write([0], row).size(),
        lambda f: Array(f, 1).write(0, 1).size(),
        lambda f: Array(f, 1).write(0, row).write(0, row).size(),
        lambda f: Array(f, 1, element_shape=[2]).write(0, row).size(),
        lambda f: Array(f, 1, element_shape=[3]).after_reading(0).write(0, row).size(),
        lambda f: Array(f, 2, identical_element_shapes=True).write(0, row).write(1, 1.0).size(),
        lambda f: Array(f, 1).read(0),
        lambda f: Array(f, 1).read(1),
        lambda f: Array(f, 1).write(0, row).read(0, tf.int32),
        lambda f: Array(f, 1).write(0, row).after_reading(0).read(0),
        lambda f: Array(f, 1).write(0, row).closed().read(0),
        lambda f: Array(f, 0).gather([]),
        lambda f: Array(f, 2).write(0, row).write(1, MATRIX).gather([0, 1]),
        lambda f: Array(f, 1).write(0, row).gather([0], element_shape=[2]),
        lambda f: Array(f, 2).scatter([0, 2], MATRIX).size(),
        lambda f: Array(f, 2).scatter([0], MATRIX).size(),
        lambda f: Array(f, 0).concat(),
        lambda f: Array(f, 1).write(0, 1.0).concat(),
        lambda f: Array(f, 2).write(0, MATRIX).write(1, MATRIX.T).concat(),
        lambda f: Array(f, 2).split([1, 1], CUBE).size(),
        lambda f: Array(f, 3).split([1, 2], CUBE).size(),
        lambda f: Array(f, 1).write(0, row).gradient().write(0, MATRIX).size(),
        lambda f: Array(f, 1).gradient().write(0, row).write(0, row).gradient("b").size(),
    ]
    closing = graph("close", lambda f: Array(f, 1).write(0, row).closed().flow.op)
    compare([*table(good, bad), closing])


@pytest.mark.parametrize("functional", [False, True])
def test_gradients_through_loops_over_arrays(compare, monkeypatch, functional):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", functional)

    def differentiated(function):
        def build(feed):
            x = tf.reshape(feed(CUBE / 4), CUBE.shape)
            y = function(x)
            return y, tf.gradients(tf.reduce_sum(y * y), x)

        return graph(function.__name__, build)

    def nested_maps(x):
        return tf.map_fn(lambda m: tf.map_fn(lambda row: tf.tanh(row) * x[0, 0], m), x)

    def scan(x):
        return tf.scan(lambda total, m: total * m + m, x, reverse=True)

    def read_twice(x):
        array = tf.TensorArray(tf.float32, 3, clear_after_read=False).unstack(x)
        return array.read(1) * array.read(1) + array.read(0)

    def growing(x):
        start = 0, tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[4, 5])
        loop = tf.while_loop(
            lambda i, _: i < 3, lambda i, a: (i + 1, a.write(i, x[i] * x[0])), start
        )
        return loop[1].concat()

    def split(x):
        return tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [2, 1]).read(1)

    compare(map(differentiated, [nested_maps, scan, read_twice, growing, split]), 1e-5, 1e-6)
