"""The private ops that stock's rewrites make.

A stock master sends a graph after Grappler's fusions. A TensorFlow 2 client sends the pieces of a
function after the rewrite to oneDNN's ops as well.
"""

import functools

import numpy as np
import tensorflow.compat.v1 as tf

from cluster import Cluster
from op_compare import graph, sample

CLOSE = {"rtol": 1e-3, "atol": 1e-4}


def floats(*shape, seed=0):
    return tf.constant(sample(np.float32, *shape, low=-1, high=1, seed=seed))


def bias(x):
    return tf.nn.bias_add(x, floats(x.shape[-1]))


def batch_norm(x, training=False, name="FusedBatchNormV3"):
    scale, offset, mean, variance = (floats(x.shape[-1], seed=i) + 2 for i in range(4))
    moments = {"mean": mean, "variance": variance, "is_training": training}
    return getattr(tf.raw_ops, name)(x=x, scale=scale, offset=offset, **moments)[0]


def layer_norm(x):
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, floats(4), floats(4, seed=1), 1e-3)


def instance_norm(x):
    mean, variance = tf.nn.moments(x, [1, 2], keepdims=True)
    scale, offset = floats(1, 1, 1, 4), floats(1, 1, 1, 4, seed=1)
    return tf.nn.batch_normalization(x, mean, variance, offset, scale, 1e-3)


def conv(x, padding="SAME"):
    return tf.nn.conv2d(x, floats(3, 3, 4, 4), 1, padding)


def conv3d(x, padding="SAME"):
    return tf.nn.conv3d(x, floats(2, 3, 3, 4, 4), [1] * 5, padding)


def depthwise(x):
    return tf.nn.depthwise_conv2d(x, floats(3, 3, 4, 2), [1] * 4, "SAME")


def pad(x):
    return tf.pad(x, [[0, 0], *[[1, 2]] * (len(x.shape) - 2), [0, 0]])


MATRIX, IMAGES, VOLUMES = (3, 4), (2, 5, 6, 4), (2, 3, 4, 5, 4)

# Each is followed by each activation.
FUSABLE = {
    "dense": (MATRIX, lambda x: bias(tf.matmul(x, floats(5, 4), transpose_b=True))),
    "dense_with_add": (MATRIX, lambda x: tf.matmul(x, floats(4, 5)) + floats(5)),
    "conv": (IMAGES, lambda x: bias(conv(x))),
    "residual": (IMAGES, lambda x: bias(conv(x)) + floats(*IMAGES, seed=1)),
    "conv_and_norm": (IMAGES, lambda x: batch_norm(conv(x))),
    "norm": (IMAGES, batch_norm),
    "instance_norm": (IMAGES, instance_norm),
    "depthwise": (IMAGES, lambda x: bias(depthwise(x))),
    "conv3d": (VOLUMES, lambda x: bias(conv3d(pad(x), "VALID"))),
}
ACTIVATIONS = {
    "none": tf.identity,
    "relu": tf.nn.relu,
    "relu6": tf.nn.relu6,
    "elu": tf.nn.elu,
    "leaky": tf.nn.leaky_relu,
    "leaky_by_a_tenth": lambda x: tf.nn.leaky_relu(x, 0.1),
    "tanh": tf.tanh,
    "sigmoid": tf.sigmoid,
    "swish": lambda x: x * tf.sigmoid(x),
    "mish": lambda x: x * tf.tanh(tf.nn.softplus(x)),
    "gelu": lambda x: tf.compat.v2.nn.gelu(x, approximate=False),
    "approximate_gelu": lambda x: tf.compat.v2.nn.gelu(x, approximate=True),
}
# Stock's remapper forgets this slope, and makes the other fusions without having kernels for them.
MISFUSED = {("residual", "leaky_by_a_tenth")}
WITHOUT_STOCK_KERNEL = {("residual", "mish"), ("conv_and_norm", "tanh"), ("conv_and_norm", "mish")}

# Each comes with its gradients.
PLAIN = {
    "dense_and_residual": (
        MATRIX,
        lambda x: bias(tf.matmul(x, floats(4, 4))) + floats(*MATRIX, seed=1),
    ),
    "attention": (IMAGES, lambda x: tf.matmul(x, x, transpose_b=True) * 0.5 + floats(2, 1, 6, 6)),
    "batch_matmul": (IMAGES, lambda x: tf.raw_ops.BatchMatMul(x=x, y=x, adj_y=True)),
    "einsum": (IMAGES, lambda x: tf.einsum("abcd,de->aceb", x, floats(4, 3))),
    "softmax": (IMAGES, lambda x: tf.nn.softmax(tf.transpose(x, [0, 3, 1, 2]))),
    "conjugate": (MATRIX, lambda x: tf.raw_ops.ConjugateTranspose(x=x, perm=[1, 0])),
    "layer_norm": (MATRIX, layer_norm),
    "chain": (MATRIX, lambda x: tf.sqrt(tf.exp(tf.sin(x)))),
    "conv": (IMAGES, conv),
    "conv_and_bias": (IMAGES, lambda x: bias(conv(x))),
    "padded_conv": (IMAGES, lambda x: conv(pad(x), "VALID")),
    "padded_conv_and_bias": (IMAGES, lambda x: tf.nn.relu(bias(conv(pad(x), "VALID")))),
    "conv3d": (VOLUMES, conv3d),
    "depthwise": (IMAGES, depthwise),
    "max_pool": (IMAGES, lambda x: tf.nn.max_pool2d(x, 2, 2, "SAME")),
    "avg_pool": (IMAGES, lambda x: tf.nn.avg_pool2d(x, 2, 2, "SAME")),
    "max_pool3d": (VOLUMES, lambda x: tf.nn.max_pool3d(x, 2, 2, "SAME")),
    "avg_pool3d": (VOLUMES, lambda x: tf.nn.avg_pool3d(x, 2, 2, "SAME")),
    "norm_v1": (IMAGES, lambda x: batch_norm(x, True, "FusedBatchNorm")),
    "norm_v2": (IMAGES, lambda x: batch_norm(x, True, "FusedBatchNormV2")),
    "norm_v3": (IMAGES, lambda x: tf.nn.relu(batch_norm(x, True))),
}


def activated(name, left_out=MISFUSED):
    shape, layer = FUSABLE[name]
    return [
        activate(layer(floats(*shape, seed=2 + i)))
        for i, (activation, activate) in enumerate(ACTIVATIONS.items())
        if (name, activation) not in left_out
    ]


def differentiated(name):
    """An output alone, which can be fused further, and the gradients of another."""
    shape, layer = PLAIN[name]
    alone, y = layer(floats(*shape, seed=2)), layer(floats(*shape, seed=3))
    constants = [op.outputs[0] for op in y.graph.get_operations() if op.type == "Const"]
    gradients = tf.gradients(
        y, [c for c in constants if c.dtype == tf.float32 and c.shape.rank], floats(*y.shape)
    )
    return [alone, *(gradient for gradient in gradients if gradient is not None)]


def unfolded(**rewrite_options):
    """The models' inputs are constants, and must not be folded away."""
    rewrite_options = {"constant_folding": "OFF", "min_graph_nodes": -1, **rewrite_options}
    options = {"optimizer_options": {"opt_level": "L0"}, "rewrite_options": rewrite_options}
    return tf.ConfigProto(graph_options=options)


def rewritten(model, name, **rewrite_options):
    """The graph that a stock task would run, and the names of its outputs."""
    metadata = tf.RunMetadata()
    with tf.Graph().as_default(), tf.Session(config=unfolded(**rewrite_options)) as stock:
        with tf.device("/device:CPU:0"):
            outputs = [tf.identity(output) for output in model(name)]
        options = tf.RunOptions(output_partition_graphs=True)
        stock.run(outputs, options=options, run_metadata=metadata)
    (partition,) = metadata.partition_graphs
    nodes = [node for node in partition.node if node.op != "_Retval"]
    for node in nodes:
        node.ClearField("device")
    return tf.GraphDef(node=nodes, versions=partition.versions), [x.name for x in outputs]


def test_onednn_ops(compare):
    runnable = functools.partial(activated, left_out=MISFUSED | WITHOUT_STOCK_KERNEL)
    graphs = [(name, *rewritten(runnable, name)) for name in FUSABLE]
    graphs += [(name, *rewritten(differentiated, name)) for name in PLAIN]
    graphs += [
        (name, *rewritten(differentiated, name, remapping="OFF"))
        for name in PLAIN
        if "conv" in name
    ]
    assert any(node.op == "_MklMatMul" for _, made, _ in graphs for node in made.node)

    def case(name, made, outputs):
        return graph(name, lambda feed: tf.import_graph_def(made, return_elements=outputs))

    def fused_layer_norm(feed):
        inputs = [floats(*MATRIX), floats(4), floats(4, seed=1)]
        return tf.get_default_graph().create_op("_MklLayerNorm", inputs, name="norm").outputs

    cases = [case(*each) for each in graphs]
    compare([*cases, graph("_MklLayerNorm", fused_layer_norm)], **CLOSE)


def test_a_stock_master_drives_our_task():
    models = [(activated, name) for name in FUSABLE] + [(differentiated, name) for name in PLAIN]
    with Cluster({"ps": 1, "worker": 1}, "ps") as cluster:
        for model, name in models:
            with tf.Graph().as_default():
                with tf.device("/job:ps/task:0/device:CPU:0"):
                    remote = [tf.identity(output) for output in model(name)]
                with tf.Session(cluster.target("worker"), config=unfolded()) as master:
                    actual = master.run(remote)
            with tf.Graph().as_default():
                with tf.Session(config=unfolded(disable_meta_optimizer=True)) as stock:
                    expected = stock.run(model(name))
            for index, pair in enumerate(zip(actual, expected, strict=True)):
                np.testing.assert_allclose(*pair, err_msg=f"{name} {index}", **CLOSE)
