load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_lib_graph_partition"])

tensord_cc_library(
    name = "control_loops",
    srcs = ["control_loops.cc"],
    hdrs = ["control_loops.h"],
    deps = [
        "//lib/graph/ir:frames",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "node_copying",
    srcs = ["node_copying.cc"],
    hdrs = ["node_copying.h"],
    deps = [
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "//lib/graph/ir:node_origin",
        "//lib/graph/optimizer:constant_folding",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
)

tensord_cc_library(
    name = "partitioner",
    srcs = ["partitioner.cc"],
    hdrs = ["partitioner.h"],
    implementation_deps = ["//lib/graph/ir:older_graphs"],
    deps = [
        ":node_copying",
        ":recv_scheduling",
        ":transfers",
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:graph_export",
        "//lib/graph/ir:node_builder",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "partitioner_test",
    deps = [
        ":partitioner",
        "//lib/graph/ir:frames",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "recv_scheduling",
    srcs = ["recv_scheduling.cc"],
    hdrs = ["recv_scheduling.h"],
    deps = [
        ":transfers",
        "//lib/graph/ir:frames",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "transfers",
    srcs = ["transfers.cc"],
    hdrs = ["transfers.h"],
    deps = [
        ":control_loops",
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:frames",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "//lib/graph/ir:transfer_nodes",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)
