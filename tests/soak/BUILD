"""Two clusters between network namespaces, under random faults. See docs/operations.md."""

load("//bazel:python.bzl", "tensord_py_test")

JUDGES = [
    "flatness.py",
    "ledger.py",
]

tensord_py_test(
    name = "checks_test",
    size = "small",
    srcs = ["test_checks.py"],
    data = JUDGES,
)

[
    tensord_py_test(
        name = name,
        size = "enormous" if minutes else "large",
        srcs = ["test_soak.py"],
        data = JUDGES + [
            "faults.py",
            "hosted_cluster.py",
            "model.py",
            "session_training.py",
            "short_sessions.py",
            "soak.py",
            "strategy_program.py",
            "strategy_training.py",
            "workload.py",
            "//packaging:python_package",
            "//tests/interop:support",
        ],
        env = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "PYTHONPATH": "packaging/python:tests/interop",
            "SOAK_MINUTES": str(minutes),
        },
        slow = minutes > 0,
        tags = ["no-sandbox"],  # It makes namespaces.
    )
    for name, minutes in {
        "sample_test": 0,
        "whole_test": 30,
    }.items()
]
