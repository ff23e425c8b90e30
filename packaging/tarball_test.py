"""The tarball, unpacked far from the build."""

import json
import os
import pathlib
import re
import subprocess
import tarfile

import pytest

from cluster import Cluster
from training import assert_trains

GLIBC = re.compile(r"ld-linux.*|lib(c|dl|m|pthread|rt|resolv|nss_\w+)(\.so\.\d+|-2\.\d+\.so)")
FOR_BUCKETS = re.compile("lib(aws-|s2n|tensord_s3)")  # Loaded on first use.


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def catalog():
    return json.loads(pathlib.Path(os.environ["CATALOG"]).read_text())


def test_is_under_150_mib_unpacked(unpacked):
    assert sum(path.stat().st_size for path in files(unpacked)) < 150 << 20


def test_records_nothing_of_when_or_by_whom_it_was_built():
    with tarfile.open(os.environ["TARBALL"]) as tarball:
        entries = tarball.getmembers()
    paths = [entry.name.split("/") for entry in entries]
    assert paths == sorted(paths)
    assert {(e.mtime, e.uid, e.gid, e.uname, e.gname) for e in entries} == {
        (946684800, 0, 0, "", "")
    }
    with open(os.environ["TARBALL"], "rb") as tarball:
        assert tarball.read(8)[3:] == bytes(5), "gzip's header has a name or a time"


def test_no_file_names_the_build_machines_libraries(unpacked):
    cache = os.fsencode(os.path.dirname(catalog()["prefix"]) + "/")
    assert not [path.name for path in files(unpacked) if cache in path.read_bytes()]


def test_each_library_has_a_licence_text(unpacked):
    licences = unpacked / "licenses"
    listed = []
    for section in (licences / "INDEX").read_text().split("\n\n")[1:]:
        heading, *libraries = section.splitlines()
        texts = " ".join(path.read_text() for path in files(licences / heading.split()[0]))
        assert "copyright" in texts.lower(), heading
        if heading.split()[0] in ("libgcrypt-lib", "libgpg-error"):
            assert "LGPL-2.1" in heading and "GNU LESSER GENERAL PUBLIC LICENSE" in texts
        elif "GPL" in heading:
            assert "GNU GENERAL PUBLIC LICENSE" in texts and "RUNTIME LIBRARY EXCEPTION" in texts
        listed += [library.strip() for library in libraries]
    assert (licences / "eigen").is_dir() and (licences / "cpp-httplib").is_dir()
    assert (licences / "aws-c-s3").is_dir() and (licences / "s2n").is_dir()
    assert "Frances Y. Kuo" in (licences / "new-joe-kuo" / "LICENSE").read_text()
    assert sorted([*listed, "libtensord_s3.so"]) == sorted(os.listdir(unpacked / "lib"))


@pytest.mark.parametrize("missing", [{"texts": {}}, {"libraries": []}], ids=["text", "package"])
def test_a_library_without_a_licence_fails_the_build(unpacked, tmp_path, missing):
    edited = catalog()
    next(each for each in edited["packages"] if each["name"] == "libhwy").update(missing)
    (tmp_path / "catalog").write_text(json.dumps(edited))
    script = pathlib.Path(__file__).with_name("make_tarball.py")
    plugin = unpacked / "lib/libtensord_s3.so"
    arguments = [tmp_path / "out", os.environ["TENSORD"], plugin, tmp_path / "catalog", os.devnull]
    result = subprocess.run(
        [os.environ["PACKAGE_PYTHON"], script, *arguments], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert re.search("libhwy.* licence", result.stderr)


def test_prefers_its_own_libraries_to_those_of_the_environment(unpacked, tmp_path):
    for library in os.listdir(unpacked / "lib"):
        (tmp_path / library).write_text("not a library")
    command = [unpacked / "bin/tensord", "--version"]
    assert subprocess.check_output(command, env={"LD_LIBRARY_PATH": tmp_path}).startswith(
        b"tensord"
    )


def test_trains_through_a_symlink_with_only_glibc_from_outside(unpacked, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(unpacked / "bin/tensord")
    launcher = tmp_path / "launcher"
    launcher.write_text(f'#!/bin/sh\ncd / && exec env -i "{tmp_path}/link" "$@"\n')
    launcher.chmod(0o755)
    monkeypatch.setenv("TENSORD", str(launcher))
    with Cluster({"ps": 1, "worker": 1}, "all") as cluster:
        assert_trains(cluster.target("worker"), "/job:ps", "/job:worker")
        maps = pathlib.Path(f"/proc/{cluster.pid('worker')}/maps").read_text()
    mapped = {pathlib.Path(path) for path in re.findall(r" (/.*\.so.*)$", maps, re.MULTILINE)}
    beyond_glibc = {path for path in mapped if not GLIBC.fullmatch(path.name)}
    libraries = files(unpacked.resolve() / "lib")
    assert beyond_glibc == {path for path in libraries if not FOR_BUCKETS.match(path.name)}
