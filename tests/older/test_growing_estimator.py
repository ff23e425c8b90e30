"""An Estimator with a growing table trains, resumes, and is evaluated and served."""

import json
import os
import pathlib
import subprocess

import pytest

from cluster import Cluster

PROGRAM = pathlib.Path(__file__).with_name("growing_programs.py")
CASES = [case.split(":") for case in os.environ.get("CASES", "TF1_PYTHON:all").split()]


@pytest.mark.parametrize("version, layout", CASES)
def test_an_estimator_trains_and_serves_a_table(version, layout, tmp_path, monkeypatch):
    python = os.path.abspath(os.environ[version])
    monkeypatch.setenv("STOCK_PYTHON", python)
    with Cluster({"ps": 2, "chief": 1}, layout) as cluster:
        subprocess.run([python, PROGRAM, json.dumps(cluster.spec), tmp_path], check=True)
