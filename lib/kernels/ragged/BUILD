load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "conversion_ops",
    srcs = ["conversion_ops.cc"],
    hdrs = ["conversion_ops.h"],
    implementation_deps = ["//lib/framework:coded_types"],
    deps = [
        ":ragged_tensor",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/array:layout",
        "//lib/kernels/sparse:sparse_tensor",
    ],
)

tensord_cc_library(
    name = "gather_ops",
    srcs = ["gather_ops.cc"],
    hdrs = ["gather_ops.h"],
    implementation_deps = ["//lib/framework:coded_types"],
    deps = [
        ":ragged_tensor",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/sparse:sparse_tensor",
    ],
)

tensord_cc_library(
    name = "ragged_ops",
    srcs = ["ragged_ops.cc"],
    hdrs = ["ragged_ops.h"],
    deps = [
        ":conversion_ops",
        ":gather_ops",
        ":range_ops",
        ":variant_ops",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "ragged_tensor",
    srcs = ["ragged_tensor.cc"],
    hdrs = ["ragged_tensor.h"],
    deps = [
        "//lib/framework:context",
        "//lib/framework:tensor",
        "//lib/kernels/array:integers",
        "//platform:status",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "ragged_tensor_test",
    deps = [
        ":ragged_tensor",
        "//lib/framework:kernel_testing",
    ],
)

tensord_cc_library(
    name = "range_ops",
    srcs = ["range_ops.cc"],
    hdrs = ["range_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:wrapping",
    ],
)

tensord_cc_library(
    name = "variant_ops",
    srcs = ["variant_ops.cc"],
    hdrs = ["variant_ops.h"],
    implementation_deps = ["//lib/framework:coded_types"],
    deps = [
        ":ragged_tensor",
        "//lib/framework:op_registry",
        "//lib/framework:tensor",
        "//lib/kernels/array:concat",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:wrapping",
        "//lib/kernels/sparse:batching",
        "//lib/kernels/sparse:sparse_tensor",
    ],
)
