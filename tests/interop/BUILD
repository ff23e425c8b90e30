"""Tests against stock TensorFlow. A stock task is slow to start, so files share a process."""

load("//bazel:python.bzl", "tensord_py_test")

filegroup(
    name = "support",
    testonly = True,
    srcs = [
        "conftest.py",
        "faults_support.py",
        "growing_support.py",
        "launch_support.py",
        "needed_ops.py",
        "network_support.py",
        "op_compare.py",
        "programs_common.py",
        "programs_eager.py",
        "protocol_support.py",
        "restart_support.py",
        "//tests/kit",
    ] + glob(["testdata/**"]),
    visibility = ["//tests:__subpackages__"],
)

CLUSTER_TESTS = [
    "test_programs_basic.py",
    "test_programs_input.py",
    "test_programs_storage.py",
    "test_programs_training.py",
    "test_protocol_master.py",
    "test_protocol_options.py",
    "test_protocol_versions.py",
    "test_protocol_worker.py",
]

# Clusters in which tensord runs every task, only the ps tasks, and only the workers. The programs
# and the rest take about as long as each other.
[
    tensord_py_test(
        name = "layout_%s_%s_test" % (layout, part),
        size = "large",
        srcs = [file for file in CLUSTER_TESTS if ("_programs_" in file) == (part == "programs")],
        data = [":support"],
        env = {"LAYOUT": layout},
        tags = ["cpu:2"],  # Up to nine processes, with deadlines to meet.
    )
    for part in [
        "programs",
        "protocol",
    ]
    for layout in [
        "all",
        "ps",
        "worker",
    ]
]

EAGER_TESTS = [
    "test_eager_input.py",
    "test_eager_strategy.py",
    "test_error_locations.py",
]

# TensorFlow 2 clients in the same three kinds of cluster.
[
    tensord_py_test(
        name = "eager_%s_test" % layout,
        size = "large",
        srcs = EAGER_TESTS,
        data = [":support"],
        env = {"LAYOUT": layout},
        tags = ["cpu:2"],
    )
    for layout in [
        "all",
        "ps",
        "worker",
    ]
]

# What a tensord master makes of a graph, and a tensord worker of a function, must run on stock
# tasks too.
[
    tensord_py_test(
        name = subject + "_worker_test",
        size = "large",
        srcs = ["test_%s.py" % subject],
        data = [":support"],
        env = {"LAYOUT": "worker"},
        tags = ["cpu:2"],
    )
    for subject in [
        "eager_partitions",
        "graph_rewrites",
        "lookup_rewrites",
        "table_updates",
    ]
]

GROWING_TESTS = glob(["test_growing_*.py"])

# Only the slow targets run these.
LONG_GROWING_CASES = " ".join([
    "--deselect=tests/interop/test_growing_" + case
    for case in [
        "checkpoints.py::test_state_may_be_left_out",
        "checkpoints.py::test_training_goes_on_from_a_checkpoint_as_if_it_had_not_stopped[bodies",
        "keras.py::test_a_gradient_is_applied_once_after_unscaling_and_clipping[keras",
        "keras.py::test_keras_3_fits",
        "keras.py::test_tf_keras_fits",
    ]
])

[
    tensord_py_test(
        name = "growing_%s_test" % name,
        size = "large",
        srcs = files,
        data = [
            ":support",
            "//packaging:python_package",
        ],
        env = {
            "LAYOUT": name.split("_")[0],
            "PYTEST_ADDOPTS": "" if name.endswith("_slow") else LONG_GROWING_CASES,
            "PYTHONPATH": "packaging/python",
        },
        slow = name.endswith("_slow"),
        tags = ["cpu:2"],
    )
    for name, files in {
        "all": GROWING_TESTS,
        "all_slow": GROWING_TESTS,
        "ps": ["test_growing_tables.py"],
        "ps_slow": ["test_growing_keras.py"],
    }.items()
]

# One process, so that the last file can check that every op has had a case.
OP_TESTS = glob(["test_ops_*.py"]) + ["test_registry.py"]

tensord_py_test(
    name = "ops_test",
    size = "large",
    srcs = OP_TESTS,
    data = [
        ":support",
        "//:docs/ops.md",
        "//lib/framework:stock_signatures.inc",
        "//tools:op_docs.py",
    ],
)

RESTART_TESTS = glob(["test_restart*.py"])

tensord_py_test(
    name = "restarts_test",
    size = "large",
    srcs = RESTART_TESTS,
    data = [":support"],
)

CUSTOM_OP_TESTS = ["test_custom_state.py"]

tensord_py_test(
    name = "custom_state_test",
    srcs = CUSTOM_OP_TESTS,
    data = [
        ":support",
        "//runtime/rpc:grpc_testlib_server",
    ],
    env = {"TENSORD": "$(rootpath //runtime/rpc:grpc_testlib_server)"},
)

# The whole soak, and the waits of stock workers.
tensord_py_test(
    name = "restarts_whole_test",
    size = "enormous",
    srcs = [
        "test_restart_soak.py",
        "test_restart_stock.py",
    ],
    data = [
        "test_restarts.py",
        ":support",
    ],
    env = {"ALL_RESTARTS": "1"},
    slow = True,
)

# These mount file systems, make namespaces or change their user, which the sandbox forbids.
ROOT_TESTS = [
    "test_admission.py",
    "test_files.py",
    "test_long_jobs.py",
    "test_signals.py",
    "test_surroundings.py",
    "test_variables.py",
]

# Every other file runs once, on tensord tasks alone. test_commands.py becomes :commands_test.
[
    tensord_py_test(
        name = file.removeprefix("test_").removesuffix(".py") + "_test",
        size = "large",
        srcs = [file],
        data = [":support"],
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"} if file in ROOT_TESTS else {},
        tags = ["no-sandbox"] if file in ROOT_TESTS else [],
    )
    for file in glob(
        ["test_*.py"],
        exclude = CLUSTER_TESTS + CUSTOM_OP_TESTS + EAGER_TESTS + GROWING_TESTS + OP_TESTS + RESTART_TESTS,
    )
]
