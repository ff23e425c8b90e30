"""Runs the example as a user does."""

import pathlib
import re
import subprocess
import sys


def test_a_growing_table_learns_as_a_large_hashed_one_does_in_less_memory():
    script = pathlib.Path(__file__).with_name("growing_table.py")
    output = subprocess.check_output([sys.executable, script], text=True)
    lines = re.findall(r"(?m)^(.*\S) +([\d.]+)% +([\d.]+) +[\d,]+ +([\d.]+)$", output)
    accuracy, loss, mib = ({line[0]: float(line[i]) for line in lines} for i in (1, 2, 3))
    assert accuracy["growing"] > 90, output
    assert loss["growing"] < loss["hashed, 2^10"], output
    assert 0 < mib["growing, admit_after=3"] < mib["growing"], output
    assert mib["growing"] < mib["hashed, 2^21"] / 5, output
