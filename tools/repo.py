"""The checkout that these scripts are in: its files, its changes and its pinned programs."""

import functools
import os
import pathlib
import subprocess

ROOT = pathlib.Path(__file__).resolve().parent.parent


def output(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True).strip()


@functools.cache
def conda_prefix(lock: str) -> str:
    """Installs tools/locks/LOCK.txt if need be."""
    return output("tools/conda_env.sh", lock)


def linter(name: str) -> str:
    return f"{conda_prefix('lint')}/bin/{name}"


@functools.cache
def output_base() -> pathlib.Path:
    """Bazel's folder for this checkout, which `bazel clean --expunge` deletes."""
    return pathlib.Path(output("tools/bazel", "info", "output_base"))


def label_of(test: str) -> str:
    """A C++ test is named after its source."""
    folder, name = os.path.split(test.removesuffix(".cc"))
    return f"//{folder}:{name}"


def _git_paths(command: str, *arguments: str) -> list[str]:
    paths = set(output("git", command, "-z", *arguments).split("\0"))
    return sorted(path for path in paths if (ROOT / path).is_file())


def files(*patterns: str) -> list[str]:
    """The files that match, committed or not, unless git ignores them."""
    return _git_paths("ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns)


def _commit(*arguments: str) -> str | None:
    found = subprocess.run(["git", *arguments], cwd=ROOT, text=True, capture_output=True)
    return found.stdout.strip() if found.returncode == 0 else None


def _base() -> str | None:
    if named := os.environ.get("CI_BASE"):
        return _commit("rev-parse", "--verify", named + "^{commit}")
    fork = _commit("merge-base", "HEAD", "@{upstream}")
    if fork and fork != _commit("rev-parse", "HEAD"):
        return fork
    return _commit("rev-parse", "--verify", "HEAD^")


def changed_files(*patterns: str) -> list[str]:
    """Those of `files` that differ from a base commit; all of them if it is not in this clone.

    The base is $CI_BASE, else where unpushed commits leave the upstream branch, else HEAD's parent.
    """
    base = _base()
    if base is None:
        return files(*patterns)
    untracked = _git_paths("ls-files", "--others", "--exclude-standard", "--", *patterns)
    return sorted({*untracked, *_git_paths("diff", "--name-only", base, "--", *patterns)})
