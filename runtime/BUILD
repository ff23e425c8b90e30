load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:runtime_users"])

tensord_cc_library(
    name = "abandoned_sessions",
    srcs = ["abandoned_sessions.cc"],
    hdrs = ["abandoned_sessions.h"],
    deps = [
        ":call_options",
        ":fault_options",
        ":idle_time",
        ":open_connections",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "abandoned_sessions_test",
    deps = [
        ":abandoned_sessions",
        "//platform:socket",
    ],
)

tensord_cc_library(
    name = "call_options",
    hdrs = ["call_options.h"],
    deps = [
        "//lib/framework:cancellation",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "callable_table",
    srcs = ["callable_table.cc"],
    hdrs = ["callable_table.h"],
    deps = [
        ":client_graph",
        ":master_interface",
        ":master_step",
        "//protobuf:master",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "callable_table_test",
    deps = [
        ":callable_table",
        ":fake_session",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "client_graph",
    srcs = ["client_graph.cc"],
    hdrs = ["client_graph.h"],
    implementation_deps = [
        ":worker_sessions",
        "//lib/executor:node_state",
    ],
    deps = [
        ":graph_profiler",
        ":offered_edges",
        ":session_core",
        "//platform:random",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "client_graph_test",
    deps = [
        ":client_graph",
        ":fake_session",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "cluster_function_library_runtime",
    srcs = ["cluster_function_library_runtime.cc"],
    hdrs = ["cluster_function_library_runtime.h"],
    deps = [
        ":offered_edges",
        ":peer_errors",
        ":remote_rendezvous",
        ":request_id",
        "//lib/executor:remote_functions",
        "//platform:batch",
        "//platform:completion",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "cluster_function_library_runtime_test",
    deps = [
        ":cluster_function_library_runtime",
        ":devices",
        ":worker",
        "//lib/executor:executor_testing",
        "//lib/kernels/function:function_ops",
        "//platform:completion",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "cluster_spec",
    srcs = ["cluster_spec.cc"],
    hdrs = ["cluster_spec.h"],
    deps = [
        "//platform:status",
        "//protobuf:cluster",
        "@com_google_absl//absl/strings",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_test(
    name = "cluster_spec_test",
    deps = [
        ":cluster_spec",
        "//platform:status_testing",
    ],
)

tensord_cc_test(
    name = "collective_retry_test",
    deps = [
        ":fake_cluster",
        ":master",
        ":worker",
        "//lib/framework:kernel",
        "//lib/kernels/collective:collective_ops",
        "//platform:status_testing",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "collective_steps",
    srcs = ["collective_steps.cc"],
    hdrs = ["collective_steps.h"],
    deps = [
        ":session_core",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "collective_steps_test",
    deps = [
        ":collective_steps",
        ":fake_cluster",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "device_finder",
    srcs = ["device_finder.cc"],
    hdrs = ["device_finder.h"],
    deps = [
        ":devices",
        ":worker_cache",
        "//lib/graph/ir:device_name",
        "//platform:completion",
        "//platform:timer",
        "//runtime/status:step_tracker",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "device_finder_test",
    deps = [
        ":device_finder",
        ":fake_cluster",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "devices",
    srcs = ["devices.cc"],
    hdrs = ["devices.h"],
    implementation_deps = ["//platform:memory_limit"],
    deps = [
        "//lib/framework:device",
        "//lib/framework:rendezvous",
        "//lib/framework:resource_mgr",
        "//lib/graph/ir:device_name",
        "//platform:memory",
        "//platform:random",
        "//protobuf:cluster",
    ],
)

tensord_cc_library(
    name = "fake_cluster",
    testonly = True,
    srcs = ["fake_cluster.cc"],
    hdrs = ["fake_cluster.h"],
    deps = [
        ":fake_worker",
        ":task_env",
        ":worker_cache",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_library(
    name = "fake_session",
    testonly = True,
    srcs = ["fake_session.cc"],
    hdrs = ["fake_session.h"],
    deps = [
        ":client_graph",
        ":devices",
        ":fake_cluster",
    ],
)

tensord_cc_library(
    name = "fake_worker",
    testonly = True,
    srcs = ["fake_worker.cc"],
    hdrs = ["fake_worker.h"],
    deps = [
        ":worker_interface",
        "//platform:mutex",
        "//platform:random",
    ],
)

tensord_cc_library(
    name = "fake_worker_session",
    testonly = True,
    hdrs = ["fake_worker_session.h"],
    deps = [
        ":devices",
        ":fake_cluster",
        ":graph_run",
    ],
)

tensord_cc_library(
    name = "fault_options",
    hdrs = ["fault_options.h"],
    deps = ["@com_google_absl//absl/time"],
)

tensord_cc_library(
    name = "graph_cache",
    srcs = ["graph_cache.cc"],
    hdrs = ["graph_cache.h"],
    deps = [
        "//lib/framework:cancellation",
        "//platform:mutex",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_test(
    name = "graph_cache_test",
    deps = [
        ":fake_cluster",
        ":graph_cache",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "graph_mgr",
    srcs = ["graph_mgr.cc"],
    hdrs = ["graph_mgr.h"],
    deps = [
        ":rendezvous_mgr",
        "//lib/executor",
        "//lib/graph/ir:transfer_nodes",
        "//platform:mutex",
        "//platform:random",
        "//protobuf:worker",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "graph_mgr_test",
    deps = [
        ":devices",
        ":fake_cluster",
        ":graph_mgr",
        "//lib/executor:kernel_cache",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "graph_profiler",
    srcs = ["graph_profiler.cc"],
    hdrs = ["graph_profiler.h"],
    deps = [
        ":rpc_log",
        ":stats_publisher",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "graph_profiler_test",
    deps = [
        ":fake_cluster",
        ":graph_profiler",
    ],
)

tensord_cc_library(
    name = "graph_run",
    srcs = ["graph_run.cc"],
    hdrs = ["graph_run.h"],
    deps = [
        ":call_options",
        ":message_wrappers",
        ":worker_session",
        "//platform:completion",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
)

tensord_cc_test(
    name = "graph_run_test",
    deps = [
        ":fake_worker_session",
        ":graph_run",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "idle_time",
    hdrs = ["idle_time.h"],
    deps = ["@com_google_absl//absl/time"],
)

tensord_cc_library(
    name = "linked_ops",
    srcs = ["linked_ops.cc"],
    hdrs = ["linked_ops.h"],
    deps = [
        "//lib/executor:intrinsic_ops",
        "//lib/framework:custom_op_list",
        "//lib/framework:op_registry",
        "//lib/kernels:builtin_ops",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/base:no_destructor",
    ],
)

tensord_cc_library(
    name = "master",
    srcs = ["master.cc"],
    hdrs = ["master.h"],
    deps = [
        ":abandoned_sessions",
        ":device_finder",
        ":master_interface",
        ":master_options",
        ":master_session",
        ":optional_tasks",
        ":request_id",
        ":scoped_call",
        ":step_sequences",
        ":task_env",
        ":worker_cache",
        "//platform:completion",
        "//platform:random",
        "//protobuf:master",
        "//runtime/status:snapshot",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "master_interface",
    hdrs = ["master_interface.h"],
    deps = [
        ":call_options",
        ":message_wrappers",
        "//protobuf:master",
    ],
)

tensord_cc_library(
    name = "master_options",
    hdrs = ["master_options.h"],
    deps = [
        ":fault_options",
        ":stats_publisher",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "master_session",
    srcs = ["master_session.cc"],
    hdrs = ["master_session.h"],
    deps = [
        ":callable_table",
        ":devices",
        ":graph_cache",
        ":partial_run",
        ":session_core",
        ":worker_sessions",
        "//protobuf:master",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "master_session_test",
    deps = [
        ":fake_cluster",
        ":master_session",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "master_step",
    srcs = ["master_step.cc"],
    hdrs = ["master_step.h"],
    deps = [
        ":client_graph",
        ":collective_steps",
        ":master_interface",
        ":rendezvous_mgr",
        ":request_id",
        ":run_many_graphs",
        ":step_recording",
        "//lib/executor:debug_dump",
        "//platform:random",
        "//runtime/status:step_tracker",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "master_step_test",
    deps = [
        ":fake_session",
        ":master_step",
        "//platform:status_testing",
    ],
)

tensord_cc_test(
    name = "master_test",
    deps = [
        ":fake_cluster",
        ":master",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "message_wrappers",
    srcs = ["message_wrappers.cc"],
    hdrs = ["message_wrappers.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//protobuf:master",
        "//protobuf:worker",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_test(
    name = "message_wrappers_test",
    deps = [
        ":message_wrappers",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "offered_edges",
    srcs = ["offered_edges.cc"],
    hdrs = ["offered_edges.h"],
    deps = [
        "//lib/framework:rendezvous",
        "//lib/graph/ir:transfer_nodes",
        "//protobuf:graph",
    ],
)

tensord_cc_library(
    name = "open_connections",
    srcs = ["open_connections.cc"],
    hdrs = ["open_connections.h"],
    deps = [
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/strings",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_library(
    name = "optional_tasks",
    srcs = ["optional_tasks.cc"],
    hdrs = ["optional_tasks.h"],
    deps = [
        ":worker_cache",
        "//lib/graph/ir:device_name",
        "//protobuf:config",
        "//protobuf:graph",
    ],
)

tensord_cc_test(
    name = "optional_tasks_test",
    deps = [
        ":fake_cluster",
        ":optional_tasks",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "partial_run",
    srcs = ["partial_run.cc"],
    hdrs = ["partial_run.h"],
    deps = [
        ":master_step",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "partial_run_mgr",
    srcs = ["partial_run_mgr.cc"],
    hdrs = ["partial_run_mgr.h"],
    deps = [
        ":graph_run",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_test(
    name = "partial_run_mgr_test",
    deps = [
        ":fake_worker_session",
        ":partial_run_mgr",
    ],
)

tensord_cc_test(
    name = "partial_run_test",
    deps = [
        ":fake_session",
        ":partial_run",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "peer_errors",
    hdrs = ["peer_errors.h"],
    deps = [
        "//platform:status",
        "@com_google_absl//absl/strings:cord",
    ],
)

tensord_cc_library(
    name = "peer_health",
    hdrs = ["peer_health.h"],
    deps = ["@com_google_absl//absl/time"],
)

tensord_cc_library(
    name = "remote_rendezvous",
    srcs = ["remote_rendezvous.cc"],
    hdrs = ["remote_rendezvous.h"],
    deps = [
        ":rendezvous_mgr",
        ":request_id",
        ":rpc_log",
        ":worker_cache",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "remote_rendezvous_test",
    deps = [
        ":fake_cluster",
        ":remote_rendezvous",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "rendezvous_mgr",
    srcs = ["rendezvous_mgr.cc"],
    hdrs = ["rendezvous_mgr.h"],
    deps = [
        ":step_table",
        "//platform:random",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

tensord_cc_test(
    name = "rendezvous_mgr_test",
    deps = [
        ":fake_cluster",
        ":rendezvous_mgr",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "request_id",
    srcs = ["request_id.cc"],
    hdrs = ["request_id.h"],
    deps = [
        "//platform:mutex",
        "//platform:random",
        "//platform:status",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
)

tensord_cc_test(
    name = "request_id_test",
    deps = [
        ":request_id",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "rpc_log",
    srcs = ["rpc_log.cc"],
    hdrs = ["rpc_log.h"],
    deps = [
        "//lib/framework:rendezvous",
        "//platform:mutex",
        "//protobuf:worker",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "rpc_log_test",
    deps = [
        ":fake_cluster",
        ":rpc_log",
    ],
)

tensord_cc_library(
    name = "run_many_graphs",
    srcs = ["run_many_graphs.cc"],
    hdrs = ["run_many_graphs.h"],
    deps = [
        ":device_finder",
        ":status_truncation",
        "//platform:batch",
        "//platform:timer",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "run_many_graphs_test",
    deps = [
        ":fake_cluster",
        ":run_many_graphs",
        "//platform:status_testing",
        "@com_google_absl//absl/log:log_sink",
        "@com_google_absl//absl/log:log_sink_registry",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "scoped_call",
    srcs = ["scoped_call.cc"],
    hdrs = ["scoped_call.h"],
    deps = [
        "//lib/framework:cancellation",
        "//platform:completion",
        "//platform:timer",
        "@com_google_absl//absl/log",
    ],
)

tensord_cc_library(
    name = "session_core",
    srcs = ["session_core.cc"],
    hdrs = ["session_core.h"],
    deps = [
        ":device_finder",
        ":master_options",
        ":scoped_call",
        ":step_sequences",
        ":task_env",
        "//lib/graph:session_graph",
        "//platform:completion",
    ],
)

tensord_cc_test(
    name = "session_core_test",
    deps = [
        ":fake_session",
        ":session_core",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "session_evictor",
    srcs = ["session_evictor.cc"],
    hdrs = ["session_evictor.h"],
    implementation_deps = [
        ":master",
        ":open_connections",
        ":session_mgr",
        "//platform:memory_shortage",
    ],
    deps = [
        "//lib/framework:device",
        "//lib/framework:variable_list",
        "//platform:completion",
        "//platform:memory_limit",
        "//platform:thread_pool",
    ],
)

tensord_cc_library(
    name = "session_mgr",
    srcs = ["session_mgr.cc"],
    hdrs = ["session_mgr.h"],
    implementation_deps = ["//platform:task_limits"],
    deps = [
        ":abandoned_sessions",
        ":devices",
        ":worker_session",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "session_mgr_test",
    deps = [
        ":devices",
        ":fake_cluster",
        ":session_mgr",
        "//platform:status_testing",
        "//runtime/collective:mailboxes",
    ],
)

tensord_cc_library(
    name = "stats_publisher",
    hdrs = ["stats_publisher.h"],
    deps = [
        "//lib/framework:context",
        "//lib/graph/ir:step_graph",
        "//protobuf:config",
        "//protobuf:step_stats",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "status_truncation",
    srcs = ["status_truncation.cc"],
    hdrs = ["status_truncation.h"],
    deps = [
        "//platform:status",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "status_truncation_test",
    deps = [
        ":status_truncation",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "step_recording",
    srcs = ["step_recording.cc"],
    hdrs = ["step_recording.h"],
    deps = [
        ":client_graph",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "step_recording_test",
    deps = [
        ":fake_session",
        ":step_recording",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "step_sequences",
    srcs = ["step_sequences.cc"],
    hdrs = ["step_sequences.h"],
    deps = [
        ":rendezvous_mgr",
        "//lib/framework:context",
        "//platform:mutex",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
)

tensord_cc_test(
    name = "step_sequences_test",
    deps = [":step_sequences"],
)

tensord_cc_library(
    name = "step_table",
    srcs = ["step_table.cc"],
    hdrs = ["step_table.h"],
    implementation_deps = ["//platform:task_limits"],
    deps = [
        ":status_truncation",
        ":tensor_link",
        "//platform:batch",
        "//platform:mutex",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

tensord_cc_test(
    name = "step_table_test",
    deps = [
        ":fake_cluster",
        ":step_table",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "task_env",
    hdrs = ["task_env.h"],
    deps = [
        "//lib/framework:op_registry",
        "//platform:thread_pool",
        "//platform:timer",
    ],
)

tensord_cc_library(
    name = "tensor_link",
    hdrs = ["tensor_link.h"],
    deps = ["//lib/framework:rendezvous"],
)

tensord_cc_library(
    name = "tf_config",
    srcs = ["tf_config.cc"],
    hdrs = ["tf_config.h"],
    deps = [
        ":cluster_spec",
        "//platform:status",
        "//protobuf:config",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_protobuf//:protobuf",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_test(
    name = "tf_config_test",
    deps = [
        ":cluster_spec",
        ":tf_config",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "worker",
    srcs = ["worker.cc"],
    hdrs = ["worker.h"],
    deps = [
        ":devices",
        ":partial_run_mgr",
        ":request_id",
        ":session_mgr",
        ":step_sequences",
        "//lib/framework:resource_mgr",
        "//platform:completion",
        "//runtime/collective:group_leader",
        "//runtime/collective:mailboxes",
        "//runtime/status:step_tracker",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "worker_cache",
    srcs = ["worker_cache.cc"],
    hdrs = ["worker_cache.h"],
    deps = [
        ":cluster_spec",
        ":worker_interface",
        "//platform:mutex",
    ],
)

tensord_cc_test(
    name = "worker_cache_test",
    deps = [
        ":fake_cluster",
        ":worker_cache",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "worker_interface",
    hdrs = ["worker_interface.h"],
    deps = [
        ":call_options",
        ":message_wrappers",
        ":tensor_link",
        "//protobuf:worker",
    ],
)

tensord_cc_library(
    name = "worker_session",
    srcs = ["worker_session.cc"],
    hdrs = ["worker_session.h"],
    implementation_deps = ["//lib/executor:node_state"],
    deps = [
        ":cluster_function_library_runtime",
        ":graph_mgr",
        ":remote_rendezvous",
        ":task_env",
        "//lib/executor:kernel_cache",
        "//runtime/collective:session_collectives",
    ],
)

tensord_cc_library(
    name = "worker_sessions",
    srcs = ["worker_sessions.cc"],
    hdrs = ["worker_sessions.h"],
    deps = [
        ":session_core",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "worker_sessions_test",
    deps = [
        ":fake_session",
        ":worker_sessions",
        "//platform:status_testing",
    ],
)

tensord_cc_test(
    name = "worker_test",
    deps = [
        ":fake_cluster",
        ":worker",
        "//platform:status_testing",
    ],
)
