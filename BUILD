# Everything in this repository. Nothing is visible outside it but the server binary.
package_group(
    name = "internal",
    packages = ["//..."],
)

exports_files(["pyproject.toml"])
