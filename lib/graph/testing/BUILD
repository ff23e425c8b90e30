load("//bazel:rules.bzl", "tensord_cc_library")

# Only tests may depend on these, so they need no place in the order of folders.
package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

tensord_cc_library(
    name = "graph_testing",
    srcs = ["graph_testing.cc"],
    hdrs = ["graph_testing.h"],
    deps = [
        "//lib/framework:op_signature",
        "//lib/framework:tensor_coding",
        "//lib/graph/functions:function_inlining",
        "//lib/graph/ir:device_set",
        "//lib/graph/ir:graph",
        "//lib/graph/placement:placer",
        "@com_google_absl//absl/strings",
    ],
)
