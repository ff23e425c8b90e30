"""Stands in for rules_cc when offline: Bazel 7 has all of this built in."""

load(":built_in.bzl", "BuiltInCcInfo", "built_in_cc_common")

cc_binary = native.cc_binary
cc_library = native.cc_library
cc_test = native.cc_test
cc_toolchain = native.cc_toolchain
cc_toolchain_suite = native.cc_toolchain_suite

cc_common = built_in_cc_common
CcInfo = BuiltInCcInfo
