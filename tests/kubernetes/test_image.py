"""deploy/Dockerfile, and how the manifests use its image. None of this needs Kubernetes."""

import contextlib
import os
import pathlib
import re
import signal
import subprocess

import pytest

from container import Container
from control_plane import wait_for
from images import DEPLOY, documented_name
from probes import is_serving
from sandbox import Sandbox

MANIFESTS = ["job.yaml", "tfjob.yaml"]


def test_the_image_serves_as_its_user_and_stops_as_pid_1(tensord_image, tmp_path):
    spec = {"securityContext": {"runAsNonRoot": True, "readOnlyRootFilesystem": True}}
    log = tmp_path / "tensord.log"
    with contextlib.closing(Sandbox("task")) as sandbox:
        container = Container(
            spec, {}, tensord_image, sandbox, log, variables={}, volumes={}, resolv_conf=""
        )
        try:
            address = sandbox.address + ":2222"
            wait_for(lambda: container.exit_code() is not None or is_serving(address, 10))
            assert container.exit_code() is None, log.read_text()
            status = pathlib.Path(f"/proc/{container.pid}/status").read_text()
            assert re.findall(r"^[UG]id:\s+(\d+)", status, re.MULTILINE) == ["65532"] * 2
            assert re.search(r"^NSpid:.*\s1$", status, re.MULTILINE)
            container.terminate()
            wait_for(lambda: container.exit_code() is not None)
            assert container.exit_code() == 128 + signal.SIGTERM
        finally:
            container.kill()


def server_says(flag):
    return subprocess.check_output([os.environ["TENSORD"], flag], text=True)


def test_the_image_has_the_servers_version_as_its_tag():
    assert documented_name().split(":") == server_says("--version").split()


@pytest.mark.parametrize("name", MANIFESTS)
def test_a_manifest_names_that_image_and_a_tagged_one_of_the_users(name):
    images = re.findall(r"image: (\S+)", (DEPLOY / "kubernetes" / name).read_text())
    assert images == [documented_name(), "your-training-image:1.0"]


@pytest.mark.parametrize("name", MANIFESTS)
def test_the_server_has_each_flag_of_a_manifest(name):
    flags = set(re.findall(r"--\w+", (DEPLOY / "kubernetes" / name).read_text()))
    assert "--state_dir" in flags and flags <= set(re.findall(r"--\w+", server_says("--help")))
