load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "distribution_ops",
    srcs = ["distribution_ops.cc"],
    hdrs = ["distribution_ops.h"],
    deps = [
        ":distributions",
        ":random_source",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:cast",
        "@com_google_absl//absl/numeric:int128",
    ],
)

tensord_cc_library(
    name = "distributions",
    srcs = ["distributions.cc"],
    hdrs = ["distributions.h"],
    deps = [
        ":philox",
        "//lib/framework:tensor",
        "//platform:status",
        "//platform:thread_pool",
        "@com_google_absl//absl/base",
    ],
)

tensord_cc_library(
    name = "philox",
    srcs = ["philox.cc"],
    hdrs = ["philox.h"],
    textual_hdrs = ["philox.cc"],
    deps = [
        "//lib/kernels/math:simd_targets",
        "@com_google_absl//absl/numeric:int128",
        "@highway//:hwy",
    ],
)

tensord_cc_test(
    name = "philox_test",
    deps = [":philox"],
)

tensord_cc_library(
    name = "random_ops",
    srcs = ["random_ops.cc"],
    hdrs = ["random_ops.h"],
    deps = [
        ":distribution_ops",
        ":sampling_ops",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_test(
    name = "random_ops_test",
    deps = [
        ":random_ops",
        "//lib/framework:kernel_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "random_source",
    srcs = ["random_source.cc"],
    hdrs = ["random_source.h"],
    deps = [
        ":philox",
        "//lib/framework:attrs",
        "//lib/framework:tensor",
        "//lib/kernels/array:integers",
        "//platform:random",
        "//platform:status",
        "@com_google_absl//absl/numeric:int128",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "sampling_ops",
    srcs = ["sampling_ops.cc"],
    hdrs = ["sampling_ops.h"],
    deps = [
        ":distributions",
        ":random_source",
        "//lib/framework:op_registry",
        "//lib/kernels/array:gather",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:cast",
    ],
)
