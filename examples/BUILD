load("//bazel:python.bzl", "tensord_py_binary", "tensord_py_test")

tensord_py_binary(
    name = "digits",
    data = ["local_cluster.py"],
    env = {"TF_CPP_MIN_LOG_LEVEL": "2"},
    main = "digits.py",
)

tensord_py_test(
    name = "digits_test",
    size = "medium",
    srcs = ["digits_test.py"],
    data = [
        "digits.py",
        "digits_strategy.py",
        "local_cluster.py",
    ],
)

tensord_py_binary(
    name = "digits_strategy",
    data = [
        "digits.py",
        "local_cluster.py",
    ],
    env = {"TF_CPP_MIN_LOG_LEVEL": "2"},
    main = "digits_strategy.py",
)
