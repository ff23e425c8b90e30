"""The native side of tensord.embedding. See docs/growing_tables.md."""

load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "checkpoint_ops",
    srcs = ["checkpoint_ops.cc"],
    hdrs = ["checkpoint_ops.h"],
    deps = [
        ":marked_call",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/kernels/storage:streamed_tensor",
        "//platform:memory_limit",
    ],
)

tensord_cc_library(
    name = "growing_ops",
    srcs = ["growing_ops.cc"],
    hdrs = ["growing_ops.h"],
    deps = [
        ":checkpoint_ops",
        ":row_ops",
        ":table_state",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "growing_table",
    srcs = ["growing_table.cc"],
    hdrs = ["growing_table.h"],
    deps = [
        ":key_bursts",
        ":part_coding",
        ":row_update",
        ":row_values",
        ":table_contents",
        ":table_mark",
        "//lib/framework:context",
        "//lib/kernels/table:lookup_table",
        "//platform:exception_status",
        "//platform:memory_limit",
        "//platform:mutex",
        "//platform:scratch_scope",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "growing_table_test",
    deps = [
        ":growing_table",
        ":table_state",
        "//lib/framework:resource_state",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "key_bursts",
    srcs = ["key_bursts.cc"],
    hdrs = ["key_bursts.h"],
    deps = [
        ":table_contents",
        "//platform:thread_pool",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "key_index",
    srcs = ["key_index.cc"],
    hdrs = ["key_index.h"],
)

tensord_cc_library(
    name = "marked_call",
    srcs = ["marked_call.cc"],
    hdrs = ["marked_call.h"],
    deps = [
        ":growing_table",
        ":table_mark",
        "//lib/framework:op_registry",
        "//lib/kernels/state:resource_access",
        "@com_google_absl//absl/log:check",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "mix_bits",
    hdrs = ["mix_bits.h"],
)

tensord_cc_library(
    name = "part_coding",
    srcs = ["part_coding.cc"],
    hdrs = ["part_coding.h"],
    deps = [
        ":row_values",
        ":table_contents",
        "//platform:status",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "record_map",
    srcs = ["record_map.cc"],
    hdrs = ["record_map.h"],
    deps = [
        ":key_index",
        ":mix_bits",
        "//platform:random",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/numeric:bits",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "record_map_test",
    deps = [
        ":record_map",
        ":table_arena",
    ],
)

tensord_cc_library(
    name = "row_layout",
    srcs = ["row_layout.cc"],
    hdrs = ["row_layout.h"],
    deps = [
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "row_ops",
    srcs = ["row_ops.cc"],
    hdrs = ["row_ops.h"],
    deps = [
        ":marked_call",
        "//lib/framework:op_registry",
        "//lib/kernels/state:resource_access",
        "@com_google_absl//absl/log:check",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "row_update",
    srcs = ["row_update.cc"],
    hdrs = ["row_update.h"],
    deps = [
        ":key_bursts",
        ":row_values",
        ":table_mark",
        "//lib/framework:row_offsets",
        "//lib/kernels/state:update_rules",
        "//platform:thread_pool",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

tensord_cc_library(
    name = "row_values",
    srcs = ["row_values.cc"],
    hdrs = ["row_values.h"],
    deps = [
        ":mix_bits",
        ":row_layout",
        "@com_google_absl//absl/base",
        "@eigen",
    ],
)

tensord_cc_library(
    name = "table_arena",
    srcs = ["table_arena.cc"],
    hdrs = ["table_arena.h"],
    deps = [
        "//platform:mutex",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "table_contents",
    srcs = ["table_contents.cc"],
    hdrs = ["table_contents.h"],
    deps = [
        ":mix_bits",
        ":record_map",
        ":row_layout",
        ":table_arena",
        ":table_mark",
        "//platform:mutex",
    ],
)

tensord_cc_library(
    name = "table_mark",
    srcs = ["table_mark.cc"],
    hdrs = ["table_mark.h"],
    deps = [
        ":row_layout",
        ":row_values",
        "//lib/framework:variable_lock",
        "//lib/kernels/state:update_rules",
        "//platform:status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "table_state",
    srcs = ["table_state.cc"],
    hdrs = ["table_state.h"],
    deps = [
        ":growing_table",
        "//lib/framework:resource_state",
    ],
)
