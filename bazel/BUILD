load(":cxx_standard.bzl", "require_cxx17")
load(":prelude.bzl", "prelude")
load(":rules.bzl", "COPTS", "TEST_COPTS")

package(default_visibility = ["//:__subpackages__"])

require_cxx17(name = "cxx17")

# Bazel does not recognize a GCC whose name has a prefix, as conda-forge's has, so ask for Clang.
config_setting(
    name = "clang",
    flag_values = {"@bazel_tools//tools/cpp:compiler": "clang"},
)

COMMON_INCLUDES = [
    "algorithm",
    "atomic",
    "chrono",
    "cmath",
    "complex",
    "condition_variable",
    "deque",
    "functional",
    "future",
    "list",
    "map",
    "memory",
    "mutex",
    "numeric",
    "optional",
    "set",
    "shared_mutex",
    "string",
    "vector",
    "absl/container/flat_hash_map.h",
    "absl/container/flat_hash_set.h",
    "absl/container/inlined_vector.h",
    "absl/functional/any_invocable.h",
    "absl/functional/function_ref.h",
    "absl/log/log.h",
    "absl/status/statusor.h",
    "absl/strings/str_cat.h",
    "absl/strings/str_format.h",
    "absl/strings/str_join.h",
    "absl/strings/str_split.h",
    "absl/time/time.h",
    "google/protobuf/extension_set.h",
    "google/protobuf/generated_message_reflection.h",
    "google/protobuf/generated_message_tctable_decl.h",
    "google/protobuf/map_field.h",
    "google/protobuf/message.h",
    "google/protobuf/repeated_field.h",
]

COMMON_DEPS = [
    "@com_google_absl//absl/container:flat_hash_map",
    "@com_google_absl//absl/container:flat_hash_set",
    "@com_google_absl//absl/container:inlined_vector",
    "@com_google_absl//absl/functional:any_invocable",
    "@com_google_absl//absl/functional:function_ref",
    "@com_google_absl//absl/log",
    "@com_google_absl//absl/status:statusor",
    "@com_google_absl//absl/strings",
    "@com_google_absl//absl/strings:str_format",
    "@com_google_absl//absl/time",
    "@com_google_protobuf//:protobuf",
]

prelude(
    name = "library_prelude",
    copts = COPTS,
    includes = COMMON_INCLUDES,
    deps = COMMON_DEPS,
)

prelude(
    name = "test_prelude",
    testonly = True,
    copts = TEST_COPTS,
    includes = COMMON_INCLUDES + ["gmock/gmock.h"],
    deps = COMMON_DEPS + ["@com_google_googletest//:gtest"],
)
