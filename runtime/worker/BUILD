load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_runtime_worker"])

tensord_cc_library(
    name = "cluster_function_library_runtime",
    srcs = ["cluster_function_library_runtime.cc"],
    hdrs = ["cluster_function_library_runtime.h"],
    deps = [
        "//lib/executor:remote_functions",
        "//runtime/core:peer_errors",
        "//runtime/core:task_env",
        "//runtime/rendezvous:remote_rendezvous",
        "//runtime/step:kill_watch",
        "//runtime/step:partitioned_step",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "graph_mgr",
    srcs = ["graph_mgr.cc"],
    hdrs = ["graph_mgr.h"],
    deps = [
        "//lib/executor",
        "//lib/graph/ir:transfer_nodes",
        "//platform:mutex",
        "//platform:random",
        "//protobuf:worker",
        "//runtime/rendezvous:rendezvous_mgr",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "graph_mgr_test",
    deps = [
        ":graph_mgr",
        "//lib/executor:kernel_cache",
        "//platform:status_testing",
        "//runtime/core:devices",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "graph_run",
    srcs = ["graph_run.cc"],
    hdrs = ["graph_run.h"],
    deps = [
        ":worker_session",
        "//lib/executor:run_suspender",
        "//platform:completion",
        "//runtime/core:call_options",
        "//runtime/core:message_wrappers",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
)

tensord_cc_test(
    name = "graph_run_test",
    deps = [
        ":graph_run",
        "//platform:status_testing",
        "//runtime/testing:fake_worker_session",
    ],
)

tensord_cc_library(
    name = "older_peers",
    srcs = ["older_peers.cc"],
    hdrs = ["older_peers.h"],
    deps = [
        "//lib/graph/ir:older_graphs",
        "//lib/graph/ir:transfer_nodes",
        "//platform:completion",
        "//protobuf:graph",
        "//runtime/core:eager_peer",
        "//runtime/core:worker_cache",
        "@com_google_absl//absl/algorithm:container",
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
        ":partial_run_mgr",
        "//platform:status_testing",
        "//runtime/testing:fake_worker_session",
    ],
)

tensord_cc_library(
    name = "step_suspension",
    srcs = ["step_suspension.cc"],
    hdrs = ["step_suspension.h"],
    deps = [
        ":graph_run",
        "//lib/executor:run_suspender",
        "//lib/executor:suspended_run",
        "//platform:mutex",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "worker_session",
    srcs = ["worker_session.cc"],
    hdrs = ["worker_session.h"],
    implementation_deps = [
        "//lib/executor:node_state",
        "//runtime/core:devices",
    ],
    deps = [
        ":cluster_function_library_runtime",
        ":graph_mgr",
        "//lib/executor:kernel_cache",
        "//lib/framework:resource_handle",
        "//runtime/collective:session_collectives",
        "//runtime/core:roster",
        "//runtime/core:task_env",
        "//runtime/rendezvous:remote_rendezvous",
        "@com_google_absl//absl/strings",
    ],
)
