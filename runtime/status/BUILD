load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:above_runtime_status"])

tensord_cc_library(
    name = "chrome_trace",
    srcs = ["chrome_trace.cc"],
    hdrs = ["chrome_trace.h"],
    deps = [
        ":escaping",
        "//lib/executor:trace",
        "//platform:hash",
        "//platform:monotonic_clock",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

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
    deps = [
        "@com_google_absl//absl/status:statusor",
        "@cpp_httplib//:httplib",
    ],
)

tensord_cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    deps = [
        ":escaping",
        ":table_summary",
        "//runtime/core:snapshot",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

tensord_cc_test(
    name = "metrics_test",
    deps = [":metrics"],
)

tensord_cc_library(
    name = "status_page",
    srcs = ["status_page.cc"],
    hdrs = ["status_page.h"],
    deps = [
        ":escaping",
        ":table_summary",
        "//runtime/core:snapshot",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

tensord_cc_test(
    name = "status_page_test",
    deps = [":status_page"],
)

tensord_cc_library(
    name = "table_summary",
    hdrs = ["table_summary.h"],
)

tensord_cc_library(
    name = "task_report",
    srcs = ["task_report.cc"],
    hdrs = ["task_report.h"],
    deps = [
        ":http_site",
        ":metrics",
        ":status_page",
        ":trace_download",
        "//lib/executor:run_probe",
        "//lib/framework:variable_list",
        "//lib/kernels/growing:growing_table",
        "//platform:memory",
        "//platform:memory_limit",
        "//runtime:master",
        "//runtime:worker",
        "//runtime/core:peer_health",
        "//runtime/core:snapshot",
        "//runtime/core:step_tracker",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_library(
    name = "trace_download",
    srcs = ["trace_download.cc"],
    hdrs = ["trace_download.h"],
    deps = [
        ":chrome_trace",
        ":http_site",
        "//lib/executor:run_probe",
        "//lib/executor:trace_recording",
        "//platform:monotonic_clock",
        "//runtime/core:step_tracker",
        "@com_google_absl//absl/strings",
    ],
)
