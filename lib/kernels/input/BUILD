load("//bazel:rules.bzl", "tensord_cc_library")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "batch_parser",
    srcs = ["batch_parser.cc"],
    hdrs = ["batch_parser.h"],
    deps = [
        ":example_batch",
        ":feature_set",
        ":for_each_record",
        "//lib/framework:shape",
        "//lib/framework:tensor",
        "//platform:status",
        "//platform:thread_pool",
    ],
)

tensord_cc_library(
    name = "csv",
    srcs = ["csv.cc"],
    hdrs = ["csv.h"],
    deps = [
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "decode_ops",
    srcs = ["decode_ops.cc"],
    hdrs = ["decode_ops.h"],
    implementation_deps = ["//platform:memory_limit"],
    deps = [
        ":csv",
        ":for_each_record",
        "//lib/framework:canonical_bytes",
        "//lib/framework:op_registry",
        "//lib/framework:tensor_coding",
        "//lib/io:compression",
        "//lib/kernels/array:integers",
        "//platform:memory",
        "//protobuf:example",
        "//protobuf:tensor",
        "@com_google_absl//absl/types:span",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_library(
    name = "example_batch",
    srcs = ["example_batch.cc"],
    hdrs = ["example_batch.h"],
    deps = [
        "//lib/framework:shape",
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "example_dataset_ops",
    srcs = ["example_dataset_ops.cc"],
    hdrs = ["example_dataset_ops.h"],
    deps = [
        ":example_batch",
        ":example_parser",
        ":feature_set",
        "//lib/framework:op_registry",
        "//lib/kernels/data:cursor",
        "//lib/kernels/data:dataset_op",
        "//lib/kernels/data:read_ahead",
        "//lib/kernels/ragged:ragged_tensor",
        "//lib/kernels/sparse:serialization",
        "//lib/kernels/sparse:sparse_tensor",
    ],
)

tensord_cc_library(
    name = "example_ops",
    srcs = ["example_ops.cc"],
    hdrs = ["example_ops.h"],
    deps = [
        ":example_batch",
        ":example_parser",
        ":feature_list_parser",
        ":feature_set",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//platform:mutex",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "example_parser",
    srcs = ["example_parser.cc"],
    hdrs = ["example_parser.h"],
    deps = [
        ":batch_parser",
        ":example_batch",
        ":example_wire",
        ":feature_set",
        "//lib/framework:tensor",
        "//lib/kernels/array:integers",
        "//platform:status",
        "//platform:thread_pool",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "example_wire",
    hdrs = ["example_wire.h"],
    deps = ["//lib/framework:types"],
)

tensord_cc_library(
    name = "feature_list_parser",
    srcs = ["feature_list_parser.cc"],
    hdrs = ["feature_list_parser.h"],
    deps = [
        ":batch_parser",
        ":example_batch",
        ":example_wire",
        ":feature_set",
        "//lib/framework:tensor",
        "//lib/kernels/array:integers",
        "//platform:status",
        "//platform:thread_pool",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "feature_set",
    srcs = ["feature_set.cc"],
    hdrs = ["feature_set.h"],
    deps = [
        "//lib/framework:attrs",
        "//lib/framework:shape",
        "//lib/framework:types",
        "//platform:status",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "file_dataset_ops",
    srcs = ["file_dataset_ops.cc"],
    hdrs = ["file_dataset_ops.h"],
    deps = [
        ":csv",
        ":record_file",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/io:compression",
        "//lib/io:glob",
        "//lib/io:record_writer",
        "//lib/kernels/array:integers",
        "//lib/kernels/data:cursor",
        "//lib/kernels/data:dataset_op",
        "//lib/kernels/data:pipeline_run",
        "//platform:file_cancellation",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "for_each_record",
    hdrs = ["for_each_record.h"],
    deps = [
        "//platform:mutex",
        "//platform:status",
        "//platform:thread_pool",
    ],
)

tensord_cc_library(
    name = "input_ops",
    srcs = ["input_ops.cc"],
    hdrs = ["input_ops.h"],
    deps = [
        ":decode_ops",
        ":example_dataset_ops",
        ":example_ops",
        ":file_dataset_ops",
        ":proto_ops",
        ":reader_ops",
        ":sql_dataset",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "proto_ops",
    srcs = ["proto_ops.cc"],
    hdrs = ["proto_ops.h"],
    deps = [
        ":proto_schema",
        ":proto_wire",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/kernels/math:cast",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_library(
    name = "proto_schema",
    srcs = ["proto_schema.cc"],
    hdrs = ["proto_schema.h"],
    deps = [
        "//lib/framework:attrs",
        "//lib/framework:cancellation",
        "//lib/io:whole_file",
        "//platform:mutex",
        "//platform:status",
        "@com_google_absl//absl/strings",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_library(
    name = "proto_wire",
    srcs = ["proto_wire.cc"],
    hdrs = ["proto_wire.h"],
    deps = [
        ":proto_schema",
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/base",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_library(
    name = "reader",
    srcs = ["reader.cc"],
    hdrs = ["reader.h"],
    implementation_deps = ["//platform:memory_limit"],
    deps = [
        ":reader_format",
        "//lib/framework:context",
        "//lib/framework:resource_mgr",
        "//lib/kernels/state:queue",
        "//platform:exception_status",
        "//platform:mutex",
        "//platform:status",
        "//protobuf:reader_base",
    ],
)

tensord_cc_library(
    name = "reader_format",
    srcs = ["reader_format.cc"],
    hdrs = ["reader_format.h"],
    deps = [
        ":record_file",
        "//lib/framework:attrs",
        "//lib/framework:cancellation",
        "//lib/framework:resource_state",
        "//lib/io:whole_file",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "reader_ops",
    srcs = ["reader_ops.cc"],
    hdrs = ["reader_ops.h"],
    deps = [
        ":reader",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/state:queue",
        "//lib/kernels/state:resource_access",
    ],
)

tensord_cc_library(
    name = "record_file",
    srcs = ["record_file.cc"],
    hdrs = ["record_file.h"],
    deps = [
        ":csv",
        "//lib/io:compression",
        "//lib/io:input_stream",
        "//lib/io:line_reader",
        "//lib/io:record_reader",
        "//platform:file_system",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "sql_dataset",
    srcs = ["sql_dataset.cc"],
    hdrs = ["sql_dataset.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/data:dataset_op",
        "//lib/kernels/math:cast",
        "//platform:allowed_paths",
        "//platform:file_system",
        "//platform:memory_limit",
        "@sqlite",
    ],
)
