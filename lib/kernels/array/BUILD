load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "array_ops",
    srcs = ["array_ops.cc"],
    hdrs = ["array_ops.h"],
    deps = [
        ":block_ops",
        ":concat_ops",
        ":coordinate_ops",
        ":fill_ops",
        ":gather_ops",
        ":graph_ops",
        ":logging_ops",
        ":optional_ops",
        ":pad_ops",
        ":parallel_concat_ops",
        ":partition_ops",
        ":patch_ops",
        ":rearrange_ops",
        ":shape_ops",
        ":slice_ops",
        ":unique_ops",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_test(
    name = "array_ops_test",
    deps = [
        ":array_ops",
        ":tensor_text",
        "//lib/framework:kernel_testing",
        "//lib/framework:variable",
        "//platform:status_testing",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "block_ops",
    srcs = ["block_ops.cc"],
    hdrs = ["block_ops.h"],
    deps = [
        ":integers",
        ":layout",
        ":pad",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "dereference",
    hdrs = ["dereference.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/framework:variable",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "concat",
    srcs = ["concat.cc"],
    hdrs = ["concat.h"],
    deps = [
        ":row_copier",
        "//lib/framework:context",
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "concat_ops",
    srcs = ["concat_ops.cc"],
    hdrs = ["concat_ops.h"],
    implementation_deps = ["@com_google_absl//absl/strings"],
    deps = [
        ":concat",
        ":integers",
        ":layout",
        "//lib/framework:op_registry",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "containers",
    srcs = ["containers.cc"],
    hdrs = ["containers.h"],
    implementation_deps = ["//platform:memory_limit"],
    deps = [
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//platform:memory",
        "//platform:status",
        "//protobuf:tensor",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_test(
    name = "containers_test",
    deps = [
        ":containers",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "coordinate_ops",
    srcs = ["coordinate_ops.cc"],
    hdrs = ["coordinate_ops.h"],
    deps = [
        ":integers",
        ":layout",
        "//lib/framework:op_registry",
        "//lib/kernels/sparse:sparse_tensor",
    ],
)

tensord_cc_library(
    name = "fill_ops",
    srcs = ["fill_ops.cc"],
    hdrs = ["fill_ops.h"],
    deps = [
        ":integers",
        ":layout",
        ":row_copier",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "gather",
    srcs = ["gather.cc"],
    hdrs = ["gather.h"],
    implementation_deps = [":index_range"],
    deps = [
        ":integers",
        ":row_copier",
        "//lib/framework:attrs",
        "//lib/framework:context",
        "//lib/framework:prefetch",
        "//lib/framework:tensor",
        "//lib/framework:variable_rows",
        "//platform:status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "gather_ops",
    srcs = ["gather_ops.cc"],
    hdrs = ["gather_ops.h"],
    deps = [
        ":dereference",
        ":gather",
        ":integers",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_test(
    name = "gather_ops_test",
    deps = [
        ":gather_ops",
        "//lib/framework:kernel_testing",
        "//lib/framework:variable",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "graph_ops",
    srcs = ["graph_ops.cc"],
    hdrs = ["graph_ops.h"],
    deps = [
        ":integers",
        "//lib/framework:op_registry",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "id_numbering",
    srcs = ["id_numbering.cc"],
    hdrs = ["id_numbering.h"],
    deps = [
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/numeric:bits",
    ],
)

tensord_cc_library(
    name = "index_range",
    srcs = ["index_range.cc"],
    hdrs = ["index_range.h"],
    copts = ["-fopenmp-simd"],
    deps = [
        ":integers",
        "//lib/framework:tensor",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "integers",
    srcs = ["integers.cc"],
    hdrs = ["integers.h"],
    deps = [
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "layout",
    srcs = ["layout.cc"],
    hdrs = ["layout.h"],
    implementation_deps = ["//lib/framework:prefetch"],
    deps = [
        ":row_copier",
        "//lib/framework:context",
        "//lib/framework:tensor",
        "//platform:status",
        "//platform:thread_pool",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "layout_test",
    deps = [
        ":layout",
        "//lib/framework:kernel_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "logging_ops",
    srcs = ["logging_ops.cc"],
    hdrs = ["logging_ops.h"],
    deps = [
        ":integers",
        ":tensor_text",
        "//lib/framework:op_registry",
        "//lib/io:append",
        "//platform:file_system",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "optional_ops",
    srcs = ["optional_ops.cc"],
    hdrs = ["optional_ops.h"],
    deps = [
        ":containers",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "pad",
    srcs = ["pad.cc"],
    hdrs = ["pad.h"],
    deps = [
        ":integers",
        ":layout",
        "//lib/framework:context",
        "//lib/framework:tensor",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "pad_ops",
    srcs = ["pad_ops.cc"],
    hdrs = ["pad_ops.h"],
    deps = [
        ":integers",
        ":layout",
        ":pad",
        ":writable_input",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "parallel_concat_ops",
    srcs = ["parallel_concat_ops.cc"],
    hdrs = ["parallel_concat_ops.h"],
    deps = [
        ":concat",
        ":integers",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "partition_ops",
    srcs = ["partition_ops.cc"],
    hdrs = ["partition_ops.h"],
    deps = [
        ":integers",
        ":row_copier",
        "//lib/framework:op_registry",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

tensord_cc_library(
    name = "patch_ops",
    srcs = ["patch_ops.cc"],
    hdrs = ["patch_ops.h"],
    deps = [
        ":layout",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "rearrange_ops",
    srcs = ["rearrange_ops.cc"],
    hdrs = ["rearrange_ops.h"],
    implementation_deps = [
        "//lib/kernels/math:broadcast",
        "//lib/kernels/math:compute_type",
        "//lib/kernels/math:formulas",
    ],
    deps = [
        ":integers",
        ":layout",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "row_copier",
    hdrs = ["row_copier.h"],
    deps = ["//lib/framework:tensor"],
)

tensord_cc_library(
    name = "shape_ops",
    srcs = ["shape_ops.cc"],
    hdrs = ["shape_ops.h"],
    deps = [
        ":integers",
        "//lib/framework:op_registry",
        "//lib/framework:variable",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "slice_ops",
    srcs = ["slice_ops.cc"],
    hdrs = ["slice_ops.h"],
    deps = [
        ":integers",
        ":layout",
        ":strided_slice",
        ":writable_input",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "strided_slice",
    srcs = ["strided_slice.cc"],
    hdrs = ["strided_slice.h"],
    implementation_deps = [
        "//lib/framework:tensor_footprint",
        "//platform:memory_limit",
    ],
    deps = [
        ":integers",
        ":layout",
        "//lib/framework:attrs",
        "//lib/framework:context",
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/numeric:bits",
    ],
)

tensord_cc_library(
    name = "tensor_text",
    srcs = ["tensor_text.cc"],
    hdrs = ["tensor_text.h"],
    implementation_deps = [
        "//lib/framework:coded_types",
        "//lib/kernels/math:row_caster",
    ],
    deps = [
        "//lib/framework:resource_handle",
        "//lib/framework:tensor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

tensord_cc_library(
    name = "unique_ops",
    srcs = ["unique_ops.cc"],
    hdrs = ["unique_ops.h"],
    implementation_deps = [":id_numbering"],
    deps = [
        ":concat",
        ":gather",
        ":integers",
        ":layout",
        "//lib/framework:op_registry",
        "@com_google_absl//absl/hash",
    ],
)

tensord_cc_library(
    name = "writable_input",
    hdrs = ["writable_input.h"],
    deps = [
        "//lib/framework:context",
        "//lib/framework:tensor",
        "//platform:status",
    ],
)
