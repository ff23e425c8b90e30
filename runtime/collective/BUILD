load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:above_runtime_collective"])

tensord_cc_library(
    name = "group_leader",
    srcs = ["group_leader.cc"],
    hdrs = ["group_leader.h"],
    deps = [
        "//lib/framework:cancellation",
        "//lib/framework:collectives",
        "//lib/framework:rendezvous",
        "//lib/framework:tensor_coding",
        "//platform:mutex",
        "//protobuf:worker",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/functional:any_invocable",
    ],
)

tensord_cc_test(
    name = "group_leader_test",
    deps = [
        ":group_leader",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "mailboxes",
    srcs = ["mailboxes.cc"],
    hdrs = ["mailboxes.h"],
    deps = [
        "//lib/framework:cancellation",
        "//lib/framework:tensor",
        "//platform:mutex",
        "//platform:random",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "mailboxes_test",
    deps = [
        ":mailboxes",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "resolver",
    srcs = ["resolver.cc"],
    hdrs = ["resolver.h"],
    deps = [
        ":wait_checks",
        "//lib/framework:device",
        "//lib/framework:rendezvous",
        "//lib/graph/ir:device_name",
        "//platform:mutex",
        "//platform:timer",
        "//runtime/core:devices",
        "//runtime/core:worker_cache",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/numeric:bits",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "resolver_test",
    deps = [
        ":resolver",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "ring",
    srcs = ["ring.cc"],
    hdrs = ["ring.h"],
    deps = [
        "//lib/framework:collectives",
        "//lib/kernels/math:cast",
        "//lib/kernels/state:combine",
        "//platform:completion",
    ],
)

tensord_cc_test(
    name = "ring_test",
    deps = [
        ":mailboxes",
        ":ring",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "session_collectives",
    srcs = ["session_collectives.cc"],
    hdrs = ["session_collectives.h"],
    deps = [
        ":mailboxes",
        ":resolver",
        ":ring",
        "//lib/framework:collectives",
        "//lib/framework:rendezvous",
        "//lib/framework:tensor_coding",
        "//platform:timer",
        "//runtime/core:request_id",
        "//runtime/core:worker_cache",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "session_collectives_test",
    deps = [
        ":group_leader",
        ":session_collectives",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "step_sequences",
    srcs = ["step_sequences.cc"],
    hdrs = ["step_sequences.h"],
    deps = [
        "//lib/framework:context",
        "//platform:mutex",
        "//runtime/rendezvous:rendezvous_mgr",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:linked_hash_map",
    ],
)

tensord_cc_test(
    name = "step_sequences_test",
    deps = [":step_sequences"],
)

tensord_cc_library(
    name = "wait_checks",
    srcs = ["wait_checks.cc"],
    hdrs = ["wait_checks.h"],
    deps = [
        "//platform:completion",
        "//runtime/core:worker_cache",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "wait_checks_test",
    deps = [
        ":wait_checks",
        "//platform:status_testing",
        "//runtime/testing:fake_cluster",
    ],
)
