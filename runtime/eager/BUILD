load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but they are unstable.
package(default_visibility = ["//:above_runtime_eager"])

tensord_cc_library(
    name = "compiled_operation",
    srcs = ["compiled_operation.cc"],
    hdrs = ["compiled_operation.h"],
    deps = [
        "//lib/executor:function_library_runtime",
        "//lib/executor:kernel_cache",
        "//lib/executor:plan_compiler",
        "//lib/framework:rendezvous",
        "//lib/framework:resource_mgr",
        "//lib/graph/functions:function_body",
        "//lib/graph/ir:graph_def_version",
        "//lib/graph/ir:graph_export",
    ],
)

tensord_cc_library(
    name = "eager_context",
    srcs = ["eager_context.cc"],
    hdrs = ["eager_context.h"],
    deps = [
        ":handle_table",
        ":operands",
        ":operation_cache",
        ":tensor_copies",
        "//lib/framework:resource_handle",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:device_name",
        "//lib/io:failed_saves",
        "//protobuf:eager_service",
        "//runtime/core:eager_peer",
        "//runtime/core:roster",
        "//runtime/core:shutting_down",
        "//runtime/core:step_tracker",
        "//runtime/worker:worker_session",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "eager_service",
    srcs = ["eager_service.cc"],
    hdrs = ["eager_service.h"],
    deps = [
        ":queue_run",
        "//lib/framework:resource_mgr",
        "//platform:completion",
        "//protobuf:eager_service",
        "//runtime:session_mgr",
        "//runtime/core:abandoned_sessions",
        "//runtime/core:call_options",
        "//runtime/core:coordination_service",
        "//runtime/core:devices",
        "//runtime/core:eager_peer",
        "//runtime/core:idle_time",
        "//runtime/core:probation",
        "//runtime/core:restarting_peer",
        "//runtime/core:roster",
        "//runtime/core:shutting_down",
        "//runtime/core:task_env",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "eager_service_test",
    deps = [
        ":eager_service",
        "//lib/executor:executor_testing",
        "//lib/framework:tensor_coding",
        "//platform:status_testing",
        "//runtime:worker",
        "//runtime/core:step_tracker",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "handle_table",
    srcs = ["handle_table.cc"],
    hdrs = ["handle_table.h"],
    deps = [
        "//lib/framework:tensor",
        "//platform:mutex",
        "//platform:status",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "handle_table_test",
    deps = [
        ":handle_table",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "operands",
    srcs = ["operands.cc"],
    hdrs = ["operands.h"],
    deps = [
        ":handle_table",
        "//lib/framework:rendezvous",
        "//lib/framework:tensor_coding",
        "//platform:completion",
        "//protobuf:eager_service",
        "//runtime/core:eager_peer",
        "//runtime/core:peer_errors",
        "//runtime/core:worker_cache",
    ],
)

tensord_cc_test(
    name = "operands_test",
    deps = [
        ":operands",
        "//lib/framework:tensor_coding",
        "//platform:status_testing",
        "//runtime/core:eager_peer",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "operation_cache",
    srcs = ["operation_cache.cc"],
    hdrs = ["operation_cache.h"],
    implementation_deps = [
        "//lib/executor:kernel_cache",
        "//lib/executor:node_state",
        "//lib/graph/ir:transfer_nodes",
        "//platform:exception_status",
        "//platform:thread_pool",
        "//runtime/core:devices",
        "@com_google_absl//absl/algorithm:container",
    ],
    deps = [
        ":compiled_operation",
        "//lib/framework:canonical_bytes",
        "//lib/graph/functions:function_rewrites",
        "//lib/graph/optimizer:sharded_saves",
        "//platform:fingerprint",
        "//platform:mutex",
        "//protobuf:eager_service",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "operation_cache_test",
    deps = [
        ":operation_cache",
        "//lib/executor:executor_testing",
        "//platform:status_testing",
        "//runtime/core:devices",
        "//runtime/testing:fake_cluster",
    ],
)

tensord_cc_library(
    name = "queue_run",
    srcs = ["queue_run.cc"],
    hdrs = ["queue_run.h"],
    deps = [
        ":eager_context",
        ":tensor_copies",
        "//platform:async_loop",
        "//protobuf:eager_service",
    ],
)

tensord_cc_library(
    name = "tensor_copies",
    srcs = ["tensor_copies.cc"],
    hdrs = ["tensor_copies.h"],
    deps = [
        "//lib/framework:node_def",
        "//lib/framework:op_registry",
        "//lib/graph/ir:transfer_nodes",
        "//protobuf:eager_service",
        "//runtime/core:peer_errors",
        "//runtime/core:request_id",
        "//runtime/rendezvous:remote_rendezvous",
    ],
)
