"""Presents conda-forge's prebuilt libraries under their usual Bazel labels."""

_LOADS = """load("@rules_cc//cc:defs.bzl", "cc_library")
load("%s", "system_folder")
""" % str(Label(":system_folder.bzl"))
_PUBLIC = 'package(default_visibility = ["//visibility:public"])\n'

def _libs_prefix(ctx):
    prefix = ctx.os.environ.get("TENSORD_LIBS_PREFIX")
    if prefix:
        return prefix
    ctx.read(ctx.attr._lock)  # Reading the lock makes an edit refetch this repository.
    result = ctx.execute([ctx.path(ctx.attr._installer), "libs"], timeout = 1800)
    if result.return_code:
        fail("Cannot install tensord's libraries: " + result.stderr)
    return result.stdout.strip()

def _shared_objects(ctx, libdir, patterns):
    files = sorted([f.basename for f in ctx.path(libdir).readdir() if f.basename.endswith(".so")])
    found = []
    for pattern in patterns:
        if pattern.endswith("*"):
            matches = [f for f in files if f.startswith("lib" + pattern[:-1])]
        else:
            matches = [f for f in files if f == "lib%s.so" % pattern]
        if not matches:
            fail("No shared library matches '%s' in %s" % (pattern, libdir))
        found += [libdir + "/" + f for f in matches]
    return found

def _prebuilt_impl(ctx):
    prefix = _libs_prefix(ctx)
    libdir = prefix + "/lib"
    for entry in ctx.attr.headers:
        source, target = "/".join([prefix, ctx.attr.header_folder, entry]), "include/" + entry
        if not ctx.attr.append:
            ctx.symlink(source, target)
        elif ctx.execute(["mkdir", "-p", "include"]).return_code or ctx.execute(["cp", "-R", source, target]).return_code:
            fail("Cannot copy " + source)
    for header, text in ctx.attr.append.items():
        ctx.file("include/" + header, ctx.read("include/" + header) + text, executable = False, legacy_utf8 = False)
    builds = {"": [_LOADS, _PUBLIC, 'system_folder(name = "_system", path = "include")\n']}
    builds[""].append('cc_library(name = "_headers", hdrs = glob(["include/**"]), includes = ["include"], defines = %r, deps = %r)\n' % (ctx.attr.defines, ctx.attr.deps + [":_system"]))
    builds[""].append(ctx.attr.extra_build)
    for name, spec in ctx.attr.libraries.items():
        libs = _shared_objects(ctx, libdir, [s for s in spec if not s.startswith(":")])
        linkopts = libs + ["-L" + libdir, "-Wl,-rpath," + libdir, "-pthread"] if libs else []
        deps = [":_headers"] + [s for s in spec if s.startswith(":")]
        builds[""].append("cc_library(name = %r, linkopts = %r, deps = %r)\n" % (name, linkopts, deps))
    aliases = dict(ctx.attr.aliases)
    for label, program in ctx.attr.programs.items():
        ctx.symlink(prefix + "/bin/" + program, "bin/" + program)
        aliases[label] = "bin/" + program
        builds[""].append('exports_files(["bin/%s"])\n' % program)
    for label, actual in aliases.items():
        package, name = label.split(":")
        builds.setdefault(package, [_PUBLIC]).append('alias(name = %r, actual = "//:%s")\n' % (name, actual))
    for package, lines in builds.items():
        ctx.file(package + "/BUILD" if package else "BUILD", "".join(lines))

prebuilt_repository = repository_rule(
    implementation = _prebuilt_impl,
    attrs = {
        "aliases": attr.string_dict(doc = "'package:name' to a target of the root package."),
        "append": attr.string_dict(doc = "Header to text added at its end, in a private copy."),
        "defines": attr.string_list(doc = "Macros that every user of the headers must see."),
        "deps": attr.string_list(doc = "Labels that the headers need."),
        "extra_build": attr.string(doc = "Text for the root BUILD file."),
        "header_folder": attr.string(default = "include", doc = "Relative to the prefix."),
        "headers": attr.string_list(doc = "Entries of the header folder."),
        "libraries": attr.string_list_dict(doc = "Target to library names ('x*' matches a prefix) and ':sibling' targets."),
        "programs": attr.string_dict(doc = "'package:name' to a file of the prefix's bin directory."),
        "_installer": attr.label(default = "//tools:conda_env.sh"),
        "_lock": attr.label(default = "//tools:locks/libs.txt"),
    },
    environ = ["TENSORD_CACHE", "TENSORD_LIBS_PREFIX", "XDG_CACHE_HOME"],
)
