load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("@tensord//bazel:op_library.bzl", "tensord_op_library")

tensord_op_library(
    name = "ops",
    srcs = [
        "moving_average_op.cc",
        "quorum_op.cc",
    ],
)

cc_binary(
    name = "server",
    deps = [
        ":bundled_file_system",
        ":ops",
        "@tensord//runtime/rpc:tensord_main",
    ],
)

cc_binary(
    name = "train",
    srcs = ["train.cc"],
    deps = [
        ":ops",
        "@com_google_absl//absl/strings",
        "@tensord//lib/graph:graph_builder",
        "@tensord//runtime/rpc:grpc_session",
        "@tensord//runtime/rpc:server",
    ],
)

cc_test(
    name = "ops_test",
    size = "small",
    srcs = ["ops_test.cc"],
    data = [":server"],
    local_defines = ['SERVER_PATH=\\"./$(rootpath :server)\\"'],
    deps = [
        ":ops",
        "@com_google_googletest//:gtest_main",
        "@tensord//lib/graph:graph_builder",
        "@tensord//runtime/rpc:grpc_session",
        "@tensord//runtime/rpc:grpc_testlib",
    ],
)

cc_library(
    name = "bundled_file_system",
    srcs = ["bundled_file_system.cc"],
    linkstatic = True,
    deps = [
        "@com_google_absl//absl/strings",
        "@tensord//platform:file_system",
    ],
    alwayslink = True,
)

cc_test(
    name = "bundled_file_system_test",
    size = "small",
    srcs = ["bundled_file_system_test.cc"],
    deps = [
        ":bundled_file_system",
        "@com_google_googletest//:gtest_main",
        "@tensord//platform:file_system",
    ],
)
