"""A copy of examples/embedding outside the checkout, and the ways in which it can use tensord."""

import dataclasses
import pathlib
import shutil
import subprocess

import bazel_tests
import repo
from example_programs import EXAMPLE

# Stands for a consumer's own build of a library. The target "own" shows that it is the one in use.
OWN_LIBRARY = """
load("@rules_cc//cc:defs.bzl", "cc_library")
package(default_visibility = ["//visibility:public"])
cc_library(name = "own", hdrs = glob(["include/**"]), includes = ["include"], linkopts = {linkopts})
[cc_library(name = name, deps = [":own"]) for name in {targets}]
"""
# Folder: its targets, header folders and shared libraries.
OWN_LIBRARIES = {
    "googletest": (["gtest", "gtest_main"], ["gmock", "gtest"], ["gmock_main", "gmock", "gtest"]),
    "highway": (["hwy"], ["hwy"], ["hwy"]),
}


@dataclasses.dataclass(frozen=True)
class Variant:
    overlay: str | None = None  # A folder of the example's variants/, whose files take precedence.
    repository: str = "tensord"
    bzlmod: bool = False  # For Bazel 7. Bazel 9 has nothing else.


def commit_working_tree(folder: pathlib.Path) -> None:
    """Makes a git repository of the checkout's files, committed or not."""
    for file in repo.files():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(repo.ROOT / file, folder / file)
    git = ["git", "-c", "user.name=CI", "-c", "user.email=ci@localhost"]
    for command in "init -q -b main", "add -A", "commit -q --no-gpg-sign -m Snapshot":
        subprocess.run([*git, *command.split()], cwd=folder, check=True)


def write_own_libraries(scratch: pathlib.Path) -> None:
    prefix = repo.conda_prefix("libs")
    for name, (targets, headers, libraries) in OWN_LIBRARIES.items():
        for folder in headers:
            shutil.copytree(f"{prefix}/include/{folder}", scratch / name / "include" / folder)
        linkopts = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", *(f"-l{x}" for x in libraries)]
        (scratch / name / "BUILD").write_text(
            OWN_LIBRARY.format(linkopts=linkopts, targets=targets)
        )
        (scratch / name / "WORKSPACE").touch()


class Workspace:
    """A copy of the example in `scratch`, which becomes each variant in turn."""

    def __init__(self, scratch: pathlib.Path, bazel_version: int) -> None:
        self.folder = scratch / "example"
        self.output_base = scratch / "output"
        self._scratch = scratch
        self._tensord = scratch / "tensord"
        self._bazel = [
            *("env", f"TENSORD_BAZEL={bazel_version}"),
            *(f"{repo.ROOT}/tools/bazel", f"--output_base={self.output_base}"),
        ]
        self._flags: list[str] = []
        self.folder.mkdir()
        commit_working_tree(self._tensord)
        write_own_libraries(scratch)

    def become(self, variant: Variant) -> None:
        overlay = (EXAMPLE / "variants" / variant.overlay).iterdir() if variant.overlay else []
        for file in [*filter(pathlib.Path.is_file, EXAMPLE.iterdir()), *overlay]:
            text = file.read_text().replace("@tensord//", f"@{variant.repository}//")
            for placeholder in "../..", "/path/to/tensord":
                text = text.replace(placeholder, str(self._tensord))
            (self.folder / file.name).write_text(text)
        # The sandbox hides the temporary folder unless it is mounted.
        self._flags = ["--compilation_mode=fastbuild", f"--sandbox_add_mount_pair={self._scratch}"]
        if variant.bzlmod:
            self._flags += repo.output(
                "tools/offline_modules.sh", "7", f"{self._scratch}/modules"
            ).splitlines()

    def bazel(self, verb: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Both streams are in `stdout`."""
        command = [*self._bazel, verb, *self._flags, *arguments]
        return subprocess.run(
            command, cwd=self.folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    def succeeds(self, verb: str, *arguments: str) -> bool:
        command = [*self._bazel, verb, *self._flags, *arguments]
        return subprocess.run(command, cwd=self.folder).returncode == 0

    def test(self, *targets: str) -> bazel_tests.Results:
        command = [*self._bazel, "test", *self._flags, "--test_output=errors", *targets]
        return bazel_tests.check(command, self.folder)

    def shut_down(self) -> None:
        subprocess.run([*self._bazel, "shutdown"], cwd=self.folder)
