"""A real etcd, API server and controller manager, on loopback."""

import contextlib
import http.client
import json
import os
import pathlib
import secrets
import ssl
import subprocess
import threading
import time
from collections.abc import Callable
from typing import Any

from cluster import reserve_port
from identity import Identity

Object = dict[str, Any]

_WAIT_SECONDS = 400
_IDLE_SECONDS = 30  # The API server closes a connection that has been idle for 90.
# Not the node controllers, which would miss a real kubelet's heartbeat.
_CONTROLLERS = "job,endpointslice,garbagecollector,serviceaccount"
DIE_WITH_PARENT = ["setpriv", "--pdeathsig=KILL"]


def wait_for[T](condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + _WAIT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.2)
    return result


class ApiError(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(f"{status}: {text}")
        self.status = status


class ControlPlane(contextlib.ExitStack):
    """Thread-safe once it has started. Its programs end with it."""

    def __init__(self, folder: pathlib.Path) -> None:
        super().__init__()
        self._folder = folder
        self._programs = pathlib.Path(os.environ["KUBECTL"]).absolute().parent
        self._identity = Identity(folder / "server", Identity(folder / "authority"))
        self._token = secrets.token_hex()
        self._port = reserve_port()
        self._connections = threading.local()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._config = folder / "kubeconfig"
        # No proxy, and no cluster of the user's.
        self.environment = {
            "HOME": str(folder),
            "KUBECONFIG": str(self._config),
            "PATH": f"{self._programs}:{os.environ['PATH']}",
        }

    def start(self) -> None:
        folder, identity = self._folder, self._identity
        server = {
            "server": f"https://127.0.0.1:{self._port}",
            "certificate-authority": str(identity.ca),
        }
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self._config.write_text(json.dumps(config))
        (folder / "tokens").write_text(f"{self._token},test,test,system:masters\n")
        store, peer = (f"http://127.0.0.1:{reserve_port()}" for _ in range(2))
        self._run(
            "etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        self._run(
            "kube-apiserver",
            f"--etcd-servers={store}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # It refuses to publish a loopback address.
            f"--secure-port={self._port}",
            f"--tls-cert-file={identity.cert}",
            f"--tls-private-key-file={identity.key}",
            f"--token-auth-file={folder}/tokens",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            f"--service-account-key-file={identity.cert}",
            f"--service-account-signing-key-file={identity.key}",
            "--service-cluster-ip-range=10.96.0.0/24",
        )
        wait_for(self._is_ready)
        self._run(
            "kube-controller-manager",
            f"--kubeconfig={self._config}",
            f"--controllers={_CONTROLLERS}",
            "--leader-elect=false",
            "--secure-port=0",
        )

    def _run(self, program: str, *flags: str) -> None:
        with (self._folder / f"{program}.log").open("wb") as log:
            command = [*DIE_WITH_PARENT, str(self._programs / program), *flags]
            process = subprocess.Popen(command, stdout=log, stderr=log, env=self.environment)
        self.callback(process.wait)
        self.callback(process.kill)
        self._processes[program] = process

    def _is_ready(self) -> bool:
        for program, process in self._processes.items():
            assert process.poll() is None, (self._folder / f"{program}.log").read_text()[-3000:]
        with contextlib.suppress(OSError, ApiError):
            return self._request("GET", "/readyz", None) == b"ok"
        return False

    def _request(self, method: str, path: str, body: Object | None) -> bytes:
        connection, since = vars(self._connections).pop("idle", (None, 0))
        if not connection or time.monotonic() - since > _IDLE_SECONDS:
            trust = ssl.create_default_context(cafile=self._identity.ca)
            connection = http.client.HTTPSConnection("127.0.0.1", self._port, context=trust)
        kind = "strategic-merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": "Bearer " + self._token, "Content-Type": "application/" + kind}
        connection.request(method, path, json.dumps(body) if body else None, headers)
        response = connection.getresponse()
        text = response.read()
        self._connections.idle = connection, time.monotonic()
        if response.status >= 300:
            raise ApiError(response.status, text.decode())
        return text

    def call(self, method: str, path: str, body: Object | None = None) -> Object:
        strict = "?fieldValidation=Strict" if method in ("POST", "PATCH") else ""
        return json.loads(self._request(method, path + strict, body))

    def kubectl(self, *arguments: str, text: str | None = None) -> str:
        """Raises ApiError, with what kubectl has printed, if that fails."""
        result = subprocess.run(
            [self._programs / "kubectl", *arguments],
            input=text,
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode != 0:
            raise ApiError(result.returncode, result.stderr)
        return result.stdout


class Namespace:
    """A new one, which admits only pods of the Pod Security level `restricted`."""

    _GROUPS = {
        "endpointslices": "apis/discovery.k8s.io/v1",
        "jobs": "apis/batch/v1",
        "tfjobs": "apis/kubeflow.org/v1",
    }

    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        labels = {
            f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
        }
        metadata = {"generateName": "test-", "labels": labels}
        made = plane.call("POST", "/api/v1/namespaces", {"metadata": metadata})
        self.name: str = made["metadata"]["name"]
        wait_for(lambda: self.items("serviceaccounts"))  # No pod is admitted without one.

    def call(self, method: str, path: str, body: Object | None = None) -> Object:
        group = self._GROUPS.get(path.split("/")[0], "api/v1")
        return self.plane.call(method, f"/{group}/namespaces/{self.name}/{path}", body)

    def items(self, kind: str) -> list[Object]:
        return self.call("GET", kind)["items"]

    def apply(self, manifest: str, *flags: str) -> str:
        """A warning is an error too, since a Job whose pods would be refused gets no more."""
        strictly = ["--validate=strict", "--warnings-as-errors"]
        arguments = ["apply", "--namespace", self.name, *strictly, *flags, "--filename=-"]
        return self.plane.kubectl(*arguments, text=manifest)

    def evict(self, pod: str) -> None:
        """As `kubectl drain` does."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        self.call("POST", f"pods/{pod}/eviction", eviction)
