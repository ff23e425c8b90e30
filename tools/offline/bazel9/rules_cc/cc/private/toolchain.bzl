"""The toolchain of the compiler that local_compiler.bzl found."""

load("@local_compiler//:paths.bzl", "AR", "CC")

_MODE_FLAGS = {
    "dbg": ["-g"],
    "fastbuild": [],
    "opt": ["-O2", "-DNDEBUG", "-ffunction-sections", "-fdata-sections"],
}

def _needs_pic(*, feature_configuration):
    return feature_configuration.supports_pic

def _local_toolchain_impl(ctx):
    return [platform_common.ToolchainInfo(cc = struct(
        all_files = depset(),
        ar_executable = AR,
        compiler_executable = CC,
        needs_pic_for_dynamic_libraries = _needs_pic,
        _flags = ["-Wall", "-std=c++17"] + _MODE_FLAGS[ctx.var["COMPILATION_MODE"]],
    ))]

local_toolchain = rule(implementation = _local_toolchain_impl)

compiler_name = rule(
    doc = "The value that a config_setting's flag_values compare.",
    implementation = lambda _: [config_common.FeatureFlagInfo(value = "gcc")],
)
