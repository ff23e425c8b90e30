load("//cc/private:toolchain.bzl", "compiler_name", "local_toolchain")

# @bazel_tools//tools/cpp:compiler is an alias of this.
compiler_name(
    name = "compiler",
    visibility = ["//visibility:public"],
)

local_toolchain(name = "gcc_here")

toolchain(
    name = "local",
    toolchain = ":gcc_here",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
