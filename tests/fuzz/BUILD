"""Fuzz targets. As tests they replay their seeds; tools/fuzz.py runs them under libFuzzer."""

load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

tensord_cc_library(
    name = "fuzz_target",
    testonly = True,
    srcs = ["fuzz_target.cc"],
    hdrs = ["fuzz_target.h"],
    deps = [
        "//platform:memory_limit",
        "//platform:status",
        "//platform:task_limits",
        "@com_google_absl//absl/log:check",
    ],
    alwayslink = True,
)

tensord_cc_library(
    name = "replay",
    testonly = True,
    srcs = ["replay.cc"],
    deps = [
        ":fuzz_target",
        "//platform:status_testing",
        "//platform:task_limits",
        "@com_google_googletest//:gtest",
    ],
    alwayslink = True,
)

tensord_cc_test(
    name = "checkpoint_fuzzer",
    deps = [
        ":fuzz_target",
        ":replay",
        "//lib/framework:tensor",
        "//lib/io:bundle_reader",
        "//lib/io:bundle_writer",
        "//lib/io:sorted_table",
        "//lib/io:tensor_slice_reader",
        "//lib/io:tensor_slice_writer",
        "@com_google_absl//absl/log:check",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "csv_fuzzer",
    deps = [
        ":fuzz_target",
        ":replay",
        "//lib/kernels/input:csv",
        "@com_google_absl//absl/log:check",
    ],
)

tensord_cc_test(
    name = "example_fuzzer",
    deps = [
        ":fuzz_target",
        ":replay",
        "//lib/framework:kernel_testing",
        "//lib/kernels/input:example_ops",
        "@com_google_absl//absl/base:no_destructor",
    ],
)

tensord_cc_test(
    name = "graph_fuzzer",
    deps = [
        ":fuzz_target",
        ":replay",
        "//lib/executor",
        "//lib/framework:resource_mgr",
        "//lib/graph:session_graph",
        "//lib/graph/testing:graph_testing",
        "//lib/kernels/array:graph_ops",
        "//lib/kernels/function:function_ops",
        "//protobuf:config",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/log:check",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_test(
    name = "http2_fuzzer",
    deps = [
        ":fuzz_target",
        ":replay",
        "//runtime/rpc/http2:client",
        "//runtime/rpc/http2:server_call",
        "//runtime/testing:network_testing",
        "@com_google_absl//absl/log:check",
    ],
)

tensord_cc_test(
    name = "link_fuzzer",
    deps = [
        ":fuzz_target",
        ":replay",
        "//runtime/link",
        "//runtime/link:tensor_packing",
        "//runtime/testing:fake_eager_peer",
        "//runtime/testing:fake_worker",
        "//runtime/testing:network_testing",
        "@com_google_absl//absl/log:check",
    ],
)

tensord_cc_test(
    name = "name_fuzzer",
    deps = [
        ":fuzz_target",
        ":replay",
        "//lib/framework:rendezvous",
        "//lib/graph/ir:device_name",
        "//lib/io:tensor_slice",
        "//protobuf:tensor_bundle",
        "//runtime/collective:mailboxes",
        "@com_google_absl//absl/log:check",
    ],
)

tensord_cc_test(
    name = "record_fuzzer",
    deps = [
        ":fuzz_target",
        ":replay",
        "//lib/io:record_reader",
        "//lib/io:record_writer",
        "@com_google_absl//absl/log:check",
    ],
)

tensord_cc_test(
    name = "tensor_fuzzer",
    deps = [
        ":fuzz_target",
        ":replay",
        "//lib/framework:tensor_coding",
        "@com_google_absl//absl/log:check",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_test(
    name = "tls_fuzzer",
    deps = [
        ":fuzz_target",
        ":replay",
        "//runtime/net:tls_records",
        "//runtime/testing:tls_testing",
        "@boringssl//:ssl",
        "@com_google_absl//absl/log:check",
        "@com_google_absl//absl/strings",
    ],
)
