"""Loaded by @bazel_tools//tools/cpp."""

load("//cc/private:rules.bzl", _cc_library = "cc_library")

cc_library = _cc_library
