load("//bazel:rules.bzl", "tensord_cc_library")

# Only tests may depend on these, so they need no place in the order of folders.
package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

tensord_cc_library(
    name = "fake_cluster",
    srcs = ["fake_cluster.cc"],
    hdrs = ["fake_cluster.h"],
    deps = [
        ":fake_worker",
        "//runtime/core:task_env",
        "//runtime/core:worker_cache",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_library(
    name = "fake_eager_peer",
    hdrs = ["fake_eager_peer.h"],
    deps = ["//runtime/core:eager_peer"],
)

tensord_cc_library(
    name = "fake_session",
    srcs = ["fake_session.cc"],
    hdrs = ["fake_session.h"],
    deps = [
        ":fake_cluster",
        "//runtime/core:devices",
        "//runtime/master:client_graph",
    ],
)

tensord_cc_library(
    name = "fake_worker",
    srcs = ["fake_worker.cc"],
    hdrs = ["fake_worker.h"],
    deps = [
        "//platform:mutex",
        "//platform:random",
        "//runtime/core:worker_interface",
    ],
)

tensord_cc_library(
    name = "fake_worker_session",
    hdrs = ["fake_worker_session.h"],
    deps = [
        ":fake_cluster",
        "//runtime/core:devices",
        "//runtime/worker:graph_run",
    ],
)

tensord_cc_library(
    name = "network_testing",
    hdrs = ["network_testing.h"],
    deps = ["//runtime/net:network"],
)

tensord_cc_library(
    name = "tls_testing",
    srcs = ["tls_testing.cc"],
    hdrs = ["tls_testing.h"],
    deps = [
        "//runtime/net:tls_context",
        "@boringssl//:crypto",
    ],
)
