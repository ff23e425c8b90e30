load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_runtime_rpc_transport"])

tensord_cc_library(
    name = "connection_router",
    srcs = ["connection_router.cc"],
    hdrs = ["connection_router.h"],
    deps = [
        "//runtime/link:link_hub",
        "//runtime/net:listener",
        "//runtime/rpc/admission",
        "//runtime/rpc/admission:loopback",
        "//runtime/rpc/coding:grpc_coding",
        "//runtime/rpc/http2:server",
        "//runtime/rpc/http2:server_call",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "expected_task",
    srcs = ["expected_task.cc"],
    hdrs = ["expected_task.h"],
    deps = [
        ":grpc_channel",
        "//lib/framework:device",
        "//lib/framework:rendezvous",
        "//protobuf:worker",
        "//runtime/core:peer_errors",
        "//runtime/net:async_wait",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "grpc_channel",
    srcs = ["grpc_channel.cc"],
    hdrs = ["grpc_channel.h"],
    deps = [
        ":subchannel",
        "//runtime/core:peer_errors",
        "//runtime/core:peer_health",
        "//runtime/core:restarting_peer",
        "//runtime/net:async_wait",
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
        "//runtime/testing:network_testing",
        "//runtime/testing:tls_testing",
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
        "//runtime/core:call_options",
        "//runtime/core:restarting_peer",
        "//runtime/rpc/coding:grpc_coding",
        "//runtime/rpc/http2:server_call",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
)

tensord_cc_library(
    name = "library_services",
    srcs = ["library_services.cc"],
    hdrs = ["library_services.h"],
    deps = [
        "//platform:mutex",
        "//protobuf:eager_service_methods",
        "//protobuf:master_service",
        "//protobuf:worker_service",
        "//runtime/rpc/coding:grpc_coding",
        "//runtime/rpc/http2:server_call",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/strings",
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
    name = "subchannel",
    srcs = ["subchannel.cc"],
    hdrs = ["subchannel.h"],
    deps = [
        "//platform:completion",
        "//runtime/core:shutting_down",
        "//runtime/net:dialer",
        "//runtime/rpc/http2:client",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)
