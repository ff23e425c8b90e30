"""Each version's ordinary programs give what they give on that version's own stock tasks.

The client and the stock tasks run in the version's interpreter, and a version without one is
skipped. test_older_clients.py explains the variables. This interpreter stands for 2.19.
"""

import contextlib
import functools
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cluster import Cluster

HERE = Path(__file__).parent
JOBS = {"chief": 1, "worker": 1, "ps": 2}
LAYOUTS = ["all", "ps", "worker"]
PYTHONS = {
    "1.14": os.environ.get("TF1_PYTHON"),
    "2.4": os.environ.get("TF24_PYTHON"),
    "2.15": os.environ.get("ESTIMATOR_PYTHON"),
    "2.19": sys.executable,
}
VERSIONS = os.environ.get("VERSIONS", " ".join(PYTHONS)).split()
KINDS = os.environ.get("KINDS", "session pipeline estimator strategy").split()
PROGRAMS = [
    (kind, name)
    for kind in KINDS
    for name in re.findall(r"^def program_(\w+)", (HERE / f"{kind}_programs.py").read_text(), re.M)
]
SECONDS = 900

pytestmark = pytest.mark.timeout(len(KINDS) * 2 * SECONDS)


class StockTaskDied(Exception):
    pass


def run_client(command, cluster):
    """An old client would wait for a dead task for ever."""
    tasks = [(job, index) for job, count in JOBS.items() for index in range(count)]
    deadline = time.monotonic() + SECONDS
    with subprocess.Popen(command) as client:
        try:
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    client.wait(1)
                dead = [task for task in tasks if not cluster.alive(*task)]
                for task in dead:
                    assert cluster.is_stock(task[0]), f"{task} has died:\n{cluster.log(*task)}"
                if dead:
                    raise StockTaskDied(dead)
                if client.returncode is not None:
                    break
                assert time.monotonic() < deadline, "the programs have not ended"
        finally:
            client.kill()
    assert client.returncode == 0


def run_programs(version, layout, programs, folder):
    """By kind and name, the results of one cluster."""
    python, results = os.path.abspath(PYTHONS[version]), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STOCK_PYTHON", python)
        patch.setenv("TF_CPP_MIN_LOG_LEVEL", "2")
        if version == "2.19":
            patch.setenv("TF_USE_LEGACY_KERAS", "1")
        with Cluster(JOBS, layout) as cluster:
            for kind in KINDS:
                names = [name for of_kind, name in programs if of_kind == kind]
                if not names:
                    continue
                file = folder / f"{kind}.json"
                arguments = [f"{kind}_programs", json.dumps(cluster.spec), file, *names]
                command = [python, "-B", HERE / "programs.py", *arguments]
                run_client(command, cluster)
                for name, result in map(json.loads, file.read_text().splitlines()):
                    results[kind, name] = result
    return results


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    """A cluster runs all the selected programs at once, since TensorFlow is slow to start."""
    cases = [item.callspec.params for item in request.session.items if item.path == request.path]
    selected = [each for each in PROGRAMS if any(case["program"] == each for case in cases)]

    @functools.cache
    def of(version, layout):
        # Stock 1.14's worker now and then dies in a pipeline, also among stock tasks alone.
        for _ in range(2 if version == "1.14" else 0):
            with contextlib.suppress(StockTaskDied):
                return run_programs(version, layout, selected, tmp_path_factory.mktemp(layout))
        return run_programs(version, layout, selected, tmp_path_factory.mktemp(layout))

    return of


def approximately(value):
    if isinstance(value, dict):
        return {key: approximately(each) for key, each in value.items()}
    if isinstance(value, list):
        return [approximately(each) for each in value]
    return pytest.approx(value, rel=1e-4, abs=1e-5) if isinstance(value, float) else value


@pytest.mark.parametrize("program", PROGRAMS, ids="-".join)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("version", VERSIONS)
def test_a_program_gives_stocks_result(results, version, layout, program):
    if not PYTHONS[version]:
        pytest.skip(f"no interpreter has TensorFlow {version}")
    expected = results(version, "stock")[program]
    if not expected:
        pytest.skip(f"TensorFlow {version} has no such API")
    assert "error" not in expected, "on stock: " + expected["error"]
    actual = results(version, layout)[program]
    assert "error" not in actual, actual["error"]
    assert actual["value"] == approximately(expected["value"])
