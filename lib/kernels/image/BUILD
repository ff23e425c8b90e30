load("//bazel:rules.bzl", "tensord_cc_library")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "bmp",
    srcs = ["bmp.cc"],
    hdrs = ["bmp.h"],
    deps = [
        "//lib/framework:tensor",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "codec_ops",
    srcs = ["codec_ops.cc"],
    hdrs = ["codec_ops.h"],
    deps = [
        ":bmp",
        ":gif",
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
    name = "crop_ops",
    srcs = ["crop_ops.cc"],
    hdrs = ["crop_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:cast",
    ],
)

tensord_cc_library(
    name = "distorted_box_ops",
    srcs = ["distorted_box_ops.cc"],
    hdrs = ["distorted_box_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:cast",
        "//lib/kernels/random:random_source",
        "//lib/kernels/random:variates",
    ],
)

tensord_cc_library(
    name = "drawing_ops",
    srcs = ["drawing_ops.cc"],
    hdrs = ["drawing_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/math:cast",
    ],
)

tensord_cc_library(
    name = "gif",
    srcs = ["gif.cc"],
    hdrs = ["gif.h"],
    deps = [
        "//lib/framework:tensor",
        "//platform:status",
        "@com_google_absl//absl/functional:function_ref",
        "@giflib//:gif",
    ],
)

tensord_cc_library(
    name = "glimpse_ops",
    srcs = ["glimpse_ops.cc"],
    hdrs = ["glimpse_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/random:philox",
        "//lib/kernels/random:variates",
        "//platform:random",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "image_ops",
    srcs = ["image_ops.cc"],
    hdrs = ["image_ops.h"],
    deps = [
        ":codec_ops",
        ":color_ops",
        ":crop_ops",
        ":distorted_box_ops",
        ":drawing_ops",
        ":glimpse_ops",
        ":resize_ops",
        ":suppression_ops",
        ":transform_ops",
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
        ":sampling_kernel",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/math:cast",
        "//lib/kernels/math:compute_type",
        "//lib/kernels/math:wrapping",
    ],
)

tensord_cc_library(
    name = "sampling_kernel",
    srcs = ["sampling_kernel.cc"],
    hdrs = ["sampling_kernel.h"],
    deps = [
        ":resampling",
        "//platform:status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "suppression_ops",
    srcs = ["suppression_ops.cc"],
    hdrs = ["suppression_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/math:cast",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "transform_ops",
    srcs = ["transform_ops.cc"],
    hdrs = ["transform_ops.h"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "//lib/kernels/array:layout",
        "//lib/kernels/math:cast",
        "//lib/kernels/math:in_batches",
    ],
)
