# Everything in this repository. Nothing is visible outside it but the server binary.
package_group(
    name = "internal",
    packages = ["//..."],
)

# The layers, lowest first. Each group may depend on the layer that it names.
package_group(
    name = "framework_users",
    packages = [
        "//lib/...",
        "//runtime/...",
        "//tests/...",
    ],
)

package_group(
    name = "graph_users",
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
    packages = [
        "//lib/executor/...",
        "//lib/kernels/function",
        "//runtime/...",
        "//tests/...",
    ],
)

package_group(
    name = "kernel_users",
    packages = [
        "//lib/kernels/...",
        "//runtime/...",
        "//tests/...",
    ],
)

package_group(
    name = "runtime_users",
    packages = [
        "//runtime/...",
        "//tests/...",
    ],
)

package_group(
    name = "rpc_users",
    packages = [
        "//runtime/rpc/...",
        "//tests/...",
    ],
)

exports_files(["pyproject.toml"])
