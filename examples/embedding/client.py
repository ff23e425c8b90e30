"""Usage: python client.py grpc://HOST:PORT

Stock TensorFlow runs MovingAverage on a server that has it. Exits with 1 if the result is wrong.
"""

import sys

import tensorflow.compat.v1 as tf
from tensorflow.lite.python.convert import register_custom_opdefs

# The OpDef, in text format, of the signature in moving_average_op.cc.
OP_DEF = """
name: "MovingAverage"
input_arg { name: "x" type: DT_FLOAT }
output_arg { name: "average" type: DT_FLOAT }
attr { name: "decay" type: "float" default_value { f: 0.9 } }
is_stateful: true
"""
register_custom_opdefs([OP_DEF])


def moving_average(x: tf.Tensor, decay: float) -> tf.Tensor:
    op = x.graph.create_op("MovingAverage", [x], attrs={"decay": tf.AttrValue(f=decay)})
    op.outputs[0].set_shape(x.shape)  # An OpDef says nothing of shapes.
    return op.outputs[0]


def main() -> int:
    with tf.Graph().as_default(), tf.Session(sys.argv[1]) as session:
        average = moving_average(tf.constant([8.0, 16.0]), decay=0.5)
        results = [session.run(average).tolist() for _ in range(3)]
    print(results)
    return 0 if results == [[4, 8], [6, 12], [7, 14]] else 1


if __name__ == "__main__":
    sys.exit(main())
