load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:internal"])

tensord_cc_library(
    name = "device_name",
    srcs = ["device_name.cc"],
    hdrs = ["device_name.h"],
    deps = [
        "//platform:status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "step_graph",
    hdrs = ["step_graph.h"],
    deps = [
        "//lib/framework:types",
        "//protobuf:graph",
    ],
)
