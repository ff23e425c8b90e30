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
        "//lib/...",
        "//runtime/...",
        "//tests/...",
    ],
)

package_group(
    name = "graph_users",
    includes = [":other_repositories"],
    packages = [
        "//lib/executor/...",
        "//lib/graph/...",
        "//lib/kernels/function",
        "//runtime/...",
        "//tests/...",
    ],
)

package_group(
    name = "executor_users",
    includes = [":other_repositories"],
    packages = [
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
        "//lib/kernels/...",
        "//runtime/...",
        "//tests/...",
    ],
)

package_group(
    name = "runtime_users",
    includes = [":other_repositories"],
    packages = [
        "//runtime/...",
        "//tests/...",
    ],
)

package_group(
    name = "rpc_users",
    includes = [":other_repositories"],
    packages = [
        "//runtime/rpc/...",
        "//tests/...",
    ],
)

exports_files(["pyproject.toml"])
