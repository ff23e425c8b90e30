load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "batching",
    srcs = ["batching.cc"],
    hdrs = ["batching.h"],
    implementation_deps = ["//platform:memory_limit"],
    deps = [
        ":sparse_tensor",
        "//platform:memory",
        "//platform:status",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "count_ops",
    srcs = ["count_ops.cc"],
    hdrs = ["count_ops.h"],
    implementation_deps = ["//lib/kernels/math:row_caster"],
    deps = [
        ":sparse_tensor",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:cast",
        "//lib/kernels/math:wrapping",
        "//lib/kernels/ragged:ragged_tensor",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "elementwise_ops",
    srcs = ["elementwise_ops.cc"],
    hdrs = ["elementwise_ops.h"],
    deps = [
        ":sparse_tensor",
        "//lib/framework:op_registry",
        "//lib/kernels/array:gather",
        "//lib/kernels/array:integers",
        "//lib/kernels/array:row_copier",
        "//lib/kernels/math:cast",
        "//lib/kernels/math:compute_type",
        "//lib/kernels/math:row_caster",
        "//lib/kernels/state:combine",
        "//lib/kernels/state:rows",
        "//lib/kernels/state:scatter_nd",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "fill_empty_rows_ops",
    srcs = ["fill_empty_rows_ops.cc"],
    hdrs = ["fill_empty_rows_ops.h"],
    deps = [
        ":sparse_tensor",
        "//lib/framework:op_registry",
        "//lib/kernels/array:gather",
        "//lib/kernels/array:integers",
        "//lib/kernels/array:row_copier",
        "//lib/kernels/math:compute_type",
        "//lib/kernels/math:reducer",
    ],
)

tensord_cc_library(
    name = "matmul_ops",
    srcs = ["matmul_ops.cc"],
    hdrs = ["matmul_ops.h"],
    implementation_deps = ["//lib/kernels/math:widen"],
    deps = [
        ":sparse_tensor",
        "//lib/framework:op_registry",
        "//lib/framework:prefetch",
        "//lib/kernels/array:integers",
        "//lib/kernels/array:layout",
        "//lib/kernels/math:cast",
        "//lib/kernels/math:compute_type",
        "//lib/kernels/math:wrapping",
    ],
)

tensord_cc_library(
    name = "rearrange_ops",
    srcs = ["rearrange_ops.cc"],
    hdrs = ["rearrange_ops.h"],
    deps = [
        ":sparse_tensor",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:wrapping",
    ],
)

tensord_cc_library(
    name = "reduction_ops",
    srcs = ["reduction_ops.cc"],
    hdrs = ["reduction_ops.h"],
    deps = [
        ":sparse_tensor",
        "//lib/framework:op_registry",
        "//lib/kernels/math:cast",
        "//lib/kernels/math:compute_type",
        "//lib/kernels/math:reducer",
        "//lib/kernels/math:segments",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "serialization",
    srcs = ["serialization.cc"],
    hdrs = ["serialization.h"],
    implementation_deps = ["//platform:memory_limit"],
    deps = [
        ":batching",
        ":sparse_tensor",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//platform:status",
        "//protobuf:tensor",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "serialization_ops",
    srcs = ["serialization_ops.cc"],
    hdrs = ["serialization_ops.h"],
    deps = [
        ":batching",
        ":serialization",
        ":sparse_tensor",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_test(
    name = "serialization_test",
    deps = [
        ":batching",
        ":serialization",
        "//lib/framework:kernel_testing",
        "//lib/framework:tensor_coding",
    ],
)

tensord_cc_library(
    name = "set_ops",
    srcs = ["set_ops.cc"],
    hdrs = ["set_ops.h"],
    deps = [
        ":sparse_tensor",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:row_caster",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "slice_ops",
    srcs = ["slice_ops.cc"],
    hdrs = ["slice_ops.h"],
    deps = [
        ":sparse_tensor",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/array:row_copier",
        "//lib/kernels/math:compute_type",
        "//lib/kernels/math:wrapping",
    ],
)

tensord_cc_library(
    name = "sparse_ops",
    srcs = ["sparse_ops.cc"],
    hdrs = ["sparse_ops.h"],
    deps = [
        ":count_ops",
        ":elementwise_ops",
        ":fill_empty_rows_ops",
        ":matmul_ops",
        ":rearrange_ops",
        ":reduction_ops",
        ":serialization_ops",
        ":set_ops",
        ":slice_ops",
        ":tensors_map_ops",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "sparse_tensor",
    srcs = ["sparse_tensor.cc"],
    hdrs = ["sparse_tensor.h"],
    deps = [
        "//lib/framework:context",
        "//lib/framework:tensor",
        "//lib/kernels/array:gather",
        "//lib/kernels/array:integers",
        "//lib/kernels/array:row_copier",
        "//platform:status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "sparse_tensor_test",
    deps = [
        ":sparse_tensor",
        "//lib/framework:kernel_testing",
    ],
)

tensord_cc_library(
    name = "tensors_map_ops",
    srcs = ["tensors_map_ops.cc"],
    hdrs = ["tensors_map_ops.h"],
    deps = [
        ":batching",
        ":sparse_tensor",
        "//lib/framework:op_registry",
        "//lib/framework:resource_mgr",
        "//lib/framework:resource_state",
        "//lib/kernels/array:integers",
        "//lib/kernels/state:resource_access",
        "//platform:mutex",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)
