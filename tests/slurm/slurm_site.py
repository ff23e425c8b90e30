"""A real Slurm on this host: munged, slurmctld, and a slurmd for each of several nodes.

All of it runs in namespaces of its own. The network has no route out, the users and the hosts'
names exist only there, and every process ends with the first one. Each node has its own address,
/tmp and /dev/shm, and they share one folder.
"""

import contextlib
import dataclasses
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

ROOT = pathlib.Path(__file__).parents[2]
NODES = ["node1", "node2", "node3"]
NODE_MIB = 8000
USERS = {"root": 0, "alice": 61001, "bob": 61002}
SHARED = "/mnt"  # Where the site sees its folder, whose own path may be closed to the users.
PYTHON = f"{SHARED}/python/bin/python"
COUNT = [PYTHON, f"{SHARED}/programs/count.py"]
WAIT = f"{SHARED}/programs/wait.sh"
_PATH = f"{SHARED}/lib/tensord/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_PROGRAMS = "munged slurmctld slurmd sbatch openssl ip nsenter setpriv unshare".split()
_WAIT_SECONDS = 240
_ENDED = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL"}

# Slurm is kept out of the host's cgroups, so it enforces memory limits by polling.
_CONFIG = f"""
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket={SHARED}/run/munge.socket
StateSaveLocation={SHARED}/state
SlurmctldPidFile={SHARED}/run/slurmctld.pid
SlurmdPidFile={SHARED}/run/%n.pid
SlurmdSpoolDir={SHARED}/spool/%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1
JobAcctGatherParams=OverMemoryKill
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MessageTimeout=60
MinJobAge=3600
NodeName={",".join(NODES)} CPUs=16 RealMemory={NODE_MIB}
PartitionName=all Nodes=ALL Default=YES
"""


def what_is_missing() -> list[str]:
    missing = [name for name in _PROGRAMS if not shutil.which(name, path=_PATH)]
    return missing if os.geteuid() == 0 else ["root", *missing]


def wait_for(condition: Callable[[], object], explain: Callable[[], str]) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.2)


class Site(contextlib.ExitStack):
    def __init__(self, folder: pathlib.Path) -> None:
        super().__init__()
        self.folder = folder
        self._first_pids: dict[str, int] = {}
        self._num_jobs = 0

    def start(self) -> None:
        self._write_files()
        self._make_hosts()
        self._start_daemon(
            "head",
            "munged",
            "--foreground",
            f"--key-file={SHARED}/munge.key",
            *(f"--{kind}-file={SHARED}/run/munge.{kind}" for kind in ["pid", "seed"]),
            f"--socket={SHARED}/run/munge.socket",
        )
        wait_for((self.folder / "run/munge.socket").exists, self.logs)
        self._start_daemon("head", "slurmctld", "-D")
        wait_for(lambda: "Running as primary" in self.logs(), self.logs)
        for node in NODES:
            self._start_daemon(node, "slurmd", "-D")
        idle = ["idle"] * len(NODES)
        wait_for(lambda: self.output("sinfo", "-hN", "-o%T").split() == idle, self.logs)

    def logs(self) -> str:
        return "\n".join(f"{log.name}:\n{log.read_text()}" for log in self.folder.glob("*.log"))

    def run(
        self, *command: str, host: str = "head", user: str = "root", **environment: str
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            self._on(host, user, command),
            env={**self._environment(), **environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_WAIT_SECONDS,
            check=False,
        )

    def output(
        self, *command: str, host: str = "head", user: str = "root", **environment: str
    ) -> str:
        result = self.run(*command, host=host, user=user, **environment)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def submit(
        self,
        *arguments: str,
        options: Sequence[str] = ("--mem=2000",),
        user: str = "alice",
        **environment: str,
    ) -> "Job":
        """Runs `sbatch OPTIONS train.sbatch ARGUMENTS` in a new folder."""
        self._num_jobs += 1
        name = f"jobs/job {self._num_jobs}"
        (self.folder / name).mkdir()
        os.chown(self.folder / name, USERS[user], USERS[user])
        sbatch = ["sbatch", "--parsable", f"--chdir={SHARED}/{name}", "--output=output", *options]
        number = self.output(
            *sbatch, f"{SHARED}/train.sbatch", *arguments, host="head", user=user, **environment
        )
        return Job(self, number.strip(), user, self.folder / name)

    def start_training(self, **settings: Any) -> "Job":
        """Returns once the two workers' programs and all three servers run."""
        job = self.submit(WAIT, **settings)
        job.wait_for_output("Training", 2)
        job.wait_for_output("Started server", 3)
        return job

    def kill(self, pid: str, how: str = "KILL") -> None:
        self.output("bash", "-c", 'kill -s "$0" "$1"', how, pid)

    def cancel_all(self) -> None:
        self.output("scancel", "--partition=all")
        wait_for(lambda: not self.output("squeue", "-h"), self.logs)

    def processes(self, user: str) -> Iterator[tuple[str, list[str]]]:
        """The id, as the site knows it, and the arguments of each one."""
        for entry in self._proc().glob("[0-9]*"):
            with contextlib.suppress(OSError):  # It has just ended.
                if entry.stat().st_uid == USERS[user] and (text := (entry / "cmdline").read_text()):
                    yield entry.name, text.split("\0")[:-1]

    def environment_of(self, pid: str) -> dict[str, str]:
        """Empty if the process has ended."""
        try:
            entries = (self._proc() / pid / "environ").read_text().split("\0")
        except OSError:
            return {}
        return dict(entry.partition("=")[::2] for entry in entries)

    def _proc(self) -> pathlib.Path:
        return pathlib.Path(f"/proc/{self._first_pids['head']}/root/proc")

    def _write_files(self) -> None:
        self.folder.chmod(0o755)
        spools = [f"spool/{node}" for node in NODES]
        for name in ["run", "state", "jobs", "python", "server", *spools]:
            (self.folder / name).mkdir(parents=True)
        shutil.copytree(ROOT / "packaging/python/tensord", self.folder / "lib/tensord")
        self._install_server()
        shutil.copy(ROOT / "deploy/slurm/train.sbatch", self.folder)
        shutil.copytree(ROOT / "tests/slurm/programs", self.folder / "programs")
        hosts = [f"10.0.0.{n} {host}\n" for n, host in enumerate(["head", *NODES], 1)]
        files = {
            "slurm.conf": _CONFIG,
            "hosts": "127.0.0.1 localhost\n" + "".join(hosts),
            "passwd": "".join(
                f"{name}:x:{n}:{n}::/nonexistent:/bin/sh\n" for name, n in USERS.items()
            ),
            "group": "".join(f"{name}:x:{n}:\n" for name, n in USERS.items()),
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)
        subprocess.run(["chmod", "-R", "a+rX", self.folder], check=True)
        (self.folder / "munge.key").touch(0o600)
        (self.folder / "munge.key").write_bytes(os.urandom(128))

    def _install_server(self) -> None:
        """With its libraries, which are in a home folder that the users cannot enter."""
        server = shutil.copy(os.environ["TENSORD"], self.folder / "server/tensord")
        listing = subprocess.check_output(["ldd", os.environ["TENSORD"]], text=True)
        for library in re.findall(r"=> (/.*) \(", listing):
            if not library.startswith(("/lib", "/usr/lib")):
                shutil.copy(library, pathlib.Path(server).parent)
        command = self.folder / "lib/tensord/bin/tensord"
        command.parent.mkdir(exist_ok=True)
        place = f"{SHARED}/server"
        command.write_text(f'#!/bin/bash\nLD_LIBRARY_PATH={place} exec {place}/tensord "$@"\n')
        command.chmod(0o755)

    def _make_hosts(self) -> None:
        mounts = """
            mount --bind "$2" "$1/python"
            mount --rbind "$1" "$3"
            for name in hosts passwd group; do mount --bind "$3/$name" "/etc/$name"; done
            ip link add name eth0 type bridge"""
        own_processes = ["unshare", "--pid", "--mount-proc", "--kill-child"]
        self._make_host("head", own_processes, mounts, str(self.folder), sys.prefix, SHARED)
        for node in NODES:
            # Process 1 is the head's.
            cable = f"ip link add eth0 type veth peer name {node} netns 1"
            self._make_host(node, self._on("head", "root", ["unshare"]), cable)
            self.output("ip", "link", "set", node, "master", "eth0", "up")

    def _make_host(self, name: str, unshare: list[str], setup: str, *arguments: str) -> None:
        script = f"""
            {setup}
            for path in /tmp /dev/shm; do mount -t tmpfs tmpfs $path; done
            hostname {name}
            ip address add 10.0.0.{len(self._first_pids) + 1}/24 dev eth0
            ip link set eth0 up
            ip link set lo up
            echo ready
            read -r _ || true"""
        command = [*unshare, "--net", "--uts", "--mount", "bash", "-ec", script, name, *arguments]
        pipe = subprocess.PIPE
        # It ends when its input is closed, and so even if the test is killed.
        process = self.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, env=self._environment())
        )
        assert process.stdout and process.stdout.readline() == b"ready\n"
        (self._first_pids[name],) = _children_of(process)

    def _start_daemon(self, host: str, *command: str) -> None:
        with (self.folder / f"{host}-{command[0]}.log").open("w") as log:
            parent = subprocess.Popen(
                self._on(host, "root", command),
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.callback(_stop_child_of, parent)

    def _on(self, host: str, user: str, command: Sequence[str]) -> list[str]:
        enter = ["nsenter", f"--target={self._first_pids[host]}", "-m", "-u", "-n", "-p"]
        become = ["setpriv", f"--reuid={USERS[user]}", f"--regid={USERS[user]}", "--clear-groups"]
        return [*enter, *become, *command]

    def _environment(self) -> dict[str, str]:
        return {
            "PATH": _PATH,
            "SLURM_CONF": f"{SHARED}/slurm.conf",
            "PYTHONPATH": f"{SHARED}/lib",
            "PYTHONDONTWRITEBYTECODE": "1",
            "TF_CPP_MIN_LOG_LEVEL": "2",
            "KERAS_HOME": ".",  # Or it leaves its settings in /tmp.
        }


def _children_of(process: subprocess.Popen[bytes]) -> Iterator[int]:
    for status in pathlib.Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):  # It has just ended.
            if f"\nPPid:\t{process.pid}\n" in status.read_text(errors="replace"):
                yield int(status.parent.name)


def _stop_child_of(nsenter: subprocess.Popen[bytes]) -> None:
    if nsenter.poll() is None:
        for pid in _children_of(nsenter):
            os.kill(pid, signal.SIGKILL)
    nsenter.wait()


@dataclasses.dataclass(frozen=True)
class Job:
    site: Site
    number: str
    user: str
    folder: pathlib.Path

    def output(self) -> str:
        path = self.folder / "output"
        return path.read_text(errors="replace") if path.exists() else ""

    def state(self) -> tuple[str, int]:
        """As Slurm has it, with the script's exit status."""
        text = self.site.output("scontrol", "show", "job", self.number)
        state, status = re.findall(r"JobState=(\w+).* ExitCode=(\d+)", text, re.DOTALL)[0]
        return state, int(status)

    def end(self) -> tuple[str, int]:
        wait_for(lambda: self.state()[0] in _ENDED, self.output)
        return self.state()

    def wait_for_output(self, text: str, count: int = 1) -> None:
        def is_there() -> bool:
            return self.output().count(text) >= count

        wait_for(lambda: is_there() or self.state()[0] in _ENDED, self.output)
        assert is_there(), self.output()

    def address(self, task: str) -> str:
        return re.findall(task + r" is at (\S+),", self.output())[0]

    def servers(self) -> dict[str, dict[str, str]]:
        """The flags of each running server, by its task's name, and its process under "pid"."""
        found = {}
        for pid, arguments in self.site.processes(self.user):
            variables = self.site.environment_of(pid)
            is_server = arguments[0] == f"{SHARED}/server/tensord"
            if is_server and variables.get("SLURM_JOB_ID") == self.number:
                name = "{type}-{index}".format(**json.loads(variables["TF_CONFIG"])["task"])
                flags = dict(each.removeprefix("--").partition("=")[::2] for each in arguments[1:])
                found[name] = flags | {"pid": pid}
        return found
