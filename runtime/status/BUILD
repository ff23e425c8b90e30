load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:runtime_users"])

tensord_cc_library(
    name = "escaping",
    srcs = ["escaping.cc"],
    hdrs = ["escaping.h"],
    deps = ["@com_google_absl//absl/strings"],
)

tensord_cc_library(
    name = "http_server",
    srcs = ["http_server.cc"],
    hdrs = ["http_server.h"],
    deps = [
        ":http_site",
        "//platform:socket",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "http_site",
    srcs = ["http_site.cc"],
    hdrs = ["http_site.h"],
    deps = ["@cpp_httplib//:httplib"],
)

tensord_cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    deps = [
        ":escaping",
        ":snapshot",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

tensord_cc_test(
    name = "metrics_test",
    deps = [":metrics"],
)

tensord_cc_library(
    name = "snapshot",
    hdrs = ["snapshot.h"],
    deps = [
        "//lib/executor:busy_node",
        "//runtime:peer_health",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "status_page",
    srcs = ["status_page.cc"],
    hdrs = ["status_page.h"],
    deps = [
        ":escaping",
        ":snapshot",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

tensord_cc_test(
    name = "status_page_test",
    deps = [":status_page"],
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
    name = "task_report",
    srcs = ["task_report.cc"],
    hdrs = ["task_report.h"],
    deps = [
        ":http_site",
        ":metrics",
        ":status_page",
        ":step_tracker",
        "//lib/executor:run_probe",
        "//lib/framework:variable_list",
        "//platform:memory",
        "//platform:memory_limit",
        "//runtime:master",
        "//runtime:peer_health",
        "//runtime:worker",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)
