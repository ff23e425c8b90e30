load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:op_library.bzl", "tensord_op_library")
load("//bazel:rules.bzl", "COPTS", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but all that do not say `stable` are unstable.
package(default_visibility = ["//:rpc_users"])

cc_binary(
    name = "clashing_op_server",
    testonly = True,
    visibility = ["//visibility:private"],
    deps = [
        ":clashing_op_testing",  # keep
        ":tensord_main",
    ],
)

tensord_cc_test(
    name = "clashing_op_test",
    data = [":clashing_op_server"],
    env = {"SERVER": "$(rootpath :clashing_op_server)"},
    deps = [
        ":server",
        "//platform:status_testing",
    ],
)

tensord_op_library(
    name = "clashing_op_testing",
    testonly = True,
    srcs = ["clashing_op_testing.cc"],
    visibility = ["//visibility:private"],
)

tensord_cc_library(
    name = "async_wait",
    srcs = ["async_wait.cc"],
    hdrs = ["async_wait.h"],
    deps = [
        "//lib/framework:cancellation",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/time",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "connection_router",
    srcs = ["connection_router.cc"],
    hdrs = ["connection_router.h"],
    deps = [
        ":loopback",
        "//platform:socket",
        "//runtime/link:socket_links",
        "//runtime/rpc/admission",
        "//runtime/rpc/admission:guarded_calls",
        "//runtime/rpc/http2:server",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/log",
    ],
)

tensord_cc_library(
    name = "expected_task",
    srcs = ["expected_task.cc"],
    hdrs = ["expected_task.h"],
    deps = [
        ":async_wait",
        ":grpc_channel",
        "//lib/framework:device",
        "//lib/framework:rendezvous",
        "//protobuf:worker",
        "//runtime/core:peer_errors",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "grpc_channel",
    srcs = ["grpc_channel.cc"],
    hdrs = ["grpc_channel.h"],
    deps = [
        ":grpc_coding",
        ":resolving_channel",
        "//platform:completion",
        "//platform:mutex",
        "//platform:thread_loan",
        "//runtime/core:call_options",
        "//runtime/rpc/http2:dialer",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "grpc_channel_test",
    deps = [
        ":grpc_channel",
        ":grpc_service_testing",
        ":port_testing",
        "//platform:status_testing",
        "//protobuf:graph",
        "//protobuf:worker",
    ],
)

tensord_cc_library(
    name = "grpc_coding",
    srcs = ["grpc_coding.cc"],
    hdrs = ["grpc_coding.h"],
    implementation_deps = [
        "//platform:exception_status",
        "//platform:memory",
        "//platform:memory_limit",
    ],
    deps = [
        "//lib/framework:tensor",
        "//platform:exception_status",
        "//platform:memory",
        "//platform:memory_limit",
        "//protobuf:status_payloads",
        "//runtime/core:status_truncation",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/strings:cord",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_test(
    name = "grpc_coding_test",
    deps = [
        ":grpc_coding",
        "//platform:status_testing",
        "//protobuf:worker",
    ],
)

tensord_cc_library(
    name = "grpc_eager_service",
    srcs = ["grpc_eager_service.cc"],
    hdrs = ["grpc_eager_service.h"],
    deps = [
        ":grpc_service",
        "//runtime/eager:eager_service",
    ],
)

tensord_cc_library(
    name = "grpc_heartbeat",
    srcs = ["grpc_heartbeat.cc"],
    hdrs = ["grpc_heartbeat.h"],
    deps = [
        ":grpc_channel",
        "//platform:mutex",
        "//protobuf:worker",
        "//runtime/core:fault_options",
        "//runtime/core:peer_errors",
        "//runtime/core:peer_health",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "grpc_heartbeat_test",
    deps = [
        ":grpc_heartbeat",
        ":grpc_service_testing",
        ":port_testing",
        "//platform:status_testing",
        "//protobuf:worker",
        "//runtime/core:fault_options",
    ],
)

tensord_cc_library(
    name = "grpc_link",
    srcs = ["grpc_link.cc"],
    hdrs = ["grpc_link.h"],
    deps = [
        ":grpc_channel",
        ":grpc_service",
        "//platform:thread_loan",
        "//runtime/link",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/log",
    ],
)

tensord_cc_library(
    name = "grpc_master_service",
    srcs = ["grpc_master_service.cc"],
    hdrs = ["grpc_master_service.h"],
    deps = [
        ":grpc_service",
        "//lib/framework:tensor_coding",
        "//runtime/core:master_interface",
    ],
)

tensord_cc_library(
    name = "grpc_remote_worker",
    srcs = ["grpc_remote_worker.cc"],
    hdrs = ["grpc_remote_worker.h"],
    deps = [
        ":expected_task",
        ":grpc_channel",
        ":grpc_heartbeat",
        ":grpc_link",
        ":grpc_tensor_coding",
        ":liveness_probe",
        "//platform:thread_loan",
        "//runtime/core:cluster_spec",
        "//runtime/core:peer_errors",
        "//runtime/core:peer_health",
        "//runtime/core:worker_interface",
        "//runtime/eager:eager_peer",
        "//runtime/link",
        "//runtime/link:socket_links",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "grpc_remote_worker_test",
    deps = [
        ":grpc_link",
        ":grpc_remote_worker",
        ":grpc_service_testing",
        ":grpc_worker_service",
        ":port_testing",
        "//platform:status_testing",
        "//runtime/rendezvous:rendezvous_mgr",
    ],
)

tensord_cc_library(
    name = "grpc_server_lib",
    srcs = ["grpc_server_lib.cc"],
    hdrs = ["grpc_server_lib.h"],
    implementation_deps = ["//runtime:session_evictor"],
    deps = [
        ":connection_router",
        ":grpc_eager_service",
        ":grpc_link",
        ":grpc_master_service",
        ":grpc_remote_worker",
        ":grpc_settings",
        ":grpc_worker_service",
        ":listener",
        ":local_master",
        ":loopback",
        ":plain_text_calls",
        ":server_environment",
        ":tls_credentials",
        ":tls_options",
        "//platform:cgroup",
        "//platform:memory",
        "//protobuf:config",
        "//runtime:master",
        "//runtime:session_evictor",
        "//runtime:worker",
        "//runtime/core:fault_options",
        "//runtime/core:open_connections",
        "//runtime/core:step_tracker",
        "//runtime/master:optional_tasks",
        "//runtime/rpc/admission",
        "//runtime/status:http_server",
        "//runtime/status:task_report",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/time",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_test(
    name = "grpc_server_lib_test",
    deps = [
        ":grpc_server_lib",
        ":grpc_session",
        ":port_testing",
        "//lib/graph/testing:graph_testing",
        "//platform:status_testing",
        "//runtime/core:cluster_spec",
    ],
)

tensord_cc_library(
    name = "grpc_service",
    srcs = ["grpc_service.cc"],
    hdrs = ["grpc_service.h"],
    implementation_deps = [
        "//platform:ensure_done",
        "//platform:exception_status",
    ],
    deps = [
        ":grpc_coding",
        "//platform:ensure_done",
        "//platform:exception_status",
        "//platform:thread_loan",
        "//runtime/core:call_options",
        "//runtime/core:message_wrappers",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "grpc_service_testing",
    testonly = True,
    srcs = ["grpc_service_testing.cc"],
    hdrs = ["grpc_service_testing.h"],
    deps = [
        ":grpc_service",
        ":grpc_settings",
        ":listener",
        ":plain_text_calls",
        "//runtime/rpc/http2:server",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/log",
    ],
)

tensord_cc_library(
    name = "grpc_session",
    srcs = ["grpc_session.cc"],
    hdrs = ["grpc_session.h"],
    stable = True,  # keep
    deps = [
        ":master_stub",
        ":tls_credentials",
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
    deps = [
        ":grpc_server_lib",
        ":grpc_service_testing",
        ":grpc_session",
        ":grpc_testlib",
        ":port_testing",
        "//lib/graph/testing:graph_testing",
        "//lib/kernels/array:graph_ops",
        "//lib/kernels/state:assign_ops",
        "//lib/kernels/state:queue_ops",
        "//lib/kernels/state:variable_ops",
        "//platform:status_testing",
        "//runtime/core:cluster_spec",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "grpc_settings",
    hdrs = ["grpc_settings.h"],
    deps = [
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "grpc_tensor_coding",
    srcs = ["grpc_tensor_coding.cc"],
    hdrs = ["grpc_tensor_coding.h"],
    deps = [
        ":grpc_coding",
        "//lib/framework:tensor_coding",
        "//runtime/core:worker_interface",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_test(
    name = "grpc_tensor_coding_test",
    deps = [
        ":grpc_coding",
        ":grpc_tensor_coding",
        "//lib/framework:tensor_coding",
        "//platform:status_testing",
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
        ":grpc_channel",
        ":port_testing",
        ":process_testing",
        "//platform:completion",
        "//platform:status",
        "//protobuf:cluster",
        "//protobuf:worker",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

cc_binary(
    name = "grpc_testlib_server",
    testonly = True,
    tags = ["unstable"],
    deps = [":ops_testing"] + select({
        ":few_test_ops": [":grpc_testlib_main"],
        "//conditions:default": [":tensord_main"],
    }),
)

config_setting(
    name = "few_test_ops",
    define_values = {"tensord_test_ops": "few"},
)

tensord_cc_library(
    name = "grpc_testlib_main",
    testonly = True,
    srcs = ["grpc_testlib_main.cc"],
    deps = [
        ":server_main",
        "//lib/framework:custom_op_list",
        "//lib/kernels/array:graph_ops",
        "//lib/kernels/function:call_ops",
        "//lib/kernels/state:assign_ops",
        "//lib/kernels/state:queue_ops",
        "//lib/kernels/state:variable_ops",
    ],
    alwayslink = True,
)

tensord_cc_library(
    name = "grpc_worker_service",
    srcs = ["grpc_worker_service.cc"],
    hdrs = ["grpc_worker_service.h"],
    deps = [
        ":grpc_service",
        ":grpc_tensor_coding",
        "//runtime/core:worker_interface",
    ],
)

tensord_cc_library(
    name = "limit_flags",
    srcs = ["limit_flags.cc"],
    hdrs = ["limit_flags.h"],
    deps = [
        "//platform:allowed_paths",
        "//platform:status",
        "//platform:task_limits",
        "@com_google_absl//absl/flags:commandlineflag",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:reflection",
    ],
)

tensord_cc_library(
    name = "introspection",
    srcs = ["introspection.cc"],
    hdrs = ["introspection.h"],
    deps = [
        "//protobuf:health_descriptor",  # keep
        "//protobuf:link_service_descriptor",
        "//protobuf:master_service_descriptor",
        "//protobuf:worker_service_descriptor",
        "@com_github_grpc_grpc//:grpc++",
        "@com_github_grpc_grpc//:grpc++_reflection",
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
    name = "listener",
    srcs = ["listener.cc"],
    hdrs = ["listener.h"],
    deps = [
        "//platform:socket",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/log",
    ],
)

tensord_cc_test(
    name = "listener_test",
    deps = [
        ":listener",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "liveness_probe",
    srcs = ["liveness_probe.cc"],
    hdrs = ["liveness_probe.h"],
    deps = [
        ":grpc_channel",
        "//lib/framework:device",
        "//protobuf:worker",
        "@com_google_absl//absl/algorithm:container",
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
    name = "loopback",
    srcs = ["loopback.cc"],
    hdrs = ["loopback.h"],
    deps = [
        "//platform:ip_address",
        "//platform:socket",
        "@com_google_absl//absl/strings",
        "@com_googlesource_code_re2//:re2",
    ],
)

tensord_cc_test(
    name = "loopback_test",
    deps = [":loopback"],
)

tensord_cc_library(
    name = "master_stub",
    srcs = ["master_stub.cc"],
    hdrs = ["master_stub.h"],
    deps = [
        ":grpc_channel",
        ":local_master",
        "//lib/framework:tensor_coding",
        "//platform:mutex",
        "//runtime/core:master_interface",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "master_stub_test",
    deps = [
        ":local_master",
        ":master_stub",
        ":port_testing",
        "//platform:status_testing",
    ],
)

tensord_op_library(
    name = "ops_testing",
    testonly = True,
    srcs = ["ops_testing.cc"],
    copts = COPTS,
    tags = ["unstable"],
    deps = [
        "//platform:timer",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "port_testing",
    testonly = True,
    srcs = ["port_testing.cc"],
    hdrs = ["port_testing.h"],
    deps = ["//platform:status"],
)

tensord_cc_library(
    name = "process_testing",
    testonly = True,
    srcs = ["process_testing.cc"],
    hdrs = ["process_testing.h"],
    deps = [
        "//platform:status",
        "@com_google_absl//absl/memory",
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
    name = "resolving_channel",
    srcs = ["resolving_channel.cc"],
    hdrs = ["resolving_channel.h"],
    deps = [
        ":async_wait",
        ":grpc_settings",
        "//platform:mutex",
        "//platform:name_lookup",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "resolving_channel_test",
    deps = [
        ":grpc_service_testing",
        ":port_testing",
        ":resolving_channel",
        "//platform:completion",
        "//platform:status_testing",
    ],
)

tensord_cc_library(
    name = "server_environment",
    srcs = ["server_environment.cc"],
    hdrs = ["server_environment.h"],
    deps = [
        "//platform:socket",
        "//runtime/rpc/admission:allow_list",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "server_flags",
    srcs = ["server_flags.cc"],
    hdrs = ["server_flags.h"],
    implementation_deps = [":limit_flags"],
    deps = [
        ":grpc_server_lib",
        ":limit_flags",
        ":tf_config",
        ":tls_credentials",
        "//runtime/core:cluster_spec",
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
    implementation_deps = [":limit_flags"],
    deps = [
        ":introspection",
        ":limit_flags",
        ":server_flags",
        ":stop_signals",
        "//lib/framework:op_registry",
        "//platform:memory",
        "//runtime/commands",
        "//runtime/core:cluster_spec",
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
        ":port_testing",
        ":server",
        "//lib/framework:custom_op",
        "//lib/graph:graph_builder",
        "//platform:status_testing",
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
    name = "tls_credentials",
    srcs = ["tls_credentials.cc"],
    hdrs = ["tls_credentials.h"],
    deps = [
        ":tls_options",
        "//platform:status",
        "@boringssl//:crypto",
        "@com_github_grpc_grpc//:grpc++",
        "@com_google_absl//absl/cleanup",
    ],
)

tensord_cc_test(
    name = "tls_credentials_test",
    deps = [
        ":grpc_session",
        ":server",
        ":tls_credentials",
        "//platform:status_testing",
        "//runtime/core:cluster_spec",
        "@boringssl//:crypto",
    ],
)

tensord_cc_library(
    name = "tls_options",
    hdrs = ["tls_options.h"],
    stable = True,  # keep
)

tensord_cc_library(
    name = "forwarded_call",
    srcs = ["forwarded_call.cc"],
    hdrs = ["forwarded_call.h"],
    deps = [
        ":grpc_coding",
        "//runtime/rpc/http2:server_call",
        "@com_github_grpc_grpc//:grpc++",
    ],
)

tensord_cc_library(
    name = "plain_text_calls",
    srcs = ["plain_text_calls.cc"],
    hdrs = ["plain_text_calls.h"],
    implementation_deps = [
        "//platform:ensure_done",
        "//platform:exception_status",
    ],
    deps = [
        ":forwarded_call",
        ":grpc_service",
        ":grpc_settings",
        "//platform:ensure_done",
        "//platform:exception_status",
        "//runtime/rpc/http2:server_call",
        "@com_github_grpc_grpc//:grpc++",
    ],
)
