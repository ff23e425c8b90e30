"""The rules behind //:package, //:wheel and //:release."""

def _file(default = None):
    return attr.label(default = default, allow_single_file = True)

def _run_script(ctx, output, inputs, mnemonic):
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = [file.path for file in [ctx.file._script, output] + inputs],
        inputs = [ctx.file._script] + inputs,
        outputs = [output],
        mnemonic = mnemonic,
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([output]))]

_PYTHON = "@tensord_package_env//:python"

def _tarball_impl(ctx):
    inputs = [ctx.file.binary, ctx.file._plugin, ctx.file._catalog, ctx.file._sobol_licence]
    return _run_script(ctx, ctx.outputs.out, inputs, "Tarball")

tensord_tarball = rule(
    doc = "A server binary with the libraries that it loads, except glibc, their licences, and the plug-in for s3://.",
    implementation = _tarball_impl,
    attrs = {
        "binary": _file(),
        "out": attr.output(mandatory = True),
        "_catalog": _file("@tensord_package_env//:catalog.json"),
        "_plugin": _file("//platform/bucket:libtensord_s3.so"),
        "_python": _file(_PYTHON),
        "_script": _file("//packaging:make_tarball.py"),
        "_sobol_licence": _file("//lib/kernels/random:JOE_KUO_LICENSE"),
    },
)

def _wheel_impl(ctx):
    glibc = ctx.var.get("wheel_glibc", ctx.attr.glibc).replace(".", "_")
    name = "tensord-%s-py3-none-manylinux_%s_x86_64.whl" % (ctx.attr.version, glibc)
    return _run_script(ctx, ctx.actions.declare_file(name), [ctx.file.tarball] + ctx.files.srcs, "Wheel")

tensord_wheel = rule(
    doc = """A tarball's contents and the Python package, as a wheel.

    Bazel must know the file's name before anything is built, so `version` and `glibc` are stated,
    and the build fails if the binary contradicts them.
    """,
    implementation = _wheel_impl,
    attrs = {
        "glibc": attr.string(mandatory = True, doc = "The oldest that will do. --define=wheel_glibc=2.N overrides it."),
        "srcs": attr.label_list(allow_files = True, doc = "The files of the Python package."),
        "tarball": _file(),
        "version": attr.string(mandatory = True),
        "_python": _file(_PYTHON),
        "_script": _file("//packaging:make_wheel.py"),
    },
)

def _release_impl(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    return _run_script(ctx, folder, [ctx.file.tarball, ctx.file.wheel], "Release")

tensord_release = rule(
    doc = "A folder of the target's name, with both packages and SHA256SUMS.",
    implementation = _release_impl,
    attrs = {
        "tarball": _file(),
        "wheel": _file(),
        "_python": _file(_PYTHON),
        "_script": _file("//packaging:make_release.py"),
    },
)
