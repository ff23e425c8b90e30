load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:framework_users"])

tensord_cc_library(
    name = "glob",
    srcs = ["glob.cc"],
    hdrs = ["glob.h"],
    deps = [
        ":path",
        "//platform:file_system",
        "//platform:status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "path",
    hdrs = ["path.h"],
    deps = ["@com_google_absl//absl/strings"],
)
