"""Compiles a target's sources."""

load("//cc:find_cc_toolchain.bzl", "find_cc_toolchain")
load(":cc_common.bzl", "cc_common")
load(":cc_info.bzl", "CcInfo")

_ACTION = "c++-compile"

# The real rules read this list of headers. GCC crashes on -fpch-deps if it makes none.
_LIST_HEADERS = ["-MD", "-MF", "/dev/null"]

def expanded(ctx, values, targets):
    """`values` with their $(location ...) replaced, and split into words as a shell would."""
    known = depset(targets + ctx.attr.data).to_list()
    return [word for value in values for word in ctx.tokenize(ctx.expand_location(value, known))]

def _join(*parts):
    return "/".join([part for part in parts if part]) or "."

def _own_context(ctx, hdrs, textual_hdrs, include_prefix):
    roots = [_join(root, ctx.label.workspace_root) for root in ("", ctx.bin_dir.path)]

    # With -I, as the real rules do since Bazel 9. So these headers' warnings show.
    includes = [_join(root, ctx.label.package, path) for path in ctx.attr.includes for root in roots]
    links = []
    if include_prefix and hdrs:
        folder = "_virtual_includes/" + ctx.label.name
        includes.append(_join(roots[1], ctx.label.package, folder))
        for header in hdrs:
            links.append(ctx.actions.declare_file(_join(folder, include_prefix, header.owner.name)))
            ctx.actions.symlink(output = links[-1], target_file = header)
    private = [file for file in ctx.files.srcs if file.extension != "cc"]
    return cc_common.create_compilation_context(
        defines = depset(expanded(ctx, ctx.attr.defines, ctx.attr.deps)),
        headers = depset(hdrs + links + textual_hdrs + private),
        includes = depset(includes),
        quote_includes = depset(roots),
    )

def _merged(context, deps):
    return cc_common.merge_compilation_contexts(
        compilation_contexts = [context] + [dep[CcInfo].compilation_context for dep in deps],
    )

def compile(ctx, hdrs = [], textual_hdrs = [], include_prefix = "", implementation_deps = []):
    """Compiles `srcs`.

    Args:
      ctx: The rule's context.
      hdrs: Files, as for cc_library.
      textual_hdrs: Files, as for cc_library.
      include_prefix: As for cc_library.
      implementation_deps: As for cc_library.

    Returns:
      The compilation context for dependants, and the objects.
    """
    toolchain = find_cc_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain, unsupported_features = ctx.disabled_features)
    public = _merged(_own_context(ctx, hdrs, textual_hdrs, include_prefix), ctx.attr.deps)
    seen = _merged(public, implementation_deps)
    objects = []
    for source in ctx.files.srcs:
        if source.extension != "cc":
            continue
        objects.append(ctx.actions.declare_file("_objs/%s/%s.o" % (ctx.label.name, source.basename)))
        variables = cc_common.create_compile_variables(
            cc_toolchain = toolchain,
            feature_configuration = features,
            source_file = source.path,
            output_file = objects[-1].path,
            user_compile_flags = _LIST_HEADERS + ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + expanded(ctx, ctx.attr.copts, []),
            include_directories = seen.includes,
            quote_include_directories = seen.quote_includes,
            system_include_directories = seen.system_includes,
            preprocessor_defines = depset(expanded(ctx, ctx.attr.local_defines, ctx.attr.deps), transitive = [seen.defines]),
            use_pic = features.supports_pic and ctx.var["COMPILATION_MODE"] != "opt",
        )
        ctx.actions.run(
            executable = toolchain.compiler_executable,
            arguments = cc_common.get_memory_inefficient_command_line(feature_configuration = features, action_name = _ACTION, variables = variables),
            inputs = depset([source], transitive = [seen.headers]),
            outputs = [objects[-1]],
            use_default_shell_env = True,
            mnemonic = "CppCompile",
            progress_message = "Compiling " + source.short_path,
        )
    return public, objects
