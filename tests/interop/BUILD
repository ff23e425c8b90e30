"""Tests against stock TensorFlow. A stock task is slow to start, so files share a process."""

load("//bazel:python.bzl", "tensord_py_test")

filegroup(
    name = "support",
    testonly = True,
    srcs = [
        "conftest.py",
        "faults_support.py",
        "needed_ops.py",
        "op_compare.py",
        "programs_common.py",
        "protocol_support.py",
        "//tests/kit",
    ],
)

CLUSTER_TESTS = [
    "test_programs_basic.py",
    "test_programs_input.py",
    "test_protocol_master.py",
    "test_protocol_options.py",
    "test_protocol_worker.py",
]

# Clusters in which tensord runs every task, only the ps tasks, and only the workers.
[
    tensord_py_test(
        name = "layout_%s_test" % layout,
        size = "large",
        srcs = CLUSTER_TESTS,
        data = [":support"],
        env = {"LAYOUT": layout},
        tags = ["cpu:2"],  # Up to nine processes, with deadlines to meet.
    )
    for layout in [
        "all",
        "ps",
        "worker",
    ]
]

# What a tensord master makes of a graph must run on stock tasks too.
tensord_py_test(
    name = "graph_rewrites_worker_test",
    size = "large",
    srcs = ["test_graph_rewrites.py"],
    data = [":support"],
    env = {"LAYOUT": "worker"},
    tags = ["cpu:2"],
)

# Every other file runs once, on tensord tasks alone. test_ops_math.py becomes :ops_math_test.
[
    tensord_py_test(
        name = file.removeprefix("test_").removesuffix(".py") + "_test",
        size = "large",
        srcs = [file],
        data = [":support"],
    )
    for file in glob(
        ["test_*.py"],
        exclude = CLUSTER_TESTS,
    )
]
