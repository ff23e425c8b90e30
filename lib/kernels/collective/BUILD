load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "collective_ops",
    srcs = ["collective_ops.cc"],
    hdrs = ["collective_ops.h"],
    deps = [
        "//lib/framework:collectives",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "collective_ops_test",
    deps = [
        ":collective_ops",
        "//lib/framework:collectives",
        "//lib/framework:kernel_testing",
        "//platform:status_testing",
    ],
)
