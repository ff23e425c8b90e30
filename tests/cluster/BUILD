"""C++ tests of whole clusters, whose tasks are processes."""

load("//bazel:rules.bzl", "tensord_cc_test")
load("//bazel:script.bzl", "script_test")

tensord_cc_test(
    name = "cluster_test",
    deps = [
        "//lib/graph/testing:graph_testing",
        "//platform:completion",
        "//platform:status_testing",
        "//protobuf:worker",
        "//runtime/rpc:client_channel",
        "//runtime/rpc:grpc_session",
        "//runtime/rpc:grpc_testlib",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "custom_state_test",
    data = ["//runtime/rpc:grpc_testlib_server"],
    local_defines = ['SERVER_PATH=\\"$(rootpath //runtime/rpc:grpc_testlib_server)\\"'],
    deps = [
        "//lib/graph/testing:graph_testing",
        "//runtime/rpc:grpc_session",
        "//runtime/rpc/testing:port_testing",
        "//runtime/rpc/testing:process_testing",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "memory_test",
    size = "large",
    deps = [
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
        "//runtime/rpc:grpc_session",
        "//runtime/rpc:server",
        "//runtime/rpc/testing:port_testing",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

# The C++ client's tests again, on a stock task.
script_test(
    name = "stock_master_test",
    size = "medium",
    # Stock hangs on a session that spells one tensor two ways, and drops a repeated fetch.
    args = ["--gtest_filter=OtherProcess/*-*CopiesNoTensor*"],
    data = [
        "//tests/kit:stock_server.py",
        "@tensord_test_env//:python",
    ],
    env = {
        "SERVER_COMMAND": "$(rootpath @tensord_test_env//:python) $(rootpath //tests/kit:stock_server.py)",
    },
    program = "//runtime/rpc:grpc_session_test",
)
