load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "accumulator_ops",
    srcs = ["accumulator_ops.cc"],
    hdrs = ["accumulator_ops.h"],
    deps = [
        ":gradient_sum",
        ":reference_handle",
        ":resource_access",
        ":waiting_resource",
        "//lib/framework:op_registry",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "accumulator_ops_test",
    deps = [
        ":accumulator_ops",
        "//lib/framework:kernel_testing",
        "//lib/framework:resource_mgr",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "assign_ops",
    srcs = ["assign_ops.cc"],
    hdrs = ["assign_ops.h"],
    deps = [
        ":combine",
        ":ref_variable",
        ":resource_access",
        ":variable_access",
        "//lib/framework:op_registry",
        "//lib/framework:piecewise_value",
        "//lib/framework:variable_list",
        "//lib/framework:variable_writer",
        "//lib/kernels/math:compute_type",
        "//lib/kernels/math:formulas",
    ],
)

tensord_cc_test(
    name = "assign_ops_test",
    deps = [
        ":assign_ops",
        ":ref_variable",
        ":variable_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "combine",
    srcs = ["combine.cc"],
    hdrs = ["combine.h"],
    implementation_deps = ["//lib/framework:tensor_footprint"],
    deps = [
        ":rows",
        ":update_rules",
        "//lib/framework:tensor",
        "//platform:thread_pool",
        "@com_google_absl//absl/algorithm:container",
    ],
)

tensord_cc_test(
    name = "combine_test",
    deps = [
        ":combine",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "dual_loss",
    srcs = ["dual_loss.cc"],
    hdrs = ["dual_loss.h"],
    deps = [
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "gradient_sum",
    srcs = ["gradient_sum.cc"],
    hdrs = ["gradient_sum.h"],
    implementation_deps = [
        "//platform:hash_table_room",
        "//platform:memory_limit",
    ],
    deps = [
        ":combine",
        ":rows",
        "//lib/framework:resource_state",
        "//lib/framework:tensor",
        "//platform:status",
        "//platform:thread_pool",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "idle_rows",
    srcs = ["idle_rows.cc"],
    hdrs = ["idle_rows.h"],
    deps = [
        ":table_formula",
        ":variable_floor",
        "//lib/framework:context",
        "//lib/framework:variable",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "idle_sweep",
    srcs = ["idle_sweep.cc"],
    hdrs = ["idle_sweep.h"],
    textual_hdrs = ["idle_sweep.cc"],
    deps = [
        ":table_formula",
        "//lib/framework:context",
        "//lib/framework:strip_program",
        "//lib/kernels/math:simd_targets",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/types:span",
        "@highway//:hwy",
    ],
)

tensord_cc_library(
    name = "mutex_ops",
    srcs = ["mutex_ops.cc"],
    hdrs = ["mutex_ops.h"],
    deps = [
        ":queue",
        ":resource_access",
        "//lib/framework:op_registry",
        "//lib/framework:tensor",
    ],
)

tensord_cc_test(
    name = "mutex_ops_test",
    deps = [
        ":mutex_ops",
        "//lib/framework:kernel_testing",
        "//lib/framework:resource_mgr",
        "//lib/framework:tensor",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "optimizer_ops",
    srcs = ["optimizer_ops.cc"],
    hdrs = ["optimizer_ops.h"],
    deps = [
        ":update_rules",
        ":variable_access",
        "//lib/framework:op_registry",
        "//lib/framework:variable_rows",
        "//lib/framework:variable_writer",
        "//lib/kernels/array:index_range",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/log:check",
    ],
)

tensord_cc_test(
    name = "optimizer_ops_test",
    deps = [
        ":optimizer_ops",
        ":variable_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "queue",
    srcs = ["queue.cc"],
    hdrs = ["queue.h"],
    implementation_deps = ["//platform:exception_status"],
    deps = [
        ":queue_spec",
        ":resource_with_waiters",
        "//lib/framework:context",
        "//lib/framework:resource_state",
        "//lib/kernels/random:philox",
        "//platform:random",
    ],
)

tensord_cc_library(
    name = "queue_ops",
    srcs = ["queue_ops.cc"],
    hdrs = ["queue_ops.h"],
    implementation_deps = ["//platform:exception_status"],
    deps = [
        ":queue",
        ":resource_access",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_test(
    name = "queue_ops_test",
    deps = [
        ":queue_ops",
        "//lib/framework:kernel_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "queue_spec",
    srcs = ["queue_spec.cc"],
    hdrs = ["queue_spec.h"],
    implementation_deps = [
        "//lib/framework:tensor_footprint",
        "//platform:memory_limit",
    ],
    deps = [
        "//lib/framework:tensor",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "queue_test",
    deps = [
        ":queue",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "ref_variable",
    hdrs = ["ref_variable.h"],
    deps = ["//lib/framework:variable"],
)

tensord_cc_library(
    name = "reference_handle",
    srcs = ["reference_handle.cc"],
    hdrs = ["reference_handle.h"],
    deps = [
        ":resource_access",
        "//lib/framework:context",
        "//lib/framework:resource_handle",
        "//lib/framework:value_snapshot",
        "//lib/framework:variable",
    ],
)

tensord_cc_library(
    name = "resource_access",
    srcs = ["resource_access.cc"],
    hdrs = ["resource_access.h"],
    deps = [
        "//lib/framework:attrs",
        "//lib/framework:context",
        "//lib/framework:private_names",
        "//lib/framework:resource_handle",
        "//lib/framework:resource_mgr",
        "//lib/framework:variable",
        "@com_google_absl//absl/strings",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_library(
    name = "resource_with_waiters",
    hdrs = ["resource_with_waiters.h"],
    deps = [
        "//lib/framework:context",
        "//lib/framework:resource_mgr",
        "//platform:mutex",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "row_narrowing_ops",
    srcs = ["row_narrowing_ops.cc"],
    hdrs = ["row_narrowing_ops.h"],
    deps = [
        ":variable_access",
        ":variable_floor",
        "//lib/framework:op_registry",
        "//lib/kernels/array:gather",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/log:check",
    ],
)

tensord_cc_library(
    name = "rows",
    srcs = ["rows.cc"],
    hdrs = ["rows.h"],
    implementation_deps = ["//platform:memory_limit"],
    deps = [
        "//lib/framework:row_offsets",
        "//lib/framework:tensor",
        "//lib/kernels/array:index_range",
        "//platform:thread_pool",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "rows_test",
    deps = [
        ":rows",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "scatter_nd",
    srcs = ["scatter_nd.cc"],
    hdrs = ["scatter_nd.h"],
    implementation_deps = ["//platform:memory_limit"],
    deps = [
        ":combine",
        ":rows",
        "//lib/framework:tensor",
        "//lib/kernels/array:gather",
        "//platform:status",
        "//platform:thread_pool",
    ],
)

tensord_cc_library(
    name = "scatter_ops",
    srcs = ["scatter_ops.cc"],
    hdrs = ["scatter_ops.h"],
    deps = [
        ":combine",
        ":scatter_nd",
        ":variable_access",
        "//lib/framework:op_registry",
        "//lib/framework:variable_rows",
        "//lib/framework:variable_writer",
        "//lib/kernels/array:layout",
        "//lib/kernels/array:strided_slice",
        "//lib/kernels/math:compute_type",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "scatter_ops_test",
    deps = [
        ":scatter_ops",
        ":variable_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "sdca_ops",
    srcs = ["sdca_ops.cc"],
    hdrs = ["sdca_ops.h"],
    deps = [
        ":dual_loss",
        ":variable_access",
        "//lib/framework:op_registry",
        "//lib/framework:variable_writer",
        "//lib/kernels/array:integers",
        "//platform:fingerprint",
        "//platform:random",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "staging_ops",
    srcs = ["staging_ops.cc"],
    hdrs = ["staging_ops.h"],
    deps = [
        ":resource_access",
        ":waiting_resource",
        "//lib/framework:op_registry",
        "//lib/framework:resource_state",
        "//lib/kernels/array:integers",
    ],
)

tensord_cc_library(
    name = "state_ops",
    srcs = ["state_ops.cc"],
    hdrs = ["state_ops.h"],
    deps = [
        ":accumulator_ops",
        ":assign_ops",
        ":mutex_ops",
        ":optimizer_ops",
        ":queue_ops",
        ":row_narrowing_ops",
        ":scatter_ops",
        ":sdca_ops",
        ":staging_ops",
        ":table_update_op",
        ":tensor_scatter_ops",
        ":variable_ops",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "table_formula",
    srcs = ["table_formula.cc"],
    hdrs = ["table_formula.h"],
    deps = [
        "//lib/framework:attrs",
        "//lib/framework:strip_kernel",
        "//lib/framework:strip_program",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:formulas",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "table_update_op",
    srcs = ["table_update_op.cc"],
    hdrs = ["table_update_op.h"],
    implementation_deps = [":idle_sweep"],
    deps = [
        ":idle_rows",
        ":rows",
        ":table_formula",
        ":variable_access",
        "//lib/framework:op_registry",
        "//lib/framework:strip_program",
        "//lib/framework:variable_rows",
        "//lib/framework:variable_writer",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/log:check",
    ],
)

tensord_cc_test(
    name = "table_update_op_test",
    deps = [
        ":assign_ops",
        ":table_update_op",
        ":variable_ops",
        ":variable_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "tensor_scatter_ops",
    srcs = ["tensor_scatter_ops.cc"],
    hdrs = ["tensor_scatter_ops.h"],
    deps = [
        ":combine",
        ":rows",
        ":scatter_nd",
        "//lib/framework:op_registry",
        "//lib/kernels/array:gather",
        "//lib/kernels/array:integers",
        "//lib/kernels/array:writable_input",
        "//lib/kernels/math:compute_type",
    ],
)

tensord_cc_test(
    name = "tensor_scatter_ops_test",
    deps = [
        ":tensor_scatter_ops",
        "//lib/framework:kernel_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "update_rules",
    srcs = ["update_rules.cc"],
    hdrs = ["update_rules.h"],
    textual_hdrs = ["update_rules.cc"],
    deps = [
        ":rows",
        "//lib/framework:prefetch",
        "//lib/framework:types",
        "//lib/kernels/math:simd_targets",
        "//platform:denormals",
        "//platform:thread_pool",
        "@highway//:hwy",
    ],
)

tensord_cc_test(
    name = "update_rules_test",
    deps = [
        ":update_rules",
        "//lib/kernels/math:simd_targets",
        "@highway//:hwy",
    ],
)

tensord_cc_library(
    name = "variable_access",
    srcs = ["variable_access.cc"],
    hdrs = ["variable_access.h"],
    deps = [
        ":resource_access",
        "//lib/framework:context",
        "//lib/framework:variable",
    ],
)

tensord_cc_library(
    name = "variable_floor",
    srcs = ["variable_floor.cc"],
    hdrs = ["variable_floor.h"],
    deps = [
        "//lib/framework:context",
        "//lib/framework:variable",
        "//lib/framework:variable_rows",
        "//platform:mutex",
    ],
)

tensord_cc_library(
    name = "variable_ops",
    srcs = ["variable_ops.cc"],
    hdrs = ["variable_ops.h"],
    deps = [
        ":ref_variable",
        ":resource_access",
        ":variable_access",
        "//lib/framework:op_registry",
        "//lib/framework:variable_list",
        "//lib/kernels/array:gather",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/log:check",
    ],
)

tensord_cc_test(
    name = "variable_ops_test",
    deps = [
        ":assign_ops",
        ":variable_ops",
        ":variable_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_test(
    name = "variable_sharing_test",
    deps = [
        ":assign_ops",
        ":optimizer_ops",
        ":scatter_ops",
        ":variable_testing",
        "//lib/kernels/array:gather_ops",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "variable_testing",
    testonly = True,
    hdrs = ["variable_testing.h"],
    deps = [
        "//lib/framework:kernel_testing",
        "//lib/framework:value_snapshot",
        "//lib/framework:variable",
    ],
)

tensord_cc_library(
    name = "waiting_resource",
    srcs = ["waiting_resource.cc"],
    hdrs = ["waiting_resource.h"],
    implementation_deps = ["//platform:exception_status"],
    deps = [
        ":resource_with_waiters",
        "//lib/framework:context",
        "//platform:status",
        "@com_google_absl//absl/functional:any_invocable",
    ],
)
