load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_runtime_rpc_coding"])

tensord_cc_library(
    name = "grpc_coding",
    srcs = ["grpc_coding.cc"],
    hdrs = ["grpc_coding.h"],
    implementation_deps = [
        ":message_memory",
        "//platform:exception_status",
        "//platform:memory_limit",
    ],
    deps = [
        "//lib/framework:tensor",
        "//protobuf:status_payloads",
        "//runtime/core:status_truncation",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/strings:cord",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_test(
    name = "grpc_coding_test",
    deps = [
        ":grpc_coding",
        "//platform:status_testing",
        "//protobuf:worker",
    ],
)

tensord_cc_library(
    name = "grpc_tensor_coding",
    srcs = ["grpc_tensor_coding.cc"],
    hdrs = ["grpc_tensor_coding.h"],
    implementation_deps = [":message_memory"],
    deps = [
        ":grpc_coding",
        "//lib/framework:tensor_coding",
        "//runtime/core:worker_interface",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_test(
    name = "grpc_tensor_coding_test",
    deps = [
        ":grpc_coding",
        ":grpc_tensor_coding",
        "//lib/framework:tensor_coding",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "message_memory",
    srcs = ["message_memory.cc"],
    hdrs = ["message_memory.h"],
    deps = [
        "//lib/framework:tensor",
        "//platform:memory",
        "//platform:mutex",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/hash",
    ],
)
