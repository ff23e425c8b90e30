"""Uses tensord as other workspaces do, from copies of examples/embedding outside the checkout.

The whole library is compiled once, unoptimized. Each other way to depend on it analyses the whole
example, but compiles only a small test and one .proto file. All share one Bazel server.
"""

import dataclasses
import os
import pathlib
import shutil
import subprocess
import tempfile

import bazel_tests
import cluster
import repo

EXAMPLE = repo.ROOT / "examples/embedding"
SMALL_TEST = "//:bundled_file_system_test"
RUN_SECONDS = 300

# Stands for a consumer's own build of a library. The target "own" shows that it is the one in use.
OWN_LIBRARY = """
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
    bzlmod: bool = False


VARIANTS = {
    "own libraries": Variant(overlay="own_libraries"),
    "git_repository": Variant(overlay="git", repository="ml_runtime"),
    "bzlmod": Variant(bzlmod=True),
    "bzlmod, own libraries": Variant(overlay="own_libraries", bzlmod=True),
}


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

    def __init__(self, scratch: pathlib.Path) -> None:
        self.folder = scratch / "example"
        self.output_base = scratch / "output"
        self._scratch = scratch
        self._tensord = scratch / "tensord"
        self._bazel = [f"{repo.ROOT}/tools/bazel", f"--output_base={self.output_base}"]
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
                "tools/offline_modules.sh", f"{self._scratch}/modules"
            ).split()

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


def runs(*command: str | pathlib.Path) -> bool:
    try:
        return subprocess.run(command, timeout=RUN_SECONDS).returncode == 0
    except (OSError, subprocess.TimeoutExpired) as error:
        print(error)
        return False


def python_client_runs(workspace: Workspace) -> bool:
    os.environ["TENSORD"] = str(workspace.folder / "bazel-bin/server")
    python = f"{repo.conda_prefix('test')}/bin/python"
    try:
        with cluster.Cluster({"worker": 1}, layout="all") as tasks:
            return runs(python, workspace.folder / "client.py", tasks.target("worker"))
    except (OSError, RuntimeError) as error:
        print(error)
        return False


def check_example(workspace: Workspace) -> bazel_tests.Results:
    workspace.become(Variant())
    yield from workspace.test("//...")
    programs = workspace.folder / "bazel-bin"
    yield "train", runs(programs / "train")
    yield "server check", runs(programs / "server", "check", "bundled://model.pbtxt")
    yield "client.py", python_client_runs(workspace)

    (workspace.folder / ".bazelrc").write_text("common --noenable_bzlmod\n")
    log = workspace.bazel("build", "--nobuild", "//...").stdout
    yield "a missing -std=c++17 is one error", log.count("Error in fail: tensord needs C++17") == 1


def check_variant(workspace: Workspace, variant: Variant) -> bazel_tests.Results:
    workspace.become(variant)
    yield "analysis", workspace.succeeds("build", "--nobuild", "//...")
    yield from workspace.test(SMALL_TEST, f"@{variant.repository}//protobuf:error_codes")
    if variant.overlay == "own_libraries":
        path = workspace.bazel("cquery", "somepath(//:server, @highway//:own)")
        yield "the server links them", path.returncode == 0 and "highway//:own (" in path.stdout


def check() -> bazel_tests.Results:
    with tempfile.TemporaryDirectory(prefix="tensord-consumers-") as scratch:
        workspace = Workspace(pathlib.Path(scratch).resolve())
        try:
            checks = {name: check_variant(workspace, variant) for name, variant in VARIANTS.items()}
            for variant, results in {"example": check_example(workspace), **checks}.items():
                print(f"-- {variant}")
                yield from ((f"{variant}: {name}", passed) for name, passed in results)
            fetched = list(workspace.output_base.glob("external/*tensord_*_env*"))
            yield "consumers install no Python environment", not fetched
        finally:
            workspace.shut_down()


if __name__ == "__main__":
    outcomes = list(check())
    for name, passed in outcomes:
        print("passed:" if passed else "FAILED:", name)
    raise SystemExit(0 if all(passed for _, passed in outcomes) else 1)
