"""Tests of s3:// against SeaweedFS on loopback. They contact nothing else."""

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:python.bzl", "tensord_py_test")
load("//bazel:rules.bzl", "TEST_COPTS")

# It needs a store, so test_files.py runs it.
cc_binary(
    name = "file_system_cases",
    testonly = True,
    srcs = ["file_system_cases.cc"],
    copts = TEST_COPTS,
    deps = [
        "//platform:file_system",
        "//platform:status_testing",
        "//platform/bucket:store",
        "@com_google_googletest//:gtest_main",
    ],
)

# One process, so that there is one store, and TensorFlow is imported once.
tensord_py_test(
    name = "buckets_test",
    size = "large",
    srcs = [
        "test_checkpoints.py",
        "test_faults.py",
        "test_files.py",
        "test_programs.py",
        "test_settings.py",
        "test_state_dir.py",
    ],
    data = [
        "bucket_support.py",
        "conftest.py",
        ":file_system_cases",
        "//platform/bucket:libtensord_s3.so",
        "//tests/kit",
        "@tensord_store_env//:weed",
    ],
    env = {
        "FILE_SYSTEM_CASES": "$(rootpath :file_system_cases)",
        "S3_PLUGIN": "$(rootpath //platform/bucket:libtensord_s3.so)",
        "WEED": "$(rootpath @tensord_store_env//:weed)",
    },
    tags = [
        "package",  # The plug-in cannot be built with a sanitizer.
    ],
)
