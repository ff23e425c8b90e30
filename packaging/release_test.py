"""The folder of a release, and the examples on each of its packages, far from the checkout."""

import filecmp
import os
import pathlib
import re
import shutil
import subprocess
import sys

import pytest

RELEASE = pathlib.Path(os.environ["RELEASE"])
VERSION = re.search(r'version = "(.*)"', pathlib.Path("MODULE.bazel").read_text())[1]
TARBALL = f"tensord-{VERSION}-linux-x86_64.tar.gz"
WHEEL = f"tensord-{VERSION}-py3-none-manylinux_2_27_x86_64.whl"

whole = pytest.mark.skipif("ALL_EXAMPLES" not in os.environ, reason="tools/slow_tests.sh runs it")


def check_sums(folder):
    command = ["sha256sum", "--check", "--strict", "SHA256SUMS"]
    return subprocess.run(command, cwd=folder, env={"LC_ALL": "C"}, capture_output=True, text=True)


def test_has_the_packages_that_these_tests_install():
    assert sorted(os.listdir(RELEASE)) == ["SHA256SUMS", TARBALL, WHEEL]
    assert filecmp.cmp(RELEASE / TARBALL, os.environ["TARBALL"], shallow=False)
    assert filecmp.cmp(RELEASE / WHEEL, os.environ["WHEEL"], shallow=False)


def test_its_checksums_hold_in_another_folder_until_a_file_changes(tmp_path):
    for name in os.listdir(RELEASE):
        shutil.copyfile(RELEASE / name, tmp_path / name)
    intact = check_sums(tmp_path)
    assert (intact.returncode, intact.stdout) == (0, f"{TARBALL}: OK\n{WHEEL}: OK\n")
    with open(tmp_path / WHEEL, "ab") as wheel:
        wheel.write(b"\0")
    changed = check_sums(tmp_path)
    assert (changed.returncode, changed.stdout) == (1, f"{TARBALL}: OK\n{WHEEL}: FAILED\n")


@pytest.fixture(params=["unpacked", "venv"], ids=["tarball", "wheel"])
def run(request, tmp_path):
    """Runs a command among copies of the examples. The only tensord in reach is the package's."""
    shutil.copytree("examples", tmp_path, dirs_exist_ok=True)
    environment = {
        "HOME": str(tmp_path),
        "PATH": str(request.getfixturevalue(request.param) / "bin"),
        "TF_CPP_MIN_LOG_LEVEL": "2",
    }
    if request.param == "venv":
        environment["PYTHONPATH"] = str(request.getfixturevalue("site_packages"))

    def output(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr[-3000:]
        return done.stdout

    return output


def assert_learns(output, least, num_processes=4):
    assert len(re.findall(r"is process \d+", output)) == num_processes, output
    assert float(re.search(r"Held-out accuracy: ([\d.]+)%", output)[1]) >= least


def test_the_server_has_the_modules_version(run):
    assert run("tensord", "--version").splitlines()[0] == f"tensord {VERSION}"


def test_the_sessions_example_learns(run):
    assert_learns(run(sys.executable, "digits.py"), 95)


@whole
def test_the_strategy_example_learns_and_its_model_passes_the_check(run, tmp_path):
    assert_learns(run(sys.executable, "digits_strategy.py", f"--export={tmp_path}/model"), 94)
    assert "The model will run." in run("tensord", "check", "model")


@whole
def test_the_restart_example_loses_no_step(run):
    output = run(sys.executable, "digits_restart.py", "--steps=400")
    assert "With SIGTERM, 800 steps were taken and 800 counted" in output
    assert_learns(output, 94, num_processes=6)


@whole
@pytest.mark.parametrize("run", ["venv"], ids=["wheel"], indirect=True)
def test_the_growing_table_example_learns(run):
    output = run(sys.executable, "growing_table.py")
    assert float(re.search(r"(?m)^growing +([\d.]+)%", output)[1]) > 90, output
