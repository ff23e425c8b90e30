"""A large graph's first step, and what ten times the job costs."""

import contextlib
import functools
from collections.abc import Callable

import numpy as np
import tensorflow.compat.v1 as tf

import workloads
from cluster import Cluster
from report import Report
from timing import JOBS, assert_same, isolated_session, runners_of, seconds_of, take_turns
from workloads import PS, WORKER

MOST_GROWTH = 12


@functools.cache
def chain_graph(size: int) -> tf.Graph:
    """Ten chains of small ops that feed each other, and change task every thousand nodes."""
    graph_def = tf.GraphDef(versions={"producer": tf.GRAPH_DEF_VERSION})

    def add(op: str, *inputs: str, name: str = "") -> str:
        count = len(graph_def.node)
        device = (WORKER, PS)[count // 1000 % 2]
        node = graph_def.node.add(name=name or f"n{count}", op=op, input=inputs, device=device)
        node.attr["T" if inputs else "dtype"].type = tf.float32.as_datatype_enum
        if op == "AddN":
            node.attr["N"].i = len(inputs)
        return node.name

    chains = [add("Placeholder", name="x")]
    while len(chains) < 10:
        chains.append(add("Sin", chains[-1]))
    while len(graph_def.node) < size:
        chains = [add("Sub", add("Tanh", x), y) for x, y in zip(chains, chains[1:] + chains[:1])]
        chains = [add("Softsign", x) for x in chains]
    add("AddN", *chains, name="y")
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    return graph


def peak_mib(cluster: Cluster) -> float:
    return sum(cluster.memory_mib(job, field="VmHWM") for job in JOBS)


def first_step(size: int, layout: str) -> tuple[float, float, np.ndarray]:
    """From a new session to the first value: milliseconds, the tasks' growth in MiB, the value."""
    values = []
    with chain_graph(size).as_default(), Cluster(JOBS, layout) as cluster:
        idle = peak_mib(cluster)
        with isolated_session(cluster) as session:
            feeds = {"x:0": workloads.noise(8, scale=1)}
            seconds = seconds_of(lambda: values.append(session.run("y:0", feeds)))
        return seconds * 1e3, peak_mib(cluster) - idle, values[0]


def first_step_costs(sizes: list[int]) -> np.ndarray:
    """A row of time and memory for each size."""
    return np.median([[first_step(size, "all")[:2] for size in sizes] for _ in range(3)], axis=0)


def step_costs(build: Callable[[int], workloads.Step], sizes: list[int]) -> np.ndarray:
    """A row of time and memory for each size."""
    with contextlib.ExitStack() as stack:
        clusters = [stack.enter_context(Cluster(JOBS, "all")) for _ in sizes]
        idle = [peak_mib(cluster) for cluster in clusters]
        runners = []
        for cluster, size in zip(clusters, sizes):
            runners += stack.enter_context(runners_of(functools.partial(build, size), [cluster]))
        take_turns(runners)
        return np.array([(r.step_ms, peak_mib(r.cluster) - mib) for r, mib in zip(runners, idle)])


def large_graph(report: Report) -> None:
    """The first step of 100,000 nodes, the session's creation included."""
    runs = [first_step(100_000, layout) for layout in ("stock", "all")]
    assert_same([run[2] for run in runs], "large_graph")
    report.compare("large_graph", "ms", [run[0] for run in runs], 5)


def scaling(report: Report) -> None:
    """Time and memory for ten times the nodes, variables and bytes. The sizes take turns."""
    costs = {
        "nodes": first_step_costs([10_000, 100_000]),
        "variables": step_costs(workloads.many_variables, [200, 2000]),
        "bytes": step_costs(workloads.bulk_transfer, [4096, 40_960]),
    }
    for name, (small, large) in costs.items():
        for what, growth in zip(["time", "memory"], large / small):
            report.at_most(f"10 times the {name}: {what}", growth, MOST_GROWTH)
