load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "crew",
    srcs = ["crew.cc"],
    hdrs = ["crew.h"],
    deps = [
        "//lib/framework:cancellation",
        "//platform:mutex",
        "//platform:thread_pool",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "cursor",
    srcs = ["cursor.cc"],
    hdrs = ["cursor.h"],
    deps = [
        ":dataset",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "dataset",
    srcs = ["dataset.cc"],
    hdrs = ["dataset.h"],
    deps = [
        ":iterator_state",
        ":pipeline",
        "//lib/framework:tensor",
        "//lib/graph:function_library",
        "//platform:status",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "dataset_function",
    srcs = ["dataset_function.cc"],
    hdrs = ["dataset_function.h"],
    deps = [
        ":dataset",
        ":dataset_graph",
        "//lib/framework:function_runtime",
        "//lib/framework:op_registry",
        "//lib/framework:resource_mgr",
        "//platform:mutex",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "dataset_graph",
    srcs = ["dataset_graph.cc"],
    hdrs = ["dataset_graph.h"],
    deps = [
        ":dataset",
        "//lib/framework:context",
        "//lib/framework:function_runtime",
        "//lib/framework:node_def",
        "//lib/framework:op_registry",
        "//lib/framework:resource_mgr",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//lib/graph:graph_def_version",
        "//lib/kernels/array:containers",
        "//platform:status",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "dataset_op",
    srcs = ["dataset_op.cc"],
    hdrs = ["dataset_op.h"],
    deps = [
        ":dataset",
        ":dataset_function",
        ":dataset_graph",
        "//lib/framework:attrs",
        "//lib/framework:context",
        "//lib/framework:op_registry",
        "//lib/framework:tensor_coding",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "iterator_state",
    srcs = ["iterator_state.cc"],
    hdrs = ["iterator_state.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//platform:status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "pipeline",
    srcs = ["pipeline.cc"],
    hdrs = ["pipeline.h"],
    deps = [
        "//lib/framework:context",
        "//lib/framework:function_runtime",
        "//lib/framework:resource_mgr",
        "//lib/graph:function_library",
        "//platform:mutex",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "read_ahead",
    srcs = ["read_ahead.cc"],
    hdrs = ["read_ahead.h"],
    deps = [
        ":crew",
        ":cursor",
        ":dataset",
        "//lib/framework:attrs",
        "//platform:exception_status",
    ],
)
