load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_runtime_net"])

tensord_cc_library(
    name = "async_wait",
    srcs = ["async_wait.cc"],
    hdrs = ["async_wait.h"],
    deps = [
        "//lib/framework:cancellation",
        "//platform:timer",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/time",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "connection",
    srcs = ["connection.cc"],
    hdrs = ["connection.h"],
    deps = [
        ":heartbeat",
        ":network",
        ":send_queue",
        "//lib/framework:cancellation",
        "//platform:backpressure",
        "//platform:batch",
        "//platform:exception_status",
    ],
)

tensord_cc_library(
    name = "dialer",
    srcs = ["dialer.cc"],
    hdrs = ["dialer.h"],
    deps = [
        ":async_wait",
        ":stream_setup",
        "//platform:name_lookup",
        "@com_google_absl//absl/algorithm:container",
    ],
)

tensord_cc_test(
    name = "dialer_test",
    deps = [
        ":dialer",
        "//platform:completion",
        "//platform:status_testing",
        "//runtime/testing:network_testing",
    ],
)

tensord_cc_library(
    name = "heartbeat",
    srcs = ["heartbeat.cc"],
    hdrs = ["heartbeat.h"],
    deps = [
        "//runtime/core:fault_options",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "heartbeat_test",
    deps = [
        ":heartbeat",
        "//runtime/core:fault_options",
    ],
)

tensord_cc_library(
    name = "listener",
    srcs = ["listener.cc"],
    hdrs = ["listener.h"],
    deps = [
        ":network",
        ":strangers",
        ":stream_setup",
        "//platform:completion",
        "//platform:ip_address",
        "//runtime/core:shutting_down",
        "@com_google_absl//absl/log",
    ],
)

tensord_cc_test(
    name = "listener_test",
    deps = [
        ":listener",
        "//platform:socket_testing",
        "//platform:status_testing",
        "//runtime/testing:network_testing",
    ],
)

tensord_cc_library(
    name = "network",
    srcs = ["network.cc"],
    hdrs = ["network.h"],
    deps = [
        ":heartbeat",
        ":tls_context",
        "//platform:mutex",
        "//platform:poller",
        "//platform:thread_loan",
        "//platform:timer",
        "//runtime/core:shutting_down",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "send_queue",
    srcs = ["send_queue.cc"],
    hdrs = ["send_queue.h"],
    deps = [
        ":stream",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

tensord_cc_test(
    name = "send_queue_test",
    deps = [
        ":send_queue",
        "//platform:socket_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "strangers",
    srcs = ["strangers.cc"],
    hdrs = ["strangers.h"],
    deps = [
        "//lib/framework:cancellation",
        "//platform:mutex",
        "@com_google_absl//absl/log",
    ],
)

tensord_cc_library(
    name = "stream",
    srcs = ["stream.cc"],
    hdrs = ["stream.h"],
    deps = ["//platform:socket"],
)

tensord_cc_library(
    name = "stream_setup",
    srcs = ["stream_setup.cc"],
    hdrs = ["stream_setup.h"],
    deps = [
        ":network",
        "//lib/framework:cancellation",
        "//platform:exception_status",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "tls_context",
    srcs = ["tls_context.cc"],
    hdrs = ["tls_context.h"],
    deps = [
        ":stream",
        ":tls_stream",
        "//platform:ip_address",
        "//platform:mutex",
        "@boringssl//:crypto",
        "@boringssl//:ssl",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "tls_key",
    srcs = ["tls_key.cc"],
    hdrs = ["tls_key.h"],
    deps = [
        "//platform:aead",
        "@boringssl//:crypto",
        "@boringssl//:ssl",
    ],
)

tensord_cc_library(
    name = "tls_records",
    srcs = ["tls_records.cc"],
    hdrs = ["tls_records.h"],
    deps = [
        ":tls_key",
        "@boringssl//:ssl",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "tls_records_test",
    deps = [
        ":send_queue",
        ":tls_records",
        "//platform:socket_testing",
        "//platform:status_testing",
        "//runtime/testing:tls_testing",
        "@boringssl//:ssl",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "tls_stream",
    srcs = ["tls_stream.cc"],
    hdrs = ["tls_stream.h"],
    deps = [
        ":stream",
        ":tls_records",
        "@boringssl//:crypto",
        "@boringssl//:ssl",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "tls_stream_test",
    deps = [
        ":send_queue",
        ":tls_stream",
        "//platform:socket_testing",
        "//platform:status_testing",
        "//runtime/testing:tls_testing",
    ],
)
