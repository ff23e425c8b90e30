load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_runtime_rpc_http2"])

tensord_cc_library(
    name = "client",
    srcs = ["client.cc"],
    hdrs = ["client.h"],
    deps = [
        ":connection",
        ":grpc_headers",
        "//runtime/core:call_options",
        "//runtime/rpc/coding:grpc_coding",
    ],
)

tensord_cc_library(
    name = "connection",
    srcs = [
        "connection.cc",
        "connection_frames.cc",
    ],
    hdrs = ["connection.h"],
    implementation_deps = [
        "//platform:batch",
        "//platform:exception_status",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/strings:cord",
        "@nghttp2",
    ],
    deps = [
        ":grpc_headers",
        ":message_framing",
        "//runtime/net:connection",
        "//runtime/net:strangers",
        "//runtime/rpc/coding:grpc_coding",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:any_invocable",
    ],
)

tensord_cc_library(
    name = "message_framing",
    srcs = ["message_framing.cc"],
    hdrs = ["message_framing.h"],
    implementation_deps = [
        "//lib/io:compression",
        "//runtime/rpc/coding:grpc_coding",
        "@com_google_absl//absl/base:endian",
        "@com_google_absl//absl/strings",
    ],
    deps = [
        "//platform:status",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "server",
    srcs = ["server.cc"],
    hdrs = ["server.h"],
    deps = [
        ":server_call",
        "//runtime/core:peer_errors",
        "//runtime/core:shutting_down",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "server_call",
    srcs = ["server_call.cc"],
    hdrs = ["server_call.h"],
    deps = [
        ":connection",
        ":grpc_headers",
        "//platform:completion",
        "//platform:timer",
        "//runtime/core:call_options",
        "//runtime/core:fault_options",
        "//runtime/rpc/coding:grpc_coding",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "grpc_headers",
    srcs = ["grpc_headers.cc"],
    hdrs = ["grpc_headers.h"],
    deps = [
        "//platform:status",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "connection_test",
    deps = [
        ":client",
        ":server",
        "//platform:batch",
        "//platform:socket_testing",
        "//platform:status_testing",
        "//runtime/core:fault_options",
        "//runtime/testing:network_testing",
    ],
)

tensord_cc_test(
    name = "message_framing_test",
    deps = [
        ":message_framing",
        "//lib/io:compression",
        "//platform:status_testing",
        "//runtime/rpc/coding:grpc_coding",
    ],
)

tensord_cc_test(
    name = "grpc_headers_test",
    deps = [
        ":grpc_headers",
        "//platform:status_testing",
    ],
)
