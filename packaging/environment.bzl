"""What the packages are made with: the programs of tools/locks/package.txt, and licence texts."""

_WRAPPER = """#!/bin/sh
export PATH='{prefix}/bin':"$PATH"
exec '{prefix}/bin/python' -B -E -s "$@"
"""

_BUILD = """package(default_visibility = ["//visibility:public"])

exports_files(["catalog.json", "python"])
"""

def _run(ctx, *command):
    result = ctx.execute(command, timeout = 1800)
    if result.return_code:
        fail("Cannot prepare to package tensord: " + result.stderr)
    return result.stdout.strip()

def _package_environment_impl(ctx):
    for file in ctx.attr._locks + [ctx.attr._catalog]:
        ctx.watch(file)
    installer = ctx.path(ctx.attr._installer)
    tools = _run(ctx, installer, "package")
    ctx.watch(tools + "/.complete")  # Installs again after the cache is deleted.
    libs = ctx.os.environ.get("TENSORD_LIBS_PREFIX") or _run(ctx, installer, "libs")
    ctx.file("python", _WRAPPER.format(prefix = tools))

    # The texts are in micromamba's own cache, which a sandboxed action may not see.
    _run(ctx, "./python", ctx.path(ctx.attr._catalog), libs, tools, "catalog.json")
    ctx.file("BUILD", _BUILD)

package_environment = repository_rule(
    doc = "Installed only for the targets that need it.",
    implementation = _package_environment_impl,
    attrs = {
        "_catalog": attr.label(default = "//packaging:make_catalog.py"),
        "_installer": attr.label(default = "//tools:conda_env.sh"),
        "_locks": attr.label_list(default = [
            "//tools:locks/libs.txt",
            "//tools:locks/package.txt",
        ]),
    },
    environ = ["TENSORD_CACHE", "TENSORD_LIBS_PREFIX", "XDG_CACHE_HOME"],
)
