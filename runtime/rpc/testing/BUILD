load("//bazel:op_library.bzl", "tensord_op_library")
load("//bazel:rules.bzl", "COPTS", "tensord_cc_library")

# Only tests may depend on these, so they need no place in the order of folders.
package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

tensord_op_library(
    name = "clashing_op_testing",
    srcs = ["clashing_op_testing.cc"],
)

tensord_cc_library(
    name = "grpc_service_testing",
    srcs = ["grpc_service_testing.cc"],
    hdrs = ["grpc_service_testing.h"],
    deps = [
        "//runtime/net:listener",
        "//runtime/rpc/http2:server",
        "//runtime/rpc/transport:grpc_service",
    ],
)

tensord_cc_library(
    name = "grpc_testlib_main",
    srcs = ["grpc_testlib_main.cc"],
    deps = [
        "//lib/framework:custom_op_list",
        "//lib/kernels/array:graph_ops",
        "//lib/kernels/function:call_ops",
        "//lib/kernels/state:assign_ops",
        "//lib/kernels/state:queue_ops",
        "//lib/kernels/state:variable_ops",
        "//runtime/rpc:server_main",
    ],
    alwayslink = True,
)

tensord_op_library(
    name = "ops_testing",
    srcs = ["ops_testing.cc"],
    copts = COPTS,
    tags = ["unstable"],
    deps = [
        "//platform:timer",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "port_testing",
    srcs = ["port_testing.cc"],
    hdrs = ["port_testing.h"],
    deps = ["//platform:status"],
)

tensord_cc_library(
    name = "process_testing",
    srcs = ["process_testing.cc"],
    hdrs = ["process_testing.h"],
    deps = [
        "//platform:status",
        "@com_google_absl//absl/memory",
    ],
)
