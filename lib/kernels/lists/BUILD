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
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "stack_ops",
    srcs = ["stack_ops.cc"],
    hdrs = ["stack_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/framework:resource_handle",
        "//lib/framework:resource_mgr",
        "//lib/kernels/array:integers",
        "//platform:mutex",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "variant_arithmetic",
    srcs = ["variant_arithmetic.cc"],
    hdrs = ["variant_arithmetic.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/kernels/array:containers",
        "//lib/kernels/state:combine",
        "//lib/kernels/state:rows",
        "//platform:status",
        "//platform:thread_pool",
    ],
)
