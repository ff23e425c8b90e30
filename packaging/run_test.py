"""`python -m tensord.run` and `tensord.install()` where there is no TensorFlow."""

import py_compile
import signal
import subprocess
import textwrap

import pytest

LAUNCHER = ["-m", "tensord.run"]
WARNING = "tensord: warning: the program started no server"

SURROUNDINGS = """
"A docstring."
import pickle, signal, sys
class Mine: pass
print(sys.argv, sys.path, sys.modules["__main__"].__dict__ is globals(), sorted(globals()))
print(__name__, __doc__, __package__, globals().get("__file__"), __spec__ and __spec__.name)
print(type(pickle.loads(pickle.dumps(Mine()))), signal.getsignal(signal.SIGTERM), sys.stdin.read())
def annotated(x: int): pass
print(annotated.__annotations__)
"""

# Enough of TensorFlow to see whether its server would be replaced, and to count as one.
SERVER_LIB = """
c_api = None
def report():
    print(type(c_api).__name__, getattr(c_api, "_flags", None), flush=True)
    c_api._on_server()
"""
REPORT = "from tensorflow.python.training import server_lib; server_lib.report()"


@pytest.fixture
def python(venv, tmp_path):
    def run(*arguments, **variables):
        command = [venv / "bin/python", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=variables, input="typed", capture_output=True, text=True
        )

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text))

    write("tensorflow/python/training/server_lib.py", SERVER_LIB)
    return write


def assert_as_plain_python(python, arguments, options=()):
    plain, ours = python(*options, *arguments), python(*options, *LAUNCHER, *arguments)
    log = [line for line in ours.stderr.splitlines() if not line.startswith(WARNING)]
    assert (ours.returncode, ours.stdout) == (plain.returncode, plain.stdout)
    assert log == plain.stderr.splitlines()
    return plain


@pytest.mark.parametrize("options", [[], ["-I"]], ids=["plain", "isolated"])
@pytest.mark.parametrize(
    "program",
    [["job/train.py"], ["./link.py"], ["job"], ["job/train.pyc"], ["-c", SURROUNDINGS]],
    ids=["file", "symlink", "folder", "compiled", "code"],
)
def test_a_program_sees_what_it_would_without_it(python, write, tmp_path, program, options):
    write("job/train.py", SURROUNDINGS)
    write("job/__main__.py", SURROUNDINGS)
    (tmp_path / "link.py").symlink_to("job/train.py")
    py_compile.compile(tmp_path / "job/train.py", tmp_path / "job/train.pyc")
    arguments = [*program, "--help", "-m", "--", "", "a b"]
    assert "typed" in assert_as_plain_python(python, arguments, options).stdout


@pytest.mark.parametrize("program", [["-m", "job.train"], ["-mjob"]])
def test_so_does_a_module(python, write, program):
    write("job/__init__.py", "import sys; print(sys.argv)")
    write("job/train.py", SURROUNDINGS)
    write("job/__main__.py", SURROUNDINGS)
    assert "typed" in assert_as_plain_python(python, [*program, "--flag"]).stdout


@pytest.mark.parametrize("program", [["train.py"], ["-m", "train"]], ids=["file", "module"])
@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("sys.exit(3)", 3),
        ("sys.exit('why')", 1),
        ("(lambda: 1 / 0)()", 1),
        ("sys.excepthook = lambda *a: print(a[2].tb_lineno); 1 / 0", 1),
        ("def (", 1),
        ("raise KeyboardInterrupt", -signal.SIGINT),
        ("os.kill(os.getpid(), 15)", -signal.SIGTERM),
        ("threading.Timer(0.01, lambda: print(sys.modules['__main__'].os)).start()", 0),
    ],
)
def test_a_program_ends_as_it_would_without_it(python, write, program, ending, status):
    write("train.py", "import os, sys, threading\n" + ending)
    assert assert_as_plain_python(python, program).returncode == status


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "which program?"),
        (["-m"], "which program?"),
        (["absent.py"], "absent.py': [Errno 2] No such file"),
        (["-u", "train.py"], "python -u -m tensord.run"),
    ],
)
def test_misuse_is_named(python, arguments, message):
    done = python(*LAUNCHER, *arguments)
    assert done.returncode == 2 and message in done.stderr and WARNING not in done.stderr


def test_warns_once_if_no_server_was_started(python):
    program = "import os, subprocess, sys; subprocess.run([sys.executable, '-c', '']); os.fork()"
    assert python(*LAUNCHER, "-c", program).stderr.count(WARNING) == 1


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver", "subprocess"])
def test_a_child_process_is_served_too(python, write, method):
    program = f"""
        import multiprocessing, subprocess, sys
        def child():
            {REPORT}
        if __name__ == "__main__" and sys.argv[1] == "child":
            child()
        elif __name__ == "__main__" and sys.argv[1] == "subprocess":
            subprocess.run([sys.executable, __file__, "child"])
        elif __name__ == "__main__":
            multiprocessing.get_context(sys.argv[1]).Process(target=child).start()
    """
    write("train.py", program)
    done = python(*LAUNCHER, "--http_port=0", "train.py", method)
    assert (done.stdout, done.stderr) == ("ServerApi ['--http_port=0']\n", "")


def test_a_child_keeps_its_path_and_its_own_sitecustomize(python, write, tmp_path):
    write("site/sitecustomize.py", "print('customized', flush=True)")
    child = "import sys, sitecustomize; print(sys.path, sitecustomize.__file__)"
    program = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    plain = python("-c", program, PYTHONPATH=tmp_path / "site")
    ours = python(*LAUNCHER, "-c", program, PYTHONPATH=tmp_path / "site")
    assert ours.stdout == plain.stdout and plain.stdout.count("customized") == 2


@pytest.mark.parametrize("first", ["", "import tensorflow.python.training.server_lib"])
def test_install_may_come_late_and_twice_and_imports_nothing(python, write, first):
    program = f"""
        import sys, tensord
        {first}
        tensord.install()
        tensord.install(["--http_port=0"])
        assert ("tensorflow" in sys.modules) == {bool(first)}
        {REPORT}
    """
    done = python("-c", textwrap.dedent(program))
    assert (done.stdout, done.stderr) == ("ServerApi ['--http_port=0']\n", "")


VITAL_TASK = """
import os, signal, sys, threading
from tensord._process import ServerProcess
from tensord._sigterm import draining_on_sigterm
task = ServerProcess(["--cluster_spec=ps|localhost:0"], is_vital=True)
"""


def test_the_program_ends_when_its_task_dies(python):
    done = python("-c", VITAL_TASK + "task._popen.kill(); threading.Event().wait()")
    assert done.returncode == 128 + signal.SIGKILL
    assert "the task was killed by signal 9, so the program ends too" in done.stderr


def test_a_task_takes_signals_only_from_its_program(python):
    program = """
        if os.fork() == 0:
            os.kill(task._popen.pid, signal.SIGINT)
            os._exit(0)
        os.wait()
        task.stop()
        print(task._popen.returncode)
    """
    assert python("-c", VITAL_TASK + textwrap.dedent(program)).stdout == f"{-signal.SIGTERM}\n"


def test_sigterm_drains_the_task_of_a_program_that_only_waits(python):
    program = """
        with draining_on_sigterm():
            os.kill(os.getpid(), signal.SIGTERM)
            task.join()
    """
    done = python("-c", VITAL_TASK + textwrap.dedent(program))
    assert done.returncode == -signal.SIGTERM
    assert "] Stopping" in done.stderr and "ends too" not in done.stderr
