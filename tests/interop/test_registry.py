"""What must hold for the whole list of ops. This file runs after every test_ops_*.py."""

import os
import runpy
import subprocess
from pathlib import Path

import pytest
from tensorflow.python.framework import kernels, op_def_registry

HERE = Path(__file__).parent
# These need a task that Python has started, so packaging/launcher_test.py compares them.
PYTHON_OPS = {"EagerPyFunc", "PyFunc", "PyFuncStateless"}
TOOL = runpy.run_path(str(HERE.parent.parent / "tools" / "op_docs.py"))


def test_every_op_has_a_case(request, compare):
    ran = {item.path.name for item in request.session.items}
    is_whole = all(path.name in ran for path in HERE.glob("test_ops_*.py"))
    if request.config.option.keyword or not is_whole:
        pytest.skip("only some of the cases have run")
    listing = subprocess.check_output([os.environ["TENSORD"], "ops"], text=True)
    registered = {line.split()[0] for line in listing.splitlines()}
    # An op that stock does not define is one that our master makes, and nothing to compare.
    missing = sorted(filter(op_def_registry.get, registered - PYTHON_OPS - compare.ops_reached))
    assert not missing, "no case given to `compare` reaches " + " ".join(missing)


def test_the_documented_lists_are_current():
    is_current = TOOL["PAGE"].read_text() == TOOL["current_page"](os.environ["TENSORD"])
    assert is_current, "build the server, and run tools/op_docs.py"


def test_stock_lacks_the_cpu_kernels_that_the_page_says():
    registered = kernels.get_all_registered_kernels().kernel
    on_cpu = {kernel.op for kernel in registered if kernel.device_type == "CPU"}
    missing = TOOL["missing_ops"](set())
    for heading in (TOOL["NO_CPU_KERNEL"], "Boosted trees"):
        assert missing[heading] and not on_cpu.intersection(missing[heading])
