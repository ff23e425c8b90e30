"""How //:package, //:wheel and //:release are made, and their tests. See docs/packaging.md."""

load("//bazel:python.bzl", "tensord_py_test")

exports_files(
    [
        "make_catalog.py",
        "make_release.py",
        "make_tarball.py",
        "make_wheel.py",
    ],
    visibility = ["//:__pkg__"],
)

filegroup(
    name = "python_package",
    srcs = [
        "python/tensord/__init__.py",
        "python/tensord/_buckets.py",
        "python/tensord/_callbacks.py",
        "python/tensord/_import_hook.py",
        "python/tensord/_install.py",
        "python/tensord/_launch.py",
        "python/tensord/_process.py",
        "python/tensord/_py_func.py",
        "python/tensord/_server.py",
        "python/tensord/_sigterm.py",
        "python/tensord/_site/sitecustomize.py",
        "python/tensord/_stock_api.py",
        "python/tensord/_task.py",
        "python/tensord/embedding/__init__.py",
        "python/tensord/embedding/_bodies.py",
        "python/tensord/embedding/_checkpoint.py",
        "python/tensord/embedding/_inputs.py",
        "python/tensord/embedding/_layer.py",
        "python/tensord/embedding/_optimizers.py",
        "python/tensord/embedding/_parts.py",
        "python/tensord/embedding/_proxy.py",
        "python/tensord/embedding/_rows.py",
        "python/tensord/embedding/_shard.py",
        "python/tensord/embedding/_stock.py",
        "python/tensord/embedding/_table.py",
        "python/tensord/embedding/_warm_start.py",
        "python/tensord/embedding/_wrap.py",
        "python/tensord/py.typed",
        "python/tensord/recovery.py",
        "python/tensord/run.py",
    ],
    visibility = [
        "//:__pkg__",
        "//benchmarks:__pkg__",
        "//examples:__pkg__",
        "//tests:__subpackages__",
    ],
)

# One process, so that TensorFlow is imported and each package is installed only once.
tensord_py_test(
    name = "packages_test",
    size = "large",
    srcs = [
        "bucket_test.py",
        "launcher_test.py",
        "py_func_test.py",
        "recovery_test.py",
        "release_test.py",
        "run_test.py",
        "server_alone_test.py",
        "server_with_tensorflow_test.py",
        "tarball_test.py",
        "wheel_test.py",
    ],
    data = [
        "conftest.py",
        "make_tarball.py",
        "make_wheel.py",
        "programs/aliases.py",
        "programs/python_in_graphs.py",
        "training.py",
        "//:MODULE.bazel",
        "//:package",
        "//:release",
        "//:wheel",
        "//examples:programs",
        "//tests/kit",
        "@tensord_package_env//:catalog.json",
        "@tensord_package_env//:python",
    ],
    env = {
        "CATALOG": "$(rootpath @tensord_package_env//:catalog.json)",
        "PACKAGE_PYTHON": "$(rootpath @tensord_package_env//:python)",
        "RELEASE": "$(rootpath //:release)",
        "TARBALL": "$(rootpath //:package)",
        "TF_CPP_MIN_LOG_LEVEL": "2",
        "WHEEL": "$(rootpath //:wheel)",
    },
    tags = ["package"],
)

# Every example on each package, where :packages_test runs one.
tensord_py_test(
    name = "release_whole_test",
    size = "large",
    srcs = ["release_test.py"],
    data = [
        "conftest.py",
        "//:MODULE.bazel",
        "//:package",
        "//:release",
        "//:wheel",
        "//examples:programs",
    ],
    env = {
        "ALL_EXAMPLES": "1",
        "RELEASE": "$(rootpath //:release)",
        "TARBALL": "$(rootpath //:package)",
        "WHEEL": "$(rootpath //:wheel)",
    },
    slow = True,
    tags = ["package"],
)

tensord_py_test(
    name = "launcher_older_test",
    size = "enormous",
    srcs = ["launcher_test.py"],
    data = [
        "conftest.py",
        "programs/aliases.py",
        "programs/python_in_graphs.py",
        "//:wheel",
        "//examples:jobs",
        "//tests/kit",
    ],
    env = {
        "TF_CPP_MIN_LOG_LEVEL": "2",
        "WHEEL": "$(rootpath //:wheel)",
    },
    older = [
        "tf1_14",
        "tf2_4",
        "tf2_15",
    ],
    slow = True,
    tags = ["package"],
)
