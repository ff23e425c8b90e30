load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but all that do not say `stable` are unstable.
package(default_visibility = ["//:above_lib_graph"])

tensord_cc_library(
    name = "function_graph",
    srcs = ["function_graph.cc"],
    hdrs = ["function_graph.h"],
    deps = [
        ":graph_passes",
        "//lib/framework:op_registry",
        "//lib/graph/functions:function_body",
        "//lib/graph/functions:function_gradient",
        "//lib/graph/functions:function_inlining",
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:function_library",
        "//lib/graph/ir:graph_def_version",
        "//lib/graph/ir:node_origin",
        "//lib/graph/ir:step_graph",
        "//lib/graph/ir:transfer_nodes",
        "//lib/graph/partition:partitioner",
        "//lib/graph/placement:placer",
        "//platform:random",
        "//protobuf:config",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "function_graph_test",
    deps = [
        ":function_graph",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "graph_builder",
    srcs = ["graph_builder.cc"],
    hdrs = ["graph_builder.h"],
    stable = True,  # keep
    deps = [
        "//lib/framework:custom_op_list",
        "//lib/framework:op_registry",
        "//lib/framework:op_signature",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:attr_inference",
        "//lib/graph/ir:graph_def_version",
        "//platform:status",
        "//protobuf:graph",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "graph_builder_test",
    deps = [
        ":graph_builder",
        "//lib/framework:custom_op",
        "//lib/framework:op_signature",
        "//platform:status_testing",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "graph_file",
    srcs = ["graph_file.cc"],
    hdrs = ["graph_file.h"],
    stable = True,  # keep
    visibility = ["//visibility:public"],
    deps = [
        "//lib/graph/model:model_file",
        "//platform:status",
        "//protobuf:graph",
        "//protobuf:saved_model",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "graph_file_test",
    deps = [
        ":graph_file",
        "//platform:file_system",
        "//platform:status_testing",
        "//protobuf:saved_model",
        "@com_google_absl//absl/strings",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_library(
    name = "graph_passes",
    srcs = ["graph_passes.cc"],
    hdrs = ["graph_passes.h"],
    implementation_deps = [
        "//lib/graph/optimizer:distinct_ids",
        "//lib/graph/optimizer:pooled_lookups",
        "//lib/graph/optimizer:safe_lookups",
    ],
    deps = [
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:node_builder",
        "//lib/graph/optimizer",
        "//lib/graph/optimizer:collective_order",
        "//lib/graph/optimizer:control_pruning",
        "//lib/graph/optimizer:densified_gradients",
        "//lib/graph/optimizer:gradient_gates",
        "//lib/graph/optimizer:sharded_saves",
        "//lib/graph/optimizer:sparse_gradients",
        "//lib/graph/optimizer:table_reads",
        "//lib/graph/partition:partitioner",
        "//protobuf:config",
    ],
)

tensord_cc_library(
    name = "pruning",
    srcs = ["pruning.cc"],
    hdrs = ["pruning.h"],
    deps = [
        ":watched_nodes",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "//lib/graph/ir:step_graph",
        "//lib/graph/placement:placer",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "session_graph",
    srcs = ["session_graph.cc"],
    hdrs = ["session_graph.h"],
    implementation_deps = [
        "//lib/graph/ir:graph_def_version",
        "//lib/graph/ir:graph_size",
        "//platform:exception_status",
        "@com_google_absl//absl/cleanup",
    ],  # keep
    deps = [
        ":pruning",
        ":step_builder",
        "//lib/framework:op_registry",
        "//lib/graph/functions:function_inlining",
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:step_graph",
        "//lib/graph/placement:placer",
        "//platform:mutex",
        "//protobuf:config",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "session_graph_test",
    deps = [
        ":session_graph",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
        "//protobuf:config",
    ],
)

tensord_cc_library(
    name = "step_builder",
    srcs = ["step_builder.cc"],
    hdrs = ["step_builder.h"],
    deps = [
        ":graph_passes",
        ":pruning",
        "//lib/framework:rendezvous",
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:node_builder",
        "//lib/graph/ir:step_graph",
        "//lib/graph/ir:transfer_nodes",
        "//lib/graph/partition:recv_scheduling",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "watched_nodes",
    srcs = ["watched_nodes.cc"],
    hdrs = ["watched_nodes.h"],
    deps = [
        "//lib/graph/functions:call_site",
        "//lib/graph/ir:graph",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)
