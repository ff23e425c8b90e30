load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:above_runtime_link"])

tensord_cc_library(
    name = "departure",
    srcs = ["departure.cc"],
    hdrs = ["departure.h"],
    deps = [
        ":link_transfers",
        "//platform:timer",
        "//runtime/net:async_wait",
        "@com_google_absl//absl/functional:any_invocable",
    ],
)

tensord_cc_library(
    name = "inbox",
    srcs = ["inbox.cc"],
    hdrs = ["inbox.h"],
    implementation_deps = ["//platform:exception_status"],
    deps = [
        ":packet",
        ":transfer",
        "//lib/framework:tensor_coding",
        "//platform:mutex",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "inbox_test",
    deps = [
        ":inbox",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "link",
    srcs = ["link.cc"],
    hdrs = ["link.h"],
    implementation_deps = [
        "//platform:exception_status",
        "//platform:task_limits",
        "//runtime/core:peer_errors",
    ],
    deps = [
        ":departure",
        ":link_client",
        ":link_server",
        "//platform:batch",
        "//platform:completion",
        "//platform:thread_loan",
        "//runtime/core:restarting_peer",
        "//runtime/net:connection",
        "//runtime/rendezvous:rendezvous_mgr",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "link_client",
    srcs = ["link_client.cc"],
    hdrs = ["link_client.h"],
    deps = [
        ":link_transfers",
        "//runtime/core:eager_peer",
        "//runtime/core:worker_interface",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "link_hub",
    srcs = ["link_hub.cc"],
    hdrs = ["link_hub.h"],
    deps = [
        ":link",
        "//runtime/core:shutting_down",
        "//runtime/net:dialer",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "link_server",
    srcs = ["link_server.cc"],
    hdrs = ["link_server.h"],
    deps = [
        ":link_transfers",
        "//platform:ensure_done",
        "//platform:exception_status",
        "//runtime/core:eager_peer",
        "//runtime/core:worker_interface",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "link_test",
    deps = [
        ":link",
        ":link_hub",
        "//platform:batch",
        "//platform:socket_testing",
        "//platform:status_testing",
        "//platform:task_limits",
        "//runtime/core:fault_options",
        "//runtime/net:listener",
        "//runtime/testing:fake_cluster",
        "//runtime/testing:fake_eager_peer",
        "//runtime/testing:network_testing",
        "//runtime/testing:tls_testing",
    ],
)

tensord_cc_library(
    name = "link_transfers",
    srcs = ["link_transfers.cc"],
    hdrs = ["link_transfers.h"],
    deps = [
        ":inbox",
        ":outbox",
        ":tensor_packing",
        "//lib/framework:tensor_coding",
        "//platform:batch",
        "//platform:completion",
        "//platform:exception_status",
        "//platform:thread_pool",
        "//runtime/net:connection",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "outbox",
    srcs = ["outbox.cc"],
    hdrs = ["outbox.h"],
    deps = [
        ":packet",
        ":transfer",
        "//lib/framework:tensor_coding",
    ],
)

tensord_cc_test(
    name = "outbox_test",
    deps = [":outbox"],
)

tensord_cc_library(
    name = "packet",
    srcs = ["packet.cc"],
    hdrs = ["packet.h"],
    implementation_deps = ["//platform:exception_status"],
    deps = [
        "//lib/framework:tensor",
        "//protobuf:link",
        "//runtime/net:send_queue",
        "@com_google_absl//absl/strings:cord",
        "@com_google_absl//absl/time",
        "@com_google_absl//absl/types:span",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_library(
    name = "tensor_packing",
    srcs = ["tensor_packing.cc"],
    hdrs = ["tensor_packing.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//platform:exception_status",
        "//platform:memory_limit",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_test(
    name = "tensor_packing_test",
    deps = [
        ":tensor_packing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "transfer",
    hdrs = ["transfer.h"],
    deps = [
        "//platform:hash",
        "//runtime/core:tensor_link",
    ],
)
