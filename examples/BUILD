load("//bazel:python.bzl", "tensord_py_binary", "tensord_py_test")

tensord_py_binary(
    name = "digits",
    data = [
        "local_cluster.py",
        "local_job.py",
    ],
    env = {"TF_CPP_MIN_LOG_LEVEL": "2"},
    main = "digits.py",
)

tensord_py_test(
    name = "digits_test",
    size = "large",
    srcs = ["digits_test.py"],
    data = [
        "digits.py",
        "digits_restart.py",
        "digits_strategy.py",
        "local_cluster.py",
        "local_job.py",
    ],
)

tensord_py_binary(
    name = "digits_strategy",
    data = [
        "digits.py",
        "local_cluster.py",
        "local_job.py",
    ],
    env = {"TF_CPP_MIN_LOG_LEVEL": "2"},
    main = "digits_strategy.py",
)

GROWING_TABLE = [
    "digits_data.py",
    "local_cluster.py",
    "local_job.py",
    "//packaging:python_package",
]

tensord_py_binary(
    name = "growing_table",
    data = GROWING_TABLE,
    env = {
        "PYTHONPATH": "packaging/python:examples",
        "TF_CPP_MIN_LOG_LEVEL": "2",
    },
    main = "growing_table.py",
)

tensord_py_test(
    name = "growing_table_test",
    size = "medium",
    srcs = ["growing_table_test.py"],
    data = GROWING_TABLE + ["growing_table.py"],
    env = {"PYTHONPATH": "packaging/python:examples"},
)

tensord_py_binary(
    name = "digits_restart",
    data = [
        "digits.py",
        "local_cluster.py",
        "local_job.py",
    ],
    env = {"TF_CPP_MIN_LOG_LEVEL": "2"},
    main = "digits_restart.py",
)

# They need the wheel, so //packaging tests them.
filegroup(
    name = "jobs",
    srcs = [
        "digits_data.py",
        "digits_estimator.py",
        "digits_fit.py",
        "local_job.py",
    ],
    visibility = ["//packaging:__pkg__"],
)

# //packaging runs copies of these on each installed package.
filegroup(
    name = "programs",
    srcs = glob(
        ["*.py"],
        exclude = ["*_test.py"],
    ),
    visibility = ["//packaging:__pkg__"],
)
