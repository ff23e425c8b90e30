"""Reads tensord's version from MODULE.bazel, which a WORKSPACE build does not do itself."""

def _version_repository_impl(ctx):
    module_call = ctx.read(ctx.attr._module).partition("module(")[2].partition(")")[0]
    version = module_call.partition('version = "')[2].partition('"')[0]
    if not version:
        fail('%s has no module(version = "...")' % ctx.attr._module)
    ctx.file("BUILD")
    ctx.file("version.bzl", "VERSION = %r\n" % version)

version_repository = repository_rule(
    doc = "Gives VERSION, in //:version.bzl.",
    implementation = _version_repository_impl,
    attrs = {"_module": attr.label(default = "//:MODULE.bazel")},
)
