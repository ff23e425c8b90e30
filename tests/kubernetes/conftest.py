import contextlib
import pathlib

import pytest

import images
import sandbox
from control_plane import ControlPlane, Namespace
from node import Node


@pytest.fixture(scope="session", autouse=True)
def is_isolated():
    if not sandbox.can_isolate():
        return False
    sandbox.isolate()
    return True


@pytest.fixture(scope="session")
def tensord_image(is_isolated, tmp_path_factory):
    if not is_isolated:
        pytest.skip("needs root, ip and namespaces")
    return images.tensord_image(tmp_path_factory.mktemp("tensord_image"))


@pytest.fixture(scope="session")
def training_image(tmp_path_factory):
    return images.training_image(tmp_path_factory.mktemp("training_image"))


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("plane")) as plane:
        plane.start()
        definition = str(pathlib.Path(__file__).with_name("tfjob_crd.yaml"))
        plane.kubectl("apply", "--filename", definition)
        plane.kubectl("wait", "--for=condition=Established", "--timeout=5m", "-f", definition)
        yield plane


@pytest.fixture
def namespace(plane):
    return Namespace(plane)


@pytest.fixture
def node(tensord_image, training_image, namespace, tmp_path):
    with contextlib.closing(Node(namespace, [tensord_image, training_image], tmp_path)) as node:
        yield node
