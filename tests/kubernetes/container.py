"""One run of a container, with the command and the user that a kubelet would give it."""

import json
import pathlib
import re
import signal
import subprocess
import sys
from collections.abc import Mapping

from control_plane import DIE_WITH_PARENT, Object
from images import Image
from sandbox import Sandbox

_ENTER = pathlib.Path(__file__).with_name("enter_container.py")


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Kubernetes leaves an unknown $(NAME) as it is, and makes $ of $$."""

    def replace(found: re.Match[str]) -> str:
        return "$" if found[0] == "$$" else variables.get(found[1], found[0])

    return re.sub(r"\$\$|\$\(([^)]*)\)", replace, text)


class Container:
    def __init__(
        self,
        spec: Object,
        pod_spec: Object,
        image: Image,
        sandbox: Sandbox,
        log: pathlib.Path,
        *,
        variables: Mapping[str, str],
        volumes: Mapping[str, pathlib.Path],
        resolv_conf: str,
    ) -> None:
        security = pod_spec.get("securityContext", {}) | spec.get("securityContext", {})
        user = security.get("runAsUser", image.user[0])
        assert user != 0 or not security.get("runAsNonRoot"), "a kubelet would refuse to run it"
        command, arguments = (
            [expand(word, variables) for word in spec.get(key, [])] for key in ("command", "args")
        )
        mounts = [(inside, source, True) for inside, source in image.folders.items()]
        for each in spec.get("volumeMounts", []):
            mounts.append((each["mountPath"], str(volumes[each["name"]]), "readOnly" in each))
        root = log.with_suffix(".root")
        root.mkdir(exist_ok=True)
        settings = {
            "command": (command or image.entrypoint)
            + (arguments if command or arguments else image.arguments),
            "directory": spec.get("workingDir", image.directory),
            "environment": {
                "HOME": "/",
                "HOSTNAME": sandbox.hostname,
                **image.environment,
                **variables,
            },
            "user": user,
            "group": security.get("runAsGroup", image.user[1]),
            "groups": [security["fsGroup"]] if "fsGroup" in security else [],
            "root": str(root),
            "is_read_only": security.get("readOnlyRootFilesystem", False),
            "mounts": mounts,
            "etc": {
                "hosts": f"127.0.0.1 localhost\n{sandbox.address} {sandbox.hostname}\n",
                "nsswitch.conf": "hosts: files dns\n",
                "resolv.conf": resolv_conf,
            },
            "sandbox": sandbox.pid,
            "shares_processes": pod_spec.get("shareProcessNamespace", False),
        }
        with log.open("ab") as output:
            self._runtime = subprocess.Popen(
                [*DIE_WITH_PARENT, sys.executable, "-I", "-S", str(_ENTER), json.dumps(settings)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=output,
            )
        assert self._runtime.stdout
        with self._runtime.stdout:
            self.pid = int(self._runtime.stdout.readline())

    def terminate(self) -> None:
        self._runtime.terminate()

    def exit_code(self) -> int | None:
        return self._runtime.poll()

    def kill(self) -> int:
        self._runtime.send_signal(signal.SIGUSR1)
        return self._runtime.wait()
