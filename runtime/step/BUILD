load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_runtime_step"])

tensord_cc_library(
    name = "cluster_task",
    hdrs = ["cluster_task.h"],
    deps = ["//runtime/core:worker_interface"],
)

tensord_cc_library(
    name = "kill_watch",
    srcs = ["kill_watch.cc"],
    hdrs = ["kill_watch.h"],
    deps = [
        ":registered_partition",
        "//platform:completion",
        "//runtime/core:restarting_peer",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/log",
    ],
)

tensord_cc_library(
    name = "partitioned_step",
    srcs = ["partitioned_step.cc"],
    hdrs = ["partitioned_step.h"],
    deps = [
        ":registered_partition",
        ":run_many_graphs",
        "//lib/framework:rendezvous",
        "//runtime/core:request_id",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "registered_partition",
    srcs = ["registered_partition.cc"],
    hdrs = ["registered_partition.h"],
    deps = [
        ":cluster_task",
        "//lib/framework:rendezvous",
        "//lib/graph/ir:step_graph",
        "//lib/graph/ir:transfer_nodes",
        "//platform:completion",
        "//protobuf:graph",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "run_many_graphs",
    srcs = ["run_many_graphs.cc"],
    hdrs = ["run_many_graphs.h"],
    deps = [
        ":cluster_task",
        "//lib/executor:trace_recording",
        "//platform:batch",
        "//platform:monotonic_clock",
        "//runtime/core:restarting_peer",
        "//runtime/core:status_truncation",
        "//runtime/core:step_tracker",
        "//runtime/core:task_env",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "run_many_graphs_test",
    deps = [
        ":run_many_graphs",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
        "@com_google_absl//absl/log:log_sink",
        "@com_google_absl//absl/log:log_sink_registry",
        "@com_google_absl//absl/strings",
    ],
)
