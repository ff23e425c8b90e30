load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_runtime_core"])

tensord_cc_library(
    name = "abandoned_sessions",
    srcs = ["abandoned_sessions.cc"],
    hdrs = ["abandoned_sessions.h"],
    deps = [
        ":call_options",
        ":fault_options",
        ":idle_time",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "abandoned_sessions_test",
    deps = [":abandoned_sessions"],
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

tensord_cc_library(
    name = "coordination_service",
    srcs = ["coordination_service.cc"],
    hdrs = ["coordination_service.h"],
    deps = [
        "//lib/framework:unknown_field",
        "//platform:status",
        "//protobuf:config",
        "//protobuf:coordination_config",
    ],
)

tensord_cc_library(
    name = "devices",
    srcs = ["devices.cc"],
    hdrs = ["devices.h"],
    implementation_deps = [
        "//platform:memory_limit",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
    deps = [
        "//lib/framework:device",
        "//lib/framework:rendezvous",
        "//lib/framework:resource_mgr",
        "//lib/graph/ir:device_name",
        "//platform:random",
        "//protobuf:cluster",
    ],
)

tensord_cc_library(
    name = "eager_peer",
    hdrs = ["eager_peer.h"],
    deps = [
        ":call_options",
        "//lib/framework:tensor",
        "//protobuf:eager_service",
    ],
)

tensord_cc_library(
    name = "fault_options",
    hdrs = ["fault_options.h"],
    deps = ["@com_google_absl//absl/time"],
)

tensord_cc_library(
    name = "idle_time",
    hdrs = ["idle_time.h"],
    deps = ["@com_google_absl//absl/time"],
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
    name = "probation",
    srcs = ["probation.cc"],
    hdrs = ["probation.h"],
    deps = [
        "//platform:mutex",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:any_invocable",
    ],
)

tensord_cc_library(
    name = "request_id",
    srcs = ["request_id.cc"],
    hdrs = ["request_id.h"],
    deps = [
        "//platform:mutex",
        "//platform:random",
        "//platform:recent_ids",
        "//platform:shards_by_id",
        "//platform:status",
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
    name = "restarting_peer",
    hdrs = ["restarting_peer.h"],
    deps = [
        "//lib/framework:cancellation",
        "//lib/framework:device",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:cord",
    ],
)

tensord_cc_library(
    name = "roster",
    srcs = ["roster.cc"],
    hdrs = ["roster.h"],
    deps = [
        "//platform:fingerprint",
        "//platform:mutex",
        "@com_google_absl//absl/functional:any_invocable",
    ],
)

tensord_cc_library(
    name = "shutting_down",
    hdrs = ["shutting_down.h"],
    deps = [
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "snapshot",
    hdrs = ["snapshot.h"],
    deps = [
        ":peer_health",
        "//lib/executor:busy_node",
        "@com_google_absl//absl/status",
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
    name = "step_tracker",
    srcs = ["step_tracker.cc"],
    hdrs = ["step_tracker.h"],
    deps = [
        ":snapshot",
        "//platform:mutex",
        "//platform:status",
        "@com_google_absl//absl/functional:any_invocable",
    ],
)

tensord_cc_test(
    name = "step_tracker_test",
    deps = [":step_tracker"],
)

tensord_cc_library(
    name = "sync_replicas_names",
    hdrs = ["sync_replicas_names.h"],
    deps = [
        "@com_google_absl//absl/strings",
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
        ":worker_cache",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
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
