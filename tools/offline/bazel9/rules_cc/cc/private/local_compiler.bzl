"""Finds the compiler that $CC names, and the archiver."""

def _find(ctx, program):
    path = program if program.startswith("/") else ctx.which(program)
    if not path or not ctx.path(path).exists:
        fail("Cannot find the program " + program)
    return str(path)

def _local_compiler_impl(ctx):
    ctx.getenv("PATH")  # Another one may give other programs.
    ctx.file("BUILD")
    ctx.file("paths.bzl", "CC = %r\nAR = %r\n" % (_find(ctx, ctx.getenv("CC", "gcc")), _find(ctx, "ar")))

local_compiler = repository_rule(implementation = _local_compiler_impl)
