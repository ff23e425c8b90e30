"""The wheel as a file, and what pip makes of it."""

import filecmp
import os
import pathlib
import re
import subprocess

import pytest
from wheel.wheelfile import WheelFile

WHEEL = pathlib.Path(os.environ["WHEEL"])
_, VERSION, TAG = WHEEL.stem.split("-", 2)


def test_its_record_and_metadata_agree_with_its_contents_and_name():
    with WheelFile(WHEEL) as wheel:
        assert wheel.testzip() is None  # WheelFile checks all that it reads against RECORD.
        assert f"\nTag: {TAG}\n" in wheel.read(f"{wheel.dist_info_path}/WHEEL").decode()
        metadata = wheel.read(f"{wheel.dist_info_path}/METADATA").decode()
    assert f"\nVersion: {VERSION}\n" in metadata
    assert "Requires-Dist" not in metadata


def test_installs_the_tarballs_binary_libraries_and_licences(unpacked, site_packages):
    homes = {"bin": "tensord", "lib": "tensord", "licenses": f"tensord-{VERSION}.dist-info"}
    paths = [path.relative_to(unpacked) for path in unpacked.rglob("*") if path.is_file()]
    assert paths
    for path in paths:
        installed = site_packages / homes[path.parts[0]] / path
        assert filecmp.cmp(unpacked / path, installed, shallow=False), path


def test_its_command_is_the_server(venv):
    command = venv / "bin/tensord"
    assert subprocess.check_output([command, "--version"], env={}).split()[1].decode() == VERSION
    refused = subprocess.run([command, "--cluster_spec=ps"], capture_output=True, text=True)
    assert refused.returncode == 1
    assert "--cluster_spec: want a job" in refused.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (f"tensord-0.0.0-{TAG}.whl", f"version is {VERSION}"),
        (f"tensord-{VERSION}-py3-none-manylinux_2_5_x86_64.whl", r"needs glibc 2\.\d+"),
    ],
    ids=["version", "glibc"],
)
def test_a_name_that_the_binary_contradicts_fails_the_build(tmp_path, name, message):
    script = pathlib.Path(__file__).with_name("make_wheel.py")
    arguments = [tmp_path / name, os.environ["TARBALL"], __file__]
    result = subprocess.run(
        [os.environ["PACKAGE_PYTHON"], script, *arguments], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert re.search(message, result.stderr)
