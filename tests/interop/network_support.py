"""Hosts on a bridge, each a network namespace, inside one more that has no route out."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile

import pytest


def shell(command, **options):
    done = subprocess.run(command, shell=True, capture_output=True, text=True, **options)
    assert done.returncode == 0, "%s: %s" % (command, done.stderr)
    return done.stdout


def run_apart(command, namespace, seconds):
    """Gives the exit status and the output. Whatever the command has started ends with it."""
    with contextlib.ExitStack() as stack:
        if namespace:
            if os.geteuid() != 0 or not (shutil.which("ip") and shutil.which("nft")):
                pytest.skip("needs root, ip and nft")
            name = "stress-%d" % os.getpid()
            shell("ip netns add " + name)
            stack.callback(shell, "ip netns del " + name)
            command = ["ip", "netns", "exec", name] + command
        log = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)
        env = dict(os.environ, TMPDIR=folder, PYTHONPATH=paths)
        child = subprocess.Popen(command, stdout=log, stderr=log, env=env, process_group=0)
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(seconds)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        log.seek(0)
        return child.returncode, log.read()


class Network:
    """For a process that `run_apart` has given a namespace, which becomes the host "client"."""

    def __init__(self, mtu=1500):
        assert not shell("ip route"), "this must run in a namespace of its own"
        self.folder, self.mtu = tempfile.mkdtemp(), mtu
        self.addresses, self.names = {"client": "10.77.0.1"}, {}
        shell(
            "echo nameserver 127.0.0.1 > resolv.conf && touch client && mount --make-rprivate / && "
            "mount -t tmpfs none /run/netns && mount --bind resolv.conf /etc/resolv.conf && "
            "mount --bind client /etc/hosts && ip link set lo up && ip link add br0 type bridge && "
            "ip link set br0 address 02:00:00:00:00:01 up && ip addr add 10.77.0.1/24 dev br0",
            cwd=self.folder,
        )

    def add(self, host):
        address = self.addresses[host] = "10.77.0.%d" % (len(self.addresses) + 1)
        shell(
            f"ip netns add {host} && ip link add v-{host} mtu {self.mtu} type veth peer name eth0 "
            f"mtu {self.mtu} netns {host} && ip link set v-{host} master br0 up && "
            f"ip -n {host} link set lo up && ip -n {host} addr add {address}/24 dev eth0 && "
            f"ip -n {host} link set eth0 up"
        )
        self.point()
        return host

    def point(self, **homes):
        """Changes every host's hosts file."""
        self.names.update({task: self.addresses[host] for task, host in homes.items()})
        for host in self.addresses:
            with open(os.path.join(self.folder, host), "w") as file:
                file.write("127.0.0.1 localhost\n")
                file.writelines("%s %s\n" % (at, name) for name, at in self.names.items())

    def on(self, host):
        return "" if host == "client" else "ip netns exec %s " % host

    def drop(self, host, which="", hook="input", verdict="drop"):
        chain = f"chain {hook} {{\ntype filter hook {hook} priority 0;\n{which} {verdict}\n}}"
        shell(self.on(host) + "nft -f -", input="table inet faults {\n%s\n}\n" % chain)

    def heal(self, host):
        shell(self.on(host) + "nft flush ruleset")
