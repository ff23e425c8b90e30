load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "call_ops",
    srcs = ["call_ops.cc"],
    hdrs = ["call_ops.h"],
    deps = [
        ":kernel_call",
        "//lib/framework:op_registry",
        "//lib/graph/functions:function_gradient",
        "//lib/graph/ir:device_name",
    ],
)

tensord_cc_library(
    name = "function_ops",
    srcs = ["function_ops.cc"],
    hdrs = ["function_ops.h"],
    deps = [
        ":call_ops",
        ":functional_ops",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_test(
    name = "function_ops_test",
    deps = [
        ":function_ops",
        "//lib/executor:executor_testing",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "functional_ops",
    srcs = ["functional_ops.cc"],
    hdrs = ["functional_ops.h"],
    deps = [
        ":kernel_call",
        "//lib/framework:op_registry",
        "//platform:async_loop",
    ],
)

tensord_cc_library(
    name = "kernel_call",
    srcs = ["kernel_call.cc"],
    hdrs = ["kernel_call.h"],
    deps = [
        "//lib/framework:context",
        "//lib/framework:function_runtime",
    ],
)
