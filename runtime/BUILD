load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:above_runtime"])

tensord_cc_test(
    name = "cluster_function_library_runtime_test",
    deps = [
        ":worker",
        "//lib/executor:executor_testing",
        "//lib/kernels/function:function_ops",
        "//platform:completion",
        "//platform:status_testing",
        "//runtime/core:devices",
        "//runtime/worker:cluster_function_library_runtime",
    ],
)

tensord_cc_test(
    name = "collective_retry_test",
    deps = [
        ":master",
        ":worker",
        "//lib/framework:kernel",
        "//lib/kernels/collective:collective_ops",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "master",
    srcs = ["master.cc"],
    hdrs = ["master.h"],
    deps = [
        ":master_session",
        "//platform:completion",
        "//platform:random",
        "//platform:timer",
        "//protobuf:master",
        "//runtime/collective:step_sequences",
        "//runtime/core:abandoned_sessions",
        "//runtime/core:master_interface",
        "//runtime/core:probation",
        "//runtime/core:request_id",
        "//runtime/core:shutting_down",
        "//runtime/core:snapshot",
        "//runtime/core:task_env",
        "//runtime/core:worker_cache",
        "//runtime/master:device_finder",
        "//runtime/master:master_options",
        "//runtime/master:optional_tasks",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "master_session",
    srcs = ["master_session.cc"],
    hdrs = ["master_session.h"],
    deps = [
        "//protobuf:master",
        "//runtime/core:devices",
        "//runtime/master:callable_table",
        "//runtime/master:create_worker_sessions",
        "//runtime/master:graph_cache",
        "//runtime/master:master_step",
        "//runtime/master:partial_run",
        "//runtime/master:session_core",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "master_session_test",
    deps = [
        ":master_session",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_test(
    name = "master_test",
    deps = [
        ":master",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "session_evictor",
    srcs = ["session_evictor.cc"],
    hdrs = ["session_evictor.h"],
    implementation_deps = [
        ":master",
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
        "//runtime/core:abandoned_sessions",
        "//runtime/core:devices",
        "//runtime/core:roster",
        "//runtime/worker:worker_session",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "session_mgr_test",
    deps = [
        ":session_mgr",
        "//platform:status_testing",
        "//runtime/collective:mailboxes",
        "//runtime/core:devices",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "worker",
    srcs = ["worker.cc"],
    hdrs = ["worker.h"],
    implementation_deps = ["//runtime/worker:older_peers"],
    deps = [
        ":session_mgr",
        "//lib/framework:resource_mgr",
        "//lib/io:failed_saves",
        "//platform:completion",
        "//runtime/collective:group_leader",
        "//runtime/collective:mailboxes",
        "//runtime/collective:step_sequences",
        "//runtime/core:devices",
        "//runtime/core:probation",
        "//runtime/core:request_id",
        "//runtime/core:restarting_peer",
        "//runtime/core:roster",
        "//runtime/core:shutting_down",
        "//runtime/core:step_tracker",
        "//runtime/worker:partial_run_mgr",
        "//runtime/worker:step_suspension",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "worker_test",
    deps = [
        ":worker",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)

alias(
    name = "message_wrappers",
    actual = "//runtime/core:message_wrappers",
)
