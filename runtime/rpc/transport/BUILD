load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_runtime_rpc_transport"])

tensord_cc_library(
    name = "async_wait",
    srcs = ["async_wait.cc"],
    hdrs = ["async_wait.h"],
    deps = [
        "//lib/framework:cancellation",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/time",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "connection_router",
    srcs = ["connection_router.cc"],
    hdrs = ["connection_router.h"],
    deps = [
        "//platform:socket",
        "//runtime/link:socket_links",
        "//runtime/rpc/admission",
        "//runtime/rpc/admission:guarded_calls",
        "//runtime/rpc/admission:loopback",
        "//runtime/rpc/http2:server",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/log",
    ],
)

tensord_cc_library(
    name = "expected_task",
    srcs = ["expected_task.cc"],
    hdrs = ["expected_task.h"],
    deps = [
        ":async_wait",
        ":grpc_channel",
        "//lib/framework:device",
        "//lib/framework:rendezvous",
        "//protobuf:worker",
        "//runtime/core:peer_errors",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "forwarded_call",
    srcs = ["forwarded_call.cc"],
    hdrs = ["forwarded_call.h"],
    deps = [
        "//runtime/rpc/coding:grpc_coding",
        "//runtime/rpc/http2:server_call",
        "@com_github_grpc_grpc//:grpc++",
    ],
)

tensord_cc_library(
    name = "grpc_channel",
    srcs = ["grpc_channel.cc"],
    hdrs = ["grpc_channel.h"],
    deps = [
        ":resolving_channel",
        "//platform:completion",
        "//platform:mutex",
        "//platform:thread_loan",
        "//runtime/core:call_options",
        "//runtime/rpc/coding:grpc_coding",
        "//runtime/rpc/http2:dialer",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "grpc_channel_test",
    deps = [
        ":grpc_channel",
        "//platform:status_testing",
        "//protobuf:graph",
        "//protobuf:worker",
        "//runtime/rpc/testing:grpc_service_testing",
        "//runtime/rpc/testing:port_testing",
    ],
)

tensord_cc_library(
    name = "grpc_heartbeat",
    srcs = ["grpc_heartbeat.cc"],
    hdrs = ["grpc_heartbeat.h"],
    deps = [
        ":grpc_channel",
        "//platform:mutex",
        "//protobuf:worker",
        "//runtime/core:fault_options",
        "//runtime/core:peer_errors",
        "//runtime/core:peer_health",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "grpc_heartbeat_test",
    deps = [
        ":grpc_heartbeat",
        "//platform:status_testing",
        "//protobuf:worker",
        "//runtime/core:fault_options",
        "//runtime/rpc/testing:grpc_service_testing",
        "//runtime/rpc/testing:port_testing",
    ],
)

tensord_cc_library(
    name = "grpc_link",
    srcs = ["grpc_link.cc"],
    hdrs = ["grpc_link.h"],
    deps = [
        ":grpc_channel",
        ":grpc_service",
        "//platform:thread_loan",
        "//runtime/link",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/log",
    ],
)

tensord_cc_library(
    name = "grpc_service",
    srcs = ["grpc_service.cc"],
    hdrs = ["grpc_service.h"],
    implementation_deps = [
        "//platform:ensure_done",
        "//platform:exception_status",
    ],
    deps = [
        "//platform:ensure_done",
        "//platform:exception_status",
        "//platform:thread_loan",
        "//runtime/core:call_options",
        "//runtime/core:message_wrappers",
        "//runtime/rpc/coding:grpc_coding",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "grpc_settings",
    hdrs = ["grpc_settings.h"],
    deps = [
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "listener",
    srcs = ["listener.cc"],
    hdrs = ["listener.h"],
    deps = [
        "//platform:socket",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/log",
    ],
)

tensord_cc_test(
    name = "listener_test",
    deps = [
        ":listener",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "liveness_probe",
    srcs = ["liveness_probe.cc"],
    hdrs = ["liveness_probe.h"],
    deps = [
        ":grpc_channel",
        "//lib/framework:device",
        "//protobuf:worker",
        "@com_google_absl//absl/algorithm:container",
    ],
)

tensord_cc_library(
    name = "plain_text_calls",
    srcs = ["plain_text_calls.cc"],
    hdrs = ["plain_text_calls.h"],
    implementation_deps = [
        "//platform:ensure_done",
        "//platform:exception_status",
    ],
    deps = [
        ":forwarded_call",
        ":grpc_service",
        ":grpc_settings",
        "//platform:ensure_done",
        "//platform:exception_status",
        "//runtime/rpc/http2:server_call",
        "@com_github_grpc_grpc//:grpc++",
    ],
)

tensord_cc_library(
    name = "resolving_channel",
    srcs = ["resolving_channel.cc"],
    hdrs = ["resolving_channel.h"],
    deps = [
        ":async_wait",
        ":grpc_settings",
        "//platform:mutex",
        "//platform:name_lookup",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "resolving_channel_test",
    deps = [
        ":resolving_channel",
        "//platform:completion",
        "//platform:status_testing",
        "//runtime/rpc/testing:grpc_service_testing",
        "//runtime/rpc/testing:port_testing",
    ],
)
