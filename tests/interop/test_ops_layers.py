"""The rarer layers against stock: fused recurrent cells, fake quantization, fractional pooling."""

import itertools

import numpy as np
import tensorflow.compat.v1 as tf

from op_compare import graph, op, sample

raw = tf.raw_ops
CLOSE = {"rtol": 1e-4, "atol": 1e-4}
BOOLS = (False, True)


def floats(*shape, seed=0):
    return sample(np.float32, *shape, low=-1, high=1, seed=seed)


def test_conv(compare):
    plane = {"input": floats(2, 6, 7, 3), "filter": floats(2, 3, 3, 4), "strides": [1, 2, 1, 1]}
    plane |= {"padding": "SAME"}
    changes = [
        {},
        {"input": floats(2, 3, 6, 7, 3), "batch_dims": 2},
        {"strides": [1] * 4, "dilations": [1, 2, 2, 1], "padding": "VALID"},
        {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 3, 0, 0]},
        {"input": floats(2, 4, 5, 6, 3), "filter": floats(2, 2, 2, 3, 4), "strides": [1] * 5},
        {"input": sample(np.int32, 1, 4, 4, 2), "filter": sample(np.int32, 2, 2, 2, 2)},
    ]
    bad = [{"input": floats(2, 6, 7, 6)}, {"input": floats(6, 7, 3)}, {"strides": [1] * 5}]
    compare((op("Conv", **plane | change) for change in changes), **CLOSE)
    compare(op("Conv", **plane | change).failing() for change in bad)


def test_conv_takes_groups_and_channels_first(compare):
    x, w = floats(2, 6, 7, 4), floats(2, 3, 2, 6)
    attrs = {"filter": w, "strides": [1] * 4, "padding": "SAME"}
    first = {"input": x.transpose(0, 3, 1, 2), "data_format": "CHANNELS_FIRST"}
    output = compare.where_stock_fails(op("Conv", **first, groups=2, **attrs))
    expected = compare.alone(op("Conv2D", input=x, **attrs))
    np.testing.assert_allclose(output.transpose(0, 2, 3, 1), expected, **CLOSE)


def check_each_shape(compare, name, inputs, **attrs):
    """Stock dies of some of these."""
    for key, value in inputs.items():
        error = compare.alone(op(name, **inputs | {key: value[1:]}, **attrs))
        assert isinstance(error, tf.errors.InvalidArgumentError), key


def lstm_inputs(*time, dtype=np.float32):
    shapes = {"x": (*time, 3, 4), "cs_prev": (3, 5), "h_prev": (3, 5), "w": (9, 20), "b": (20,)}
    shapes |= {"wci": (5,), "wcf": (5,), "wco": (5,)}
    return {
        name: floats(*shape, seed=seed).astype(dtype)
        for seed, (name, shape) in enumerate(shapes.items())
    }


def test_lstm_cell(compare):
    saved = "i cs f o ci co cs_grad h_grad".split()
    saved = {name: floats(3, 5, seed=seed) for seed, name in enumerate(saved)}
    cases = [op("LSTMBlockCell", **lstm_inputs(dtype=np.float16)).within(0, 1e-2)]
    for peephole in BOOLS:
        inputs = lstm_inputs() | {"use_peephole": peephole}
        cases += [op("LSTMBlockCell", **inputs, cell_clip=clip) for clip in (-1, 0.5)]
        cases.append(op("LSTMBlockCellGrad", **inputs, **saved))
    compare(cases, **CLOSE)
    check_each_shape(compare, "LSTMBlockCellGrad", lstm_inputs() | saved, use_peephole=True)


def test_lstm_sequence_and_its_gradients(compare):
    def case(name, length, peephole):
        def build(feed):
            inputs = {key: feed(value) for key, value in lstm_inputs(4).items()}
            outputs = getattr(raw, name)(seq_len_max=length, use_peephole=peephole, **inputs)
            ends = [outputs.cs, outputs.h]
            # Stock leaves the gates of the later steps unset.
            gates = [output[:length] for output in outputs]
            return gates, ends, tf.gradients(ends, list(inputs.values()), ends)

        return graph(f"{name} {length} {peephole}", build)

    arguments = itertools.product(["BlockLSTM", "BlockLSTMV2"], [1, 3, 4], BOOLS)
    compare(itertools.starmap(case, arguments), **CLOSE)
    for length in -1, 5:
        error = compare.alone(op("BlockLSTM", seq_len_max=length, **lstm_inputs(4)))
        assert "seq_len_max must be in [0, 4]" in error.message


def test_lstm_sequence_gradient_in_the_second_order_of_gates(compare):
    """TensorFlow's gradient of BlockLSTMV2 does not make this op."""
    saved = "i cs f o ci co h cs_grad h_grad".split()
    saved = {name: floats(4, 3, 5, seed=seed) for seed, name in enumerate(saved)}
    inputs = lstm_inputs(4) | saved | {"seq_len_max": np.int64(4)}
    compare((op("BlockLSTMGradV2", **inputs, use_peephole=each) for each in BOOLS), **CLOSE)


def test_gru_cell(compare):
    inputs = {"x": floats(3, 4), "h_prev": floats(3, 5), "w_ru": floats(9, 10)}
    inputs |= {"w_c": floats(9, 5), "b_ru": floats(10), "b_c": floats(5)}
    saved = {name: floats(3, 5, seed=seed) for seed, name in enumerate(["r", "u", "c", "d_h"], 1)}
    cases = [op("GRUBlockCell", **inputs), op("GRUBlockCellGrad", **inputs, **saved)]
    compare(cases, **CLOSE)
    check_each_shape(compare, "GRUBlockCellGrad", inputs | saved)


def test_fake_quantization(compare):
    x, dy = sample(np.float32, 40, 5), floats(40, 5)
    ranges = [(-3.0, 2.5), (0.5, 3.0), (-3.1, -0.2), (-0.1, 63.65), (0.0, 0.0)]
    cases = []
    for attrs in {}, {"num_bits": 3, "narrow_range": True}, {"num_bits": 10}:
        forms = [("Args", *each) for each in ranges[:-1]] + [("Vars", *each) for each in ranges]
        for form, low, high in [*forms, ("VarsPerChannel", *zip(*ranges))]:
            both = {"inputs": x, "min": low, "max": high, **attrs}
            cases.append(op(f"FakeQuantWithMinMax{form}", **both))
            cases.append(op(f"FakeQuantWithMinMax{form}Gradient", gradients=dy, **both))
    bad = [
        op("FakeQuantWithMinMaxArgs", inputs=x, min=1, max=1),
        op("FakeQuantWithMinMaxArgs", inputs=x, num_bits=17),
        op("FakeQuantWithMinMaxArgsGradient", gradients=dy[0], inputs=x),
        op("FakeQuantWithMinMaxVars", inputs=x, min=[0.0], max=1.0),
        op("FakeQuantWithMinMaxVarsPerChannel", inputs=x, min=[0.0], max=[1.0]),
    ]
    compare(cases + [case.failing() for case in bad], rtol=1e-5, atol=1e-5)


def test_quantize_and_dequantize(compare):
    options = [{}, {"signed_input": False}, {"narrow_range": True, "num_bits": 3}]
    cases = []
    for dtype, axis in itertools.product([np.float32, np.float64], [-1, 1]):
        ends = [[-1, -3, 0], [2, 1, 3]] if axis == 1 else [-2.5, 3]
        both = dict(zip(["input_min", "input_max"], np.array(ends, dtype)), axis=axis)
        both["input"] = sample(dtype, 4, 3, 5)
        cases.append(op("QuantizeAndDequantizeV4Grad", gradients=both["input"] + 1, **both))
        for version, given, attrs in itertools.product("234", BOOLS, options):
            if given and axis == 1 and version != "3":
                continue  # Stock refuses the ranges that its documentation asks for.
            attrs = {"num_bits": 8, "range_given": given, **both, **attrs}
            cases.append(op(f"QuantizeAndDequantizeV{version}", **attrs))
    halves = {"input": [-2.5, -0.5, 0.5, 1.5], "input_min": -128.0, "input_max": 127.0}
    halves |= {"range_given": True}
    name = "QuantizeAndDequantizeV2"
    cases += [op(name, **halves, round_mode=mode) for mode in ("HALF_UP", "HALF_TO_EVEN")]
    cases.append(op(name, input=np.zeros(3, np.float32), input_min=0.0, input_max=0.0))
    bad = [{"input_min": 200.0}, {"num_bits": 0}, {"axis": 1}, {"axis": 0}]
    compare(cases + [op(name, **halves | change).failing() for change in bad], 1e-6, 1e-6)


def test_fractional_pooling(compare):
    def case(kind, dtype, **attrs):
        def build(feed):
            x = feed(sample(dtype, 2, 17, 23, 3, low=-50, high=50))
            y, rows, columns = getattr(raw, f"Fractional{kind}Pool")(
                value=x, pooling_ratio=[1, 1.44, 2.7, 1], deterministic=True, seed=7, **attrs
            )
            back = {"row_pooling_sequence": rows, "col_pooling_sequence": columns}
            back |= {"out_backprop": y, "overlapping": attrs["overlapping"]}
            if kind == "Max":
                return (
                    y,
                    rows,
                    columns,
                    raw.FractionalMaxPoolGrad(orig_input=x, orig_output=y, **back),
                )
            shape = tf.shape(x, out_type=tf.int64)
            return (
                y,
                rows,
                columns,
                raw.FractionalAvgPoolGrad(orig_input_tensor_shape=shape, **back),
            )

        return graph(f"{kind} {dtype} {attrs}", build)

    cases = [
        case(kind, dtype, pseudo_random=even, overlapping=overlapping)
        for kind, dtype in itertools.product(["Max", "Avg"], [np.float32, np.int64])
        for even, overlapping in itertools.product(BOOLS, BOOLS)
    ]
    good = {"value": floats(1, 4, 4, 2), "pooling_ratio": [1, 2, 2, 1]}
    bad = [{"pooling_ratio": ratios} for ratios in ([1, 5, 1, 1], [2, 1, 1, 2])]
    bad += [{"value": floats(4, 4)}, {"seed": 1}]
    cases.append(op("FractionalMaxPool", **good))
    cases += [op("FractionalAvgPool", **good | change).failing() for change in bad]
    compare(cases, **CLOSE)
    back = {"orig_input_tensor_shape": [1, 4, 4, 2], "out_backprop": floats(1, 2, 1, 2)}
    back |= {"col_pooling_sequence": [0, 4]}
    for rows in [-1, 2, 4], [0, 2, 9], [0, 3, 2], [0, 4], []:
        error = compare.alone(op("FractionalAvgPoolGrad", **back, row_pooling_sequence=rows))
        assert isinstance(error, tf.errors.InvalidArgumentError), rows


def test_argmax_in_int32(compare):
    window = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 1, 1], "padding": "SAME"}
    compare(op("MaxPoolWithArgmax", input=floats(2, 5, 4, 3), Targmax=tf.int32, **window))


def test_errors_have_the_words_that_clients_look_for(compare):
    x, wide = floats(1, 1, 1, 1), floats(1, 1, 1, 2)
    slide = {"strides": [1] * 4, "padding": "VALID"}
    conv, pool = {"input": x, "filter": x, **slide}, {"ksize": [1] * 4, **slide}
    back = {"orig_input": x, "orig_output": x, "grad": x, **pool}
    scatter = {"indices": [[0], [1]], "shape": [2, 3]}
    cases = {
        "strides in the batch and depth": op("Conv2D", **conv | {"strides": [2, 1, 1, 1]}),
        "filter must not have zero elements": op("Conv2D", **conv | {"filter": x[..., :0]}),
        "not yet supported on the batch": op("AvgPool", value=x, **pool | {"ksize": [2, 1, 1, 1]}),
        "Expected grad shape to be [1,1,1,1], but": op("MaxPoolGrad", **back | {"grad": wide}),
        "Expected orig_output shape": op("MaxPoolGradGrad", **back | {"orig_output": wide}),
        "Dimensions [0,1) of indices[shape=": op("ScatterNd", updates=floats(3, 3), **scatter),
        "Dimensions [1,2) of input[shape=": op("ScatterNd", updates=floats(2, 2), **scatter),
    }
    compare(case.failing() for case in cases.values())
    for words, case in cases.items():
        assert words in compare.alone(case).message


def test_batch_function(compare):
    def build(feed):
        weights = feed(floats(4, 2))

        @tf.nondifferentiable_batch_function(1, max_batch_size=8, batch_timeout_micros=100)
        def layer(x):
            return tf.matmul(x, weights)

        return layer(feed(floats(3, 4)))

    compare(graph("batch function", build), **CLOSE)
