"""Runs the examples as a user does."""

import contextlib
import os
import re
import signal
import subprocess
import sys

import pytest


@contextlib.contextmanager
def example(*flags, script="digits.py"):
    """In a process group of its own, as a shell would start it."""
    command = [sys.executable, "-u", os.path.join(os.path.dirname(__file__), script), *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as process:
        try:
            yield process
        finally:
            process.terminate()


def assert_tasks_ended(output, num_processes=4):
    pids = re.findall(r"is process (\d+)", output)
    assert len(pids) == num_processes, output
    assert not [pid for pid in pids if os.path.exists(f"/proc/{pid}")]


def test_two_clients_train_an_accurate_classifier():
    with example() as process:
        output = process.communicate()[0]
    assert process.returncode == 0, output
    assert "worker 0: step 1500/1500" in output and "worker 1: step 1500/1500" in output
    assert re.search(r"^3000 steps in .* \d+ steps per second$", output, re.MULTILINE), output
    assert float(re.search(r"Held-out accuracy: ([\d.]+)%", output)[1]) >= 95
    assert_tasks_ended(output)


def test_a_coordinator_trains_an_accurate_classifier_and_exports_it(tmp_path):
    with example(f"--export={tmp_path}", script="digits_strategy.py") as process:
        output = process.communicate()[0]
    assert process.returncode == 0, output
    assert re.search(r"^1500 steps in .* \d+ steps per second$", output, re.MULTILINE), output
    assert float(re.search(r"Held-out accuracy: ([\d.]+)%", output)[1]) >= 94
    assert (tmp_path / "saved_model.pb").exists()
    assert_tasks_ended(output)


def test_clients_train_through_a_restart_and_a_kill():
    with example("--steps=400", script="digits_restart.py") as process:
        output = process.communicate()[0]
    assert process.returncode == 0, output
    assert "With SIGTERM, 800 steps were taken and 800 counted" in output
    assert 0 < int(re.search(r"With SIGKILL, 800 steps were taken and (\d+)", output)[1]) <= 802
    assert float(re.search(r"Held-out accuracy: ([\d.]+)%", output)[1]) >= 94
    assert_tasks_ended(output, 6)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl_c", "sigterm"])
def test_a_signal_during_training_stops_the_tasks(number):
    with example("--steps=1000000000") as process:
        output = ""
        while "loss" not in output:
            line = process.stdout.readline()
            assert line, output
            output += line
        os.killpg(process.pid, number)
        process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert_tasks_ended(output)
