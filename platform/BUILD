load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

# Other repositories can see these targets, but all that do not say `stable` are unstable.
package(default_visibility = ["//visibility:public"])

tensord_cc_library(
    name = "allowed_paths",
    srcs = ["allowed_paths.cc"],
    hdrs = ["allowed_paths.h"],
    deps = [
        ":status",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "allowed_paths_test",
    deps = [
        ":allowed_paths",
        ":file_system",
        ":status_testing",
    ],
)

tensord_cc_library(
    name = "async_loop",
    hdrs = ["async_loop.h"],
)

tensord_cc_library(
    name = "background_sync",
    srcs = ["background_sync.cc"],
    hdrs = ["background_sync.h"],
)

tensord_cc_test(
    name = "background_sync_test",
    deps = [":background_sync"],
)

tensord_cc_library(
    name = "backpressure",
    srcs = ["backpressure.cc"],
    hdrs = ["backpressure.h"],
    deps = [
        ":memory",
        ":memory_limit",
        ":memory_shortage",
        ":monotonic_clock",
        ":mutex",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "backpressure_test",
    deps = [":backpressure"],
)

tensord_cc_library(
    name = "batch",
    srcs = ["batch.cc"],
    hdrs = ["batch.h"],
    implementation_deps = [":exception_status"],
    deps = ["@com_google_absl//absl/functional:any_invocable"],
)

tensord_cc_test(
    name = "batch_test",
    deps = [":batch"],
)

tensord_cc_library(
    name = "blocking_threads",
    srcs = ["blocking_threads.cc"],
    hdrs = ["blocking_threads.h"],
    implementation_deps = [":exception_status"],
    deps = [
        ":denormals",
        ":mutex",
        "@com_google_absl//absl/functional:any_invocable",
    ],
)

tensord_cc_test(
    name = "blocking_threads_test",
    deps = [":blocking_threads"],
)

tensord_cc_library(
    name = "cgroup",
    srcs = ["cgroup.cc"],
    hdrs = ["cgroup.h"],
    deps = [
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "cgroup_test",
    deps = [":cgroup"],
)

tensord_cc_library(
    name = "completion",
    srcs = ["completion.cc"],
    hdrs = ["completion.h"],
    deps = [
        ":mutex",
        ":status",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_test(
    name = "completion_test",
    deps = [":completion"],
)

tensord_cc_library(
    name = "denormals",
    hdrs = ["denormals.h"],
)

tensord_cc_library(
    name = "ensure_done",
    hdrs = ["ensure_done.h"],
    deps = [
        ":exception_status",
        ":status",
    ],
)

tensord_cc_library(
    name = "exception_status",
    srcs = ["exception_status.cc"],
    hdrs = ["exception_status.h"],
    implementation_deps = ["@com_google_absl//absl/log"],
    deps = [
        ":status",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "file_cancellation",
    srcs = ["file_cancellation.cc"],
    hdrs = ["file_cancellation.h"],
    stable = True,  # keep
    deps = ["@com_google_absl//absl/status"],
)

tensord_cc_test(
    name = "file_cancellation_test",
    deps = [
        ":file_cancellation",
        ":status_testing",
    ],
)

tensord_cc_library(
    name = "file_system",
    srcs = [
        "bucket_file_system.cc",
        "bucket_file_system.h",
        "file_system.cc",
        "local_file_system.cc",
        "local_file_system.h",
    ],
    hdrs = ["file_system.h"],
    implementation_deps = [
        ":allowed_paths",
        ":background_sync",
        ":file_cancellation",
        ":memory_limit",
        "//platform/bucket:store",
    ],  # keep
    stable = True,  # keep
    visibility = ["//visibility:public"],
    deps = [
        ":mutex",
        ":status",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/log:check",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "file_system_test",
    deps = [
        ":file_system",
        ":status_testing",
    ],
)

tensord_cc_library(
    name = "fingerprint",
    srcs = ["fingerprint.cc"],
    hdrs = ["fingerprint.h"],
    deps = ["@com_google_absl//absl/numeric:bits"],
)

tensord_cc_test(
    name = "fingerprint_test",
    deps = [":fingerprint"],
)

tensord_cc_library(
    name = "hash",
    srcs = ["hash.cc"],
    hdrs = ["hash.h"],
)

tensord_cc_test(
    name = "hash_test",
    deps = [":hash"],
)

tensord_cc_library(
    name = "hash_table_room",
    hdrs = ["hash_table_room.h"],
    deps = [
        ":memory_limit",
        "@com_google_absl//absl/numeric:bits",
    ],
)

tensord_cc_library(
    name = "limited_new",
    srcs = ["limited_new.cc"],
    stable = True,  # keep
    deps = [
        ":exception_status",
        ":memory_limit",
        ":scratch_scope",
        "@com_google_absl//absl/base:config",
        "@com_google_absl//absl/base:core_headers",
    ],
    alwayslink = True,
)

tensord_cc_library(
    name = "large_blocks",
    srcs = ["large_blocks.cc"],
    hdrs = ["large_blocks.h"],
    deps = [
        ":memory_limit",
        ":mutex",
        ":scratch_scope",
        "@com_google_absl//absl/numeric:bits",
    ],
)

tensord_cc_test(
    name = "large_blocks_test",
    deps = [":large_blocks"],
)

tensord_cc_library(
    name = "memory",
    srcs = ["memory.cc"],
    hdrs = ["memory.h"],
    implementation_deps = [
        ":large_blocks",
        ":memory_limit",
        ":scratch_scope",
    ],  # keep
    deps = [
        ":mutex",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/numeric:bits",
    ],
)

tensord_cc_library(
    name = "memory_limit",
    srcs = ["memory_limit.cc"],
    hdrs = ["memory_limit.h"],
    implementation_deps = [":memory_shortage"],
    deps = [
        ":cgroup",
        ":status",
        ":task_limits",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "memory_shortage",
    srcs = ["memory_shortage.cc"],
    hdrs = ["memory_shortage.h"],
    deps = [
        ":mutex",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_test(
    name = "memory_test",
    deps = [
        ":memory",
        ":memory_limit",
        ":task_limits",
    ],
)

tensord_cc_library(
    name = "monotonic_clock",
    hdrs = ["monotonic_clock.h"],
)

tensord_cc_library(
    name = "mutex",
    hdrs = ["mutex.h"],
    deps = ["@com_google_absl//absl/base:core_headers"],
)

tensord_cc_library(
    name = "random",
    srcs = ["random.cc"],
    hdrs = ["random.h"],
    deps = ["@com_google_absl//absl/random"],
)

tensord_cc_library(
    name = "recent_ids",
    srcs = ["recent_ids.cc"],
    hdrs = ["recent_ids.h"],
    deps = [
        "@com_google_absl//absl/hash",
    ],
)

tensord_cc_library(
    name = "scratch_scope",
    srcs = ["scratch_scope.cc"],
    hdrs = ["scratch_scope.h"],
    implementation_deps = [
        ":memory_limit",
        ":unwind_check",
    ],
    deps = [
        ":exception_status",
        ":status",
    ],
)

tensord_cc_test(
    name = "scratch_scope_test",
    deps = [
        ":limited_new",
        ":memory_limit",
        ":scratch_scope",
        ":scratch_scope_testing",
        ":task_limits",
        ":thread_pool",
    ],
)

tensord_cc_library(
    name = "scratch_scope_testing",
    testonly = True,
    srcs = ["scratch_scope_testing.cc"],
    hdrs = ["scratch_scope_testing.h"],
    copts = ["-fopenmp-simd"],
)

tensord_cc_library(
    name = "aead",
    srcs = ["aead.cc"],
    hdrs = ["aead.h"],
    deps = [
        ":status",
        "@libgcrypt//:gcrypt",
    ],
)

tensord_cc_library(
    name = "shards_by_id",
    hdrs = ["shards_by_id.h"],
)

tensord_cc_library(
    name = "sip_hash",
    srcs = ["sip_hash.cc"],
    hdrs = ["sip_hash.h"],
    deps = ["@libsodium//:sodium"],
)

tensord_cc_test(
    name = "sip_hash_test",
    deps = [":sip_hash"],
)

tensord_cc_library(
    name = "ip_address",
    srcs = ["ip_address.cc"],
    hdrs = ["ip_address.h"],
    deps = [
        ":socket",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_test(
    name = "ip_address_test",
    deps = [
        ":ip_address",
        ":socket_testing",
    ],
)

tensord_cc_library(
    name = "socket_owner",
    srcs = ["socket_owner.cc"],
    hdrs = ["socket_owner.h"],
    deps = [
        ":ip_address",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "socket_test",
    deps = [
        ":socket",
        ":socket_testing",
    ],
)

tensord_cc_test(
    name = "socket_owner_test",
    deps = [
        ":socket_owner",
        ":socket_testing",
    ],
)

tensord_cc_library(
    name = "socket",
    srcs = ["socket.cc"],
    hdrs = ["socket.h"],
    deps = [
        ":status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "status",
    srcs = ["status.cc"],
    hdrs = ["status.h"],
    deps = [
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:cord",
    ],
)

tensord_cc_test(
    name = "status_test",
    deps = [
        ":status",
        ":status_testing",
    ],
)

tensord_cc_library(
    name = "status_testing",
    testonly = True,
    hdrs = ["status_testing.h"],
    deps = [
        ":status",
        "@com_google_googletest//:gtest",
    ],
)

tensord_cc_library(
    name = "task_limits",
    hdrs = ["task_limits.h"],
)

tensord_cc_library(
    name = "thread_loan",
    srcs = ["thread_loan.cc"],
    hdrs = ["thread_loan.h"],
    deps = [
        ":mutex",
        ":shards_by_id",
        ":thread_pool",
        ":timer",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:any_invocable",
    ],
)

tensord_cc_test(
    name = "thread_loan_test",
    deps = [
        ":thread_loan",
        ":thread_pool",
        ":timer",
    ],
)

tensord_cc_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    implementation_deps = [
        ":cgroup",
        ":exception_status",
        ":scratch_scope",
    ],  # keep
    deps = [
        ":blocking_threads",
        ":denormals",
        ":mutex",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_test(
    name = "thread_pool_test",
    deps = [
        ":exception_status",
        ":thread_pool",
    ],
)

tensord_cc_library(
    name = "timer",
    srcs = ["timer.cc"],
    hdrs = ["timer.h"],
    implementation_deps = [":exception_status"],
    deps = [
        ":mutex",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_test(
    name = "timer_test",
    deps = [":timer"],
)

tensord_cc_library(
    name = "name_lookup",
    srcs = ["name_lookup.cc"],
    hdrs = ["name_lookup.h"],
    deps = [
        ":exception_status",
        ":status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "name_lookup_test",
    deps = [
        ":name_lookup",
        ":status_testing",
    ],
)

tensord_cc_library(
    name = "poller",
    srcs = ["poller.cc"],
    hdrs = ["poller.h"],
    implementation_deps = [":exception_status"],
    deps = [
        ":blocking_threads",
        ":mutex",
        ":socket",
        ":thread_pool",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:any_invocable",
    ],
)

tensord_cc_test(
    name = "poller_test",
    deps = [
        ":poller",
        ":socket_testing",
        ":status_testing",
    ],
)

tensord_cc_library(
    name = "socket_testing",
    testonly = True,
    srcs = ["socket_testing.cc"],
    hdrs = ["socket_testing.h"],
    deps = [":socket"],
)

tensord_cc_library(
    name = "unwind_check",
    srcs = ["unwind_check.cc"],
    hdrs = ["unwind_check.h"],
    deps = ["@com_google_absl//absl/strings"],
)

tensord_cc_test(
    name = "recent_ids_test",
    deps = [":recent_ids"],
)
