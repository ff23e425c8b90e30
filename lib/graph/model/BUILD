load("//bazel:rules.bzl", "tensord_cc_library")

package(default_visibility = ["//:above_lib_graph_model"])

tensord_cc_library(
    name = "model_file",
    srcs = ["model_file.cc"],
    hdrs = ["model_file.h"],
    deps = [
        ":model_format",
        ":proto_parsing",
        "//platform:file_system",
        "//platform:status",
        "//protobuf:saved_model",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "model_format",
    srcs = ["model_format.cc"],
    hdrs = ["model_format.h"],
    deps = [
        ":proto_parsing",
        "//platform:status",
        "//protobuf:saved_model",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "proto_parsing",
    srcs = ["proto_parsing.cc"],
    hdrs = ["proto_parsing.h"],
    deps = [
        "//platform:status",
        "@com_google_protobuf//:protobuf",
    ],
)
