load("//bazel:rules.bzl", "tensord_cc_library")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "codec_ops",
    srcs = ["codec_ops.cc"],
    hdrs = ["codec_ops.h"],
    deps = [
        ":jpeg",
        ":png",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "color_ops",
    srcs = ["color_ops.cc"],
    hdrs = ["color_ops.h"],
    implementation_deps = ["//lib/kernels/math:in_batches"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:compute_type",
    ],
)

tensord_cc_library(
    name = "image_ops",
    srcs = ["image_ops.cc"],
    hdrs = ["image_ops.h"],
    deps = [
        ":codec_ops",
        ":color_ops",
        ":resize_ops",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "jpeg",
    srcs = ["jpeg.cc"],
    hdrs = ["jpeg.h"],
    deps = [
        "//lib/framework:shape",
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/functional:function_ref",
        "@libjpeg_turbo//:jpeg",
    ],
)

tensord_cc_library(
    name = "png",
    srcs = ["png.cc"],
    hdrs = ["png.h"],
    deps = [
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/functional:function_ref",
        "@libpng//:png",  # keep
    ],
)

tensord_cc_library(
    name = "resampling",
    srcs = ["resampling.cc"],
    hdrs = ["resampling.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/kernels/math:row_caster",
        "//platform:thread_pool",
    ],
)

tensord_cc_library(
    name = "resize_ops",
    srcs = ["resize_ops.cc"],
    hdrs = ["resize_ops.h"],
    implementation_deps = ["//lib/kernels/math:in_batches"],
    deps = [
        ":resampling",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:cast",
        "//lib/kernels/math:compute_type",
        "//lib/kernels/math:wrapping",
    ],
)
