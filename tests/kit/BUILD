filegroup(
    name = "kit",
    srcs = [
        "cluster.py",
        "http_relay.py",
        "identity.py",
        "object_mount.py",
        "object_store.py",
        "stock_server.py",
        "wire.py",
    ],
    visibility = [
        "//benchmarks:__pkg__",
        "//packaging:__pkg__",
        "//tests:__subpackages__",
    ],
)

exports_files(
    ["stock_server.py"],
    visibility = ["//tests:__subpackages__"],
)
