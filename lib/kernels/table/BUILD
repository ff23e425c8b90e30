load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "creation_ops",
    srcs = ["creation_ops.cc"],
    hdrs = ["creation_ops.h"],
    deps = [
        ":dense_table",
        ":hash_tables",
        "//lib/framework:op_registry",
        "//lib/kernels/state:reference_handle",
        "//lib/kernels/state:resource_access",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "dense_table",
    srcs = ["dense_table.cc"],
    hdrs = ["dense_table.h"],
    deps = [
        ":lookup_table",
        "//lib/framework:tensor",
        "//lib/kernels/array:row_copier",
        "//lib/kernels/strings:string_tensors",
        "//platform:hash",
        "//platform:status",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/numeric:bits",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "hash_tables",
    srcs = ["hash_tables.cc"],
    hdrs = ["hash_tables.h"],
    deps = [
        ":lookup_table",
        ":row_map",
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "initializer_ops",
    srcs = ["initializer_ops.cc"],
    hdrs = ["initializer_ops.h"],
    deps = [
        ":table_access",
        ":vocabulary_file",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/kernels/data:dataset_graph",
        "//lib/kernels/data:pipeline_run",
        "//lib/kernels/strings:string_tensors",
    ],
)

tensord_cc_library(
    name = "lookup_ops",
    srcs = ["lookup_ops.cc"],
    hdrs = ["lookup_ops.h"],
    deps = [
        ":table_access",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "lookup_table",
    srcs = ["lookup_table.cc"],
    hdrs = ["lookup_table.h"],
    implementation_deps = [
        "//lib/framework:tensor_footprint",
        "//platform:memory_limit",
    ],
    deps = [
        "//lib/framework:resource_mgr",
        "//lib/framework:tensor",
        "//lib/framework:variable_lock",
        "//lib/kernels/array:row_copier",
        "//lib/kernels/strings:string_tensors",
        "//platform:memory",
        "//platform:status",
        "//platform:thread_pool",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "lookup_table_test",
    deps = [
        ":dense_table",
        ":hash_tables",
        ":lookup_table",
        "//lib/framework:kernel_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "row_map",
    srcs = ["row_map.cc"],
    hdrs = ["row_map.h"],
    implementation_deps = [
        "//platform:hash_table_room",
        "//platform:memory_limit",
    ],
    deps = [
        ":lookup_table",
        "//lib/framework:resource_handle",
        "//lib/framework:tensor",
        "//lib/kernels/array:integers",
        "//lib/kernels/array:row_copier",
        "//lib/kernels/array:tensor_text",
        "//platform:status",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/numeric:bits",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "table_access",
    srcs = ["table_access.cc"],
    hdrs = ["table_access.h"],
    deps = [
        ":hash_tables",
        ":lookup_table",
        "//lib/framework:context",
        "//lib/kernels/state:reference_handle",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "table_codecs",
    srcs = ["table_codecs.cc"],
    hdrs = ["table_codecs.h"],
    deps = [
        ":dense_table",
        ":hash_tables",
        "//lib/framework:resource_state",
    ],
)

tensord_cc_library(
    name = "table_ops",
    srcs = ["table_ops.cc"],
    hdrs = ["table_ops.h"],
    deps = [
        ":creation_ops",
        ":initializer_ops",
        ":lookup_ops",
        ":table_codecs",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "vocabulary_file",
    srcs = ["vocabulary_file.cc"],
    hdrs = ["vocabulary_file.h"],
    deps = [
        ":lookup_table",
        ":row_map",
        "//lib/framework:cancellation",
        "//lib/io:line_reader",
        "//lib/kernels/strings:number_parsing",
        "//platform:status",
        "@com_google_absl//absl/strings",
    ],
)
