"""tensord's dependencies. Stable: later releases keep tensord_deps and deps_extension working."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load(":prebuilt.bzl", "prebuilt_repository")
load(":version.bzl", "version_repository")

# Add only labels that Abseil's own BUILD files have, or source overrides will break.
_ABSL_TARGETS = {
    "algorithm": "container",
    "base": "base config core_headers endian no_destructor",
    "cleanup": "cleanup",
    "container": "btree fixed_array flat_hash_map flat_hash_set inlined_vector linked_hash_map linked_hash_set node_hash_map",
    "crc": "crc32c",
    "debugging": "symbolize",
    "flags": "commandlineflag config flag parse reflection usage",
    "functional": "any_invocable function_ref",
    "hash": "hash",
    "log": "check flags globals initialize log log_sink log_sink_registry",
    "memory": "memory",
    "numeric": "bits int128",
    "random": "random",
    "status": "status statusor",
    "strings": "cord str_format string_view strings",
    "synchronization": "synchronization",
    "time": "time",
    "types": "span",
}

# Repository: its headers, and the shared libraries of each target.
_PLAIN_LIBRARIES = {
    "aws_c_s3": (["aws"], {"headers": [], "s3": ["aws-c-s3"]}),
    "boringssl": (["openssl"], {"crypto": ["crypto"], "ssl": ["ssl", ":crypto"]}),  # OpenSSL.
    "com_google_benchmark": (["benchmark"], {"benchmark_main": ["benchmark_main", "benchmark"]}),
    "com_google_crc32c": (["crc32c"], {"crc32c": ["crc32c"]}),
    "com_google_leveldb": (["leveldb"], {"leveldb": ["leveldb"]}),
    "cpp_httplib": (["httplib.h"], {"httplib": []}),
    "giflib": (["gif_lib.h"], {"gif": ["gif"]}),
    "highway": (["hwy"], {"hwy": ["hwy"]}),
    "libgcrypt": (["gcrypt.h", "gpg-error.h"], {"gcrypt": ["gcrypt"]}),
    "libjpeg_turbo": (["jconfig.h", "jerror.h", "jmorecfg.h", "jpeglib.h", "turbojpeg.h"], {"jpeg": ["turbojpeg", "jpeg"]}),
    "libpng": (["png.h", "pngconf.h", "pnglibconf.h"], {"png": ["png"]}),
    "libsodium": (["sodium", "sodium.h"], {"sodium": ["sodium"]}),
    "nghttp2": (["nghttp2"], {"nghttp2": ["nghttp2"]}),
    "onednn": (["oneapi"], {"dnnl": ["dnnl"]}),
    "snappy": (["snappy.h", "snappy-stubs-public.h"], {"snappy": ["snappy"]}),
    "sqlite": (["sqlite3.h"], {"sqlite": ["sqlite3"]}),
    "utf8proc": (["utf8proc.h"], {"utf8proc": ["utf8proc"]}),
    "zlib": (["zconf.h", "zlib.h"], {"zlib": ["z"]}),
}

_ABSL = "@com_google_absl//absl/base"

def tensord_deps():
    """Declares the libraries that tensord's targets name, except those already declared.

    The prebuilt Abseil, protobuf, gRPC and RE2 link each other, so replace all four or none.
    """
    maybe(version_repository, name = "tensord_version")
    maybe(
        prebuilt_repository,
        name = "com_google_absl",
        headers = ["absl"],
        # The libraries are unsanitized release builds, so their headers must think the same.
        defines = ["NDEBUG", "GRPC_ASAN_SUPPRESSED", "GRPC_TSAN_SUPPRESSED"],
        append = {"absl/base/config.h": "#undef ABSL_HAVE_ADDRESS_SANITIZER\n#undef ABSL_HAVE_THREAD_SANITIZER\n"},
        libraries = {"_all": ["absl_*"]},
        aliases = {
            "absl/%s:%s" % (package, name): "_all"
            for package, names in _ABSL_TARGETS.items()
            for name in names.split(" ")
        },
    )
    maybe(
        prebuilt_repository,
        name = "com_google_protobuf",
        headers = ["google/protobuf", "utf8_range.h", "utf8_validity.h"],
        libraries = {"protobuf": ["protobuf", "utf8_validity"]},
        programs = {":protoc": "protoc"},
        extra_build = 'filegroup(name = "well_known_type_protos", srcs = glob(["include/google/protobuf/*.proto"]))\n',
        deps = [_ABSL],
    )
    maybe(
        prebuilt_repository,
        name = "com_github_grpc_grpc",
        headers = ["grpc", "grpcpp"],
        libraries = {
            "grpc++": ["grpc++", "grpc", "gpr"],
            "grpc++_reflection": ["grpc++_reflection", ":grpc++"],
        },
        programs = {"src/compiler:grpc_cpp_plugin": "grpc_cpp_plugin"},
        deps = [_ABSL, "@com_google_protobuf//:protobuf"],
    )
    maybe(
        prebuilt_repository,
        name = "com_google_googletest",
        headers = ["gmock", "gtest"],
        libraries = {"gtest": ["gmock", "gtest"], "gtest_main": ["gmock_main", ":gtest"]},
    )
    maybe(
        prebuilt_repository,
        name = "com_googlesource_code_re2",
        headers = ["re2"],
        libraries = {"re2": ["re2"]},
        deps = [_ABSL],
    )
    maybe(
        prebuilt_repository,
        name = "eigen",
        header_folder = "include/eigen3",
        headers = ["Eigen", "unsupported"],
        libraries = {"eigen": []},
    )
    for name, (headers, libraries) in _PLAIN_LIBRARIES.items():
        maybe(prebuilt_repository, name = name, headers = headers, libraries = libraries)

def _deps_extension_impl(ctx):
    tensord_deps()
    return ctx.extension_metadata(reproducible = True)

deps_extension = module_extension(
    doc = "tensord_deps for bzlmod. The root module replaces a library with override_repo.",
    implementation = _deps_extension_impl,
)
