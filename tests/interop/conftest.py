"""Fixtures for the tests against stock TensorFlow. tests/kit/cluster.py explains the variables.

To run some outside Bazel:

    TENSORD=bazel-bin/runtime/rpc/tensord LAYOUT=ps \
        $(tools/conda_env.sh test)/bin/python -m pytest tests/interop -k WORD
"""

import os

import pytest

from cluster import Cluster

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# Stock would choose by the processor, and without oneDNN it lacks some kernels and rewrites.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

JOBS = {"ps": 2, "worker": 2}


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("beyond_stock")
    if marker and os.environ.get("LAYOUT", "all") != "all" and "TRY_BEYOND_STOCK" not in os.environ:
        pytest.skip("stock TensorFlow: %s" % marker.args[0])


@pytest.fixture(scope="session")
def cluster():
    """The cluster under test, shared by all tests that kill no task."""
    with Cluster(JOBS) as running:
        yield running


@pytest.fixture(scope="session")
def reference():
    """Stock TensorFlow with the same jobs, for the expected values."""
    with Cluster(JOBS, "stock") as running:
        yield running


@pytest.fixture
def servers(tmp_path):
    """Starts tasks one by one. See launch_support.py."""
    from launch_support import Servers  # Late, as below.

    with Servers(tmp_path) as running:
        yield running


@pytest.fixture(scope="session")
def compare():
    """Checks cases against stock TensorFlow, on one task. See op_compare.py."""
    # Late, so that TensorFlow sees the log level set above.
    from op_compare import NUM_DEVICES, Comparer

    with Cluster({"worker": 1}, flags=[f"--cpu_devices={NUM_DEVICES}"]) as running:
        yield Comparer(running)
