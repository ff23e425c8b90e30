load("//bazel:rules.bzl", "tensord_proto_library")

# TensorFlow's wire format: its package, names and numbers, but only the fields in use.
# Parsing keeps the other fields, so they reach stock tasks unchanged.
# A message that graph files hold reserves the names of its other fields. The text parser skips
# those, and still refuses a misspelt one.
package(default_visibility = ["//visibility:public"])

tensord_proto_library(
    name = "error_codes",
    src = "error_codes.proto",
)

tensord_proto_library(
    name = "tensor",
    src = "tensor.proto",
)

tensord_proto_library(
    name = "graph",
    src = "graph.proto",
    deps = [":tensor"],
)

tensord_proto_library(
    name = "cluster",
    src = "cluster.proto",
)

tensord_proto_library(
    name = "config",
    src = "config.proto",
    deps = [":cluster"],
)

tensord_proto_library(
    name = "coordination_config",
    src = "coordination_config.proto",
)

tensord_proto_library(
    name = "dataset_options",
    src = "dataset_options.proto",
)

tensord_proto_library(
    name = "node_debug_info",
    src = "node_debug_info.proto",
)

tensord_proto_library(
    name = "saved_tensor_slice",
    src = "saved_tensor_slice.proto",
    deps = [
        ":graph",
        ":tensor",
        ":tensor_bundle",
    ],
)

tensord_proto_library(
    name = "debug_event",
    src = "debug_event.proto",
    deps = [":tensor"],
)

tensord_proto_library(
    name = "data_service",
    src = "data_service.proto",
    deps = [":tensor"],
)

tensord_proto_library(
    name = "snapshot",
    src = "snapshot.proto",
    deps = [":tensor"],
)

tensord_proto_library(
    name = "step_stats",
    src = "step_stats.proto",
    deps = [
        ":graph",
        ":tensor",
    ],
)

tensord_proto_library(
    name = "master",
    src = "master.proto",
    deps = [
        ":cluster",
        ":config",
        ":error_codes",
        ":graph",
        ":step_stats",
        ":tensor",
    ],
)

tensord_proto_library(
    name = "worker",
    src = "worker.proto",
    deps = [
        ":cluster",
        ":config",
        ":error_codes",
        ":graph",
        ":step_stats",
        ":tensor",
    ],
)

tensord_proto_library(
    name = "master_service",
    src = "master_service.proto",
    grpc = True,
    deps = [":master"],
)

tensord_proto_library(
    name = "worker_service",
    src = "worker_service.proto",
    grpc = True,
    deps = [":worker"],
)

tensord_proto_library(
    name = "eager_service",
    src = "eager_service.proto",
    deps = [
        ":cluster",
        ":config",
        ":graph",
        ":tensor",
    ],
)

tensord_proto_library(
    name = "eager_service_methods",
    src = "eager_service_methods.proto",
    grpc = True,
    deps = [":eager_service"],
)

tensord_proto_library(
    name = "event",
    src = "event.proto",
    deps = [":tensor"],
)

tensord_proto_library(
    name = "example",
    src = "example.proto",
)

tensord_proto_library(
    name = "reader_base",
    src = "reader_base.proto",
)

tensord_proto_library(
    name = "link",
    src = "link.proto",
    deps = [
        ":eager_service",
        ":tensor",
        ":worker",
    ],
)

tensord_proto_library(
    name = "run_progress",
    src = "run_progress.proto",
)

tensord_proto_library(
    name = "task_state",
    src = "task_state.proto",
    deps = [
        ":run_progress",
        ":tensor",
    ],
)

tensord_proto_library(
    name = "health",
    src = "health.proto",
    grpc = True,
    visibility = ["//runtime/rpc:__pkg__"],
)

tensord_proto_library(
    name = "status_payloads",
    src = "status_payloads.proto",
)

tensord_proto_library(
    name = "saved_model",
    src = "saved_model.proto",
    deps = [":graph"],
)

tensord_proto_library(
    name = "tensor_bundle",
    src = "tensor_bundle.proto",
    deps = [
        ":graph",
        ":tensor",
    ],
)
