"""A pod's namespaces, on a bridge that leads nowhere."""

import itertools
import os
import pathlib
import shutil
import subprocess

from control_plane import DIE_WITH_PARENT, wait_for

NODE_ADDRESS = "10.88.0.1"
_numbers = itertools.count(2)  # No pod gets an address that another has had.


def _ip(commands: str, *launcher: str) -> None:
    subprocess.run([*launcher, "ip", "-batch", "-"], input=commands, text=True, check=True)


def can_isolate() -> bool:
    """Whether this is root with other users to become, and may make namespaces."""
    if os.geteuid() != 0 or not all(map(shutil.which, ["ip", "nsenter", "setpriv", "unshare"])):
        return False
    probe = ["unshare", "--net", "--mount", "--pid", "--fork", "setpriv", "--reuid=65532", "true"]
    return subprocess.run(probe, check=False).returncode == 0


def isolate() -> None:
    """Leaves the machine's network for good, with the threads and processes that start later."""
    os.unshare(os.CLONE_NEWNET)
    # Without an address of its own, a bridge changes it as pods come and go.
    _ip(
        "link set lo up\nlink add name pods address 02:00:00:00:00:01 up type bridge\n"
        f"address add {NODE_ADDRESS}/16 dev pods\n"
    )


class Sandbox:
    """It also ends with the thread that made it."""

    def __init__(self, hostname: str) -> None:
        number = next(_numbers)
        self.hostname = hostname
        self.address = "10.88.%d.%d" % divmod(number, 256)
        self._link = f"pod{number}"
        unshare = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child"]
        self._holder = subprocess.Popen([*DIE_WITH_PARENT, *unshare, "sleep", "infinity"])
        children = pathlib.Path(f"/proc/{self._holder.pid}/task/{self._holder.pid}/children")
        self.pid = int(wait_for(children.read_text))
        enter = ["nsenter", f"--target={self.pid}", "--net", "--uts"]
        subprocess.run([*enter, "hostname", hostname], check=True)
        _ip(f"link add name {self._link} master pods up type veth peer eth0 netns {self.pid}\n")
        _ip(f"link set lo up\naddress add {self.address}/16 dev eth0\nlink set eth0 up\n", *enter)

    def close(self) -> None:
        """From now on its address does not answer, not even to refuse."""
        _ip(f"link delete {self._link}\n")
        self._holder.kill()
        self._holder.wait()
