load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:framework_users"])

tensord_cc_library(
    name = "append",
    hdrs = ["append.h"],
    deps = [
        "//platform:file_system",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "bundle_files",
    srcs = ["bundle_files.cc"],
    hdrs = ["bundle_files.h"],
    deps = [
        ":sorted_table",
        ":staged_file",
        ":tensor_slice_reader",
        "//platform:status",
        "//protobuf:tensor_bundle",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

tensord_cc_library(
    name = "bundle_merging",
    srcs = ["bundle_merging.cc"],
    hdrs = ["bundle_merging.h"],
    deps = [
        ":bundle_files",
        ":bundle_parts",
        ":bundle_publishing",
        ":path",
        ":prefix_lock",
        "//lib/framework:cancellation",
        "//platform:file_system",
        "//platform:status",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "bundle_objects",
    srcs = ["bundle_objects.cc"],
    hdrs = ["bundle_objects.h"],
    deps = [
        ":masked_crc",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//platform:status",
        "@com_google_absl//absl/crc:crc32c",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_library(
    name = "bundle_parts",
    srcs = ["bundle_parts.cc"],
    hdrs = ["bundle_parts.h"],
    deps = [
        ":bundle_files",
        ":directory_lock",
        ":file_owner",
        ":path",
        ":staged_file",
        "//lib/framework:cancellation",
        "//platform:file_system",
        "//platform:random",
        "//platform:status",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_library(
    name = "bundle_publishing",
    srcs = ["bundle_publishing.cc"],
    hdrs = ["bundle_publishing.h"],
    deps = [
        ":bundle_files",
        ":prefix_lock",
        ":staged_file",
        ":whole_file",
        "//lib/framework:cancellation",
        "//platform:file_system",
        "//platform:status",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "bundle_publishing_test",
    deps = [
        ":bundle_merging",
        ":bundle_parts",
        ":bundle_publishing",
        ":bundle_reader",
        ":bundle_writer",
        ":killed_saves",
        ":path",
        ":prefix_lock",
        "//platform:file_system",
        "//platform:status_testing",
        "@com_google_absl//absl/strings:str_format",
    ],
)

tensord_cc_library(
    name = "bundle_reader",
    srcs = ["bundle_reader.cc"],
    hdrs = ["bundle_reader.h"],
    deps = [
        ":bundle_files",
        ":bundle_objects",
        ":masked_crc",
        ":path",
        ":tensor_slice",
        "//lib/framework:cancellation",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//platform:file_system",
        "//platform:status",
        "@com_google_absl//absl/crc:crc32c",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/numeric:int128",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "bundle_test",
    deps = [
        ":bundle_reader",
        ":bundle_writer",
        "//platform:file_system",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "bundle_writer",
    srcs = ["bundle_writer.cc"],
    hdrs = ["bundle_writer.h"],
    deps = [
        ":bundle_files",
        ":bundle_objects",
        ":bundle_parts",
        ":bundle_publishing",
        ":masked_crc",
        ":path",
        ":prefix_lock",
        ":staged_file",
        ":tensor_slice",
        "//lib/framework:cancellation",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//platform:status",
        "@com_google_absl//absl/crc:crc32c",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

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
    name = "directory_lock",
    srcs = ["directory_lock.cc"],
    hdrs = ["directory_lock.h"],
    implementation_deps = ["//platform:allowed_paths"],
    deps = [
        "//platform:fingerprint",
        "//platform:mutex",
        "//platform:random",
        "//platform:status",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "failed_saves",
    srcs = ["failed_saves.cc"],
    hdrs = ["failed_saves.h"],
    deps = [
        ":bundle_parts",
        "//platform:blocking_threads",
        "//platform:mutex",
        "//platform:status",
        "//platform:timer",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "file_owner",
    srcs = ["file_owner.cc"],
    hdrs = ["file_owner.h"],
    deps = [
        "//platform:fingerprint",
        "//platform:random",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "glob",
    srcs = ["glob.cc"],
    hdrs = ["glob.h"],
    implementation_deps = ["//platform:allowed_paths"],
    deps = [
        ":name_pattern",
        ":path",
        "//platform:file_system",
        "//platform:status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "glob_test",
    deps = [
        ":glob",
        "//platform:file_system",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "input_stream",
    srcs = ["input_stream.cc"],
    hdrs = ["input_stream.h"],
    implementation_deps = ["//platform:memory_limit"],
    deps = [
        ":compression",
        "//platform:file_system",
        "//platform:status",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "killed_saves",
    srcs = ["killed_saves.cc"],
    hdrs = ["killed_saves.h"],
    deps = [
        ":bundle_parts",
        ":directory_lock",
        ":path",
        ":prefix_lock",
        ":staged_file",
        "//lib/framework:cancellation",
        "//platform:file_system",
        "@com_google_absl//absl/strings",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_library(
    name = "line_reader",
    srcs = ["line_reader.cc"],
    hdrs = ["line_reader.h"],
    implementation_deps = ["//platform:memory_limit"],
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
    srcs = ["masked_crc.cc"],
    hdrs = ["masked_crc.h"],
    deps = [
        "@com_google_absl//absl/crc:crc32c",
        "@com_google_crc32c//:crc32c",
    ],
)

tensord_cc_test(
    name = "masked_crc_test",
    deps = [":masked_crc"],
)

tensord_cc_library(
    name = "name_pattern",
    srcs = ["name_pattern.cc"],
    hdrs = ["name_pattern.h"],
    deps = [
        "@com_google_absl//absl/strings",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_test(
    name = "name_pattern_test",
    deps = [
        ":name_pattern",
    ],
)

tensord_cc_library(
    name = "path",
    srcs = ["path.cc"],
    hdrs = ["path.h"],
    implementation_deps = ["//platform:allowed_paths"],
    deps = [
        "//platform:file_system",
        "//platform:status",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "prefix_lock",
    srcs = ["prefix_lock.cc"],
    hdrs = ["prefix_lock.h"],
    deps = [
        ":directory_lock",
        ":path",
        "//lib/framework:cancellation",
        "//platform:file_system",
        "//platform:random",
        "//platform:status",
        "@com_google_absl//absl/strings",
    ],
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
        ":append",
        ":compression",
        ":masked_crc",
        "//platform:file_system",
        "//platform:status",
        "@com_google_absl//absl/cleanup",
    ],
)

tensord_cc_library(
    name = "saved_slice",
    srcs = ["saved_slice.cc"],
    hdrs = ["saved_slice.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//protobuf:saved_tensor_slice",
    ],
)

tensord_cc_library(
    name = "sorted_table",
    srcs = ["sorted_table.cc"],
    hdrs = ["sorted_table.h"],
    implementation_deps = ["//platform:exception_status"],
    deps = [
        ":path",
        "//platform:file_system",
        "//platform:status",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
        "@com_google_leveldb//:leveldb",
    ],
)

tensord_cc_library(
    name = "staged_file",
    srcs = ["staged_file.cc"],
    hdrs = ["staged_file.h"],
    deps = [
        ":append",
        ":file_owner",
        "//platform:file_system",
        "//platform:random",
        "//platform:status",
        "@com_google_absl//absl/strings:str_format",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_library(
    name = "tensor_slice",
    srcs = ["tensor_slice.cc"],
    hdrs = ["tensor_slice.h"],
    deps = [
        "//lib/framework:shape",
        "//platform:status",
        "//protobuf:tensor_bundle",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/numeric:bits",
        "@com_google_absl//absl/numeric:int128",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "tensor_slice_reader",
    srcs = ["tensor_slice_reader.cc"],
    hdrs = ["tensor_slice_reader.h"],
    deps = [
        ":glob",
        ":saved_slice",
        ":sorted_table",
        ":tensor_slice",
        "//lib/framework:cancellation",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//platform:file_system",
        "//platform:memory_limit",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "tensor_slice_writer",
    srcs = ["tensor_slice_writer.cc"],
    hdrs = ["tensor_slice_writer.h"],
    deps = [
        ":saved_slice",
        ":sorted_table",
        ":staged_file",
        ":tensor_slice",
        "//lib/framework:cancellation",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//lib/framework:tensor_footprint",
        "//platform:memory_limit",
    ],
)

tensord_cc_library(
    name = "whole_file",
    srcs = ["whole_file.cc"],
    hdrs = ["whole_file.h"],
    implementation_deps = ["//platform:memory_limit"],
    deps = [
        "//lib/framework:cancellation",
        "//platform:file_system",
        "//platform:status",
        "@com_google_absl//absl/types:span",
    ],
)
