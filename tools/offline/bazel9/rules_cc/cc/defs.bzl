"""What tensord loads."""

load("//cc/private:cc_common.bzl", _cc_common = "cc_common")
load("//cc/private:cc_info.bzl", _CcInfo = "CcInfo")
load("//cc/private:rules.bzl", _cc_binary = "cc_binary", _cc_library = "cc_library", _cc_test = "cc_test")

cc_binary = _cc_binary
cc_library = _cc_library
cc_test = _cc_test

cc_common = _cc_common
CcInfo = _CcInfo
