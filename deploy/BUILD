filegroup(
    name = "deploy",
    srcs = [
        "Dockerfile",
        "kubernetes/job.yaml",
        "kubernetes/tfjob.yaml",
    ],
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "slurm",
    srcs = ["slurm/train.sbatch"],
    visibility = ["//tests/slurm:__pkg__"],
)

filegroup(
    name = "prometheus",
    srcs = [
        "prometheus/alerts.yaml",
        "prometheus/alerts_test.yaml",
    ],
    visibility = ["//tests/monitoring:__pkg__"],
)
