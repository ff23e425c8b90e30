"""Precompiles the third-party headers that nearly every file parses, which saves 40% of a build."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "CPP_COMPILE_ACTION_NAME")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")

def _include(name):
    return ('#include "%s"\n' if name.endswith(".h") else "#include <%s>\n") % name

def _prelude_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    headers = cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps],
    )

    # GCC uses NAME.h.gch if its flags match those of the file at hand, and otherwise NAME.h.
    header = ctx.actions.declare_file("%s/tensord_%s.h" % (ctx.label.name, ctx.label.name))
    compiled = ctx.actions.declare_file(header.basename + ".gch", sibling = header)
    ctx.actions.write(header, "".join([_include(name) for name in ctx.attr.includes]))

    cpp = ctx.fragments.cpp
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        source_file = header.path,
        output_file = compiled.path,
        user_compile_flags = cpp.copts + cpp.cxxopts + ctx.attr.copts + ["-x", "c++-header", "-MD", "-MF", "/dev/null"],
        include_directories = headers.includes,
        quote_include_directories = headers.quote_includes,
        system_include_directories = depset(
            transitive = [headers.system_includes, headers.external_includes],
        ),
        preprocessor_defines = headers.defines,
        use_pic = ctx.var["COMPILATION_MODE"] != "opt" and
                  toolchain.needs_pic_for_dynamic_libraries(feature_configuration = features),
    )
    action = {"action_name": CPP_COMPILE_ACTION_NAME, "feature_configuration": features}
    ctx.actions.run(
        executable = cc_common.get_tool_for_action(**action),
        arguments = cc_common.get_memory_inefficient_command_line(variables = variables, **action),
        env = cc_common.get_environment_variables(variables = variables, **action),
        use_default_shell_env = True,
        inputs = depset([header], transitive = [headers.headers, toolchain.all_files]),
        outputs = [compiled],
        mnemonic = "CppPrecompile",
    )
    own = cc_common.create_compilation_context(
        headers = depset([header, compiled]),
        quote_includes = depset([header.dirname]),
    )
    return [CcInfo(
        compilation_context = cc_common.merge_compilation_contexts(compilation_contexts = [own, headers]),
    )]

prelude = rule(
    doc = """Gives the header tensord_NAME.h, for `-include`. It links nothing.

Sources still include all that they use: clang-tidy compiles them without it.""",
    implementation = _prelude_impl,
    attrs = {
        "copts": attr.string_list(doc = "Those of the targets that use it."),
        "deps": attr.label_list(providers = [CcInfo]),
        "includes": attr.string_list(doc = "The headers to precompile."),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
