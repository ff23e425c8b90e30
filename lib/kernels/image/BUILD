load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "png",
    srcs = ["png.cc"],
    hdrs = ["png.h"],
    deps = [
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/functional:function_ref",
        "@libpng//:png",  # keep
    ],
)
