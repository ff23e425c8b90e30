load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:internal"])

# Honours `#pragma omp simd`, without which -O2 leaves plain loops scalar. No OpenMP runtime is used.
LOOP_COPTS = [
    "-fopenmp-simd",
    "-fno-math-errno",
    "-fno-trapping-math",
]

tensord_cc_library(
    name = "activation",
    srcs = ["activation.cc"],
    hdrs = ["activation.h"],
    deps = [
        ":float_simd",
        ":row",
        "//platform:status",
        "//platform:thread_pool",
    ],
)

tensord_cc_library(
    name = "cast",
    srcs = ["cast.cc"],
    hdrs = ["cast.h"],
    copts = LOOP_COPTS,
    deps = [
        ":float_simd",
        ":row",
        "//lib/framework:tensor",
        "//platform:status",
        "//platform:thread_pool",
        "@com_google_absl//absl/base",
    ],
)

tensord_cc_library(
    name = "float_simd",
    srcs = ["float_simd.cc"],
    hdrs = [
        "float_formulas-inl.h",
        "float_simd.h",
    ],
    textual_hdrs = ["float_simd.cc"],
    deps = [
        ":row",
        ":selu",
        ":simd_targets",
        "@com_google_absl//absl/types:span",
        "@highway//:hwy",
    ],
)

tensord_cc_library(
    name = "row",
    hdrs = ["row.h"],
)

tensord_cc_library(
    name = "selu",
    hdrs = ["selu.h"],
)

tensord_cc_library(
    name = "simd_targets",
    hdrs = ["simd_targets.h"],
)
