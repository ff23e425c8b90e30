"""deploy/slurm/train.sbatch under a real Slurm. test_more_jobs.py has the slower cases."""

import pytest

from slurm_site import COUNT, PYTHON, SHARED, WAIT


def test_a_job_that_trains_is_completed(site):
    job = site.submit(*COUNT)
    assert job.end() == ("COMPLETED", 0), job.output()
    assert "worker-0 counted 20" in job.output() and "worker-1 counted 20" in job.output()


def test_a_program_that_fails_fails_the_job_and_the_others_can_save(site):
    first_fails = 'if [[ $TF_CONFIG == *\'"index":0\'* ]]; then "$0"; exit 7; fi; cd /; exec "$0"'
    job = site.submit("bash", "-c", first_fails, WAIT)
    job.wait_for_output("Training", 2)
    (job.folder / "finish").touch()
    assert job.end() == ("FAILED", 7), job.output()
    assert "worker-0 on node2 ended before the job did" in job.output()
    assert job.output().count("Saved on SIGTERM") == 1


def test_a_cancelled_job_is_cancelled(site):
    job = site.start_training()
    site.output("scancel", job.number, user="alice")
    assert job.end()[0] == "CANCELLED", job.output()


def test_a_ps_that_dies_fails_the_job(site):
    job = site.start_training()
    site.kill(job.servers()["ps-0"]["pid"])
    assert job.end() == ("FAILED", 137), job.output()
    assert "ps-0-server on node1 ended before the job did" in job.output()


def test_a_signal_to_the_steps_fails_the_job_though_its_programs_exit_with_0(site):
    job = site.start_training()
    site.output("scancel", "--signal=TERM", job.number, user="alice")
    assert job.end() == ("FAILED", 143), job.output()
    assert job.output().count("Saved on SIGTERM") == 2


def test_two_jobs_on_the_same_nodes_keep_apart(site):
    jobs = ours, theirs = site.start_training(user="alice"), site.start_training(user="bob")
    for task in ["ps-0", "worker-0", "worker-1"]:
        (node, port), (their_node, their_port) = (job.address(task).split(":") for job in jobs)
        assert node == their_node and port != their_port
    own, foreign = (job.servers()["worker-0"] for job in jobs)

    def call(task, user, *files, host="node2"):
        command = [PYTHON, f"{SHARED}/programs/call.py", ours.address(task), *files]
        return site.output(*command, host=host, user=user).strip()

    assert call("worker-0", "alice") == "OK"
    assert call("worker-0", "bob") == "PERMISSION_DENIED"
    assert call("ps-0", "bob") == "UNAVAILABLE"
    assert call("ps-0", "alice", host="node1") == "UNAVAILABLE"
    # As root, so that the files alone decide.
    assert call("ps-0", "root", own["tls_key"], own["tls_cert"], own["tls_ca"]) == "OK"
    stranger = foreign["tls_key"], foreign["tls_cert"], own["tls_ca"]
    assert call("ps-0", "root", *stranger) == "UNAVAILABLE"

    assert "PRIVATE KEY" in site.output("cat", own["tls_key"], host="node2", user="alice")
    assert "Permission denied" in site.run("cat", own["tls_key"], host="node2", user="bob").stderr
    # No name leads to it, so it cannot outlast the processes.
    assert site.output("stat", "-L", "-c%a %h", own["tls_key"], host="node2") == "600 0\n"

    for job in jobs:
        (job.folder / "finish").touch()
    assert ours.end() == theirs.end() == ("COMPLETED", 0)
    assert "No such file" in site.run("cat", own["tls_key"], host="node2").stderr


def test_arguments_stay_as_they_were_typed(site):
    words = [
        "two words",
        "",
        "it's",
        '"',
        "$(touch oops)",
        "*",
        "a:b",
        "a\nb",
        "\\",
        "--mem=1",
        "é",
    ]
    record = ["bash", "-c", 'printf "%s\\0" "$@" >arguments; exec "$0"', WAIT]
    state = 'it\'s a $HOME; "state"'
    job = site.submit(f"--state_dir={state}", *record, *words, PS_TASKS="2")
    job.wait_for_output("Training")
    assert (job.folder / "arguments").read_text().split("\0") == [*words, ""]
    assert job.servers()["worker-0"]["state_dir"] == state
    assert not (job.folder / "oops").exists()


def test_each_server_has_a_share_of_the_jobs_memory(site):
    job = site.start_training(options=["--mem=1000"])
    limits = {task: flags["max_memory_mb"] for task, flags in job.servers().items()}
    assert limits == {"ps-0": "900", "worker-0": "500", "worker-1": "500"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"PS_TASKS": "3"}, "more nodes than 3 for PS_TASKS (3)"),
        ({"PS_TASKS": "2", "TENSORD_CHIEF": "coordinator", "TENSORD_TLS": "off"}, "more nodes"),
        ({"PS_TASKS": "x[$(true)]"}, "PS_TASKS must be a number"),
        ({"TENSORD_PORT": "65536"}, "TENSORD_PORT must be from 1 to 65535"),
        ({"TENSORD_TLS": "no"}, "TENSORD_TLS must be on or off"),
        ({"TENSORD_CHIEF": "1"}, "TENSORD_CHIEF must be none, task or coordinator"),
        ({"TENSORD_CHIEF": "coordinator"}, "A coordinator cannot speak TLS"),
    ],
)
def test_a_bad_setting_is_named(site, settings, message):
    job = site.submit("true", **settings)
    assert job.end() == ("FAILED", 2) and message in job.output()
