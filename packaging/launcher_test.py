"""Unchanged TensorFlow programs under `python -m tensord.run`, from the wheel.

They run in this interpreter, or else in each one that these variables name.
"""

import importlib.util
import json
import os
import pathlib
import re
import subprocess
import sys

import pytest

from cluster import Cluster

OLDER = [name for name in ["TF1_PYTHON", "TF24_PYTHON", "ESTIMATOR_PYTHON"] if name in os.environ]
PROGRAMS = pathlib.Path(__file__).absolute().parent / "programs"
EXAMPLES = PROGRAMS.parent.parent / "examples"
LAUNCHER = ["-m", "tensord.run"]

# A child process is how a program can tell that its task is not stock's.
REPORT = """
import contextlib, glob, json, os
import tensorflow.compat.v1 as tf

def report(value):
    children = []
    for path in glob.glob("/proc/self/task/*/children"):
        with contextlib.suppress(OSError):  # The thread has ended.
            children += open(path).read().split()
    served = any("tensord" in open("/proc/%s/cmdline" % pid).read() for pid in children)
    print(json.dumps([value, served]), flush=True)
    os._exit(0)
"""

BETWEEN_GRAPHS = """
graph = tf.Graph().as_default()  # In the global one, TensorFlow 2.4 pins py_func to job:localhost.
graph.__enter__()
spec = tf.train.ClusterSpec(json.loads(os.environ["TF_CONFIG"])["cluster"])
server = tf.train.Server(spec, "chief", 0)
with tf.device(tf.train.replica_device_setter(cluster=spec, worker_device="/job:chief")):
    rows = tf.data.Dataset.from_generator(lambda: [1.0, 2.0, 3.0], tf.float32, [])
    tenfold = lambda v: v * v.dtype.type(10)
    rows = rows.map(lambda x: tf.reshape(tf.py_func(tenfold, [x], tf.float32), []))
    weight = tf.Variable(0.0)
    row = tf.data.make_one_shot_iterator(rows).get_next()
    step = weight.assign_add(tf.py_function(tf.square, [row], tf.float32))
with tf.train.MonitoredTrainingSession(server.target) as sess:
    total = [float(sess.run(step)) for _ in range(3)][-1]
report(total)
"""

ESTIMATOR = """
rows = lambda: iter([({"x": [[1.0]]}, [[1]])] * 9)
types, shapes = ({"x": tf.float32}, tf.int32), ({"x": [1, 1]}, [1, 1])
data = lambda: tf.data.Dataset.from_generator(rows, types, shapes)
columns = [tf.feature_column.numeric_column("x")]
estimator = tf.estimator.LinearClassifier(columns, os.path.abspath("model"))
tf.estimator.train_and_evaluate(
    estimator, tf.estimator.TrainSpec(data, 5), tf.estimator.EvalSpec(data))
report(int(estimator.get_variable_value("global_step")))
"""


@pytest.fixture(params=OLDER or ["this"])
def python(request, site_packages, tmp_path):
    """Runs the interpreter with these arguments and variables."""
    interpreter = os.path.abspath(os.environ[request.param]) if OLDER else sys.executable

    def run(*arguments, **variables):
        environment = os.environ | variables | {"PYTHONPATH": str(site_packages)}
        done = subprocess.run(
            [interpreter, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done

    return run


def run_chief(python, program, folder):
    (folder / "train.py").write_text(REPORT + program)
    tasks = Cluster({"ps": 1, "chief": 1}, "all")
    tasks.start("ps")
    try:
        config = json.dumps({"cluster": tasks.spec, "task": {"type": "chief", "index": 0}})
        done = python(*LAUNCHER, "train.py", TF_CONFIG=config)
    finally:
        tasks.kill("ps")
    assert [line for line in done.stderr.splitlines() if line.startswith("tensord")] == [
        f"tensord: Started server with target: {tasks.target('chief')} "
        "as /job:chief/replica:0/task:0"
    ]
    value, served = json.loads(done.stdout.splitlines()[-1])
    assert served
    return value


def test_a_program_with_python_in_its_graph_runs_unchanged(python, tmp_path):
    assert run_chief(python, BETWEEN_GRAPHS, tmp_path) == 100 + 400 + 900


@pytest.mark.skipif(not OLDER, reason="Estimator ends with TensorFlow 2.15")
def test_an_estimator_runs_unchanged(python, tmp_path):
    assert run_chief(python, ESTIMATOR, tmp_path) == 5


def test_python_functions_give_stocks_values_and_errors(python):
    program = PROGRAMS / "python_in_graphs.py"
    ours = python(*LAUNCHER, program)
    assert "tensord: Started server" in ours.stderr
    # Stock may crash or hang as the interpreter ends under its busy generator.
    stock = python("-c", f"import os, runpy; runpy.run_path({str(program)!r}); os._exit(0)")
    assert json.loads(ours.stdout) == json.loads(stock.stdout)
    assert json.loads(ours.stdout)["numpy ValueError"] == [["InvalidArgumentError", ["on purpose"]]]


def test_every_alias_is_served_but_a_worker_with_a_gpu(python):
    log = python(*LAUNCHER, PROGRAMS / "aliases.py").stderr
    assert "tensord: Leaving /job:worker/task:0 on stock TensorFlow. It has a GPU" in log
    assert "tensord: Leaving /job:ps/task:0 on stock TensorFlow. tensord's only protocol" in log
    assert "started no server" not in log


def run_example(python, name, *arguments, tasks):
    done = python(EXAMPLES / "local_job.py", "--workers=1", EXAMPLES / name, *arguments)
    assert tasks <= set(re.findall(r"tensord: Started .* as /job:(\w+)", done.stderr))
    assert float(re.search(r"Held-out accuracy: ([\d.]+)%", done.stdout)[1]) >= 94


@pytest.mark.skipif(not OLDER, reason="Estimator ends with TensorFlow 2.15")
def test_the_estimator_example_learns(python, tmp_path):
    sklearn = pathlib.Path(importlib.util.find_spec("sklearn").origin).parent
    flags = [f"--model_dir={tmp_path}", f"--data={sklearn}/datasets/data/digits.csv.gz"]
    run_example(python, "digits_estimator.py", *flags, tasks={"ps", "chief"})


@pytest.mark.skipif(bool(OLDER), reason="it is written for today's Keras")
def test_the_fit_example_learns(python):
    run_example(python, "digits_fit.py", tasks={"ps", "worker"})
