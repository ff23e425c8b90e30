load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:kernel_users"])

# Honours `#pragma omp simd`. No OpenMP runtime is used.
LOOP_COPTS = ["-fopenmp-simd"]

tensord_cc_library(
    name = "approx_top_k_ops",
    srcs = ["approx_top_k_ops.cc"],
    hdrs = ["approx_top_k_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:compute_type",
        "@com_google_absl//absl/numeric:bits",
    ],
)

tensord_cc_library(
    name = "cell_math",
    srcs = ["cell_math.cc"],
    hdrs = ["cell_math.h"],
    deps = [
        ":matmul",
        "//lib/framework:context",
        "//lib/framework:tensor",
        "//lib/kernels/math:activation",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "clustering_ops",
    srcs = ["clustering_ops.cc"],
    hdrs = ["clustering_ops.h"],
    copts = LOOP_COPTS,  # keep
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/random:variates",
    ],
)

tensord_cc_library(
    name = "conv_ops",
    srcs = ["conv_ops.cc"],
    hdrs = ["conv_ops.h"],
    implementation_deps = ["//lib/kernels/math:in_batches"],
    deps = [
        ":conv_problem",
        ":dnnl_conv",
        ":fused_ops",
        ":plain_conv",
        ":window",
        ":working_form",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/array:layout",
        "//lib/kernels/array:pad",
        "//lib/kernels/math:broadcast",
        "//lib/kernels/math:cast",
        "//lib/kernels/math:formulas",
        "//lib/kernels/math:reducer",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "conv_ops_test",
    deps = [
        ":conv_ops",
        ":float_testing",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "conv_problem",
    hdrs = ["conv_problem.h"],
    deps = [
        ":window",
        "//lib/framework:tensor",
    ],
)

tensord_cc_library(
    name = "ctc_beam",
    srcs = ["ctc_beam.cc"],
    hdrs = ["ctc_beam.h"],
    deps = [
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "ctc_ops",
    srcs = ["ctc_ops.cc"],
    hdrs = ["ctc_ops.h"],
    deps = [
        ":ctc_beam",
        "//lib/framework:op_registry",
        "//lib/framework:tensor",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:cast",
        "//platform:mutex",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "dilation_ops",
    srcs = ["dilation_ops.cc"],
    hdrs = ["dilation_ops.h"],
    deps = [
        ":window",
        ":window_maxima",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "dnnl_conv",
    srcs = ["dnnl_conv.cc"],
    hdrs = ["dnnl_conv.h"],
    deps = [
        ":conv_problem",
        ":onednn",
        "//platform:status",
        "//platform:thread_pool",
    ],
)

tensord_cc_library(
    name = "double_gemm",
    srcs = ["double_gemm.cc"],
    hdrs = ["double_gemm.h"],
    textual_hdrs = ["double_gemm.cc"],
    deps = [
        ":gemm_shape",
        "//lib/kernels/math:simd_targets",
        "@highway//:hwy",
    ],
)

tensord_cc_library(
    name = "edit_distance_ops",
    srcs = ["edit_distance_ops.cc"],
    hdrs = ["edit_distance_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:cast",
        "//lib/kernels/sparse:sparse_tensor",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "fake_quant_ops",
    srcs = ["fake_quant_ops.cc"],
    hdrs = ["fake_quant_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "float_testing",
    testonly = True,
    hdrs = ["float_testing.h"],
    deps = [
        "//lib/framework:kernel_testing",
        "//lib/kernels/math:cast",
        "//platform:status_testing",
        "@com_google_googletest//:gtest",
    ],
)

tensord_cc_library(
    name = "fractional_pooling_ops",
    srcs = ["fractional_pooling_ops.cc"],
    hdrs = ["fractional_pooling_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:cast",
        "//lib/kernels/random:random_source",
        "//lib/kernels/random:variates",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "fused_ops",
    srcs = ["fused_ops.cc"],
    hdrs = ["fused_ops.h"],
    copts = LOOP_COPTS,  # keep
    deps = [
        ":matmul",
        ":working_form",
        "//lib/framework:attrs",
        "//lib/framework:context",
        "//lib/kernels/math:activation",
        "//platform:status",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "gemm_shape",
    hdrs = ["gemm_shape.h"],
)

tensord_cc_library(
    name = "gru_ops",
    srcs = ["gru_ops.cc"],
    hdrs = ["gru_ops.h"],
    deps = [
        ":cell_math",
        ":matmul",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "isotonic_ops",
    srcs = ["isotonic_ops.cc"],
    hdrs = ["isotonic_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/math:cast",
    ],
)

tensord_cc_library(
    name = "large_gemm",
    srcs = ["large_gemm.cc"],
    hdrs = ["large_gemm.h"],
    deps = [
        ":gemm_shape",
        ":onednn",
        "//lib/framework:tensor",
        "//platform:status",
    ],
)

tensord_cc_test(
    name = "large_gemm_test",
    deps = [
        ":large_gemm",
        ":small_gemm",
        ":thin_gemm",
        "//platform:status_testing",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "lrn_ops",
    srcs = ["lrn_ops.cc"],
    hdrs = ["lrn_ops.h"],
    copts = LOOP_COPTS,  # keep
    implementation_deps = ["//lib/kernels/math:in_batches"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/math:compute_type",
    ],
)

tensord_cc_library(
    name = "lstm_ops",
    srcs = ["lstm_ops.cc"],
    hdrs = ["lstm_ops.h"],
    deps = [
        ":cell_math",
        ":matmul",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:compute_type",
        "//lib/kernels/math:reducer",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "matmul",
    srcs = ["matmul.cc"],
    hdrs = ["matmul.h"],
    copts = LOOP_COPTS,  # keep
    deps = [
        ":double_gemm",
        ":gemm_shape",
        ":large_gemm",
        ":onednn",
        ":small_gemm",
        ":thin_gemm",
        ":working_form",
        "//lib/framework:context",
        "//lib/framework:tensor",
        "//platform:mutex",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "matmul_ops",
    srcs = ["matmul_ops.cc"],
    hdrs = ["matmul_ops.h"],
    implementation_deps = [
        ":tiled_matmul",
    ],
    deps = [
        ":fused_ops",
        ":matmul",
        ":working_form",
        "//lib/framework:op_registry",
        "//lib/kernels/math:cast",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "matmul_ops_test",
    deps = [
        ":float_testing",
        ":matmul_ops",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "nn_ops",
    srcs = ["nn_ops.cc"],
    hdrs = ["nn_ops.h"],
    deps = [
        ":approx_top_k_ops",
        ":clustering_ops",
        ":conv_ops",
        ":ctc_ops",
        ":dilation_ops",
        ":edit_distance_ops",
        ":fake_quant_ops",
        ":fractional_pooling_ops",
        ":gru_ops",
        ":isotonic_ops",
        ":lrn_ops",
        ":lstm_ops",
        ":matmul_ops",
        ":normalization_ops",
        ":pooling_ops",
        ":quantize_dequantize_ops",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "normalization",
    srcs = ["normalization.cc"],
    hdrs = ["normalization.h"],
    deps = [
        ":onednn",
        "//lib/framework:shape",
        "//platform:status",
        "//platform:thread_pool",
        "@com_google_absl//absl/base",
    ],
)

tensord_cc_library(
    name = "normalization_ops",
    srcs = ["normalization_ops.cc"],
    hdrs = ["normalization_ops.h"],
    copts = LOOP_COPTS,  # keep
    deps = [
        ":fused_ops",
        ":normalization",
        ":working_form",
        "//lib/framework:op_registry",
        "//lib/kernels/math:activation",
        "//lib/kernels/math:cast",
        "//lib/kernels/math:in_batches",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_test(
    name = "normalization_ops_test",
    deps = [
        ":normalization_ops",
        "//lib/framework:kernel_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "onednn",
    srcs = ["onednn.cc"],
    hdrs = ["onednn.h"],
    deps = [
        ":gemm_shape",
        "//lib/framework:shape",
        "//lib/framework:tensor",
        "//platform:mutex",
        "//platform:status",
        "//platform:thread_pool",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
        "@onednn//:dnnl",
    ],
)

tensord_cc_library(
    name = "plain_conv",
    srcs = ["plain_conv.cc"],
    hdrs = ["plain_conv.h"],
    copts = LOOP_COPTS,  # keep
    deps = [
        ":conv_problem",
        ":working_form",
        "//platform:status",
        "//platform:thread_pool",
    ],
)

tensord_cc_library(
    name = "pooling",
    srcs = ["pooling.cc"],
    hdrs = ["pooling.h"],
    textual_hdrs = ["pooling.cc"],
    deps = [
        ":window",
        "//lib/framework:tensor",
        "//lib/kernels/math:simd_targets",
        "//platform:thread_pool",
        "@com_google_absl//absl/types:span",
        "@highway//:hwy",
    ],
)

tensord_cc_library(
    name = "pooling_ops",
    srcs = ["pooling_ops.cc"],
    hdrs = ["pooling_ops.h"],
    implementation_deps = ["//lib/kernels/math:in_batches"],
    deps = [
        ":pooling",
        ":window",
        ":window_maxima",
        ":working_form",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:reducer",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "pooling_ops_test",
    deps = [
        ":float_testing",
        ":pooling_ops",
    ],
)

tensord_cc_library(
    name = "quantize_dequantize_ops",
    srcs = ["quantize_dequantize_ops.cc"],
    hdrs = ["quantize_dequantize_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:compute_type",
        "//lib/kernels/math:reducer",
    ],
)

tensord_cc_library(
    name = "small_gemm",
    srcs = ["small_gemm.cc"],
    hdrs = ["small_gemm.h"],
    textual_hdrs = ["small_gemm.cc"],
    deps = [
        ":gemm_shape",
        "//lib/kernels/math:simd_targets",
        "@highway//:hwy",
    ],
)

tensord_cc_library(
    name = "thin_gemm",
    srcs = ["thin_gemm.cc"],
    hdrs = ["thin_gemm.h"],
    textual_hdrs = ["thin_gemm.cc"],
    deps = [
        ":gemm_shape",
        "//lib/framework:tensor",
        "//lib/kernels/math:simd_targets",
        "//platform:status",
        "//platform:thread_pool",
        "@highway//:hwy",
    ],
)

tensord_cc_library(
    name = "tiled_matmul",
    srcs = ["tiled_matmul.cc"],
    hdrs = ["tiled_matmul.h"],
    implementation_deps = [
        ":working_form",
        "//lib/kernels/array:layout",
        "//lib/kernels/math:broadcast",
        "//lib/kernels/math:cast",
        "//lib/kernels/math:formulas",
    ],
    deps = [
        ":matmul",
        "//lib/framework:context",
        "//lib/kernels/math:row_caster",
    ],
)

tensord_cc_library(
    name = "window",
    srcs = ["window.cc"],
    hdrs = ["window.h"],
    deps = [
        ":working_form",
        "//lib/framework:attrs",
        "//lib/framework:shape",
        "//platform:status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "window_maxima",
    srcs = ["window_maxima.cc"],
    hdrs = ["window_maxima.h"],
    deps = [
        ":window",
        ":working_form",
        "//lib/framework:tensor",
        "//lib/kernels/array:row_copier",
        "//lib/kernels/math:cast",
        "//lib/kernels/math:row_caster",
        "//lib/kernels/math:wrapping",
        "//platform:status",
        "//platform:thread_pool",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "working_form",
    srcs = ["working_form.cc"],
    hdrs = ["working_form.h"],
    deps = [
        "//lib/framework:context",
        "//lib/framework:tensor",
        "//lib/kernels/array:layout",
        "//lib/kernels/math:cast",
        "//lib/kernels/math:wrapping",
        "//platform:status",
    ],
)
