"""Loaded by @bazel_tools//tools/test."""

def _sh_binary_impl(ctx):
    program = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = program, target_file = ctx.files.srcs[0], is_executable = True)
    return [DefaultInfo(executable = program)]

sh_binary = rule(
    implementation = _sh_binary_impl,
    attrs = {"srcs": attr.label_list(allow_files = True)},
    executable = True,
)
