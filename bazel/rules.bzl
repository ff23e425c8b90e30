"""Library and protobuf macros. Every header is included as "tensord/PACKAGE/FILE"."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

# GCC reports maybe-uninitialized falsely inside absl::InlinedVector.
COPTS = ["-Wall", "-Wno-sign-compare", "-Wno-maybe-uninitialized", "-Werror=return-type", "-Werror=unused-result"]
TEST_COPTS = COPTS + ["-O0", "-U_FORTIFY_SOURCE"]

def _with_prelude(prelude, copts, deps):
    """These attributes, with a header of prelude.bzl precompiled if the compiler is GCC."""

    def if_gcc(values):
        return select({Label("//bazel:clang"): [], "//conditions:default": values})

    # Without -fpch-deps, Bazel would not know that the object depends on the prelude's headers.
    return {
        "copts": copts + if_gcc(["-fpch-deps", "-include", "tensord_%s.h" % prelude]),
        "deps": deps + [Label("//bazel:cxx17")] + if_gcc([Label("//bazel:" + prelude)]),
    }

def tensord_cc_library(name, deps = [], copts = [], stable = False, tags = [], **kwargs):
    """A library. Unless it is `stable` it has the tag "unstable", and any release may change it."""
    cc_library(
        name = name,
        tags = tags + ([] if stable else ["unstable"]),
        linkstatic = True,
        include_prefix = "tensord/" + native.package_name(),
        **(kwargs | _with_prelude("library_prelude", COPTS + copts, deps))
    )

def tensord_cc_test(name, deps, srcs = None, size = "small", **kwargs):
    """A googletest program, by default from NAME.cc. Unoptimized, which halves its build time."""
    cc_test(
        name = name,
        size = size,
        srcs = srcs or [name + ".cc"],
        **(kwargs | _with_prelude("test_prelude", TEST_COPTS, deps + [Label("@com_google_googletest//:gtest_main")]))
    )

def tensord_cc_benchmark(name, deps):
    """A Google Benchmark program, from NAME.cc."""
    cc_binary(
        name = name,
        testonly = True,
        srcs = [name + ".cc"],
        **_with_prelude("library_prelude", COPTS, deps + [Label("@com_google_benchmark//:benchmark_main")])
    )

_ProtoSourcesInfo = provider("The .proto files that a target makes importable.", fields = ["files"])

def _import_path(file):
    return "tensord/%s/%s" % (file.owner.package, file.owner.name)

def _codegen_impl(ctx):
    src = ctx.file.src
    protos = depset([src], transitive = [d[_ProtoSourcesInfo].files for d in ctx.attr.deps])
    stem = _import_path(src).removesuffix(".proto")
    kinds = [".pb", ".grpc.pb"] if ctx.attr.grpc else [".pb"]
    hdrs = [ctx.actions.declare_file("gen/" + stem + kind + ".h") for kind in kinds]
    srcs = [ctx.actions.declare_file("gen/" + stem + kind + ".cc") for kind in kinds]
    out_dir = hdrs[0].path.removesuffix("/" + stem + ".pb.h")

    args = ctx.actions.args()
    for proto in protos.to_list():
        args.add("-I%s=%s" % (_import_path(proto), proto.path))
    args.add("-I" + ctx.files._well_known[0].path.rpartition("/google/protobuf/")[0])
    args.add("--cpp_out=" + out_dir)
    if ctx.attr.grpc:
        args.add("--plugin=protoc-gen-grpc=" + ctx.executable._plugin.path)
        args.add("--grpc_out=" + out_dir)
    args.add(_import_path(src))
    ctx.actions.run(
        executable = ctx.executable._protoc,
        arguments = [args],
        inputs = depset(ctx.files._well_known, transitive = [protos]),
        tools = [ctx.executable._plugin],
        outputs = hdrs + srcs,
        mnemonic = "Protoc",
    )
    return [DefaultInfo(files = depset(srcs)), OutputGroupInfo(hdrs = hdrs, messages = srcs[:1], stubs = srcs[1:]), _ProtoSourcesInfo(files = protos)]

def _tool(label):
    return attr.label(default = label, executable = True, allow_files = True, cfg = "exec")

_codegen = rule(
    implementation = _codegen_impl,
    attrs = {
        "deps": attr.label_list(providers = [_ProtoSourcesInfo]),
        "grpc": attr.bool(),
        "src": attr.label(allow_single_file = [".proto"]),
        "_plugin": _tool("@com_github_grpc_grpc//src/compiler:grpc_cpp_plugin"),
        "_protoc": _tool("@com_google_protobuf//:protoc"),
        "_well_known": attr.label(default = "@com_google_protobuf//:well_known_type_protos"),
    },
)

def tensord_proto_library(name, src, deps = [], grpc = False, **kwargs):
    """Generates and compiles C++ for one .proto file.

    Args:
      name: Name of the resulting cc_library.
      src: The .proto file.
      deps: Other tensord_proto_library targets, each written with its colon.
      grpc: Whether to generate service stubs too. NAME_descriptor is then the file without them,
        which is linked even if unused, so that gRPC's reflection finds it.
      **kwargs: Common attributes, such as visibility.
    """
    _codegen(name = name + "_gen", src = src, deps = [d + "_gen" for d in deps], grpc = grpc, **kwargs)
    native.filegroup(name = name + "_hdrs", srcs = [name + "_gen"], output_group = "hdrs")

    def library(target, srcs, deps, **attributes):
        cc_library(
            name = target,
            srcs = srcs,
            hdrs = [name + "_hdrs"],
            includes = ["gen"],
            linkstatic = True,
            **(kwargs | attributes | _with_prelude("library_prelude", [], deps))
        )

    deps = deps + [Label("@com_google_protobuf//:protobuf")]
    if not grpc:
        library(name, [name + "_gen"], deps)
        return
    for group in ["messages", "stubs"]:
        native.filegroup(name = name + "_" + group, srcs = [name + "_gen"], output_group = group)
    library(name + "_descriptor", [name + "_messages"], deps, alwayslink = True)
    library(name, [name + "_stubs"], [name + "_descriptor", Label("@com_github_grpc_grpc//:grpc++")])
