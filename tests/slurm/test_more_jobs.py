"""The cases of deploy/slurm/train.sbatch that are too slow, or too many, for every run."""

import os

import pytest

from identity import Identity
from slurm_site import COUNT, NODE_MIB, PYTHON, SHARED, USERS, WAIT, Job

RUN = [PYTHON, "-m", "tensord.run"]
STRATEGY = f"{SHARED}/programs/strategy.py"


@pytest.mark.timeout(400)
def test_a_job_that_reaches_its_time_limit_times_out(site):
    job = site.submit(WAIT, options=["--mem=2000", "--time=1"])
    assert job.end()[0] == "TIMEOUT", job.output()
    assert "Training" in job.output()


@pytest.mark.parametrize(("chief", "first"), [("none", "worker-0"), ("task", "chief-0")])
def test_a_program_that_starts_its_own_servers_trains_over_tls(site, chief, first):
    job = site.submit(*RUN, *COUNT[1:], TENSORD_CHIEF=chief)
    job.wait_for_output("tensord: Started server")
    assert job.end() == ("COMPLETED", 0), job.output()
    assert f"{first} counted 20" in job.output()
    assert job.output().count("tensord: Started server") == 3


def test_tensord_run_gets_the_flags_and_its_program_dies_with_its_ps(site):
    serve = (
        "import json, os, tensorflow as tf; c = json.loads(os.environ['TF_CONFIG']);"
        "tf.distribute.Server(c['cluster'], c['task']['type'], c['task']['index']).join()"
    )
    job = site.submit("--cpu_devices=2", *RUN, "-c", serve, options=["--mem=2000", "--nodes=2"])
    job.wait_for_output("tensord: Started server", 2)
    ps, worker = (job.servers()[task] for task in ["ps-0", "worker-0"])
    assert (ps["max_memory_mb"], worker["max_memory_mb"]) == ("1288", "1000")
    assert ps["cpu_devices"] == "2"
    call = [PYTHON, f"{SHARED}/programs/call.py", job.address("ps-0")]
    assert site.output(*call, host="node2", user="alice") == "UNAVAILABLE\n"
    site.kill(ps["pid"])
    assert job.end() == ("FAILED", 137), job.output()


def test_a_signal_to_the_steps_fails_a_job_whose_every_step_exits_with_0(site):
    program = (
        "import os, signal, time; signal.signal(signal.SIGTERM, lambda *_: os._exit(0));"
        "print('Training', flush=True); time.sleep(3600)"
    )
    job = site.submit(*RUN, "-c", program)
    job.wait_for_output("Training", 3)
    site.output("scancel", "--signal=TERM", job.number, user="alice")
    assert job.end() == ("FAILED", 143), job.output()
    assert "stopped before it had finished" in job.output()


@pytest.mark.parametrize("python", [[PYTHON], RUN], ids=["bare servers", "tensord.run"])
def test_the_strategy_trains_without_tls(site, python):
    job = site.submit(*python, STRATEGY, TENSORD_CHIEF="coordinator", TENSORD_TLS="off")
    assert job.end() == ("COMPLETED", 0), job.output()
    assert "counted 10 on /job:ps" in job.output() and "Without TLS, anyone" in job.output()


def test_a_step_over_its_tasks_memory_limit_fails_the_job(site):
    job = site.submit(*COUNT, "1900", options=["--mem=2000", "--nodes=2"])
    assert job.end() == ("FAILED", 1), job.output()
    assert "ResourceExhaustedError" in job.output() and "--max_memory_mb" in job.output()


def test_a_program_over_slurms_memory_limit_fails_the_job(site):
    hog = "import time; held = b'x' * 300 * 2**20; time.sleep(3600)"
    job = site.submit(PYTHON, "-c", hog, options=["--mem=200", "--nodes=2"])
    assert job.end()[0] in {"FAILED", "CANCELLED", "OUT_OF_MEMORY"}, job.output()
    assert "exceeded memory limit" in job.output()


@pytest.mark.parametrize(
    ("options", "mib"),
    [
        (["--mem-per-cpu=300", "--cpus-per-task=4"], 1200),
        (["--mem=0"], NODE_MIB),
        (["--exclusive"], NODE_MIB),
        ([], NODE_MIB),
    ],
)
def test_the_limit_follows_each_way_to_ask_for_memory(site, options, mib):
    job = site.start_training(options=options)
    assert job.servers()["worker-0"]["max_memory_mb"] == str(mib // 2)


def test_a_signal_to_the_script_alone_reaches_the_programs(site):
    job = site.start_training()
    site.output("scancel", "--batch", "--signal=TERM", job.number, user="alice")
    assert job.end() == ("FAILED", 143), job.output()
    assert job.output().count("Saved on SIGTERM") == 2


def test_a_server_that_is_stopped_fails_the_job(site):
    job = site.start_training()
    site.kill(job.servers()["ps-0"]["pid"], "TERM")
    assert job.end() == ("FAILED", 143), job.output()


def test_a_job_goes_on_after_sigusr1(site):
    job = site.start_training()
    site.output("scancel", "--signal=USR1", job.number, user="alice")
    job.wait_for_output("Saved on SIGUSR1", 2)
    (job.folder / "finish").touch()
    assert job.end() == ("COMPLETED", 0), job.output()


def test_a_programs_own_server_outlasts_sigusr1(site):
    program = """if True:
        import signal, time, tensorflow.compat.v1 as tf
        warnings = []
        signal.signal(signal.SIGUSR1, lambda *_: warnings.append(1))
        server = tf.train.Server.create_local_server()
        print("Training", flush=True)
        while not warnings:
            time.sleep(0.1)
        time.sleep(1)  # Were the server to die, the program would end with it.
        print("Warned", tf.Session(server.target).list_devices())
    """
    job = site.submit(*RUN, "-c", program, options=["--mem=2000", "--nodes=1"], PS_TASKS="0")
    job.wait_for_output("Training")
    site.output("scancel", "--signal=USR1", job.number, user="alice")
    assert job.end() == ("COMPLETED", 0) and "Warned [" in job.output(), job.output()


def test_a_job_that_is_killed_leaves_no_key(site):
    job = site.start_training()
    key = job.servers()["ps-0"]["tls_key"]
    site.output("scancel", "--signal=KILL", "--full", job.number, user="alice")
    assert job.end()[0] in {"FAILED", "CANCELLED"}
    assert "No such file" in site.run("cat", key, host="node1").stderr


def test_a_program_that_ignores_sigterm_does_not_hold_a_failed_job(site):
    job = site.submit("bash", "-c", "trap '' TERM; echo Training; sleep 3600")
    job.wait_for_output("Training", 2)
    site.output("scancel", "--signal=TERM", job.number, user="alice")
    assert job.end() == ("FAILED", 143), job.output()


def test_a_task_of_an_array_stops_only_its_own_steps(site):
    """The last task has the number of the whole array."""
    in_own_folder = 'mkdir -p $SLURM_ARRAY_TASK_ID && cd $SLURM_ARRAY_TASK_ID && exec "$0"'
    options = ["--mem=1000", "--array=1-2", "--open-mode=append"]
    array = site.submit("bash", "-c", in_own_folder, WAIT, options=options)
    first, last = (Job(site, f"{array.number}_{n}", "alice", array.folder) for n in [1, 2])
    first.wait_for_output("Training", 4)
    for task, name in [(last, "2"), (first, "1")]:
        (array.folder / name / "finish").touch()
        assert task.end() == ("COMPLETED", 0), task.output()


def test_a_port_in_use_is_passed_over(site):
    first = site.start_training()
    taken = int(first.address("ps-0").split(":")[1]) + 2  # The third job's first choice.
    second = site.start_training(TENSORD_PORT=str(taken), user="bob")
    third = site.start_training()
    assert int(third.number) == int(first.number) + 2
    assert second.address("ps-0") == f"node1:{taken}" != third.address("ps-0")


def test_the_users_port_server_flags_and_certificates_prevail(site):
    folder = site.folder / "own"
    folder.mkdir()
    own = Identity(folder / "tasks", Identity(folder / "authority"), "DNS:node1,DNS:node2")
    for path in [folder, *folder.rglob("*")]:
        os.chown(path, USERS["alice"], USERS["alice"])
    flags = " ".join([*own.flags(), "--max_memory_mb=100"]).replace(str(site.folder), SHARED)
    job = site.submit(
        *COUNT,
        "200",
        options=["--mem=2000", "--nodes=2"],
        TENSORD=f"{SHARED}/lib/tensord/bin/tensord",
        TENSORD_PORT="2222",
        TENSORD_FLAGS=flags,
    )
    job.wait_for_output("Started server with target: grpc://node1:2222")
    assert job.end() == ("FAILED", 1) and "ResourceExhaustedError" in job.output(), job.output()


@pytest.mark.parametrize(
    ("arguments", "settings", "status", "message"),
    [
        ([], {}, 2, "Want a program"),
        (["no-such-program"], {}, 127, "no-such-program: not found"),
        (["--cpu_devices=0", WAIT], {}, 1, "cpu_devices"),
        ([WAIT], {"TENSORD": "true"}, 1, "ended before the job did, with status 0"),
        ([*RUN, "train.py"], {"SLURM_JOB_GPUS": "0"}, 2, "A worker with a GPU"),
        (["true"], {"BASH_FUNC_openssl%%": "() { false; }"}, 1, "openssl cannot make"),
    ],
)
def test_a_job_that_cannot_start_says_why(site, arguments, settings, status, message):
    job = site.submit(*arguments, **settings)
    assert job.end() == ("FAILED", status) and message in job.output(), job.output()
