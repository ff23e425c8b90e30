"""A failed step shows the line of Python that made the op, wherever that op has ended up."""

import re

import pytest
import tensorflow as tf

from programs_eager import PS, WORKER, coordinate, failure_of, run

v1 = tf.compat.v1


def failing_steps():
    """Each fails in an op named `lookup`. The key ends with the function that has made it."""
    with tf.device(PS % 0):
        table, user = tf.Variable(tf.ones([10, 2])), tf.Variable(36)

    def on_ps():
        return tf.gather(table, user, name="lookup")

    def on_worker(index=None):
        return tf.gather(tf.ones([10, 2]), user if index is None else index, name="lookup")

    def function(body, **attributes):
        # The client reads no tag of a function whose name has <lambda> in it.
        def named(*arguments):
            return body(*arguments)

        return tf.function(named, autograph=False, experimental_attributes=attributes or None)

    def add_one(callee):
        return lambda *arguments: callee(*arguments) + 1

    def repeat(_, total):
        return 1, total + on_ps()

    opaque = function(add_one(function(on_worker)), _noinline=True)
    steps = {
        "plain on_ps": on_ps,
        "plain on_worker": on_worker,
        "nested on_ps": add_one(function(add_one(function(on_ps)))),
        "opaque on_worker": lambda: opaque(user.read_value()) + 1,
        "branch on_ps": lambda: tf.cond(user > 0, on_ps, lambda: tf.zeros([2])),
        "loop on_ps": lambda: tf.while_loop(lambda i, _: i < 1, repeat, [0, tf.zeros([2])])[1],
        "dataset on_worker": lambda: (
            tf.data.Dataset.range(36, 37).map(on_worker).get_single_element()
        ),
    }
    return steps, function


def places_in(message):
    """The nodes that the client has found, each with the functions of its traceback."""
    found = re.findall(r"Detected at node '?(\S+?)'? defined at .*\n((?:  .*\n|\n)*)", message)
    return {node: re.findall(r", in (\S+)", frames) for node, frames in found}


def fail_as_functions(spec):
    coordinator = coordinate(spec)[1]
    steps, function = failing_steps()
    return {name: failure_of(coordinator, function(step))[1] for name, step in steps.items()}


def test_a_function_shows_the_line_of_the_op_and_no_other(cluster):
    for name, message in run(fail_as_functions, cluster).items():
        if cluster.is_stock("worker") and name == "dataset on_worker":
            continue  # Stock gives a map's function no tag.
        places = places_in(message)
        if cluster.is_stock("worker"):
            # At times stock lists its own _Recv, which it has cancelled, as a second cause.
            for cancelled in re.findall(r"is cancelled\.\s+\[\[{{node (\S+/_\d+)}}", message):
                places.pop(cancelled, None)
        ((node, functions),) = places.items()
        assert node.endswith("lookup") and name.split()[1] in functions, (name, message)
        assert "36 is not in [0, 10)" in message


@pytest.mark.beyond_stock("it does not say which call an inlined op is of")
def test_a_session_shows_the_line_of_the_op_or_of_the_call_that_has_it(cluster):
    with tf.Graph().as_default(), v1.Session(cluster.target("worker")) as session:
        steps, _ = failing_steps()
        session.run(v1.global_variables_initializer())
        for name, step in steps.items():
            with tf.device(WORKER % 0), tf.name_scope("outer"):
                result = step()
            with pytest.raises(tf.errors.InvalidArgumentError, match="36 is not in") as raised:
                session.run(result)
            message = raised.value.message.partition("Original stack trace")[0]
            ((node, functions),) = places_in(message).items()
            assert node.startswith("outer") and functions, (name, message)
            if name.startswith("plain"):
                assert raised.value.op.name == node and name.split()[1] in functions
            else:
                assert re.search(r"{{node (\w+/)?lookup(_0)?}}", message), (name, message)
