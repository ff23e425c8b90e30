"""s3:// in the packages: the server's libraries, and the plug-in that the launcher loads."""

import shutil
import subprocess
import sys

import pytest

from http_relay import Answer, Relay
from object_store import isolated_environment

GRAPH = 'node { name: "x" op: "NoOp" }'

# Python has its own OpenSSL by then, and the last step is that of a program with its own plug-in.
PROGRAM = """
import hashlib, re, sys
import tensorflow as tf
loaded = lambda: set(re.findall(r"lib(?:crypto|s2n)-tensord", open("/proc/self/maps").read()))
assert not loaded()
tf.io.gfile.GFile("s3://data/from_client", "w").write("text")
assert len(loaded()) == 2
tf.experimental.register_filesystem_plugin(sys.argv[1])
"""

# Enough of TensorFlow to see whether the plug-in would be loaded.
STAND_IN = """
import os, sys, types
__version__ = os.environ["VERSION"]
def register(path):
    print(os.path.basename(path), os.environ.get("TENSORD_S3_METADATA_SERVICE"))
    sys.exit()
experimental = types.SimpleNamespace(register_filesystem_plugin=register)
errors = types.SimpleNamespace(OpError=OSError)
io = types.SimpleNamespace(gfile=types.SimpleNamespace())
if "SCHEMES" in os.environ:
    io.gfile.get_registered_schemes = os.environ["SCHEMES"].split
"""


@pytest.fixture
def store():
    """A mock that has one graph under every name. tests/buckets has the real one."""
    with Relay() as running:
        running.fault = lambda request: Answer(body=GRAPH, headers={"ETag": '"0"'})
        yield running


def environment_for(store, **more):
    keys = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}
    return isolated_environment(AWS_ENDPOINT_URL=store.url, **keys, **more)


def test_the_tarballs_server_reads_from_a_bucket(store, unpacked):
    command = [unpacked / "bin/tensord", "check", "s3://data/graph.pbtxt"]
    subprocess.run(command, env=environment_for(store), check=True)


def test_the_launcher_gives_tensorflow_the_scheme(store, site_packages, tmp_path):
    other = shutil.copy(site_packages / "tensord/lib/libtensord_s3.so", tmp_path / "other.so")
    # Where Python has not loaded the environment's own aws-c-s3, as conda-forge's h5py would.
    (tmp_path / "h5py.py").write_text("raise ImportError")
    result = subprocess.run(
        [sys.executable, "-m", "tensord.run", "-c", PROGRAM, other],
        env=environment_for(store, PYTHONPATH=f"{site_packages}:{tmp_path}"),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "s3:// stays tensord's" in result.stderr
    assert [(each.path, each.body) for each in store.requests] == [("/data/from_client", b"text")]


@pytest.mark.parametrize(
    ("tensorflow", "has_tensorflow_io", "is_loaded"),
    [
        ({"VERSION": "2.15.0", "SCHEMES": "file gs"}, False, True),
        ({"VERSION": "2.15.0", "SCHEMES": "file gs"}, True, False),
        ({"VERSION": "2.19.1", "SCHEMES": "file gs"}, True, True),
        ({"VERSION": "2.19.1", "SCHEMES": "file s3"}, False, False),
        ({"VERSION": "1.14.0"}, False, False),
    ],
)
def test_another_s3_comes_first(venv, tmp_path, tensorflow, has_tensorflow_io, is_loaded):
    (tmp_path / "tensorflow.py").write_text(STAND_IN)
    if has_tensorflow_io:
        (tmp_path / "tensorflow_io.py").touch()
    program = "import tensord; tensord.install(['--s3_metadata_service=URL']); import tensorflow"
    printed = subprocess.check_output(
        [venv / "bin/python", "-c", program], cwd=tmp_path, env=isolated_environment(**tensorflow)
    )
    assert printed == (b"libtensord_s3.so URL\n" if is_loaded else b"")
