"""Python programs and tests, run by the interpreter of tools/locks/test.txt."""

_PYTHON = "@tensord_test_env//:python"

_WRAPPER = """#!/bin/sh
export PYTHONDONTWRITEBYTECODE=1 PYTHONNOUSERSITE=1
exec '%s/bin/python' "$@"
"""

def _python_environment_impl(ctx):
    ctx.watch(ctx.attr._lock)
    result = ctx.execute([ctx.path(ctx.attr._installer), "test"], timeout = 3600)
    if result.return_code:
        fail("Cannot install the Python environment: " + result.stderr)
    prefix = result.stdout.strip()
    ctx.watch(prefix + "/.complete")  # Installs again after the cache is deleted.
    ctx.file("python", _WRAPPER % prefix)
    ctx.file("BUILD", 'exports_files(["python"])\n')

python_environment = repository_rule(
    doc = "Stock TensorFlow, pytest and scikit-learn. Installed only for targets that need them.",
    implementation = _python_environment_impl,
    attrs = {
        "_installer": attr.label(default = "//tools:conda_env.sh"),
        "_lock": attr.label(default = "//tools:locks/test.txt"),
    },
    environ = ["TENSORD_CACHE", "XDG_CACHE_HOME"],
)

_SERVER = "//runtime/rpc:tensord"
_SERVER_ENV = {"TENSORD": "$(rootpath %s)" % _SERVER}

def tensord_py_binary(name, main, data = [], env = {}, **kwargs):
    """A script for `bazel run`. It finds the server in $TENSORD."""
    native.sh_binary(
        name = name,
        srcs = [_PYTHON],
        args = ["$(rootpath %s)" % main],
        data = data + [main, _SERVER],
        env = _SERVER_ENV | env,
        **kwargs
    )

def tensord_py_test(name, srcs, data = [], env = {}, **kwargs):
    """One pytest process over `srcs`. It finds the server in $TENSORD, and obeys --test_filter."""
    native.sh_test(
        name = name,
        srcs = ["//tools:pytest.sh"],
        args = ["$(rootpath %s)" % file for file in [_PYTHON] + srcs],
        data = data + srcs + [_PYTHON, _SERVER, "//:pyproject.toml"],
        env = _SERVER_ENV | env,
        **kwargs
    )
