"""Runs an existing program with arguments, data and variables.

Bazel 9 has sh_binary and sh_test only in rules_shell, which Bazel 7's WORKSPACE lacks.
"""

def _script_impl(ctx):
    link = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = link, target_file = ctx.file.program, is_executable = True)
    theirs = [target[DefaultInfo].default_runfiles for target in [ctx.attr.program] + ctx.attr.data]
    env = {key: ctx.expand_location(value, ctx.attr.data) for key, value in ctx.attr.env.items()}
    return [
        DefaultInfo(executable = link, runfiles = ctx.runfiles(ctx.files.program + ctx.files.data).merge_all(theirs)),
        RunEnvironmentInfo(environment = env, inherited_environment = ctx.attr.env_inherit),
    ]

_ATTRS = {
    "data": attr.label_list(allow_files = True),
    "env": attr.string_dict(doc = "A value may have $(rootpath X), for an X in `data`."),
    "env_inherit": attr.string_list(doc = "Variables that a test takes from its caller."),
    "program": attr.label(allow_single_file = True, mandatory = True),
}

script_binary = rule(implementation = _script_impl, attrs = _ATTRS, executable = True)
script_test = rule(implementation = _script_impl, attrs = _ATTRS, test = True)
