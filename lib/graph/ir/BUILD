load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_lib_graph_ir"])

tensord_cc_library(
    name = "assigned_values",
    srcs = ["assigned_values.cc"],
    hdrs = ["assigned_values.h"],
    deps = [
        ":graph",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
)

tensord_cc_library(
    name = "attr_inference",
    srcs = ["attr_inference.cc"],
    hdrs = ["attr_inference.h"],
    deps = [
        "//lib/framework:node_def",
        "//lib/framework:tensor_coding",
        "//protobuf:graph",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "device_name",
    srcs = ["device_name.cc"],
    hdrs = ["device_name.h"],
    deps = [
        "//platform:status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "device_name_test",
    deps = [
        ":device_name",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "device_set",
    srcs = ["device_set.cc"],
    hdrs = ["device_set.h"],
    deps = [
        ":device_name",
        ":graph",
        "//lib/framework:device",
        "//lib/framework:rendezvous",
    ],
)

tensord_cc_library(
    name = "frames",
    srcs = ["frames.cc"],
    hdrs = ["frames.h"],
    deps = [
        ":graph",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "frames_test",
    deps = [
        ":frames",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "function_library",
    srcs = ["function_library.cc"],
    hdrs = ["function_library.h"],
    deps = [
        "//platform:status",
        "//protobuf:graph",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/types:span",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_test(
    name = "function_library_test",
    deps = [
        ":function_library",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "graph",
    srcs = ["graph.cc"],
    hdrs = ["graph.h"],
    implementation_deps = [
        ":graph_def_version",
        ":graph_size",
        ":older_graphs",
        "//platform:memory_limit",
    ],  # keep
    deps = [
        ":function_library",
        ":node_origin",
        "//lib/framework:node_def",
        "//lib/framework:op_registry",
        "//protobuf:graph",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "graph_def_version",
    srcs = ["graph_def_version.cc"],
    hdrs = ["graph_def_version.h"],
    deps = [
        "//platform:status",
        "//protobuf:graph",
        "@com_google_absl//absl/algorithm:container",
    ],
)

tensord_cc_library(
    name = "graph_export",
    srcs = ["graph_export.cc"],
    hdrs = ["graph_export.h"],
    deps = [
        ":graph",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "graph_size",
    srcs = ["graph_size.cc"],
    hdrs = ["graph_size.h"],
    deps = [
        "//platform:status",
        "//platform:task_limits",
    ],
)

tensord_cc_test(
    name = "graph_test",
    deps = [
        ":graph",
        ":graph_export",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "node_builder",
    srcs = ["node_builder.cc"],
    hdrs = ["node_builder.h"],
    deps = [
        ":graph",
        "//lib/framework:tensor_coding",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "node_origin",
    srcs = ["node_origin.cc"],
    hdrs = ["node_origin.h"],
    deps = [
        "//lib/framework:unknown_field",
        "//platform:status",
        "//protobuf:graph",
        "//protobuf:node_debug_info",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "older_graphs",
    srcs = ["older_graphs.cc"],
    hdrs = ["older_graphs.h"],
    deps = ["//protobuf:graph"],
)

tensord_cc_library(
    name = "step_graph",
    hdrs = ["step_graph.h"],
    deps = [
        "//lib/framework:types",
        "//protobuf:graph",
    ],
)

tensord_cc_library(
    name = "transfer_nodes",
    srcs = ["transfer_nodes.cc"],
    hdrs = ["transfer_nodes.h"],
    deps = [
        ":node_builder",
        "//lib/framework:rendezvous",
        "//protobuf:graph",
    ],
)
