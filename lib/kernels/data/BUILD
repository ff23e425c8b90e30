load("//bazel:rules.bzl", "tensord_cc_library", "tensord_cc_test")

package(default_visibility = ["//:kernel_users"])

tensord_cc_library(
    name = "auto_shard_ops",
    srcs = ["auto_shard_ops.cc"],
    hdrs = ["auto_shard_ops.h"],
    deps = [
        ":dataset_graph",
        ":dataset_rewrite",
        "//lib/framework:op_registry",
        "//lib/framework:tensor_coding",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "batch_datasets",
    srcs = ["batch_datasets.cc"],
    hdrs = ["batch_datasets.h"],
    implementation_deps = [
        "//lib/framework:tensor_footprint",
        "//platform:scratch_scope",
    ],
    deps = [
        ":cursor",
        ":dataset_op",
        ":map_function",
        ":read_ahead",
        "//lib/framework:op_registry",
        "//lib/framework:tensor",
        "//lib/kernels/array:layout",
        "//lib/kernels/sparse:serialization",
        "//lib/kernels/sparse:sparse_tensor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "cache_datasets",
    srcs = ["cache_datasets.cc"],
    hdrs = ["cache_datasets.h"],
    implementation_deps = ["//lib/framework:tensor_footprint"],
    deps = [
        ":cursor",
        ":dataset_op",
        ":file_cache",
        ":monitor",
        ":pipeline_run",
        "//lib/framework:op_registry",
        "//platform:exception_status",
        "//platform:mutex",
    ],
)

tensord_cc_library(
    name = "combining_datasets",
    srcs = ["combining_datasets.cc"],
    hdrs = ["combining_datasets.h"],
    deps = [
        ":cursor",
        ":dataset_op",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "compression_ops",
    srcs = ["compression_ops.cc"],
    hdrs = ["compression_ops.h"],
    deps = [
        ":iterator_state",
        "//lib/framework:op_registry",
        "//lib/framework:tensor_coding",
        "//lib/framework:tensor_footprint",
        "//lib/kernels/array:containers",
        "//platform:memory_limit",
        "//platform:scratch_scope",
        "//protobuf:data_service",
        "@snappy",
    ],
)

tensord_cc_library(
    name = "cursor",
    srcs = ["cursor.cc"],
    hdrs = ["cursor.h"],
    deps = [
        ":dataset",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "data_ops",
    srcs = ["data_ops.cc"],
    hdrs = ["data_ops.h"],
    deps = [
        ":auto_shard_ops",
        ":batch_datasets",
        ":cache_datasets",
        ":combining_datasets",
        ":compression_ops",
        ":dataset_ops",
        ":global_shuffle_dataset",
        ":grouping_datasets",
        ":interleave_datasets",
        ":iterator_ops",
        ":map_datasets",
        ":multi_device_iterator_ops",
        ":random_datasets",
        ":rebatch_datasets",
        ":sequence_datasets",
        ":service_ops",
        ":snapshot_chunk_datasets",
        ":snapshot_ops",
        ":source_datasets",
        ":tuning_datasets",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "dataset",
    srcs = ["dataset.cc"],
    hdrs = ["dataset.h"],
    deps = [
        ":iterator_state",
        ":pipeline",
        "//lib/framework:tensor",
        "//lib/graph/ir:function_library",
        "//platform:status",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "dataset_function",
    srcs = ["dataset_function.cc"],
    hdrs = ["dataset_function.h"],
    deps = [
        ":dataset",
        ":dataset_graph",
        "//lib/framework:function_runtime",
        "//lib/framework:op_registry",
        "//lib/framework:resource_mgr",
        "//platform:completion",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "dataset_graph",
    srcs = ["dataset_graph.cc"],
    hdrs = ["dataset_graph.h"],
    implementation_deps = [
        ":resource_copy",
        "//platform:task_limits",
    ],
    deps = [
        ":dataset",
        ":dataset_memory",
        "//lib/framework:context",
        "//lib/framework:function_runtime",
        "//lib/framework:node_def",
        "//lib/framework:op_registry",
        "//lib/framework:resource_mgr",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//lib/graph/ir:graph_def_version",
        "//lib/kernels/array:containers",
        "//platform:status",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "dataset_memory",
    srcs = ["dataset_memory.cc"],
    hdrs = ["dataset_memory.h"],
    deps = [
        ":dataset",
        "//lib/framework:device",
        "//lib/framework:private_names",
        "//lib/framework:resource_handle",
        "//lib/framework:resource_mgr",
        "//lib/framework:resource_state",
        "//platform:exception_status",
        "//platform:mutex",
        "//platform:random",
        "//platform:status",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

tensord_cc_library(
    name = "dataset_op",
    srcs = ["dataset_op.cc"],
    hdrs = ["dataset_op.h"],
    deps = [
        ":dataset",
        ":dataset_function",
        ":dataset_graph",
        ":dataset_memory",
        "//lib/framework:attrs",
        "//lib/framework:context",
        "//lib/framework:op_registry",
        "//lib/framework:tensor_coding",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "dataset_ops",
    srcs = ["dataset_ops.cc"],
    hdrs = ["dataset_ops.h"],
    deps = [
        ":dataset_function",
        ":dataset_graph",
        ":dataset_rewrite",
        ":element_spec",
        ":pipeline_hash",
        ":pipeline_run",
        ":pipeline_settings",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/io:compression",
        "//lib/io:record_writer",
        "//lib/kernels/array:integers",
    ],
)

tensord_cc_library(
    name = "dataset_rewrite",
    srcs = ["dataset_rewrite.cc"],
    hdrs = ["dataset_rewrite.h"],
    deps = [
        ":dataset",
        ":dataset_graph",
        "//lib/framework:context",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
)

tensord_cc_library(
    name = "element_spec",
    srcs = ["element_spec.cc"],
    hdrs = ["element_spec.h"],
    deps = [
        ":cursor",
        ":dataset",
        "//lib/framework:attrs",
        "//lib/framework:context",
        "//lib/framework:resource_state",
    ],
)

tensord_cc_library(
    name = "file_cache",
    srcs = ["file_cache.cc"],
    hdrs = ["file_cache.h"],
    deps = [
        ":cursor",
        "//lib/io:bundle_files",
        "//lib/io:bundle_reader",
        "//lib/io:bundle_writer",
        "//platform:file_system",
        "@com_google_absl//absl/strings:str_format",
    ],
)

tensord_cc_library(
    name = "global_shuffle_dataset",
    srcs = ["global_shuffle_dataset.cc"],
    hdrs = ["global_shuffle_dataset.h"],
    deps = [
        ":cursor",
        ":list_dataset",
        ":read_ahead",
        ":seeded_dataset",
        "//lib/framework:op_registry",
        "//lib/kernels/random:index_permutation",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "grouping_datasets",
    srcs = ["grouping_datasets.cc"],
    hdrs = ["grouping_datasets.h"],
    implementation_deps = [
        "//lib/framework:tensor_footprint",
        "//platform:memory_limit",
        "//platform:scratch_scope",
    ],
    deps = [
        ":cursor",
        ":dataset_op",
        ":list_dataset",
        ":mapped_iterator",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "interleave_datasets",
    srcs = ["interleave_datasets.cc"],
    hdrs = ["interleave_datasets.h"],
    implementation_deps = ["//platform:memory_limit"],
    deps = [
        ":cursor",
        ":dataset_op",
        ":map_function",
        ":mapped_iterator",
        ":read_ahead",
        ":worker_threads",
        "//lib/framework:op_registry",
    ],
)

tensord_cc_library(
    name = "iterator_handles",
    srcs = ["iterator_handles.cc"],
    hdrs = ["iterator_handles.h"],
    deps = [
        ":element_spec",
        "//lib/framework:attrs",
        "//lib/framework:context",
        "//lib/framework:resource_handle",
        "//lib/framework:resource_mgr",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//lib/kernels/array:integers",
        "//lib/kernels/state:resource_access",
        "//platform:mutex",
    ],
)

tensord_cc_library(
    name = "iterator_ops",
    srcs = ["iterator_ops.cc"],
    hdrs = ["iterator_ops.h"],
    deps = [
        ":element_spec",
        ":iterator_handles",
        ":iterator_resource",
        "//lib/framework:blocking_kernel",
        "//lib/framework:function_runtime",
        "//lib/framework:op_registry",
        "//lib/framework:tensor",
        "//lib/kernels/array:containers",
    ],
)

tensord_cc_library(
    name = "iterator_resource",
    srcs = ["iterator_resource.cc"],
    hdrs = ["iterator_resource.h"],
    deps = [
        ":dataset_graph",
        ":dataset_memory",
        ":dataset_rewrite",
        ":iterator_handles",
        ":pipeline_run",
        "//lib/framework:resource_state",
        "//lib/framework:tensor",
        "//lib/kernels/array:containers",
        "//platform:timer",
    ],
)

tensord_cc_library(
    name = "iterator_state",
    srcs = ["iterator_state.cc"],
    hdrs = ["iterator_state.h"],
    deps = [
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//platform:status",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_test(
    name = "iterator_state_test",
    deps = [":iterator_state"],
)

tensord_cc_library(
    name = "list_dataset",
    srcs = ["list_dataset.cc"],
    hdrs = ["list_dataset.h"],
    deps = [
        ":dataset",
        ":dataset_graph",
        "//lib/framework:tensor_coding",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "map_datasets",
    srcs = ["map_datasets.cc"],
    hdrs = ["map_datasets.h"],
    deps = [
        ":cursor",
        ":dataset_op",
        ":map_function",
        ":read_ahead",
        "//lib/framework:op_registry",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "map_function",
    srcs = ["map_function.cc"],
    hdrs = ["map_function.h"],
    deps = [":dataset_op"],
)

tensord_cc_library(
    name = "mapped_iterator",
    srcs = ["mapped_iterator.cc"],
    hdrs = ["mapped_iterator.h"],
    deps = [
        ":cursor",
        ":dataset_function",
    ],
)

tensord_cc_library(
    name = "monitor",
    srcs = ["monitor.cc"],
    hdrs = ["monitor.h"],
    deps = [
        "//lib/framework:cancellation",
        "//platform:monotonic_clock",
        "//platform:mutex",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "multi_device_iterator_ops",
    srcs = ["multi_device_iterator_ops.cc"],
    hdrs = ["multi_device_iterator_ops.h"],
    deps = [
        ":dataset_rewrite",
        ":element_spec",
        ":iterator_handles",
        ":monitor",
        ":pipeline_run",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
    ],
)

tensord_cc_library(
    name = "pipeline",
    srcs = ["pipeline.cc"],
    hdrs = ["pipeline.h"],
    deps = [
        "//lib/framework:context",
        "//lib/framework:function_runtime",
        "//lib/framework:resource_mgr",
        "//lib/graph/ir:function_library",
        "//platform:mutex",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

tensord_cc_library(
    name = "pipeline_hash",
    srcs = ["pipeline_hash.cc"],
    hdrs = ["pipeline_hash.h"],
    deps = [
        ":dataset",
        ":dataset_graph",
        "//lib/framework:canonical_bytes",
        "//lib/framework:op_registry",
        "//lib/graph/functions:function_body",
        "//platform:hash",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "pipeline_run",
    srcs = ["pipeline_run.cc"],
    hdrs = ["pipeline_run.h"],
    deps = [
        ":cursor",
        ":dataset_function",
        ":dataset_rewrite",
        ":monitor",
        ":pipeline_settings",
        ":read_ahead",
        "//platform:file_cancellation",
    ],
)

tensord_cc_library(
    name = "pipeline_settings",
    srcs = ["pipeline_settings.cc"],
    hdrs = ["pipeline_settings.h"],
    deps = [
        ":dataset",
        "//lib/framework:resource_handle",
        "//protobuf:dataset_options",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "random_datasets",
    srcs = ["random_datasets.cc"],
    hdrs = ["random_datasets.h"],
    implementation_deps = ["//lib/framework:tensor_footprint"],
    deps = [
        ":cursor",
        ":dataset_op",
        ":seeded_dataset",
        "//lib/framework:op_registry",
        "//lib/framework:resource_handle",
        "//lib/kernels/random:philox",
        "//platform:memory_limit",
        "//platform:mutex",
        "//platform:random",
        "@com_google_absl//absl/numeric:int128",
    ],
)

tensord_cc_library(
    name = "read_ahead",
    srcs = ["read_ahead.cc"],
    hdrs = ["read_ahead.h"],
    deps = [
        ":cursor",
        ":dataset",
        ":worker_threads",
        "//lib/framework:attrs",
        "//platform:exception_status",
        "//platform:monotonic_clock",
    ],
)

tensord_cc_test(
    name = "read_ahead_test",
    deps = [
        ":list_dataset",
        ":read_ahead",
        "//lib/framework:op_registry",
        "//lib/framework:resource_mgr",
    ],
)

tensord_cc_library(
    name = "rebatch_datasets",
    srcs = ["rebatch_datasets.cc"],
    hdrs = ["rebatch_datasets.h"],
    implementation_deps = ["//platform:scratch_scope"],
    deps = [
        ":cursor",
        ":dataset_op",
        "//lib/framework:op_registry",
        "//lib/kernels/array:concat",
    ],
)

tensord_cc_library(
    name = "resource_copy",
    srcs = ["resource_copy.cc"],
    hdrs = ["resource_copy.h"],
    deps = [
        "//lib/framework:device",
        "//lib/framework:resource_handle",
        "//lib/framework:resource_mgr",
        "//lib/framework:tensor",
        "//lib/framework:tensor_coding",
        "//lib/framework:tensor_footprint",
        "//lib/framework:value_snapshot",
        "//lib/kernels/state:resource_access",
        "//lib/kernels/table:hash_tables",
        "//platform:random",
        "//platform:status",
        "//protobuf:graph",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "seeded_dataset",
    hdrs = ["seeded_dataset.h"],
    deps = [
        ":dataset_op",
        "//lib/kernels/random:philox",
        "//platform:mutex",
        "//platform:random",
        "@com_google_absl//absl/numeric:int128",
    ],
)

tensord_cc_library(
    name = "sequence_datasets",
    srcs = ["sequence_datasets.cc"],
    hdrs = ["sequence_datasets.h"],
    implementation_deps = [
        "//platform:hash_table_room",
        "//platform:memory_limit",
    ],
    deps = [
        ":cursor",
        ":dataset_op",
        "//lib/framework:op_registry",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "resumable_call",
    srcs = ["resumable_call.cc"],
    hdrs = ["resumable_call.h"],
    deps = [
        ":dataset_function",
        ":monitor",
        "//platform:exception_status",
    ],
)

tensord_cc_library(
    name = "service_channel",
    srcs = ["service_channel.cc"],
    hdrs = ["service_channel.h"],
    deps = [
        ":monitor",
        "//lib/framework:cancellation",
        "//platform:mutex",
        "//platform:status",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
        "@com_google_protobuf//:protobuf",
    ],
)

tensord_cc_library(
    name = "service_iterator",
    srcs = ["service_iterator.cc"],
    hdrs = ["service_iterator.h"],
    deps = [
        ":compression_ops",
        ":dataset",
        ":monitor",
        ":service_channel",
        "//lib/framework:tensor_coding",
        "//platform:exception_status",
        "//protobuf:data_service",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/log",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

tensord_cc_library(
    name = "service_ops",
    srcs = ["service_ops.cc"],
    hdrs = ["service_ops.h"],
    deps = [
        ":dataset_op",
        ":service_channel",
        ":service_iterator",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/kernels/array:integers",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "snapshot_chunk_datasets",
    srcs = ["snapshot_chunk_datasets.cc"],
    hdrs = ["snapshot_chunk_datasets.h"],
    deps = [
        ":dataset_op",
        ":monitor",
        ":snapshot_files",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/io:path",
        "//lib/io:whole_file",
        "//platform:file_system",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "snapshot_files",
    srcs = ["snapshot_files.cc"],
    hdrs = ["snapshot_files.h"],
    deps = [
        ":dataset",
        "//lib/framework:tensor_coding",
        "//lib/io:path",
        "//lib/io:record_reader",
        "//lib/io:record_writer",
        "//lib/io:staged_file",
        "//lib/io:whole_file",
        "//platform:file_system",
        "//platform:memory_limit",
        "//platform:random",
        "//protobuf:snapshot",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:any_invocable",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
        "@com_google_absl//absl/types:span",
    ],
)

tensord_cc_library(
    name = "snapshot_ops",
    srcs = ["snapshot_ops.cc"],
    hdrs = ["snapshot_ops.h"],
    deps = [
        ":cursor",
        ":dataset_op",
        ":list_dataset",
        ":mapped_iterator",
        ":pipeline_hash",
        ":pipeline_run",
        ":snapshot_files",
        "//lib/framework:blocking_kernel",
        "//lib/framework:op_registry",
        "//lib/framework:tensor_coding",
        "//lib/io:path",
        "//lib/kernels/array:integers",
        "//platform:hash",
    ],
)

tensord_cc_library(
    name = "source_datasets",
    srcs = ["source_datasets.cc"],
    hdrs = ["source_datasets.h"],
    deps = [
        ":dataset_op",
        ":list_dataset",
        ":resumable_call",
        "//lib/framework:op_registry",
        "//lib/kernels/math:cast",
        "@com_google_absl//absl/numeric:int128",
        "@com_google_absl//absl/strings",
    ],
)

tensord_cc_library(
    name = "tuning_datasets",
    srcs = ["tuning_datasets.cc"],
    hdrs = ["tuning_datasets.h"],
    deps = [
        ":cursor",
        ":dataset_op",
        ":monitor",
        ":read_ahead",
        "//lib/framework:op_registry",
        "//protobuf:dataset_options",
    ],
)

tensord_cc_library(
    name = "worker_threads",
    srcs = ["worker_threads.cc"],
    hdrs = ["worker_threads.h"],
    deps = [
        ":monitor",
        "//platform:thread_pool",
    ],
)
