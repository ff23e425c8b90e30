load("//bazel:python.bzl", "tensord_py_binary", "tensord_py_test")

tensord_py_binary(
    name = "digits",
    env = {"TF_CPP_MIN_LOG_LEVEL": "2"},
    main = "digits.py",
)

tensord_py_test(
    name = "digits_test",
    size = "medium",
    srcs = ["digits_test.py"],
    data = ["digits.py"],
)
