load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "distinct_id_ops",
    srcs = ["distinct_id_ops.cc"],
    hdrs = ["distinct_id_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/framework:resource_handle",
        "//lib/kernels/array:gather",
        "//lib/kernels/array:id_numbering",
        "//lib/kernels/array:index_range",
        "@com_google_absl//absl/log:check",
    ],
)

tensord_cc_library(
    name = "embedding_ops",
    srcs = ["embedding_ops.cc"],
    hdrs = ["embedding_ops.h"],
    deps = [
        ":distinct_id_ops",
        ":pooling_plan_ops",
        ":row_sum_ops",
        ":safe_lookup_ops",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_test(
    name = "embedding_ops_test",
    deps = [
        ":embedding_ops",
        "//lib/kernels/state:scatter_ops",
        "//lib/kernels/state:variable_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "pooling_plan_ops",
    srcs = ["pooling_plan_ops.cc"],
    hdrs = ["pooling_plan_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:index_range",
        "//lib/kernels/math:segments",
        "@com_google_absl//absl/log:check",
    ],
)

tensord_cc_library(
    name = "row_sum_ops",
    srcs = ["row_sum_ops.cc"],
    hdrs = ["row_sum_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/framework:variable_rows",
        "//lib/kernels/array:dereference",
        "//lib/kernels/array:gather",
        "//lib/kernels/array:index_range",
        "//lib/kernels/math:row_sums",
        "//lib/kernels/math:segments",
        "//lib/kernels/state:variable_access",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/log:check",
    ],
)

tensord_cc_library(
    name = "safe_lookup_ops",
    srcs = ["safe_lookup_ops.cc"],
    hdrs = ["safe_lookup_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:gather",
        "//lib/kernels/array:writable_input",
        "@com_google_absl//absl/log:check",
    ],
)
