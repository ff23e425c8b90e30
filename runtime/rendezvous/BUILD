load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_runtime_rendezvous"])

tensord_cc_library(
    name = "remote_rendezvous",
    srcs = ["remote_rendezvous.cc"],
    hdrs = ["remote_rendezvous.h"],
    deps = [
        ":rendezvous_mgr",
        ":rpc_log",
        "//runtime/core:request_id",
        "//runtime/core:restarting_peer",
        "//runtime/core:worker_cache",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "remote_rendezvous_test",
    deps = [
        ":remote_rendezvous",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "rendezvous_mgr",
    srcs = ["rendezvous_mgr.cc"],
    hdrs = ["rendezvous_mgr.h"],
    deps = [
        ":step_table",
        "//platform:random",
        "//platform:recent_ids",
        "//platform:shards_by_id",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/container:linked_hash_set",
    ],
)

tensord_cc_test(
    name = "rendezvous_mgr_test",
    deps = [
        ":rendezvous_mgr",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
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
        "@com_google_absl//absl/container:linked_hash_map",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "rpc_log_test",
    deps = [
        ":rpc_log",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "step_table",
    srcs = ["step_table.cc"],
    hdrs = ["step_table.h"],
    implementation_deps = ["//platform:task_limits"],
    deps = [
        "//platform:batch",
        "//platform:mutex",
        "//runtime/core:status_truncation",
        "//runtime/core:tensor_link",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

tensord_cc_test(
    name = "step_table_test",
    deps = [
        ":step_table",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)
