"""A stand-in for Kubeflow's operator, for a TFJob that has a chief and no dynamic workers."""

import contextlib
import copy
import json
from collections.abc import Iterator

from control_plane import ApiError, Namespace, Object

_CONTAINER, _PORT_NAME, _DEFAULT_PORT = "tensorflow", "tfjob-port", 2222


def _main_container(template: Object) -> Object:
    (container,) = (each for each in template["spec"]["containers"] if each["name"] == _CONTAINER)
    return container


def _port(replicas: Object) -> int:
    ports = _main_container(replicas["template"]).get("ports", [])
    return {each["name"]: each["containerPort"] for each in ports}.get(_PORT_NAME, _DEFAULT_PORT)


def tasks_of(job: Object) -> Iterator[tuple[Object, Object]]:
    """Each task's Pod and Service. The Service publishes the Pod only while that is ready."""
    name, namespace = job["metadata"]["name"], job["metadata"]["namespace"]
    specs = {kind.lower(): spec for kind, spec in job["spec"]["tfReplicaSpecs"].items()}
    cluster = {
        kind: [f"{name}-{kind}-{i}.{namespace}.svc:{_port(spec)}" for i in range(spec["replicas"])]
        for kind, spec in specs.items()
    }
    for kind, spec in specs.items():
        for index in range(spec["replicas"]):
            values = {"job-name": name, "replica-type": kind, "replica-index": str(index)}
            labels = {"training.kubeflow.org/" + key: value for key, value in values.items()}
            pod = copy.deepcopy(spec["template"])
            pod["metadata"]["name"] = f"{name}-{kind}-{index}"
            pod["metadata"]["labels"] |= labels
            pod["spec"]["restartPolicy"] = spec["restartPolicy"]
            task = {"type": kind, "index": index}
            config = json.dumps({"cluster": cluster, "task": task, "environment": "cloud"})
            variables = _main_container(pod).setdefault("env", [])
            variables.append({"name": "TF_CONFIG", "value": config})
            ports = [{"name": _PORT_NAME, "port": _port(spec)}]
            headless = {"clusterIP": "None", "selector": labels, "ports": ports}
            yield pod, {"metadata": {"name": pod["metadata"]["name"]}, "spec": headless}


class Operator:
    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self.outcome: str | None = None  # "Succeeded" or "Failed".

    def reconcile(self) -> None:
        for job in self._namespace.items("tfjobs"):
            pods = {pod["metadata"]["name"]: pod for pod in self._namespace.items("pods")}
            self.outcome = self.outcome or self._judge(job, pods)
            if self.outcome:
                self._clean(job["spec"]["runPolicy"].get("cleanPodPolicy", "None"), pods)
            else:
                self._replace(job, pods)

    def _judge(self, job: Object, pods: dict[str, Object]) -> str | None:
        chief = pods.get(job["metadata"]["name"] + "-chief-0")
        if chief and chief["status"]["phase"] == "Succeeded":
            return "Succeeded"
        running = [pod["status"] for pod in pods.values() if pod["status"]["phase"] == "Running"]
        restarts = sum(each["restartCount"] for pod in running for each in pod["containerStatuses"])
        limit = job["spec"]["runPolicy"].get("backoffLimit")
        return "Failed" if limit is not None and restarts >= max(limit, 1) else None

    def _replace(self, job: Object, pods: dict[str, Object]) -> None:
        services = {each["metadata"]["name"] for each in self._namespace.items("services")}
        for pod, service in tasks_of(job):
            name = pod["metadata"]["name"]
            if name not in services:
                self._namespace.call("POST", "services", service)
            if name not in pods:
                self._namespace.call("POST", "pods", pod)
            elif pods[name]["status"]["phase"] == "Failed":
                assert pod["spec"]["restartPolicy"] != "Never", "the operator would fail the job"
                self._delete("pods/" + name)

    def _clean(self, policy: str, pods: dict[str, Object]) -> None:
        for name, pod in pods.items():
            is_running = pod["status"]["phase"] in ("Pending", "Running")
            if policy == "All" or (policy == "Running" and is_running):
                self._delete("pods/" + name)
                self._delete("services/" + name)

    def _delete(self, path: str) -> None:
        with contextlib.suppress(ApiError):  # It has gone already.
            self._namespace.call("DELETE", path)
