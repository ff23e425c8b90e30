"""cc_library, cc_binary and cc_test, with the attributes that tensord uses."""

load("//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load(":cc_info.bzl", "CcInfo", "linking_context")
load(":compile.bzl", "compile", "expanded")
load(":link.bzl", "archive", "link")

def _runfiles(ctx, deps):
    others = [target[DefaultInfo].default_runfiles for target in deps + ctx.attr.data]
    return ctx.runfiles(ctx.files.data).merge_all(others)

def _linkopts(ctx):
    return expanded(ctx, ctx.attr.linkopts, ctx.attr.additional_linker_inputs)

def _library_impl(ctx):
    context, objects = compile(ctx, ctx.files.hdrs, ctx.files.textual_hdrs, ctx.attr.include_prefix, ctx.attr.implementation_deps)
    archives = (archive(ctx, objects),) if objects else ()
    own = struct(owner = ctx.label, archives = archives, alwayslink = ctx.attr.alwayslink, flags = tuple(_linkopts(ctx)))
    deps = ctx.attr.deps + ctx.attr.implementation_deps
    return [
        DefaultInfo(files = depset(archives), runfiles = _runfiles(ctx, deps)),
        CcInfo(compilation_context = context, linking_context = linking_context([own], deps)),
    ]

def _program_impl(ctx):
    output = link(ctx, compile(ctx)[1], _linkopts(ctx) + (["-shared"] if ctx.attr.linkshared else []))
    env = {key: ctx.expand_location(value, ctx.attr.data) for key, value in ctx.attr.env.items()}
    return [
        DefaultInfo(executable = output, runfiles = _runfiles(ctx, ctx.attr.deps)),
        RunEnvironmentInfo(environment = env),
    ]

def _rule(implementation, attrs, **kwargs):
    return rule(
        implementation = implementation,
        attrs = attrs | {
            "additional_linker_inputs": attr.label_list(allow_files = True),
            "copts": attr.string_list(),
            "data": attr.label_list(allow_files = True),
            "defines": attr.string_list(),
            "deps": attr.label_list(providers = [CcInfo]),
            "includes": attr.string_list(),
            "linkopts": attr.string_list(),
            "linkstatic": attr.bool(),
            "local_defines": attr.string_list(),
            "srcs": attr.label_list(allow_files = [".cc", ".h", ".inc"]),
        },
        fragments = ["cpp"],
        toolchains = use_cc_toolchain(),
        **kwargs
    )

cc_library = _rule(_library_impl, {
    "alwayslink": attr.bool(),
    "hdrs": attr.label_list(allow_files = True),
    "implementation_deps": attr.label_list(providers = [CcInfo]),
    "include_prefix": attr.string(),
    "textual_hdrs": attr.label_list(allow_files = True),
})

_PROGRAM_ATTRS = {"env": attr.string_dict(), "linkshared": attr.bool()}

cc_binary = _rule(_program_impl, _PROGRAM_ATTRS, executable = True)
cc_test = _rule(_program_impl, _PROGRAM_ATTRS, test = True)
