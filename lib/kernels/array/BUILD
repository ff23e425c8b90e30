load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:internal"])

tensord_cc_library(
    name = "gather",
    srcs = ["gather.cc"],
    hdrs = ["gather.h"],
    deps = [
        ":integers",
        ":row_copier",
        "//lib/framework:context",
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "integers",
    srcs = ["integers.cc"],
    hdrs = ["integers.h"],
    deps = [
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "row_copier",
    hdrs = ["row_copier.h"],
    deps = ["//lib/framework:tensor"],
)
