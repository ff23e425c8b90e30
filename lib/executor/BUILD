load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:internal"])

tensord_cc_library(
    name = "debug_dump",
    srcs = ["debug_dump.cc"],
    hdrs = ["debug_dump.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//platform:hash",
        "//platform:status",
        "//protobuf:config",
        "//protobuf:event",
        "//protobuf:graph",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "executor",
    hdrs = ["executor.h"],
    deps = [
        ":executor_env",
        "//lib/framework:rendezvous",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "executor_env",
    hdrs = ["executor_env.h"],
    deps = ["//lib/framework:op_registry"],
)

tensord_cc_library(
    name = "kernel_cache",
    srcs = ["kernel_cache.cc"],
    hdrs = ["kernel_cache.h"],
    deps = [
        "//lib/framework:node_def",
        "//lib/framework:op_registry",
        "//platform:mutex",
        "//protobuf:graph",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_protobuf//:protobuf",
    ],
)
