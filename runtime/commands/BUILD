load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:above_runtime_commands"])

tensord_cc_library(
    name = "commands",
    srcs = ["commands.cc"],
    hdrs = ["commands.h"],
    deps = [
        ":model_check",
        ":op_list",
        "//lib/framework:op_registry",
        "//lib/graph/model:model_file",
        "//platform:status",
        "//protobuf:saved_model",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "model_check",
    srcs = ["model_check.cc"],
    hdrs = ["model_check.h"],
    deps = [
        "//lib/executor:intrinsic_ops",
        "//lib/framework:device",
        "//lib/framework:node_def",
        "//lib/framework:op_registry",
        "//lib/framework:resource_mgr",
        "//lib/framework:tensor_coding",
        "//lib/graph/functions:function_body",
        "//lib/graph/ir:function_library",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:graph_def_version",
        "//platform:exception_status",
        "//protobuf:graph",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "op_list",
    srcs = ["op_list.cc"],
    hdrs = ["op_list.h"],
    deps = [
        "//lib/executor:intrinsic_ops",
        "//lib/framework:op_registry",
        "//lib/framework:tensor_coding",
        "//lib/framework:types",
        "//lib/kernels/math:cast",
        "//protobuf:graph",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "op_list_test",
    deps = [
        ":op_list",
        "//platform:status_testing",
    ],
)
