load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:above_runtime_restart"])

tensord_cc_library(
    name = "chain_frame",
    hdrs = ["chain_frame.h"],
    deps = ["//lib/io:masked_crc"],
)

tensord_cc_library(
    name = "chain_reader",
    srcs = ["chain_reader.cc"],
    hdrs = ["chain_reader.h"],
    deps = [
        ":chain_frame",
        ":in_parallel",
        ":state_folder",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//protobuf:task_state",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "chain_writer",
    srcs = ["chain_writer.cc"],
    hdrs = ["chain_writer.h"],
    deps = [
        ":chain_frame",
        ":state_folder",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//platform:fingerprint",
        "//platform:mutex",
        "//protobuf:task_state",
        "@com_google_absl//absl/container:node_hash_map",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "contents_writer",
    srcs = ["contents_writer.cc"],
    hdrs = ["contents_writer.h"],
    deps = [
        ":chain_frame",
        ":chain_writer",
        ":in_parallel",
        ":stored_value",
        ":task_parts",
        "//lib/framework:resource_state",
        "//lib/framework:running_save",
        "//lib/framework:value_snapshot",
        "//lib/kernels/data:dataset_memory",
        "//lib/kernels/state:ref_variable",
        "//platform:exception_status",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "in_parallel",
    srcs = ["in_parallel.cc"],
    hdrs = ["in_parallel.h"],
    deps = [
        "//platform:blocking_threads",
        "//platform:exception_status",
        "//platform:status",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "job_witnesses",
    srcs = ["job_witnesses.cc"],
    hdrs = ["job_witnesses.h"],
    deps = [
        ":task_parts",
        "//lib/framework:rendezvous",
        "//platform:completion",
        "//runtime/core:roster",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "left_state",
    srcs = ["left_state.cc"],
    hdrs = ["left_state.h"],
    deps = [
        ":chain_reader",
        ":roster_journal",
        ":state_folder",
        "//runtime/core:cluster_spec",
        "//runtime/core:roster",
    ],
)

tensord_cc_library(
    name = "roster_journal",
    srcs = ["roster_journal.cc"],
    hdrs = ["roster_journal.h"],
    deps = [
        ":state_folder",
        "//protobuf:task_state",
        "//runtime/core:roster",
    ],
)

tensord_cc_library(
    name = "state_folder",
    srcs = ["state_folder.cc"],
    hdrs = ["state_folder.h"],
    deps = [
        "//lib/io:directory_lock",
        "//lib/io:masked_crc",
        "//lib/io:path",
        "//lib/io:whole_file",
        "//platform:allowed_paths",
        "//platform:file_system",
        "//platform:timer",
        "//runtime/net:async_wait",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "state_folder_test",
    deps = [
        ":chain_reader",
        ":chain_writer",
        ":roster_journal",
        ":state_folder",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "state_keeper",
    srcs = ["state_keeper.cc"],
    hdrs = ["state_keeper.h"],
    deps = [
        ":job_witnesses",
        ":left_state",
        ":state_options",
        ":state_publisher",
        ":task_resumption",
        "//lib/framework:private_names",
        "//lib/framework:resource_mgr",
        "//lib/kernels/data:dataset_memory",
        "//platform:completion",
        "//platform:exception_status",
        "//runtime/core:probation",
        "//runtime/core:roster",
        "//runtime/core:shutting_down",
        "//runtime/core:snapshot",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "state_options",
    hdrs = ["state_options.h"],
    deps = ["@com_google_absl//absl/time"],
)

tensord_cc_library(
    name = "state_publisher",
    srcs = ["state_publisher.cc"],
    hdrs = ["state_publisher.h"],
    deps = [
        ":chain_writer",
        ":contents_writer",
        ":left_state",
        ":roster_journal",
        ":state_options",
        ":task_parts",
        "//platform:exception_status",
        "//platform:mutex",
        "//runtime/core:shutting_down",
        "//runtime/core:snapshot",
        "//runtime/net:async_wait",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "stored_value",
    srcs = ["stored_value.cc"],
    hdrs = ["stored_value.h"],
    deps = [
        ":chain_reader",
        ":chain_writer",
        "//lib/framework:device",
        "//lib/framework:private_names",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//lib/framework:value_snapshot",
        "//lib/framework:variable",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "task_parts",
    hdrs = ["task_parts.h"],
    deps = [
        "//runtime:worker",
        "//runtime/core:task_env",
        "//runtime/eager:eager_service",
    ],
)

tensord_cc_library(
    name = "task_resumption",
    srcs = ["task_resumption.cc"],
    hdrs = ["task_resumption.h"],
    deps = [
        ":in_parallel",
        ":left_state",
        ":stored_value",
        ":task_parts",
        "//lib/framework:own_state",
        "//lib/framework:private_names",
        "//lib/framework:resource_state",
        "//lib/framework:variable_list",
        "//lib/framework:variable_writer",
        "//lib/kernels/data:dataset_memory",
        "//lib/kernels/state:ref_variable",
        "//platform:exception_status",
        "//runtime/core:sync_replicas_names",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)
