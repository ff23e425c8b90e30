"""Runs soak.py: one round, or for SOAK_MINUTES and enough rounds to judge growth.

SOAK_SEED chooses the faults and the work, but not how they fall together.
"""

import os
import pathlib
import sys

import pytest

import flatness
from network_support import run_apart

SECONDS = 60 * float(os.environ.get("SOAK_MINUTES", 0))
ROUNDS = flatness.FEWEST_POINTS if SECONDS else 1
LIMIT = max(SECONDS, 100 * ROUNDS) + 700


@pytest.mark.timeout(LIMIT + 60)
def test_counts_are_right_and_nothing_hangs_or_grows(capsys, monkeypatch):
    monkeypatch.setenv("TENSORD", os.path.abspath(os.environ["TENSORD"]))
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "2")
    command = [sys.executable, str(pathlib.Path(__file__).with_name("soak.py"))]
    command += [f"--seconds={SECONDS}", f"--rounds={ROUNDS}", f"--limit={LIMIT}"]
    command += ["--seed=" + os.environ.get("SOAK_SEED", "1")]
    status, output = run_apart(command, namespace=True, seconds=LIMIT)
    print(output)
    assert status == 0
    with capsys.disabled():
        print(output[output.rindex("\nSeed ") :])
