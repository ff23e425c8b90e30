load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:python.bzl", "tensord_py_binary")
load("//bazel:rules.bzl", "tensord_cc_benchmark", "tensord_cc_library")

tensord_py_binary(
    name = "bench",
    data = glob(
        ["*.py"],
        exclude = ["bench.py"],
    ) + [
        "//packaging:python_package",
        "//tests/kit",
        "@tensord_store_env//:weed",
    ],
    env = {
        "PYTHONPATH": "tests/kit:benchmarks:packaging/python",
        "TF_CPP_MIN_LOG_LEVEL": "2",
        "TF_ENABLE_ONEDNN_OPTS": "1",  # By default only on some processors.
        "WEED": "$(rootpath @tensord_store_env//:weed)",
    },
    main = "bench.py",
)

[
    tensord_cc_benchmark(
        name = name,
        deps = deps,
    )
    for name, deps in {
        "executor_benchmark": [
            "//lib/executor:executor_testing",
            "//runtime/rendezvous:step_table",
            "@com_google_absl//absl/strings:str_format",
        ],
        "kernel_benchmark": [
            "//lib/framework:kernel_testing",
            "//lib/kernels:builtin_ops",
            "//lib/kernels/state:variable_testing",
        ],
        "limits_benchmark": [
            "//lib/framework:tensor",
            "//lib/kernels/nn:large_gemm",
            "//platform:socket_testing",
            "//runtime/rpc:client_channel",
            "//runtime/rpc/testing:grpc_service_testing",
            "//runtime/rpc/testing:port_testing",
            "@com_google_protobuf//:protobuf",
        ],
        "ps_benchmark": [
            ":ps_job",
            "//platform:memory",
            "//platform:thread_pool",
            "@com_google_absl//absl/log:check",
            "@com_google_absl//absl/log:initialize",
            "@com_google_absl//absl/strings",
        ],
    }.items()
]

tensord_cc_library(
    name = "ps_job",
    testonly = True,
    srcs = ["ps_job.cc"],
    hdrs = ["ps_job.h"],
    deps = [
        "//lib/graph:graph_builder",
        "//runtime/rpc:grpc_session",
        "//runtime/rpc:server",
        "@com_google_absl//absl/log:check",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "lock_profile",
    testonly = True,
    srcs = ["lock_profile.cc"],
    hdrs = ["lock_profile.h"],
    linkopts = ["-ldl"],
    deps = [
        "//platform:monotonic_clock",
        "@com_google_absl//absl/debugging:symbolize",
    ],
    alwayslink = True,
)

cc_binary(
    name = "ps_locks",
    testonly = True,
    srcs = ["ps_locks.cc"],
    deps = [
        ":lock_profile",
        ":ps_job",
        "//platform:memory",
        "//runtime/core:cluster_spec",
        "//runtime/rpc:grpc_server_lib",
        "//runtime/rpc:linked_ops",
        "@com_google_absl//absl/log:check",
        "@com_google_absl//absl/log:initialize",
        "@com_google_absl//absl/strings:str_format",
    ],
)
