load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:kernel_users"])

exports_files(
    ["JOE_KUO_LICENSE"],
    visibility = ["//visibility:public"],
)

tensord_cc_library(
    name = "candidate_ops",
    srcs = ["candidate_ops.cc"],
    hdrs = ["candidate_ops.h"],
    implementation_deps = [
        "//platform:hash_table_room",
        "//platform:memory_limit",
    ],
    deps = [
        ":class_distribution",
        ":random_source",
        "//lib/framework:blocking_kernel",
        "//lib/framework:kernel_state",
        "//lib/framework:op_registry",
        "//lib/framework:resource_state",
        "//lib/io:line_reader",
        "//lib/kernels/array:integers",
        "//lib/kernels/array:layout",
        "//platform:mutex",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "class_distribution",
    srcs = ["class_distribution.cc"],
    hdrs = ["class_distribution.h"],
    deps = [
        ":philox",
        ":variates",
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/numeric:bits",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "class_totals",
    srcs = ["class_totals.cc"],
    hdrs = ["class_totals.h"],
    textual_hdrs = ["class_totals.cc"],
    deps = [
        "//lib/kernels/math:simd_targets",
        "@com_google_absl//absl/types:span",
        "@highway//:hwy",
    ],
)

tensord_cc_library(
    name = "distribution_ops",
    srcs = ["distribution_ops.cc"],
    hdrs = ["distribution_ops.h"],
    deps = [
        ":distributions",
        ":random_source",
        "//lib/framework:op_registry",
        "@com_google_absl//absl/numeric:int128",
    ],
)

tensord_cc_library(
    name = "distributions",
    srcs = ["distributions.cc"],
    hdrs = ["distributions.h"],
    deps = [
        ":philox",
        ":variates",
        "//lib/framework:tensor",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:cast",
        "//platform:status",
        "//platform:thread_pool",
    ],
)

tensord_cc_library(
    name = "generator_ops",
    srcs = ["generator_ops.cc"],
    hdrs = ["generator_ops.h"],
    deps = [
        ":distributions",
        ":generator_state",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//platform:random",
        "@com_google_absl//absl/numeric:int128",
    ],
)

tensord_cc_library(
    name = "generator_state",
    srcs = ["generator_state.cc"],
    hdrs = ["generator_state.h"],
    deps = [
        ":philox",
        ":random_source",
        "//lib/framework:context",
        "//lib/framework:variable_writer",
        "//lib/kernels/array:integers",
        "//lib/kernels/state:variable_access",
        "//platform:status",
        "@com_google_absl//absl/numeric:int128",
    ],
)

tensord_cc_library(
    name = "index_permutation",
    srcs = ["index_permutation.cc"],
    hdrs = ["index_permutation.h"],
    implementation_deps = ["@com_google_absl//absl/numeric:bits"],
    deps = ["@com_google_absl//absl/container:inlined_vector"],
)

tensord_cc_library(
    name = "index_shuffle_ops",
    srcs = ["index_shuffle_ops.cc"],
    hdrs = ["index_shuffle_ops.h"],
    implementation_deps = [
        ":index_permutation",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:cast",
    ],
    deps = ["//lib/framework:op_registry"],
)

tensord_cc_library(
    name = "parameter_batch",
    srcs = ["parameter_batch.cc"],
    hdrs = ["parameter_batch.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:broadcast",
        "//lib/kernels/math:cast",
        "//platform:status",
        "//platform:thread_pool",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "parametric_ops",
    srcs = ["parametric_ops.cc"],
    hdrs = ["parametric_ops.h"],
    deps = [
        ":generator_state",
        ":parameter_batch",
        ":random_source",
        ":rejection_samplers",
        "//lib/framework:op_registry",
        "//lib/kernels/math:cast",
        "@com_google_absl//absl/functional:function_ref",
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
        ":candidate_ops",
        ":distribution_ops",
        ":generator_ops",
        ":index_shuffle_ops",
        ":parametric_ops",
        ":sampling_ops",
        ":sobol_ops",
        ":truncated_normal_ops",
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
        "//lib/framework:kernel_state",
        "//lib/framework:resource_state",
        "//lib/framework:tensor",
        "//lib/kernels/array:integers",
        "//platform:random",
        "//platform:status",
        "@com_google_absl//absl/numeric:int128",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "rejection_samplers",
    srcs = ["rejection_samplers.cc"],
    hdrs = ["rejection_samplers.h"],
    deps = [
        ":philox",
        ":variates",
    ],
)

tensord_cc_library(
    name = "sampling_ops",
    srcs = ["sampling_ops.cc"],
    hdrs = ["sampling_ops.h"],
    implementation_deps = ["//lib/kernels/math:row_caster"],
    deps = [
        ":class_totals",
        ":random_source",
        ":variates",
        "//lib/framework:op_registry",
        "//lib/kernels/array:gather",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:cast",
    ],
)

tensord_cc_library(
    name = "sobol_ops",
    srcs = [
        "sobol_directions.inc",
        "sobol_ops.cc",
    ],
    hdrs = ["sobol_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/numeric:bits",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "truncated_normal_ops",
    srcs = ["truncated_normal_ops.cc"],
    hdrs = ["truncated_normal_ops.h"],
    deps = [
        ":distributions",
        ":parameter_batch",
        ":random_source",
        ":variates",
        "//lib/framework:op_registry",
        "//lib/kernels/math:cast",
        "//lib/kernels/math:compute_type",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "variates",
    hdrs = ["variates.h"],
    deps = [
        ":philox",
        "//lib/framework:types",
        "@com_google_absl//absl/base",
    ],
)
