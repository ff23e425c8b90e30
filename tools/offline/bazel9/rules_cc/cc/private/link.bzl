"""Makes archives and programs. Libraries are always linked statically."""

load("//cc:find_cc_toolchain.bzl", "find_cc_toolchain")
load(":cc_info.bzl", "linking_context")

def archive(ctx, objects):
    output = ctx.actions.declare_file("lib%s.a" % ctx.label.name)
    ctx.actions.run(
        executable = find_cc_toolchain(ctx).ar_executable,
        arguments = ["rcsD", output.path] + [file.path for file in objects],
        inputs = objects,
        outputs = [output],
        mnemonic = "CppArchive",
    )
    return output

def link(ctx, objects, flags):
    """Links the target's program or shared object.

    Args:
      ctx: The rule's context.
      objects: Its own.
      flags: Its own.

    Returns:
      The file.
    """
    output = ctx.actions.declare_file(ctx.label.name)
    libraries = linking_context([], ctx.attr.deps).linker_inputs.to_list()
    arguments = ctx.actions.args().use_param_file("@%s", use_always = True)
    arguments.add("-o", output).add_all(objects)
    for library in libraries:
        if library.archives and library.alwayslink:
            arguments.add("-Wl,--whole-archive").add_all(library.archives).add("-Wl,--no-whole-archive")
        else:
            arguments.add_all(library.archives)
    arguments.add_all(flags + [flag for library in libraries for flag in library.flags])
    arguments.add_all(ctx.fragments.cpp.linkopts + ["-lstdc++", "-lm"])
    ctx.actions.run(
        executable = find_cc_toolchain(ctx).compiler_executable,
        arguments = [arguments],
        inputs = objects + ctx.files.additional_linker_inputs + [file for library in libraries for file in library.archives],
        outputs = [output],
        use_default_shell_env = True,
        mnemonic = "CppLink",
    )
    return output
