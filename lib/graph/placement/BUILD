load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_lib_graph_placement"])

tensord_cc_library(
    name = "colocation",
    srcs = ["colocation.cc"],
    hdrs = ["colocation.h"],
    deps = [
        "//lib/graph/functions:function_body",
        "//lib/graph/ir:device_name",
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_origin",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "placer",
    srcs = ["placer.cc"],
    hdrs = ["placer.h"],
    deps = [
        ":colocation",
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_origin",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "placer_test",
    deps = [
        ":placer",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
    ],
)
