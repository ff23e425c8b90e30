load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_runtime_rpc_admission"])

tensord_cc_library(
    name = "admission",
    srcs = ["admission.cc"],
    hdrs = ["admission.h"],
    deps = [
        ":allow_list",
        ":caller",
        ":loopback",
        ":named_hosts",
        "//platform:blocking_threads",
        "//platform:mutex",
        "//runtime/core:cluster_spec",
        "//runtime/core:shutting_down",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "admission_test",
    deps = [
        ":admission",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "allow_list",
    srcs = ["allow_list.cc"],
    hdrs = ["allow_list.h"],
    deps = [
        ":loopback",
        "//platform:ip_address",
        "//platform:status",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_test(
    name = "allow_list_test",
    deps = [
        ":allow_list",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "caller",
    srcs = ["caller.cc"],
    hdrs = ["caller.h"],
    deps = [
        "//platform:ip_address",
        "//platform:socket",
        "//platform:socket_owner",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "loopback",
    srcs = ["loopback.cc"],
    hdrs = ["loopback.h"],
    deps = [
        "//platform:ip_address",
        "//platform:name_lookup",
        "//platform:socket",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_test(
    name = "loopback_test",
    deps = [":loopback"],
)

tensord_cc_library(
    name = "named_hosts",
    srcs = ["named_hosts.cc"],
    hdrs = ["named_hosts.h"],
    deps = [
        "//platform:blocking_threads",
        "//platform:ip_address",
        "//platform:mutex",
        "//platform:name_lookup",
        "@com_google_absl//absl/base:no_destructor",
    ],
)
