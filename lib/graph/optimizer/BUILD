load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_lib_graph_optimizer"])

tensord_cc_library(
    name = "checkpoint_streaming",
    srcs = ["checkpoint_streaming.cc"],
    hdrs = ["checkpoint_streaming.h"],
    deps = [
        ":redefine",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:graph",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "checkpoint_streaming_test",
    deps = [
        ":checkpoint_streaming",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "collective_order",
    srcs = ["collective_order.cc"],
    hdrs = ["collective_order.h"],
    deps = [
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "//lib/graph/ir:node_origin",
        "//platform:hash",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "collective_order_test",
    deps = [
        ":collective_order",
        "//lib/graph/testing:graph_testing",
        "//platform:hash",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "constant_folding",
    srcs = ["constant_folding.cc"],
    hdrs = ["constant_folding.h"],
    implementation_deps = ["//platform:scratch_scope"],
    deps = [
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "//platform:thread_pool",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "control_pruning",
    srcs = ["control_pruning.cc"],
    hdrs = ["control_pruning.h"],
    deps = [
        "//lib/graph/functions:call_site",
        "//lib/graph/ir:graph",
    ],
)

tensord_cc_test(
    name = "control_pruning_test",
    deps = [
        ":control_pruning",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "densified_gradients",
    srcs = ["densified_gradients.cc"],
    hdrs = ["densified_gradients.h"],
    deps = [
        ":table_nodes",
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "//lib/graph/ir:node_origin",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "edge_index",
    srcs = ["edge_index.cc"],
    hdrs = ["edge_index.h"],
    deps = [
        "//lib/graph/ir:graph",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "distinct_ids",
    srcs = ["distinct_ids.cc"],
    hdrs = ["distinct_ids.h"],
    deps = [
        ":edge_index",
        ":rewiring",
        ":sharded_ids",
        ":sparse_gradients",
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "gradient_gates",
    srcs = ["gradient_gates.cc"],
    hdrs = ["gradient_gates.h"],
    deps = [
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "@com_google_absl//absl/algorithm:container",
    ],
)

tensord_cc_test(
    name = "gradient_gates_test",
    deps = [
        ":gradient_gates",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "gradient_spreading",
    srcs = ["gradient_spreading.cc"],
    hdrs = ["gradient_spreading.h"],
    deps = [
        ":edge_index",
        ":rewiring",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:graph",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "growing_tables",
    srcs = ["growing_tables.cc"],
    hdrs = ["growing_tables.h"],
    deps = [
        ":redefine",
        "//lib/framework:tensor_coding",
        "//lib/graph/functions:function_body",
        "//lib/graph/ir:graph",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "joint_start",
    srcs = ["joint_start.cc"],
    hdrs = ["joint_start.h"],
    deps = [
        ":edge_index",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:transfer_nodes",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "joint_start_test",
    deps = [
        ":joint_start",
        "//lib/graph/testing:graph_testing",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "lookup_fusion",
    srcs = ["lookup_fusion.cc"],
    hdrs = ["lookup_fusion.h"],
    deps = [
        ":edge_index",
        ":rewiring",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_origin",
        "@com_google_absl//absl/algorithm:container",
    ],
)

tensord_cc_library(
    name = "lookup_patterns",
    srcs = ["lookup_patterns.cc"],
    hdrs = ["lookup_patterns.h"],
    deps = [
        ":edge_index",
        ":rewiring",
        ":sharded_ids",
        "//lib/graph/ir:graph",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
)

tensord_cc_library(
    name = "optimizer",
    srcs = ["optimizer.cc"],
    hdrs = ["optimizer.h"],
    deps = [
        ":constant_folding",
        ":control_pruning",
        ":redundant_nodes",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "//platform:thread_pool",
    ],
)

tensord_cc_test(
    name = "optimizer_test",
    deps = [
        ":optimizer",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "redefine",
    srcs = ["redefine.cc"],
    hdrs = ["redefine.h"],
    deps = [
        "//lib/graph/ir:graph",
    ],
)

tensord_cc_library(
    name = "pooled_lookups",
    srcs = ["pooled_lookups.cc"],
    hdrs = ["pooled_lookups.h"],
    deps = [
        ":edge_index",
        ":lookup_fusion",
        ":lookup_patterns",
        ":rewiring",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "//lib/graph/ir:node_origin",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "redundant_nodes",
    srcs = ["redundant_nodes.cc"],
    hdrs = ["redundant_nodes.h"],
    deps = [
        ":constant_folding",
        "//lib/graph/ir:assigned_values",
        "//lib/graph/ir:graph",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "row_narrowing",
    srcs = ["row_narrowing.cc"],
    hdrs = ["row_narrowing.h"],
    deps = [
        ":edge_index",
        ":rewiring",
        ":table_nodes",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "//lib/graph/ir:node_origin",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
)

tensord_cc_library(
    name = "rewiring",
    srcs = ["rewiring.cc"],
    hdrs = ["rewiring.h"],
    deps = [
        ":constant_folding",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_origin",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "safe_lookups",
    srcs = ["safe_lookups.cc"],
    hdrs = ["safe_lookups.h"],
    deps = [
        ":edge_index",
        ":rewiring",
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "@com_google_absl//absl/algorithm:container",
    ],
)

tensord_cc_library(
    name = "sharded_ids",
    srcs = ["sharded_ids.cc"],
    hdrs = ["sharded_ids.h"],
    deps = [
        ":rewiring",
        "//lib/graph/ir:graph",
    ],
)

tensord_cc_library(
    name = "sharded_saves",
    srcs = ["sharded_saves.cc"],
    hdrs = ["sharded_saves.h"],
    deps = [
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "@com_google_absl//absl/algorithm:container",
    ],
)

tensord_cc_library(
    name = "sparse_gradients",
    srcs = ["sparse_gradients.cc"],
    hdrs = ["sparse_gradients.h"],
    deps = [
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "sparse_gradients_test",
    deps = [
        ":sparse_gradients",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "table_nodes",
    srcs = ["table_nodes.cc"],
    hdrs = ["table_nodes.h"],
    deps = [
        ":constant_folding",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:graph",
        "@com_google_absl//absl/algorithm:container",
    ],
)

tensord_cc_library(
    name = "table_reads",
    srcs = ["table_reads.cc"],
    hdrs = ["table_reads.h"],
    deps = [
        ":control_pruning",
        ":edge_index",
        ":rewiring",
        ":table_nodes",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "//lib/graph/ir:node_origin",
        "@com_google_absl//absl/algorithm:container",
    ],
)

tensord_cc_library(
    name = "table_updates",
    srcs = ["table_updates.cc"],
    hdrs = ["table_updates.h"],
    deps = [
        ":edge_index",
        ":joint_start",
        ":table_nodes",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "//lib/graph/ir:node_origin",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
)
