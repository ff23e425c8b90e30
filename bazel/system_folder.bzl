"""Keeps the warnings of a library's headers out of tensord's build."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")

def _system_folder_impl(ctx):
    parts = [ctx.label.workspace_root, ctx.label.package, ctx.attr.path]
    folders = depset(["/".join([part for part in parts if part])])
    return [CcInfo(compilation_context = cc_common.create_compilation_context(system_includes = folders))]

system_folder = rule(
    doc = "Gives its dependants -isystem, as cc_library's `includes` did before Bazel 9 made that -I.",
    implementation = _system_folder_impl,
    attrs = {"path": attr.string(mandatory = True, doc = "Relative to the package.")},
)
