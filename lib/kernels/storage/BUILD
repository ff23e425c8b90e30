load("//bazel:rules.bzl", "tensord_cc_library")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "checkpoint_request",
    srcs = ["checkpoint_request.cc"],
    hdrs = ["checkpoint_request.h"],
    deps = [
        "//lib/framework:context",
        "//lib/io:tensor_slice",
        "//lib/kernels/array:dereference",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "debug_events_writer",
    srcs = ["debug_events_writer.cc"],
    hdrs = ["debug_events_writer.h"],
    deps = [
        "//lib/io:path",
        "//lib/io:record_writer",
        "//platform:allowed_paths",
        "//platform:mutex",
        "//platform:timer",
        "//protobuf:debug_event",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "debug_ops",
    srcs = ["debug_ops.cc"],
    hdrs = ["debug_ops.h"],
    deps = [
        ":debug_events_writer",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/framework:tensor_coding",
        "//lib/kernels/math:row_caster",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "event_writer",
    srcs = ["event_writer.cc"],
    hdrs = ["event_writer.h"],
    deps = [
        "//lib/framework:resource_mgr",
        "//lib/framework:resource_state",
        "//lib/io:path",
        "//lib/io:record_writer",
        "//platform:allowed_paths",
        "//platform:file_system",
        "//platform:mutex",
        "//platform:status",
        "//protobuf:event",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "file_ops",
    srcs = ["file_ops.cc"],
    hdrs = ["file_ops.h"],
    deps = [
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/framework:tensor",
        "//lib/io:append",
        "//lib/io:glob",
        "//lib/io:path",
        "//lib/io:whole_file",
        "//lib/kernels/array:integers",
        "//platform:file_system",
    ],
)

tensord_cc_library(
    name = "remap_ops",
    srcs = ["remap_ops.cc"],
    hdrs = ["remap_ops.h"],
    implementation_deps = [
        "//platform:hash_table_room",
        "//platform:memory_limit",
    ],
    deps = [
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/framework:tensor",
        "//lib/io:bundle_reader",
        "//lib/io:line_reader",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "restore_ops",
    srcs = ["restore_ops.cc"],
    hdrs = ["restore_ops.h"],
    deps = [
        ":checkpoint_request",
        ":stored_vector",
        ":v1_checkpoint_ops",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/framework:variable_writer",
        "//lib/io:bundle_reader",
        "//lib/kernels/array:integers",
        "//lib/kernels/state:variable_access",
        "//platform:file_cancellation",
        "//platform:memory_limit",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/log:check",
    ],
)

tensord_cc_library(
    name = "save_failures",
    srcs = ["save_failures.cc"],
    hdrs = ["save_failures.h"],
    deps = [
        "//lib/framework:context",
        "//lib/framework:resource_mgr",
        "//lib/io:bundle_parts",
        "//lib/io:failed_saves",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "save_ops",
    srcs = ["save_ops.cc"],
    hdrs = ["save_ops.h"],
    deps = [
        ":checkpoint_request",
        ":save_failures",
        ":saved_values",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/io:bundle_merging",
        "//lib/io:bundle_writer",
        "//lib/io:failed_saves",
        "//lib/io:killed_saves",
        "//lib/io:path",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/strings:str_format",
    ],
)

tensord_cc_library(
    name = "saved_values",
    srcs = ["saved_values.cc"],
    hdrs = ["saved_values.h"],
    deps = [
        ":checkpoint_request",
        ":streamed_tensor",
        "//lib/framework:context",
        "//lib/framework:running_save",
        "//lib/framework:value_snapshot",
        "//lib/io:bundle_writer",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "storage_ops",
    srcs = ["storage_ops.cc"],
    hdrs = ["storage_ops.h"],
    deps = [
        ":debug_ops",
        ":file_ops",
        ":remap_ops",
        ":restore_ops",
        ":save_ops",
        ":summary_ops",
        ":summary_writer_ops",
        ":v1_checkpoint_ops",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "stored_vector",
    srcs = ["stored_vector.cc"],
    hdrs = ["stored_vector.h"],
    deps = [
        ":streamed_tensor",
        "//lib/framework:tensor",
        "//lib/io:bundle_reader",
        "//platform:mutex",
    ],
)

tensord_cc_library(
    name = "streamed_tensor",
    hdrs = ["streamed_tensor.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/framework:variable_lock",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "summary_media",
    srcs = ["summary_media.cc"],
    hdrs = ["summary_media.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/kernels/array:integers",
        "//lib/kernels/audio:wav",
        "//lib/kernels/image:png",
        "//lib/kernels/math:cast",
        "//platform:status",
        "//platform:thread_pool",
        "//protobuf:event",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "summary_ops",
    srcs = ["summary_ops.cc"],
    hdrs = ["summary_ops.h"],
    deps = [
        ":summary_media",
        ":summary_values",
        "//lib/framework:op_registry",
        "//lib/framework:tensor_coding",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
)

tensord_cc_library(
    name = "summary_values",
    srcs = ["summary_values.cc"],
    hdrs = ["summary_values.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:cast",
        "//platform:status",
        "//platform:thread_pool",
        "//protobuf:event",
        "@com_google_absl//absl/base:no_destructor",
    ],
)

tensord_cc_library(
    name = "summary_writer_ops",
    srcs = ["summary_writer_ops.cc"],
    hdrs = ["summary_writer_ops.h"],
    deps = [
        ":event_writer",
        ":summary_media",
        ":summary_values",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/state:resource_access",
        "//protobuf:graph",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "v1_checkpoint_ops",
    srcs = ["v1_checkpoint_ops.cc"],
    hdrs = ["v1_checkpoint_ops.h"],
    deps = [
        ":checkpoint_request",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/framework:resource_mgr",
        "//lib/framework:running_save",
        "//lib/io:tensor_slice_reader",
        "//lib/io:tensor_slice_writer",
        "@com_google_absl//absl/types:span",
    ],
)
