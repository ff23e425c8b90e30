"""Older TensorFlows as clients and as peers. tools/slow_tests.sh runs all but the sample."""

load("//bazel:python.bzl", "tensord_py_test")

ALL_VERSIONS = [
    "tf1_14",
    "tf2_4",
    "tf2_15",
]

filegroup(
    name = "programs",
    testonly = True,
    srcs = [
        "estimator_programs.py",
        "pipeline_programs.py",
        "programs.py",
        "session_programs.py",
        "strategy_programs.py",
        "//tests/kit",
    ],
)

# The version that differs most, in every layout.
tensord_py_test(
    name = "sample_test",
    size = "large",
    srcs = ["test_sweep.py"],
    data = [":programs"],
    env = {
        "KINDS": "session pipeline",
        "VERSIONS": "1.14",
    },
    older = ["tf1_14"],
)

[
    tensord_py_test(
        name = "sweep_%s_test" % version.replace(".", "_"),
        size = "enormous",
        srcs = ["test_sweep.py"],
        data = [":programs"],
        env = {"VERSIONS": version},
        older = locks,
        slow = True,
    )
    for version, locks in {
        "1.14": ["tf1_14"],
        "2.15": ["tf2_15"],
        "2.19": [],
        "2.4": ["tf2_4"],
    }.items()
]

[
    tensord_py_test(
        name = "clients_%s_test" % layout,
        size = "enormous",
        srcs = ["test_older_clients.py"],
        data = [
            "//:wheel",
            "//tests/kit",
        ],
        env = {
            "LAYOUT": layout,
            "TENSORD_WHEEL": "$(rootpath //:wheel)",
        },
        older = ALL_VERSIONS,
        slow = True,
    )
    for layout in [
        "all",
        "ps",
        "worker",
    ]
]

[
    tensord_py_test(
        name = name,
        size = "large",
        srcs = ["test_growing_estimator.py"],
        data = [
            "growing_programs.py",
            "//packaging:python_package",
            "//tests/kit",
        ],
        env = {
            "CASES": cases,
            "PYTHONPATH": "packaging/python",
        },
        older = locks,
        slow = len(locks) > 1,
    )
    for name, cases, locks in [
        (
            "growing_sample_test",
            "TF1_PYTHON:all",
            ["tf1_14"],
        ),
        (
            "growing_test",
            "TF1_PYTHON:ps TF24_PYTHON:all TF24_PYTHON:ps ESTIMATOR_PYTHON:all ESTIMATOR_PYTHON:ps",
            ALL_VERSIONS,
        ),
    ]
]
