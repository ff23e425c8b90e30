"""Finds the types of the ops that a step runs."""

import tensorflow.compat.v1 as tf


def needed_ops(fetches, feeds):
    """For a nest of fetches in the default graph, given the tensors that are fed."""
    leaves = tf.nest.flatten(fetches, expand_composites=True)
    pending = [getattr(leaf, "op", leaf) for leaf in leaves if leaf is not None]
    fed = {tensor.ref() for tensor in feeds}
    seen = set()
    while pending:
        operation = pending.pop()
        if operation not in seen:
            seen.add(operation)
            pending += [tensor.op for tensor in operation.inputs if tensor.ref() not in fed]
            pending += operation.control_inputs
    types = {operation.type for operation in seen}
    graph = tf.get_default_graph()
    if graph._functions:
        types |= _ops_in_callees([operation.node_def for operation in seen], graph)
    return types


def _ops_in_callees(nodes, graph):
    types, seen = set(), set()
    while nodes:
        for name in _names_in(nodes.pop()) - seen:
            seen.add(name)
            if function := graph._get_function(name):
                body = function.cached_definition.node_def
                types |= {"_Arg", "_Retval", *(node.op for node in body)}
                nodes += body
    return types


def _names_in(node):
    """All that a node names which may be a function."""
    functions = [f for value in node.attr.values() for f in (value.func, *value.list.func)]
    return {node.op, *(function.name for function in functions)}
