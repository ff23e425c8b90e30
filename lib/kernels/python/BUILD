load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "message_socket",
    srcs = ["message_socket.cc"],
    hdrs = ["message_socket.h"],
    deps = [
        "//lib/framework:tensor",
        "//platform:status",
    ],
)

tensord_cc_library(
    name = "python_caller",
    srcs = ["python_caller.cc"],
    hdrs = ["python_caller.h"],
    deps = [
        ":message_socket",
        "//lib/framework:cancellation",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//platform:exception_status",
        "//platform:mutex",
        "//platform:thread_pool",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "python_caller_test",
    deps = [
        ":python_caller",
    ],
)

tensord_cc_library(
    name = "python_ops",
    srcs = ["python_ops.cc"],
    hdrs = ["python_ops.h"],
    deps = [
        ":python_caller",
        "//lib/framework:op_registry",
    ],
)
