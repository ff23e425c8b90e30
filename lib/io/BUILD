load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:framework_users"])

tensord_cc_library(
    name = "compression",
    srcs = ["compression.cc"],
    hdrs = ["compression.h"],
    deps = [
        "//platform:status",
        "@com_google_absl//absl/types:span",
        "@snappy",
        "@zlib",
    ],
)

tensord_cc_library(
    name = "glob",
    srcs = ["glob.cc"],
    hdrs = ["glob.h"],
    deps = [
        ":path",
        "//platform:file_system",
        "//platform:status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "input_stream",
    srcs = ["input_stream.cc"],
    hdrs = ["input_stream.h"],
    deps = [
        ":compression",
        "//platform:file_system",
        "//platform:status",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "line_reader",
    srcs = ["line_reader.cc"],
    hdrs = ["line_reader.h"],
    deps = [
        ":compression",
        ":input_stream",
        "//platform:status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "line_reader_test",
    deps = [
        ":line_reader",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "masked_crc",
    hdrs = ["masked_crc.h"],
    deps = ["@com_google_absl//absl/crc:crc32c"],
)

tensord_cc_library(
    name = "path",
    hdrs = ["path.h"],
    deps = ["@com_google_absl//absl/strings"],
)

tensord_cc_library(
    name = "record_reader",
    srcs = ["record_reader.cc"],
    hdrs = ["record_reader.h"],
    deps = [
        ":compression",
        ":input_stream",
        ":masked_crc",
        "//platform:status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "record_reader_test",
    deps = [
        ":masked_crc",
        ":record_reader",
        ":record_writer",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "record_writer",
    srcs = ["record_writer.cc"],
    hdrs = ["record_writer.h"],
    deps = [
        ":compression",
        ":masked_crc",
        "//platform:file_system",
        "//platform:status",
        "@com_google_absl//absl/cleanup",
    ],
)
