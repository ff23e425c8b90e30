load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_runtime_master"])

tensord_cc_library(
    name = "callable_table",
    srcs = ["callable_table.cc"],
    hdrs = ["callable_table.h"],
    deps = [
        ":client_graph",
        ":master_step",
        "//protobuf:master",
        "//runtime/core:master_interface",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "callable_table_test",
    deps = [
        ":callable_table",
        "//platform:status_testing",
        "//runtime/testing:fake_session",
    ],
)

tensord_cc_library(
    name = "client_graph",
    srcs = ["client_graph.cc"],
    hdrs = ["client_graph.h"],
    implementation_deps = [
        ":create_worker_sessions",
        "//lib/executor:node_state",
    ],
    deps = [
        ":graph_profiler",
        ":session_core",
        "//platform:random",
        "//runtime/core:step_tracker",
        "//runtime/core:sync_replicas_names",
        "//runtime/step:registered_partition",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "client_graph_test",
    deps = [
        ":client_graph",
        "//platform:status_testing",
        "//runtime/testing:fake_session",
    ],
)

tensord_cc_library(
    name = "collective_steps",
    srcs = ["collective_steps.cc"],
    hdrs = ["collective_steps.h"],
    deps = [
        ":session_core",
        "//runtime/net:async_wait",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "collective_steps_test",
    deps = [
        ":collective_steps",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "create_worker_sessions",
    srcs = ["create_worker_sessions.cc"],
    hdrs = ["create_worker_sessions.h"],
    deps = [
        ":session_core",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "create_worker_sessions_test",
    deps = [
        ":create_worker_sessions",
        "//platform:status_testing",
        "//runtime/testing:fake_session",
    ],
)

tensord_cc_library(
    name = "device_finder",
    srcs = ["device_finder.cc"],
    hdrs = ["device_finder.h"],
    deps = [
        "//lib/graph/ir:device_name",
        "//platform:completion",
        "//platform:timer",
        "//runtime/core:devices",
        "//runtime/core:step_tracker",
        "//runtime/core:worker_cache",
        "//runtime/net:async_wait",
        "//runtime/step:cluster_task",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "device_finder_test",
    deps = [
        ":device_finder",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "graph_cache",
    srcs = ["graph_cache.cc"],
    hdrs = ["graph_cache.h"],
    deps = [
        "//lib/framework:cancellation",
        "//platform:mutex",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:linked_hash_map",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_test(
    name = "graph_cache_test",
    deps = [
        ":graph_cache",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "graph_profiler",
    srcs = ["graph_profiler.cc"],
    hdrs = ["graph_profiler.h"],
    deps = [
        ":stats_publisher",
        "//runtime/rendezvous:rpc_log",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "graph_profiler_test",
    deps = [
        ":graph_profiler",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "master_options",
    hdrs = ["master_options.h"],
    deps = [
        ":stats_publisher",
        "//runtime/core:fault_options",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "master_step",
    srcs = ["master_step.cc"],
    hdrs = ["master_step.h"],
    deps = [
        ":client_graph",
        ":collective_steps",
        ":step_recording",
        "//lib/executor:debug_dump",
        "//platform:random",
        "//runtime/core:master_interface",
        "//runtime/rendezvous:rendezvous_mgr",
        "//runtime/step:kill_watch",
        "//runtime/step:partitioned_step",
    ],
)

tensord_cc_test(
    name = "master_step_test",
    deps = [
        ":master_step",
        "//platform:status_testing",
        "//runtime/testing:fake_session",
    ],
)

tensord_cc_library(
    name = "optional_tasks",
    srcs = ["optional_tasks.cc"],
    hdrs = ["optional_tasks.h"],
    deps = [
        "//lib/graph/ir:device_name",
        "//protobuf:config",
        "//protobuf:graph",
        "//runtime/core:worker_cache",
    ],
)

tensord_cc_test(
    name = "optional_tasks_test",
    deps = [
        ":optional_tasks",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "partial_run",
    srcs = ["partial_run.cc"],
    hdrs = ["partial_run.h"],
    deps = [
        ":step_recording",
        "//runtime/core:master_interface",
        "//runtime/core:request_id",
        "//runtime/rendezvous:rendezvous_mgr",
        "//runtime/step:partitioned_step",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "partial_run_test",
    deps = [
        ":partial_run",
        "//platform:status_testing",
        "//runtime/testing:fake_session",
    ],
)

tensord_cc_library(
    name = "session_core",
    srcs = ["session_core.cc"],
    hdrs = ["session_core.h"],
    deps = [
        ":device_finder",
        ":master_options",
        ":sync_replicas",
        "//lib/framework:cancellation",
        "//lib/graph:session_graph",
        "//platform:completion",
        "//platform:timer",
        "//runtime/collective:step_sequences",
        "//runtime/core:task_env",
        "@com_google_absl//absl/log",
    ],
)

tensord_cc_test(
    name = "session_core_test",
    deps = [
        ":session_core",
        "//platform:status_testing",
        "//runtime/testing:fake_session",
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
        ":step_recording",
        "//platform:status_testing",
        "//runtime/testing:fake_session",
    ],
)

tensord_cc_library(
    name = "sync_replicas",
    srcs = ["sync_replicas.cc"],
    hdrs = ["sync_replicas.h"],
    deps = [
        "//lib/graph:session_graph",
        "//platform:mutex",
        "//protobuf:graph",
        "//runtime/core:sync_replicas_names",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
)
