"""Turns a missing -std=c++17 into one short error, before anything is compiled."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "CPP_COMPILE_ACTION_NAME")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")

_TOO_OLD = ["98", "03", "0x", "11", "1y", "14"]

def _require_cxx17_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    flags = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = CPP_COMPILE_ACTION_NAME,
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts,
        ),
    )

    # The last one counts. With none the compiler chooses, and a recent one chooses C++17.
    standards = [flag for flag in flags if flag.startswith("-std=")]
    if standards and standards[-1].rpartition("++")[2] in _TOO_OLD:
        option = "--host_cxxopt" if "-exec" in ctx.bin_dir.path else "--cxxopt"
        fail("tensord needs C++17, not %s. Add to .bazelrc: build %s=-std=c++17" % (standards[-1], option))
    return [CcInfo()]

require_cxx17 = rule(
    doc = "An empty C++ dependency, whose analysis fails if the build uses an older standard.",
    implementation = _require_cxx17_impl,
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
