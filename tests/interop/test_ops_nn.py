"""Matrix products, convolution, pooling and normalization, and the fusions that stock sends."""

import itertools

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.grappler import tf_optimizer

from op_compare import graph, op, sample

CLOSE = {"rtol": 1e-4, "atol": 1e-4}
BOOLS = (False, True)


def floats(*shape, seed=0):
    return sample(np.float32, *shape, low=-1, high=1, seed=seed)


def whole(dtype, *shape):
    """Sums of these are exact in every type, and maxima often tie."""
    return sample(np.int32, *shape, low=0, high=3).astype(tf.as_dtype(dtype).as_numpy_dtype)


def with_gradients(name, layer, *inputs, **options):
    """A layer's output, and the gradients of half its squared norm."""

    def build(feed):
        fed = [feed(value) for value in inputs]
        output = layer(*fed, **options)
        return [output, tf.gradients(output, fed, grad_ys=output)]

    return graph(f"{name} {[(str(x.dtype), x.shape) for x in inputs]} {options}", build)


def raw(name, *inputs, **attrs):
    keys = {"AvgPool": ["value"]}.get(name, ["input", "filter"])

    def layer(*fed, **options):
        return getattr(tf.raw_ops, name)(**dict(zip(keys, fed)), **options)

    return with_gradients(name, layer, *inputs, **attrs)


def test_matmul(compare):
    sizes = ((1, 1, 1), (0, 3, 2), (2, 0, 3), (5, 7, 19), (1, 300, 40), (130, 170, 150))
    sizes += ((40, 300, 1536),)  # Multiplied in panels, where there is no AVX-512.
    compare(
        (
            op(
                "MatMul",
                a=floats(*((k, m) if ta else (m, k))),
                b=floats(*((n, k) if tb else (k, n)), seed=1),
                transpose_a=ta,
                transpose_b=tb,
            )
            for (m, k, n), ta, tb in itertools.product(sizes, BOOLS, BOOLS)
        ),
        **CLOSE,
    )
    types = (tf.float64, tf.float16, tf.bfloat16, tf.int32, tf.int64, tf.complex64)
    compare(op("MatMul", a=whole(t, 9, 20), b=whole(t, 20, 140)) for t in types)
    compare(op("SparseMatMul", a=whole(tf.bfloat16, 4, 3), b=whole(tf.float32, 3, 5)))
    compare(op("MatMul", a=[[2**30, 3]], b=[[6], [1]]))


def test_batch_matmul(compare):
    batches = (([], [2]), ([3], []), ([2, 1], [3]), ([0], [1]), ([2, 3], [2, 3]))
    cases = [
        op("BatchMatMulV2", x=sample(t, *a, n, n), y=sample(t, *b, n, n), adj_x=ax, adj_y=not ax)
        for (a, b), (t, n), ax in itertools.product(
            batches, ((np.float32, 3), (np.float32, 40), (np.complex128, 3)), BOOLS
        )
    ]
    cases.append(op("BatchMatMul", x=floats(2, 3, 4), y=floats(2, 4, 5)))
    cases.append(op("BatchMatMulV3", x=floats(2, 3, 4), y=floats(4, 5), Tout=tf.float32))
    int8 = sample(np.int8, 2, 3, 3, low=-128, high=128)
    cases.append(op("BatchMatMulV3", x=int8, y=int8, Tout=tf.int32))
    compare(cases, **CLOSE)


WINDOWS = [
    {"strides": [1, 1, 1, 1], "padding": "SAME"},
    {"strides": [1, 2, 2, 1], "padding": "SAME"},
    {"strides": [1, 3, 3, 1], "padding": "VALID"},
    {"strides": [1, 1, 1, 1], "padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 0, 1, 0, 0]},
]


def test_conv2d(compare):
    x = floats(2, 9, 8, 6)
    filters = (floats(3, 2, 6, 17), floats(3, 3, 6, 4))
    cases = [raw("Conv2D", x, f, **window) for f in filters for window in WINDOWS]
    cases.append(raw("Conv2D", x, filters[0], dilations=[1, 2, 3, 1], **WINDOWS[0]))
    cases.append(raw("Conv2D", x, floats(1, 1, 6, 5), **WINDOWS[3]))
    cases.append(raw("Conv2D", x, floats(3, 3, 9, 4), data_format="NCHW", **WINDOWS[0]))
    cases.append(raw("Conv2D", floats(8, 32, 32, 3) / 8, floats(3, 3, 3, 32), **WINDOWS[0]))
    cases.append(op("Conv2D", input=x, filter=floats(3, 3, 2, 9), **WINDOWS[1]))
    cases.append(
        op(
            "Conv2DBackpropInput",
            input_sizes=[9, 8],
            filter=floats(3, 3, 2, 6),
            out_backprop=x,
            **WINDOWS[0],
        )
    )
    compare(cases, **CLOSE)
    compare(
        raw("Conv2D", whole(t, 1, 3, 3, 2), whole(t, 2, 2, 2, 1), **WINDOWS[1])
        for t in (tf.float64, tf.float16, tf.bfloat16)
    )
    compare(
        op(
            "Conv2D",
            input=whole(tf.int32, 1, 5, 5, 2),
            filter=whole(tf.int32, 2, 2, 2, 3),
            **WINDOWS[1],
        )
    )


def test_depthwise_and_3d(compare):
    cases = [
        raw("DepthwiseConv2dNative", sample(t, 2, 9, 8, 5) / 4, sample(t, 3, 3, 5, m) / 4, **window)
        for t, m, window in itertools.product((np.float32, np.float64), (1, 2), WINDOWS)
    ]
    cases += [
        raw(
            "Conv3D",
            floats(2, 5, 6, 7, 3),
            floats(2, 3, 2, 3, 4),
            strides=[1, 2, 1, 2, 1],
            padding=p,
        )
        for p in ("SAME", "VALID")
    ]
    compare(cases, **CLOSE)


def test_pooling(compare):
    size = {"ksize": [1, 3, 3, 1]}
    cases = [
        raw(name, whole(t, 2, 9, 8, 19), **size, **window)
        for name, t, window in itertools.product(
            ("MaxPool", "AvgPool"), (tf.float32, tf.float64), WINDOWS[:3]
        )
    ]
    for name, padding in itertools.product(("MaxPool", "AvgPool"), ("SAME", "VALID")):
        halve = {"ksize": [1, 1, 2, 2], "strides": [1, 1, 2, 2], "padding": padding}
        cases.append(raw(name, floats(2, 3, 7, 6), data_format="NCHW", **halve))
        halve = {"ksize": [1, 2, 2, 2, 1], "strides": [1, 2, 1, 2, 1], "padding": padding}
        cases.append(raw(name + "3D", floats(2, 5, 4, 7, 3), **halve))
    cases.append(raw("MaxPool", floats(2, 9, 8, 3), **size, **WINDOWS[3]))
    cases.append(raw("MaxPoolV2", floats(2, 9, 8, 3), **size, **WINDOWS[1]))
    maxout = {"ksize": [1, 1, 1, 3], "strides": [1, 1, 1, 3], "padding": "VALID"}
    cases += [op(name, input=floats(2, 3, 4, 6), **maxout) for name in ("MaxPool", "MaxPoolV2")]
    cases.append(op("MaxPool", input=floats(2, 3, 4, 5), **maxout).failing())
    special = np.array([1, np.nan, 2, 0, *[-np.inf] * 4], np.float32).reshape(2, 2, 2, 1)
    cases.append(raw("MaxPool", special, ksize=[1, 2, 2, 1], **WINDOWS[1]))
    cases += [
        op("MaxPool", input=sample(t, 1, 5, 5, 3), **size, **WINDOWS[1])
        for t in (tf.float16, tf.bfloat16, tf.int64, tf.uint8)
    ]
    compare(cases, **CLOSE)


def test_maxima_and_where_they_lie(compare):
    cases = []
    for window, t in itertools.product(WINDOWS[:3], (tf.float32, tf.float64, tf.float16)):
        x, pool = whole(t, 2, 9, 8, 3), {"ksize": [1, 3, 2, 1], **window}
        for batch in BOOLS:

            def pooled(x, **options):
                return tf.raw_ops.MaxPoolWithArgmax(input=x, **options)[0]

            options = {"include_batch_in_index": batch, **pool}
            cases.append(op("MaxPoolWithArgmax", input=x, **options))
            cases.append(with_gradients("MaxPoolWithArgmax", pooled, x, **options))
        cases.append(raw("Dilation2D", x, whole(t, 2, 3, 3), rates=[1, 2, 1, 1], **window))

    def second_gradient(name, x, **options):
        def layer(x):
            y = getattr(tf.raw_ops, name)(input=x, **options)
            return tf.gradients(y, x, grad_ys=y * y)[0]

        return with_gradients(f"{name} twice {options}", layer, x)

    for name, window in itertools.product(("MaxPool", "MaxPoolV2"), WINDOWS[:3]):
        cases.append(second_gradient(name, floats(2, 9, 8, 3), ksize=[1, 3, 2, 1], **window))
    halve = {"ksize": [1, 2, 2, 2, 1], "strides": [1, 2, 1, 2, 1], "padding": "SAME"}
    compare([*cases, second_gradient("MaxPool3D", floats(2, 5, 4, 7, 3), **halve)], **CLOSE)


def test_local_response_normalization(compare):
    cases = [
        raw("LRN", floats(2, 3, 4, channels), depth_radius=radius, bias=2, alpha=0.3, beta=beta)
        for channels, radius in ((1, 2), (19, 0), (19, 2), (5, 9))
        for beta in (0.5, 0.75, 1.3)
    ]
    compare([*cases, raw("LRN", sample(tf.float16, 1, 2, 2, 9)).within(2e-2, 2e-2)], **CLOSE)


def ctc_loss(labels, lengths, dtype=np.float32, **attrs):
    indices = [(b, i) for b, row in enumerate(labels) for i in range(len(row))]
    return op(
        "CTCLoss",
        inputs=sample(dtype, 7, len(labels), 4),
        labels_indices=indices,
        labels_values=sum(labels, []),
        sequence_length=lengths,
        **attrs,
    )


def test_ctc(compare):
    labels = [[0, 1, 1, 2], [2], [1, 0, 3], [0, 0], [1]]
    cases = [
        ctc_loss(labels, [7, 3, 5, 2, 1], t, preprocess_collapse_repeated=p, ctc_merge_repeated=m)
        for t, p, m in itertools.product((np.float32, np.float64), BOOLS, BOOLS)
    ]
    cases.append(ctc_loss(labels, [3] * 5, ignore_longer_outputs_than_inputs=True))
    cases += [ctc_loss(labels, lengths).failing() for lengths in ([3] * 5, [8] * 5, [7])]
    cases += [ctc_loss([[1], row], [7, 7]).failing() for row in ([3, 1], [-1], [])]
    for merge, blank in itertools.product(BOOLS, (-1, 0, 3)):
        decoding = {"inputs": floats(9, 3, 3), "merge_repeated": merge, "blank_index": blank}
        case = op("CTCGreedyDecoder", sequence_length=[9, 0, 5], **decoding)
        cases.append(case.failing() if blank == 3 else case)
    cases.append(op("CTCGreedyDecoder", inputs=floats(2, 1, 3), sequence_length=[3]).failing())
    compare(cases, **CLOSE)


def batch_norm(name, x, channels, **attrs):
    moments = {"mean": floats(channels), "variance": floats(channels, seed=1) + 2}

    def build(feed):
        inputs = {"x": x, "scale": floats(channels, seed=2), "offset": floats(channels, seed=3)}
        fed = {key: feed(value) for key, value in {**inputs, **moments}.items()}
        outputs = getattr(tf.raw_ops, name)(**fed, **attrs)
        weights = feed(sample(x.dtype, *x.shape, low=-1, high=1, seed=4))
        defined = 5 if attrs["is_training"] else 3
        return [outputs[:defined], tf.gradients(outputs[0], [fed[key] for key in inputs], weights)]

    return graph(f"{name} {x.dtype}{x.shape} {attrs}", build)


def test_batch_norm(compare):
    cases = []
    for training in BOOLS:
        attrs = {"is_training": training, "exponential_avg_factor": 0.25}
        for name in ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"):
            cases.append(batch_norm(name, floats(4, 5, 3, 19), 19, **attrs))
        v3 = "FusedBatchNormV3"
        cases.append(batch_norm(v3, floats(8, 20, 20, 32) + 3, 32, is_training=training))
        cases.append(batch_norm(v3, floats(1, 1, 1, 2), 2, **attrs))
        cases.append(batch_norm(v3, floats(4, 5, 3, 2), 5, data_format="NCHW", **attrs))
        cases.append(batch_norm(v3, floats(4, 5, 3, 2, 3), 3, data_format="NDHWC", **attrs))
        cases.append(batch_norm(v3, sample(tf.float16, 4, 5, 3, 2), 2, **attrs).within(1e-2, 1e-2))
    compare(cases, rtol=1e-3, atol=1e-3)


def test_bad_arguments(compare):
    """Inputs of the wrong rank abort stock, so the unit tests have those."""
    x, valid = floats(1, 4, 4, 3), {"strides": [1, 1, 1, 1], "padding": "VALID"}
    kernel, three = floats(2, 2, 3, 3), floats(3)
    cases = [
        op("MatMul", a=floats(2, 3), b=floats(2, 3)),
        op("MatMul", a=floats(3), b=floats(3, 2)),
        op("BatchMatMul", x=floats(2, 2, 2), y=floats(1, 2, 2)),
        op("BatchMatMulV2", x=floats(2, 2, 2), y=floats(3, 2, 2)),
        op("Conv2D", input=x, filter=floats(2, 2, 2, 3), **valid),
        op("Conv2D", input=x, filter=floats(6, 6, 3, 3), **valid),
        op("Conv2D", input=x, filter=kernel, strides=[2, 1, 1, 1], padding="VALID"),
        op("MaxPoolV2", input=x, ksize=[1, 2, 2], **valid),
        op("MaxPoolV2", input=x, ksize=[2, 2, 2, 1], **valid),
        op("AvgPool", value=x, ksize=[1, 6, 6, 1], **valid),
        op("FusedBatchNormV3", x=x, scale=floats(2), offset=three, mean=three, variance=three),
        op("LRN", input=three),
        op("LRNGrad", input_grads=x, input_image=x, output_image=kernel),
        op("Dilation2D", input=x, filter=floats(2, 2, 2), rates=[1] * 4, **valid),
        op("MaxPoolGradGrad", orig_input=x, orig_output=x, grad=kernel, ksize=[1] * 4, **valid),
    ]
    compare(case.failing() for case in cases)


ACTIVATIONS = [
    tf.identity,
    tf.nn.relu,
    tf.nn.relu6,
    tf.nn.elu,
    tf.nn.leaky_relu,
    tf.tanh,
    tf.sigmoid,
    lambda x: x * tf.sigmoid(x),
    lambda x: x * tf.tanh(tf.nn.softplus(x)),
]


def fusable_layers(feed):
    """Layers that stock's remapper fuses, each followed by each activation."""

    def fixed(*shape, seed=0):
        """Some fusions need shapes, and the optimizer does not trust a placeholder's."""
        return tf.reshape(feed(floats(*shape, seed=seed)), shape)

    def bias(x):
        return tf.nn.bias_add(x, fixed(4))

    def normalize(x):
        moments = fixed(4, seed=1), fixed(4, seed=2) + 2
        return tf.nn.fused_batch_norm(x, fixed(4), fixed(4, seed=3), *moments, is_training=False)[0]

    def conv():
        return tf.nn.conv2d(fixed(2, 5, 5, 3), fixed(3, 3, 3, 4), 1, "SAME")

    def padded_conv3d():
        volume = tf.pad(fixed(1, 4, 4, 4, 2), [[0, 0], [1, 1], [1, 2], [0, 1], [0, 0]])
        return tf.nn.conv3d(volume, fixed(3, 3, 3, 2, 4), [1] * 5, "VALID")

    layers = [
        lambda: bias(tf.matmul(fixed(3, 5), fixed(4, 5), transpose_b=True)),
        lambda: tf.matmul(fixed(2, 2, 3, 5), fixed(2, 2, 5, 4)) * 0.5 + fixed(2, 1, 3, 4),
        lambda: bias(conv()),
        lambda: bias(conv()) + fixed(2, 5, 5, 4),
        lambda: normalize(conv()),
        lambda: normalize(fixed(2, 5, 5, 4)),
        lambda: bias(tf.nn.depthwise_conv2d(fixed(2, 5, 5, 2), fixed(3, 3, 2, 2), [1] * 4, "SAME")),
        lambda: bias(padded_conv3d()),
    ]
    outputs = [activate(layer()) for layer in layers for activate in ACTIVATIONS]
    # With an activation after this one, stock's remapper makes a node that has no op.
    outputs.append(bias(tf.matmul(fixed(3, 5), fixed(5, 4))) + fixed(3, 4))
    return [tf.identity(output) for output in outputs]


def test_what_a_stock_master_fuses(compare):
    feeds = {}

    def feed(value):
        placeholder = tf.placeholder(tf.float32, value.shape)
        feeds[placeholder.name] = value
        return placeholder

    with tf.Graph().as_default(), tf.device("/device:CPU:0"):
        outputs = fusable_layers(feed)
        fetches = [output.name for output in outputs]
        tf.get_collection_ref("train_op").extend(outputs)  # What the optimizer must keep.
        meta_graph = tf.train.export_meta_graph()
        unfused = tf.ConfigProto()
        unfused.graph_options.rewrite_options.disable_meta_optimizer = True
        with tf.Session(config=unfused) as stock:
            expected = stock.run(fetches, feeds)

    config = tf.ConfigProto()
    config.graph_options.rewrite_options.optimizers.append("remap")
    fused = tf_optimizer.OptimizeGraph(config, meta_graph)
    assert {"_FusedMatMul", "_FusedConv2D"} <= {node.op for node in fused.node}

    with tf.Graph().as_default():
        tf.import_graph_def(fused, name="")
        with compare.session() as ours:
            for name, actual, wanted in zip(fetches, ours.run(fetches, feeds), expected):
                np.testing.assert_allclose(actual, wanted, err_msg=name, **CLOSE)
