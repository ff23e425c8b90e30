"""The alert rules. The cases that need promtool, which conda-forge lacks, are skipped without it."""

load("//bazel:python.bzl", "tensord_py_test")

tensord_py_test(
    name = "alerts_test",
    size = "large",
    srcs = ["test_alerts.py"],
    data = [
        "//deploy:prometheus",
        "//tests/interop:support",
        "@tensord_prometheus_env//:prometheus",
    ],
    env = {
        "PROMETHEUS": "$(rootpath @tensord_prometheus_env//:prometheus)",
        "PYTHONPATH": "tests/interop",
    },
)
