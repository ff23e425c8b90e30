load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:executor_users"])

tensord_cc_library(
    name = "async_node",
    srcs = ["async_node.cc"],
    hdrs = ["async_node.h"],
    implementation_deps = [":compute_kernel"],
    deps = [
        ":dataflow",
        ":deferred_math",
        ":edge_values",
        ":run_observer",
        ":time_slice",
        "//lib/framework:variable_lock",
        "//platform:exception_status",
        "//platform:monotonic_clock",
        "//platform:mutex",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "busy_node",
    hdrs = ["busy_node.h"],
)

tensord_cc_library(
    name = "compute_kernel",
    hdrs = ["compute_kernel.h"],
    deps = [
        ":plan",
        "//lib/framework:context",
        "//platform:scratch_scope",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "constant_cache",
    srcs = ["constant_cache.cc"],
    hdrs = ["constant_cache.h"],
    deps = [
        "//lib/framework:canonical_bytes",
        "//lib/framework:op_registry",
        "//lib/graph/ir:graph",
        "//platform:mutex",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "dataflow",
    srcs = [
        "dataflow.cc",
        "dataflow_progress.cc",
    ],
    hdrs = ["dataflow.h"],
    deps = [
        ":plan",
        ":suspended_run",
        "//platform:fingerprint",
        "//platform:hash",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "debug_dump",
    srcs = ["debug_dump.cc"],
    hdrs = ["debug_dump.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//platform:file_system",
        "//platform:hash",
        "//platform:status",
        "//protobuf:config",
        "//protobuf:event",
        "//protobuf:graph",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "debug_op",
    srcs = ["debug_op.cc"],
    hdrs = ["debug_op.h"],
    deps = [
        "//lib/framework:tensor",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "debug_watcher",
    srcs = ["debug_watcher.cc"],
    hdrs = ["debug_watcher.h"],
    deps = [
        ":debug_dump",
        ":debug_op",
        ":edge_values",
        ":run_observer",
        "//lib/graph/ir:graph",
        "//protobuf:config",
    ],
)

tensord_cc_test(
    name = "debug_watcher_test",
    deps = [
        ":debug_dump",
        ":debug_op",
        ":debug_watcher",
        ":executor_testing",
        "//lib/framework:tensor_coding",
        "//platform:status_testing",
        "//protobuf:config",
        "//protobuf:event",
    ],
)

tensord_cc_library(
    name = "deferred_math",
    srcs = ["deferred_math.cc"],
    hdrs = ["deferred_math.h"],
    deps = [
        ":plan",
        "//lib/framework:piecewise_value",
        "//lib/framework:strip_program",
        "//lib/graph/ir:graph",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "edge_values",
    srcs = ["edge_values.cc"],
    hdrs = ["edge_values.h"],
    deps = [
        ":plan",
        "//lib/framework:node_def",
        "//lib/framework:tensor",
        "//lib/framework:value_snapshot",
        "//lib/framework:variable",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "executor",
    srcs = ["executor.cc"],
    hdrs = ["executor.h"],
    implementation_deps = [
        ":node_state",
        "//platform:exception_status",
    ],
    deps = [
        ":debug_dump",
        ":debug_watcher",
        ":executor_env",
        ":function_library_runtime",
        ":kernel_cache",
        ":plan_compiler",
        ":plan_runner",
        ":step_recorder",
        "//lib/framework:rendezvous",
        "//lib/framework:resource_mgr",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:graph_export",
        "//protobuf:config",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "executor_env",
    hdrs = ["executor_env.h"],
    deps = ["//lib/framework:op_registry"],
)

tensord_cc_test(
    name = "executor_test",
    deps = [
        ":executor",
        ":executor_testing",
        "//lib/framework:variable_writer",
        "//platform:hash",
        "//platform:limited_new",
        "//platform:memory_limit",
        "//platform:scratch_scope_testing",
        "//platform:status_testing",
        "//platform:task_limits",
        "//protobuf:step_stats",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "executor_testing",
    testonly = True,
    srcs = ["executor_testing.cc"],
    hdrs = ["executor_testing.h"],
    deps = [
        ":executor",
        ":kernel_cache",
        "//lib/framework:op_signature",
        "//lib/framework:variable",
        "//lib/framework:variable_writer",
        "//protobuf:graph",
        "@com_google_absl//absl/log:check",
        "@com_google_absl//absl/strings",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_library(
    name = "function_instance",
    srcs = ["function_instance.cc"],
    hdrs = ["function_instance.h"],
    deps = [
        ":executor_env",
        ":kernel_cache",
        ":plan_compiler",
        ":plan_runner",
        ":remote_call_graph",
        ":remote_partition",
        ":step_recorder",
        "//lib/framework:canonical_bytes",
        "//lib/graph:function_graph",
        "//lib/graph/ir:function_library",
        "//lib/graph/ir:node_origin",
        "//protobuf:config",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "function_library_runtime",
    srcs = ["function_library_runtime.cc"],
    hdrs = ["function_library_runtime.h"],
    implementation_deps = [
        "//platform:exception_status",
        "//platform:task_limits",
        "//platform:thread_pool",
    ],
    deps = [
        ":function_instance",
        ":step_recorder",
        "//lib/framework:function_runtime",
        "//lib/framework:resource_handle",
        "//lib/framework:resource_mgr",
        "//platform:mutex",
    ],
)

tensord_cc_library(
    name = "initial_values",
    srcs = ["initial_values.cc"],
    hdrs = ["initial_values.h"],
    deps = [
        "//lib/framework:kernel",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:assigned_values",
        "//lib/graph/ir:graph",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
)

tensord_cc_library(
    name = "intrinsic_ops",
    srcs = ["intrinsic_ops.cc"],
    hdrs = ["intrinsic_ops.h"],
    deps = [":plan"],
)

tensord_cc_library(
    name = "kernel_cache",
    srcs = ["kernel_cache.cc"],
    hdrs = ["kernel_cache.h"],
    deps = [
        ":constant_cache",
        "//lib/framework:canonical_bytes",
        "//lib/framework:node_def",
        "//lib/framework:op_registry",
        "//lib/framework:private_names",
        "//platform:fingerprint",
        "//platform:mutex",
        "//protobuf:graph",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "kernel_cache_test",
    deps = [
        ":kernel_cache",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "node_cost",
    srcs = ["node_cost.cc"],
    hdrs = ["node_cost.h"],
)

tensord_cc_test(
    name = "node_cost_test",
    deps = [":node_cost"],
)

tensord_cc_library(
    name = "node_description",
    srcs = ["node_description.cc"],
    hdrs = ["node_description.h"],
    deps = [
        ":busy_node",
        ":plan",
        "//lib/graph/ir:graph",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_library(
    name = "node_state",
    srcs = ["node_state.cc"],
    hdrs = ["node_state.h"],
    implementation_deps = [
        "//lib/framework:custom_op_list",
        "//lib/framework:node_def",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
    deps = [
        "//lib/framework:op_registry",
        "//protobuf:graph",
    ],
)

tensord_cc_library(
    name = "oom_report",
    srcs = ["oom_report.cc"],
    hdrs = ["oom_report.h"],
    deps = [
        ":dataflow",
        "//platform:status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

tensord_cc_library(
    name = "plan",
    hdrs = ["plan.h"],
    deps = [
        ":node_cost",
        "//lib/framework:kernel",
        "//lib/framework:node_def",
        "//lib/framework:rendezvous",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "plan_compiler",
    srcs = ["plan_compiler.cc"],
    hdrs = ["plan_compiler.h"],
    implementation_deps = [
        "//lib/graph/ir:older_graphs",
        "//lib/graph/optimizer:lookup_fusion",
    ],
    deps = [
        ":deferred_math",
        ":executor_env",
        ":initial_values",
        ":intrinsic_ops",
        ":kernel_cache",
        ":plan",
        ":plan_layout",
        "//lib/framework:tensor_coding",
        "//lib/graph/functions:function_body",
        "//lib/graph/ir:device_name",
        "//lib/graph/ir:frames",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_origin",
        "//lib/graph/ir:transfer_nodes",
        "//lib/graph/optimizer:checkpoint_streaming",
        "//lib/graph/optimizer:gradient_spreading",
        "//lib/graph/optimizer:growing_tables",
        "//lib/graph/optimizer:row_narrowing",
        "//lib/graph/optimizer:sharded_saves",
        "//lib/graph/optimizer:table_updates",
        "//platform:exception_status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "plan_layout",
    srcs = ["plan_layout.cc"],
    hdrs = ["plan_layout.h"],
    deps = [
        ":plan",
        "//lib/graph/ir:frames",
        "//platform:hash",
    ],
)

tensord_cc_library(
    name = "plan_runner",
    srcs = ["plan_runner.cc"],
    hdrs = ["plan_runner.h"],
    implementation_deps = [":compute_kernel"],
    deps = [
        ":async_node",
        ":dataflow",
        ":deferred_math",
        ":edge_values",
        ":oom_report",
        ":plan",
        ":run_observer",
        ":run_probe",
        ":run_suspender",
        ":run_tracer",
        ":time_slice",
        "//lib/framework:variable_lock",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:node_origin",
        "//platform:batch",
        "//platform:exception_status",
        "//platform:monotonic_clock",
        "//platform:mutex",
        "@com_google_absl//absl/base:core_headers",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "remote_call_graph",
    srcs = ["remote_call_graph.cc"],
    hdrs = ["remote_call_graph.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/graph/ir:function_library",
        "//lib/graph/ir:graph",
        "//lib/graph/ir:graph_export",
        "//lib/graph/ir:node_builder",
        "//lib/graph/ir:step_graph",
        "//lib/graph/ir:transfer_nodes",
        "//platform:random",
    ],
)

tensord_cc_library(
    name = "remote_functions",
    hdrs = ["remote_functions.h"],
    deps = [
        "//lib/framework:rendezvous",
        "//lib/graph/ir:step_graph",
        "//protobuf:config",
        "@com_google_absl//absl/functional:any_invocable",
    ],
)

tensord_cc_library(
    name = "remote_partition",
    srcs = ["remote_partition.cc"],
    hdrs = ["remote_partition.h"],
    deps = [
        ":node_state",
        ":remote_functions",
        "//lib/framework:op_registry",
        "//lib/framework:resource_handle",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:transfer_nodes",
        "//platform:mutex",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "remote_partition_test",
    deps = [
        ":remote_partition",
        "//lib/framework:resource_mgr",
        "//lib/graph:function_graph",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "run_observer",
    hdrs = ["run_observer.h"],
    deps = [
        ":plan",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "run_probe",
    srcs = ["run_probe.cc"],
    hdrs = ["run_probe.h"],
    deps = [
        ":async_node",
        ":busy_node",
        ":node_description",
        "//platform:mutex",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "run_probe_test",
    deps = [
        ":executor_testing",
        ":run_probe",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "run_suspender",
    srcs = ["run_suspender.cc"],
    hdrs = ["run_suspender.h"],
    deps = [
        ":async_node",
        ":dataflow",
        ":step_resources",
        ":suspended_run",
        "//lib/framework:piecewise_value",
        "//lib/graph/ir:graph",
        "//platform:mutex",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "run_tracer",
    srcs = ["run_tracer.cc"],
    hdrs = ["run_tracer.h"],
    deps = [
        ":async_node",
        ":trace_recording",
        "//platform:monotonic_clock",
    ],
)

tensord_cc_library(
    name = "step_recorder",
    srcs = ["step_recorder.cc"],
    hdrs = ["step_recorder.h"],
    deps = [
        ":edge_values",
        ":run_observer",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:graph",
        "//platform:monotonic_clock",
        "//platform:mutex",
        "//protobuf:step_stats",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "step_resources",
    srcs = ["step_resources.cc"],
    hdrs = ["step_resources.h"],
    deps = [
        ":suspended_run",
        "//lib/framework:resource_mgr",
        "//lib/framework:resource_state",
    ],
)

tensord_cc_library(
    name = "suspended_run",
    hdrs = ["suspended_run.h"],
    deps = [
        "//lib/framework:tensor",
        "//protobuf:run_progress",
    ],
)

tensord_cc_library(
    name = "time_slice",
    srcs = ["time_slice.cc"],
    hdrs = ["time_slice.h"],
    implementation_deps = ["//platform:exception_status"],
    deps = [
        "//platform:batch",
        "//platform:denormals",
        "//platform:monotonic_clock",
        "//platform:thread_loan",
        "//platform:thread_pool",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

tensord_cc_test(
    name = "time_slice_test",
    deps = [
        ":time_slice",
        "//platform:batch",
    ],
)

tensord_cc_library(
    name = "trace",
    hdrs = ["trace.h"],
    deps = [":busy_node"],
)

tensord_cc_library(
    name = "trace_recording",
    srcs = ["trace_recording.cc"],
    hdrs = ["trace_recording.h"],
    deps = [
        ":node_description",
        ":plan",
        ":trace",
        "//platform:memory_limit",
        "//platform:monotonic_clock",
        "//platform:mutex",
        "//platform:scratch_scope",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "trace_recording_test",
    deps = [
        ":executor_testing",
        ":trace_recording",
        "//platform:monotonic_clock",
        "//platform:status_testing",
    ],
)
