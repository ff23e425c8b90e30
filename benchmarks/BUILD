load("//bazel:python.bzl", "tensord_py_binary")

tensord_py_binary(
    name = "bench",
    data = ["//tests/kit"],
    env = {
        "PYTHONPATH": "tests/kit",
        "TF_CPP_MIN_LOG_LEVEL": "2",
    },
    main = "bench.py",
)
