"""Ops that a stock master, a partitioner or an old client makes, here built node by node."""

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.framework.function import Defun

from op_compare import graph, node, on_device, op, sample, steps

raw = tf.raw_ops
MATRIX = sample(np.float32, 2, 3)
FLOAT = {"T": tf.float32}


def test_transfers(compare):
    def transfer(send, receive, value):
        def build(feed, device):
            tensor = feed(value)
            edge = {
                "tensor_name": "edge",
                "send_device": device.name,
                "recv_device": device.name,
                "send_device_incarnation": device.incarnation,
            }
            sent = node(send, tensor, T=tensor.dtype, **edge)
            return sent, node(receive, tensor_type=tensor.dtype, **edge)

        return on_device(f"{send} of {value.dtype}", build)

    compare(
        transfer(*pair, value)
        for pair in [("_Send", "_Recv"), ("_HostSend", "_HostRecv")]
        for value in (MATRIX, sample(tf.string, 2))
    )


def test_plumbing(compare):
    def regroup(feed):
        pair = {"N": 2, **FLOAT}
        array = node("_ListToArray", feed(MATRIX), feed(1.0), Tin=[tf.float32] * 2, **pair)
        return node("_ArrayToList", *array, out_types=[tf.float32] * 2, **pair)

    def switch(index):
        def build(feed):
            outputs = node("_SwitchN", feed(MATRIX), feed(index), num_outs=3, **FLOAT)
            return raw.Merge(inputs=outputs)

        return graph(f"_SwitchN({index})", build)

    def trigger(feed):
        dead, _ = raw.Switch(data=feed(1), pred=feed(True))
        with tf.control_dependencies([tf.identity(dead)]):
            fired = raw.ControlTrigger()
        value = feed(2)  # A feed that had the dependency would cut it off.
        with tf.control_dependencies([fired]):
            return tf.identity(value)

    def synchronize(feed):
        value = feed(2)
        with tf.control_dependencies([raw.SyncDevice()]):
            return tf.identity(value)

    def read_both(feed):
        pair = [tf.Variable(feed(x), validate_shape=False, use_resource=True) for x in (MATRIX, 1)]
        handles, types = [v.handle for v in pair], [v.dtype for v in pair]
        read = node("_ReadVariablesOp", *handles, N=2, dtypes=types)
        return [read, [v.initializer for v in pair], read]

    constant = {"value": tf.make_tensor_proto(MATRIX), "dtype": tf.float32}
    compare(
        [
            graph("regroup", regroup),
            *map(switch, (0, 1, 2, 7, -1)),
            graph("a trigger fires after a dead node", trigger),
            graph("SyncDevice", synchronize),
            graph("HostConst", lambda _: node("HostConst", **constant)),
            graph("_EagerConst", lambda feed: node("_EagerConst", feed(MATRIX), **FLOAT)),
            steps("_ReadVariablesOp", read_both).failing(),
        ]
    )


def test_seldom_used_ops(compare):
    def fake(_):
        return raw.Shape(input=raw.FakeParam(dtype=tf.int64, shape=[2, 3]))

    compare(
        [
            op("AccumulateNV2", inputs=[MATRIX, MATRIX * 3], shape=MATRIX.shape),
            op("CheckNumericsV2", tensor=MATRIX, message="fine"),
            op("CheckNumericsV2", tensor=[1.0, -np.inf], message="infinite").failing(),
            op("ConjugateTranspose", x=MATRIX, perm=[1, 0]),
            op("Empty", shape=[2, 3], dtype=tf.int32, init=True),
            op("Empty", shape=[-1], dtype=tf.int32).failing(),
            op("Inv", x=MATRIX),
            op("InvGrad", y=MATRIX, dy=MATRIX * 2),
            op("PreventGradient", input=MATRIX),
            op("PrintV2", input="printed", output_stream="stderr"),
            op("PrintV2", input=["not", "a scalar"]).failing(),
            graph("FakeParam", fake),
            graph("Placeholder", lambda _: tf.placeholder(tf.float32) + 1).failing(),
            graph("Timestamp", lambda _: tf.timestamp()).within(0, atol=600),
        ],
        rtol=1e-6,
    )


def test_ops_that_only_old_graphs_may_have(compare):
    def imported(name, inputs, **attrs):
        def build(feed):
            fed = {"name": "x", "op": "Placeholder", "attr": {"dtype": float_type}}
            nodes = [fed, {"name": "y", "op": name, "input": inputs, "attr": attrs}]
            old = tf.GraphDef(node=nodes, versions={"producer": 6})
            return tf.import_graph_def(old, {"x:0": feed(MATRIX)}, ["y:0"])

        return steps(name, build)

    float_type = {"type": "DT_FLOAT"}
    compare(imported("PlaceholderV2", [], dtype=float_type, shape={"shape": {}}).failing())
    # Stock's kernel asks for an attr that only TopKV2 has.
    largest = compare.where_stock_fails(imported("TopK", ["x"], T=float_type, k={"i": 2}))
    np.testing.assert_array_equal(largest, -np.sort(-MATRIX)[:, :2])


def test_functional_ops(compare):
    def defined(body):
        function = Defun(tf.float32, func_name=tf.get_default_graph().unique_name("f"))(body)
        function.add_to_graph(tf.get_default_graph())
        return function

    def branch(taken):
        def build(feed):
            branches = {
                "then_branch": defined(lambda x: x + 1),
                "else_branch": defined(lambda x: -x),
            }
            types = {"Tcond": tf.bool, "Tin": [tf.float32], "Tout": [tf.float32]}
            return node("_If", feed(taken), feed(MATRIX), **types, **branches)

        return graph(f"_If({taken})", build)

    def loop(feed):
        parts = {"cond": defined(lambda x: x < 100), "body": defined(lambda x: x * 3)}
        return node("_While", feed(1.0), T=[tf.float32], **parts)

    def case(feed):
        branches = [defined(lambda x: x + 1), defined(lambda x: -x)]
        return raw.StatelessCase(
            branch_index=feed(1), input=[feed(MATRIX)], Tout=[tf.float32], branches=branches
        )

    compare([branch(True), branch(False), graph("_While", loop), graph("StatelessCase", case)])


def test_references_through_control_flow(compare):
    def variable(feed, value):
        ref = raw.Variable(shape=[], dtype=tf.int32)
        return ref, raw.Assign(ref=ref, value=feed(value))

    def select(feed):
        refs, initializers = zip(variable(feed, 1), variable(feed, 2))
        picks = [raw.RefSelect(index=feed(index), inputs=refs) for index in (1, 2)]
        bump = raw.AssignAdd(ref=node("RefIdentity", picks[0], T=tf.int32)[0], value=5)
        return [initializers, bump, refs, picks[1]]

    def loop(feed):
        """Counts a variable up to 5, which passes round the loop as a reference."""
        ref, initializer = variable(feed, 0)
        entered = raw.RefEnter(data=ref, frame_name="loop", parallel_iterations=1)
        merged = raw.RefMerge(inputs=[entered, entered]).output
        limit, one = (
            raw.Enter(data=x, frame_name="loop", is_constant=True, parallel_iterations=1)
            for x in (5, 1)
        )
        leave, stay = raw.RefSwitch(data=merged, pred=raw.LoopCond(input=merged < limit))
        merged.op._update_input(1, raw.RefNextIteration(data=raw.AssignAdd(ref=stay, value=one)))
        return [initializer, tf.identity(raw.RefExit(data=leave)), ref]

    compare([steps("RefSelect", select).failing(), steps("loop", loop)])


def test_fusions(compare):
    def fused(name, *shapes, **attrs):
        def build(feed):
            inputs = [
                feed(sample(np.float32, *shape, low=0.1, high=1, seed=i))
                for i, shape in enumerate(shapes)
            ]
            return node(name, *inputs, **FLOAT, **attrs)[0]

        return graph(f"{name} {attrs}", build)

    images, volumes = (2, 5, 5, 4), (1, 3, 4, 4, 2)
    biased = {"num_args": 1, "fused_ops": ["BiasAdd", "Relu"]}
    window = {"strides": [1] * 4, "padding": "SAME", **biased}
    norm = {"U": tf.float32, "is_training": False, "num_side_inputs": 0, "activation_mode": "Relu"}
    compare(
        [
            fused("_FusedMatMul", (2, 3), (3, 4), (4,), **biased),
            fused("_FusedMatMul", (2, 3), (2, 4), (4,), **biased).failing(),
            fused(
                "_FusedConv2D",
                images,
                (3, 3, 4, 2),
                (2,),
                TArgs=[tf.float32],
                num_host_args=0,
                **window,
            ),
            fused("_FusedDepthwiseConv2dNative", images, (3, 3, 4, 2), (8,), **window),
            fused("_FusedConv3D", volumes, (2, 2, 2, 2, 3), (3,), **window | {"strides": [1] * 5}),
            fused("_FusedBatchNormEx", images, *[(4,)] * 4, **norm),
            fused("_MklSwish", (7,)),
            fused("_MklFusedMish", (7,)),
            fused("_MklLayerNorm", (3, 4), (4,), (4,)),
            fused("_MklFusedInstanceNorm", images, (4,), (4,), reduction_axes=[1, 2]),
            fused(
                "_MklFusedBatchMatMulV2",
                (2, 2, 3, 4),
                (2, 2, 4, 3),
                (),
                (2, 1, 3, 3),
                num_args=2,
                fused_ops=["Mul", "Add"],
            ),
            fused("_UnaryOpsComposition", (7,), op_names=["Sqrt", "Neg", "Exp"]),
        ],
        rtol=1e-4,
        atol=1e-5,
    )


def test_collectives(compare):
    def across_devices(name, first, second=None):
        def build(feed):
            group = {"group_size": 2, "group_key": 1, "instance_key": 1}
            outputs = []
            for index, member in enumerate([first, second or first]):
                with tf.device(f"/device:CPU:{index}"):
                    outputs.append(member(tf.identity(feed(MATRIX * (index + 1))), **group))
            return [outputs]

        return steps(name, build)

    mean, shape = {"merge_op": "Add", "final_op": "Div"}, {"shape": MATRIX.shape}
    compare(
        [
            across_devices(
                "reduce",
                lambda x, **g: raw.CollectiveReduce(input=x, subdiv_offsets=[0], **mean, **g),
            ),
            across_devices(
                "reduce V2",
                lambda x, **g: raw.CollectiveReduceV2(input=x, ordering_token=[], **mean, **g),
            ),
            across_devices(
                "gather", lambda x, **g: raw.CollectiveGather(input=x, shape=[4, 3], **g)
            ),
            across_devices(
                "gather V2", lambda x, **g: raw.CollectiveGatherV2(input=x, ordering_token=[], **g)
            ),
            across_devices(
                "broadcast",
                lambda x, **g: raw.CollectiveBcastSend(input=x, **shape, **g),
                lambda _, **g: raw.CollectiveBcastRecv(**FLOAT, **shape, **g),
            ),
            across_devices(
                "broadcast V2",
                lambda x, **g: raw.CollectiveBcastSendV2(input=x, **g),
                lambda _, **g: raw.CollectiveBcastRecvV2(**FLOAT, **shape, **g),
            ),
        ]
    )
