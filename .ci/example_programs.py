"""Runs the programs of examples/embedding, once they are built."""

import os
import pathlib
import subprocess

import bazel_tests
import cluster
import repo

EXAMPLE = repo.ROOT / "examples/embedding"
RUN_SECONDS = 300


def runs(*command: str | pathlib.Path) -> bool:
    try:
        return subprocess.run(command, timeout=RUN_SECONDS).returncode == 0
    except (OSError, subprocess.TimeoutExpired) as error:
        print(error)
        return False


def python_client_runs(server: pathlib.Path) -> bool:
    os.environ["TENSORD"] = str(server)
    python = f"{repo.conda_prefix('test')}/bin/python"
    try:
        with cluster.Cluster({"worker": 1}, layout="all") as tasks:
            return runs(python, EXAMPLE / "client.py", tasks.target("worker"))
    except (OSError, RuntimeError) as error:
        print(error)
        return False
    finally:
        del os.environ["TENSORD"]


def check(programs: pathlib.Path) -> bazel_tests.Results:
    """`programs` is the folder where Bazel put them."""
    yield "train", runs(programs / "train")
    yield "server check", runs(programs / "server", "check", "bundled://model.pbtxt")
    yield "client.py", python_client_runs(programs / "server")
