load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "base64_ops",
    srcs = ["base64_ops.cc"],
    hdrs = ["base64_ops.h"],
    deps = [
        ":map_strings",
        "//lib/framework:op_registry",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "case_ops",
    srcs = ["case_ops.cc"],
    hdrs = ["case_ops.h"],
    deps = [
        ":encodings",
        ":map_strings",
        "//lib/framework:op_registry",
        "@com_google_absl//absl/strings",
        "@utf8proc",
    ],
)

tensord_cc_library(
    name = "encodings",
    srcs = ["encodings.cc"],
    hdrs = ["encodings.h"],
    deps = [
        "//platform:status",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
        "@utf8proc",
    ],
)

tensord_cc_library(
    name = "feature_cross_ops",
    srcs = ["feature_cross_ops.cc"],
    hdrs = ["feature_cross_ops.h"],
    deps = [
        ":feature_crosses",
        ":map_strings",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/ragged:ragged_tensor",
        "//platform:fingerprint",
        "//platform:sip_hash",
    ],
)

tensord_cc_library(
    name = "feature_crosses",
    srcs = ["feature_crosses.cc"],
    hdrs = ["feature_crosses.h"],
    deps = [
        ":string_tensors",
        "//lib/framework:tensor",
        "//platform:fingerprint",
        "//platform:status",
        "//platform:thread_pool",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "format_ops",
    srcs = ["format_ops.cc"],
    hdrs = ["format_ops.h"],
    deps = [
        ":number_parsing",
        ":string_tensors",
        "//lib/framework:op_registry",
        "//lib/kernels/array:tensor_text",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

tensord_cc_library(
    name = "hash_ops",
    srcs = ["hash_ops.cc"],
    hdrs = ["hash_ops.h"],
    deps = [
        ":map_strings",
        ":string_tensors",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//platform:fingerprint",
        "//platform:hash",
        "//platform:sip_hash",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "join_ops",
    srcs = ["join_ops.cc"],
    hdrs = ["join_ops.h"],
    deps = [
        ":string_tensors",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/array:layout",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "map_strings",
    hdrs = ["map_strings.h"],
    deps = [
        "//lib/framework:context",
        "//lib/framework:tensor",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "ngram_ops",
    srcs = ["ngram_ops.cc"],
    hdrs = ["ngram_ops.h"],
    deps = [
        ":string_tensors",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/ragged:ragged_tensor",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

tensord_cc_library(
    name = "number_parsing",
    srcs = ["number_parsing.cc"],
    hdrs = ["number_parsing.h"],
    deps = [
        "//lib/framework:types",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "regex_ops",
    srcs = ["regex_ops.cc"],
    hdrs = ["regex_ops.h"],
    deps = [
        ":map_strings",
        ":string_tensors",
        "//lib/framework:op_registry",
        "//platform:mutex",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_library(
    name = "script_ops",
    srcs = ["script_ops.cc"],
    hdrs = ["script_ops.h"],
    deps = [
        ":encodings",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/strings",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_library(
    name = "split_ops",
    srcs = ["split_ops.cc"],
    hdrs = ["split_ops.h"],
    deps = [
        ":string_tensors",
        "//lib/framework:op_registry",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "string_tensors",
    srcs = ["string_tensors.cc"],
    hdrs = ["string_tensors.h"],
    implementation_deps = ["//platform:memory_limit"],
    deps = [
        "//lib/framework:tensor",
        "//platform:memory",
        "//platform:status",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "strings_ops",
    srcs = ["strings_ops.cc"],
    hdrs = ["strings_ops.h"],
    deps = [
        ":base64_ops",
        ":case_ops",
        ":feature_cross_ops",
        ":format_ops",
        ":hash_ops",
        ":join_ops",
        ":ngram_ops",
        ":regex_ops",
        ":script_ops",
        ":split_ops",
        ":substring_ops",
        ":unicode_ops",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_test(
    name = "strings_ops_test",
    deps = [
        ":strings_ops",
        "//lib/framework:kernel_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "substring_ops",
    srcs = ["substring_ops.cc"],
    hdrs = ["substring_ops.h"],
    deps = [
        ":map_strings",
        ":string_tensors",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:broadcast",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "unicode_ops",
    srcs = ["unicode_ops.cc"],
    hdrs = ["unicode_ops.h"],
    deps = [
        ":encodings",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/ragged:ragged_tensor",
        "@com_google_absl//absl/functional:function_ref",
    ],
)
