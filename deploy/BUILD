filegroup(
    name = "deploy",
    srcs = [
        "kubernetes/statefulsets.yaml",
        "kubernetes/tfjob.yaml",
        "slurm/train.sbatch",
    ],
    visibility = ["//tests:__subpackages__"],
)
