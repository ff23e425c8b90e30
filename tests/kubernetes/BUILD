"""Tests of deploy/Dockerfile and deploy/kubernetes. docs/kubernetes.md says what is real in them."""

load("//bazel:python.bzl", "tensord_py_test")

filegroup(
    name = "support",
    srcs = [
        "cluster_dns.py",
        "conftest.py",
        "container.py",
        "control_plane.py",
        "enter_container.py",
        "images.py",
        "node.py",
        "pod_inputs.py",
        "pod_runner.py",
        "probes.py",
        "sandbox.py",
        "//deploy",
        "//tests/kit",
    ],
)

TAGS = [
    "no-sandbox",  # They make namespaces and change their user.
    "package",
]

tensord_py_test(
    name = "image_test",
    srcs = ["test_image.py"],
    data = [
        ":support",
        "//:package",
    ],
    env = {"TARBALL": "$(rootpath //:package)"},
    tags = TAGS,
)

# One process, so that there is one API server.
tensord_py_test(
    name = "manifests_test",
    size = "enormous",
    srcs = [
        "test_training.py",
        "test_validation.py",
    ],
    data = [
        "tfjob_crd.yaml",
        "tfjob_operator.py",
        "train.py",
        "train_strategy.py",
        "train_task.py",
        ":support",
        "//:docs/kubernetes.md",
        "//:package",
        "//:wheel",
        "@tensord_kubernetes_env//:etcd",
        "@tensord_kubernetes_env//:kube-apiserver",
        "@tensord_kubernetes_env//:kube-controller-manager",
        "@tensord_kubernetes_env//:kubectl",
    ],
    env = {
        "KUBECTL": "$(rootpath @tensord_kubernetes_env//:kubectl)",
        "TARBALL": "$(rootpath //:package)",
        "WHEEL": "$(rootpath //:wheel)",
    },
    slow = True,
    tags = TAGS,
)
