load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:kernel_users"])

# Honours `#pragma omp simd`, without which -O2 leaves loops scalar. No OpenMP runtime is used.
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
    name = "bias_ops",
    srcs = ["bias_ops.cc"],
    hdrs = ["bias_ops.h"],
    deps = [
        ":broadcast",
        ":compute_type",
        ":formulas",
        ":reducer",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "binary_formulas",
    srcs = ["binary_formulas.cc"],
    hdrs = ["binary_formulas.h"],
    copts = LOOP_COPTS,
    implementation_deps = ["@com_google_absl//absl/numeric:int128"],
    deps = [
        ":formula",
        ":formula_table",
        ":wrapping",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "broadcast",
    srcs = ["broadcast.cc"],
    hdrs = ["broadcast.h"],
    implementation_deps = [
        ":compute_type",
        ":row_caster",
        "//lib/framework:coded_types",
    ],
    deps = [
        ":row",
        "//lib/framework:tensor",
        "//lib/kernels/array:row_copier",
        "//platform:status",
        "//platform:thread_pool",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "broadcast_ops",
    srcs = ["broadcast_ops.cc"],
    hdrs = ["broadcast_ops.h"],
    deps = [
        ":broadcast",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
    ],
)

tensord_cc_library(
    name = "cast",
    srcs = ["cast.cc"],
    hdrs = ["cast.h"],
    copts = LOOP_COPTS,
    implementation_deps = [
        ":float8",
        ":row_caster",
        "//lib/framework:coded_types",
    ],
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
    name = "check_numerics_ops",
    srcs = ["check_numerics_ops.cc"],
    hdrs = ["check_numerics_ops.h"],
    copts = LOOP_COPTS,
    implementation_deps = [":row_caster"],
    deps = [
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "complex_formulas",
    srcs = ["complex_formulas.cc"],
    hdrs = ["complex_formulas.h"],
    copts = LOOP_COPTS,
    implementation_deps = [":formula_table"],
    deps = [
        ":formula",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "complex_ops",
    srcs = ["complex_ops.cc"],
    hdrs = ["complex_ops.h"],
    implementation_deps = [":broadcast"],
    deps = ["//lib/framework:op_registry"],
)

tensord_cc_library(
    name = "compute_type",
    srcs = ["compute_type.cc"],
    hdrs = ["compute_type.h"],
    deps = [
        ":cast",
        "//lib/framework:kernel",
        "//lib/framework:types",
    ],
)

tensord_cc_library(
    name = "conversion_ops",
    srcs = ["conversion_ops.cc"],
    hdrs = ["conversion_ops.h"],
    implementation_deps = ["@com_google_absl//absl/numeric:bits"],
    deps = [
        ":cast",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "elementwise_ops",
    srcs = ["elementwise_ops.cc"],
    hdrs = ["elementwise_ops.h"],
    implementation_deps = [
        ":row_caster",
        "//lib/framework:coded_types",
    ],
    deps = [
        ":broadcast",
        ":compute_type",
        ":formulas",
        "//lib/framework:op_registry",
        "//lib/framework:strip_kernel",
    ],
)

tensord_cc_library(
    name = "float8",
    srcs = ["float8.cc"],
    hdrs = ["float8.h"],
    deps = [
        ":row",
        "//lib/framework:types",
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

tensord_cc_test(
    name = "float_simd_test",
    deps = [
        ":float_simd",
        ":formulas",
        ":simd_targets",
        "@highway//:hwy",
    ],
)

tensord_cc_library(
    name = "formula",
    hdrs = ["formula.h"],
    deps = [
        ":row",
        "//lib/framework:types",
    ],
)

tensord_cc_library(
    name = "formula_table",
    hdrs = ["formula_table.h"],
    deps = [
        ":compute_type",
        ":formula",
    ],
)

tensord_cc_library(
    name = "formulas",
    srcs = ["formulas.cc"],
    hdrs = ["formulas.h"],
    implementation_deps = [":complex_formulas"],
    deps = [
        ":binary_formulas",
        ":compute_type",
        ":float_simd",
        ":formula",
        ":gradient_formulas",
        ":special_formulas",
        ":unary_formulas",
    ],
)

tensord_cc_library(
    name = "fourier_ops",
    srcs = ["fourier_ops.cc"],
    hdrs = ["fourier_ops.h"],
    implementation_deps = [
        ":fourier_plan",
        ":row_caster",
        "//platform:memory_limit",
        "@com_google_absl//absl/strings",
    ],
    deps = ["//lib/framework:op_registry"],
)

tensord_cc_library(
    name = "fourier_plan",
    srcs = ["fourier_plan.cc"],
    hdrs = ["fourier_plan.h"],
    implementation_deps = [
        "@com_google_absl//absl/numeric:bits",
        "@eigen",
    ],
)

tensord_cc_library(
    name = "gradient_formulas",
    srcs = ["gradient_formulas.cc"],
    hdrs = ["gradient_formulas.h"],
    copts = LOOP_COPTS,
    deps = [
        ":formula",
        ":formula_table",
        ":selu",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "in_batches",
    srcs = ["in_batches.cc"],
    hdrs = ["in_batches.h"],
    deps = [
        ":compute_type",
        "//lib/framework:kernel",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "integrals",
    srcs = ["integrals.cc"],
    hdrs = ["integrals.h"],
)

tensord_cc_library(
    name = "math_ops",
    srcs = ["math_ops.cc"],
    hdrs = ["math_ops.h"],
    implementation_deps = [
        ":complex_ops",
        ":fourier_ops",
        ":quantize_ops",
    ],
    deps = [
        ":bias_ops",
        ":broadcast_ops",
        ":check_numerics_ops",
        ":conversion_ops",
        ":elementwise_ops",
        ":ranking_ops",
        ":reduction_ops",
        ":scan_ops",
        ":search_ops",
        ":segment_ops",
        ":select_ops",
        ":softmax_ops",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_test(
    name = "math_ops_test",
    deps = [
        ":activation",
        ":cast",
        ":math_ops",
        "//lib/framework:kernel_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "quantize_ops",
    srcs = ["quantize_ops.cc"],
    hdrs = ["quantize_ops.h"],
    implementation_deps = [
        ":row_caster",
        "//lib/framework:coded_types",
    ],
    deps = ["//lib/framework:op_registry"],
)

tensord_cc_library(
    name = "ranking_ops",
    srcs = ["ranking_ops.cc"],
    hdrs = ["ranking_ops.h"],
    copts = LOOP_COPTS,
    implementation_deps = [":widen"],
    deps = [
        ":cast",
        ":compute_type",
        ":strips",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/base",
    ],
)

tensord_cc_library(
    name = "reducer",
    srcs = ["reducer.cc"],
    hdrs = ["reducer.h"],
    copts = LOOP_COPTS,
    implementation_deps = [":row_caster"],
    deps = [
        ":broadcast",
        ":compute_type",
        ":float_simd",
        ":formulas",
        ":row",
        "//lib/framework:tensor",
        "//platform:status",
        "//platform:thread_pool",
    ],
)

tensord_cc_library(
    name = "reduction_ops",
    srcs = ["reduction_ops.cc"],
    hdrs = ["reduction_ops.h"],
    implementation_deps = [":row_caster"],
    deps = [
        ":cast",
        ":compute_type",
        ":formulas",
        ":reducer",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
    ],
)

tensord_cc_library(
    name = "row",
    hdrs = ["row.h"],
)

tensord_cc_library(
    name = "row_caster",
    srcs = ["row_caster.cc"],
    hdrs = ["row_caster.h"],
    copts = LOOP_COPTS,
    implementation_deps = [
        ":float8",
        ":float_simd",
        "//lib/framework:coded_types",
    ],
    deps = [
        ":row",
        "//lib/framework:tensor",
    ],
)

tensord_cc_library(
    name = "row_sums",
    srcs = ["row_sums.cc"],
    hdrs = ["row_sums.h"],
    copts = LOOP_COPTS,
    deps = [
        ":row_terms",
        "//lib/framework:tensor",
        "//lib/kernels/array:index_range",
        "//platform:status",
        "//platform:thread_pool",
    ],
)

tensord_cc_test(
    name = "row_sums_test",
    deps = [
        ":row_sums",
        "//lib/framework:kernel_testing",
        "//platform:status_testing",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "row_terms",
    srcs = ["row_terms.cc"],
    hdrs = ["row_terms.h"],
    textual_hdrs = ["row_terms.cc"],
    deps = [
        ":simd_targets",
        "//lib/framework:prefetch",
        "@highway//:hwy",
    ],
)

tensord_cc_library(
    name = "scan_ops",
    srcs = ["scan_ops.cc"],
    hdrs = ["scan_ops.h"],
    implementation_deps = [":widen"],
    deps = [
        ":compute_type",
        ":strips",
        ":wrapping",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
    ],
)

tensord_cc_library(
    name = "search_ops",
    srcs = ["search_ops.cc"],
    hdrs = ["search_ops.h"],
    implementation_deps = [":widen"],
    deps = [
        ":cast",
        ":compute_type",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "segment_ops",
    srcs = ["segment_ops.cc"],
    hdrs = ["segment_ops.h"],
    implementation_deps = [
        ":cast",
        ":row_caster",
        ":row_sums",
        "//lib/kernels/array:index_range",
    ],
    deps = [
        ":broadcast",
        ":compute_type",
        ":reducer",
        ":segments",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "segments",
    srcs = ["segments.cc"],
    hdrs = ["segments.h"],
    copts = LOOP_COPTS,
    implementation_deps = [
        ":row_caster",
        "//lib/kernels/array:index_range",
    ],
    deps = [
        ":reducer",
        "//lib/framework:prefetch",
        "//lib/framework:tensor",
        "//lib/kernels/array:integers",
        "//platform:status",
        "//platform:thread_pool",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "select_ops",
    srcs = ["select_ops.cc"],
    hdrs = ["select_ops.h"],
    copts = LOOP_COPTS,
    deps = [
        ":broadcast",
        "//lib/framework:op_registry",
        "//lib/framework:resource_handle",
        "//lib/framework:tensor",
    ],
)

tensord_cc_library(
    name = "selu",
    hdrs = ["selu.h"],
)

tensord_cc_library(
    name = "simd_targets",
    hdrs = ["simd_targets.h"],
)

tensord_cc_library(
    name = "softmax_ops",
    srcs = ["softmax_ops.cc"],
    hdrs = ["softmax_ops.h"],
    copts = LOOP_COPTS,
    implementation_deps = [":in_batches"],
    deps = [
        ":broadcast",
        ":compute_type",
        ":float_simd",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
    ],
)

tensord_cc_library(
    name = "special_formulas",
    srcs = ["special_formulas.cc"],
    hdrs = ["special_formulas.h"],
    copts = LOOP_COPTS,  # keep
    implementation_deps = [":integrals"],
    deps = [
        ":formula",
        ":formula_table",
        "@com_google_absl//absl/types:span",
        "@eigen",
    ],
)

tensord_cc_library(
    name = "strips",
    hdrs = ["strips.h"],
    deps = [
        "//lib/framework:shape",
        "//platform:thread_pool",
    ],
)

tensord_cc_library(
    name = "unary_formulas",
    srcs = ["unary_formulas.cc"],
    hdrs = ["unary_formulas.h"],
    copts = LOOP_COPTS,
    deps = [
        ":formula",
        ":formula_table",
        ":selu",
        ":wrapping",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "widen",
    hdrs = ["widen.h"],
    deps = [":compute_type"],
)

tensord_cc_library(
    name = "wrapping",
    hdrs = ["wrapping.h"],
)
