"""Usage: enter_container.py SETTINGS_JSON

Does a container runtime's part. It prints the id of the container's first process, and exits with
the status that Kubernetes would report for it. It passes on SIGTERM, and SIGUSR1 as SIGKILL.
"""

import ctypes
import json
import os
import pathlib
import signal
import sys
from typing import Any, NoReturn

_MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_PRIVATE = 1, 1 << 5, 1 << 12, 1 << 14, 1 << 18
_PR_SET_PDEATHSIG, _PR_SET_NO_NEW_PRIVS = 1, 38
_libc = ctypes.CDLL(None, use_errno=True)


def _mount(source: str, target: pathlib.Path, kind: str = "", flags: int = 0) -> None:
    if _libc.mount(source.encode(), bytes(target), kind.encode(), ctypes.c_ulong(flags), None):
        raise OSError(ctypes.get_errno(), f"cannot mount {source} on {target}")


def _make_read_only(target: pathlib.Path) -> None:
    _mount("", target, flags=_MS_REMOUNT | _MS_BIND | _MS_RDONLY)


def _make_root(root: pathlib.Path, settings: dict[str, Any]) -> None:
    os.unshare(os.CLONE_NEWNS)
    _mount("", pathlib.Path("/"), flags=_MS_REC | _MS_PRIVATE)
    _mount("tmpfs", root, "tmpfs")
    root.chmod(0o755)
    for name in ("dev", "dev/shm", "etc", "proc", "tmp"):
        (root / name).mkdir()
    for name in ("dev/shm", "tmp"):
        (root / name).chmod(0o1777)
    _mount("proc", root / "proc", "proc")
    for device in ("dev/null", "dev/random", "dev/urandom"):
        (root / device).touch()
        _mount("/" + device, root / device, flags=_MS_BIND)
    for name, text in settings["etc"].items():
        (root / "etc" / name).write_text(text)
    base = [
        (path, path, True) for path in ("/bin", "/lib", "/lib64", "/usr") if os.path.isdir(path)
    ]
    for inside, source, is_read_only in base + settings["mounts"]:
        target = root / inside.lstrip("/")
        target.mkdir(parents=True)
        _mount(source, target, flags=_MS_BIND)
        if is_read_only:
            _make_read_only(target)
    if settings["is_read_only"]:
        _make_read_only(root)


def _become(settings: dict[str, Any]) -> NoReturn:
    os.dup2(2, 1)
    os.umask(0o022)
    _make_root(pathlib.Path(settings["root"]), settings)
    os.chroot(settings["root"])
    os.chdir(settings["directory"])
    os.setgroups(settings["groups"])
    os.setgid(settings["group"])
    os.setuid(settings["user"])  # That drops every capability.
    _libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(settings["command"][0], settings["command"], settings["environment"])


def main() -> int:
    settings = json.loads(sys.argv[1])
    shared = ["net", "uts"]
    if settings["shares_processes"]:
        shared.append("pid")
    else:
        os.unshare(os.CLONE_NEWPID)
    for kind in shared:
        with open(f"/proc/{settings['sandbox']}/ns/{kind}", "rb") as namespace:
            os.setns(namespace)
    child = os.fork()
    if not child:
        _become(settings)
    signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGTERM))
    signal.signal(signal.SIGUSR1, lambda *_: os.kill(child, signal.SIGKILL))
    print(child, flush=True)
    # The child keeps its id until the signals are blocked, so that none can go astray.
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR1])
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return 128 - status if status < 0 else status


if __name__ == "__main__":
    sys.exit(main())
