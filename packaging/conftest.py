"""Installs the packages as a user would, far from the build. BUILD sets the variables."""

import importlib
import os
import pathlib
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory: pytest.TempPathFactory) -> pathlib.Path:
    """The tarball's top folder."""
    folder = tmp_path_factory.mktemp("tarball") / "a path with spaces"
    folder.mkdir()
    subprocess.run(["tar", "-xzf", os.environ["TARBALL"], "-C", folder], check=True)
    return folder / "tensord"


@pytest.fixture(scope="session")
def venv(tmp_path_factory: pytest.TempPathFactory) -> pathlib.Path:
    """A virtual environment that has the wheel and nothing else."""
    folder = tmp_path_factory.mktemp("wheel") / "clean environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-I", "-m", "pip", "--isolated", "--python", str(folder / "bin/python")]
    offline = ["--no-index", "--no-cache-dir", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", *offline, os.environ["WHEEL"]], check=True)
    return folder


@pytest.fixture(scope="session")
def site_packages(venv: pathlib.Path) -> pathlib.Path:
    return next(venv.glob("lib/python*/site-packages"))


@pytest.fixture(scope="session")
def tensord(site_packages: pathlib.Path) -> object:
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site_packages)
        return importlib.import_module("tensord")
