"""Buckets, for the server and for TensorFlow's processes alike. See docs/buckets.md."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:rules.bzl", "COPTS")

# Not a tensord_cc_library: it is also part of a shared object, and includes nothing of Abseil.
cc_library(
    name = "store",
    srcs = [
        "aws_library.cc",
        "buffer.cc",
        "call.cc",
        "credential_source.cc",
        "download_pool.cc",
        "listing.cc",
        "multipart_upload.cc",
        "no_retries.cc",
        "object_reader.cc",
        "object_writer.cc",
        "service.cc",
        "settings.cc",
        "store.cc",
        "transport.cc",
        "wire_text.cc",
    ],
    hdrs = [
        "aws_library.h",
        "buffer.h",
        "call.h",
        "credential_source.h",
        "download_pool.h",
        "host.h",
        "http_message.h",
        "listing.h",
        "multipart_upload.h",
        "no_retries.h",
        "object_reader.h",
        "object_writer.h",
        "result.h",
        "service.h",
        "settings.h",
        "store.h",
        "transport.h",
        "wire_text.h",
    ],
    copts = COPTS + ["-fPIC"],
    include_prefix = "tensord/platform/bucket",
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    linkstatic = True,
    tags = ["unstable"],
    visibility = [
        "//platform:__pkg__",
        "//tests/buckets:__pkg__",
    ],
    deps = [
        "//bazel:cxx17",
        "@aws_c_s3//:headers",
    ],
)

cc_library(
    name = "plugin_interface",
    hdrs = ["plugin_interface.h"],
    include_prefix = "tensord/platform/bucket",
)

# It brings its own C++ runtime and shows one symbol, so that it fits any build of TensorFlow.
cc_binary(
    name = "libtensord_s3.so",
    srcs = ["plugin.cc"],
    additional_linker_inputs = ["plugin.lds"],
    copts = COPTS + ["-fPIC"],
    linkopts = [
        "-Wl,--version-script=$(location plugin.lds)",
        "-Wl,--as-needed",  # aws-c-s3 is loaded on first use.
        "-l:libstdc++.a",
        "-static-libgcc",
    ],
    linkshared = True,
    tags = ["package"],
    visibility = ["//visibility:public"],
    deps = [
        ":plugin_interface",
        ":store",
        "@aws_c_s3//:s3",  # For its search path.
    ],
)
