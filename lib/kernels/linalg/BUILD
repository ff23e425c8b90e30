load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "banded",
    srcs = ["banded.cc"],
    hdrs = ["banded.h"],
    deps = [
        ":decompositions",
        ":matrix_view",
    ],
)

tensord_cc_library(
    name = "banded_ops",
    srcs = ["banded_ops.cc"],
    hdrs = ["banded_ops.h"],
    implementation_deps = [
        ":banded",
        ":matrix_batch",
    ],
    deps = ["//lib/framework:op_registry"],
)

tensord_cc_library(
    name = "cross_ops",
    srcs = ["cross_ops.cc"],
    hdrs = ["cross_ops.h"],
    implementation_deps = ["//lib/kernels/math:in_batches"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/math:compute_type",
        "//lib/kernels/math:wrapping",
    ],
)

tensord_cc_library(
    name = "decomposition_ops",
    srcs = ["decomposition_ops.cc"],
    hdrs = ["decomposition_ops.h"],
    implementation_deps = [
        ":decompositions",
        ":matrix_batch",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:compute_type",
    ],
    deps = ["//lib/framework:op_registry"],
)

tensord_cc_library(
    name = "decompositions",
    srcs = ["decompositions.cc"],
    hdrs = ["decompositions.h"],
    implementation_deps = ["@eigen"],
    deps = [":matrix_view"],
)

tensord_cc_library(
    name = "diagonal_ops",
    srcs = ["diagonal_ops.cc"],
    hdrs = ["diagonal_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/array:layout",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "einsum_ops",
    srcs = ["einsum_ops.cc"],
    hdrs = ["einsum_ops.h"],
    deps = [
        ":labeled_tensor",
        "//lib/framework:op_registry",
        "//lib/kernels/math:compute_type",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "labeled_tensor",
    srcs = ["labeled_tensor.cc"],
    hdrs = ["labeled_tensor.h"],
    deps = [
        "//lib/framework:context",
        "//lib/framework:tensor",
        "//lib/kernels/array:layout",
        "//lib/kernels/math:reducer",
        "//lib/kernels/nn:tiled_matmul",
        "//platform:status",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

tensord_cc_library(
    name = "linalg_ops",
    srcs = ["linalg_ops.cc"],
    hdrs = ["linalg_ops.h"],
    implementation_deps = [":banded_ops"],
    deps = [
        ":cross_ops",
        ":decomposition_ops",
        ":diagonal_ops",
        ":einsum_ops",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_test(
    name = "linalg_ops_test",
    deps = [
        ":linalg_ops",
        "//lib/framework:kernel_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "matrix_batch",
    srcs = ["matrix_batch.cc"],
    hdrs = ["matrix_batch.h"],
    implementation_deps = [
        "//lib/kernels/math:broadcast",
        "//lib/kernels/math:cast",
        "//lib/kernels/math:compute_type",
        "//lib/kernels/nn:matmul",
        "//platform:memory_limit",
        "//platform:mutex",
        "@com_google_absl//absl/container:inlined_vector",
    ],
    deps = [
        ":matrix_view",
        "//lib/framework:context",
        "//platform:status",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "matrix_view",
    hdrs = ["matrix_view.h"],
)
