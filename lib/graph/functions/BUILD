load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_lib_graph_functions"])

tensord_cc_library(
    name = "call_site",
    srcs = ["call_site.cc"],
    hdrs = ["call_site.h"],
    deps = [
        ":function_body",
        "//lib/graph/ir:device_name",
        "//lib/graph/ir:node_builder",
        "//lib/graph/ir:node_origin",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "control_flow_lowering",
    srcs = ["control_flow_lowering.cc"],
    hdrs = ["control_flow_lowering.h"],
    deps = [
        ":call_site",
        ":function_body",
    ],
)

tensord_cc_library(
    name = "derivatives",
    srcs = ["derivatives.cc"],
    hdrs = ["derivatives.h"],
    deps = [
        ":expr",
        "//lib/graph/ir:graph",
    ],
)

tensord_cc_library(
    name = "expr",
    srcs = ["expr.cc"],
    hdrs = ["expr.h"],
    deps = [
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:attr_inference",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "function_body",
    srcs = ["function_body.cc"],
    hdrs = ["function_body.h"],
    implementation_deps = ["//lib/graph/ir:older_graphs"],
    deps = [
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "function_body_test",
    deps = [
        ":function_body",
        "//lib/graph/ir:function_library",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "function_gradient",
    srcs = ["function_gradient.cc"],
    hdrs = ["function_gradient.h"],
    deps = [
        ":derivatives",
        ":expr",
        ":function_body",
        "//lib/framework:tensor_coding",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "function_inlining",
    srcs = ["function_inlining.cc"],
    hdrs = ["function_inlining.h"],
    deps = [
        ":call_site",
        ":control_flow_lowering",
        ":function_body",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_builder",
        "//lib/graph/ir:node_origin",
    ],
)

tensord_cc_test(
    name = "function_inlining_test",
    deps = [
        ":function_inlining",
        "//lib/graph/ir:frames",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "function_rewrites",
    srcs = ["function_rewrites.cc"],
    hdrs = ["function_rewrites.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/framework:rendezvous",
        "//lib/graph/ir:device_name",
        "//lib/graph/ir:function_library",
    ],
)
