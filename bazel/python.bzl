"""Python programs and tests, run by the interpreter of tools/locks/test.txt."""

load(":script.bzl", "script_binary", "script_test")

_PYTHON = "@tensord_test_env//:python"

_WRAPPER = """#!/bin/sh
export PYTHONDONTWRITEBYTECODE=1 PYTHONNOUSERSITE=1
exec '%s/bin/python' "$@"
"""

def _install(ctx):
    ctx.watch(ctx.attr.lock)
    name = ctx.attr.lock.name.removeprefix("locks/").removesuffix(".txt")
    result = ctx.execute([ctx.path(ctx.attr._installer), name], timeout = 3600)
    if result.return_code:
        fail("Cannot install the environment %s: " % name + result.stderr)
    prefix = result.stdout.strip()
    ctx.watch(prefix + "/.complete")  # Installs again after the cache is deleted.
    return prefix

def _python_environment_impl(ctx):
    ctx.file("python", _WRAPPER % _install(ctx))
    ctx.file("BUILD", 'exports_files(["python"])\n')

python_environment = repository_rule(
    doc = "An interpreter with stock TensorFlow. Installed only for targets that need it.",
    implementation = _python_environment_impl,
    attrs = {
        "lock": attr.label(default = "//tools:locks/test.txt"),
        "_installer": attr.label(default = "//tools:conda_env.sh"),
    },
    environ = ["TENSORD_CACHE", "XDG_CACHE_HOME"],
)

def _program_environment_impl(ctx):
    prefix = _install(ctx)
    for program in ctx.attr.programs:
        ctx.file(program, '#!/bin/sh\nexec \'%s/bin/%s\' "$@"\n' % (prefix, program))
    ctx.file("BUILD", "exports_files(%r)\n" % ctx.attr.programs)

program_environment = repository_rule(
    doc = "Programs from a lock, each as a target of its name. Installed only for targets that need it.",
    implementation = _program_environment_impl,
    attrs = {
        "lock": attr.label(mandatory = True),
        "programs": attr.string_list(mandatory = True),
        "_installer": attr.label(default = "//tools:conda_env.sh"),
    },
    environ = ["TENSORD_CACHE", "XDG_CACHE_HOME"],
)

# By the name of its lock, the variable in which a test finds each older TensorFlow's interpreter.
_OLDER_PYTHONS = {
    "tf1_14": "TF1_PYTHON",
    "tf2_15": "ESTIMATOR_PYTHON",
    "tf2_4": "TF24_PYTHON",
}

# `//...` leaves these out, so that it installs nothing for them. tools/slow_tests.sh runs them.
_SLOW_TAGS = ["manual", "slow"]

_SERVER = "//runtime/rpc:tensord"
_SERVER_ENV = {"TENSORD": "$(rootpath %s)" % _SERVER}

def tensord_py_binary(name, main, data = [], env = {}, **kwargs):
    """A script for `bazel run`. It finds the server in $TENSORD."""
    script_binary(
        name = name,
        program = _PYTHON,
        args = ["$(rootpath %s)" % main],
        data = data + [main, _SERVER],
        env = _SERVER_ENV | env,
        **kwargs
    )

def tensord_py_test(name, srcs, data = [], env = {}, older = [], slow = False, tags = [], **kwargs):
    """One pytest process over `srcs`. It finds the server in $TENSORD, and obeys --test_filter.

    Args:
      name: As for any test.
      srcs: The files of tests.
      data: As for any test.
      env: As for any test.
      older: The keys of _OLDER_PYTHONS that it needs.
      slow: Whether it is left to tools/slow_tests.sh.
      tags: As for any test.
      **kwargs: For the script_test.
    """
    pythons = {_OLDER_PYTHONS[lock]: "@tensord_%s_env//:python" % lock for lock in older}
    script_test(
        name = name,
        program = "//tools:pytest.sh",
        args = ["$(rootpath %s)" % file for file in [_PYTHON] + srcs],
        data = data + srcs + pythons.values() + [_PYTHON, _SERVER, "//:pyproject.toml"],
        env = _SERVER_ENV | {key: "$(rootpath %s)" % file for key, file in pythons.items()} | env,
        tags = tags + (_SLOW_TAGS if slow else []),
        **kwargs
    )
