load("//bazel:rules.bzl", "tensord_cc_library")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "audio_ops",
    srcs = ["audio_ops.cc"],
    hdrs = ["audio_ops.h"],
    deps = [
        ":wav",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
    ],
)

tensord_cc_library(
    name = "wav",
    srcs = ["wav.cc"],
    hdrs = ["wav.h"],
    deps = [
        "//platform:status",
        "@com_google_absl//absl/types:span",
    ],
)
