load("//bazel:rules.bzl", "tensord_cc_library")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "builtin_ops",
    srcs = ["builtin_ops.cc"],
    hdrs = ["builtin_ops.h"],
    implementation_deps = ["//lib/kernels/embedding:embedding_ops"],
    deps = [
        "//lib/framework:op_registry",
        "//lib/kernels/array:array_ops",
        "//lib/kernels/audio:audio_ops",
        "//lib/kernels/collective:collective_ops",
        "//lib/kernels/data:data_ops",
        "//lib/kernels/function:function_ops",
        "//lib/kernels/growing:growing_ops",
        "//lib/kernels/image:image_ops",
        "//lib/kernels/input:input_ops",
        "//lib/kernels/linalg:linalg_ops",
        "//lib/kernels/lists:lists_ops",
        "//lib/kernels/math:math_ops",
        "//lib/kernels/nn:nn_ops",
        "//lib/kernels/python:python_ops",
        "//lib/kernels/ragged:ragged_ops",
        "//lib/kernels/random:random_ops",
        "//lib/kernels/sparse:sparse_ops",
        "//lib/kernels/state:state_ops",
        "//lib/kernels/storage:storage_ops",
        "//lib/kernels/strings:strings_ops",
        "//lib/kernels/table:table_ops",
    ],
)
