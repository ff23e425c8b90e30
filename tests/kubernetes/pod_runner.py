"""A kubelet's part in one pod's life: it starts, probes, restarts and stops the containers."""

import contextlib
import datetime
import functools
import pathlib
import time
from collections.abc import Callable, Mapping

from container import Container
from control_plane import ApiError, Namespace, Object
from images import Image
from pod_inputs import variables_of, volumes_of
from probes import Probe
from sandbox import Sandbox

_TICK_SECONDS = 0.1
_RESTART_SECONDS = 1  # A kubelet waits 10 s, and longer each time.


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class _Slot:
    """The runs of one container."""

    def __init__(self, spec: Object, policy: str, host: str, run: Callable[[], Container]) -> None:
        self.spec, self._policy, self._host, self._run = spec, policy, host, run
        self.container: Container | None = None
        self.exit_codes: list[int] = []
        self.is_started = self.is_ready = self.is_finished = False
        self._runs, self._due, self._ended = 0, 0.0, ""
        self._probes: list[Probe] = []

    def tend(self) -> None:
        self.reap()
        if not self.container and not self.is_finished and time.monotonic() >= self._due:
            self.container, self._runs = self._run(), self._runs + 1
            kinds = ("startupProbe", "livenessProbe", "readinessProbe")
            self._probes = [Probe(self.spec.get(kind), self._host) for kind in kinds]
        if self.container:
            startup, liveness, readiness = self._probes
            for probe in [liveness, readiness] if startup.has_passed else [startup]:
                probe.run_if_due()
            assert not startup.has_failed and not liveness.has_failed, "a kubelet would kill it"
            self.is_started = startup.has_passed
            self.is_ready = self.is_started and readiness.has_passed and not readiness.has_failed

    def reap(self) -> None:
        if self.container and (code := self.container.exit_code()) is not None:
            self.exit_codes.append(code)
            self.container, self.is_started, self.is_ready = None, False, False
            self.is_finished = self._policy == "Never" or (self._policy, code) == ("OnFailure", 0)
            self._due, self._ended = time.monotonic() + _RESTART_SECONDS, _now()

    def status(self) -> Object:
        state: Object = {"running": {}} if self.container else {"waiting": {}}
        if self.is_finished and self.exit_codes:
            state = {"terminated": {"exitCode": self.exit_codes[-1], "finishedAt": self._ended}}
        return {
            "name": self.spec["name"],
            "image": self.spec["image"],
            "imageID": "",
            "ready": self.is_ready,
            "restartCount": max(self._runs - 1, 0),
            "state": state,
        }


class PodRunner:
    def __init__(self, pod: Object, namespace: Namespace, folder: pathlib.Path) -> None:
        self.pod = pod  # The kubelet keeps this up to date.
        self.name: str = pod["metadata"]["name"]
        self.hostname: str = pod["spec"].get("hostname", self.name)
        self.address = ""
        self.folder = folder
        self.is_abandoned = False  # Set to end it at once.
        self.has_ended = False
        self._namespace = namespace
        self._sidecars: list[_Slot] = []
        self._programs: list[_Slot] = []
        self._reported: Object = {}

    def log(self, container: str) -> str:
        path = self.folder / f"{container}.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def exit_codes(self) -> dict[str, list[int]]:
        return {slot.spec["name"]: slot.exit_codes for slot in self._sidecars + self._programs}

    def containers(self) -> dict[str, Container]:
        """Those that run now."""
        found = {slot.spec["name"]: slot.container for slot in self._sidecars + self._programs}
        return {name: container for name, container in found.items() if container}

    def run(self, images: Mapping[str, Image], claims: pathlib.Path, resolv_conf: str) -> None:
        """Returns when the pod has ended, and has been removed from the API if that was asked."""
        spec = self.pod["spec"]
        volumes = volumes_of(self.pod, self._namespace, self.folder, claims)
        sandbox = Sandbox(self.hostname)
        self.address = sandbox.address

        def slot(container: Object, policy: str) -> _Slot:
            run = functools.partial(
                Container,
                *(container, spec, images[container["image"]], sandbox),
                self.folder / f"{container['name']}.log",
                variables=variables_of(container, self.pod, self._namespace),
                volumes=volumes,
                resolv_conf=resolv_conf,
            )
            return _Slot(container, policy, sandbox.address, run)

        try:
            self._sidecars = [slot(c, c["restartPolicy"]) for c in spec.get("initContainers", [])]
            self._programs = [slot(c, spec["restartPolicy"]) for c in spec["containers"]]
            self._serve()
            self._stop()
        finally:
            for container in self.containers().values():
                container.kill()
            sandbox.close()
        if self.is_abandoned:
            return
        succeeded = all(slot.exit_codes[-1:] == [0] for slot in self._programs)
        self._report("Succeeded" if succeeded else "Failed")
        self.has_ended = True
        if self._is_deleted():
            last = {"gracePeriodSeconds": 0, "preconditions": {"uid": self.pod["metadata"]["uid"]}}
            with contextlib.suppress(ApiError):  # Its controller was quicker.
                self._namespace.call("DELETE", "pods/" + self.name, last)

    def _is_deleted(self) -> bool:
        return "deletionTimestamp" in self.pod["metadata"]

    def _serve(self) -> None:
        is_initialized = False
        while not self.is_abandoned and not self._is_deleted():
            is_initialized |= all(slot.is_started for slot in self._sidecars)
            for slot in self._sidecars + (self._programs if is_initialized else []):
                slot.tend()
            if all(slot.is_finished for slot in self._programs):
                return
            self._report("Running" if is_initialized else "Pending")
            time.sleep(_TICK_SECONDS)

    def _stop(self) -> None:
        """The programs together and then each sidecar, all within one grace period."""
        grace = self.pod["spec"]["terminationGracePeriodSeconds"]
        deadline = time.monotonic() + self.pod["metadata"].get("deletionGracePeriodSeconds", grace)
        for group in [self._programs, *([slot] for slot in reversed(self._sidecars))]:
            running = [slot.container for slot in group if slot.container]
            for container in running:
                container.terminate()
            for container in running:
                while container.exit_code() is None:
                    if self.is_abandoned or time.monotonic() > deadline:
                        container.kill()
                    time.sleep(_TICK_SECONDS)
            for slot in group:
                slot.reap()
                slot.is_finished = True

    def _report(self, phase: str) -> None:
        is_ready = all(slot.is_ready for slot in self._sidecars + self._programs)
        status = {
            "phase": phase,
            "podIP": self.address,
            "podIPs": [{"ip": self.address}],
            "conditions": [{"type": "Ready", "status": str(is_ready)}],
            "initContainerStatuses": [slot.status() for slot in self._sidecars],
            "containerStatuses": [slot.status() for slot in self._programs],
        }
        if status != self._reported:
            self._namespace.call("PATCH", f"pods/{self.name}/status", {"status": status})
            self._reported = status
