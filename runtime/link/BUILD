load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:above_runtime_link"])

tensord_cc_library(
    name = "inbox",
    srcs = ["inbox.cc"],
    hdrs = ["inbox.h"],
    implementation_deps = ["//platform:exception_status"],
    deps = [
        ":packet",
        "//lib/framework:tensor_coding",
        "//platform:exception_status",
        "//platform:hash",
        "//platform:mutex",
        "//runtime/core:tensor_link",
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
        ":inbox",
        ":link_writer",
        "//lib/framework:tensor_coding",
        "//platform:batch",
        "//platform:exception_status",
        "//platform:task_limits",
        "//platform:thread_loan",
        "//runtime/core:peer_errors",
        "//runtime/core:worker_interface",
        "//runtime/rendezvous:rendezvous_mgr",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "link_test",
    deps = [
        ":link",
        "//platform:batch",
        "//platform:status_testing",
        "//platform:task_limits",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "link_writer",
    srcs = ["link_writer.cc"],
    hdrs = ["link_writer.h"],
    deps = [
        ":outbox",
        "//platform:batch",
        "//platform:mutex",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_test(
    name = "link_writer_test",
    deps = [
        ":link_writer",
        "//platform:batch",
    ],
)

tensord_cc_library(
    name = "outbox",
    srcs = ["outbox.cc"],
    hdrs = ["outbox.h"],
    deps = [
        ":packet",
        "//lib/framework:tensor_coding",
        "//runtime/core:tensor_link",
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
        "//platform:exception_status",
        "//protobuf:link",
        "@com_google_absl//absl/time",
        "@com_google_absl//absl/types:span",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_library(
    name = "socket_links",
    srcs = ["socket_links.cc"],
    hdrs = ["socket_links.h"],
    deps = [
        ":link",
        ":socket_stream",
        "//lib/framework:cancellation",
        "//platform:completion",
        "//platform:exception_status",
        "//platform:socket",
        "//platform:thread_loan",
        "//platform:thread_pool",
        "//platform:timer",
        "//runtime/core:fault_options",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "socket_links_test",
    deps = [
        ":socket_links",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "socket_stream",
    srcs = ["socket_stream.cc"],
    hdrs = ["socket_stream.h"],
    deps = [
        ":packet",
        "//platform:batch",
        "//platform:socket",
        "//platform:thread_loan",
        "//runtime/core:fault_options",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/time",
        "@com_google_absl//absl/types:span",
        "@com_google_protobuf//:protobuf",
    ],
)
