load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "list_access",
    srcs = ["list_access.cc"],
    hdrs = ["list_access.h"],
    deps = [
        "//lib/framework:context",
        "//lib/framework:tensor",
        "//lib/kernels/array:containers",
        "//lib/kernels/array:integers",
        "//platform:status",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "list_conversion_ops",
    srcs = ["list_conversion_ops.cc"],
    hdrs = ["list_conversion_ops.h"],
    deps = [
        ":list_access",
        "//lib/framework:op_registry",
        "//lib/kernels/array:concat",
        "//lib/kernels/array:containers",
        "//lib/kernels/array:integers",
    ],
)

tensord_cc_library(
    name = "list_ops",
    srcs = ["list_ops.cc"],
    hdrs = ["list_ops.h"],
    deps = [
        ":list_access",
        ":variant_arithmetic",
        "//lib/framework:op_registry",
        "//lib/kernels/array:containers",
        "//lib/kernels/array:integers",
        "//lib/kernels/array:writable_input",
    ],
)

tensord_cc_test(
    name = "list_ops_test",
    deps = [
        ":list_conversion_ops",
        ":list_ops",
        ":variant_arithmetic",
        "//lib/framework:kernel_testing",
        "//lib/framework:tensor",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "lists_ops",
    srcs = ["lists_ops.cc"],
    hdrs = ["lists_ops.h"],
    deps = [
        ":list_conversion_ops",
        ":list_ops",
        ":stack_ops",
        ":tensor_array_ops",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "stack_ops",
    srcs = ["stack_ops.cc"],
    hdrs = ["stack_ops.h"],
    deps = [
        ":step_handle",
        "//lib/framework:op_registry",
        "//lib/framework:resource_mgr",
        "//lib/framework:resource_state",
        "//lib/kernels/array:integers",
        "//lib/kernels/state:resource_access",
        "//platform:mutex",
        "@com_google_absl//absl/base:core_headers",
    ],
)

tensord_cc_test(
    name = "stack_ops_test",
    deps = [
        ":stack_ops",
        "//lib/framework:kernel_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "step_handle",
    hdrs = ["step_handle.h"],
    deps = [
        "//lib/framework:context",
        "//lib/framework:resource_handle",
        "//lib/framework:resource_mgr",
    ],
)

tensord_cc_library(
    name = "tensor_array",
    srcs = ["tensor_array.cc"],
    hdrs = ["tensor_array.h"],
    deps = [
        ":list_access",
        ":variant_arithmetic",
        "//lib/framework:resource_mgr",
        "//lib/framework:resource_state",
        "//lib/framework:tensor",
        "//lib/kernels/array:containers",
        "//lib/kernels/array:integers",
        "//platform:mutex",
        "//platform:status",
        "//platform:thread_pool",
    ],
)

tensord_cc_library(
    name = "tensor_array_ops",
    srcs = ["tensor_array_ops.cc"],
    hdrs = ["tensor_array_ops.h"],
    deps = [
        ":list_access",
        ":step_handle",
        ":tensor_array",
        "//lib/framework:op_registry",
        "//lib/kernels/array:concat",
        "//lib/kernels/array:integers",
        "//lib/kernels/state:resource_access",
        "@com_google_absl//absl/algorithm:container",
    ],
)

tensord_cc_test(
    name = "tensor_array_test",
    deps = [
        ":tensor_array",
        "//lib/framework:kernel_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "variant_arithmetic",
    srcs = ["variant_arithmetic.cc"],
    hdrs = ["variant_arithmetic.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/kernels/array:containers",
        "//lib/kernels/ragged:ragged_tensor",
        "//lib/kernels/state:combine",
        "//lib/kernels/state:rows",
        "//platform:status",
        "//platform:thread_pool",
    ],
)
