load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but all that do not say `stable` are unstable.
package(default_visibility = ["//:framework_users"])

exports_files(["stock_signatures.inc"])

tensord_cc_library(
    name = "attrs",
    srcs = ["attrs.cc"],
    hdrs = ["attrs.h"],
    deps = [
        ":device",
        ":node_def",
        ":tensor",
        ":tensor_coding",
        "//protobuf:graph",
    ],
)

tensord_cc_library(
    name = "blocking_kernel",
    srcs = ["blocking_kernel.cc"],
    hdrs = ["blocking_kernel.h"],
    deps = [
        ":kernel",
        "//platform:exception_status",
        "//platform:file_cancellation",
    ],
)

tensord_cc_library(
    name = "cancellation",
    srcs = ["cancellation.cc"],
    hdrs = ["cancellation.h"],
    implementation_deps = ["//platform:exception_status"],
    deps = [
        "//platform:mutex",
        "//platform:status",
    ],
)

tensord_cc_test(
    name = "cancellation_test",
    deps = [
        ":cancellation",
        "//platform:status_testing",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "canonical_bytes",
    srcs = ["canonical_bytes.cc"],
    hdrs = ["canonical_bytes.h"],
    deps = ["@com_google_protobuf//:protobuf"],
)

tensord_cc_library(
    name = "coded_types",
    hdrs = ["coded_types.h"],
    deps = [":types"],
)

tensord_cc_library(
    name = "collectives",
    hdrs = ["collectives.h"],
    deps = [
        ":context",
        ":tensor",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "context",
    srcs = ["context.cc"],
    hdrs = ["context.h"],
    deps = [
        ":cancellation",
        ":device",
        ":tensor",
        "//platform:thread_pool",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "context_test",
    deps = [":context"],
)

tensord_cc_library(
    name = "custom_op",
    hdrs = ["custom_op.h"],
    stable = True,  # keep
    deps = [
        ":custom_op_list",
        ":kept_tensor",
        ":kernel",
        "//platform:mutex",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "custom_op_list",
    srcs = ["custom_op_list.cc"],
    hdrs = ["custom_op_list.h"],
    deps = [
        ":op_registry",
        ":op_signature",
        ":own_state",
        "//protobuf:graph",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "custom_op_list_test",
    deps = [
        ":custom_op",
        ":custom_op_list",
        "//platform:status_testing",
        "//protobuf:graph",
    ],
)

tensord_cc_library(
    name = "device",
    hdrs = ["device.h"],
)

tensord_cc_library(
    name = "element_floor",
    srcs = ["element_floor.cc"],
    hdrs = ["element_floor.h"],
    copts = ["-fopenmp-simd"],
    deps = [
        ":row_offsets",
        ":types",
        "@com_google_absl//absl/base",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "element_floor_test",
    deps = [
        ":element_floor",
    ],
)

tensord_cc_library(
    name = "function_runtime",
    srcs = ["function_runtime.cc"],
    hdrs = ["function_runtime.h"],
    deps = [
        ":canonical_bytes",
        ":context",
        "//protobuf:graph",
    ],
)

tensord_cc_library(
    name = "kept_tensor",
    srcs = ["kept_tensor.cc"],
    hdrs = ["kept_tensor.h"],
    deps = [
        ":attrs",
        ":kernel_state",
        ":resource_state",
        ":tensor",
        "//platform:mutex",
        "//platform:status",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "kernel",
    srcs = ["kernel.cc"],
    hdrs = ["kernel.h"],
    deps = [
        ":attrs",
        ":context",
        "//platform:status",
    ],
)

tensord_cc_test(
    name = "kernel_test",
    deps = [
        ":kernel",
        ":kernel_testing",
        ":variable",
        "//platform:status_testing",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "kernel_state",
    hdrs = ["kernel_state.h"],
    deps = [
        ":attrs",
        ":private_names",
        ":resource_mgr",
        "@com_google_absl//absl/base",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "kernel_testing",
    testonly = True,
    srcs = ["kernel_testing.cc"],
    hdrs = ["kernel_testing.h"],
    deps = [
        ":node_def",
        ":op_registry",
        ":op_signature",
        ":resource_mgr",
        ":tensor",
        ":tensor_coding",
        ":value_snapshot",
        ":variable",
    ],
)

tensord_cc_library(
    name = "node_def",
    srcs = ["node_def.cc"],
    hdrs = ["node_def.h"],
    deps = [
        ":types",
        "//platform:status",
        "//protobuf:graph",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "node_def_test",
    deps = [
        ":node_def",
        ":op_signature",
        "//platform:status_testing",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "op_registry",
    srcs = ["op_registry.cc"],
    hdrs = ["op_registry.h"],
    textual_hdrs = ["stock_signatures.inc"],
    deps = [
        ":kernel",
        ":node_def",
        ":op_signature",
        ":tensor_coding",
        "//platform:mutex",
        "//protobuf:graph",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:node_hash_map",
    ],
)

tensord_cc_test(
    name = "op_registry_test",
    deps = [
        ":op_registry",
        "//platform:status_testing",
        "//protobuf:graph",
    ],
)

tensord_cc_library(
    name = "op_signature",
    srcs = ["op_signature.cc"],
    hdrs = ["op_signature.h"],
    deps = [
        "//platform:status",
        "//protobuf:graph",
        "@com_google_absl//absl/strings",
        "@com_google_protobuf//:protobuf",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_test(
    name = "op_signature_test",
    deps = [
        ":op_signature",
        "//platform:status_testing",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_library(
    name = "own_state",
    hdrs = ["own_state.h"],
    deps = [
        ":kernel",
        ":kernel_state",
    ],
)

tensord_cc_library(
    name = "prefetch",
    hdrs = ["prefetch.h"],
)

tensord_cc_library(
    name = "private_names",
    srcs = ["private_names.cc"],
    hdrs = ["private_names.h"],
    deps = [
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "rendezvous",
    srcs = ["rendezvous.cc"],
    hdrs = ["rendezvous.h"],
    deps = [
        ":context",
        "//platform:hash",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "rendezvous_test",
    deps = [
        ":rendezvous",
        "//platform:status_testing",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "resource_handle",
    hdrs = ["resource_handle.h"],
    deps = [
        ":shape",
        ":types",
        "//platform:mutex",
    ],
)

tensord_cc_library(
    name = "resource_mgr",
    srcs = ["resource_mgr.cc"],
    hdrs = ["resource_mgr.h"],
    deps = [
        ":resource_handle",
        "//platform:mutex",
        "//platform:status",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_test(
    name = "resource_mgr_test",
    deps = [
        ":resource_mgr",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "resource_state",
    srcs = ["resource_state.cc"],
    hdrs = ["resource_state.h"],
    implementation_deps = [
        ":tensor_coding",
        "//platform:mutex",
        "@com_google_absl//absl/base:no_destructor",
    ],
    deps = [
        ":resource_mgr",
        ":tensor",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_test(
    name = "resource_state_test",
    deps = [
        ":resource_state",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "shape",
    srcs = ["shape.cc"],
    hdrs = ["shape.h"],
    deps = [
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "shape_test",
    deps = [":shape"],
)

tensord_cc_library(
    name = "tensor",
    srcs = ["tensor.cc"],
    hdrs = [
        "copy_elements.h",
        "tensor.h",
        "variant.h",
    ],
    implementation_deps = [
        "//platform:memory_limit",
        "//platform:scratch_scope",
    ],  # keep
    deps = [
        ":resource_handle",
        ":shape",
        ":types",
        "//platform:memory",
        "//platform:status",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "tensor_coding",
    srcs = ["tensor_coding.cc"],
    hdrs = ["tensor_coding.h"],
    implementation_deps = [
        ":coded_types",
        ":tensor_footprint",
        "//platform:exception_status",
        "//platform:memory_limit",
        "//platform:scratch_scope",
    ],  # keep
    deps = [
        ":resource_handle",
        ":tensor",
        "//platform:hash",
        "//platform:memory",
        "//platform:status",
        "//protobuf:tensor",
        "@com_google_absl//absl/numeric:int128",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_test(
    name = "tensor_coding_test",
    deps = [
        ":resource_handle",
        ":tensor",
        ":tensor_coding",
        "//platform:status_testing",
        "@com_google_absl//absl/strings",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_library(
    name = "tensor_footprint",
    srcs = ["tensor_footprint.cc"],
    hdrs = ["tensor_footprint.h"],
    deps = [
        ":tensor",
        "//platform:memory_limit",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "tensor_test",
    deps = [
        ":tensor",
        "//platform:memory",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "types",
    srcs = ["types.cc"],
    hdrs = ["types.h"],
    deps = [
        "//platform:status",
        "//protobuf:tensor",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "types_test",
    deps = [
        ":coded_types",
        ":types",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "piecewise_value",
    hdrs = ["piecewise_value.h"],
    deps = [
        ":context",
        ":tensor",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "running_save",
    srcs = ["running_save.cc"],
    hdrs = ["running_save.h"],
    deps = [
        "//platform:memory_limit",
        "//platform:mutex",
    ],
)

tensord_cc_library(
    name = "row_offsets",
    hdrs = ["row_offsets.h"],
)

tensord_cc_library(
    name = "row_stripes",
    srcs = ["row_stripes.cc"],
    hdrs = ["row_stripes.h"],
    deps = [
        ":row_offsets",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/numeric:bits",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "changed_rows",
    srcs = ["changed_rows.cc"],
    hdrs = ["changed_rows.h"],
    deps = [
        ":row_stripes",
        ":running_save",
        ":tensor",
        "//platform:memory_limit",
        "//platform:memory_shortage",
        "//platform:mutex",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "unknown_field",
    hdrs = ["unknown_field.h"],
    deps = ["@com_google_protobuf//:protobuf"],
)

tensord_cc_library(
    name = "variable_lock",
    srcs = ["variable_lock.cc"],
    hdrs = ["variable_lock.h"],
    implementation_deps = ["//platform:monotonic_clock"],
    deps = [
        ":cancellation",
        "//platform:mutex",
        "//platform:scratch_scope",
        "//platform:status",
        "//platform:timer",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "variable_lock_test",
    deps = [
        ":variable_lock",
        "//platform:status_testing",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "variable",
    srcs = ["variable.cc"],
    hdrs = ["variable.h"],
    implementation_deps = [
        ":changed_rows",
        ":row_stripes",
        ":running_save",
        "//platform:memory_limit",
        "//platform:thread_pool",
        "@com_google_absl//absl/cleanup",
    ],
    deps = [
        ":element_floor",
        ":resource_mgr",
        ":tensor",
        ":variable_lock",
        "//platform:memory_shortage",
        "//platform:mutex",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/numeric:bits",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "variable_test",
    deps = [
        ":running_save",
        ":value_snapshot",
        ":variable",
        ":variable_rows",
        ":variable_writer",
        "//platform:memory",
        "//platform:memory_limit",
        "//platform:status_testing",
        "//platform:task_limits",
    ],
)

tensord_cc_library(
    name = "variable_rows",
    srcs = ["variable_rows.cc"],
    hdrs = ["variable_rows.h"],
    implementation_deps = [
        ":changed_rows",
        ":row_stripes",
        ":running_save",
        "//platform:memory_limit",
        "@com_google_absl//absl/algorithm:container",
    ],
    deps = [
        ":context",
        ":prefetch",
        ":row_offsets",
        ":variable",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "value_snapshot",
    srcs = ["value_snapshot.cc"],
    hdrs = ["value_snapshot.h"],
    implementation_deps = [
        ":changed_rows",
        "@com_google_absl//absl/cleanup",
    ],
    deps = [
        ":row_offsets",
        ":variable",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "variable_writer",
    srcs = ["variable_writer.cc"],
    hdrs = ["variable_writer.h"],
    deps = [
        ":context",
        ":variable",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "variable_list",
    srcs = ["variable_list.cc"],
    hdrs = ["variable_list.h"],
    deps = [
        ":resource_mgr",
        ":variable",
        "//platform:mutex",
    ],
)

tensord_cc_library(
    name = "strip_kernel",
    hdrs = ["strip_kernel.h"],
    deps = [":kernel"],
)

tensord_cc_library(
    name = "strip_program",
    srcs = ["strip_program.cc"],
    hdrs = ["strip_program.h"],
    deps = [
        ":piecewise_value",
        ":row_offsets",
        ":strip_kernel",
        "//platform:memory",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/types:span",
    ],
)
