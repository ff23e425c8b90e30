load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@tensord_version//:version.bzl", "VERSION")
load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but all that do not say `stable` are unstable.
package(default_visibility = ["//:above_runtime_rpc"])

cc_binary(
    name = "clashing_op_server",
    testonly = True,
    visibility = ["//visibility:private"],
    deps = [
        ":tensord_main",
        "//runtime/rpc/testing:clashing_op_testing",  # keep
    ],
)

tensord_cc_test(
    name = "clashing_op_test",
    data = [":clashing_op_server"],
    env = {"SERVER": "$(rootpath :clashing_op_server)"},
    deps = [
        ":server",
        "//platform:status_testing",
        "//runtime/rpc/testing:clashing_op_testing",  # keep
    ],
)

tensord_cc_library(
    name = "absence",
    srcs = ["absence.cc"],
    hdrs = ["absence.h"],
    deps = [
        ":linked_worker",
        "//runtime/core:peer_errors",
        "//runtime/core:restarting_peer",
        "//runtime/net:async_wait",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "client_channel",
    srcs = ["client_channel.cc"],
    hdrs = ["client_channel.h"],
    deps = [
        "//platform:completion",
        "//platform:name_lookup",
        "//runtime/core:call_options",
        "//runtime/net:async_wait",
        "//runtime/net:tls_context",
        "//runtime/rpc/coding:grpc_coding",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "grpc_remote_worker",
    srcs = ["grpc_remote_worker.cc"],
    hdrs = ["grpc_remote_worker.h"],
    deps = [
        ":linked_worker",
        ":patient_worker",
        "//runtime/core:cluster_spec",
        "//runtime/core:fault_options",
        "//runtime/core:peer_health",
        "//runtime/core:worker_interface",
        "//runtime/link:link_hub",
        "//runtime/rpc/transport:subchannel",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_test(
    name = "grpc_remote_worker_test",
    deps = [
        ":grpc_remote_worker",
        ":grpc_services",
        "//platform:status_testing",
        "//runtime/rendezvous:rendezvous_mgr",
        "//runtime/rpc/testing:grpc_service_testing",
        "//runtime/rpc/testing:port_testing",
        "//runtime/testing:fake_eager_peer",
        "//runtime/testing:network_testing",
    ],
)

tensord_cc_library(
    name = "grpc_server_lib",
    srcs = ["grpc_server_lib.cc"],
    hdrs = ["grpc_server_lib.h"],
    implementation_deps = ["//runtime:session_evictor"],
    deps = [
        ":grpc_remote_worker",
        ":grpc_service_channel",
        ":grpc_services",
        ":handover",
        ":local_master",
        ":port_offer",
        ":tls_options",
        "//platform:cgroup",
        "//platform:memory",
        "//platform:socket",
        "//protobuf:config",
        "//runtime:master",
        "//runtime:worker",
        "//runtime/core:coordination_service",
        "//runtime/core:fault_options",
        "//runtime/core:restarting_peer",
        "//runtime/core:step_tracker",
        "//runtime/master:optional_tasks",
        "//runtime/restart:state_keeper",
        "//runtime/restart:state_options",
        "//runtime/rpc/admission",
        "//runtime/rpc/admission:allow_list",
        "//runtime/rpc/admission:loopback",
        "//runtime/rpc/transport:connection_router",
        "//runtime/rpc/transport:library_services",
        "//runtime/status:http_server",
        "//runtime/status:task_report",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_test(
    name = "grpc_server_lib_test",
    tags = ["no-tsan"],  # Its client is gRPC's library, whose locks are hidden.
    deps = [
        ":grpc_server_lib",
        ":grpc_session",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
        "//runtime/core:cluster_spec",
        "//runtime/rpc/testing:port_testing",
    ],
)

tensord_cc_library(
    name = "grpc_service_channel",
    srcs = ["grpc_service_channel.cc"],
    hdrs = ["grpc_service_channel.h"],
    deps = [
        "//lib/kernels/data:service_channel",
        "//runtime/rpc/transport:grpc_channel",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "grpc_services",
    srcs = ["grpc_services.cc"],
    hdrs = ["grpc_services.h"],
    deps = [
        "//lib/framework:tensor_coding",
        "//platform:ensure_done",
        "//platform:exception_status",
        "//runtime/core:master_interface",
        "//runtime/core:worker_interface",
        "//runtime/eager:eager_service",
        "//runtime/rpc/coding:grpc_tensor_coding",
        "//runtime/rpc/transport:grpc_service",
    ],
)

tensord_cc_library(
    name = "grpc_session",
    srcs = ["grpc_session.cc"],
    hdrs = ["grpc_session.h"],
    stable = True,  # keep
    deps = [
        ":master_stub",
        ":tls_options",
        "//lib/framework:tensor",
        "//platform:mutex",
        "//platform:status",
        "//protobuf:cluster",
        "//protobuf:config",
        "//protobuf:graph",
        "//protobuf:master",
        "//protobuf:step_stats",
        "//runtime/core:cluster_spec",
        "//runtime/core:message_wrappers",
        "//runtime/core:request_id",
        "//runtime/net:tls_context",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "grpc_session_test",
    tags = ["no-tsan"],  # Its client is gRPC's library, whose locks are hidden.
    deps = [
        ":grpc_server_lib",
        ":grpc_session",
        ":grpc_testlib",
        "//lib/graph/testing:graph_testing",
        "//lib/kernels/array:graph_ops",
        "//lib/kernels/state:assign_ops",
        "//lib/kernels/state:queue_ops",
        "//lib/kernels/state:variable_ops",
        "//platform:status_testing",
        "//runtime/core:cluster_spec",
        "//runtime/rpc/testing:grpc_service_testing",
        "//runtime/rpc/testing:port_testing",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "grpc_session_tls_test",
    deps = [
        ":grpc_session",
        ":server",
        "//platform:status_testing",
        "//runtime/core:cluster_spec",
        "//runtime/testing:tls_testing",
    ],
)

tensord_cc_library(
    name = "grpc_testlib",
    testonly = True,
    srcs = ["grpc_testlib.cc"],
    hdrs = ["grpc_testlib.h"],
    data = [":grpc_testlib_server"],
    local_defines = ['TENSORD_TESTLIB_SERVER=\\"$(rlocationpath :grpc_testlib_server)\\"'],
    stable = True,  # keep
    deps = [
        ":client_channel",
        "//platform:status",
        "//protobuf:cluster",
        "//protobuf:worker",
        "//runtime/rpc/testing:port_testing",
        "//runtime/rpc/testing:process_testing",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_binary(
    name = "grpc_testlib_server",
    testonly = True,
    tags = ["unstable"],
    deps = ["//runtime/rpc/testing:ops_testing"] + select({
        ":few_test_ops": ["//runtime/rpc/testing:grpc_testlib_main"],
        "//conditions:default": [":tensord_main"],
    }),
)

config_setting(
    name = "few_test_ops",
    define_values = {"tensord_test_ops": "few"},
)

tensord_cc_library(
    name = "grpc_worker",
    srcs = ["grpc_worker.cc"],
    hdrs = ["grpc_worker.h"],
    deps = [
        "//lib/framework:tensor_coding",
        "//runtime/core:eager_peer",
        "//runtime/core:worker_interface",
        "//runtime/eager:handle_table",
        "//runtime/rpc/coding:grpc_tensor_coding",
        "//runtime/rpc/transport:grpc_channel",
    ],
)

tensord_cc_library(
    name = "handover",
    srcs = ["handover.cc"],
    hdrs = ["handover.h"],
    deps = [
        "//platform:mutex",
        "//runtime/core:shutting_down",
        "//runtime/link:link_hub",
        "//runtime/net:async_wait",
        "//runtime/restart:state_keeper",
        "//runtime/rpc/http2:server",
        "//runtime/rpc/transport:grpc_service",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "parent_flags",
    srcs = ["parent_flags.cc"],
    hdrs = ["parent_flags.h"],
    implementation_deps = ["//lib/kernels/python:python_ops"],
    deps = [
        ":stop_signals",
        "//platform:status",
        "@com_google_absl//absl/flags:commandlineflag",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:reflection",
    ],
)

tensord_cc_library(
    name = "linked_ops",
    srcs = ["linked_ops.cc"],
    hdrs = ["linked_ops.h"],
    deps = [
        "//lib/executor:intrinsic_ops",
        "//lib/framework:custom_op_list",
        "//lib/framework:op_registry",
        "//lib/kernels:builtin_ops",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/base:no_destructor",
    ],
)

tensord_cc_library(
    name = "linked_worker",
    srcs = ["linked_worker.cc"],
    hdrs = ["linked_worker.h"],
    deps = [
        ":grpc_worker",
        "//runtime/core:peer_errors",
        "//runtime/core:restarting_peer",
        "//runtime/link:link_hub",
        "//runtime/rpc/transport:expected_task",
        "//runtime/rpc/transport:liveness_probe",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "local_master",
    srcs = ["local_master.cc"],
    hdrs = ["local_master.h"],
    deps = [
        "//platform:completion",
        "//platform:mutex",
        "//runtime/core:master_interface",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "master_stub",
    srcs = ["master_stub.cc"],
    hdrs = ["master_stub.h"],
    deps = [
        ":client_channel",
        ":local_master",
        "//lib/framework:tensor_coding",
        "//runtime/core:master_interface",
        "//runtime/net:async_wait",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "master_stub_test",
    tags = ["no-tsan"],  # Its client is gRPC's library, whose locks are hidden.
    deps = [
        ":local_master",
        ":master_stub",
        "//platform:status_testing",
        "//runtime/rpc/testing:port_testing",
    ],
)

tensord_cc_library(
    name = "patient_worker",
    srcs = ["patient_worker.cc"],
    hdrs = ["patient_worker.h"],
    deps = [
        ":absence",
        ":linked_worker",
        "//runtime/core:restarting_peer",
        "//runtime/core:shutting_down",
        "//runtime/net:async_wait",
    ],
)

tensord_cc_library(
    name = "port_offer",
    srcs = ["port_offer.cc"],
    hdrs = ["port_offer.h"],
    deps = [
        "//platform:fingerprint",
        "//platform:socket",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "server",
    srcs = ["server.cc"],
    hdrs = ["server.h"],
    stable = True,  # keep
    deps = [
        ":grpc_server_lib",
        ":linked_ops",
        ":tls_options",
        "//platform:mutex",
        "//protobuf:config",
        "//runtime/core:cluster_spec",
        "@com_google_absl//absl/memory",
        "@com_google_absl//absl/status:statusor",
    ],
)

tensord_cc_library(
    name = "server_flags",
    srcs = ["server_flags.cc"],
    hdrs = ["server_flags.h"],
    implementation_deps = [":parent_flags"],
    deps = [
        ":grpc_server_lib",
        ":tf_config",
        "//platform:allowed_paths",
        "//platform:status",
        "//platform:task_limits",
        "//runtime/core:cluster_spec",
        "//runtime/net:tls_context",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/flags:commandlineflag",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:reflection",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_test(
    name = "server_flags_test",
    deps = [
        ":server_flags",
        "//platform:status_testing",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:reflection",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "server_main",
    srcs = ["server_main.cc"],
    hdrs = ["server_main.h"],
    implementation_deps = [":parent_flags"],
    local_defines = ['TENSORD_VERSION=\\"%s\\"' % VERSION],
    deps = [
        ":server_flags",
        ":stop_signals",
        "//lib/framework:op_registry",
        "//platform:memory",
        "//protobuf:health_descriptor",  # keep
        "//runtime/commands",
        "//runtime/core:cluster_spec",
        "@com_github_grpc_grpc//:grpc++",
        "@com_github_grpc_grpc//:grpc++_reflection",
        "@com_google_absl//absl/flags:config",  # keep
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/flags:usage",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/log:globals",
        "@com_google_absl//absl/log:initialize",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "server_test",
    deps = [
        ":grpc_session",
        ":server",
        "//lib/framework:custom_op",
        "//lib/graph:graph_builder",
        "//platform:status_testing",
        "//runtime/rpc/testing:port_testing",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_binary(
    name = "tensord",
    visibility = ["//visibility:public"],
    deps = [":tensord_main"],
)

tensord_cc_library(
    name = "stop_signals",
    srcs = ["stop_signals.cc"],
    hdrs = ["stop_signals.h"],
)

tensord_cc_library(
    name = "tensord_main",
    srcs = ["tensord_main.cc"],
    stable = True,  # keep
    deps = [
        ":linked_ops",
        ":server_main",
        "//platform:limited_new",
    ],
    alwayslink = True,
)

tensord_cc_library(
    name = "tf_config",
    srcs = ["tf_config.cc"],
    hdrs = ["tf_config.h"],
    deps = [
        "//platform:status",
        "//protobuf:config",
        "//runtime/core:cluster_spec",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_protobuf//:protobuf",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_test(
    name = "tf_config_test",
    deps = [
        ":tf_config",
        "//platform:status_testing",
        "//runtime/core:cluster_spec",
    ],
)

tensord_cc_library(
    name = "tls_options",
    hdrs = ["tls_options.h"],
    stable = True,  # keep
)
