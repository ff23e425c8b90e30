load("@tensord_version//:version.bzl", "VERSION")
load("//bazel:layers.bzl", "layers")
load("//packaging:rules.bzl", "tensord_release", "tensord_tarball", "tensord_wheel")

# Other repositories may use any layer. Targets without the tag "unstable" keep their interface.
package_group(
    name = "other_repositories",
    packages = [
        "-//...",
        "public",
    ],
)

# The layers, lowest first. Each group may depend on the layer that it names.
package_group(
    name = "framework_users",
    includes = [":other_repositories"],
    packages = [
        "//benchmarks",
        "//lib/...",
        "//runtime/...",
        "//tests/...",
    ],
)

package_group(
    name = "graph_users",
    includes = [":other_repositories"],
    packages = [
        "//benchmarks",
        "//lib/executor/...",
        "//lib/graph/testing",
        "//lib/kernels/data",
        "//lib/kernels/function",
        "//runtime/...",
        "//tests/...",
    ],
)

layers(
    name = "lib/graph",
    lowest_first = [
        [
            "lib/graph/ir",
            "lib/graph/model",
        ],
        ["lib/graph/functions"],
        ["lib/graph/placement"],
        ["lib/graph/optimizer"],
        ["lib/graph/partition"],
        ["lib/graph"],
    ],
    users = [":graph_users"],
)

package_group(
    name = "executor_users",
    includes = [":other_repositories"],
    packages = [
        "//benchmarks",
        "//lib/executor/...",
        "//lib/kernels/function",
        "//runtime/...",
        "//tests/...",
    ],
)

package_group(
    name = "kernel_users",
    includes = [":other_repositories"],
    packages = [
        "//benchmarks",
        "//lib/kernels/...",
        "//runtime/...",
        "//tests/...",
    ],
)

package_group(
    name = "runtime_users",
    includes = [":other_repositories"],
    packages = [
        "//benchmarks",
        "//runtime/rpc/testing",
        "//runtime/testing",
        "//tests/...",
    ],
)

layers(
    name = "runtime",
    lowest_first = [
        ["runtime/core"],
        [
            "runtime/net",
            "runtime/rendezvous",
        ],
        [
            "runtime/collective",
            "runtime/link",
        ],
        ["runtime/step"],
        [
            "runtime/master",
            "runtime/worker",
        ],
        ["runtime"],
        [
            "runtime/commands",
            "runtime/eager",
            "runtime/status",
        ],
        ["runtime/restart"],
        ["runtime/rpc/coding"],
        ["runtime/rpc/http2"],
        ["runtime/rpc/admission"],
        ["runtime/rpc/transport"],
        ["runtime/rpc"],
    ],
    users = [":runtime_users"],
)

exports_files([
    "MODULE.bazel",
    "docs/kubernetes.md",
    "docs/ops.md",
    "pyproject.toml",
])

tensord_tarball(
    name = "package",
    out = "tensord.tar.gz",
    binary = "//runtime/rpc:tensord",
    tags = ["package"],
    visibility = ["//visibility:public"],
)

tensord_wheel(
    name = "wheel",
    srcs = ["//packaging:python_package"],
    glibc = "2.27",
    tags = ["package"],
    tarball = ":package",
    version = VERSION,
    visibility = ["//visibility:public"],
)

tensord_release(
    name = "release",
    tags = ["package"],
    tarball = ":package",
    visibility = ["//visibility:public"],
    wheel = ":wheel",
)
