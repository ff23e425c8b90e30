"""deploy/slurm/train.sbatch under a real Slurm. Skipped without root, slurm-wlm or munge."""

load("//bazel:python.bzl", "tensord_py_test")

[
    tensord_py_test(
        name = name + "_test",
        size = "enormous" if slow else "large",
        srcs = ["test_%s.py" % name],
        data = [
            "conftest.py",
            "programs/call.py",
            "programs/count.py",
            "programs/strategy.py",
            "programs/wait.sh",
            "slurm_site.py",
            "//deploy:slurm",
            "//packaging:python_package",
            "//tests/kit",
        ],
        slow = slow,
        tags = [
            "no-sandbox",  # It makes namespaces and changes its user.
            "package",  # A sanitizer's memory would pass the jobs' limits.
        ],
    )
    for name, slow in [
        ("jobs", False),
        ("more_jobs", True),
    ]
]
