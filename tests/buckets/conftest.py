"""One store, a relay before it, and one cluster that goes through the relay.

This process has the plug-in, and uses the store directly. To run some tests outside Bazel, set the
variables that BUILD does.
"""

import os
import unittest.mock

import pytest

from http_relay import Relay
from object_store import ObjectStore

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")


@pytest.fixture(scope="session")
def store():
    with (
        ObjectStore() as running,
        unittest.mock.patch.dict(os.environ, running.environment(), clear=True),
    ):
        import tensorflow as tf  # Late, so that it sees the log level.

        tf.experimental.register_filesystem_plugin(os.path.abspath(os.environ["S3_PLUGIN"]))
        yield running


@pytest.fixture(autouse=True)
def graph(store):
    import tensorflow as tf

    with tf.Graph().as_default():
        yield


@pytest.fixture(scope="session")
def shared_relay(store):
    with Relay(store.address) as running:
        yield running


@pytest.fixture
def relay(shared_relay):
    shared_relay.reset()
    yield shared_relay
    shared_relay.reset()


@pytest.fixture(scope="session")
def cluster(store, shared_relay):
    from bucket_support import cluster_with

    environment = store.environment(AWS_ENDPOINT_URL=shared_relay.url, AWS_MAX_ATTEMPTS="4")
    with cluster_with(environment, {"ps": 2, "worker": 1}) as running:
        yield running


@pytest.fixture
def folder(store, request):
    """ "BUCKET/NAME", for this test alone."""
    name = "".join(c if c.isalnum() else "-" for c in request.node.name)
    return f"{store.bucket}/{name}"


@pytest.fixture
def url(folder):
    return "s3://" + folder
